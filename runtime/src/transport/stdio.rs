//! One client, on the standard streams.

mod lines;
mod stream;

use std::io;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use self::lines::{Line, Lines};
pub(crate) use self::stream::Streams;
use self::stream::{Input, Output};
use crate::protocol::{Connection, Message, Outbox, decode, oversized};
use crate::{Caller, Server};

/// How long a stopping server waits for a client to read the last replies.
const LAST_WRITE: Duration = Duration::from_secs(2);

/// Serves until the input ends, the output breaks or `stop` is cancelled.
///
/// At the end of the input every call in flight is answered. Otherwise only writes are waited for.
pub(crate) async fn serve(
    server: Server,
    streams: Streams,
    stop: CancellationToken,
) -> io::Result<()> {
    let (input, output) = streams.open()?;
    let connection = Connection::new(server);
    let outbox = Outbox::default();

    let reading = async {
        let to_the_end = async {
            let read = read(input, &connection, &outbox).await;
            connection.drain().await;
            read
        };
        let read = stop.run_until_cancelled(to_the_end).await;
        connection.cancel_all();
        connection.drain().await;
        outbox.close();
        read.unwrap_or(Ok(()))
    };
    let writing = async {
        let mut writing = pin!(write(output, &outbox));
        let given_up = async {
            stop.cancelled().await;
            connection.drain().await;
        };
        let written = tokio::select! {
            biased;
            written = &mut writing => written,
            () = given_up => timeout(LAST_WRITE, writing).await.unwrap_or(Ok(())),
        };
        stop.cancel();
        written
    };
    match tokio::join!(biased; reading, writing) {
        // A client that has gone is how a session ends, and no fault of the server's.
        (Err(error), _) | (_, Err(error)) if !is_hang_up(&error) => Err(error),
        _ => Ok(()),
    }
}

async fn read(mut input: Input, connection: &Connection, outbox: &Outbox) -> io::Result<()> {
    let caller = Caller::local();
    let mut lines = Lines::default();
    loop {
        let ended = input.read(lines.buffer()).await? == 0;
        while let Some(line) = lines.next(ended) {
            connection.receive(message(line), &caller, outbox).await;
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
