//! Moves the operands of a negated call out of the negation, as OPA's compiler does.
//!
//! In OPA, `not startswith(it.name, "a")` fails if `it` has no name. In the crate it holds.

use regorus::unstable::{Module, Rule};

use super::contents::Contents;
use super::text::{Edit, Word, has_braces, within};

pub fn edits(module: &Module, words: &[Word], text: &str) -> Result<Vec<Edit>, String> {
    let mut edits = Vec::new();
    for rule in &module.policy {
        let Rule::Spec { bodies, .. } = &**rule else { continue };
        let mut contents = Contents::default();
        contents.rule(rule)?;
        for (start, operands) in contents.negations {
            let mut statements = String::new();
            for bytes in operands {
                let name = format!("__operand{}", edits.len());
                statements += &format!("{name} := {}; ", &text[bytes.clone()]);
                edits.push((bytes, name));
            }
            let bare = bodies.iter().filter(|it| !has_braces(it)).find(|body| {
                body.query.stmts.first().is_some_and(|it| it.span.start as usize == start)
            });
            if let Some(last) = bare.and_then(|it| within(words, it.span.start, it.span.end).last())
            {
                statements.insert_str(0, "{ ");
                edits.push((last.after(), " }".into()));
            }
            edits.push((start..start, statements));
        }
    }
    Ok(edits)
}
