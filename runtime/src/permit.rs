//! Proof that a call may change something.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Proof that a write was allowed.
///
/// Make each mutating method of a back end take one. A tool is given a permit only up to its tier,
/// so a read tool that calls such a method does not compile. This stops mistakes, and is no
/// sandbox: nothing keeps a tool from calling `std::fs` itself.
///
/// Clone it to carry it into background work.
#[derive(Clone, Debug)]
pub struct WritePermit {
    spent: Arc<AtomicBool>,
}

impl WritePermit {
    /// Notes that a change is about to be made. Call it in the back end, just before the change.
    ///
    /// From then on the call cannot put a question to the client, because a client that answers
    /// may repeat the whole call.
    pub fn spend(&self) {
        self.spent.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.spent.load(Ordering::Relaxed)
    }
}

/// Proof that a dangerous operation was allowed. It serves as a [`WritePermit`] too.
#[derive(Clone, Debug)]
pub struct DangerousPermit(WritePermit);

impl DangerousPermit {
    /// A permit for what the operator does in person, such as a command that they typed.
    ///
    /// No rule is checked and nothing is audited, so never call this on a model's behalf.
    /// List it under clippy's `disallowed-methods` for the modules that hold your tools.
    pub fn assume_operator_authority() -> Self {
        Self::issue()
    }

    pub(crate) fn issue() -> Self {
        Self(WritePermit {
            spent: Arc::default(),
        })
    }
}

impl Deref for DangerousPermit {
    type Target = WritePermit;

    fn deref(&self) -> &WritePermit {
        &self.0
    }
}
