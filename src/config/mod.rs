//! From files to a module tree, with every check that needs no provider schema.
//!
//! [`Root::read`] reads the root module, which is enough to find the backend and the variables.
//! [`Root::load`] follows its calls and yields the [`Config`].

mod decode;
mod early;
pub mod environment;
mod files;
mod inputs;
mod loader;
mod model;
mod providers;
mod root;
mod snapshot;
mod source;
#[cfg(test)]
mod tests;
mod tree;
mod version;

pub use files::{has_module, read_file, read_module_files};
pub use inputs::{InputOrigin, Inputs, read_settings};
pub use loader::{LoadedModule, LocalOnly, ModuleLoader, ModuleRequest};
pub use model::*;
pub use root::{Options, Root};
pub use snapshot::Snapshot;
pub use source::{ModuleSource, Package, RegistrySource, RemoteSource, SourceError};
pub use version::{Constraint, Version, VersionError};
