//! Copies every workspace's state from one backend to another. Nothing is lost on either side.

use super::flags::Locking;
use super::lock::{Held, hold_with};
use super::{Context, Outcome, files};
use crate::backend::{Backend, LockInfo, Settings};
use crate::diag::Diagnostic;
use crate::state::State;

pub struct Migration<'a> {
    pub context: &'a Context,
    pub locking: &'a Locking,
    pub ask: bool,
}

impl Migration<'_> {
    /// A migration that fails half-way can be run again: what is there already is passed over.
    pub fn run(&self, previous: &Settings, to: &Backend) -> Outcome {
        let Self { context, locking, .. } = self;
        let from = context.open(previous)?;
        for workspace in context.finish(from.workspaces())? {
            let (source, target) = (from.store(&workspace)?, to.store(&workspace)?);
            // Only the content tells whether these are one place: a file may go by two names, and
            // a bucket's name may stand for another bucket at another endpoint.
            let state = context.finish(source.read())?.unwrap_or_default();
            if state.is_empty()
                || context.finish(target.read())?.is_some_and(|present| is_same(&state, &present))
            {
                continue;
            }
            // Both locks have one id. A state that moves from an untidy key to the tidy spelling of
            // that key has the destination's lock among its own.
            let first = LockInfo::new("migration source state");
            let second =
                LockInfo { operation: "migration destination state".into(), ..first.clone() };
            hold_with(context, source, locking, first, |source| {
                let copied =
                    hold_with(context, target, locking, second, |it| self.copy(source, it))?;
                // Left in place, it would be offered again at each `init` of a fresh data directory.
                if copied && *previous == Settings::default() {
                    source.write(&State::default())?;
                    let location = source.store.location();
                    context.ui.say(format_args!("The old state is kept in {location}.backup."));
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Whether a copy was made.
    fn copy(&self, source: &Held<'_>, target: &Held<'_>) -> Outcome<bool> {
        let context = self.context;
        let (state, present) = (source.current(), target.current());
        if is_same(&state, &present) {
            return Ok(false);
        }
        let (from, to) = (source.store.found_at(), target.store.found_at());
        let mut question = format!("Copy the state at {from} ({}) to {to}?", outline(&state));
        if !present.is_empty() {
            question += &format!(" It replaces the state there ({}).", outline(&present));
        }
        if self.ask && !self.agrees(&question)? {
            return Ok(false);
        }
        if !present.is_empty() {
            let dir = context.data_dir();
            std::fs::create_dir_all(dir).map_err(|error| files::failure("create", dir, &error))?;
            let kept = files::keep_state(&dir.join("replaced"), &present)?;
            context
                .ui
                .say(format_args!("The state that was at {to} is kept in {}.", kept.display()));
        }
        context.finish(target.store.push(&state, true))?;
        context.ui.say(format_args!("Copied the state at {from} to {to}."));
        Ok(true)
    }

    fn agrees(&self, question: &str) -> Result<bool, Diagnostic> {
        let choice = "\"yes\" copies it, and \"no\" goes on without it";
        match self.context.ui.ask(&format!("{question}\n  {choice}"), false).as_deref() {
            Some("yes") => Ok(true),
            Some("no") => Ok(false),
            _ => Err(Diagnostic::error("The backend was not changed, for want of a yes or a no")
                .detail(format!("{question} To say yes in advance, pass -force-copy."))),
        }
    }
}

fn outline(state: &State) -> String {
    format!("resources: {}, serial: {}", state.managed_count(), state.serial)
}

fn is_same(one: &State, other: &State) -> bool {
    one.lineage == other.lineage && one.same_content(other)
}
