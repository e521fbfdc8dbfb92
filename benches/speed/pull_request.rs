//! How long a pull request waits for its comment, in a repository of 200 roots on a real Gitea.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::check::NETWORK;
use crate::support::forges::{Gitea, Project};
use crate::support::{DEADLINE, Moto, Namespace, Scratch, Stage, has_condition, metric};
use crate::{measure, target};

const ROOTS: usize = 200;
/// The first roots call the shared module. Each of the others has one `terraform_data`.
const SHARING: usize = 50;
const MODULE: &str = "modules/network/main.tf";
const LONGEST_WAIT: Duration = Duration::from_mins(20);

pub fn run() -> bool {
    println!("\nPull requests to a repository of {ROOTS} roots, {SHARING} of which share a module");
    let (stage, gitea) = (Stage::start(json!({})), Gitea::start());
    let (ns, project) = (stage.namespace("monorepo"), gitea.project("infra"));
    let mut files = Vec::from_iter((0..ROOTS).map(root));
    files.push((MODULE.into(), NETWORK.into()));
    project.push(&Vec::from_iter(files.iter().map(|(path, text)| (&**path, &**text))));
    manage(&stage, &ns, &project);

    let plans = || metric(&stage.operator.metrics(), "furrow_pull_request_plans_total");
    let time = |branch: &str, files: &[(&str, &str)]| {
        let before = plans();
        let number = project.open(branch, files);
        let opened = Instant::now();
        let comment = until(Duration::from_millis(50), || project.comments(number).pop());
        (opened.elapsed(), plans() - before, comment)
    };
    let edited = NETWORK.replace("platform", "network");
    let (furrow, count, comment) = time("shared", &[(MODULE, &edited)]);
    assert!(
        comment.contains(&format!("{SHARING} Workspaces: 0 to add, {SHARING} to change")),
        "{comment}"
    );
    let (path, text) = root(0);
    let more = text + "resource \"aws_sqs_queue\" \"jobs\" {}\n";
    let (alone, count_alone, _) = time("one", &[(&path, &more)]);

    let laptop = Scratch::new().on(stage.moto);
    files.iter().for_each(|(path, text)| _ = laptop.write(path, text));
    laptop.write(MODULE, edited);
    let plan = |n| {
        let tofu = |args: &str| format!("-chdir=live/w{n} {args}");
        laptop.tofu(tofu("init").as_str()).ok();
        let plan = laptop.command("tofu", tofu("plan -no-color -lock=false").as_str());
        measure::command(plan, "1 to change", DEADLINE).wall
    };
    let tofu: Duration = (0..SHARING).map(plan).sum();
    let times = tofu.div_duration_f64(furrow);
    let shared = format!(
        "the comment on the module came after {furrow:.1?} and {count} plans, {times:.1} times sooner \
         than the {tofu:.0?} of tofu plan (at least 20)"
    );
    target(&shared, times >= 20.)
        & target(
            &format!(
                "a change to one root had {count_alone} plan and its comment after {alone:.1?} (one)"
            ),
            count_alone == 1.,
        )
}

fn root(n: usize) -> (String, String) {
    let hcl = match n < SHARING {
        true => "module \"network\" { source = \"../../modules/network\" }\n",
        false => "resource \"terraform_data\" \"it\" {}\n",
    };
    (format!("live/w{n}/main.tf"), Moto::backend_block(&format!("pull-request/w{n}")) + hcl)
}

/// Creates the Repository, and waits until every root is applied and the operator is idle.
fn manage(stage: &Stage, ns: &Namespace, project: &Project) {
    let secret = |name| json!({"secretRef": {"name": name}});
    let mut reader = stage.moto.credentials();
    reader.insert("AWS_ACCESS_KEY_ID".into(), "reader".into());
    ns.secret("reader", json!(reader));
    ns.secret("forge", json!({"token": project.token}));
    project.add_webhook(
        &format!("http://{}/hooks/monorepo/infra", stage.operator.address()),
        &project.token,
    );
    let spec = json!({
        "git": {"url": project.git_url, "ref": "main"},
        "workspaces": [{"paths": ["live/*"], "template": {"credentials": secret("aws"), "interval": "24h"}}],
        "webhook": secret("forge"),
        "pullRequests": {"forge": "Gitea", "secretRef": {"name": "forge"}, "credentials": secret("reader")},
    });
    ns.apply(json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "Repository", "metadata": {"name": "infra"}, "spec": spec}));
    until(Duration::from_secs(3), || {
        let all = ns.kubectl("get workspaces -o json").json();
        let ready = all["items"]
            .as_array()?
            .iter()
            .filter(|it| has_condition(&it["status"], "Ready", "True"));
        (ready.count() == ROOTS).then_some(())
    });
    sleep(Duration::from_secs(10));
}

fn until<T>(pause: Duration, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < LONGEST_WAIT, "the operator has not come to an end");
        sleep(pause);
    }
}
