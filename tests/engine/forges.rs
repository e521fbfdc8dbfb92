//! The forges' clients, on the real Gitea and on a simulated GitHub and GitLab.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use furrow::api::ForgeKind;
use furrow::forge::{
    CommitState, CommitStatus, Error, Forge, Login, Settings, Standing, connect, webhook,
};
use http::HeaderMap;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::{EncodePrivateKey, LineEnding};
use serde_json::json;

use crate::support::forges::{APP_ID, BOT, Gitea, Method, Project, Simulated, app_key};
use crate::support::{DEADLINE, Site};

const MARKER: &str = "<!-- furrow: team/network -->";

#[tokio::test]
async fn gitea_does_all_that_a_forge_must() {
    let project = Gitea::shared().project("scenario");
    scenario(&project, Settings { api_url: None, ..project.settings() }).await;
}

#[tokio::test]
async fn github_does_all_that_a_forge_must() {
    let project = Simulated::github().project("scenario");
    scenario(&project, project.settings()).await;
}

#[tokio::test]
async fn github_does_all_that_a_forge_must_for_an_app() {
    let project = Simulated::github().project("scenario");
    scenario(&project, as_app(&project, APP_ID, app_key())).await;
}

#[tokio::test]
async fn gitlab_does_all_that_a_forge_must() {
    let project = Simulated::gitlab().project("scenario");
    scenario(&project, project.settings()).await;
}

async fn scenario(project: &Project, settings: Settings) {
    let forge = &*connect(settings.clone()).unwrap();
    pull_requests_are_listed(project, forge).await;
    changed_files_include_old_names(project, forge).await;
    only_standing_approvals_count(project, forge).await;
    one_comment_is_kept(project, forge).await;
    statuses_are_cut_to_fit(project, forge).await;
    merges_are_traced(project, forge).await;
    other_commits_have_no_merge(project, forge).await;
    wrong_settings_are_errors(project, settings).await;
}

async fn pull_requests_are_listed(project: &Project, forge: &dyn Forge) {
    assert_eq!(forge.open_pull_requests("main").await.unwrap(), []);
    let [first, closed, third, fourth] =
        ["a", "b", "c", "d"].map(|name| project.open(name, &[(name, name)]));
    let fork = project.open_from_fork(&[("fork.tf", "")]);
    project.git("push origin main:refs/heads/r&d#1");
    let elsewhere = project.open_into("r&d#1", "e", &[("e", "e")]);
    project.close(closed);
    let head = project.update(first, &[("a", "again")]);

    let open = forge.open_pull_requests("main").await.unwrap();
    let seen = Vec::from_iter(open.iter().map(|it| (it.number, it.is_fork)));
    assert_eq!(seen, [(first, false), (third, false), (fourth, false), (fork, true)]);
    let pull = forge.pull_request(first).await.unwrap();
    assert_eq!(pull, open[0]);
    assert_eq!([&pull.title, &pull.author, &pull.base, &pull.head], ["a", "alice", "main", &head]);
    assert!(pull.url.ends_with(&format!("/{first}")), "{}", pull.url);
    assert_eq!(forge.pull_request(closed).await.unwrap().standing, Standing::Closed);
    assert_eq!(forge.open_pull_requests("r&d#1").await.unwrap()[0].number, elsewhere);
    assert!(forge.pull_request(999).await.unwrap_err().to_string().contains("404"));

    project.git(["fetch", &project.git_url, &forge.head_ref(fork)]);
    assert_eq!(project.git("rev-parse FETCH_HEAD"), open[3].head);
    let pending = status(CommitState::Pending, "From a fork");
    forge.set_status(&open[3].head, &pending).await.unwrap();
    assert_eq!(project.status(&open[3].head).unwrap().1, "From a fork");
}

async fn changed_files_include_old_names(project: &Project, forge: &dyn Forge) {
    project.push(&[("old/main.tf", "# This file is moved.\n"), ("gone.tf", "# Deleted.\n")]);
    project.git("mv old new");
    project.git("rm gone.tf");
    let number = project.open("files", &[("x/1", "1"), ("x/2", "2"), ("x/설정 3", "3")]);
    project.push(&[("unrelated.tf", "")]);
    let files = forge.changed_files(number).await.unwrap().unwrap();
    assert_eq!(files, ["gone.tf", "new/main.tf", "old/main.tf", "x/1", "x/2", "x/설정 3"]);
}

