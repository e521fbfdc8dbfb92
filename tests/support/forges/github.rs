//! The routes of GitHub's REST API that concern pull requests and Apps.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use furrow::forge::Standing;
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::Sha256;

use super::BOT;
use super::records::{Note, Pull, Status};
use super::simulated::{APP_ID, APP_KEY, Reply, Request, State, TOKEN};

const APP_SLUG: &str = "furrow-app";

/// `None` stands for a 404.
pub fn answer(state: &mut State, request: &Request) -> Option<Reply> {
    let segments = request.segments();
    let path = segments.strip_prefix(&["api", "v3"])?;
    if matches!(path, ["app", ..] | ["repos", _, _, "installation"]) {
        return answer_app(state, request, path);
    }
    let user = match &request.token {
        token if token == TOKEN => BOT.to_owned(),
        token if state.installation_tokens.contains(token) => format!("{APP_SLUG}[bot]"),
        _ => return Some(Reply::refusal(401, "Bad credentials")),
    };
    match path {
        ["user"] if user == BOT => Some(Reply::new(200, json!({"login": BOT}))),
        ["user"] => Some(Reply::refusal(403, "Resource not accessible by integration")),
        ["repos", owner, name, rest @ ..] => {
            answer_repository(state, request, &user, &format!("{owner}/{name}"), rest)
        }
        _ => None,
    }
}

fn answer_app(state: &mut State, request: &Request, path: &[&str]) -> Option<Reply> {
    if is_current_jwt(&request.token) != Some(true) {
        return Some(Reply::refusal(401, "A JSON web token could not be decoded"));
    }
    Some(match (request.method.as_str(), path) {
        ("GET", ["app"]) => Reply::new(200, json!({"slug": APP_SLUG})),
        ("GET", ["repos", owner, name, _]) => {
            state.projects.get(&format!("{owner}/{name}"))?;
            Reply::new(200, json!({"id": 7}))
        }
        ("POST", ["app", "installations", "7", "access_tokens"]) => {
            let token = format!("installation-{}", rand::random::<u64>());
            state.installation_tokens.push(token.clone());
            let expires_at = Timestamp::now() + jiff::SignedDuration::from_hours(1);
            Reply::new(201, json!({"token": token, "expires_at": expires_at}))
        }
        _ => return None,
    })
}

fn answer_repository(
    state: &mut State,
    request: &Request,
    user: &str,
    name: &str,
    path: &[&str],
) -> Option<Reply> {
    let mut records = state.projects.get(name)?.lock().unwrap();
    let (text, show) = (request.field("body"), |it: &Pull| pull(it, &request.url));
    Some(match (request.method.as_str(), path) {
        ("GET", ["pulls"]) => {
            let pulls = records.pulls.iter().rev().filter(|it| {
                request.admits("state", pull_state(it)) && request.admits("base", &it.base)
            });
            request.page(pulls.map(show))
        }
        ("GET", ["pulls", number]) => {
            let found = records.pull(number)?;
            let mut body = show(found);
            body["changed_files"] = found.files.len().into();
            Reply::new(200, body)
        }
        ("GET", ["pulls", number, "files"]) => {
            let files = records.pull(number)?.files.iter().take(state.file_limit.unwrap_or(3000));
            request.page(files.map(|(old, new)| match old == new {
                true => json!({"filename": new}),
                false => json!({"filename": new, "previous_filename": old}),
            }))
        }
        ("GET", ["pulls", number, "reviews"]) => {
            request.page(records.pull(number)?.reviews.iter().map(|(user, approves, at)| {
                let state = if *approves { "APPROVED" } else { "CHANGES_REQUESTED" };
                let association = if user == "stranger" { "NONE" } else { "MEMBER" };
                json!({"user": {"login": user}, "author_association": association, "state": state, "submitted_at": at})
            }))
        }
        ("GET", ["commits", commit, "pulls"]) | ("POST", ["statuses", commit])
            if !records.has_commit(commit) =>
        {
            Reply::refusal(422, &format!("No commit found for SHA: {commit}"))
        }
        ("GET", ["commits", commit, "pulls"]) => {
            let holds = |it: &&Pull| it.commits.iter().chain(&it.landed).any(|it| it == commit);
            request.page(records.pulls.iter().rev().filter(holds).map(show))
        }
        ("GET", ["issues", number, "comments"]) => {
            request.page(records.notes(records.pull(number)?.number).map(comment))
        }
        (_, ["issues", ..]) if text.is_empty() || text.chars().count() > 65_536 => {
            invalid("Body is blank or too long (maximum is 65536 characters)")
        }
        ("POST", ["issues", number, "comments"]) => {
            let number = records.pull(number)?.number;
            state.comment_writes += 1;
            Reply::new(201, comment(records.add_note(number, user, text)))
        }
        ("PATCH", ["issues", "comments", id]) => {
            let body = comment(records.edit_note(id, text)?);
            state.comment_writes += 1;
            Reply::new(200, body)
        }
        ("POST", ["statuses", commit]) => {
            let [context, state, description] =
                ["context", "state", "description"].map(|it| request.field(it).to_owned());
            if !["error", "failure", "pending", "success"].contains(&state.as_str()) {
                invalid("state is not included in the list")
            } else if description.chars().count() > 140 || context.chars().count() > 255 {
                invalid("description or context is too long")
            } else if description.chars().any(|it| it.len_utf8() == 4) {
                invalid("description doesn't accept 4-byte Unicode")
            } else {
                let commit = commit.to_string();
                records.statuses.push(Status { commit, context, state, description });
                Reply::new(201, json!({"id": records.statuses.len()}))
            }
        }
        _ => return None,
    })
}

fn is_current_jwt(jwt: &str) -> Option<bool> {
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
    let parse = |part: &str| serde_json::from_slice::<Value>(&decode(part)?).ok();
    let (signed, signature) = jwt.rsplit_once('.')?;
    APP_KEY
        .to_public_key()
        .pkcs1v15_verify::<Sha256>(signed.as_bytes(), &decode(signature)?)
        .ok()?;
    let (header, claims) = signed.split_once('.')?;
    let (claims, now) = (parse(claims)?, Timestamp::now().as_second());
    Some(
        parse(header)?["alg"] == "RS256"
            && claims["iss"].to_string().trim_matches('"') == APP_ID
            && claims["iat"].as_i64()? <= now
            && (now..=now + 600).contains(&claims["exp"].as_i64()?),
    )
}

fn pull_state(pull: &Pull) -> &'static str {
    if pull.standing == Standing::Open { "open" } else { "closed" }
}

fn pull(pull: &Pull, url: &str) -> Value {
    let origin = url.split("/api/").next().unwrap();
    let head_repository = if pull.branch.is_in_fork { 2 } else { 1 };
    json!({
        "number": pull.number,
        "title": pull.branch.name,
        "html_url": format!("{origin}/pull/{}", pull.number),
        "user": {"login": pull.author()},
        "state": pull_state(pull),
        "merged_at": pull.merged_at(),
        "merge_commit_sha": pull.landed.first(),
        "head": {"ref": pull.branch.name, "sha": pull.head, "repo": {"id": head_repository}},
        "base": {"ref": pull.base, "sha": "0".repeat(40), "repo": {"id": 1}},
    })
}

fn comment(note: &Note) -> Value {
    let Note { id, author, body, updated_at, .. } = note;
    json!({"id": id, "user": {"login": author}, "body": body, "updated_at": updated_at})
}

fn invalid(message: &str) -> Reply {
    Reply::new(422, json!({"message": "Validation Failed", "errors": [{"message": message}]}))
}
