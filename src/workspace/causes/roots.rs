//! The sentences that say what has moved, at the end of each way back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::attribution::{Attribute, Planned, Subject, drift_of, overlap};
use super::trace::{End, Found, narrowed};
use super::{Causes, Upstreams};
use crate::addr::{AbsInstance, ModulePath, Name};
use crate::api::Cause;
use crate::config::InputOrigin;
use crate::diag::Span;
use crate::engine::difference::part_of;
use crate::engine::{Action, Change, Drift, Evaluation, Reason};
use crate::lang::functions::clean_path;
use crate::sandbox::SourceDir;
use crate::value::{self, Value};
use crate::workspace::changes::spell;
use crate::workspace::redact::Redactor;

/// A longer value or expression is not quoted.
const MAX_QUOTED: usize = 60;

/// What an explanation needs to know besides the plans.
#[derive(Default)]
pub struct Surroundings {
    /// The root module's folder, and the copy of the source that it lies in.
    pub dir: PathBuf,
    pub source: Option<Arc<SourceDir>>,
    pub origins: BTreeMap<Name, InputOrigin>,
    pub upstreams: Upstreams,
    /// It must know every sensitive value of the plan.
    pub redactor: Redactor,
}

/// A root that has not been masked yet.
#[derive(Default)]
pub(super) struct Draft {
    pub text: String,
    /// The old and the new value. They follow the text, unless they must be hidden.
    pub values: Option<String>,
    pub is_hidden: bool,
    pub file: Option<String>,
    /// No way back was found, and this says only what is most likely.
    pub is_guess: bool,
}

pub(super) struct Roots<'a> {
    causes: &'a Causes,
    surroundings: &'a Surroundings,
}

impl<'a> Roots<'a> {
    pub fn new(causes: &'a Causes, surroundings: &'a Surroundings) -> Self {
        Self { causes, surroundings }
    }

    pub fn redactor(&self) -> &Redactor {
        &self.surroundings.redactor
    }

    /// The root of a change that needs no tracing.
    pub fn evident(
        &self,
        subject: &Subject,
        planned: Planned<'_>,
        attribute: &Attribute,
        cause: Cause,
    ) -> Option<Draft> {
        let (plan, what) = (&self.causes.replays.plan, self.name(subject, planned, attribute));
        let reason = planned.change.and_then(|it| it.reason).filter(|_| attribute.path.is_empty());
        match cause {
            Cause::Request if reason == Some(Reason::ReplaceByRequest) => {
                Some(plain(format!("A request asks to replace {subject}")))
            }
            _ if reason == Some(Reason::ReplaceBecauseTainted) => {
                Some(plain(format!("{subject} is tainted, by a create that failed or by hand")))
            }
            Cause::Unstable if attribute.is_fought_over => Some(plain(format!(
                "{what} keeps coming back after it is corrected. Something else manages it too, such as \
                 another Workspace or a controller, or its data source never settles. Leave it to one \
                 of them, with ignore_changes"
            ))),
            Cause::Unstable if attribute.is_changed_outside => Some(plain(format!(
                "{what} was changed back by the apply itself. Two resources most likely manage the same \
                 thing, such as inline rules beside a rule that is a resource of its own. Keep one of \
                 the two"
            ))),
            Cause::Drift if attribute.is_changed_outside => {
                let drift = drift_of(plan, planned.change?)?;
                let changed =
                    drift.changed_paths().into_iter().find(|it| overlap(it, &attribute.path))?;
                Some(self.changed_outside(drift, &changed))
            }
            _ => None,
        }
    }

    pub fn changed_outside(&self, drift: &Drift, path: &value::Path) -> Draft {
        let (address, name) =
            (&drift.address, spell(path, [&drift.before, &drift.after], self.redactor()));
        if drift.after.is_null() {
            return plain(format!("{address} was deleted outside"));
        }
        let values = quoted(&[&drift.after, &drift.before].map(|it| part_of(it, path)));
        Draft { values, ..plain(format!("{address} was changed outside: {name}")) }
    }

