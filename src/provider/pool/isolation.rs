//! What keeps the providers of a Workspace from the operator's files and identity.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Directory, directory};
use crate::addr;
use crate::provider::plugin::Launch;
use crate::sandbox::Sandbox;
use crate::value::Value;

/// Set to false, it has a provider ask the instance's metadata service whatever its variables say.
const METADATA_SWITCH: &str = "skip_metadata_api_check";

#[derive(Clone)]
pub struct Isolation {
    /// What every process may use. It must follow from the run's tenant and environment.
    pub sandbox: Sandbox,
    /// `HOME` and `TMPDIR` of a process in the source. A shared one has a folder to itself.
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

    /// `source` is where the process starts, unless it is shared.
    pub(super) fn enclose(&self, launch: &mut Launch, source: Option<&Directory>) {
        if directory::is_official(&launch.provider, &["aws"]) {
            launch.env = Arc::new(self.aws_env.clone());
        }
        let mut sandbox = self.sandbox.clone().reading([&launch.binary, &launch.dir]);
        if let Some(Directory::Disposable { root, .. }) = source {
            sandbox = sandbox.writing([root, &self.home, &self.tmp]);
            let own = [("HOME", &self.home), ("TMPDIR", &self.tmp)];
            let own = own.map(|(name, path)| (name.into(), path.display().to_string()));
            Arc::make_mut(&mut launch.env).extend(own);
        }
        launch.sandbox = Some(sandbox);
        launch.starts_programs = !directory::only_reads_files(&launch.provider);
    }

    /// A provider's configuration, less what would lead it to the operator's identity.
    pub(super) fn tame(config: &Value) -> Value {
        match config.get(METADATA_SWITCH) {
            Some(set) => config.with_entry(METADATA_SWITCH, Value::null(set.ty().clone())),
            None => config.clone(),
        }
    }

    /// Whether one tenant's schema will do for another. A provider on the legacy SDK calls an
    /// argument optional if a variable gives its default, but none of these has such an argument.
    pub(super) fn shares_schema(provider: &addr::Provider) -> bool {
        directory::only_reads_files(provider)
            || directory::is_official(provider, &["archive", "local"])
    }
}
