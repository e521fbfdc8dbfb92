//! The other Workspaces with the same source, which an edit to a file must leave as they are.

use std::path::Path;

use super::session::Preview;
use super::trial::{Subject, Trial};
use crate::api::{Failure, Source, WorkspaceSpec};
use crate::kubectl::Result;
use crate::sandbox::Reads;
use crate::views::{Cluster, Workspace};
use crate::workspace::patch::{Draft, Originals};
use crate::workspace::references::Reference;

pub struct Sharers<'a> {
    preview: &'a Preview,
    all: Vec<Sharer<'a>>,
}

struct Sharer<'a> {
    workspace: Reference,
    spec: WorkspaceSpec,
    /// It is filled in when the first edit to a file has passed in its own Workspace.
    opened: Option<Result<Opened<'a>, String>>,
}

struct Opened<'a> {
    subject: Subject<'a>,
    reads: Reads,
    /// The text of its configuration. Functions read their files only during a plan.
    text: String,
    /// Its plan without any edit. It is made only if the Workspace reads an edited file.
    first: Option<Trial>,
}

impl<'a> Sharers<'a> {
    /// Looks in every namespace if the user may, and otherwise in that of `own`. Each of `skipped` is a
    /// name in that namespace, or `NAMESPACE/NAME`.
    pub async fn find(
        preview: &'a Preview,
        cluster: &Cluster,
        own: &Reference,
        source: &Source,
        skipped: &[String],
    ) -> Result<Self> {
        if matches!(source, Source::Inline(_) | Source::Registry(_)) {
            return Ok(Self { preview, all: Vec::new() });
        }
        let listed = match cluster.list(None, None).await {
            Ok(listed) => listed,
            Err(error) => {
                let listed = cluster.list(Some(&own.namespace), None).await?;
                preview.note(format!("Warning: Workspaces outside {} may read the same files, and are not checked. {error}", own.namespace));
                listed
            }
        };
        let sharer = |live: &Workspace| {
            let (workspace, spec) = (live.reference(), live.spec().ok()?);
            let is_named = |it: &String| {
                *it == workspace.path()
                    || *it == workspace.name && workspace.namespace == own.namespace
            };
            let shares = workspace != *own && is_same((source, own), (&spec.source, &workspace));
            (shares && !skipped.iter().any(is_named)).then_some(Sharer {
                workspace,
                spec,
                opened: None,
            })
        };
        Ok(Self { preview, all: listed.iter().filter_map(sharer).collect() })
    }

    /// What `draft` would do to another Workspace, as the end of a sentence. `None` if it does nothing.
    pub async fn objection(&mut self, originals: &Originals, draft: &Draft) -> Option<String> {
        let draft = Draft { files: draft.files.clone(), vars: Default::default() };
        for sharer in self.all.iter_mut().filter(|_| !draft.files.is_empty()) {
            let path = sharer.workspace.path();
            match sharer.change(self.preview, originals, &draft).await {
                Ok(None) => {}
                Ok(Some(change)) => {
                    return Some(format!("would change {change} in Workspace {path}"));
                }
                Err(why) => {
                    return Some(format!(
                        "cannot be proved, because Workspace {path} has the same source and cannot be \
                         planned (--skip {path} leaves it out): {why}"
                    ));
                }
            }
        }
        None
    }
}

impl<'a> Sharer<'a> {
    async fn change(
        &mut self,
        preview: &'a Preview,
        originals: &Originals,
        draft: &Draft,
    ) -> Result<Option<String>, String> {
        let opened = match self.opened.take() {
            Some(opened) => opened,
            None => self.open(preview, originals).await.map_err(|it| it.message),
        };
        let opened = self.opened.insert(opened).as_mut().map_err(|why| why.clone())?;
        if !opened.may_read(originals, draft) {
            return Ok(None);
        }
        let first = match opened.first.take() {
            Some(first) => first,
            None => {
                opened.subject.plan(originals, &Draft::default()).await.map_err(|it| it.message)?
            }
        };
        let first = opened.first.insert(first);
        let trial =
            opened.subject.plan_again(first, originals, draft).await.map_err(|it| it.message)?;
        Ok(trial.changes.beyond(&first.changes).map(|it| first.loaded().redactor.text(&it)))
    }

    async fn open(
        &self,
        preview: &'a Preview,
        originals: &Originals,
    ) -> Result<Opened<'a>, Failure> {
        let subject = Subject::open(preview, &self.workspace, self.spec.clone(), true).await?;
        let (loaded, _folder) = subject.load(originals, &Draft::default()).await?;
        let text = loaded.config.snapshot.texts().map(|(_, text)| text).collect();
        Ok(Opened { subject, reads: loaded.directory.source.reads(), text, first: None })
    }
}

impl Opened<'_> {
    fn may_read(&self, originals: &Originals, draft: &Draft) -> bool {
        let Originals::Folder(top) = originals else { return true };
        let names = Vec::from_iter(draft.files.keys().cloned());
        let is_mentioned = |name: &String| {
            Path::new(name).file_name().is_some_and(|it| self.text.contains(&*it.to_string_lossy()))
        };
        self.reads.include_any(&names, top) || names.iter().any(is_mentioned)
    }
}

/// Whether an edit to one Workspace's source reaches the other. An inline source is a Workspace's own.
fn is_same(one: (&Source, &Reference), other: (&Source, &Reference)) -> bool {
    if let (Source::Git(one), Source::Git(other)) = (one.0, other.0) {
        // Without a ref it is the default branch, whose name is not known here.
        let is_same_ref = one.r#ref.as_ref().zip(other.r#ref.as_ref()).is_none_or(|(a, b)| a == b);
        return is_same_ref && repository(&one.url) == repository(&other.url);
    }
    let holder = |(source, workspace): (&Source, &Reference)| {
        Reference::of_source(source, &workspace.namespace)
    };
    holder(one).is_some() && holder(one) == holder(other)
}

/// The host and the path of a Git address, which are the same over HTTPS and SSH.
fn repository(url: &str) -> String {
    let address = url.split_once("://").map_or(url, |(_, rest)| rest);
    let address = address.split_once('@').map_or(address, |(_, rest)| rest);
    address.trim_end_matches('/').trim_end_matches(".git").replacen(':', "/", 1).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::repository;

    #[test]
    fn a_repository_is_the_same_over_https_and_ssh() {
        for url in ["git@example.com:acme/infra.git", "ssh://git@example.com/Acme/infra/"] {
            assert_eq!(repository(url), repository("https://example.com/acme/infra"));
        }
        assert_ne!(
            repository("https://example.com/acme/a"),
            repository("https://example.com/acme/b")
        );
    }
}
