//! What decides when runs happen: the process's life, the watches, the schedule and the work queue.

mod changes;
mod crashes;
mod error;
mod health;
mod metrics;
mod orphans;
mod output_repair;
mod process;
mod runner;
mod schedule;
mod suspects;
mod term;
mod watch;
mod webhook;
mod work_queue;

pub use error::Error;
pub use process::run;
