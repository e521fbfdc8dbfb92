//! A configuration for objects that exist, whose plan imports them and changes nothing.
//!
//! The provider has the last word on what must be written. Each block starts with the arguments that
//! tell what the object is, and gains whichever others a trial plan would change.

mod arguments;
mod draft;
mod repair;
mod text;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use tokio_util::sync::CancellationToken;

use self::draft::Draft;
use super::Object;
use crate::addr::Provider;
use crate::aws::Identity;
use crate::config::{Options, Root};
use crate::diag::{Diagnostic, Diagnostics};
use crate::engine::{Action, Engine, Plan, PlanOptions};
use crate::install::{Access, Environment, Installer, Mode, Selections};
use crate::provider::{Directory, Pool, Providers, RunSettings};
use crate::state::State;

/// An argument that is added may bring another to light.
const MOST_TRIALS: usize = 6;
const PARALLELISM: usize = 10;

/// The way to one account and region, for Furrow's own calls and for the AWS provider.
pub struct Adopter<'a> {
    pub installer: &'a Installer,
    pub pool: &'a Pool,
    pub identity: &'a Identity,
    /// The provider's.
    pub environment: Environment,
    pub region: String,
    pub stop: CancellationToken,
}

pub struct Adoption {
    /// By name.
    files: BTreeMap<&'static str, String>,
    /// One for each object that is left out, or that the plan would still change.
    pub warnings: Diagnostics,
}

impl Adopter<'_> {
    /// Reads `objects` through the AWS provider. It changes nothing.
    ///
    /// An object that cannot be imported or planned is left out with a warning, unless none is left.
    pub async fn adopt(&self, objects: &[Object]) -> Result<Adoption, Diagnostics> {
        let dir = tempfile::tempdir().map_err(cannot_write)?;
        let providers = self.providers(dir.path()).await?;
        let (mut drafts, mut warnings) = (draft::of(objects), Diagnostics::new());
        let mut plan = async |drafts: &mut Vec<Draft>| loop {
            let files = text::files(&self.region, drafts);
            match self.plan(dir.path(), &providers, &files).await {
                Ok(plan) => break Ok((files, plan)),
                Err(errors) if self.stop.is_cancelled() => break Err(errors),
                Err(errors) => warnings.extend(repair::after(errors, drafts)?),
            }
        };
        let (_, imported) = plan(&mut drafts).await?;
        draft::fill(&mut drafts, &imported);
        let mut trials = 1;
        loop {
            let (files, plan) = plan(&mut drafts).await?;
            if trials == MOST_TRIALS || !draft::widen(&mut drafts, &plan) {
                let changed = plan.changes.iter().filter(|change| change.action != Action::NoOp);
                warnings.extend(changed.map(|change| {
                    let names = Vec::from_iter(draft::differences(change)).join(", ");
                    Diagnostic::warning(format!("The plan would still change {}", change.address))
                        .detail(format!("Set these before you apply it: {names}."))
                }));
                return Ok(Adoption { files, warnings });
            }
            trials += 1;
        }
    }

    /// Installs the AWS provider, whose processes will start in `dir`.
    pub(super) async fn providers(&self, dir: &Path) -> Result<Arc<dyn Providers>, Diagnostics> {
        let mut session = self.session(dir);
        let wanted = BTreeMap::from([(aws_provider(), Default::default())]);
        let installed = tokio::task::spawn_blocking(move || session.providers(&wanted)).await;
        let installed =
            installed.unwrap_or_else(|it| std::panic::resume_unwind(it.into_panic()))?;
        Ok(self.pool.run(RunSettings {
            binaries: installed,
            env: self.environment.clone(),
            tenant: String::new(),
            directory: Directory::Lasting(dir.into()),
            aws: self.identity.clone(),
            isolation: None,
            traffic: None,
        }))
    }

    fn session(&self, dir: &Path) -> crate::install::Session {
        let access = Access::Owner { aws: self.identity.clone() };
        self.installer.session(dir, access, Selections::default(), Mode::Keep)
    }

    async fn plan(
        &self,
        dir: &Path,
        providers: &Arc<dyn Providers>,
        files: &BTreeMap<&str, String>,
    ) -> Result<Plan, Diagnostics> {
        for (name, text) in files {
            std::fs::write(dir.join(name), text).map_err(cannot_write)?;
        }
        let options =
            Options { dir: dir.into(), workspace: "default".into(), ..Options::default() };
        let engine = Engine {
            config: Arc::new(Root::read(options)?.load(&mut self.session(dir))?),
            variables: Arc::default(),
            providers: providers.clone(),
            dir: dir.into(),
            confine: None,
            cwd: dir.into(),
            workspace: "default".into(),
            parallelism: PARALLELISM,
            memory_budget: None,
            provisioners: Default::default(),
            observer: Arc::new(()),
            stop: self.stop.clone(),
            interrupt: self.stop.clone(),
        };
        let options = PlanOptions { generate_config: true, ..PlanOptions::default() };
        engine.plan(State::default(), options).await
    }
}

impl Adoption {
    /// All of it as one file.
    pub fn hcl(&self) -> String {
        Vec::from_iter(self.files.values().rev().map(String::as_str)).join("\n")
    }

    /// The manifest of a Workspace that holds it, with the Secret `credentials`.
    pub fn workspace(&self, name: &str, namespace: Option<&str>, credentials: &str) -> String {
        let mut manifest = json!({
            "apiVersion": "furrow.dev/v1alpha1",
            "kind": "Workspace",
            "metadata": {"name": name},
            "spec": {
                "apply": "Manual",
                "credentials": {"secretRef": {"name": credentials}},
                "source": {"inline": self.files},
            },
        });
        if let Some(namespace) = namespace {
            manifest["metadata"]["namespace"] = namespace.into();
        }
        let unfolded = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
        serde_saphyr::to_string_with_options(&manifest, unfolded).expect("JSON is also YAML")
    }
}

pub(super) fn aws_provider() -> Provider {
    "hashicorp/aws".parse().expect("this is a provider's address")
}

pub(super) fn cannot_write(error: std::io::Error) -> Diagnostic {
    Diagnostic::error(format!("Cannot write a temporary file: {error}"))
}
