//! The engine inside the test's own process, with the bench's providers.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use furrow::addr::Provider;
use furrow::aws::Connections;
use furrow::config::{LocalOnly, Options, Root};
use furrow::engine::Engine;
use furrow::install::InstalledProvider;
use furrow::provider::{Directory, Pool, Providers, RunSettings};

use crate::support::{Scratch, provider_binary};

/// The providers `hashicorp/NAME`, whose processes start in `work` with `env`.
pub fn providers(
    pool: &Pool,
    work: &Scratch,
    names: &[&str],
    env: BTreeMap<String, String>,
) -> Arc<dyn Providers> {
    let installed = |name: &&str| {
        let (provider, executable): (Provider, _) = (name.parse().unwrap(), provider_binary(name));
        // The bench keeps each executable in NAME/VERSION/PLATFORM.
        let version = executable.ancestors().nth(2).and_then(Path::file_name).unwrap();
        let version = version.to_string_lossy().parse().unwrap();
        (provider.clone(), InstalledProvider { provider, version, executable })
    };
    pool.run(RunSettings {
        binaries: names.iter().map(installed).collect(),
        env,
        tenant: String::new(),
        directory: Directory::Lasting(work.dir().into()),
        aws: Connections::default().identity(BTreeMap::new()),
        isolation: None,
        traffic: None,
    })
}

/// An engine for the configuration that is in `work` now.
pub fn engine(work: &Scratch, providers: Arc<dyn Providers>) -> Engine {
    let (dir, workspace) = (work.dir().to_owned(), "default".to_owned());
    let options = Options { dir: dir.clone(), workspace: workspace.clone(), ..Options::default() };
    let config = Root::read(options).and_then(|root| root.load(&mut LocalOnly));
    Engine {
        config: Arc::new(config.unwrap_or_else(|errors| panic!("{errors}"))),
        variables: Arc::default(),
        providers,
        cwd: dir.clone(),
        provisioners: furrow::provisioner::Host::local(&dir),
        dir,
        confine: None,
        workspace,
        parallelism: 10,
        memory_budget: None,
        observer: Arc::new(()),
        stop: Default::default(),
        interrupt: Default::default(),
    }
}
