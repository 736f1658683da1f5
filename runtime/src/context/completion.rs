//! What a completion has besides the text that was typed.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::Context;

#[derive(Default)]
pub(crate) struct Completing {
    /// The request's `context`, with the arguments that are filled in already.
    pub(crate) given: Option<Value>,
    /// What another server has said of the values that it did not send.
    pub(crate) unsent: OnceLock<Unsent>,
}

#[derive(Clone, Copy)]
pub(crate) struct Unsent {
    pub(crate) count: Option<usize>,
    pub(crate) has_more: bool,
}

impl Context {
    /// In a completion, another argument of the same prompt or template, if the user has filled it in.
    pub fn filled_argument(&self, name: &str) -> Option<&str> {
        self.completing()?.given.as_ref()?["arguments"][name].as_str()
    }

    pub(crate) fn completing(&self) -> Option<&Completing> {
        self.completing.as_deref()
    }

    pub(crate) fn for_completion(&self, given: Option<Value>) -> Self {
        let completing = Completing {
            given,
            ..Completing::default()
        };
        Self {
            completing: Some(Arc::new(completing)),
            ..self.clone()
        }
    }
}
