//! Providers: their schemas, the calls they answer, and the processes that answer them.
//!
//! The engine sees two traits. [`Providers`] is one run's view of every provider, and a
//! [`Provider`] is one configuration of one of them. Behind both is the [`Pool`], which keeps plugin
//! processes running between runs. [`contract`] holds the rules that a provider's answers must keep.
//!
//! Values cross this boundary without marks: a provider never learns what is sensitive.

/// `?` for functions that return a [`Reply`].
macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(failure) => return failure.into(),
        }
    };
}

mod builtin;
pub mod contract;
mod plugin;
mod pool;
mod schema;
mod stored;

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use tokio::sync::watch;

pub use pool::{Admission, Directory, Isolation, Limits, Pool, RunSettings, Stats, Wait};
pub use schema::{Attribute, Block, Function, Nested, Nesting, Parameter, ProviderSchema, Schema};
pub use stored::Stored;

use crate::addr::{self, Mode};
use crate::diag::{Diagnostic, Diagnostics};
use crate::state::Identity;
use crate::value::{Path, Value};

/// One run's view of its providers.
///
/// The work of every call is done on the pool's runtime, so the futures here and in [`Provider`]
/// may be awaited anywhere, `futures::executor::block_on` included. Dropping one abandons its
/// result, and any call but a listing still runs to its end.
#[async_trait]
pub trait Providers: Send + Sync {
    /// Fails if the provider is not installed, or cannot be started.
    async fn schema(&self, provider: &addr::Provider) -> Result<Arc<ProviderSchema>, Diagnostics>;

    /// The provider for validating and for calling functions, and for nothing else.
    async fn unconfigured(
        &self,
        provider: &addr::Provider,
    ) -> Result<Arc<dyn Provider>, Diagnostics>;

    /// Validates `config`, which may hold unknown values, and configures the provider with it.
    ///
    /// The result keeps its process until it is dropped, so drop it after its last call.
    async fn configured(
        &self,
        provider: &addr::Provider,
        config: &Value,
    ) -> Reply<Arc<dyn Provider>>;

    /// The view for one plan. `expected` has the provider of each configuration that it may use.
    ///
    /// A plan that finds its processes warm never waits for memory. Any other waits to be admitted
    /// before it starts its first process, and stays admitted until the view is dropped.
    fn for_plan(&self, expected: &[addr::Provider]) -> Arc<dyn Providers>;

    /// The view that an apply must use, whose processes serve nobody else while it keeps them.
    /// Unless the run holds an [`Admission`], the apply waits for one at its first call.
    fn for_apply(&self, expected: &[addr::Provider]) -> Arc<dyn Providers>;

    /// Waits until the pool has room for an apply that uses the `expected` configurations. Call it
    /// before taking the state's lock: while the result is held, the run never waits for memory.
    ///
    /// Dropping the future gives up the run's place in the queue.
    async fn admit(&self, expected: &[addr::Provider]) -> Admission;

    /// Says why the run is waiting for the pool, or `None` while it is not. This covers
    /// [`admit`](Self::admit) and the calls of all the run's views.
    fn waiting(&self) -> watch::Receiver<Option<Wait>>;

    /// Asks this view's calls in flight to end early. They still reply, with an error, and an apply
    /// may reply with the part that it made. Other runs notice nothing. Later calls work as usual.
    async fn stop(&self);
}

/// One configuration of a provider. `ty` is always a resource type's name.
#[async_trait]
pub trait Provider: Send + Sync {
    /// Checks the body of a `provider` block.
    async fn validate_config(&self, config: &Value) -> Reply<()>;

    /// Checks the body of a resource of any mode.
    async fn validate(&self, mode: Mode, ty: &str, config: &Value) -> Reply<()>;

