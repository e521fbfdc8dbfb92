//! The way from a Workspace's spec to a plan. It writes nothing to the cluster, the state or AWS.
//!
//! The operator and `kubectl furrow diff` both take these steps, and many runs may take them at
//! once with one installer and one provider pool:
//!
//! 1. [`fetch::Fetched::read`] reads the objects that the spec refers to.
//! 2. [`inputs::Inputs::new`] makes variables, an environment and credentials of them.
//! 3. [`load::download`] gets the source, and [`load::load`] writes it out and parses it.
//!    A Terragrunt [`unit`] is made into a root module on the way.
//! 4. The caller reads the state that [`location`] leads to.
//! 5. [`build_engine::build_engine`] installs the providers.
//! 6. [`plan::plan`] plans.
//! 7. [`plan::find_causes`] says why each change is in the plan.

pub mod build_engine;
pub mod causes;
pub mod changes;
pub mod digest;
pub mod directory;
pub mod discovery;
pub mod fetch;
pub mod files;
pub mod flux;
pub mod grants;
pub mod identity;
pub mod inputs;
pub mod json_plan;
pub mod load;
pub mod location;
pub mod markdown;
pub mod masking;
pub mod object_list;
pub mod patch;
pub mod plan;
pub mod profiles;
pub mod redact;
pub mod references;
pub mod rights;
pub mod secret_names;
pub mod spec;
pub mod speculation;
pub mod tenancy;
pub mod text;
pub mod unit;

/// Does work that would hold up the async workers on a thread for blocking work. If the work
/// panics, so does the caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
