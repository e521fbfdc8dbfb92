//! The commands that run until they are stopped, and the log.

use std::io::{self, IsTerminal};

use tracing_subscriber::EnvFilter;

use super::{Environment, refusal};
use crate::diag::Diagnostic;
use crate::operator;

/// A run is a deep chain of futures that ends in the AWS SDK, and debug builds have large frames.
const STACK_SIZE: usize = 8 << 20;

pub fn operator(args: operator::Args) -> Result<(), Diagnostic> {
    let filter = server_filter();
    match args.log_format {
        operator::LogFormat::Text => log(filter),
        operator::LogFormat::Json => {
            let format = tracing_subscriber::fmt().json().flatten_event(true).with_span_list(false);
            format.with_current_span(false).with_env_filter(filter).with_writer(io::stderr).init();
        }
    }
    until_done(operator::run(args))
}

pub fn console(args: crate::console::Args) -> Result<(), Diagnostic> {
    log(server_filter());
    until_done(crate::console::run(args))
}

fn server_filter() -> EnvFilter {
    EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,furrow=info"))
}

fn until_done(server: impl Future<Output = Result<(), impl ToString>>) -> Result<(), Diagnostic> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    let runtime = runtime.enable_all().thread_stack_size(STACK_SIZE).build().map_err(refusal)?;
    let outcome = runtime.block_on(server);
    // Every apply has saved its state by now, and a download is not worth waiting for.
    runtime.shutdown_background();
    outcome.map_err(refusal)
}

/// The other commands log only if `TF_LOG` names a level.
pub fn trace(environment: &Environment) {
    let Some(level) = environment.get("TF_LOG").map(|it| it.to_lowercase()) else { return };
    match level.as_str() {
        "" | "off" => {}
        "error" | "warn" | "info" | "debug" => log(EnvFilter::new(format!("furrow={level}"))),
        _ => log(EnvFilter::new("furrow=trace")),
    }
}

fn log(filter: EnvFilter) {
    let format = tracing_subscriber::fmt().with_ansi(io::stderr().is_terminal());
    format.with_env_filter(filter).with_writer(io::stderr).init();
}
