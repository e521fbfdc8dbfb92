//! What the operator itself reads and writes for a Workspace.

use super::*;

const OUTSIDE: &str = "outside the source";

fn remote_state(backend: &str, config: Value) -> String {
    format!(
        "data \"terraform_remote_state\" \"it\" {{\nbackend = {backend:?}\nconfig = {config}\n}}
         output \"a\" {{ value = data.terraform_remote_state.it.outputs.a }}"
    )
}

fn value(expression: &str) -> String {
    format!("output \"a\" {{ value = {expression} }}")
}

#[test]
fn no_path_and_no_link_leads_the_operator_out_of_the_source() {
    let stage = stage();
    let ns = stage.namespace("files");
    ns.grant(json!({"provisioners": true}));
    // A command leaves links behind, which stay for the next runs: `out` to the operator's files,
    // and `in` to harmless twins of them.
    let script = format!("ln -s {} out; ln -s own in; mkfifo pipe", PRIVATE.dir().display());
    let mut spec = running(&script, json!({"apply": "Auto"}));
    for name in ["token", "state", "module/main.tf", "values"] {
        let twin = PRIVATE.read(name).replace(CANARY, "own").replace(" ?", "");
        spec["source"]["inline"][format!("own/{name}")] = twin.into();
    }
    ns.workspace("w", spec);
    ns.ready("w");

    let attempt = |hcl: String, files: Value| {
        ns.edit("w", json!({"source": {"inline": {"main.tf": hcl}}, "varFiles": files}));
        ns.reconcile("w")
    };
    let reading = |dir: &str| {
        let module = format!("module \"m\" {{ source = \"./{dir}/module\" }}\n");
        [
            value(&format!("file(\"{dir}/token\")")),
            value(&format!("filesha256(\"{dir}/token\")")),
            value(&format!("templatefile(\"{dir}/token\", {{}})")),
            value(&format!("fileset(\"{dir}\", \"*\")")),
            module + &value("module.m.a"),
            remote_state("local", json!({"path": format!("{dir}/state")})),
        ]
    };
    for hcl in reading("in") {
        let status = attempt(hcl, json!(null));
        assert!(has_condition(&status, "Ready", "True"), "{status:#}");
    }
    let refused = |status: Value, saying: &str| {
        let is_silent = !status.to_string().contains("canary-");
        assert!(message(&status).contains(saying) && is_silent, "{status:#}");
    };
    let climb = format!("{}{}", [".."; 12].join("/"), PRIVATE.dir().display());
    for hcl in reading("out").into_iter().chain(reading(&climb)) {
        refused(attempt(hcl, json!(null)), OUTSIDE);
    }
    let echo = format!("variable \"text\" {{}}\n{}", value("var.text"));
    assert_eq!(attempt(echo.clone(), json!(["in/values"]))["outputs"]["a"], "own-in-values");
    refused(attempt(echo.clone(), json!(["out/values"])), OUTSIDE);
    refused(attempt(echo, json!(["pipe"])), "not a regular file");

    let upload = r#"resource "terraform_data" "up" {
      connection { host = "127.0.0.1" }
      provisioner "file" {
        source      = "out/token"
        destination = "token"
      }
    }"#;
    let port = format!("connection {{\nport = {}\nhost = \"127.0.0.1\"\n}}", free_port());
    let upload = upload.replace(r#"connection { host = "127.0.0.1" }"#, &port);
    refused(attempt(upload, json!(null)), OUTSIDE);
    ns.delete("workspace", "w");
}

#[test]
fn a_link_left_by_a_command_does_not_steer_the_next_run() {
    let (stage, site, victim) = (stage(), Site::start(), Scratch::new());
    let ns = stage.cluster.namespace("planted");
    ns.grant(json!({"provisioners": ["local-exec"]}));
    site.put("/m.zip", zip(&[("main.tf", "")]));
    let module = format!("module \"m\" {{ source = {:?} }}", site.url("/m.zip"));
    let values = PRIVATE.path("values");
    for (name, link, target, file, content) in [
        ("lock", ".terraform.lock.hcl", values.as_path(), "more.tf", ""),
        ("modules", ".terraform", victim.dir(), "more.tf", module.as_str()),
        ("source", "sub", victim.dir(), "sub/file", "written by the operator"),
    ] {
        let script = format!("rm -rf {link}; ln -s {} {link}", target.display());
        ns.workspace(name, running(&script, json!({})));
        ns.ready(name);
        ns.edit(name, json!({"source": {"inline": {file: content}}}));
        match name {
            "source" => drop(ns.ready(name)),
            _ => drop(fails(&ns, name, OUTSIDE)),
        }
        assert_eq!(fs::read_dir(victim.dir()).unwrap().count(), 0, "{name}");
    }
}

#[test]
fn no_backend_setting_reaches_the_operators_files_or_identity() {
    let (stage, aws) = (stage(), Spy::before_aws());
    let ns = stage.cluster.namespace("settings");
    ns.secret("aws", identity::keys(&aws, "AKIAOWN"));
    let [credentials, token] = ["credentials", "token"].map(|name| PRIVATE.path(name));
    let spec = |hcl: &str, env: Value| {
        inline(hcl, json!({"credentials": {"secretRef": {"name": "aws"}}, "env": variables(env)}))
    };
    let complete = |mut settings: Value| {
        settings["bucket"] = BUCKET.into();
        settings["key"] = "settings.tfstate".into();
        settings
    };
    let block = |settings: Value| {
        let settings = complete(settings);
        let lines =
            settings.as_object().unwrap().iter().map(|(name, it)| format!("{name} = {it}\n"));
        format!(
            "terraform {{\nbackend \"s3\" {{\n{}}}\n}}\n{}",
            String::from_iter(lines),
            value("1")
        )
    };
    ns.workspace("own", spec(&block(json!({})), json!({})));
    ns.ready("own");
    // This profile stands for the Workspace's own keys, and not for those in the operator's files.
    ns.workspace("own", spec(&block(json!({"profile": "default"})), json!({})));
    ns.ready("own");
    ns.delete("workspace", "own");
    ns.workspace("remote", spec(&remote_state("s3", complete(json!({}))), json!({})));
    assert_eq!(ns.ready("remote")["outputs"]["a"], 1);

    let web =
        json!({"role_arn": "arn:aws:iam::123456789012:role/a", "web_identity_token_file": token});
    for (settings, saying) in [
        (json!({"profile": "operator"}), "has no identity"),
        (json!({"shared_credentials_files": [credentials]}), "operator's own"),
        (json!({"shared_config_files": [credentials]}), "operator's own"),
        (json!({"ec2_metadata_service_endpoint": METADATA.url()}), "operator's own"),
        (json!({"custom_ca_bundle": token}), OUTSIDE),
        (json!({"assume_role_with_web_identity": web}), OUTSIDE),
    ] {
        for hcl in [block(settings.clone()), remote_state("s3", complete(settings))] {
            ns.workspace("w", spec(&hcl, json!({})));
            fails(&ns, "w", saying);
        }
    }
    ns.workspace("w", spec(&block(json!({})), json!({"AWS_CA_BUNDLE": token})));
    fails(&ns, "w", OUTSIDE);
    for name in ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI"] {
        ns.secret("more", json!({name: METADATA.url()}));
        ns.workspace("w", inline(DATA, json!({"envFrom": [{"secretRef": {"name": "more"}}]})));
        fails(&ns, "w", "operator's own AWS identity");
    }
    assert!(aws.notes().requests.iter().all(|request| request.key == "AKIAOWN"));
    assert!(METADATA.notes().requests.is_empty());
}
