//! The routes of GitLab's REST API that concern merge requests.

use std::collections::BTreeMap;

use furrow::forge::Standing;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::records::{Note, Pull, Records, Status};
use super::simulated::{Reply, Request, State, TOKEN};
use super::{BOT, Method};

/// `None` stands for a 404.
pub fn answer(state: &mut State, request: &Request) -> Option<Reply> {
    let segments = request.segments();
    let (name, path) = match segments.strip_prefix(&["api", "v4"])? {
        _ if request.token != TOKEN => return Some(Reply::refusal(401, "401 Unauthorized")),
        ["user"] => return Some(Reply::new(200, json!({"username": BOT}))),
        ["projects", name, path @ ..] => (*name, path),
        _ => return None,
    };
    let mut records = state.projects.get(name)?.lock().unwrap();
    let (text, show) = (request.field("body"), |it: &Pull| merge_request(it, &request.url));
    let file_limit = state.file_limit.unwrap_or(1000);
    Some(match (request.method.as_str(), path) {
        ("GET", ["merge_requests"]) => {
            let pulls = records.pulls.iter().rev().filter(|it| {
                request.admits("state", pull_state(it)) && request.admits("target_branch", &it.base)
            });
            request.page(pulls.map(show))
        }
        ("GET", ["merge_requests", number]) => {
            let found = records.pull(number)?;
            let mut body = show(found);
            body["changes_count"] = match found.files.len() {
                0 => Value::Null,
                count if count > file_limit => format!("{file_limit}+").into(),
                count => count.to_string().into(),
            };
            Reply::new(200, body)
        }
        ("GET", ["merge_requests", number, "diffs"]) => {
            let files = records.pull(number)?.files.iter().take(file_limit);
            request.page(files.map(|(old, new)| json!({"old_path": old, "new_path": new})))
        }
        ("GET", ["merge_requests", number, "approvals"]) => {
            let reviews = records.pull(number)?.reviews.iter();
            let latest =
                BTreeMap::from_iter(reviews.map(|(user, approves, at)| (user, (approves, at))));
            let standing = latest.into_iter().filter(|(_, (approves, _))| **approves);
            // Only newer versions give the time. Bob's approvals come as from an older one.
            let approvals = standing.map(|(user, (_, at))| match user.as_str() {
                "bob" => json!({"user": {"username": user}}),
                _ => json!({"user": {"username": user}, "approved_at": at}),
            });
            Reply::new(200, json!({"approved_by": Vec::from_iter(approvals)}))
        }
        ("GET", ["merge_requests", number, "notes"]) => {
            let mut notes = Vec::from_iter(records.notes(records.pull(number)?.number).map(note));
            if request.admits("sort", "desc") {
                notes.reverse();
            }
            request.page(notes.into_iter())
        }
        (_, ["merge_requests", _, "notes", ..])
            if text.is_empty() || text.chars().count() > 1_000_000 =>
        {
            Reply::refusal(400, "Note is blank or too long (maximum is 1000000 characters)")
        }
        ("POST", ["merge_requests", number, "notes"]) => {
            let number = records.pull(number)?.number;
            state.comment_writes += 1;
            // This stands for all quick actions.
            if text.lines().any(|line| line == "/close") {
                records.pulls[number as usize - 1].standing = Standing::Closed;
            }
            Reply::new(201, note(records.add_note(number, BOT, text)))
        }
        ("PUT", ["merge_requests", number, "notes", id]) => {
            let mut notes = records.notes(records.pull(number)?.number);
            if notes.find(|it| it.id.to_string() == *id)?.author != BOT {
                return Some(Reply::refusal(403, "403 Forbidden"));
            }
            drop(notes);
            state.comment_writes += 1;
            Reply::new(200, note(records.edit_note(id, text)?))
        }
        (_, ["repository", "commits", commit, ..] | ["statuses", commit])
            if !records.has_commit(commit) =>
        {
            Reply::refusal(404, "404 Commit Not Found")
        }
        ("GET", ["repository", "commits", commit]) => {
            let pipeline = has_pipeline(&records, commit).then(|| json!({"id": 9, "ref": "main"}));
            Reply::new(200, json!({"id": commit, "last_pipeline": pipeline}))
        }
        ("GET", ["repository", "commits", commit, "merge_requests"]) => {
            let holds =
                |it: &&Pull| it.commits.iter().chain(it.landed.first()).any(|it| it == commit);
            request.page(records.pulls.iter().rev().filter(holds).map(show))
        }
        ("POST", ["statuses", commit]) => set_status(&mut records, request, commit),
        _ => return None,
    })
}

/// The first status of a commit starts a pipeline.
fn has_pipeline(records: &Records, commit: &str) -> bool {
    records.statuses.iter().any(|it| it.commit == commit)
}

fn set_status(records: &mut Records, request: &Request, commit: &str) -> Reply {
    let [context, state, description, url] =
        ["name", "state", "description", "target_url"].map(|it| request.field(it).to_owned());
    let latest = records.statuses.iter().rfind(|it| it.commit == commit && it.context == context);
    if !["pending", "running", "success", "failed", "canceled"].contains(&state.as_str()) {
        Reply::new(400, json!({"error": "state does not have a valid value"}))
    } else if [&context, &description, &url].iter().any(|it| it.chars().count() > 255) {
        Reply::refusal(400, "A field is too long (maximum is 255 characters)")
    } else if request.field("ref").is_empty()
        && records.git.git(["branch", "--contains", commit]).is_empty()
    {
        Reply::refusal(404, "404 References for commit Not Found")
    } else if state == "pending" && latest.is_some_and(|it| it.state == "pending") {
        Reply::refusal(400, "Cannot transition status via :enqueue from :pending")
    } else {
        records.statuses.push(Status { commit: commit.into(), context, state, description });
        Reply::new(201, json!({"id": records.statuses.len()}))
    }
}

fn pull_state(pull: &Pull) -> &'static str {
    match pull.standing {
        Standing::Open => "opened",
        Standing::Closed => "closed",
        Standing::Merged { .. } => "merged",
    }
}

fn merge_request(pull: &Pull, url: &str) -> Value {
    let origin = url.split("/api/").next().unwrap();
    let made_by = |method| pull.landed.first().filter(|_| pull.method == Some(method));
    json!({
        "iid": pull.number,
        "title": pull.branch.name,
        "web_url": format!("{origin}/-/merge_requests/{}", pull.number),
        "author": {"username": pull.author()},
        "state": pull_state(pull),
        "sha": pull.head,
        "target_branch": pull.base,
        "source_project_id": if pull.branch.is_in_fork { 2 } else { 1 },
        "target_project_id": 1,
        "merged_at": pull.merged_at(),
        "updated_at": Timestamp::now(),
        "merge_commit_sha": made_by(Method::Merge),
        "squash_commit_sha": made_by(Method::Squash),
    })
}

fn note(note: &Note) -> Value {
    json!({
        "id": note.id,
        "author": {"username": note.author},
        "body": note.body,
        "system": note.is_system,
        "created_at": note.updated_at,
        "updated_at": note.updated_at,
    })
}
