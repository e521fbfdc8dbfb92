//! Furrow's pure layers, compiled apart from the rest so that a fuzzer need not instrument the
//! clients for AWS, Kubernetes and SSH.

#[path = "../../src/diag/mod.rs"]
pub mod diag;

#[path = "../../src/sandbox/mod.rs"]
pub mod sandbox;

#[path = "../../src/value/mod.rs"]
pub mod value;

#[path = "../../src/addr/mod.rs"]
pub mod addr;

#[expect(clippy::useless_conversion, reason = "the stand-in for russh gives keys ready-made")]
#[path = "../../src/lang/mod.rs"]
pub mod lang;

#[path = "../../src/config/mod.rs"]
pub mod config;

#[path = "../../src/state/mod.rs"]
pub mod state;

pub mod checks;
mod keys;
pub mod seeds;

// `rsadecrypt` calls `russh::keys`.
extern crate self as russh;