async fn only_standing_approvals_count(project: &Project, forge: &dyn Forge) {
    let number = project.open("reviews", &[("reviews", "")]);
    let reviewers = async || {
        Vec::from_iter(forge.approvals(number).await.unwrap().into_iter().map(|it| it.reviewer))
    };
    assert_eq!(reviewers().await, [""; 0]);
    project.approve(number, "bob");
    project.approve(number, BOT);
    assert_eq!(reviewers().await, ["bob", BOT]);
    let first = forge.approvals(number).await.unwrap()[0].at;
    project.request_changes(number, "bob");
    assert_eq!(reviewers().await, [BOT]);
    project.approve(number, "bob");
    assert_eq!(reviewers().await, ["bob", BOT]);
    assert!(forge.approvals(number).await.unwrap()[0].at >= first);
}

async fn one_comment_is_kept(project: &Project, forge: &dyn Forge) {
    let number = project.open("comments", &[("comments", "")]);
    let body = |text: &str| format!("{MARKER}\n{text}");
    let write = async |known, text: &str| {
        forge.write_comment(number, known, MARKER, &body(text)).await.unwrap()
    };
    for text in ["One", &body("Forged"), "Three", "Four"] {
        project.comment_as("bob", number, text);
    }
    let first = write(None, "First").await;
    assert_eq!(project.comments(number), [body("First")]);
    assert_eq!(write(None, "Found again").await.id, first.id);
    assert_eq!(project.comments(number), [body("Found again")]);

    // A forge's clock may show only whole seconds.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let longest = "x".repeat(forge.comment_limit() - body("").len());
    let edited = write(Some(first.id), &longest).await;
    assert!(edited.id == first.id && edited.written_at > first.written_at, "{first:?} {edited:?}");
    assert!(project.comments(number) == [body(&longest)]);
    assert_eq!(write(Some(first.id), &longest).await.id, first.id);

    project.delete_comment(first.id);
    write(Some(first.id), "Anew").await;
    forge.write_comment(number, None, "<!-- other -->", "<!-- other -->").await.unwrap();
    assert_eq!(project.comments(number), [body("Anew"), "<!-- other -->".into()]);
}

async fn statuses_are_cut_to_fit(project: &Project, forge: &dyn Forge) {
    let commit = project.push(&[("statuses", "")]);
    assert_eq!(project.status(&commit), None);
    for (state, name) in [
        (CommitState::Pending, "pending"),
        (CommitState::Pending, "pending"),
        (CommitState::Failure, "failure"),
        (CommitState::Success, "success"),
    ] {
        forge.set_status(&commit, &status(state, name)).await.unwrap();
        assert_eq!(project.status(&commit), Some((name.into(), name.into())));
    }
    let long = CommitStatus {
        context: "c".repeat(300),
        url: Some(format!("http://127.0.0.1/{}", "u".repeat(300))),
        ..status(CommitState::Success, &"한🌱\n".repeat(200))
    };
    forge.set_status(&commit, &long).await.unwrap();
    let (_, description) = project.status(&commit).unwrap();
    assert!(description.starts_with('한') && description.ends_with('…'), "{description}");
    assert!(matches!(forge.set_status("../../user", &long).await, Err(Error::CommitId(_))));
}

async fn merges_are_traced(project: &Project, forge: &dyn Forge) {
    for method in [Method::Merge, Method::Squash, Method::Rebase] {
        let name = format!("{method:?}");
        let number = project.open(&name, &[(&name, "one")]);
        project.update(number, &[(&name, "two")]);
        project.push(&[("meanwhile", &name)]);
        let commit = project.merge(number, method);
        let head = project.head(number);
        // The branch moves on, which changes nothing about what was merged.
        project.git(format!("push --force origin main:{name}"));

        let merged = forge.merged_by(&commit, "main").await.unwrap().expect(&name);
        assert_eq!((merged.number, &merged.head), (number, &head), "{name}");
        assert!(matches!(merged.standing, Standing::Merged { .. }), "{name}");
        assert_eq!(forge.pull_request(number).await.unwrap(), merged);
        assert_eq!(forge.changed_files(number).await.unwrap().unwrap(), [name]);
        assert_eq!(forge.merged_by(&commit, "r&d#1").await.unwrap(), None);
    }
}

async fn other_commits_have_no_merge(project: &Project, forge: &dyn Forge) {
    let pushed = project.push(&[("direct", "")]);
    assert_eq!(forge.merged_by(&pushed, "main").await.unwrap(), None);
    // This one holds the pushed commit too, both while it is open and once it is merged.
    let elsewhere = project.open_into("r&d#1", "backport", &[("backport", "")]);
    assert_eq!(forge.merged_by(&pushed, "main").await.unwrap(), None);
    project.merge(elsewhere, Method::Merge);
    assert_eq!(forge.merged_by(&pushed, "main").await.unwrap(), None);
    let open = project.open("unmerged", &[("unmerged", "")]);
    assert_eq!(forge.merged_by(&project.head(open), "main").await.unwrap(), None);
    assert!(forge.merged_by(&"1".repeat(40), "main").await.is_err());
}

