//! A tool's borrowed parameters.
//!
//! The macro writes `Inject::<T>::get::<Tier>(&call)`. The compiler prefers an inherent method to
//! a trait's, so our own types resolve to the impls below, and any other to [`FromState`].

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;

use futures::future::BoxFuture;

use super::returns::Shape;
use crate::{Caller, Context, DangerousPermit, Error, JsonObject, Result, ToolOutput, WritePermit};

pub(crate) type State = HashMap<TypeId, Box<dyn Any + Send + Sync>>;

/// Stands in the state for a type that each caller brings.
pub(crate) struct FromCaller;

pub type Running = BoxFuture<'static, Result<ToolOutput>>;

/// All that a function is called with, once every check has passed.
pub struct Invocation {
    pub(crate) arguments: JsonObject,
    pub(crate) state: Arc<State>,
    pub(crate) context: Context,
    pub(crate) shape: Shape,
}

/// What a function borrows: its caller, or state, which assembly therefore insists on.
pub struct Need {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
}

impl Need {
    fn of<T: Any>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            name: type_name::<T>(),
        }
    }

    pub(crate) fn unmet(&self, borrower: &str) -> Error {
        Error::assembly(format!(
            "{borrower} borrows `{}`, which the server lacks",
            self.name
        ))
        .with_hint("Register a value of exactly that type with `.state(..)`, or name it with `.caller_data::<T>()` if each caller brings one.")
    }
}

/// A type that calls on several threads can borrow at once.
#[diagnostic::on_unimplemented(
    message = "calls share the server's state, so `{Self}` has to be `Send` and `Sync`",
    label = "put this type, or the fields of it that are not `Sync`, in a `std::sync::Mutex`",
    note = "for a connection, write `&Mutex<Connection>`, and add it with `.state(Mutex::new(connection))`"
)]
pub trait Shared: Any + Sized {
    fn boxed(self) -> Box<dyn Any + Send + Sync>;
}

#[diagnostic::do_not_recommend]
impl<T: Any + Send + Sync> Shared for T {
    fn boxed(self) -> Box<dyn Any + Send + Sync> {
        Box::new(self)
    }
}

/// The one place where the type of a borrowed parameter meets its bounds.
pub fn shared<T: Shared>() -> fn(T) -> Box<dyn Any + Send + Sync> {
    T::boxed
}

pub struct Inject<T>(PhantomData<T>);

pub trait FromState<T> {
    fn get<Tier>(call: &Invocation) -> Result<&T>;
    fn state() -> Option<Need>;
}

impl<T: Any> FromState<T> for Inject<T> {
    fn get<Tier>(call: &Invocation) -> Result<&T> {
        let state = call.state.get(&TypeId::of::<T>());
        if state.is_some_and(|state| state.is::<FromCaller>()) {
            let missing = || Error::new("not_signed_in", "This needs a signed-in caller");
            return call.context.caller().data().ok_or_else(missing);
        }
        let state = state.and_then(|state| state.downcast_ref());
        state.ok_or_else(|| Need::of::<T>().unmet("The tool"))
    }

    fn state() -> Option<Need> {
        Some(Need::of::<T>())
    }
}

impl Inject<Context> {
    pub fn get<Tier>(call: &Invocation) -> Result<&Context> {
        Ok(&call.context)
    }

    pub fn state() -> Option<Need> {
        Some(Need::of::<Caller>())
    }
}

impl Inject<Caller> {
    pub fn get<Tier>(call: &Invocation) -> Result<&Caller> {
        Ok(call.context.caller())
    }

    pub fn state() -> Option<Need> {
        Some(Need::of::<Caller>())
    }
}

impl Inject<WritePermit> {
    pub fn get<Tier: MayWrite>(call: &Invocation) -> Result<&WritePermit> {
        Ok(call.context.permit())
    }

    pub fn state() -> Option<Need> {
        None
    }
}

impl Inject<DangerousPermit> {
    pub fn get<Tier: MayEndanger>(call: &Invocation) -> Result<&DangerousPermit> {
        Ok(call.context.permit())
    }

    pub fn state() -> Option<Need> {
        None
    }
}

pub enum ReadTier {}
pub enum WriteTier {}
pub enum DangerousTier {}

#[diagnostic::on_unimplemented(
    message = "a read tool cannot have a `WritePermit`",
    label = "this is above the tool's tier",
    note = "if the tool changes something, write `tier = \"write\"`"
)]
pub trait MayWrite {}

#[diagnostic::do_not_recommend]
impl MayWrite for WriteTier {}
#[diagnostic::do_not_recommend]
impl MayWrite for DangerousTier {}

#[diagnostic::on_unimplemented(
    message = "only a dangerous tool can have a `DangerousPermit`",
    label = "this is above the tool's tier",
    note = "if the tool can do lasting damage, write `tier = \"dangerous\"`"
)]
pub trait MayEndanger {}

#[diagnostic::do_not_recommend]
impl MayEndanger for DangerousTier {}
