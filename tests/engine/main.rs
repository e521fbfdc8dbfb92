//! The engine on real parts: the command line, providers, backends, installing and provisioners.

#[path = "../support/mod.rs"]
pub mod support;

mod backends;
mod causes;
mod commands;
mod differential;
mod embedded;
mod files;
mod fingerprints;
mod forges;
mod installing;
mod layers;
mod panics;
mod policies;
mod providers;
mod provisioners;
mod rendering;
mod stories;
mod taken_names;
mod terragrunt;