    /// The root of a change that comes of a block being added, removed or given a new address.
    pub fn of_declaration(
        &self,
        change: &Change,
        now: &Evaluation,
        then: Option<&Evaluation>,
    ) -> Option<Draft> {
        let (address, block) = (&change.address, change.address.config());
        if let Some(from) = &change.moved_from {
            return Some(plain(format!("{} has moved to {block}", from.config())));
        } else if change.import.is_some() {
            return Some(plain(format!("An import block names {address}")));
        }
        let declared = |it: &Evaluation| it.config.resource(&block).is_some();
        let (with, without, verb) = match (declared(now), then) {
            (true, Some(then)) if !declared(then) => (now, then, "added"),
            (false, Some(then)) if declared(then) => (then, now, "removed"),
            (true, None) if change.action == Action::Create => {
                let span = &now.config.resource(&block)?.span;
                return Some(plain(format!(
                    "{block} is declared at {}, and the state lacks it",
                    line(span)
                )));
            }
            (false, None) => return Some(plain(format!("The configuration has no {block}"))),
            _ => return None,
        };
        // One new call of a module explains all that is in it.
        let paths = std::iter::successors(Some(block.module.clone()), |it: &ModulePath| {
            Some(it.parent()?.0)
        });
        let (name, span) = match paths.filter(|it| without.config.module(it).is_none()).last() {
            Some(path) => (path.to_string(), &with.config.call(&path)?.span),
            None => (block.to_string(), &with.config.resource(&block)?.span),
        };
        Some(self.edit(format!("{name} was {verb}: {}", line(span)), &span.source().name))
    }

    /// Unless the way was found by a comparison, it only shows where the value is set.
    pub fn of_end(
        &self,
        found: &Found,
        subject: &Subject,
        planned: Planned<'_>,
        attribute: &Attribute,
        is_compared: bool,
    ) -> Option<Draft> {
        let name =
            found.way.last().map_or_else(|| self.argument(subject, attribute), |it| it.0.clone());
        let at = |verb: &str, span: &Span| {
            self.edit(format!("{name} {verb}: {}", line(span)), &span.source().name)
        };
        Some(match &found.end {
            End::Line { now, .. } | End::Default(now) if !is_compared => {
                plain(format!("{name} is set at {}", line(now)))
            }
            End::Line { now, then } => {
                let may_quote = self.causes.since.as_ref().is_some_and(|it| !it.has_secret_text);
                let texts =
                    then.as_ref().filter(|_| may_quote).map(|then| [now.text(), then.text()]);
                Draft { values: texts.and_then(arrow), ..at("was edited", now) }
            }
            End::Default(span) => at("has another default or type", span),
            End::Removed(span) => at("has lost an argument", span),
            End::Variable { name, values } => self.variable(name, values.as_ref())?,
            End::File(call) if is_compared && self.is_generated(&call.path) => {
                plain(format!("{} is made with other content", call.path))
            }
            End::File(call) if is_compared => self.edited_path(&call.path),
            End::File(call) => plain(format!("{name} is read from {}", call.path)),
            End::Data { address, values } => {
                // A data source may answer with a secret that nothing marks, such as another state's output.
                let is_shown = |it: &&[Value; 2]| {
                    let shown =
                        [planned.after, planned.before].map(|it| part_of(it, &attribute.path));
                    shown.iter().zip(narrowed(it)).all(|(shown, it)| shown.same_as(&it))
                };
                let values = values.as_ref().filter(is_shown).and_then(|it| quoted(&narrowed(it)));
                let draft = self.data(address, is_compared);
                Draft { values: values.filter(|_| draft.file.is_none()), ..draft }
            }
            End::Object(..) | End::Volatile(_) => return None,
        })
    }

    pub fn volatile(
        &self,
        subject: &Subject,
        planned: Planned<'_>,
        attribute: &Attribute,
        call: &Span,
    ) -> Draft {
        let what = self.name(subject, planned, attribute);
        let remedy =
            if planned.change.is_some() { ", or list the attribute in ignore_changes" } else { "" };
        plain(format!(
            "{what} is new in every plan, because of {}() at {}. Use a value that stays, such as that of \
             a time_static resource{remedy}",
            call.text(),
            line(call)
        ))
    }

    /// The root of a change for which no way back was found.
    pub fn guess(
        &self,
        subject: &Subject,
        planned: Planned<'_>,
        attribute: &Attribute,
        cause: Cause,
    ) -> Draft {
        let unseen = self.causes.since.as_ref().filter(|_| cause == Cause::Edit).and_then(|since| {
            let own = planned.change.and_then(|it| since.upgrades.get_key_value(&it.provider.provider));
            if let Some(path) = planned.change.and_then(|it| since.edited_files.get(&it.address)) {
                Some(self.edited_path(path))
            } else if let Some((provider, [old, new])) = own.or(since.upgrades.first_key_value()) {
                Some(plain(format!("The provider {} went from version {old} to {new}", provider.short())))
            } else {
                let text = "The Workspace's path, workspace, targets, identity or environment was edited";
                since.has_new_environment.then(|| plain(text.into()))
            }
        });
        let block = match subject {
            Subject::Object(address, _) => address.config().to_string(),
            Subject::Output(_) => subject.to_string(),
        };
        let text = match cause {
            Cause::Edit => format!("The configuration of {block} has changed"),
            Cause::Request => "A request asks for a replacement".into(),
            Cause::Upstream => {
                format!("An output of another Workspace has changed, on which {block} depends")
            }
            Cause::Data => format!("A data source answers otherwise, on which {block} depends"),
            Cause::Drift => format!(
                "{subject} differs from the configuration, although nothing was edited. Somebody may have \
                 changed the state, or applied another configuration to it"
            ),
            Cause::Unstable => format!(
                "{} is planned again straight after its apply. The provider may store it in another form \
                 than it is given. Write it as the plan shows it stored, or list it in ignore_changes",
                self.name(subject, planned, attribute)
            ),
        };
        Draft { is_guess: true, ..unseen.unwrap_or(plain(text)) }
    }

