//! The inputs that the resources last matched, in a form that can be planned again without the source.
//!
//! The operator stores this, so a stored name never changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::named_files;
use crate::addr::{AbsInstance, Name, Provider};
use crate::api::WorkspaceSpec;
use crate::config::{InputOrigin, Snapshot};
use crate::engine::{Evaluation, Plan};
use crate::lang::functions::{FileCall, clean_path};
use crate::sandbox::Extent;
use crate::value::{Marks, Value};
use crate::workspace::blocking;
use crate::workspace::digest::Digest;
use crate::workspace::fetch::Output;
use crate::workspace::inputs::{AWS_KEYS, Given};
use crate::workspace::load::Loaded;

/// Of a larger file, only a digest is kept.
const MAX_FILE: usize = 256 << 10;

/// The Workspace whose state each `terraform_remote_state` reads, where the two are linked.
pub type Upstreams = BTreeMap<AbsInstance, String>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Settled {
    pub(super) snapshot: Snapshot,
    /// The configuration holds text from a Secret, so none of it may be quoted.
    pub(super) has_secret_text: bool,
    /// Ephemeral variables are left out.
    pub(super) variables: BTreeMap<Name, Variable>,
    pub(super) files: Vec<(FileCall, Content)>,
    /// The paths among those at which a provider or a command has made the file.
    pub(super) generated: BTreeSet<String>,
    /// A digest of what is at each path that is handed to a provider or a provisioner.
    pub(super) named_files: BTreeMap<String, String>,
    pub(super) providers: BTreeMap<Provider, String>,
    /// A digest of the settings that reach a plan by another way than the configuration.
    pub(super) environment: String,
    /// The outputs that were read from the states of linked Workspaces.
    pub(super) remote_states: Vec<(AbsInstance, Output)>,
    pub(super) unit: Option<Unit>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Variable {
    pub value: Output,
    /// The value is an output of another Workspace.
    pub is_upstream: bool,
}

/// What a function has made of a file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Content {
    Whole(Output),
    Digest(String),
}

/// Digests of what a Terragrunt unit's module and variables are computed from.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Unit {
    /// The files that it has read one by one, and the manifest's variables.
    pub sources: String,
    /// The revisions of the source and of the module. They stand for the module's files, and for
    /// whatever a command has read.
    pub revisions: String,
    /// The outputs of its dependencies.
    pub outputs: String,
}

impl Settled {
    /// The inputs of `plan`, which has kept its evaluation. `key` is that of the digests.
    pub async fn of(
        spec: &WorkspaceSpec,
        loaded: &Loaded,
        plan: &Arc<Plan>,
        upstreams: &Upstreams,
        key: &str,
    ) -> Self {
        let evaluation = plan.evaluation.as_deref().expect("the plan has kept its evaluation");
        let (owned_key, context, owned_plan) =
            (key.to_owned(), loaded.context.clone(), plan.clone());
        let reads = loaded.unit.as_ref().map(|_| loaded.directory.source.reads());
        let (named_files, unit_files) = blocking(move || {
            let source = named_files::Source::of(&context, &owned_key);
            let files =
                reads.iter().flat_map(|it| it.iter()).filter(|(_, it)| *it == Extent::Entry);
            (source.digests(&owned_plan), Vec::from_iter(files.map(|it| source.file_digest(it.0))))
        })
        .await;
        let (selections, snapshot) = (loaded.session.selections(), loaded.config.snapshot.clone());
        let versions = selections.providers.iter();
        let remote_state = |address: &AbsInstance| {
            Some((address.clone(), kept(evaluation.reads.get(address)?.answer.get("outputs")?)))
        };
        let unit = loaded.unit.as_ref().map(|unit| {
            let (mut sources, mut outputs) = (Digest::new(key, "unit"), Digest::new(key, "unit"));
            sources.json(&(&unit_files, &spec.vars, &spec.var_files, &selections.modules));
            sources.json(&Vec::from_iter(given_texts(loaded)));
            let mut revisions = Digest::new(key, "unit");
            revisions.json(&(&loaded.revision, &unit.module_revision));
            Self::add_outputs(
                outputs.json(&loaded.fetched.outputs),
                loaded,
                plan,
                &Upstreams::new(),
            );
            Unit {
                sources: sources.finish(),
                revisions: revisions.finish(),
                outputs: outputs.finish(),
            }
        });
        let paths = evaluation.files.keys().map(|call| call.path.clone());
        let is_generated = |path: &String| {
            loaded.directory.source.is_generated(&clean_path(&loaded.context.dir.join(path)))
        };
        let has_secret_text =
            snapshot.texts().any(|(_, text)| loaded.redactor.finds(text, Marks::SECRET));
        Self {
            snapshot,
            has_secret_text,
            variables: variables(loaded),
            files: files(evaluation, key),
            generated: paths.filter(is_generated).collect(),
            named_files,
            providers: versions.map(|(name, it)| (name.clone(), it.version.to_string())).collect(),
            environment: environment(spec, loaded, key),
            remote_states: upstreams.keys().filter_map(remote_state).collect(),
            unit,
        }
    }

