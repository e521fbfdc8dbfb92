//! JSON syntax, in which every string is a template.

use std::ops::Range;

use super::{MAX_NESTING, Text};
use crate::diag::Diagnostic;
use crate::lang::expr::Form;
use crate::lang::{Body, Expr};
use crate::value::json::{Layer, Node};
use crate::value::{Number, Value, normalize};

/// The body of a file: an object, or an array of objects that count as one.
pub(super) fn body(text: Text<'_>) -> Result<Body, Diagnostic> {
    let root = Node::parse(text.text).map_err(|error| invalid(text, &error))?;
    let root = expr(text, root, 0)?;
    let mut properties = Vec::new();
    for object in root.as_list().unwrap_or(std::slice::from_ref(&root)) {
        properties.extend_from_slice(object.as_map().ok_or_else(|| {
            Diagnostic::error("Invalid JSON")
                .detail("The file must hold an object.")
                .at(object.span())
        })?);
    }
    Ok(Body::from_json(&properties, text.span(0..0)).written_at(root.span().clone()))
}

fn expr(text: Text<'_>, node: Node<'_>, depth: usize) -> Result<Expr, Diagnostic> {
    let at = range_of(text, node);
    if depth > MAX_NESTING {
        return Err(text.too_deep(at.start..at.start + 1));
    }
    let span = text.span(at.clone());
    let inner = |node| expr(text, node, depth + 1);
    let refuse = |detail| text.error(at.clone(), "Invalid JSON", detail);
    let form = match node.open().map_err(|_| refuse("A \\u escape names half a character."))? {
        Layer::Null => Form::Literal(Value::NULL),
        Layer::Bool(value) => Form::Literal(value.into()),
        Layer::Number(digits) => Form::Literal(
            Number::parse(digits).ok_or_else(|| refuse("The number is out of range."))?.into(),
        ),
        Layer::String(contents) => {
            let normal = normalize((*contents).into());
            let template = if contents.contains("${") || contents.contains("%{") {
                Text::embedded(&contents, &span).template().map_err(Box::new)
            } else {
                Ok(Expr::literal(normal.clone().into(), span.clone()))
            };
            Form::JsonString { text: normal, template }
        }
        Layer::Array(items) => Form::Tuple(items.into_iter().map(inner).collect::<Result<_, _>>()?),
        Layer::Object(pairs) => {
            let pairs = pairs.into_iter().map(|(key, value)| Ok((inner(key)?, inner(value)?)));
            Form::JsonObject(pairs.collect::<Result<_, Diagnostic>>()?)
        }
    };
    Ok(Expr::new(form, span))
}

fn range_of(text: Text<'_>, node: Node<'_>) -> Range<usize> {
    let start = node.text().as_ptr().addr() - text.text.as_ptr().addr();
    start..start + node.text().len()
}

fn invalid(text: Text<'_>, error: &serde_json::Error) -> Diagnostic {
    let above = text.text.split_inclusive('\n').take(error.line().saturating_sub(1));
    let at = above.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    text.error(at..at + 1, "Invalid JSON", format!("The text is not JSON: {cause}."))
}
