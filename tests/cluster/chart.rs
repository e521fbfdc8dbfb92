//! What the chart renders, and how it installs. Every other test here runs on its installation.

use std::fs;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

pub fn render(values: &str) -> Outcome {
    run(command("helm").args(["template", "furrow", "--set", values]).arg(chart()))
}

/// The objects of one kind that the chart renders.
pub fn rendered(values: &str, kind: &str) -> Vec<Value> {
    let yaml = render(values).text();
    let all = serde_yaml::Deserializer::from_str(&yaml).map(|it| Value::deserialize(it).unwrap());
    all.filter(|object| object["kind"] == kind).collect()
}

#[test]
fn the_chart_has_the_current_definitions() {
    let read = |path| fs::read(repository(path)).unwrap();
    assert!(
        read("charts/furrow/files/crds.yaml") == read("crds/furrow.dev.yaml"),
        "run ./dev crds"
    );
    assert_eq!(rendered("crds.install=true", "CustomResourceDefinition").len(), 7);
    render("crds.install=false").ok().omits("CustomResourceDefinition");
}

#[test]
fn values_become_flags() {
    render("defaultPolicy.provisioners=false").ok().omits("--grant").omits("--default-bucket");
    render("defaultPolicy.provisioners=true")
        .says("--grant-provisioners=local-exec,remote-exec,file");
    render("defaultPolicy.provisioners={file}").says("--grant-provisioners=file\n");
    render("defaultPolicy.providers={acme/*,http}").says("--grant-providers=acme/*,http");
    render("defaultPolicy.operatorIdentity=true").says("--grant-operator-identity");
    render("defaultPolicy.sourceHosts={a,b}").says("--source-hosts=a,b");
    render("terminationGracePeriodSeconds=60,planTimeout=5m,applyTimeout=1h30m")
        .says("--grace-period=60s")
        .says("--plan-timeout=5m")
        .says("--apply-timeout=1h30m");
    render("sandbox.readable={/a,/b}").says("--sandbox-read=/a,/b");
    render("defaultBucket.name=b,defaultBucket.region=r,defaultBucket.dynamodbTable=t")
        .says("--default-bucket=b")
        .says("--default-bucket-region=r")
        .says("--default-bucket-table=t");
}

#[test]
fn guardrails_have_their_values_and_do_without_them() {
    // `helm upgrade --reuse-values` brings none of these keys.
    render("planPolicies=null,approvals=null,archiveBucket=null")
        .says("--admission-policy=furrow-approvals.default")
        .omits("--plan-policies")
        .omits("--archive");
    render("approvals.admissionPolicy=false")
        .ok()
        .omits("kind: ValidatingAdmission")
        .omits("--admission");
    render("watchNamespaces={a},approvals.admissionPolicy=true").says("kind: ValidatingAdmission");
    render("archiveBucket.name=b,archiveBucket.region=r,archiveBucket.prefix=p")
        .says("--archive-bucket=b")
        .says("--archive-bucket-region=r")
        .says("--archive-prefix=p");
    render("archiveBucket.prefix=p").exits(1).says("archiveBucket.name");
    render("planPolicies.prod.approval.minimum=2").exits(1).says("approval");
}

#[test]
fn the_pods_requests_follow_from_the_budgets_unless_they_are_set() {
    for (values, memory, storage) in [
        ("replicas=1", json!("3072Mi"), json!("10240Mi")),
        ("budgets=null,resources=null", json!("3072Mi"), json!("10240Mi")),
        ("budgets.providerMemory=4Gi,budgets.cache=512Mi", json!("5632Mi"), json!("2560Mi")),
        (
            "cache.persistence.enabled=true,resources.requests.memory=1Gi",
            json!("1Gi"),
            json!("1024Mi"),
        ),
        ("resources.limits.memory=2Gi", Value::Null, json!("10240Mi")),
    ] {
        let pod = rendered(values, "Deployment")[0]["spec"]["template"]["spec"].take();
        let requests = &pod["containers"][0]["resources"]["requests"];
        assert_eq!(
            (&requests["memory"], &requests["ephemeral-storage"]),
            (&memory, &storage),
            "{values}"
        );
    }
    render("budgets.runMemory=2Gi").says("--run-memory=2048Mi").omits("--max-providers");
    render("maxProviders=12").says("--max-providers=12");
}

