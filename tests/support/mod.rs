//! The test bench: real tools and servers on loopback, for the tests, the demo and the benchmarks.
//!
//! Everything here blocks, and panics with what a person needs in order to see why. Every server
//! ends with the process that started it, however that ends. Set `FURROW_KEEP=1` to keep the
//! scratch folders and the servers' logs afterwards.

mod browser;
mod cloud_trail;
mod cluster;
mod command;
mod flux;
pub mod forges;
mod git;
mod moto;
mod namespace;
mod operator;
mod prometheus;
mod registry;
mod release;
mod scratch;
mod server;
mod site;
mod sshd;
mod stage;
mod tools;
mod ui;
mod wait;
mod web;

pub use browser::{Browser, ENTER, TAB};
pub use cloud_trail::{ACCOUNT, cloud_trail_event};
pub use cluster::{Cluster, OPERATOR_NAMESPACE, chart};
pub use command::{Args, Outcome, run, run_with_input};
pub use flux::{FluxSource, stand_in};
pub use git::{LFS_POINTER, Repository};
pub use moto::{BUCKET, LOCK_TABLE, Moto, REGION};
pub use namespace::{Namespace, condition, has_condition};
pub use operator::{Operator, fetch, metric, start_console};
pub use prometheus::Prometheus;
pub use registry::{ARCH, Registry, sign, signing_key, zip};
pub use release::{RELEASE_NAMESPACE, RELEASE_PORT, Release, reserve_release_port};
pub use scratch::Scratch;
pub use server::{Server, free_port, new_dir};
pub use site::{Page, Site};
pub use sshd::Sshd;
pub use stage::Stage;
pub use tools::{
    cli_config, command, environment, extra, mirror, provider_binary, repository, terragrunt, tool,
};
pub use ui::Ui;
pub use wait::{DEADLINE, eventually};
pub use web::{Reply, request};
