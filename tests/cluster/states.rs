//! Where a Workspace's state is, moving it, and not losing it.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

/// The name of the Secret that a `secret://` location names.
fn secret_of(status: &Value) -> &str {
    let location = text(&status["state"]["location"]);
    location.strip_prefix(&format!("secret://{OPERATOR_NAMESPACE}/")).unwrap()
}

#[test]
fn the_manifest_is_merged_over_the_backend_block() {
    let stage = Stage::shared();
    let ns = stage.namespace("merged");
    let block = r#"terraform {
      backend "s3" {
        bucket  = "from-block"
        key     = "from-block"
        profile = "laptop"
      }
    }"#;
    let more = json!({
        "source": {"inline": {"prod.hcl": "bucket = \"from-file\"\nkey = \"merged.tfstate\"\n"}},
        "credentials": {"secretRef": {"name": "aws"}},
        "backend": {"s3": {"bucket": BUCKET, "useLockfile": true}, "configFiles": ["prod.hcl"]},
    });
    ns.workspace("w", inline(&format!("{block}{DATA}"), more));
    assert_says(&ns.stalled("w"), "InvalidConfiguration", &["profile"]);
    ns.edit("w", json!({"backend": {"unset": ["profile"]}}));
    assert_eq!(ns.ready("w")["state"]["location"], "s3://state/merged.tfstate");
    assert_eq!(stage.moto.object("merged.tfstate.tflock"), None);

    let other = "terraform {\n  backend \"gcs\" { prefix = \"p\" }\n}";
    ns.workspace("overridden", on_s3(&format!("{other}{DATA}"), "overridden.tfstate", json!({})));
    assert_eq!(ns.ready("overridden")["state"]["location"], "s3://state/overridden.tfstate");
}

#[test]
fn a_state_moves_only_with_migrate_from() {
    let stage = Stage::shared();
    let (ns, own) =
        (stage.namespace("migrate"), Namespace::existing(&stage.cluster, OPERATOR_NAMESPACE));
    ns.workspace("w", inline(DATA, json!({"apply": "Auto"})));
    let first = ns.ready("w");
    let mut from = first["state"]["location"].clone();
    let moves = [
        (on_s3(DATA, "migrate.tfstate", json!({})), "migrate.tfstate"),
        (json!({"workspace": "prod"}), "env:/prod/migrate.tfstate"),
    ];
    for (edit, key) in moves {
        ns.edit("w", edit);
        let stalled = ns.stalled("w");
        assert_says(&stalled, "BackendChanged", &["migrateFrom", text(&from), key]);
        assert_eq!((&stalled["state"]["location"], stage.moto.object(key)), (&from, None));

        ns.edit("w", json!({"backend": {"migrateFrom": from}}));
        let moved = ns.ready("w");
        assert_eq!((reason(&moved), &moved["outputs"]), ("InSync", &first["outputs"]));
        assert_eq!(stage.moto.lock(key), None);
        assert_eq!(ns.reconcile("w")["state"], moved["state"], "it moves once");
        from = moved["state"]["location"].clone();
    }
    own.kubectl(["get", "secret", secret_of(&first)]).exits(1);
    assert!(stage.moto.object("migrate.tfstate").is_some(), "an original in S3 stays");

    ns.edit("w", json!({"backend": {"migrateFrom": from, "s3": null}, "workspace": "default"}));
    let back = ns.ready("w");
    assert_eq!((secret_of(&back), &back["outputs"]), (secret_of(&first), &first["outputs"]));
}

