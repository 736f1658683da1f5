//! Accepts connections, within limits, and ends them in good order.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::Method;
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{self, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::{Shared, streamable};
use crate::transport::STOP_GRACE;

/// Beyond the connections themselves, for upstream requests, children and files.
const SPARE_DESCRIPTORS: usize = 4096;
const AFTER_ERROR: Duration = Duration::from_millis(50);
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Connections over the limit that are being told so. Any more are just closed.
const REFUSALS: usize = 256;
const REFUSAL_TIME: Duration = Duration::from_secs(1);
const AT_LIMIT: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\r\n\
    The server is at its limit of connections.\n";

pub(super) async fn accept(
    listener: TcpListener,
    router: Router,
    shared: &Arc<Shared>,
) -> Infallible {
    allow_descriptors(2 * shared.limits.connections + SPARE_DESCRIPTORS);
    let room = Arc::new(Semaphore::new(shared.limits.connections));
    let refusals = Arc::new(Semaphore::new(REFUSALS));
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!("a connection could not be accepted: {error}");
                sleep(AFTER_ERROR).await;
                continue;
            }
        };
        if let Ok(permit) = Arc::clone(&room).try_acquire_owned() {
            let serving = serve(stream, router.clone(), Arc::clone(shared));
            shared.tasks.spawn(serving.map(|()| drop(permit)));
        } else if let Ok(permit) = Arc::clone(&refusals).try_acquire_owned() {
            tokio::spawn(timeout(REFUSAL_TIME, refuse(stream)).map(|_| drop(permit)));
        }
    }
}

/// Reads what the client sends, since closing with that unread would reset the connection.
async fn refuse(mut stream: TcpStream) -> io::Result<u64> {
    stream.write_all(AT_LIMIT).await?;
    stream.shutdown().await?;
    io::copy(&mut stream, &mut io::sink()).await
}

async fn serve(stream: TcpStream, router: Router, shared: Arc<Shared>) {
    // Without this, each reply waits some 40 ms for the client's delayed acknowledgement.
    let _ = stream.set_nodelay(true);
    // The kernel then drops a peer that has vanished or stopped reading.
    #[cfg(target_os = "linux")]
    let _ =
        rustix::net::sockopt::set_tcp_user_timeout(&stream, shared.limits.stall.as_millis() as u32);

    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .max_buf_size(MAX_HEAD_BYTES)
        .header_read_timeout(shared.limits.stall);
    let router = TowerToHyperService::new(router);
    let service = service_fn(|request| respond(request, &router, &shared));
    let connection = http.serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection.with_upgrades());
    // Polling a token takes its lock, so each connection has its own.
    let stopping = shared.stopping.child_token();
    if stopping
        .run_until_cancelled(&mut connection)
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        // A write that takes longer still finishes, though its client is not told.
        let _ = timeout(STOP_GRACE + Duration::from_secs(2), connection).await;
    }
}

/// Nearly every request is a message for `/mcp`, and those are spared the router's layers.
fn respond(
    request: Request<Incoming>,
    router: &TowerToHyperService<Router>,
    shared: &Arc<Shared>,
) -> BoxFuture<'static, Result<Response, Infallible>> {
    if request.method() != Method::POST || request.uri().path() != "/mcp" {
        return router.call(request).boxed();
    }
    let shared = Arc::clone(shared);
    Box::pin(async move {
        let post = |request| streamable::post(State(Arc::clone(&shared)), request);
        let handled = shared.guard.admit(request.map(Body::new), post).await;
        Ok(handled.into_response())
    })
}

/// The usual soft limit of 1,024 would be reached long before ours.
fn allow_descriptors(wanted: usize) {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(wanted as u64, |maximum| maximum.min(wanted as u64));
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: Some(wanted),
                maximum,
            },
        );
    }
}