    fn variable(&self, name: &Name, values: Option<&[Value; 2]>) -> Option<Draft> {
        let declared =
            self.causes.replays.plan.evaluation.as_ref()?.config.root().variables.get(name)?;
        let (place, file) = match self.surroundings.origins.get(name) {
            Some(InputOrigin::Line(span)) => (line(span), Some(span)),
            Some(InputOrigin::Named(origin)) => (origin.clone(), None),
            None => (format!("its default at {}", line(&declared.span)), Some(&declared.span)),
        };
        let Some(values) = values else {
            return Some(plain(format!("var.{name} is set by {place}")));
        };
        let draft = match file {
            Some(span) => self.edit(format!("var.{name} was edited: {place}"), &span.source().name),
            None if place.starts_with("spec.") => plain(format!("var.{name} was edited: {place}")),
            None => plain(format!("var.{name} has a new value from {place}")),
        };
        Some(Draft { values: quoted(&narrowed(values)), ..draft })
    }

    fn data(&self, address: &AbsInstance, is_compared: bool) -> Draft {
        let edited = self.causes.since.as_ref().and_then(|it| it.edited_files.get(address));
        match (edited, self.surroundings.upstreams.get(address)) {
            _ if !is_compared => plain(format!("{address} gives the value")),
            (Some(path), _) => self.edited_path(path),
            (_, Some(workspace)) => {
                plain(format!("An output of Workspace {workspace} has changed"))
            }
            _ => plain(format!("{address} answers otherwise")),
        }
    }

    fn edited_path(&self, path: &str) -> Draft {
        let what = match path {
            "." => "A file in the root module's folder".into(),
            _ if self.surroundings.dir.join(path).is_dir() => format!("A file in {path}"),
            _ => path.to_owned(),
        };
        self.edit(format!("{what} was edited"), path)
    }

    fn is_generated(&self, path: &str) -> bool {
        let Surroundings { dir, source, .. } = self.surroundings;
        source.as_ref().is_some_and(|source| source.is_generated(&clean_path(&dir.join(path))))
    }

    /// `path` starts at the root module.
    fn edit(&self, text: String, path: &str) -> Draft {
        let Surroundings { dir, source, .. } = self.surroundings;
        let path = clean_path(&dir.join(path));
        let name = source.as_ref().and_then(|source| source.name_of(&path)).and_then(Path::to_str);
        Draft { file: name.map(String::from), ..plain(text) }
    }

    /// `tags.Owner of aws_vpc.main`, or the address alone for a change to the whole.
    fn name(&self, subject: &Subject, planned: Planned<'_>, attribute: &Attribute) -> String {
        let spelt = spell(&attribute.path, [planned.before, planned.after], self.redactor());
        if spelt.is_empty() { subject.to_string() } else { format!("{spelt} of {subject}") }
    }

    /// The argument as its block has it, so that all instances of the block share one root.
    fn argument(&self, subject: &Subject, attribute: &Attribute) -> String {
        let Subject::Object(address, _) = subject else { return subject.to_string() };
        let name = attribute.path.first().and_then(value::Step::name);
        name.map_or(address.config().to_string(), |name| format!("{name} of {}", address.config()))
    }
}

/// `main.tf:4`.
pub(super) fn line(span: &Span) -> String {
    format!("{}:{}", span.source().name, span.position().0)
}

fn plain(text: String) -> Draft {
    Draft { text, ..Draft::default() }
}

fn quoted(values: &[Value; 2]) -> Option<String> {
    let is_fit =
        |it: &Value| it.is_wholly_known() && !it.deep_marks().hides() && it.size() < 1 << 10;
    let [now, then] = values.iter().all(is_fit).then(|| values.each_ref().map(Value::to_string))?;
    arrow([&now, &then])
}

fn arrow([now, then]: [&str; 2]) -> Option<String> {
    let is_short = |text: &str| text.len() <= MAX_QUOTED && !text.contains('\n');
    (is_short(now) && is_short(then)).then(|| format!("{then} → {now}"))
}
