//! The operator. Start reading at `reconcile/outline.rs`, which has the steps of one run.
//!
//! Each module imports only from those declared before it.

mod args;

mod fleet;

mod optional_kind;

mod storage;

mod leader;

mod state;

mod report;

mod drift;

mod guardrails;

mod reconcile;

mod repository;

mod notifications;

mod controller;

pub use args::{Args, LogFormat};
pub use controller::{Error, run};
