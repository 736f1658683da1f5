//! The server under test.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use grove_mcp::prelude::*;
use grove_mcp::{Changes, Http, HttpLimits, ResultGuard, StaticTokens};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

/// Only a hang waits this long, however loaded the machine is.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
/// For a limit that a test waits out.
pub(super) const SHORT: Duration = Duration::from_millis(500);

pub(super) struct Site {
    pub(super) address: SocketAddr,
    pub(super) gate: Arc<Gate>,
    pub(super) changes: Changes,
    tasks_at_rest: usize,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<Result<()>>,
}

impl Site {
    pub(super) async fn start(configure: impl FnOnce(Http) -> Http) -> Self {
        Self::served_by(|http, listener, stopped| {
            configure(http).serve_until(listener, async { drop(stopped.await) })
        })
        .await
    }

    pub(super) async fn served_by<F>(
        serve: impl FnOnce(Http, TcpListener, oneshot::Receiver<()>) -> F,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let gate = Arc::new(Gate {
            entered: Semaphore::new(0),
            open: Semaphore::new(0),
            passed: Semaphore::new(0),
        });
        let server = crate::server()
            .audit(crate::NoAudit)
            .state(Arc::clone(&gate))
            .result_guard(ResultGuard::new(8 << 20));
        let server = server.tool::<whoami>().tool::<drafts>().tool::<flood>();
        let server = server.tool::<slow_read>().tool::<slow_write>();
        let changes = server.changes();
        let http = Http::new(server.build().unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let (stop, stopped) = oneshot::channel();
        let serving = tokio::spawn(serve(http, listener, stopped));
        Self {
            address,
            gate,
            changes,
            tasks_at_rest: tasks(),
            stop,
            serving,
        }
    }

    pub(super) async fn limited(change: impl FnOnce(&mut HttpLimits)) -> Self {
        Self::start(|http| http.limits(limits(change))).await
    }

    /// Every connection, session and call is a task, so none of them is left after this.
    pub(super) async fn comes_to_rest(&self) {
        eventually(async || tasks() == self.tasks_at_rest).await;
    }

    /// Returns once the server has begun to stop, with the task that ends when it has.
    pub(super) async fn stop(self) -> JoinHandle<Result<()>> {
        drop(self.stop);
        // The test's runtime has one thread, so the server has had its turn after this.
        sleep(Duration::from_millis(50)).await;
        self.serving
    }
}

pub(super) fn limits(change: impl FnOnce(&mut HttpLimits)) -> HttpLimits {
    let mut limits = HttpLimits::default();
    // So that nothing ends by these unless a test shortens them.
    limits.stall = 2 * PATIENCE;
    limits.keep_alive = 2 * PATIENCE;
    change(&mut limits);
    limits
}

/// Each token is its caller's name. Only Ada may read drafts.
pub(super) fn with_tokens(http: Http) -> Http {
    let tokens =
        StaticTokens::default().with("ada", Caller::new("ada").with_scopes(["drafts:read"]));
    http.authenticate(tokens.with("bob", Caller::new("bob")))
}

pub(super) async fn soon<T>(work: impl Future<Output = T>) -> T {
    timeout(PATIENCE, work).await.expect("this hangs")
}

pub(super) async fn eventually(holds: impl AsyncFn() -> bool) {
    soon(async {
        while !holds().await {
            sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

fn tasks() -> usize {
    Handle::current().metrics().num_alive_tasks()
}

/// Holds the slow tools until a test lets them through.
pub(super) struct Gate {
    entered: Semaphore,
    open: Semaphore,
    passed: Semaphore,
}

impl Gate {
    pub(super) async fn wait_for_call(&self) {
        soon(self.entered.acquire()).await.unwrap().forget();
    }

    pub(super) fn open(&self) {
        self.open.add_permits(1);
    }

    pub(super) fn close(&self) {
        self.open.forget_permits(usize::MAX);
    }

    pub(super) fn calls_passed(&self) -> usize {
        self.passed.available_permits()
    }

    async fn pass(&self) -> &'static str {
        self.entered.add_permits(1);
        drop(self.open.acquire().await);
        self.passed.add_permits(1);
        "passed"
    }
}

#[grove_tool(tier = "read")]
async fn whoami(caller: &Caller) -> String {
    caller.id().to_owned()
}

#[grove_tool(tier = "read", scopes = ["drafts:read"])]
async fn drafts() -> &'static str {
    "a draft"
}

#[grove_tool(tier = "read")]
async fn flood() -> String {
    "x".repeat(1 << 20)
}

#[grove_tool(tier = "read", timeout = "10m")]
async fn slow_read(gate: &Arc<Gate>) -> &'static str {
    gate.pass().await
}

#[grove_tool(tier = "write", timeout = "10m")]
async fn slow_write(gate: &Arc<Gate>, _permit: &WritePermit) -> &'static str {
    gate.pass().await
}
