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
mod encryption;
mod examples;
mod fixtures;
mod fleet;
mod flux;
mod gitops;
mod history;
mod inputs;
mod invalid_policies;
mod limits;
mod namespaced;
mod newer_records;
mod pending_creates;
mod plan_ids;
mod plugin;
mod plugin_diff;
mod plugin_new;
mod plugin_user;
mod published_outputs;
mod recovery;
mod release;
mod restarts;
mod rig;
mod secret_backend;
mod shards;
mod sources;
mod stacks;
mod state_locations;
mod states;
mod walls;
mod watches;
