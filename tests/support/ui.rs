//! `kubectl furrow ui` in the background.

use std::path::Path;
use std::process::Command;

use super::{Args, Server, environment, tool};

pub struct Ui {
    /// What it has printed, with the token.
    pub address: String,
    /// The same without the path and the token.
    pub origin: String,
    pub process: Server,
}

impl Ui {
    #[track_caller]
    pub fn start(kubeconfig: &Path, args: impl Args) -> Self {
        let mut command = Command::new(tool("furrow").with_file_name("kubectl-furrow"));
        command.env_clear().envs(environment()).env("KUBECONFIG", kubeconfig);
        let mut process = Server::start(command.args(["ui", "--no-open"]).args(args.words()));
        let log = process.log_path().to_owned();
        process.wait_until(|| std::fs::read_to_string(&log).unwrap().contains("Ctrl-C"));
        let address = process.log().lines().next().unwrap().to_owned();
        Self { origin: address.split_once("/?token=").unwrap().0.into(), address, process }
    }

    /// The address of a page, with the token.
    pub fn at(&self, page: &str) -> String {
        let (_, token) = self.address.split_once('?').unwrap();
        format!("{}{page}{}{token}", self.origin, if page.contains('?') { '&' } else { '?' })
    }
}
