//! Plans other inputs against the answers that an earlier plan got, so that the two plans differ
//! only by what their inputs cause. A replay reads no object and no data source.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::addr::{AbsInstance, ProviderConfig};
use crate::diag::Diagnostics;
use crate::engine::eval::{Outcome, Pass, Subject};
use crate::engine::{DataRead, Evaluation, Plan, origins};
use crate::lang::functions::FileAnswers;
use crate::provider::Schema;
use crate::state::State;
use crate::value::{Kind, Value};

/// What a replay takes in place of the world. Its configuration and variables are its engine's.
#[derive(Clone)]
pub struct Replay {
    /// The plan whose answers are given again.
    pub plan: Arc<Plan>,
    /// What that plan has evaluated.
    pub evaluation: Arc<Evaluation>,
    /// The state that the plan was made from. It answers for data sources that the plan did not read.
    pub stored: State,
    /// These take the place of the answers that the plan got.
    pub answers: BTreeMap<AbsInstance, Value>,
    /// These take the place of what is on disk.
    pub files: Arc<FileAnswers>,
}

impl Replay {
    /// Lets a provider be configured only if the plan had it act in the same place, and as the same
    /// identity. Otherwise a configuration that was taken back could still get today's keys.
    ///
    /// The refusal is silent. It leaves all that needs the provider out of the replay.
    pub(super) fn admit(&self, run: &Pass<'_>, provider: &ProviderConfig) -> Outcome {
        let wanted = origins::identities(run, |it| it == provider);
        wanted.is_subset(&self.evaluation.identities).then_some(()).ok_or_else(Diagnostics::new)
    }

    /// `None` if neither the plan nor the state has an answer to these `arguments`.
    pub(super) fn answer(&self, subject: &Subject<'_, '_>, arguments: &Value) -> Option<Value> {
        let reads = &self.evaluation.reads;
        let is_same = |(address, read): &(&AbsInstance, &DataRead)| {
            *address.resource.ty == *subject.ty()
                && read.provider == subject.provider
                && read.arguments.same_as(arguments)
        };
        let own = reads.get_key_value(&subject.address).filter(is_same);
        // A data source that was renamed is the same question at another address.
        let answer = match own.or_else(|| reads.iter().find(is_same)) {
            Some((address, read)) => self.answers.get(address).unwrap_or(&read.answer).clone(),
            None => {
                let Subject { run, address, schema, .. } = subject;
                stored_answer(run, &self.stored, address, schema, arguments)?
            }
        };
        Some(subject.marked(&answer, &[arguments]))
    }
}

/// What `state` has for a data source, if that may be an answer to these `arguments`.
pub(super) fn stored_answer(
    run: &Pass<'_>,
    state: &State,
    address: &AbsInstance,
    schema: &Schema,
    arguments: &Value,
) -> Option<Value> {
    run.recall(state, address, schema).filter(|it| it.is_known() && repeats(it, arguments))
}

/// A data source repeats its arguments in its answer, and may fill in those that are null or empty.
fn repeats(answer: &Value, arguments: &Value) -> bool {
    let (answered, given) = (answer.children(), arguments.children());
    match arguments.kind() {
        Kind::Null(_) => true,
        Kind::Set(_) => given.iter().all(|item| answered.iter().any(|it| repeats(it, item))),
        _ if arguments.ty().is_primitive() => answer.same_as(arguments),
        _ => arguments.steps().all(|(step, given)| {
            answer.child(&step).map_or(given.is_null(), |answered| repeats(answered, given))
        }),
    }
}
