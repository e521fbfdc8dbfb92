//! Moves the expressions in the heads of rules into their bodies, as OPA's compiler does.
//!
//! If a head is undefined for one iteration, the crate drops all that the rule has found. So
//! `deny contains it.name if { some it in list }` would pass a list whose last item has no name.
//! As a statement of the body, the same expression ends only its own iteration.

use regorus::unstable::{Module, Rule, RuleBody, RuleHead};

use super::one_line;
use super::text::{Edit, Word, has_braces, within};

pub fn edits(
    module: &Module,
    words: &[Word],
    text: &str,
    is_v0: bool,
) -> Result<Vec<Edit>, String> {
    let mut edits = Vec::new();
    for rule in &module.policy {
        let Rule::Spec { span, head, bodies } = &**rule else { continue };
        let head_words =
            within(words, span.start, bodies.first().map_or(span.end, |it| it.span.start));
        let (keys, value) = parts(head_words, text);
        // The crate stops at the first body that holds, and forgets the head in the others.
        if let Some(chained) = bodies.iter().skip(1).find(|it| it.span.text().starts_with('{'))
            && (value.is_some() || !keys.is_empty())
        {
            let why =
                "a rule with a value has a second body here; repeat the rule's head before it";
            return Err(one_line(chained.span.error(why)));
        }
        let is_partial = matches!(head, RuleHead::Set { .. }) || !keys.is_empty();
        if matches!(head, RuleHead::Func { .. }) || (bodies.is_empty() && !is_partial) {
            continue;
        }
        let mut statements = Vec::new();
        for part in keys.into_iter().chain(value) {
            let [first, .., last] = part else { continue };
            let (bytes, name) =
                (first.bytes.start..last.bytes.end, format!("__head{}", edits.len()));
            statements.push(format!("{name} := {}", &text[bytes.clone()]));
            edits.push((bytes, name));
        }
        let (Some(last), false) = (head_words.last(), statements.is_empty()) else { continue };
        let statements = statements.join("; ");
        edits.extend(match bodies.first() {
            Some(body) => {
                append(body, within(words, body.span.start, body.span.end), text, &statements)
            }
            None => {
                let keyword = if is_v0 { "" } else { " if" };
                vec![(last.after(), format!("{keyword} {{ {statements} }}"))]
            }
        });
    }
    Ok(edits)
}

/// The words of each key in brackets, and those of the value after `contains`, `:=` or `=`.
fn parts<'w>(head: &'w [Word], text: &str) -> (Vec<&'w [Word]>, Option<&'w [Word]>) {
    let (mut keys, mut start) = (Vec::new(), 0);
    for (at, word) in head.iter().enumerate().skip(1).filter(|(_, it)| it.depth == 0) {
        match &text[word.bytes.clone()] {
            "[" => start = at + 1,
            "]" => keys.push(&head[start..at]),
            "contains" | ":=" | "=" => return (keys, Some(&head[at + 1..])),
            _ => {}
        }
    }
    (keys, None)
}

fn append(body: &RuleBody, words: &[Word], text: &str, statements: &str) -> Vec<Edit> {
    match words {
        [.., last, _brace] if has_braces(body) => {
            let separator = if &text[last.bytes.clone()] == ";" { "" } else { ";" };
            vec![(last.after(), format!("{separator} {statements}"))]
        }
        [keyword, .., last] => {
            vec![(keyword.after(), " {".into()), (last.after(), format!("; {statements} }}"))]
        }
        _ => Vec::new(),
    }
}
