//! What the commands that drive a server have in common.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// Gives `--token` without showing it in the list of processes.
pub(crate) const TOKEN_VARIABLE: &str = "GROVE_CONFORMANCE_TOKEN";

/// A flag that any request to end sets. The server is in a group of its own, and gets no Ctrl-C.
pub(crate) fn interrupt() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::default();
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&flag))?;
    }
    Ok(flag)
}
