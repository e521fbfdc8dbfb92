//! The life of the operator's process: start, lead whenever it has the Lease, and shut down.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kube::{Api, Config};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::error::Error;
use super::health::{self, Role};
use super::term::{self, Process};
use crate::install::{Installer, own_environment};
use crate::operator::args::Args;
use crate::operator::guardrails::read_configured;
use crate::operator::leader::Election;
use crate::sandbox::Sandbox;

/// The end of the grace period is kept for providers to stop, and for states to be saved and
/// unlocked.
const TIME_TO_SAVE: Duration = Duration::from_secs(40);

/// Leads whenever it has the Lease, until SIGTERM or SIGINT. Then it waits for applies to save their
/// state.
pub async fn run(args: Args) -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::Signals)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::Signals)?;
    let policies = read_configured(&args).map_err(Error::Policies)?;
    let role = tokio::sync::watch::Sender::new(Role::Starting);
    let config = Config::infer().await.map_err(kube::Error::InferConfig);
    let client = config.and_then(crate::api::connect).map_err(Error::Connect)?;
    let _probes = match args.health_addr {
        Some(at) => Some(
            health::serve(at, role.subscribe(), client.clone())
                .await
                .map_err(|it| Error::Probes(at, it))?,
        ),
        None => None,
    };
    let namespace = args.namespace.clone().unwrap_or(client.default_namespace().into());
    let cache_dir = cache_dir(&args)?;
    if let Some(shortfall) = Sandbox::shortfall() {
        tracing::warn!("{shortfall}");
    }
    let installer = Installer::new(own_environment(), Some(&cache_dir));
    let installer = installer.map_err(|error| Error::Installer(error.into()))?;
    let installer = installer.with_budget(args.cache_size);
    let (shutdown, cut_short) = (CancellationToken::new(), CancellationToken::new());
    let process = Process {
        args,
        client,
        namespace,
        cache_dir,
        installer,
        policies,
        role,
        interrupt: cut_short,
    };
    let signalled = async {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("stopping: calls in flight finish, then states are saved and unlocked");
        shutdown.cancel();
        let grace = process.args.grace_period;
        tokio::time::sleep(grace.saturating_sub(TIME_TO_SAVE).max(grace / 3)).await;
        tracing::warn!("the grace period is nearly over: cutting calls short");
        process.interrupt.cancel();
        std::future::pending().await
    };
    tokio::select! { ended = serve(&process, &shutdown) => ended, never = signalled => never }
}

async fn serve(process: &Process, shutdown: &CancellationToken) -> Result<(), Error> {
    let leases = Api::namespaced(process.client.clone(), &process.namespace);
    let election = Arc::new(Election::new(leases, &process.args.shard));
    let stand_by = || {
        if matches!(process.role.send_replace(Role::Standby), Role::Starting) {
            tracing::info!("standing by: another operator has the Lease");
        }
    };
    let terms = async {
        while let Some(won) = shutdown.run_until_cancelled(election.win(shutdown, stand_by)).await {
            let leadership = won.map_err(|error| Error::Lease(process.namespace.clone(), error))?;
            let stop = shutdown.child_token();
            // Renewal has its own task, so that nothing which the term does can make it late.
            let renewal = tokio::spawn({
                let (election, leadership, stop) =
                    (election.clone(), leadership.clone(), stop.clone());
                async move {
                    election.keep_renewing(&leadership).await;
                    tracing::warn!("lost the Lease: nothing more is started");
                    stop.cancel();
                }
            });
            let _renewal = AbortOnDropHandle::new(renewal);
            term::lead(process, &leadership, &stop).await?;
        }
        Ok(())
    };
    let ended = terms.await;
    election.resign().await;
    ended
}

/// The cache directory, which this creates. Its path is absolute, and has no links.
fn cache_dir(args: &Args) -> Result<PathBuf, Error> {
    let user = std::env::var_os("XDG_CACHE_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let user = user.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let dir = args.cache_dir.clone().or(user.map(|dir| dir.join("furrow")));
    let dir = dir.unwrap_or_else(|| std::env::temp_dir().join("furrow"));
    let made = std::fs::create_dir_all(dir.join("work")).and_then(|()| dir.canonicalize());
    made.map_err(|error| Error::Cache(dir, error))
}