    /// Turns a stored object into a value of today's schema. A newer version is an error.
    async fn upgrade(&self, ty: &str, stored: Stored<'_>) -> Reply<Value>;

    /// A stored identity in the version of today's schema. It is `None` if the type has no identity.
    async fn upgrade_identity(&self, _ty: &str, _stored: &Identity) -> Reply<Option<Identity>> {
        Reply::ok(None)
    }

    /// The object as it is now, or null if it is gone. Already [`contract::normalize_legacy`]d.
    async fn read(&self, ty: &str, prior: &Object) -> Reply<Object>;

    /// Plans a change; `prior` is null for a create.
    ///
    /// For a destroy `proposed` and `config` are null, and a provider that does not plan those is
    /// not asked.
    async fn plan(
        &self,
        ty: &str,
        prior: &Object,
        proposed: &Value,
        config: &Value,
    ) -> Reply<Planned>;

    /// Makes a change. A failed one may still have a value, which is what now exists. With no value
    /// at all, as after a crash, the outcome is not known, and `prior` should be kept.
    async fn apply(
        &self,
        ty: &str,
        prior: &Value,
        planned: &Object,
        config: &Value,
    ) -> Reply<Applied>;

    /// The stub of the object `id`, which must then be [`read`](Self::read).
    async fn import(&self, ty: &str, id: &str) -> Reply<Object>;

    /// As [`import`](Self::import), for the object that has this identity.
    async fn import_by_identity(&self, ty: &str, _identity: &Value) -> Reply<Object> {
        has_no_identity(ty).into()
    }

    /// The existing objects of a type. `arguments` fit [`ProviderSchema::list_arguments`].
    ///
    /// A listing that fails part of the way has both errors and the objects that came before them.
    /// Dropping the future cancels the listing.
    async fn list(&self, ty: &str, _arguments: &Value) -> Reply<Vec<Listed>> {
        cannot_list(ty).into()
    }

    /// Converts an object of another resource type into one of `ty`.
    async fn move_state(&self, ty: &str, from: Moved<'_>) -> Reply<Object>;

    async fn read_data(&self, ty: &str, config: &Value) -> Reply<Value>;

    /// Opens an ephemeral resource. Its process stays until the handle is dropped.
    async fn open(&self, ty: &str, config: &Value) -> Reply<(Value, Box<dyn Ephemeral>)>;

    /// Calls a function on arguments that already fit its [`Function`].
    async fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError>;
}

/// An open ephemeral resource.
#[async_trait]
pub trait Ephemeral: Send + Sync {
    /// When [`renew`](Self::renew) is due, if ever.
    fn renew_at(&self) -> Option<SystemTime>;

    async fn renew(&mut self) -> Reply<()>;

    async fn close(self: Box<Self>) -> Reply<()>;
}

/// A provider's answer. If there is no value, one of the problems is an error.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reply<T> {
    pub value: Option<T>,
    pub problems: Vec<Problem>,
}

/// A diagnostic that has no span yet, only the attribute concerned.
#[derive(Clone, Debug)]
pub struct Problem {
    pub diagnostic: Diagnostic,
    /// Empty if it concerns the whole block.
    pub path: Path,
}

/// A remote object, with what its provider wants back in the next call about it.
#[derive(Clone, Debug)]
pub struct Object {
    pub value: Value,
    /// Kept in the state.
    pub private: Vec<u8>,
    /// Kept in the state, if the provider gives one. It may always be left out.
    pub identity: Option<Identity>,
}

/// An object that a provider has listed.
#[derive(Clone, Debug)]
pub struct Listed {
    /// What the provider would call it in a list for people.
    pub name: String,
    /// An object with the attributes of the type's identity.
    pub identity: Value,
    /// It may lack attributes that a [`read`](Provider::read) would give, or be null altogether.
    pub value: Value,
}

/// An object that is about to change its resource type.
#[derive(Clone, Copy, Debug)]
pub struct Moved<'a> {
    pub provider: &'a addr::Provider,
    pub ty: &'a str,
    pub stored: Stored<'a>,
    pub private: &'a [u8],
    pub identity: Option<&'a Identity>,
}

#[derive(Clone, Debug)]
pub struct Planned {
    pub object: Object,
    /// The attributes that cannot be changed in place, whether or not they did change.
    pub requires_replace: Vec<Path>,
    /// The provider is built on the legacy SDK, whose breaches of the [`contract`] are tolerated.
    pub legacy: bool,
}

#[derive(Clone, Debug)]
pub struct Applied {
    /// Null after a destroy.
    pub object: Object,
    /// See [`Planned::legacy`].
    pub legacy: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct FunctionError {
    pub message: String,
    /// The position of the argument at fault.
    pub argument: Option<usize>,
}

impl<T> Reply<T> {
    pub fn ok(value: T) -> Self {
        Self { value: Some(value), problems: Vec::new() }
    }

    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| problem.diagnostic.is_error())
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Reply<U> {
        Reply { value: self.value.map(change), problems: self.problems }
    }

    /// Goes on with the value unless there is an error, and keeps the problems of both steps.
    fn and_then<U>(self, next: impl FnOnce(T) -> Reply<U>) -> Reply<U> {
        let failed = self.has_errors();
        let Self { value, mut problems } = self;
        let Some(reply) = value.filter(|_| !failed).map(next) else {
            return Reply { value: None, problems };
        };
        problems.extend(reply.problems);
        Reply { value: reply.value, problems }
    }
}

impl<T> From<Vec<Problem>> for Reply<T> {
    fn from(problems: Vec<Problem>) -> Self {
        Self { value: None, problems }
    }
}

impl<T> From<Problem> for Reply<T> {
    fn from(problem: Problem) -> Self {
        vec![problem].into()
    }
}

impl<T> From<Diagnostic> for Reply<T> {
    fn from(diagnostic: Diagnostic) -> Self {
        Problem::from(diagnostic).into()
    }
}

impl<T> From<Result<T, Diagnostic>> for Reply<T> {
    fn from(result: Result<T, Diagnostic>) -> Self {
        result.map_or_else(Self::from, Self::ok)
    }
}

impl From<Diagnostic> for Problem {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, path: Path::default() }
    }
}

impl Object {
    pub fn new(value: Value, private: Vec<u8>) -> Self {
        Self { value, private, identity: None }
    }
}

impl Moved<'_> {
    fn refusal(&self, to: &str) -> Diagnostic {
        Diagnostic::error(format!("A {} cannot be moved to a {to}", self.ty)).detail(
            "The provider does not convert between these types. Take the object out of the state \
             with a `removed` block, and import it.",
        )
    }
}

impl FunctionError {
    fn no_such(name: &str) -> Self {
        Self { message: format!("the provider has no function \"{name}\""), argument: None }
    }
}

impl From<Vec<Problem>> for FunctionError {
    fn from(problems: Vec<Problem>) -> Self {
        let lines: Vec<_> = problems.iter().map(|it| it.diagnostic.to_string()).collect();
        Self { message: lines.join("; "), argument: None }
    }
}

fn has_no_identity(ty: &str) -> Diagnostic {
    Diagnostic::error(format!("A {ty} has no identity to import it by"))
        .detail("Give its id instead, or use a newer version of the provider.")
}

fn cannot_list(ty: &str) -> Diagnostic {
    Diagnostic::error(format!("The provider cannot list the type {ty}"))
}

fn interrupted() -> Vec<Problem> {
    vec![Diagnostic::error("The call to the provider was interrupted").transient().into()]
}
