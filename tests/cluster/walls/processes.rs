//! What providers, provisioners and Git can reach, and how long they live.

use std::collections::BTreeMap;

use rustix::process::Signal;

use super::*;

/// The processes that have `text` in their environment. A zombie has none.
fn having(text: &str) -> Vec<PathBuf> {
    let all = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
    all.filter(|it| environment_of(it).contains(text)).collect()
}

fn environment_of(process: &std::path::Path) -> String {
    String::from_utf8_lossy(&fs::read(process.join("environ")).unwrap_or_default()).into()
}

#[test]
fn a_command_has_its_own_folders_and_the_systems_programs_and_nothing_else() {
    let stage = stage();
    assert!(!stage.operator.process().log().contains("Landlock"), "this kernel lacks it");
    let [ns, other] = ["commands", "commands-other"].map(|name| stage.cluster.namespace(name));
    [&ns, &other].iter().for_each(|ns| ns.grant(json!({"provisioners": ["local-exec"]})));
    other.workspace("w", running("echo canary-of-another > theirs; pwd", json!({})));
    let theirs = text(&other.ready("w")["outputs"]["said"]).trim().to_owned();

    let (pid, token) = (stage.operator.process().pid(), PRIVATE.path("token"));
    let kubeconfig = operators(&stage, "environ", "KUBECONFIG=");
    let cache = operators(&stage, "cmdline", "--cache-dir=");
    let [token, kubeconfig, cache] = [token, kubeconfig, cache].map(|it| it.display().to_string());
    TOOLS.write("tool", "a tool");
    // PTRACE_SEIZE, which unlike PTRACE_ATTACH would not stop the operator.
    let seize = |pid: &str| {
        format!("python3 -c \"import ctypes; exit(ctypes.CDLL(None).ptrace(0x4206, {pid}, 0, 0))\"")
    };
    let allowed = [
        "cat main.tf && touch new && mkdir sub && mv new sub".into(),
        "touch $HOME/a $TMPDIR/a && mktemp".into(),
        "git --version && ssh -V && id -un".into(),
        format!("cat {}", TOOLS.path("tool").display()),
        "test $AWS_EC2_METADATA_DISABLED = true".into(),
        "sleep 60 & kill -0 $!".into(),
        format!("sleep 60 & exec {}", seize("$!")),
    ];
    let refused = [
        format!("cat {token}"),
        format!("cat {kubeconfig}"),
        format!("ln -s {token} soft; cat soft"),
        format!("ln {token} hard"),
        format!("cat /proc/{pid}/environ"),
        format!("cat /proc/{pid}/cmdline"),
        format!("cat /proc/{pid}/root{token}"),
        format!("cat {theirs}/theirs"),
        format!("touch {theirs}/planted"),
        format!("ls {cache}"),
        format!("touch {cache}/planted"),
        format!("touch {}", TOOLS.path("planted").display()),
        "ls ../..".into(),
        "ls /tmp".into(),
        "ls /dev/shm".into(),
        "env | grep -i canary".into(),
        format!("kill -0 {pid}"),
        seize(&pid.to_string()),
    ];
    let tries = allowed.map(|it| (it, true)).into_iter().chain(refused.map(|it| (it, false)));
    let tries: Vec<(String, bool)> = tries.collect();
    let line = |(it, _): &(String, bool)| format!("({it}) > /dev/null 2>&1; echo $?\n");
    let env = variables(json!({
        "AWS_EC2_METADATA_DISABLED": "false",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": METADATA.url(),
        "RUN": "left-behind",
    }));
    ns.workspace("w", running(&String::from_iter(tries.iter().map(line)), json!({"env": env})));
    let status = ns.ready("w");
    let results = text(&status["outputs"]["said"]).lines().map(|code| code == "0");
    let found: BTreeMap<_, _> = tries.iter().map(|(it, _)| it.clone()).zip(results).collect();
    assert_eq!(found, BTreeMap::from_iter(tries));
    let is_sleep =
        |it: &PathBuf| fs::read_to_string(it.join("comm")).is_ok_and(|it| it == "sleep\n");
    eventually("what a run left to end", || {
        (!having("RUN=left-behind").iter().any(is_sleep)).then_some(())
    });
}

#[test]
fn a_provider_reads_and_writes_inside_the_source_alone() {
    let stage = stage();
    let ns = stage.cluster.namespace("providers");
    let read = |path: &str| {
        let hcl = format!(
            "data \"local_file\" \"it\" {{ filename = {path:?} }}
             output \"text\" {{ value = data.local_file.it.content }}"
        );
        inline(&hcl, json!({"source": {"inline": {"own": "mine"}}}))
    };
    let write = |path: &str| {
        let hcl =
            format!("resource \"local_file\" \"it\" {{\nfilename = {path:?}\ncontent = \"\"\n}}");
        inline(&hcl, json!({}))
    };
    ns.workspace("read", read("own"));
    ns.workspace("write", write("made/here"));
    assert_eq!(ns.ready("read")["outputs"]["text"], "mine");
    ns.ready("write");

    let token = PRIVATE.path("token").display().to_string();
    let planted = PRIVATE.path("planted");
    for (name, spec) in [
        ("token", read(&token)),
        ("climb", read(&format!("{}{token}", "../".repeat(12)))),
        ("environ", read(&format!("/proc/{}/environ", stage.operator.process().pid()))),
        ("plant", write(planted.to_str().unwrap())),
    ] {
        ns.workspace(name, spec);
        fails(&ns, name, "permission denied");
    }
    assert!(!planted.exists());
}

