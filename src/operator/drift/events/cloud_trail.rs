//! Reads a CloudTrail event, as EventBridge puts it into a queue.
//!
//! No field has the object's id for all services. So every text in the request and the response counts
//! as a name that the event may be about.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use crate::workspace::text::shorten;

/// Where `readOnly` is missing, these starts of a call's name say so. Every check makes such calls.
const READING: [&str; 7] = ["Describe", "Get", "List", "Head", "Lookup", "BatchGet", "AssumeRole"];
/// No id, ARN or name is longer.
const MAX_NAME: usize = 2048;
const MAX_NAMES: usize = 2000;

/// A call that has changed something.
#[derive(Debug, PartialEq)]
pub struct Event {
    pub id: String,
    pub account: String,
    pub region: String,
    /// As in an ARN, such as `iam`.
    pub service: String,
    /// As in an IAM policy, such as `iam:TagRole`.
    pub call: String,
    /// The caller's ARN, or else the AWS service or the account that called.
    pub principal: String,
    pub time: Timestamp,
    pub names: BTreeSet<String>,
}

#[derive(Debug, PartialEq)]
pub enum Message {
    Change(Event),
    /// The call only read, or failed.
    NoChange,
    Malformed,
}

pub fn parse(body: &str) -> Message {
    let mut envelope: Value = serde_json::from_str(body).unwrap_or_default();
    // SNS wraps what it hands to several queues, unless raw delivery is on.
    if let Some(inner) = envelope["Message"].as_str() {
        envelope = serde_json::from_str(inner).unwrap_or_default();
    }
    let detail = &envelope["detail"];
    // Whoever may put events on the bus can make one up, but not with such a source.
    if envelope["source"].as_str().is_some_and(|source| !source.starts_with("aws.")) {
        return Message::Malformed;
    }
    let Some(name) = detail["eventName"].as_str() else { return Message::Malformed };
    let is_reading = READING.iter().any(|start| name.starts_with(start));
    if detail["readOnly"].as_bool().unwrap_or(is_reading) || detail["errorCode"].is_string() {
        return Message::NoChange;
    }
    event(&envelope, name).map_or(Message::Malformed, Message::Change)
}

fn event(envelope: &Value, name: &str) -> Option<Event> {
    let detail = &envelope["detail"];
    let either = |inner: &str, outer: &str| detail[inner].as_str().or(envelope[outer].as_str());
    let service = match detail["eventSource"].as_str()?.split('.').next()? {
        "monitoring" => "cloudwatch",
        service => service,
    };
    let who =
        ["arn", "invokedBy", "accountId"].iter().find_map(|it| detail["userIdentity"][it].as_str());
    let mut names = BTreeSet::new();
    for part in ["resources", "requestParameters", "responseElements"].map(|it| &detail[it]) {
        add_names(part, &mut names);
    }
    add_names(&envelope["resources"], &mut names);
    Some(Event {
        id: shorten(either("eventID", "id")?, 100),
        account: either("recipientAccountId", "account")?.into(),
        region: either("awsRegion", "region").unwrap_or_default().into(),
        call: shorten(&format!("{service}:{name}"), 200),
        service: service.into(),
        principal: shorten(who.unwrap_or("unknown"), MAX_NAME),
        time: either("eventTime", "time")?.parse().ok()?,
        names,
    })
}

/// The parser has limited the depth of `value` already.
fn add_names(value: &Value, names: &mut BTreeSet<String>) {
    match value {
        Value::String(text) if text.len() <= MAX_NAME && names.len() < MAX_NAMES => {
            // One queue has several URLs, which all end in its name.
            let last = text.rsplit('/').next().filter(|_| text.starts_with("http"));
            names.extend([text.trim_end_matches('.')].into_iter().chain(last).map(String::from));
        }
        Value::Array(items) => items.iter().for_each(|item| add_names(item, names)),
        Value::Object(fields) => fields.values().for_each(|field| add_names(field, names)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn envelope(changes: Value) -> Value {
        let mut detail = json!({
            "eventID": "1", "eventTime": "2027-01-01T00:00:00Z", "awsRegion": "eu-west-1",
            "eventSource": "monitoring.amazonaws.com", "eventName": "PutMetricAlarm",
            "userIdentity": {"type": "AWSService", "invokedBy": "autoscaling.amazonaws.com"},
            "requestParameters": {"a": [{"b": "deep"}], "url": "https://sqs.test/1/jobs", "n": 1},
            "responseElements": null,
        });
        detail.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        json!({"account": "111", "resources": ["arn:outer"], "detail": detail})
    }

    #[test]
    fn every_text_of_a_change_is_a_name() {
        let plain = envelope(json!({})).to_string();
        let Message::Change(event) = parse(&plain) else { panic!() };
        assert_eq!(
            Vec::from_iter(&event.names),
            ["arn:outer", "deep", "https://sqs.test/1/jobs", "jobs"]
        );
        assert_eq!(
            [&event.account, &event.call, &event.principal],
            ["111", "cloudwatch:PutMetricAlarm", "autoscaling.amazonaws.com"]
        );
        assert_eq!(parse(&json!({"Message": plain}).to_string()), Message::Change(event));
    }

    #[test]
    fn reads_failures_and_rubbish_are_no_changes() {
        for changes in [
            json!({"readOnly": true}),
            json!({"eventName": "AssumeRole"}),
            json!({"errorCode": "Denied"}),
        ] {
            assert_eq!(parse(&envelope(changes).to_string()), Message::NoChange);
        }
        let untimed = envelope(json!({"eventTime": "soon"})).to_string();
        let made_up =
            json!({"source": "shop", "detail": envelope(json!({}))["detail"]}).to_string();
        for body in ["", "[]", r#"{"detail": 1}"#, &"[".repeat(100_000), &untimed, &made_up] {
            assert_eq!(parse(body), Message::Malformed);
        }
    }
}
