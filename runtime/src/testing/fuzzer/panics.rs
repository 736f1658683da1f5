//! Hears of panics on any thread, since a tool may turn one into an error or never learn of it.

use std::sync::{Arc, Mutex, Once, Weak};

use tokio::runtime::{self, Handle};

use crate::lock;

/// Bounds what is kept while something else in the process panics over and over.
const MAX_PANICS: usize = 1000;

static WATCHES: Mutex<Vec<Weak<PanicWatch>>> = Mutex::new(Vec::new());

/// Collects the panics of the whole process, other tests' too, for as long as it lives.
pub(super) struct PanicWatch {
    runtime: runtime::Id,
    seen: Mutex<Vec<Panic>>,
}

#[derive(Clone)]
pub(super) struct Panic {
    pub(super) location: String,
    pub(super) message: String,
    /// Whether it was in a task, blocking or not, of the watcher's runtime. Each test has its own.
    pub(super) is_own: bool,
}

impl PanicWatch {
    pub(super) fn start() -> Arc<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let earlier = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                record(panic);
                earlier(panic);
            }));
        });
        let watch = Arc::new(Self {
            runtime: Handle::current().id(),
            seen: Mutex::default(),
        });
        let mut watches = lock(&WATCHES);
        watches.retain(|each| each.strong_count() > 0);
        watches.push(Arc::downgrade(&watch));
        watch
    }

    /// The panics since the last look, the runtime's own first.
    pub(super) fn take(&self) -> Vec<Panic> {
        let mut seen = std::mem::take(&mut *lock(&self.seen));
        seen.sort_by_key(|panic| !panic.is_own);
        seen
    }

    /// A panic at the same place as this one, if there was one since the last look.
    pub(super) fn take_like(&self, panic: &Panic) -> Option<Panic> {
        let mut seen = self.take().into_iter();
        seen.find(|it| it.location == panic.location && it.is_own == panic.is_own)
    }
}

fn record(panic: &std::panic::PanicHookInfo<'_>) {
    let runtime = tokio::task::try_id().and(Handle::try_current().ok());
    let location = panic.location().map(ToString::to_string);
    let location = location.unwrap_or_default();
    for watch in lock(&WATCHES).iter().filter_map(Weak::upgrade) {
        let is_own = runtime.as_ref().is_some_and(|it| it.id() == watch.runtime);
        let mut seen = lock(&watch.seen);
        let is_new = !(seen.iter()).any(|it| it.location == location && it.is_own == is_own);
        if is_new && seen.len() < MAX_PANICS {
            seen.push(Panic {
                location: location.clone(),
                message: panic.payload_as_str().unwrap_or("a panic").to_owned(),
                is_own,
            });
        }
    }
}