    /// Adds to `digest` the outputs of other Workspaces that [`Self::of`] would keep. It reads no file.
    pub fn add_outputs(digest: &mut Digest, loaded: &Loaded, plan: &Plan, upstreams: &Upstreams) {
        let reads = plan.evaluation.iter().flat_map(|it| &it.reads);
        for (address, read) in reads.filter(|(address, _)| upstreams.contains_key(address)) {
            digest.add(address.to_string()).value(&read.answer);
        }
        for read in loaded.unit.iter().flat_map(|unit| &unit.reads) {
            digest.add(&read.path).value(&read.outputs);
        }
    }

    /// Takes on the environment of `earlier`. What is withheld from a pull request is no edit of its own.
    pub fn keep_environment_of(&mut self, earlier: &Self) {
        self.environment.clone_from(&earlier.environment);
    }

    /// Leaves out the states that `earlier` did not read through a link, and that have news for `plan`.
    /// A change that they have caused is reported, and must not be applied because a link has come.
    pub fn leave_out_new_links(&mut self, earlier: Option<&Self>, plan: &Plan) {
        let linked = earlier.map_or(&[][..], |it| &it.remote_states);
        let is_as_stored = |address: &AbsInstance| {
            let read = plan.evaluation.as_ref().and_then(|it| it.reads.get(address));
            read.is_some_and(|it| it.stored.as_ref().is_some_and(|old| old.same_as(&it.answer)))
        };
        self.remote_states.retain(|(address, _)| {
            linked.iter().any(|(it, _)| it == address) || is_as_stored(address)
        });
    }
}

fn variables(loaded: &Loaded) -> BTreeMap<Name, Variable> {
    let declared = &loaded.config.root().variables;
    let lasting = loaded.variables.iter();
    let lasting = lasting.filter(|(name, _)| declared.get(*name).is_some_and(|it| !it.ephemeral));
    let is_upstream = |name: &Name| {
        let inputs = &loaded.inputs;
        inputs.variables.iter().rfind(|it| *it.name == **name).is_some_and(|it| {
            let origin = InputOrigin::Named(it.from.seen_from(&inputs.namespace));
            matches!(it.given, Given::Output(_)) && loaded.origins.get(name) == Some(&origin)
        })
    };
    let variable = |(name, value): (&Name, &Value)| {
        (name.clone(), Variable { value: kept(value), is_upstream: is_upstream(name) })
    };
    lasting.map(variable).collect()
}

/// The variables of `varsFrom` and of the environment, as far as they are text. Keys are left out.
fn given_texts(loaded: &Loaded) -> impl Iterator<Item = (&String, Option<&String>)> {
    let variables = loaded.inputs.variables.iter().map(|it| match &it.given {
        Given::Text(text) => (&it.name, Some(text)),
        Given::Output(_) => (&it.name, None),
    });
    let env = loaded.inputs.env.iter().filter(|(name, _)| !AWS_KEYS.contains(&name.as_str()));
    variables.chain(env.map(|(name, text)| (name, Some(text))))
}

fn files(evaluation: &Evaluation, key: &str) -> Vec<(FileCall, Content)> {
    let content = |value: &Value| {
        if value.size() <= MAX_FILE {
            return Content::Whole(kept(value));
        }
        let mut digest = Digest::new(key, "file");
        digest.value(value);
        Content::Digest(digest.finish())
    };
    evaluation.files.iter().map(|(call, value)| (call.clone(), content(value))).collect()
}

fn environment(spec: &WorkspaceSpec, loaded: &Loaded, key: &str) -> String {
    let (mut digest, inputs) = (Digest::new(key, "environment"), &loaded.inputs);
    digest.json(&(&loaded.files.root, &spec.workspace, &spec.targets));
    digest
        .json(&(inputs.role.as_ref().map(|it| &it.arn), Vec::from_iter(inputs.profile_settings())));
    let is_setting = |name: &str| !AWS_KEYS.contains(&name) && !name.starts_with("TF_VAR_");
    digest.json(&Vec::from_iter(inputs.env.iter().filter(|(name, _)| is_setting(name))));
    digest.finish()
}

/// A mark on a part becomes the mark of a secret on the whole, which hides it and changes no plan.
fn kept(value: &Value) -> Output {
    let is_sensitive = value.marks().contains(Marks::SENSITIVE);
    Output::new(value, is_sensitive, value.deep_marks().hides())
}
