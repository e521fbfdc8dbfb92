//! The plans that a plan is compared with. Each has one more thing put back than the one before it.

use std::sync::Arc;

use super::since::{Rewind, Since};
use crate::api::Cause;
use crate::diag::Diagnostic;
use crate::engine::{Engine, Evaluation, Plan, Replay};
use crate::state::State;

pub(super) struct Replays {
    pub plan: Arc<Plan>,
    /// Each with the cause that it lacks. `None` stands for inputs that cannot be planned at all.
    pub earlier: Vec<(Cause, Option<Arc<Plan>>)>,
}

impl Replays {
    /// A plan is made only for a cause that has something to put back.
    pub async fn make(
        engine: &Engine,
        plan: Arc<Plan>,
        stored: &State,
        since: Option<&Since>,
    ) -> Result<Self, Diagnostic> {
        let evaluation = plan.evaluation.clone().expect("the plan has kept its evaluation");
        let (requests, data) = (Rewind::default(), stored_answers(&evaluation));
        let rewinds =
            (plan.options.replace.first().map(|_| (Cause::Request, &requests)).into_iter())
                .chain(since.iter().flat_map(|it| &it.rewinds).map(|(cause, it)| (*cause, it)))
                .chain(data.answers.first_key_value().map(|_| (Cause::Data, &data)));
        let (answers, files) = Default::default();
        let mut replay =
            Replay { plan: plan.clone(), evaluation, stored: stored.clone(), answers, files };
        let (mut engine, mut earlier) = (engine.clone(), Vec::new());
        for (cause, rewind) in Vec::from_iter(rewinds) {
            put_back(rewind, &mut engine, &mut replay);
            let replayed = engine.replay(replay.clone()).await;
            // What a stop has cut short would look like the work of this cause.
            if engine.stop.is_cancelled() || engine.interrupt.is_cancelled() {
                return Err(Diagnostic::stopped());
            }
            earlier.push((cause, replayed.ok().map(Arc::new)));
        }
        Ok(Self { plan, earlier })
    }

    /// What was evaluated just before and just after each step that puts `cause` back.
    pub fn around(&self, cause: Cause) -> impl Iterator<Item = (&Evaluation, &Evaluation)> {
        let plans = self.earlier.iter().map(|(_, plan)| plan.as_deref());
        let pairs = [Some(&*self.plan)].into_iter().chain(plans).zip(&self.earlier);
        pairs.filter(move |(_, (it, _))| *it == cause).filter_map(|(now, (_, then))| {
            now?.evaluation.as_deref().zip(then.as_ref()?.evaluation.as_deref())
        })
    }
}

/// The answers in the state, where they differ from those that the plan has got.
fn stored_answers(evaluation: &Evaluation) -> Rewind {
    let answers = evaluation.reads.iter().filter_map(|(address, read)| {
        Some((address.clone(), read.stored.clone().filter(|it| !it.same_as(&read.answer))?))
    });
    Rewind { answers: answers.collect(), ..Rewind::default() }
}

fn put_back(rewind: &Rewind, engine: &mut Engine, replay: &mut Replay) {
    if let Some(config) = &rewind.config {
        engine.config = config.clone();
    }
    let variables = Arc::make_mut(&mut engine.variables);
    for (name, value) in &rewind.variables {
        match value {
            Some(value) => variables.insert(name.clone(), value.clone()),
            None => variables.remove(name),
        };
    }
    Arc::make_mut(&mut replay.files).extend(rewind.files.clone());
    for (address, answer) in &rewind.answers {
        replay.answers.entry(address.clone()).or_insert_with(|| answer.clone());
    }
}
