//! One client, on the standard streams.

pub(crate) mod lines;
mod stream;

use std::io;
use std::task::Poll;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::lines::{Line, Lines};
pub(crate) use self::stream::Streams;
use self::stream::{Input, Output};
use super::STOP_GRACE;
use crate::protocol::{Connection, Message, Outbox, Route, decode, oversized};
use crate::{Caller, Server};

/// How long a stopping server waits for a client to read the last replies.
const LAST_WRITE: Duration = Duration::from_secs(2);

/// Serves until the input ends, the output breaks or `stop` is cancelled.
///
/// Calls in flight are answered, unless the client has both closed its end and asked for a stop.
pub(crate) async fn serve(
    server: Server,
    streams: Streams,
    stop: CancellationToken,
) -> io::Result<()> {
    let (input, output) = streams.open()?;
    let connection = Connection::new(server);
    let outbox = Outbox::default();
    let (broken, finished) = (CancellationToken::new(), CancellationToken::new());

    let reading = async {
        let work = async {
            let read = tokio::select! {
                biased;
                read = read(input, &connection, &outbox) => read,
                () = stop.cancelled() => {
                    connection.finish(STOP_GRACE).await;
                    Ok(())
                }
                never = connection.announce_changes(|| Some(outbox.clone())) => match never {},
            };
            stop.run_until_cancelled(connection.drain()).await;
            read
        };
        let read = broken.run_until_cancelled(work).await;
        connection.finish(Duration::ZERO).await;
        outbox.close();
        finished.cancel();
        read.unwrap_or(Ok(()))
    };
    let writing = async {
        let given_up = async {
            tokio::join!(stop.cancelled(), finished.cancelled());
            sleep(LAST_WRITE).await;
        };
        let _broken = broken.drop_guard_ref();
        tokio::select! {
            biased;
            written = write(output, &outbox) => written,
            () = given_up => Ok(()),
        }
    };
    match tokio::join!(biased; reading, writing) {
        // A client that has gone is how a session ends, and no fault of the server's.
        (Err(error), _) | (_, Err(error)) if !is_hang_up(&error) => Err(error),
        _ => Ok(()),
    }
}

async fn read(mut input: Input, connection: &Connection, outbox: &Outbox) -> io::Result<()> {
    let route = Route {
        caller: &Caller::local(),
        outbox,
        mirror: None,
    };
    let mut lines = Lines::default();
    loop {
        let ended = input.read(lines.buffer()).await? == 0;
        while let Some(line) = lines.next(ended) {
            connection.receive(message(line), route).await;
        }
        if ended {
            return Ok(());
        }
        let_others_run().await;
    }
}

fn message(line: Line<'_>) -> Message<'_> {
    match line {
        Line::Whole(bytes) => decode(bytes),
        Line::Oversized { head, tail } => oversized(head, tail),
    }
}

async fn write(mut output: Output, outbox: &Outbox) -> io::Result<()> {
    while let Some(lines) = outbox.take().await {
        output.write_all(lines).await?;
    }
    Ok(())
}

/// Sends replies on their way before the next read. Unlike `yield_now`, it costs no system call.
async fn let_others_run() {
    let mut yielded = false;
    std::future::poll_fn(|task| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        task.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

fn is_hang_up(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset
    )
}