#[test]
fn a_proxy_spares_the_cluster_and_a_given_variable_wins() {
    let values = "proxy.https=http://p:3128,proxy.noProxy={.corp},env[0].name=HOME,env[0].value=/h";
    let pod = rendered(values, "Deployment")[0]["spec"]["template"]["spec"].take();
    let values_of = |name| -> Vec<&str> {
        let env = pod["containers"][0]["env"].as_array().unwrap().iter();
        env.filter(|it| it["name"] == name).map(|it| text(&it["value"])).collect()
    };
    assert_eq!(values_of("HOME"), ["/h"]);
    assert_eq!([values_of("HTTPS_PROXY"), values_of("https_proxy")], [["http://p:3128"]; 2]);
    assert!(values_of("HTTP_PROXY").is_empty());
    let exempt = Vec::from_iter(values_of("NO_PROXY")[0].split(','));
    assert!(exempt.contains(&".corp") && exempt.contains(&".svc"), "{exempt:?}");
}

#[test]
fn a_mistake_in_the_values_is_refused() {
    for (values, part) in [
        ("defaultPolicy.provisioners={chef}", "local-exec"),
        ("defaultBucket.bucket=b", "bucket"),
        ("defaultBucket.region=r", "defaultBucket.name"),
        ("maxProviders=0", "maxProviders"),
        ("watchNamespace={a}", "watchNamespace"),
        ("watchNamespaces={Shop}", "watchNamespaces"),
        ("logFormat=yaml", "json"),
        ("providerMirror.url=http://plain", "https"),
        ("cache.persistence.enabled=true,replicas=2", "one replica"),
        ("caBundle.configMapName=a,caBundle.secretName=a", "not both"),
        ("driftQueue.url=https://q/main,shards={b}", "one queue for each"),
        ("driftQueue.url=https://q/a,shards={b},driftQueue.shards.b=https://q/a", "must not share"),
        ("metrics.alerts.enabled=true,metrics.alerts.disabled={Typo}", "FurrowDown"),
    ] {
        render(values).exits(1).says(part);
    }
}

