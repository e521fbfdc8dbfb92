//! The plans that a plan is compared with. Each has one more thing put back than the one before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::since::{Rewind, Since};
use crate::addr::AbsInstance;
use crate::api::Cause;
use crate::diag::Diagnostic;
use crate::engine::{Engine, Evaluation, Plan, Replay};
use crate::lang::functions::FileAnswers;
use crate::state::State;

pub(super) struct Replays {
    pub plan: Arc<Plan>,
    /// Each with the cause that it lacks. `None` stands for inputs that cannot be planned at all.
    pub earlier: Vec<(Cause, Option<Arc<Plan>>)>,
    /// The new inputs with only the answers of data sources put back, if there is more to put back.
    /// It shows where an edit has pinned the value that a data source now gives.
    pub with_old_data: Option<Arc<Plan>>,
}

/// Makes one replay after another, and keeps what has been put back.
#[derive(Clone)]
struct Replayer {
    engine: Engine,
    replay: Replay,
    /// Each is put back as soon as the data source that makes it answers otherwise.
    made_files: BTreeMap<AbsInstance, FileAnswers>,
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
        let data = stored_answers(&evaluation);
        let (answers, files) = Default::default();
        let replay =
            Replay { plan: plan.clone(), evaluation, stored: stored.clone(), answers, files };
        let made_files = since.map(|it| it.made_files.clone()).unwrap_or_default();
        let start = Replayer { engine: engine.clone(), replay, made_files };
        let (mut replayer, mut earlier) = (start.clone(), Vec::new());
        if !plan.options.replace.is_empty() {
            earlier.push((Cause::Request, replayer.step(&Rewind::default()).await?));
        }
        let inputs = since.map_or(&[][..], |it| &it.rewinds);
        for (cause, rewind) in inputs {
            earlier.push((*cause, replayer.step(rewind).await?));
        }
        let files = std::mem::take(&mut replayer.made_files).into_values().flatten().collect();
        let (data, mut with_old_data) = (Rewind { files, ..data }, None);
        if !data.answers.is_empty() || !data.files.is_empty() {
            earlier.push((Cause::Data, replayer.step(&data).await?));
            if inputs.iter().any(|(cause, _)| cause.follows_apply()) {
                with_old_data = { start }.step(&data).await?;
            }
        }
        Ok(Self { plan, earlier, with_old_data })
    }

    /// What was evaluated just before and just after each step that puts `cause` back.
    pub fn around(&self, cause: Cause) -> impl Iterator<Item = (&Evaluation, &Evaluation)> {
        let plans = self.earlier.iter().map(|(_, plan)| plan.as_deref());
        let steps = [Some(&*self.plan)].into_iter().chain(plans).zip(&self.earlier);
        let steps = steps.filter(move |(_, (it, _))| *it == cause);
        let pinned = self.earlier.last().filter(|_| cause.follows_apply());
        let pairs = steps.chain(pinned.map(|last| (self.with_old_data.as_deref(), last)));
        pairs.filter_map(|(now, (_, then))| {
            now?.evaluation.as_deref().zip(then.as_ref()?.evaluation.as_deref())
        })
    }
}

impl Replayer {
    async fn step(&mut self, rewind: &Rewind) -> Result<Option<Arc<Plan>>, Diagnostic> {
        self.put_back(rewind);
        loop {
            let replayed = self.engine.replay(self.replay.clone()).await.ok().map(Arc::new);
            // What a stop has cut short would look like the work of this cause.
            if self.engine.stop.is_cancelled() || self.engine.interrupt.is_cancelled() {
                return Err(Diagnostic::stopped());
            }
            let (now, then) = (&self.replay.evaluation, replayed.as_ref());
            let is_remade = |maker: &AbsInstance, _: &mut FileAnswers| {
                let then = then.and_then(|it| it.evaluation.as_ref()?.reads.get(maker));
                now.reads.get(maker).zip(then).is_none_or(|(a, b)| !a.answer.same_as(&b.answer))
            };
            let remade = self.made_files.extract_if(.., is_remade).flat_map(|(_, files)| files);
            let files = FileAnswers::from_iter(remade);
            if files.is_empty() {
                return Ok(replayed);
            }
            self.put_back(&Rewind { files, ..Rewind::default() });
        }
    }

    fn put_back(&mut self, rewind: &Rewind) {
        let Self { engine, replay, .. } = self;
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
}

/// The answers in the state, where they differ from those that the plan has got.
fn stored_answers(evaluation: &Evaluation) -> Rewind {
    let answers = evaluation.reads.iter().filter_map(|(address, read)| {
        Some((address.clone(), read.stored.clone().filter(|it| !it.same_as(&read.answer))?))
    });
    Rewind { answers: answers.collect(), ..Rewind::default() }
}