#[test]
fn migrate_from_overwrites_nothing_and_reaches_no_other_workspaces_secret() {
    let ns = Stage::shared().namespace("migrate-refused");
    let mut outputs = Vec::new();
    for key in ["refused-a", "refused-b"] {
        ns.workspace(key, on_s3(DATA, key, json!({})));
        outputs.push(ns.ready(key)["outputs"].take());
        ns.delete("workspace", key);
    }
    ns.workspace("neighbour", inline(DATA, json!({})));
    let theirs = ns.ready("neighbour")["state"]["location"].take();
    let moving = |from: &str, key| on_s3(DATA, key, json!({"backend": {"migrateFrom": from}}));
    for (spec, reason, part) in [
        (moving("s3://state/refused-a", "refused-b"), "StateConflict", "another state"),
        (moving("s3://state/typo", "refused-c"), "InvalidSpec", "no state at"),
        (moving(text(&theirs), "refused-c"), "InvalidSpec", "own Secret"),
    ] {
        ns.workspace("w", spec);
        assert_says(&ns.stalled("w"), reason, &[part]);
    }
    ns.workspace("w", moving("s3://state/refused-a", "refused-c"));
    assert_eq!(ns.ready("w")["outputs"], outputs[0]);
}

#[test]
fn a_state_that_vanishes_or_changes_lineage_stalls_and_can_be_restored() {
    let (stage, key) = (Stage::shared(), "restore.tfstate");
    let (ns, moto) = (stage.namespace("restore"), stage.moto);
    let object = json!({"Bucket": BUCKET, "Key": key});
    ns.workspace("w", on_s3(DATA, key, json!({"apply": "Auto", "drift": "Correct"})));
    let outputs = ns.ready("w")["outputs"].take();
    let swapped = r#"{"version":4,"terraform_version":"1.11.0","serial":1,"lineage":"other"}"#;
    let digest =
        json!({"TableName": LOCK_TABLE, "Key": {"LockID": {"S": format!("{BUCKET}/{key}-md5")}}});
    // A deleted state with its digest left behind, one without, and another in its place.
    for round in 0..3 {
        let version = moto.call("s3", "head_object", object.clone())["VersionId"].take();
        moto.call("s3", "delete_object", object.clone());
        if round > 0 {
            moto.call("dynamodb", "delete_item", digest.clone());
        }
        if round == 2 {
            moto.put_object(key, swapped);
        }
        let (left, stalled) = (moto.object(key), ns.reconcile("w"));
        let cause = if round == 2 { "lineage other" } else { "is gone" };
        assert_says(&stalled, "StateLost", &[cause, "restore", text(&version)]);
        assert!(has_condition(&stalled, "Stalled", "True"));
        assert_eq!(moto.object(key), left);

        let request =
            |version| json!({"requests": [{"id": format!("r{round}"), "restore": version}]});
        ns.edit("w", request(json!("no-such-version")));
        assert_says(&ns.stalled("w"), "InvalidRequest", &["no-such-version"]);
        ns.edit("w", request(version));
        let restored = ns.ready("w");
        assert_eq!((reason(&restored), &restored["outputs"]), ("InSync", &outputs));
    }
}

#[test]
fn the_default_secret_outlives_its_workspace_until_it_is_empty() {
    let stage = Stage::shared();
    let (ns, own) =
        (stage.namespace("embedded"), Namespace::existing(&stage.cluster, OPERATOR_NAMESPACE));
    ns.workspace("w", inline(DATA, json!({})));
    let first = ns.ready("w");
    let record = format!("furrow-record-{}", text(&ns.get("workspace", "w")["metadata"]["uid"]));
    own.kubectl("get secrets").says(&record);
    ns.delete("workspace", "w");
    own.kubectl("get secrets").omits(&record);
    assert_eq!(own.get("secret", secret_of(&first))["metadata"]["ownerReferences"], Value::Null);

    let suffix = secret_of(&first).strip_prefix("tfstate-default-").unwrap();
    let cli = Scratch::with_main(&format!(
        r#"terraform {{
          backend "kubernetes" {{
            namespace     = "{OPERATOR_NAMESPACE}"
            secret_suffix = "{suffix}"
            config_path   = {:?}
          }}
        }}{DATA}"#,
        stage.cluster.kubeconfig()
    ));
    cli.tofu("init").ok();
    cli.tofu("plan -detailed-exitcode").exits(0);

    ns.workspace("w", inline(DATA, json!({"deletionPolicy": "Destroy"})));
    assert_eq!(ns.ready("w")["outputs"], first["outputs"]);
    ns.delete("workspace", "w");
    own.kubectl(["get", "secret", secret_of(&first)]).exits(1);
}

