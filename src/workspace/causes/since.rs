//! What has changed since the resources last matched the inputs, and how to put each thing back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::named_files::Source;
use super::settled::{Content, Settled};
use crate::addr::{AbsInstance, Name, Provider};
use crate::api::Cause;
use crate::config::Config;
use crate::engine::{DataRead, Evaluation, Plan};
use crate::lang::functions::{FileAnswers, clean_path};
use crate::value::{Type, Value};
use crate::workspace::blocking;
use crate::workspace::fetch::Output;
use crate::workspace::load::Loaded;

/// The default says that nothing has changed.
#[derive(Default)]
pub struct Since {
    /// In the order in which they are put back.
    pub(super) rewinds: Vec<(Cause, Rewind)>,
    /// Earlier answers about the files that data sources make, such as zips, by their makers.
    pub(super) made_files: BTreeMap<AbsInstance, FileAnswers>,
    /// An edited path for each instance that hands one to its provider or its provisioners.
    pub(super) edited_files: BTreeMap<AbsInstance, String>,
    /// The old and the new version of each provider that has another.
    pub(super) upgrades: BTreeMap<Provider, [String; 2]>,
    pub(super) has_new_environment: bool,
    pub(super) has_secret_text: bool,
}

/// What is put back for one cause.
#[derive(Default)]
pub(super) struct Rewind {
    pub config: Option<Arc<Config>>,
    /// `None` stands for a variable that was given no value.
    pub variables: BTreeMap<Name, Option<Value>>,
    pub files: FileAnswers,
    pub answers: BTreeMap<AbsInstance, Value>,
}

impl Since {
    /// `now` are the inputs of `plan`. It is `None` if the inputs from `then` can no longer be read.
    pub async fn between(
        then: Settled,
        now: &Settled,
        loaded: &Loaded,
        plan: &Arc<Plan>,
    ) -> Option<Self> {
        let (now, context, plan) = (now.clone(), loaded.context.clone(), plan.clone());
        blocking(move || {
            let is_edited = |path: &String| then.named_files.get(path) != now.named_files.get(path);
            let named = Source::of(&context, "").named_by(&plan).into_iter();
            let edited =
                named.filter_map(|(it, paths)| Some((it, paths.into_iter().find(is_edited)?)));
            Self::of(&then, &now, plan.evaluation.as_ref()?, edited.collect())
        })
        .await
    }

    fn of(
        then: &Settled,
        now: &Settled,
        evaluation: &Evaluation,
        edited_files: BTreeMap<AbsInstance, String>,
    ) -> Option<Self> {
        let mut rewinds = BTreeMap::<Cause, Rewind>::new();
        // A unit's module and variables are computed, and not always from something that was edited.
        let of_inputs = match then.unit.as_ref().zip(now.unit.as_ref()) {
            Some((then, now)) if then.sources != now.sources => Cause::Edit,
            Some((then, now)) if then.outputs != now.outputs => Cause::Upstream,
            Some((then, now)) if then.revisions == now.revisions => Cause::Data,
            _ => Cause::Edit,
        };
        if then.snapshot != now.snapshot {
            rewinds.entry(of_inputs).or_default().config = Some(then.snapshot.load().ok()?.into());
        }
        for name in BTreeSet::from_iter(then.variables.keys().chain(now.variables.keys())) {
            let [old, new] = [then, now].map(|it| it.variables.get(name));
            if old.map(|it| &it.value) != new.map(|it| &it.value) {
                let is_upstream = [old, new].iter().all(|it| it.is_some_and(|it| it.is_upstream));
                let cause = if is_upstream { Cause::Upstream } else { of_inputs };
                let value = old.map(|it| it.value.value()).transpose().ok()?;
                rewinds.entry(cause).or_default().variables.insert(name.clone(), value);
            }
        }
        let has_new_environment = then.environment != now.environment;
        for (address, read) in &evaluation.reads {
            let [old, new] = [then, now].map(|it| remote_state(it, address));
            let (cause, answer) = match old.zip(new) {
                Some((old, new)) if old == new => continue,
                Some((old, _)) => {
                    (Cause::Upstream, read.answer.with_entry("outputs", old.value().ok()?))
                }
                None if has_new_environment || edited_files.contains_key(address) => {
                    (Cause::Edit, earlier_answer(read))
                }
                None => continue,
            };
            rewinds.entry(cause).or_default().answers.insert(address.clone(), answer);
        }
        // A generated file whose maker is not known changes with whatever else has changed.
        let of_generated = rewinds.keys().next().copied().unwrap_or(Cause::Data);
        let mut made_files = BTreeMap::<AbsInstance, FileAnswers>::new();
        let present = BTreeMap::from_iter(now.files.iter().map(|(call, it)| (call, it)));
        for (call, old) in then.files.iter().filter(|(call, old)| present.get(call) != Some(&old)) {
            let value = match old {
                Content::Whole(value) => value.value().ok()?,
                Content::Digest(_) => Value::unknown(Type::String),
            };
            let is_generated = [then, now].iter().any(|it| it.generated.contains(&call.path));
            let files = match maker_of(evaluation, &call.path).filter(|_| is_generated) {
                Some(maker) => made_files.entry(maker.clone()).or_default(),
                None if is_generated => &mut rewinds.entry(of_generated).or_default().files,
                None => &mut rewinds.entry(Cause::Edit).or_default().files,
            };
            files.insert(call.clone(), value);
        }
        let upgrades = now.providers.iter().filter_map(|(provider, new)| {
            let old = then.providers.get(provider).filter(|old| *old != new)?;
            Some((provider.clone(), [old.clone(), new.clone()]))
        });
        Some(Self {
            rewinds: rewinds.into_iter().collect(),
            made_files,
            edited_files,
            upgrades: upgrades.collect(),
            has_new_environment,
            has_secret_text: then.has_secret_text || now.has_secret_text,
        })
    }
}

fn remote_state<'a>(settled: &'a Settled, address: &AbsInstance) -> Option<&'a Output> {
    settled.remote_states.iter().find(|(it, _)| it == address).map(|(_, outputs)| outputs)
}

/// The data source that was told to write the file at `path`.
fn maker_of<'a>(evaluation: &'a Evaluation, path: &str) -> Option<&'a AbsInstance> {
    let writes = |read: &DataRead| {
        let written = read.arguments.get("output_path").and_then(Value::as_str);
        written.is_some_and(|it| clean_path(it.as_ref()) == clean_path(path.as_ref()))
    };
    evaluation.reads.iter().find(|(_, read)| writes(read)).map(|(address, _)| address)
}

/// An answer that the state lacks is unknown, so all that depends on it counts as changed.
fn earlier_answer(read: &DataRead) -> Value {
    read.stored.clone().unwrap_or_else(|| Value::unknown(read.answer.ty().clone()))
}
