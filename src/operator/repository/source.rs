//! Checks out a Repository's branch, with the same rights and the same cache as its Workspaces.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use crate::api::{Failure, Reason, RepositorySpec, WorkspaceSpec};
use crate::install::{Checkout, Log, Remote, Selections};
use crate::operator::reconcile::Context;
use crate::terragrunt::Command;
use crate::workspace::discovery::{Discovery, discover};
use crate::workspace::fetch::Fetched;
use crate::workspace::inputs::Inputs;
use crate::workspace::load::{self, Downloaded, Setup};
use crate::workspace::redact::Redactor;
use crate::workspace::rights::Rights;
use crate::workspace::{blocking, unit};

/// The branch at one commit, and the Workspaces that the rules find in it.
pub struct Snapshot {
    pub revision: String,
    pub commit: String,
    /// The top of the repository in the cache.
    pub package: PathBuf,
    /// The folder in it that the URL names, and that the rules' paths start at.
    pub subdir: String,
    pub log: Arc<Log>,
    pub discovery: Arc<Discovery>,
    /// The name of the branch. It is looked up only where pull requests need it.
    pub branch: Option<String>,
    /// It keeps the checkout in the cache.
    _downloaded: Downloaded,
}

impl Snapshot {
    /// Asks the Git server for the branch. What `last` has found out is kept if the commit is the same.
    pub async fn take(
        cx: &Context,
        (namespace, name): (&str, &str),
        spec: &RepositorySpec,
        last: Option<&Self>,
    ) -> Result<Self, Failure> {
        let redactor = Redactor::default();
        let downloaded = download(cx, namespace, spec, &redactor).await;
        let downloaded = downloaded.map_err(|failure| redactor.failure(failure))?;
        let Some(Checkout {
            dir: package,
            subdir,
            pinned: Remote::Git { reference: Some(commit), .. },
            log: Some(log),
            ..
        }) = &downloaded.checkout
        else {
            let message = "spec.git.ref must be a branch, a tag or the whole id of a commit";
            return Err(Reason::InvalidSpec.because(message));
        };
        let last = last.filter(|last| last.package == *package);
        let discovery = match last {
            Some(last) => last.discovery.clone(),
            None => Arc::new(discover_in(name, spec, package.join(subdir)).await?),
        };
        let named = spec.git.r#ref.as_deref().filter(|it| !["", "HEAD"].contains(it));
        let mut branch = named.map(|it| it.trim_start_matches("refs/heads/").to_owned());
        branch = branch.or(last.and_then(|last| last.branch.clone()));
        if branch.is_none() && spec.pull_requests.is_some() {
            let log = log.clone();
            branch = blocking(move || log.default_branch()).await;
        }
        Ok(Self {
            revision: downloaded.revision.clone(),
            commit: commit.clone(),
            package: package.clone(),
            subdir: subdir.clone(),
            log: log.clone(),
            discovery,
            branch,
            _downloaded: downloaded,
        })
    }

    pub fn branch(&self) -> Result<&str, Failure> {
        let message = "Git does not say which branch is the default. Name it in spec.git.ref";
        self.branch.as_deref().ok_or_else(|| Reason::InstallFailed.because(message))
    }

    /// The folder that the rules' paths start at.
    pub fn top(&self) -> PathBuf {
        self.package.join(&self.subdir)
    }
}

pub async fn discover_in(
    name: &str,
    spec: &RepositorySpec,
    top: PathBuf,
) -> Result<Discovery, Failure> {
    let (name, spec) = (name.to_owned(), spec.clone());
    blocking(move || discover(&name, &spec, &top)).await
}

async fn download(
    cx: &Context,
    namespace: &str,
    spec: &RepositorySpec,
    redactor: &Redactor,
) -> Result<Downloaded, Failure> {
    let spec = json!({"source": {"git": spec.git}, "sourceCredentials": spec.source_credentials});
    let spec: WorkspaceSpec =
        serde_json::from_value(spec).expect("the two kinds share these fields");
    let fetched = Fetched::read(&cx.client, namespace, &spec).await?;
    let inputs = Inputs::new(&spec, namespace, &fetched, redactor)?;
    let setup = Setup {
        rights: Rights::Tenant(cx.tenancies.of(&spec, &inputs, redactor).await?.into()),
        spec,
        fetched: Arc::new(fetched),
        inputs,
        // Nothing is loaded, so nothing is written there.
        base: cx.work_dir.clone(),
        local_source: None,
        selections: Selections::default(),
        fresh_since: Instant::now(),
        redactor: redactor.clone(),
        unit_terms: unit::Terms::new(Command::Output, cx.stop.child_token(), cx.args.plan_timeout),
        speculation: None,
    };
    load::download(&cx.installer, setup).await
}
