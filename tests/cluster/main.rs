//! The operator and its chart, on a real API server.

#[path = "../support/mod.rs"]
pub mod support;

mod applying;
mod approvals;
mod argo_cd;
mod aws;
mod bad_input;
mod chaos;
mod chart;
mod crashes;
mod definitions;
mod deleting;
mod discover;
mod drift_watch;
mod examples;
mod fixtures;
mod fleet;
mod flux;
mod gitops;
mod history;
mod inputs;
mod limits;
mod namespaced;
mod plugin;
mod plugin_diff;
mod plugin_new;
mod plugin_user;
mod release;
mod restarts;
mod rig;
mod secret_backend;
mod shards;
mod sources;
mod stacks;
mod states;
mod walls;
mod watches;