async fn wrong_settings_are_errors(project: &Project, settings: Settings) {
    let commit = project.git("rev-parse HEAD");
    let ask = async |settings| connect(settings).unwrap().merged_by(&commit, "main").await;
    let with_token = |token: String| Settings { login: Login::Token(token), ..settings.clone() };
    assert_eq!(ask(with_token(project.token.clone() + "\n")).await.unwrap(), None);

    let error = ask(with_token("a-wrong-token".into())).await.unwrap_err();
    let text = error.to_string();
    assert!(text.contains("401") && !text.contains("a-wrong-token"), "{text}");
    assert!(!error.is_transient());
    let git_url = project.git_url.replace("scenario", "unknown");
    let error = ask(Settings { git_url, ..settings.clone() }).await.unwrap_err();
    assert!(error.to_string().contains("404"), "{error}");
    assert!(matches!(connect(with_token("a\nb".into())), Err(Error::Token)));
}

#[tokio::test]
async fn an_outage_passes_and_a_rate_limit_is_waited_out_in_silence() {
    for (server, project, forge) in simulated() {
        server.set_down(true);
        let error = forge.merged_by(&project.git("rev-parse HEAD"), "main").await.unwrap_err();
        assert!(error.is_transient() && error.retry_after().is_none(), "{error}");
        server.set_down(false);
        assert_eq!(forge.open_pull_requests("main").await.unwrap(), []);

        server.rate_limit(DEADLINE * 4);
        let before = server.requests();
        for _ in 0..3 {
            let error = forge.open_pull_requests("main").await.unwrap_err();
            assert!(error.is_transient() && error.retry_after() > Some(DEADLINE), "{error}");
        }
        assert_eq!(server.requests(), before + 1);
    }
}

