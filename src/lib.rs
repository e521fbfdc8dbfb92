//! Furrow: a Kubernetes operator with a Terraform-compatible engine inside it.
//!
//! The items here serve the `furrow` binary and its tests; they are not a promised interface.
//! Each module imports only from those listed before it. See `docs/architecture.md`.
#![doc(hidden)]

pub mod diag;

pub mod back_off;

pub mod listener;

pub mod sandbox;

pub mod value;

pub mod addr;

pub mod lang;

pub mod config;

pub mod terragrunt;

pub mod state;

pub mod aws;

pub mod backend;

pub mod install;

pub mod provider;

pub mod provisioner;

pub mod engine;

pub mod inventory;

pub mod api;

pub mod workspace;

pub mod policy;

pub mod forge;

pub mod operator;

pub mod views;

pub mod console;

pub mod kubectl;

pub mod cli;