#[test]
fn a_state_too_large_for_a_secret_is_foreseen() {
    let ns = Stage::shared().namespace("large");
    let hcl = r#"resource "terraform_data" "x" {
      count = 20
      input = join("", [for n in range(1000) : base64sha512("${count.index}/${n}")])
    }"#;
    ns.workspace("w", inline(hcl, json!({})));
    let stalled = ns.stalled("w");
    assert_says(&stalled, "StateTooLarge", &["spec.backend.s3"]);
    assert!(!ns.event_reasons("w").contains(&"Applying".into()));
}

/// A way to the emulator that can be cut. While it is open, it holds its connections.
#[derive(Clone)]
struct Line(Arc<Mutex<Option<Vec<TcpStream>>>>);

impl Line {
    fn to(moto: &Moto) -> (Self, String) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (line, target) =
            (Self(Arc::new(Mutex::new(Some(Vec::new())))), moto.url().replace("http://", ""));
        let shared = line.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let mut open = shared.0.lock().unwrap();
                let Some(open) = open.as_mut() else { continue };
                let server = TcpStream::connect(&target).unwrap();
                for pair in [[&client, &server], [&server, &client]] {
                    let [mut from, mut to] = pair.map(|stream| stream.try_clone().unwrap());
                    thread::spawn(move || {
                        (std::io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write))
                    });
                }
                open.push(client);
            }
        });
        (line, url)
    }

    fn set_open(&self, open: bool) {
        let before = std::mem::replace(&mut *self.0.lock().unwrap(), open.then(Vec::new));
        before.into_iter().flatten().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }
}

#[test]
fn a_state_that_cannot_be_stored_is_parked_and_stored_later() {
    let (stage, key, gate) = (Stage::shared(), "parked.tfstate", Gate::default());
    let (ns, own) =
        (stage.namespace("parked"), Namespace::existing(&stage.cluster, OPERATOR_NAMESPACE));
    let (line, url) = Line::to(stage.moto);
    ns.grant(json!({"provisioners": true}));
    let block = "terraform {\n  backend \"s3\" { max_retries = 1 }\n}\n";
    let env = json!([{"name": "AWS_ENDPOINT_URL", "value": url}]);
    ns.workspace("w", on_s3(&format!("{block}{}", gate.resource()), key, json!({"env": env})));
    gate.wait_until_reached();
    line.set_open(false);
    gate.open();
    let parked = format!("furrow-parked-{}", text(&ns.get("workspace", "w")["metadata"]["uid"]));
    assert_says(&ns.retrying("w"), "StateNotSaved", &[&parked]);
    own.kubectl("get secrets").says(&parked);
    assert!(stage.moto.lock(key).is_some());

    line.set_open(true);
    let status = ns.reconcile("w");
    assert_eq!((reason(&status), &status["state"]["resources"]), ("InSync", &json!(1)));
    assert_eq!(stage.moto.lock(key), None);
    own.kubectl("get secrets").omits(&parked);
}

#[test]
fn a_state_that_outgrows_its_secret_during_the_apply_is_parked_and_can_be_moved() {
    let (ns, key) = (Stage::shared().namespace("outgrown"), "outgrown.tfstate");
    let hcl = format!("{DATA}resource \"random_bytes\" \"large\" {{ length = 700000 }}");
    ns.workspace("w", inline(&hcl, json!({})));
    let stalled = ns.stalled("w");
    assert_says(&stalled, "StateTooLarge", &["furrow-parked-", "migrateFrom"]);
    let backend = json!({"backend": {"migrateFrom": stalled["state"]["location"]}});
    ns.workspace("w", on_s3(&hcl, key, backend));
    let moved = ns.ready("w");
    assert_eq!((reason(&moved), &moved["state"]["resources"]), ("InSync", &json!(2)));
    assert_eq!(Moto::shared().lock(key), None);
}
