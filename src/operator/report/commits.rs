//! What a kept run says of commits: the one that it ran at, and those that made each edit.

use std::sync::Arc;
use std::time::Duration;

use crate::api::CommitStatus;
use crate::install::{Commit, Log};
use crate::workspace::blocking;
use crate::workspace::causes::Explanation;
use crate::workspace::redact::Redactor;
use crate::workspace::text::shorten;

/// An apply may be waiting under its lock, and no commit's name is worth more time than this.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_TEXT: usize = 100;
/// How many of the commits that have changed a file are named.
const MAX_NAMED: usize = 3;

pub async fn head(log: &Arc<Log>, redactor: &Redactor) -> Option<CommitStatus> {
    let Commit { subject, author, .. } = ask(log, Log::head).await??;
    Some(CommitStatus { subject: shown(&subject, redactor), author: shown(&author, redactor) })
}

/// Adds to each edit the commits that have changed its file since the revision `settled`.
pub async fn credit(
    explanation: &mut Explanation,
    log: &Arc<Log>,
    settled: &str,
    redactor: &Redactor,
) {
    if explanation.roots.iter().all(|root| root.file.is_none()) {
        return;
    }
    // If there is only one commit since, it has made every edit, and no history has to be fetched.
    let is_next = ask(log, Log::parent).await.flatten().is_some_and(|it| settled.ends_with(&it));
    let commits = match is_next {
        true => Vec::from_iter(ask(log, Log::head).await.flatten()),
        false => ask(log, Log::recent).await.unwrap_or_default(),
    };
    explanation.credit(|file| {
        let newer = commits.iter().take_while(|commit| !settled.ends_with(&commit.id));
        let name = |it: &Commit| format!("{:.7} {:?}", it.id, shown(&it.subject, redactor));
        let mut names = Vec::from_iter(newer.filter(|it| is_next || it.touches(file)).map(name));
        if names.len() > MAX_NAMED {
            names.truncate(MAX_NAMED);
            names.push("an earlier commit".into());
        }
        (!names.is_empty()).then(|| format!("in {}", names.join(" or ")))
    });
}

async fn ask<T: Send + 'static>(log: &Arc<Log>, question: fn(&Log) -> T) -> Option<T> {
    let log = log.clone();
    tokio::time::timeout(TIME_LIMIT, blocking(move || question(&log))).await.ok()
}

fn shown(text: &str, redactor: &Redactor) -> String {
    shorten(&redactor.text(text), MAX_TEXT)
}
