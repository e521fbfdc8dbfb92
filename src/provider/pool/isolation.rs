//! Keeps the providers of a Workspace away from the operator's files and identity.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Directory, directory};
use crate::addr;
use crate::provider::plugin::Launch;
use crate::sandbox::Sandbox;
use crate::value::Value;

/// If this argument is false, a provider asks the instance's metadata service whatever its
/// environment says.
const METADATA_SWITCH: &str = "skip_metadata_api_check";

#[derive(Clone)]
pub struct Isolation {
    /// The files that every process may use. Runs with the same tenant and environment share
    /// processes, so they must have the same sandbox.
    pub sandbox: Sandbox,
    /// `HOME` and `TMPDIR` of a process that runs in the source. A shared process has its own folder.
    pub home: PathBuf,
    pub tmp: PathBuf,
    /// The whole environment of the AWS provider, in place of the run's.
    pub aws_env: BTreeMap<String, String>,
}

impl Isolation {
    /// Takes out the variables that are chosen for each process, and would keep runs from sharing.
    pub(super) fn clear_homes(&mut self, env: &mut BTreeMap<String, String>) {
        for env in [env, &mut self.aws_env] {
            env.retain(|name, _| name != "HOME" && name != "TMPDIR");
        }
    }

    /// The environment of `provider`, if it does not get the run's.
    pub(super) fn own_env(&self, provider: &addr::Provider) -> Option<&BTreeMap<String, String>> {
        directory::is_official(provider, &["aws"]).then_some(&self.aws_env)
    }

    /// Puts the process in the sandbox. `source` is where it starts, unless it is a shared process.
    pub(super) fn enclose(&self, launch: &mut Launch, source: Option<&Directory>) {
        if let Some(env) = self.own_env(&launch.provider) {
            launch.env = Arc::new(env.clone());
        }
        let mut sandbox = self.sandbox.clone().reading([&launch.binary, &launch.dir]);
        if let Some(Directory::Disposable { root, .. }) = source {
            sandbox = sandbox.writing([root.top(), &self.home, &self.tmp]);
            let own = [("HOME", &self.home), ("TMPDIR", &self.tmp)];
            let own = own.map(|(name, path)| (name.into(), path.display().to_string()));
            Arc::make_mut(&mut launch.env).extend(own);
        }
        launch.sandbox = Some(sandbox);
        launch.starts_programs = !directory::only_reads_files(&launch.provider);
    }

    /// Removes the argument that would let a provider use the operator's identity.
    pub(super) fn restrict_config(config: &Value) -> Value {
        match config.get(METADATA_SWITCH) {
            Some(set) => config.with_entry(METADATA_SWITCH, Value::null(set.ty().clone())),
            None => config.clone(),
        }
    }
}
