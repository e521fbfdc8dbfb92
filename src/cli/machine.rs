//! The JSON that other programs read, in Terraform's shapes: diagnostics, and the records of `-json`.

use serde_json::{Value as Json, json};

use crate::addr::{AbsInstance, InstanceKey};
use crate::diag::{Diagnostic, Span};
use crate::engine::{Action, Change};

/// One line of a stream. `fields` is an object.
pub fn record(level: &str, kind: &str, message: &str, mut fields: Json) -> Json {
    fields["@level"] = level.into();
    fields["@message"] = message.into();
    fields["@module"] = "terraform.ui".into();
    fields["@timestamp"] = format!("{:.6}", jiff::Timestamp::now()).into();
    fields["type"] = kind.into();
    fields
}

pub fn diagnostic_record(it: &Diagnostic) -> Json {
    let (level, title) = if it.is_error() { ("error", "Error") } else { ("warn", "Warning") };
    let message = format!("{title}: {}", it.summary);
    record(level, "diagnostic", &message, json!({"diagnostic": diagnostic(it)}))
}

pub fn diagnostic(it: &Diagnostic) -> Json {
    let severity = if it.is_error() { "error" } else { "warning" };
    let mut json = json!({"severity": severity, "summary": it.summary, "detail": it.detail});
    if let Some(address) = &it.address {
        json["address"] = json!(address);
    }
    if let Some(span) = &it.span {
        let (start, end) = (position(span, span.range().start), position(span, span.range().end));
        json["range"] = json!({"filename": span.source().name, "start": start, "end": end});
        json["snippet"] = snippet(span);
    }
    json
}

pub fn resource(address: &AbsInstance) -> Json {
    let key = match &address.key {
        InstanceKey::None => Json::Null,
        InstanceKey::Int(index) => json!(index),
        InstanceKey::Str(key) => json!(key),
    };
    json!({
        "addr": address.to_string(),
        "module": address.module.to_string(),
        "resource": format!("{}{}", address.resource, address.key),
        "implied_provider": address.resource.ty.split('_').next(),
        "resource_type": address.resource.ty,
        "resource_name": address.resource.name,
        "resource_key": key,
    })
}

pub fn change(it: &Change) -> Json {
    let verb = match it.action {
        Action::NoOp if it.import.is_some() => "import",
        Action::NoOp if it.moved_from.is_some() => "move",
        other => action(other),
    };
    let mut json = json!({"resource": resource(&it.address), "action": verb});
    if let Some(previous) = &it.moved_from {
        json["previous_resource"] = resource(previous);
    }
    if let Some(import) = &it.import {
        let (field, value) = import.field();
        json["importing"] = json!({field: value});
    }
    if let Some(reason) = json!(it.reason).as_str() {
        json["reason"] = match reason {
            "replace_by_request" => "requested",
            "replace_by_triggers" => "replace_triggered_by",
            other => other.trim_start_matches("replace_because_"),
        }
        .into();
    }
    json
}

pub fn action(action: Action) -> &'static str {
    match action {
        Action::NoOp => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::DeleteThenCreate | Action::CreateThenDelete => "replace",
        Action::Delete => "delete",
        Action::Forget => "remove",
    }
}

fn position(span: &Span, byte: usize) -> Json {
    let (line, column) = Span::new(span.source(), byte..byte).position();
    json!({"line": line, "column": column, "byte": byte})
}

/// The whole lines that the span touches.
fn snippet(span: &Span) -> Json {
    let (text, range) = (&span.source().text, span.range());
    let start = text[..range.start].rfind('\n').map_or(0, |at| at + 1);
    let end = text[range.end..].find(['\r', '\n']).map_or(text.len(), |at| range.end + at);
    json!({
        "context": null,
        "code": text[start..end],
        "start_line": span.position().0,
        "highlight_start_offset": range.start - start,
        "highlight_end_offset": range.end - start,
        "values": [],
    })
}
