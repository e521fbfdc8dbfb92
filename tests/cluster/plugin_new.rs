//! `kubectl furrow new`.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::plugin_user::*;
use crate::support::*;

/// It needs no cluster.
fn offline() -> User {
    User::of("/nonexistent".into())
}

fn files(manifest: &Value) -> Vec<&str> {
    manifest["spec"]["source"]["inline"].as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn a_folder_becomes_a_manifest_that_gives_what_opentofu_gives() {
    let ns = Stage::shared().namespace("new-same");
    let user = User::admin(&ns);
    let main = r#"
      variable "who" {}
      variable "size" {}
      module "m" { source = "../../modules/m" }
      output "greeting" { value = templatefile("${path.module}/../../shared/hi.tftpl", { who = var.who }) }
      output "size" { value = var.size }
      output "texts" { value = module.m.texts }
      output "logo" { value = filesha256("${path.module}/img/logo.png") }"#;
    let module = r#"output "texts" {
      value = { for it in fileset(path.module, "texts/*") : it => filesha256("${path.module}/${it}") }
    }"#;
    let dir = &user.dir;
    dir.write("envs/My_Prod/main.tf", format!("\u{feff}# 설정{}", main.replace('\n', "\r\n")));
    dir.write("envs/My_Prod/terraform.tfvars", "who = \"세계\"\n")
        .write("envs/My_Prod/big.tfvars", "size = 3");
    dir.write("envs/My_Prod/img/logo.png", [0x89, 0, 0xff]).write("shared/hi.tftpl", "Hi ${who}");
    dir.write("modules/m/main.tf", module)
        .write("modules/unused/main.tf", "")
        .write("shared/other", "");
    let long = "word ".repeat(60);
    let awkward = [
        "",
        "yes",
        "0644",
        "1_000",
        "1:30",
        "2001-01-01",
        "~",
        "\n",
        "\n\n a\n\n",
        " a\n b",
        "\ta\n",
        "a \nb\t\n",
        "a\n  \n",
        "---\n...\n",
        "\u{85}\u{2028}\n",
        "😀\x1b\n",
        "a: b # c",
        "<<",
        &long,
        &format!("{long}\n{long}"),
    ];
    for (at, text) in awkward.iter().enumerate() {
        dir.write(format!("modules/m/texts/{at}"), text);
    }

    let manifest = user.furrow("new envs/My_Prod --var-file big.tfvars");
    manifest.ok().omits("Warning").omits("unused").omits("shared/other");
    user.answering(&manifest.stdout, "diff -f -").exits(1).says("Hi 세계");
    ns.apply(manifest.text());
    dir.tofu("-chdir=envs/My_Prod init").ok();
    dir.tofu("-chdir=envs/My_Prod apply -auto-approve -var-file=big.tfvars").ok();
    let theirs = dir.tofu("-chdir=envs/My_Prod output -json").json();
    let theirs = theirs.as_object().unwrap().iter().map(|(name, it)| (name, it["value"].clone()));
    assert_eq!(ns.ready("my-prod")["outputs"], Value::from_iter(theirs));
    user.answering(&manifest.stdout, "diff -f -").exits(0);
}

#[test]
fn what_is_left_out_is_named() {
    let user = offline();
    let dir = &user.dir;
    dir.write(
        "main.tf",
        format!("variable \"region\" {{}}\nvariable \"db_password\" {{}}\n{DATA}"),
    );
    dir.write("terraform.tfvars", "db_password = \"hunter2\"\n").write("dev.tfvars", "");
    dir.tofu("apply -auto-approve -var region=r").ok();
    dir.write(".git/config", "").write(".terraform/x", "").write("examples/a/main.tf", "");
    dir.write("README.md", "").write(".terraform.lock.hcl", "").write("setup.sh", "#!/bin/sh");
    dir.write("id_rsa", "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2\n")
        .write("photo.jpg", [0xff]);
    dir.write("dump.sql", "x".repeat(300_000));

    let made = user.furrow("new . --name w -n shop -o json");
    let manifest = made.omits("hunter2").json();
    assert_eq!(files(&manifest), [".terraform.lock.hcl", "main.tf", "setup.sh"]);
    assert_eq!(manifest["metadata"], json!({"name": "w", "namespace": "shop"}));
    assert_eq!(manifest["spec"]["filesFrom"], json!([{"secretRef": {"name": "w-files-1"}}]));
    assert_eq!(manifest["spec"]["apply"], "Manual");
    made.says("create secret generic w-files-1 -n shop --from-file=./terraform.tfvars");
    made.says("terraform.tfstate is left behind").says("spec.varsFrom: region\n");
    for (file, why) in [
        ("id_rsa", "it looks secret"),
        ("photo.jpg", "it is binary"),
        ("dump.sql", "there is no room"),
        ("dev.tfvars", "no --var-file"),
    ] {
        made.says(&format!("{file} is left out: {why}"));
    }
}

#[test]
fn a_backend_is_kept_and_a_folder_that_cannot_work_is_refused() {
    let user = offline();
    user.furrow("new absent").exits(1).says("absent");
    user.furrow("new .").exits(1).says("no .tf file");
    user.dir.write("main.tf", "locals {\n  a = (\n}");
    user.furrow("new .").exits(1).says("main.tf:");
    user.dir.write("main.tf", format!("# {}", "x".repeat(2 << 20)));
    user.furrow("new .").exits(1).says("spec.source.git");

    user.dir.write("main.tf", "terraform {\n  backend \"s3\" { profile = \"me\" }\n}");
    user.furrow("new .").ok().says("lacks a bucket");
    user.dir
        .write("prod.hcl", "bucket = \"b\"\nkey = \"k\"")
        .write(".terraform/environment", "blue");
    let spec = &user.furrow("new . --backend-config prod.hcl -o json").json()["spec"];
    assert_eq!(spec["backend"], json!({"configFiles": ["prod.hcl"], "unset": ["profile"]}));
    assert_eq!(
        (&spec["workspace"], &spec["credentials"]["secretRef"]["name"]),
        (&json!("blue"), &json!("aws"))
    );
}

#[test]
fn a_file_whose_mode_would_change_is_named() {
    let user = offline();
    user.dir
        .write("w/main.tf", "output a { value = file(\"run.sh\") }")
        .write("w/run.sh", "#!/bin/sh");
    user.furrow("new w -n shop").ok().says("run.sh will be executable");
}