#[tokio::test]
async fn a_forge_that_does_not_answer_is_given_up_on() {
    for (server, _, forge) in simulated() {
        server.set_slow(DEADLINE);
        tokio::time::pause();
        let error = forge.open_pull_requests("main").await.unwrap_err();
        tokio::time::resume();
        assert!(error.is_transient() && error.to_string().contains("timed out"), "{error}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let other = Site::plain();
    for (server, _, forge) in simulated() {
        server.redirect(&other.url("/moved"));
        let error = forge.open_pull_requests("main").await.unwrap_err();
        assert!(error.to_string().contains("use its new URL"), "{error}");
    }
    assert_eq!(other.requests(""), 0);
}

#[tokio::test]
async fn a_list_that_is_cut_short_is_not_taken_for_the_whole() {
    for (server, project, forge) in simulated() {
        let number = project.open("many", &[("a", "a"), ("b", "b"), ("c", "c")]);
        server.limit_files(2);
        assert_eq!(forge.changed_files(number).await.unwrap(), None);
        for _ in 0..201 {
            project.comment_as("bob", number, "More");
        }
        let error = forge.write_comment(number, None, MARKER, MARKER).await.unwrap_err();
        assert!(matches!(error, Error::TooLarge { .. }), "{error}");
        assert_eq!(server.comment_writes(), 0);
    }
}

#[tokio::test]
async fn polling_github_is_free_until_something_changes() {
    let [(server, project, forge), _] = simulated();
    let numbers = ["a", "b", "c"].map(|name| project.open(name, &[(name, name)]));
    let first = forge.open_pull_requests("main").await.unwrap();
    let counted = server.counted_requests();
    assert_eq!(forge.open_pull_requests("main").await.unwrap(), first);
    assert_eq!(server.counted_requests(), counted);
    let head = project.update(numbers[0], &[("a", "again")]);
    assert_eq!(forge.open_pull_requests("main").await.unwrap()[0].head, head);
}

#[tokio::test]
async fn a_comment_gives_gitlab_no_commands() {
    let [_, (_, project, forge)] = simulated();
    let number = project.open("a", &[("a", "a")]);
    forge.write_comment(number, None, MARKER, &format!("{MARKER}\n/close")).await.unwrap();
    assert_eq!(forge.pull_request(number).await.unwrap().standing, Standing::Open);
}

#[tokio::test]
async fn an_app_keeps_its_token_until_that_is_old_or_refused() {
    let [(server, project, _), _] = simulated();
    let key = rsa::PrivateKey::from_pkcs1_pem(&app_key()).unwrap();
    let pkcs8 = key.to_pkcs8_pem(LineEnding::LF).unwrap().to_string();
    let forge = connect(as_app(&project, APP_ID, pkcs8)).unwrap();
    // Getting a token takes requests of its own.
    let needs_token = async || {
        let before = server.requests();
        assert_eq!(forge.open_pull_requests("main").await.unwrap(), []);
        server.requests() - before > 1
    };
    assert_eq!([needs_token().await, needs_token().await], [true, false]);

    server.expire_tokens();
    assert_eq!([needs_token().await, needs_token().await], [true, false]);

    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(50 * 60)).await;
    tokio::time::resume();
    assert!(needs_token().await);

    let other = connect(as_app(&project, "1", app_key())).unwrap();
    assert!(other.pull_request(1).await.unwrap_err().to_string().contains("401"));
    assert!(matches!(connect(as_app(&project, APP_ID, "key".into())), Err(Error::PrivateKey)));
    let gitea = Settings { kind: ForgeKind::Gitea, ..as_app(&project, APP_ID, app_key()) };
    assert!(matches!(connect(gitea), Err(Error::AppNeedsGitHub)));
}

#[tokio::test]
async fn the_documented_scopes_suffice_for_a_private_gitea_repository() {
    let gitea = Gitea::shared();
    let project = gitea.project("private");
    let number = project.open("a", &[("a", "a")]);
    gitea.call("alice", "PATCH /repos/acme/private", json!({"private": true}));
    let scopes =
        json!({"name": "least", "scopes": ["write:repository", "write:issue", "read:user"]});
    let token = gitea.call(BOT, &format!("POST /users/{BOT}/tokens"), scopes);
    let login = Login::Token(token["sha1"].as_str().unwrap().into());
    let forge = connect(Settings { login, ..project.settings() }).unwrap();

    let head = forge.pull_request(number).await.unwrap().head;
    forge.write_comment(number, None, MARKER, MARKER).await.unwrap();
    forge.set_status(&head, &status(CommitState::Success, "Planned")).await.unwrap();
    let login = format!("//x-access-token:{}@", token["sha1"].as_str().unwrap());
    let url = project.git_url.replace("//", &login);
    assert!(project.git(["ls-remote", &url, &forge.head_ref(number)]).starts_with(&head));
}

#[tokio::test]
async fn on_github_the_review_of_a_stranger_does_not_count() {
    let project = Simulated::github().project("public");
    let number = project.open("reviews", &[("reviews", "")]);
    ["stranger", "bob"].iter().for_each(|user| project.approve(number, user));
    let approvals = connect(project.settings()).unwrap().approvals(number).await.unwrap();
    assert_eq!(Vec::from_iter(approvals.iter().map(|it| &it.reviewer)), ["bob"]);
}

#[tokio::test]
async fn a_dismissed_approval_on_gitea_does_not_count() {
    let gitea = Gitea::shared();
    let project = gitea.project("dismissal");
    let number = project.open("a", &[("a", "a")]);
    let reviews = format!("/repos/acme/dismissal/pulls/{number}/reviews");
    let review = gitea.call("bob", &format!("POST {reviews}"), json!({"event": "APPROVED"}));
    let forge = connect(project.settings()).unwrap();
    assert_eq!(forge.approvals(number).await.unwrap().len(), 1);
    let request = format!("POST {reviews}/{}/dismissals", review["id"]);
    gitea.call("alice", &request, json!({"message": "This is out of date."}));
    assert_eq!(forge.approvals(number).await.unwrap(), []);
}

#[tokio::test]
async fn a_webhook_from_gitea_is_signed() {
    let (sender, mut received) = tokio::sync::mpsc::unbounded_channel();
    let receiver =
        axum::Router::new().fallback(move |headers: HeaderMap, body: Bytes| async move {
            sender.send((headers, body)).ok();
        });
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, receiver).into_future());
    let project = Gitea::shared().project("webhook");
    project.add_webhook(&url, "shared secret");
    project.push(&[("a", "a")]);

    let (headers, body) = tokio::time::timeout(DEADLINE, received.recv()).await.unwrap().unwrap();
    assert!(webhook::is_signed(&headers, &body, b"shared secret"));
    assert!(!webhook::is_signed(&headers, &body, b"another secret"));
}

/// A GitHub and a GitLab, each with a project and a client for it.
fn simulated() -> [(Simulated, Project, Arc<dyn Forge>); 2] {
    [Simulated::github(), Simulated::gitlab()].map(|server| {
        let project = server.project("network");
        let forge = connect(project.settings()).unwrap();
        (server, project, forge)
    })
}

fn as_app(project: &Project, id: &str, private_key: String) -> Settings {
    Settings { login: Login::App { id: id.into(), private_key }, ..project.settings() }
}

fn status(state: CommitState, description: &str) -> CommitStatus {
    CommitStatus { context: "furrow".into(), state, description: description.into(), url: None }
}