#[test]
fn each_shard_reads_its_own_drift_queue() {
    let values = "driftQueue.url=https://q/main,shards={b},driftQueue.shards.b=https://q/b";
    let queues = rendered(values, "Deployment").into_iter().map(|it| {
        let args = it["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
        args.iter().filter_map(|it| it.as_str()?.strip_prefix("--drift-queue=")).collect::<String>()
    });
    assert_eq!(Vec::from_iter(queues), ["https://q/main", "https://q/b"]);
    render("driftQueue=null").ok().omits("--drift-queue=");
}

#[test]
fn chosen_namespaces_get_roles_only() {
    let values = "watchNamespaces={a,b,a}";
    render(values).says("--watch-namespaces=a,b\n").omits("ClusterRole");
    let roles = rendered(values, "Role");
    let places = Vec::from_iter(roles.iter().map(|role| text(&role["metadata"]["namespace"])));
    assert_eq!(places, ["default", "a", "b"]);
}

#[test]
fn those_who_view_or_edit_a_namespace_do_so_with_its_workspaces() {
    let stage = Stage::shared();
    stage.cluster.start_controllers();
    let ns = stage.namespace("user-roles");
    let can = |role, what| ns.kubectl(format!("auth can-i {what} --as={role}")).code == Some(0);
    for role in ["view", "edit"] {
        ns.kubectl(format!("create rolebinding {role} --clusterrole={role} --user={role}")).ok();
        eventually("roles to be aggregated", || can(role, "list workspaces").then_some(()));
    }
    eventually("roles to be aggregated", || can("edit", "patch workspaces").then_some(()));
    assert!(!can("view", "patch workspaces"));
    assert!(!can("edit", "patch workspaces --subresource=status"));
    assert!(!can("edit", "create workspacepolicies") && !can("edit", "create planpolicies"));
    assert!(can("edit", "create notifications") && can("view", "list approvals"));
    assert!(!can("edit", "create approvals"));
}

/// `./dev package` runs this with what it installed.
#[test]
fn an_installation_runs_an_example_and_has_the_plugin() {
    let stage = Stage::shared();
    let ns = stage.namespace("installation");
    let example = fs::read_to_string(repository("examples/two-regions.yaml")).unwrap();
    // Another test runs the same example, in the same bucket.
    ns.apply(example.replace("two-regions", "installed"));
    assert!(ns.ready("installed")["outputs"]["vpc_ids"]["primary"].is_string());
    let mut kubectl = stage.cluster.command("kubectl", "furrow list -n installation");
    run(kubectl.env("PATH", tool("furrow").parent().unwrap())).ok().says("installed");
}

#[test]
fn definitions_are_upgraded_shared_and_never_removed() {
    let cluster = Cluster::start();
    let helm = |args: &str| run(cluster.command("helm", args).arg(chart()));
    let short_names =
        || cluster.kubectl("get crd workspaces.furrow.dev -o jsonpath={.spec.names.shortNames}");

    // An older chart, whose definition differs in a way that is easy to see.
    let old = new_dir("chart");
    run(std::process::Command::new("cp").arg("-r").args([&repository("charts/furrow"), &old])).ok();
    let file = old.join("furrow/files/crds.yaml");
    let (plural, current) = ("    plural: workspaces\n", fs::read_to_string(&file).unwrap());
    fs::write(&file, current.replace(plural, &format!("{plural}    shortNames: [old]\n"))).unwrap();
    run(cluster.command("helm", "install first").arg(old.join("furrow"))).ok();
    short_names().says("old");
    cluster.kubectl("wait --for=condition=Established crd --all --timeout=5m").ok();
    let ns = cluster.namespace("team");
    ns.workspace("w", inline(DATA, json!({})));

    helm("install second -n team --set watchNamespaces={team}").ok().says("NOT upgraded");
    short_names().says("old");
    helm("upgrade first").ok().omits("NOT upgraded");
    short_names().ok().omits("old");
    run(&mut cluster.command("helm", "uninstall first")).ok();
    ns.get("workspace", "w");

    // Definitions that kubectl applied stand in no release's way, and one can take them over.
    cluster.kubectl("delete crd --all").ok();
    run(cluster.command("kubectl", "apply -f").arg(&file)).ok();
    helm("install third").ok().says("crds.adopt=true --take-ownership --force-conflicts");
    helm("upgrade third --set crds.adopt=true --take-ownership --force-conflicts").ok();
    helm("upgrade third --reset-values").ok().omits("NOT upgraded");

    // The API server takes every object that the chart can make without Prometheus's definitions.
    let options = "cache.persistence.enabled=true,metrics.dashboard.enabled=true,\
                   caBundle.secretName=ca,providerMirror.url=https://127.0.0.1/,\
                   proxy.http=http://127.0.0.1:9,serviceAccount.name=mine,podLabels.team=a,\
                   extraVolumes[0].name=more,extraVolumes[0].configMap.name=more,\
                   extraVolumeMounts[0].name=more,extraVolumeMounts[0].mountPath=/more,\
                   serviceAccount.annotations.eks\\.amazonaws\\.com/role-arn=arn:role";
    helm(&format!("upgrade third --set {options}")).ok();
    cluster.kubectl("get serviceaccount mine -o yaml").says("eks.amazonaws.com/role-arn: arn:role");
    cluster.kubectl("get pvc,pdb,service third-furrow").ok();
}
