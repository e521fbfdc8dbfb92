//! `kubectl furrow`: the commands that read and steer Workspaces through the API server.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;
use std::thread;

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::plugin_user::*;
use crate::support::*;

fn start(name: &str) -> (Namespace<'static>, User) {
    let ns = Stage::shared().namespace(name);
    let user = User::admin(&ns);
    (ns, user)
}

fn approval(ns: &Namespace) -> Value {
    ns.kubectl("get approvals -o json").json()["items"][0]["spec"]["planId"].clone()
}

#[test]
fn list_follows_the_habits_of_kubectl() {
    let (ns, user) = start("plugin-list");
    user.furrow("list").ok().says("No Workspaces found in plugin-list namespace.");
    assert_eq!(user.furrow("list -o json").json()["items"], json!([]));
    ns.workspace("applied", inline(DATA, json!({})));
    ns.workspace("held", inline(DATA, json!({"apply": "Manual"})));
    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    let spec = inline(DATA, json!({"vars": {"text": "DEEP"}}));
    let odd = json!({
        "apiVersion": "furrow.dev/v1alpha1",
        "kind": "Workspace",
        "metadata": {"name": "odd"},
        "spec": spec,
    });
    ns.apply(odd.to_string().replace("\"DEEP\"", &deep));
    ns.ready("applied");
    ns.held("held");
    ns.kubectl("label workspace held env=prod").ok();

    let table = rows(&user.furrow("list"));
    assert_eq!(table[0], "NAME READY REASON PLAN DRIFT REVISION AGE");
    assert!(table[1].starts_with("applied True Applied No changes False sha256:"), "{table:?}");
    assert!(table[2].starts_with("held False AwaitingApproval 1 to add"), "{table:?}");
    assert!(table[3].starts_with("odd "), "{table:?}");
    user.furrow("list -o wide").ok().says("secret://furrow-system/");
    assert_eq!(user.furrow("list -l env=prod -o name").text(), "workspace.furrow.dev/held\n");
    let data = user.furrow("list -o json").json();
    assert_eq!(data["items"][1]["spec"], ns.get("workspace", "held")["spec"]);
    assert_eq!(
        serde_yaml::from_str::<Value>(&user.furrow("list held -o yaml").text()).unwrap()["items"]
            [0],
        data["items"][1]
    );

    let elsewhere = User::of(Stage::shared().cluster.kubeconfig().into());
    elsewhere.furrow("-n plugin-list list --context bench").ok().says("applied");
    assert!(rows(&elsewhere.furrow("list -A")).iter().any(|it| it.starts_with("plugin-list held")));
    let own = user.kubeconfig.to_str().unwrap();
    elsewhere.furrow(["list", "workspace.furrow.dev/held", "--kubeconfig", own]).ok().says("held");
    user.furrow("list --context absent").exits(1).says("absent");
    user.furrow("plan absent").exits(1).says("Error from server (NotFound)");
    user.furrow("plan ../../other").exits(1).says("invalid value");
    user.furrow("lsit").exits(1).says("list");
    user.furrow("--help").ok().says("kubectl furrow");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = user.plugin("list").stdout(writer).output().unwrap();
    assert_eq!((closed.status.code(), &closed.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn approve_shows_the_whole_plan_and_takes_only_a_yes() {
    let (ns, user) = start("plugin-approve");
    let names: Vec<_> = (0..150).map(|n| format!("n{n}")).collect();
    ns.workspace("w", inline(DATA, json!({"apply": "Manual", "vars": {"names": names}})));
    let held = ns.held("w");
    let id = text(&held["plan"]["id"]);
    let plan = user.furrow("plan w");
    assert_eq!(plan.says(id).text().matches("will be created").count(), 150);
    let data = user.furrow("plan w -o json").json();
    assert_eq!((text(&data["id"]), text(&data["text"])), (id, &*plan.stdout));
    user.furrow("plan w -o markdown").ok().says("### `plugin-approve/w`: 150 to add");

    user.furrow("approve w").exits(1).says(&plan.stdout).says("no answer");
    user.answering("no\n", "approve w").exits(1).says("nothing was approved");
    user.furrow("approve w 0123 --yes").exits(1).says(id).says("nothing was approved");
    assert_eq!(approval(&ns), Value::Null);
    user.answering("yes\r\n", format!("approve w {id} --wait")).ok().says("Applied: 150 to add");
    assert_eq!(approval(&ns), id);
    user.furrow("approve w -y").exits(1).says("no plan to approve");
    user.furrow("plan w").ok().says("No changes");

    let history = rows(&user.furrow("history w"));
    assert!(history[1].starts_with("2 Applied") && history[1].contains(id), "{history:?}");
    assert_eq!(user.furrow("history w -o json").json()[1]["outcome"], "AwaitingApproval");
    assert_eq!(user.furrow("plan w --run 2").text(), plan.stdout);
    user.furrow("plan w --run 9").exits(1).says("no run 9");
    user.furrow("logs w").ok().says(r#"terraform_data.x["n149"]"#);

    ns.edit("w", json!({"apply": "Never", "vars": {"text": "two"}}));
    user.furrow("approve w -y").exits(1).says("Never");
}

#[test]
fn a_plan_that_changes_while_it_is_read_is_not_approved() {
    let (ns, user) = start("plugin-race");
    ns.workspace("w", inline(DATA, json!({"apply": "Manual"})));
    ns.held("w");
    let mut asking = user.plugin("approve w");
    let piped = || Stdio::piped();
    let mut asking = asking.stdin(piped()).stdout(piped()).stderr(piped()).spawn().unwrap();
    let mut shown = BufReader::new(asking.stdout.take().unwrap()).lines();
    assert!(shown.any(|line| line.unwrap().starts_with("Plan: 1 to add")));
    ns.edit("w", json!({"vars": {"text": "two"}}));
    asking.stdin.take().unwrap().write_all(b"y\n").unwrap();
    let ended = asking.wait_with_output().unwrap();
    assert!(String::from_utf8_lossy(&ended.stderr).contains("the plan has changed"), "{ended:?}");
    assert_eq!((ended.status.code(), approval(&ns)), (Some(1), Value::Null));
}

#[test]
fn a_terminal_gets_our_colours_and_none_of_the_clusters_escapes() {
    const ESCAPE: &str = "\x1b";
    let (ns, user) = start("plugin-terminal");
    ns.workspace("w", inline(DATA, json!({"apply": "Manual"})));
    let status = ns.held("w");
    let text_of_plan =
        json!({"data": {"plan": "  + create \x1b]0;title\x07\n", "log": "\x1b[2Jlog\n"}});
    ns.patch("configmap", text(&status["plan"]["configMaps"][0]), text_of_plan);
    user.furrow("plan w").ok().says(r"\u{1b}]0;title").omits(ESCAPE);
    user.furrow("logs w").ok().says("log").omits(ESCAPE);
    user.furrow("list").ok().omits(ESCAPE);
    run(&mut user.on_a_terminal("list")).ok().says("\x1b[33mAwaitingApproval");
    run(user.on_a_terminal("list").env("NO_COLOR", "1")).ok().says("Awaiting").omits(ESCAPE);
    let approved = run_with_input(&mut user.on_a_terminal("approve w --wait"), "y\n");
    approved.ok().says("\x1b[32m+").says("[y/N]").says("Applied").omits("\x1b]0");
}

#[test]
fn a_restricted_user_gets_what_their_role_allows() {
    let (ns, _) = start("plugin-restricted");
    let more = json!({"apply": "Manual", "outputs": {"secretName": "out"}});
    ns.workspace("w", inline(DATA, more));
    ns.held("w");
    let user = User::with_rules(&ns, "viewer", json!([reading(&["workspaces"])]));
    user.furrow("list").ok().says("AwaitingApproval");
    user.furrow("plan w")
        .ok()
        .says("only an outline")
        .says("the right to get configmaps")
        .says(r#"Create terraform_data.x["a"]"#);
    for line in ["list -A", "approve w -y", "suspend w", "logs w", "outputs w --show-sensitive"] {
        user.furrow(line).exits(1).says("Error from server (Forbidden)");
    }
    user.furrow("state list w").exits(1).says("forbidden");
    let admin = User::admin(&ns);
    admin.furrow("suspend w --as nobody").exits(1).says(r#"User "nobody""#);
}

#[test]
fn reconcile_tells_how_the_run_ended_and_never_waits_on_a_suspended_workspace() {
    let (ns, user) = start("plugin-reconcile");
    ns.workspace("w", inline(DATA, json!({})));
    ns.ready("w");
    user.furrow("reconcile w --wait").ok().says("w: InSync");
    user.furrow("suspend").exits(1).says("--all");
    user.furrow("suspend --all").ok().says("workspace.furrow.dev/w suspended");
    ns.edit("w", json!({"vars": {"text": "two"}}));
    ns.until("w", "Suspended");
    user.furrow("reconcile w --wait --timeout 0").exits(1).says("is suspended");
    user.furrow("resume w --wait").ok().says("w: Applied: 0 to add, 1 to change");
    // Flux would take over, and then undo, what a manager with a name like kubectl's has set.
    let managers =
        ns.kubectl("get workspace w --show-managed-fields -o json").json()["metadata"].take();
    let mut managers = managers["managedFields"].as_array().unwrap().iter();
    assert!(managers.any(
        |it| it["manager"] == "furrow-cli" && it["fieldsV1"]["f:spec"]["f:suspend"].is_object()
    ));

    ns.workspace("broken", inline("variable \"unset\" {}", json!({})));
    user.furrow("reconcile w broken --wait")
        .exits(1)
        .says("w: InSync")
        .says("broken: InvalidConfiguration");
    user.furrow("reconcile broken").ok();
}

#[test]
fn reconcile_waits_for_an_upstream_too() {
    let (ns, user) = start("plugin-upstream");
    ns.workspace("app", inline(DATA, json!({"dependsOn": [{"name": "net"}]})));
    ns.until("app", "DependencyNotReady");
    user.furrow("reconcile app --wait --timeout 2s")
        .exits(1)
        .says("timed out")
        .says("Workspace net");
    let asked_before = ns.get("workspace", "app")["status"]["lastHandledReconcileAt"].take();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            ns.status("app", |it| it["lastHandledReconcileAt"] != asked_before);
            ns.workspace("net", inline(DATA, json!({})));
        });
        user.furrow("reconcile app --wait").ok().says("1 to add");
    });
}

#[test]
fn the_status_has_every_error_with_its_line_and_every_digit_of_an_output() {
    let (ns, user) = start("plugin-details");
    let digits = "123456789012345678901234567890";
    ns.workspace("w", inline(&format!("output n {{ value = [{digits}, 0.1, 7] }}"), json!({})));
    let applied = ns.ready("w");
    assert_eq!(applied["outputs"]["n"], json!([digits, 0.1, 7]));
    ns.edit(
        "w",
        inline("output a { value = var.absent }\nresource terraform_data b { odd = 1 }", json!({})),
    );
    let failed = ns.stalled("w");
    assert_says(
        &failed,
        "InvalidConfiguration",
        &["1 | output a { value = var.absent }", "\"odd\""],
    );
    let [tried, matched] =
        ["lastAttemptedRevision", "lastAppliedRevision"].map(|it| text(&failed[it]));
    user.furrow("list").ok().says(tried).omits(matched);
}

#[test]
fn logs_are_followed_to_the_end_of_an_apply() {
    let (ns, user) = start("plugin-logs");
    ns.grant(json!({"provisioners": ["local-exec"]}));
    let gate = Gate::default();
    ns.workspace("w", inline(&gate.resource(), json!({"apply": "Manual"})));
    ns.held("w");
    let mut following =
        user.plugin("logs w -f").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(following.stderr.take().unwrap()).lines();
    assert!(notes.any(|line| line.unwrap().contains("Waiting for the next apply")));
    user.furrow("approve w -y").ok();
    let (mut log, mut seen) = (BufReader::new(following.stdout.take().unwrap()), String::new());
    while !seen.contains("Running:") {
        assert_ne!(log.read_line(&mut seen).unwrap(), 0, "{seen}");
    }
    user.furrow("reconcile w --wait --timeout 1s").exits(1).says("timed out").says("Applying");
    gate.open();
    log.read_to_string(&mut seen).unwrap();
    assert!(following.wait().unwrap().success());
    assert_eq!(
        seen,
        user.furrow("logs w --run 1").text() + &user.furrow("logs w --run 2 -f").text()
    );
}

#[test]
fn drift_names_each_resource_and_its_repair() {
    let (ns, user) = start("plugin-drift");
    let moto = Stage::shared().moto;
    let hcl = r#"resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
      output "id" { value = aws_vpc.main.id }"#;
    ns.workspace("w", on_s3(hcl, "plugin-drift.tfstate", json!({})));
    let id = ns.ready("w")["outputs"]["id"].clone();
    assert_eq!(user.furrow("drift").text(), "No drift found.\n");
    moto.call(
        "ec2",
        "create_tags",
        json!({"Resources": [id], "Tags": [{"Key": "Owner", "Value": "me"}]}),
    );
    user.furrow("reconcile w --wait").ok().says("kubectl furrow approve w");
    let table = rows(&user.furrow("drift w"));
    assert!(
        table[1].starts_with("w aws_vpc.main Update Drifted") && table[1].contains("tags"),
        "{table:?}"
    );
    assert_eq!(user.furrow("drift -o json").json()[0]["resources"][0]["address"], "aws_vpc.main");
    user.furrow("diff w").exits(1).says(r#""me" -> null"#).says("Secret aws");
    user.furrow("state show w aws_vpc.main").ok().says("10.0.0.0/16");
    user.furrow("approve w -y --wait").ok().says("1 to change");
    user.furrow("suspend w").ok();
    user.furrow("drift").ok().says("No drift found").says("w is not being checked");
}

#[test]
fn sensitive_outputs_are_shown_only_when_asked_for() {
    let (ns, user) = start("plugin-outputs");
    let hcl = r#"
      output "list" { value = [1, "two"] }
      output "word" { value = "plain" }
      output "large" { value = format("%9000s", "end") }
      output "pin" {
        value     = "0451"
        sensitive = true
      }"#;
    ns.workspace("w", inline(hcl, json!({"outputs": {"configMapName": "out"}})));
    ns.ready("w");
    user.furrow("outputs w").ok().says("list = [1,\"two\"]\n").says(" end\"\n").omits("0451");
    assert_eq!(user.furrow("outputs w word").text(), "plain\n");
    assert_eq!(user.furrow("outputs w list -o json").json(), json!([1, "two"]));
    user.furrow("outputs w pin --show-sensitive").exits(1).says("spec.outputs.secretName");
    ns.edit("w", json!({"outputs": {"secretName": "out"}}));
    ns.ready("w");
    user.furrow("outputs w pin").exits(1).says("--show-sensitive").omits("0451");
    assert_eq!(user.furrow("outputs w --show-sensitive -o json").json()["pin"], "0451");
}

#[test]
fn replace_loses_no_request_and_withdraws_one_that_names_nothing() {
    let (ns, user) = start("plugin-replace");
    let handled = (0..100).map(|n| json!({"id": format!("old{n}"), "forceUnlock": "none"}));
    let names = ["a", "b", "c", "d"];
    ns.workspace(
        "w",
        inline(DATA, json!({"requests": Value::from_iter(handled), "vars": {"names": names}})),
    );
    let before = ns.ready("w")["outputs"]["ids"].clone();
    user.furrow("replace w not-an-address").exits(1).says("invalid value");
    user.furrow("replace w terraform_data.typo").exits(1).says("no instance").says("withdrawn");
    assert_eq!(ns.ready("w")["outputs"]["ids"], before);

    thread::scope(|scope| {
        for name in &names[..3] {
            let line = format!("replace w terraform_data.x[\"{name}\"]");
            scope.spawn(|| drop(user.furrow(line).ok().says("AwaitingApproval").text()));
        }
    });
    assert_eq!(ns.get("workspace", "w")["spec"]["requests"].as_array().unwrap().len(), 3);
    user.furrow("approve w -y --wait").ok().says("3 to add, 0 to change, 3 to destroy");
    let after = ns.ready("w")["outputs"]["ids"].clone();
    assert_eq!(names.map(|name| after[name] == before[name]), [false, false, false, true]);
}

#[test]
fn unlock_offers_the_lock_that_is_in_the_way() {
    let (ns, user) = start("plugin-unlock");
    let (moto, key) = (Stage::shared().moto, "plugin-unlock.tfstate");
    let info = json!({"ID": "dead-lock", "Who": "ann@laptop"}).to_string();
    let item = json!({"LockID": {"S": format!("{BUCKET}/{key}")}, "Info": {"S": info}});
    moto.call("dynamodb", "put_item", json!({"TableName": LOCK_TABLE, "Item": item}));
    ns.workspace("w", on_s3(DATA, key, json!({})));
    ns.until("w", "StateLocked");
    user.furrow("unlock w").exits(1).says("ann@laptop").says("Remove lock dead-lock?");
    user.furrow("unlock w another").exits(1).says("StateLocked");
    assert!(moto.lock(key).is_some());
    user.answering("y\n", "unlock w").ok().says("Applied");
    assert_eq!(moto.lock(key), None);
    user.furrow("unlock w -y").exits(1).says("names no lock");
}

#[test]
fn tree_draws_stacks_with_their_gaps_and_cycles() {
    let (ns, user) = start("plugin-tree");
    let after = |names: &[&str]| {
        let upstreams = names.iter().map(|name| json!({"name": name}));
        inline(DATA, json!({"dependsOn": Value::from_iter(upstreams)}))
    };
    ns.workspace("net", after(&[]));
    ns.workspace("db", inline(DATA, json!({"varsFrom": [{"workspaceRef": {"name": "net"}}]})));
    ns.workspace("web", after(&["db", "net"]));
    ns.workspace("orphan", after(&["absent"]));
    ns.workspace("egg", after(&["hen"]));
    ns.workspace("hen", after(&["egg"]));
    ns.ready("web");
    let drawn = user.furrow("tree").text();
    let width = drawn.find("READY").unwrap();
    let names = drawn
        .lines()
        .map(|line| line.chars().take(width).collect::<String>().trim_end().to_owned());
    insta::assert_snapshot!(names.collect::<Vec<_>>().join("\n"), @r"
    NAME
    absent
    └── orphan
    net
    ├── db
    │   └── web
    └── web (again)
    egg
    └── hen
        └── egg (cycle)
    ");
    assert!(rows(&user.furrow("tree orphan"))[1].starts_with("absent - NotFound"));
    let stack = user.furrow("tree db -o json").json();
    assert_eq!(stack.as_array().unwrap().len(), 3);
    assert_eq!(stack[2]["dependsOn"], json!(["plugin-tree/db", "plugin-tree/net"]));
    assert_eq!(stack[2]["ready"], true);
}

#[test]
fn kubectl_completes_commands_flags_and_names() {
    let (ns, user) = start("plugin-complete");
    ns.workspace("network", inline(DATA, json!({})));
    ns.workspace("web", inline(DATA, json!({})));
    let offers = |user: &User, line: &str| {
        let words: Vec<_> = ["__complete", "furrow"].into_iter().chain(line.split(' ')).collect();
        let answer = run(&mut user.command("kubectl", words)).text();
        Vec::from_iter(answer.lines().map(|it| it.split('\t').next().unwrap().to_owned())).join(" ")
    };
    assert_eq!(offers(&user, "app"), "approve :4");
    assert_eq!(offers(&user, "plan "), "network web :4");
    assert_eq!(offers(&user, "state show n"), "network :4");
    assert_eq!(offers(&user, "reconcile --wait web n"), "network :4");
    assert_eq!(offers(&user, "logs web --fo"), "--follow :4");
    assert_eq!(offers(&user, "list -o y"), "yaml :4");
    assert_eq!(offers(&user, "diff -f "), ":0");
    assert_eq!(offers(&user, "list -n plugin-comp"), "plugin-complete :4");
    assert_eq!(offers(&user, "list --context "), "bench :4");
    let elsewhere = User::of(Stage::shared().cluster.kubeconfig().into());
    assert_eq!(offers(&elsewhere, "approve -n plugin-complete w"), "web :4");
    user.furrow("completion zsh").ok().says("#compdef kubectl-furrow").says("unlock");
    user.furrow("completion bash").ok().says("complete -F");
}

#[test]
fn a_link_to_furrow_is_the_plugin_too() {
    let link = new_dir("bin").join("kubectl-furrow");
    std::os::unix::fs::symlink(tool("furrow"), &link).unwrap();
    let mut kubectl = command("kubectl");
    kubectl.env("PATH", link.parent().unwrap()).args(["furrow", "--version"]);
    run(&mut kubectl).ok().says(concat!("kubectl-furrow ", env!("CARGO_PKG_VERSION")));
}
