//! Work that outlives its tool, on another task.
#![cfg(test)]

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use grove_mcp::prelude::*;
use tokio::sync::Mutex;
use tokio_util::task::TaskTracker;

use crate::{client, server};

#[derive(Default)]
struct File {
    turn: Mutex<()>,
    is_written: AtomicBool,
    writers: TaskTracker,
}

#[grove_tool(tier = "write")]
async fn save(file: &Arc<File>, permit: &WritePermit, then: String, checked: bool) {
    let (shared, permit) = (Arc::clone(file), permit.clone());
    let writer = file.writers.spawn(async move {
        let _turn = shared.turn.lock().await;
        if checked {
            permit.try_spend()?;
        } else {
            permit.spend();
        }
        shared.is_written.store(true, Ordering::Relaxed);
        Ok::<_, Error>(())
    });
    match then.as_str() {
        "wait" => drop(writer.await),
        "panic" => panic!("a fault"),
        _ => {}
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_does_not_begin_once_its_caller_is_told_that_it_failed() {
    for (then, code) in [
        ("wait", Some("timed_out")),
        ("panic", Some("internal_error")),
        ("return", None),
    ] {
        for checked in [true, false] {
            let file = Arc::new(File::default());
            let client = client(server().state(Arc::clone(&file)).tool::<save>()).confirmed();
            let turn = file.turn.lock().await;
            let then = then.to_owned();
            let error = client.call(save { then, checked }).await.err();
            assert_eq!(error.as_ref().map(Error::code), code);

            drop(turn);
            file.writers.close();
            file.writers.wait().await;
            assert_eq!(file.is_written.load(Ordering::Relaxed), code.is_none());
        }
    }
}
