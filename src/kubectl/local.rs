//! What `diff` and `state` share: doing the operator's reading on this machine.

use tokio::signal::unix::{SignalKind, signal};

use super::preview::{Preview, Supplied};
use super::{Error, Result, terminal};
use crate::views::Cluster;

#[derive(clap::Args)]
pub struct Local {
    /// Reach AWS as your own environment says, even if you may read the Workspace's credentials
    #[arg(long)]
    own_credentials: bool,

    /// Let Terragrunt's hooks and run_cmd run on this machine, with no sandbox
    #[arg(long)]
    allow_commands: bool,
}

impl Local {
    /// Does `work`. Afterwards, or on a signal, ends the providers and removes the Secrets' files.
    pub async fn with<T>(
        &self,
        cluster: &Cluster,
        supplied: Supplied,
        work: impl AsyncFnOnce(&Preview) -> T,
    ) -> Result<T> {
        self.with_settings(cluster, supplied, |_| {}, work).await
    }

    /// As [`Local::with`], after `set_up` has had the preview.
    pub async fn with_settings<T>(
        &self,
        cluster: &Cluster,
        supplied: Supplied,
        set_up: impl FnOnce(&mut Preview),
        work: impl AsyncFnOnce(&Preview) -> T,
    ) -> Result<T> {
        let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::new)?;
        let mut terminate = signal(SignalKind::terminate()).map_err(Error::new)?;
        let tell = |note: &str| terminal::note(note);
        let mut preview =
            Preview::new(cluster.client.clone(), supplied, self.own_credentials, tell)?;
        preview.allows_commands = self.allow_commands;
        set_up(&mut preview);
        let done = tokio::select! {
            done = work(&preview) => Ok(done),
            _ = interrupt.recv() => Err(Error::new("interrupted")),
            _ = terminate.recv() => Err(Error::new("terminated")),
        };
        preview.close().await;
        done
    }
}