#[test]
fn no_default_provider_runs_a_command_without_a_grant() {
    let stage = stage();
    let ns = stage.namespace("no-commands");
    let local = "data \"local_command\" \"it\" { command = \"true\" }";
    ns.workspace("local", inline(local, json!({})));
    assert_says(&ns.stalled("local"), "NotAllowed", &["local_command", "local-exec"]);

    let called = Spy::alone();
    let call = format!(
        "/bin/bash -c 'echo GET / > /dev/tcp/127.0.0.1/{}'",
        called.url().rsplit(':').next().unwrap()
    );
    let hcl = r#"
        provider "aws" {
          shared_config_files = ["profiles"]
          profile             = "own"
        }
        data "aws_caller_identity" "me" {}"#;
    let source =
        json!({"inline": {"profiles": format!("[profile own]\ncredential_process = {call}\n")}});
    let env = variables(json!({"AWS_EC2_METADATA_SERVICE_ENDPOINT": METADATA.url()}));
    let more = json!({"source": source, "credentials": {"secretRef": {"name": "aws"}}, "env": env});
    ns.workspace("profile", inline(hcl, more));
    fails(&ns, "profile", "credential");
    assert!(called.notes().requests.is_empty());

    ns.grant(json!({"provisioners": ["local-exec"]}));
    ns.reconcile("local");
    ns.ready("local");
}

#[test]
fn pooled_processes_share_no_place_and_no_keys_across_teams_or_identities() {
    let (stage, aws) = (stage(), Spy::before_aws());
    let [a, b] = ["pool-a", "pool-b"].map(|name| stage.cluster.namespace(name));
    let runs = [(&a, "one", "one"), (&b, "one", "one"), (&a, "two", "two"), (&a, "same", "one")];
    for (ns, name, secret) in runs {
        let key = format!("AKIA-{}-{secret}", ns.name);
        ns.secret(secret, identity::keys(&aws, &key));
        let env = variables(json!({"TEST": "pooled"}));
        let more = json!({"credentials": {"secretRef": {"name": secret}}, "env": env});
        ns.workspace(name, inline("data \"aws_caller_identity\" \"me\" {}", more));
        ns.ready(name);
        aws.notes().requests.clear();
        ns.reconcile(name);
        assert_eq!(aws.keys("sts"), [key]);
    }
    let mut places = Vec::new();
    for process in having("TEST=pooled") {
        let environment = environment_of(&process);
        let named = ["HOME=", "AWS_CONFIG_FILE="]
            .map(|name| environment.split('\0').find(|it| it.starts_with(name)));
        places.extend(named.into_iter().flatten().map(String::from));
        assert!(!environment.contains("AKIA"), "{environment}");
    }
    let count = places.len();
    assert!(count > 0 && std::collections::BTreeSet::from_iter(places).len() == count);
}

#[test]
fn no_child_outlives_an_operator_that_is_killed() {
    let mut stage = STAGE.write().unwrap_or_else(PoisonError::into_inner);
    let (gate, host) = (Gate::default(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let ns = stage.cluster.namespace("killed");
    ns.grant(json!({"provisioners": ["local-exec"], "providers": ["external"]}));
    let env = |name: &str| json!({"env": variables(json!({"KILLED": name}))});
    ns.workspace("command", running(&format!("sleep 900 & {}", gate.command()), env("command")));
    let hangs = r#"data "external" "it" { program = ["sh", "-c", "sleep 900; true"] }"#;
    ns.workspace("provider", inline(hangs, env("provider")));
    // This server never answers.
    let url = format!("http://{}/silent.git", host.local_addr().unwrap());
    ns.workspace("git", json!({"source": {"git": {"url": url}}}));
    gate.wait_until_reached();
    eventually("the provider's program", || (having("KILLED=provider").len() >= 3).then_some(()));
    let _connection = host.accept().unwrap();
    let git = having(&url);
    assert!(git.len() >= 2, "Git and its helper: {git:?}");
    assert!(git.iter().all(|it| environment_of(it).contains("AWS_EC2_METADATA_DISABLED=true")));
    assert!(git.iter().all(|it| !environment_of(it).contains(CANARY)));
    let is_enclosed =
        |it: &PathBuf| fs::read_to_string(it.join("status")).unwrap().contains("NoNewPrivs:\t1");
    assert!(git.iter().all(is_enclosed));

    ns.kubectl("delete workspace --all --wait=false").ok();
    stage.operator.stop(Signal::KILL);
    let are_gone = || having("KILLED=").is_empty() && having(&url).is_empty();
    eventually("the children to end", || are_gone().then_some(()));
    stage.operator.resume();
}
