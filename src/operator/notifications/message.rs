//! The body of one message, for Slack or for a webhook.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::notices::Notice;
use crate::api::NotificationEvent as Kind;
use crate::workspace::text::{harmless, listed, shorten};

/// Slack cuts a longer text, or makes several messages of it.
const MAX_TEXT: usize = 3800;

/// It does not change once it has been tried, so that a receiver can tell a repeat by its id. The
/// operator stores this, so a stored name never changes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    pub events: Vec<Notice>,
    /// How many earlier events were dropped while the receiver was down.
    pub dropped: usize,
}

impl Message {
    pub fn as_json(&self) -> String {
        json!(self).to_string()
    }

    /// Markup is off and Slack's three signs are escaped, so no name or subject links or mentions.
    pub fn for_slack(&self) -> String {
        let mut events = Vec::from_iter(&self.events);
        events.sort_by_key(|it| matches!(it.event, Kind::Recovered | Kind::Applied));
        let mut counts = BTreeMap::<Kind, usize>::new();
        events.iter().for_each(|it| *counts.entry(it.event).or_default() += 1);
        let counts = Vec::from_iter(counts.iter().map(|(kind, count)| format!("{count} {kind:?}")));
        let mut text = if events.len() > 1 {
            format!("Furrow: {}\n", counts.join(", "))
        } else {
            String::new()
        };
        for (done, notice) in events.iter().enumerate() {
            let paragraph =
                paragraph(notice).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            if done > 0 && text.len() + paragraph.len() > MAX_TEXT {
                let list = format!("kubectl furrow list --namespace {}", notice.namespace);
                text += &format!("\nAnd {} more: {list}\n", events.len() - done);
                break;
            }
            text += &format!("\n{paragraph}\n");
        }
        if self.dropped > 0 {
            text += &format!(
                "\n{} earlier events were dropped, because no message got through.",
                self.dropped
            );
        }
        json!({"text": text.trim(), "mrkdwn": false, "link_names": false, "unfurl_links": false})
            .to_string()
    }
}

fn paragraph(notice: &Notice) -> String {
    let Notice { event, namespace, workspace, summary, command, .. } = notice;
    let mut lines = vec![format!("{event:?}: {namespace}/{workspace}. {}", shorten(summary, 600))];
    lines.extend(notice.commit_subject.iter().map(|subject| format!("Commit: {subject}")));
    lines.extend(notice.pull_requests.iter().take(3).map(|url| format!("Pull request: {url}")));
    if !notice.changed_by.is_empty() {
        lines.push(format!(
            "Changed by {}",
            listed(notice.changed_by.iter().map(ToString::to_string))
        ));
    }
    lines.extend(notice.url.iter().chain([command]).cloned());
    Vec::from_iter(lines.iter().map(|line| harmless(&line.replace('\n', " ")))).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_fits_one_message_in_which_a_subject_stays_text() {
        let notice = |event: &str, n: usize| {
            let notice = json!({
                "event": event, "namespace": "shop", "workspace": format!("w{n}"), "reason": "R",
                "summary": "Plan: 1 to add.", "command": "act", "commitSubject": "<!channel> <http://x|y>\n& more",
            });
            serde_json::from_value(notice).unwrap()
        };
        let events =
            (0..200).map(|n| notice(if n == 199 { "Held" } else { "Applied" }, n)).collect();
        let body = Message { id: "1".into(), events, dropped: 0 }.for_slack();
        let text = serde_json::from_str::<serde_json::Value>(&body).unwrap()["text"]
            .as_str()
            .unwrap()
            .to_owned();
        let start = "Furrow: 1 Held, 199 Applied\n\nHeld: shop/w199. Plan: 1 to add.\n\
                     Commit: &lt;!channel&gt; &lt;http://x|y&gt; &amp; more\nact\n";
        assert!(text.starts_with(start) && text.len() < 4000, "{text}");
        assert!(text.ends_with("more: kubectl furrow list --namespace shop"), "{text}");
    }
}
