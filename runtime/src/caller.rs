//! Who makes a call.

use std::any::{Any, TypeId};
use std::sync::Arc;

/// Who makes a call. A tool gets it by declaring `caller: &Caller`.
#[derive(Clone, Debug)]
pub struct Caller(Arc<Inner>);

#[derive(Clone, Debug)]
struct Inner {
    id: String,
    local: bool,
    every_scope: bool,
    scopes: Vec<String>,
    data: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Caller {
    /// A caller with this identity and no scopes.
    pub fn new(id: impl Into<String>) -> Self {
        Self(Arc::new(Inner {
            id: id.into(),
            local: false,
            every_scope: false,
            scopes: Vec::new(),
            data: Vec::new(),
        }))
    }

    /// Whoever started this process. They hold every scope.
    pub(crate) fn local() -> Self {
        let mut caller = Self::new("local").with_every_scope();
        Arc::make_mut(&mut caller.0).local = true;
        caller
    }

    /// Grants every scope.
    #[must_use]
    pub fn with_every_scope(mut self) -> Self {
        Arc::make_mut(&mut self.0).every_scope = true;
        self
    }

    /// Grants these scopes.
    #[must_use]
    pub fn with_scopes(mut self, scopes: impl IntoIterator<Item: Into<String>>) -> Self {
        let granted = &mut Arc::make_mut(&mut self.0).scopes;
        granted.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Attaches the server's own record of this caller, for [`data`](Self::data). Of each type,
    /// the latest counts.
    #[must_use]
    pub fn with_data(mut self, data: impl Any + Send + Sync) -> Self {
        Arc::make_mut(&mut self.0).data.push(Arc::new(data));
        self
    }

    /// The identity that the audit log and rate limits use. On stdio it is `local`.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Whether the caller holds a scope. Whoever started the process holds them all.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.0.every_scope || self.0.scopes.iter().any(|held| held == scope)
    }

    /// The `T` that [`with_data`](Self::with_data) attached.
    pub fn data<T: Any>(&self) -> Option<&T> {
        self.0
            .data
            .iter()
            .rev()
            .find_map(|data| data.downcast_ref())
    }

    /// Whether this is the same caller, with no scope less.
    pub(crate) fn has_the_rights_of(&self, earlier: &Self) -> bool {
        self.id() == earlier.id()
            && (self.0.every_scope || !earlier.0.every_scope)
            && earlier.0.scopes.iter().all(|scope| self.has_scope(scope))
    }

    pub(crate) fn has_data(&self, id: TypeId) -> bool {
        self.0.data.iter().any(|data| (**data).type_id() == id)
    }

    pub(crate) fn is_local(&self) -> bool {
        self.0.local
    }
}
