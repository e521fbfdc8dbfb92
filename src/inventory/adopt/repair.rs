//! What to do about a trial plan that has failed.
//!
//! A schema does not say which arguments need or exclude each other. The provider's errors name them.

use super::draft::{Draft, is_blank};
use crate::diag::{Diagnostic, Diagnostics};

/// How the provider's two SDKs say that arguments exclude each other.
const CONFLICTS: [&str; 3] = ["conflicts with", "only one of", "cannot be specified when"];

/// Changes each draft that has an error, or else takes it out and gives a warning. The errors come
/// back if none is about a draft, or no draft is left.
///
/// An argument is added once and removed once at most, so retrying comes to an end.
pub fn after(errors: Diagnostics, drafts: &mut Vec<Draft>) -> Result<Diagnostics, Diagnostics> {
    let (mut warnings, mut has_changed) = (Diagnostics::new(), false);
    drafts.retain_mut(|draft| {
        let own = Vec::from_iter(errors.errors().filter(|it| is_about(it, draft)));
        let Some(first) = own.first() else { return true };
        has_changed = true;
        if own.iter().any(|error| repair(draft, error)) {
            return true;
        }
        let ignored = own.iter().find_map(|error| Some((ignore(draft, error)?, error)));
        let (summary, cause) = match &ignored {
            Some((name, error)) => {
                (format!("{} ignores changes to {name}", draft.address()), *error)
            }
            None => (format!("{} {} is left out", draft.object.kind, draft.object.id), first),
        };
        let cause = Diagnostic { span: None, address: None, ..Diagnostic::clone(cause) };
        warnings.push(Diagnostic::warning(summary).detail(cause.to_string()));
        ignored.is_some()
    });
    if has_changed && !drafts.is_empty() { Ok(warnings) } else { Err(errors) }
}

fn is_about(error: &Diagnostic, draft: &Draft) -> bool {
    if let Some(address) = &error.address {
        return **address == draft.address();
    }
    // Only the lines that open and close a block are not indented.
    error.span.as_ref().is_some_and(|span| {
        let mut before = span.source().text.lines().take(span.position().0).collect::<Vec<_>>();
        before.retain(|line| line.ends_with('{') && !line.starts_with(' '));
        before.last().is_some_and(|line| **line == draft.header())
    })
}

/// False if there is nothing left to try.
fn repair(draft: &mut Draft, error: &Diagnostic) -> bool {
    let Some((schema, value)) = draft.read.clone() else {
        let can_switch = !draft.by_identity && draft.object.identity.is_some();
        draft.by_identity |= can_switch;
        return can_switch;
    };
    let words = words(error);
    let text = format!("{} {}", error.summary, error.detail);
    if CONFLICTS.iter().any(|it| text.contains(it)) {
        let is_named = |name: &String| words.contains(&name.as_str());
        let Some(last) = draft.arguments.iter().rposition(is_named) else { return false };
        let name = draft.arguments.remove(last);
        draft.refused.push(name);
        return true;
    }
    let is_settable = |name: &str| {
        schema.block.blocks.contains_key(name)
            || schema.block.attributes.get(name).is_some_and(|it| it.optional && name != "id")
    };
    let is_set = |name: &str| value.get(name).is_some_and(|it| !is_blank(it));
    let missing =
        words.into_iter().find(|it| is_settable(it) && is_set(it) && !draft.has_tried(it));
    // An error from AWS may have such a word only by chance.
    !error.transient && draft.add(missing.into_iter())
}

/// Moves an optional argument whose value the provider refuses to `ignore_changes`, and names it.
fn ignore(draft: &mut Draft, error: &Diagnostic) -> Option<String> {
    let (schema, _) = draft.read.as_ref().filter(|_| !error.transient)?;
    let is_optional = |name: &str| match schema.block.blocks.get(name) {
        Some(nested) => nested.min_items == 0,
        None => schema.block.attributes.get(name).is_some_and(|it| it.optional),
    };
    let named = words(error).into_iter().filter(|word| is_optional(word));
    let mut named = named.filter(|word| !draft.ignored.iter().any(|it| it == word));
    let at = named.find_map(|word| draft.arguments.iter().position(|it| it == word))?;
    let name = draft.arguments.remove(at);
    draft.ignored.push(name.clone());
    Some(name)
}

fn words(error: &Diagnostic) -> Vec<&str> {
    let is_gap = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    error.summary.split(is_gap).chain(error.detail.split(is_gap)).collect()
}
