//! `local-exec`, and through it the rules that all provisioners share.

use furrow::provisioner::{Host, Job, Kind};
use furrow::value::Value;
use tokio_util::sync::CancellationToken;

use super::*;

#[test]
fn provisioners_run_in_order_on_create_and_destroy_but_not_on_update() {
    let body = r#"
        input = "INPUT"
        provisioner "local-exec" { command = "echo first ${self.output} >> log" }
        provisioner "local-exec" {
          when    = destroy
          command = "echo last ${self.output} >> log"
        }
        provisioner "local-exec" { command = "echo second >> log" }"#;
    let work = resource(body);
    work.furrow("plan").ok();
    assert!(!work.path("log").exists());
    apply(&work).ok();
    work.write("main.tf", work.read("main.tf").replace("INPUT", "edited"));
    apply(&work).ok();
    work.furrow("destroy -auto-approve").ok();
    assert_eq!(work.read("log"), "first INPUT\nsecond\nlast edited\n");
}

#[test]
fn a_failure_at_create_taints_and_the_replacement_skips_destroy_provisioners() {
    let work = resource(
        r#"provisioner "local-exec" { command = "test -e mended || { echo no$((1+1)) >&2; exit 3; }" }
           provisioner "local-exec" { command = "echo after >> log" }
           provisioner "local-exec" {
             when    = destroy
             command = "echo destroyed >> log"
           }"#,
    );
    apply(&work).exits(1).says("exit status 3").says("no2").says("main.tf:2");
    assert!(is_tainted(&work) && !work.path("log").exists());
    apply(work.write("mended", "")).ok();
    assert!(!is_tainted(&work));
    assert_eq!(work.read("log"), "after\n");
}

#[test]
fn a_failure_at_destroy_keeps_the_object_unless_it_is_ignored() {
    let work = resource(
        r#"provisioner "local-exec" {
             command    = "false"
             on_failure = continue
           }
           provisioner "local-exec" {
             when       = destroy
             command    = "false"
             on_failure = fail
           }"#,
    );
    apply(&work).ok();
    assert!(!is_tainted(&work));
    work.furrow("destroy -auto-approve").exits(1);
    assert_eq!(work.furrow("state list").text(), "terraform_data.it\n");
    work.write("main.tf", work.read("main.tf").replace("= fail", "= continue"));
    work.furrow("destroy -auto-approve").ok();
    assert_eq!(work.furrow("state list").text(), "");
}

#[test]
fn a_command_gets_its_interpreter_folder_and_environment_as_plain_text() {
    let work = resource(
        r#"provisioner "local-exec" {
             interpreter = ["sh", "-c", "printf '%s|%s|%s|' \"$0\" \"$A\" \"$B\" > out; cat >> out; echo shown"]
             command     = "$(not run)"
             working_dir = "하위 folder"
             environment = { A = "`it's`; *", NONE = null }
             quiet       = true
           }"#,
    )
    .env("B", "inherited");
    apply(work.write("하위 folder/keep", "")).ok().says("(local-exec): shown").omits("not run");
    assert_eq!(work.read("하위 folder/out"), "$(not run)|`it's`; *|inherited|");
}

#[test]
fn a_sensitive_setting_hides_the_command_its_output_and_its_errors() {
    for settings in [
        r#"command = "echo ${sensitive(upper("hush"))} | tee ran; exit 1""#,
        "command = \"echo $A | tee ran; exit 1\"\nenvironment = { A = sensitive(upper(\"hush\")) }",
    ] {
        let work = resource(&format!("provisioner \"local-exec\" {{\n{settings}\n}}"));
        apply(&work).exits(1).says("output hidden").says("exit status 1").omits("HUSH");
        assert_eq!(work.read("ran"), "HUSH\n");
    }
    let settings = "command = \"true\"\nworking_dir = sensitive(upper(\"hush\"))";
    let work = resource(&format!("provisioner \"local-exec\" {{\n{settings}\n}}"));
    apply(&work).exits(1).says("is sensitive").omits("HUSH");
}

#[test]
fn mistakes_are_found_before_anything_is_created() {
    for (block, message) in [
        (r#""local-exec" { command = "" }"#, "`command` cannot be empty"),
        (r#""local-exec" { comand = "true" }"#, "Did you mean \"command\""),
        (r#""remote-exec" {}"#, "exactly one of `inline`, `script`, `scripts`"),
        (r#""remote-exec" { inline = ["a", ""] }"#, "Element 1 of `inline`"),
        ("\"file\" {\nsource = \"a\"\ncontent = \"\"\ndestination = \"b\"\n}", "exactly one of"),
        (r#""chef" {}"#, "chef"),
    ] {
        let work = resource(&format!("provisioner {block}"));
        work.furrow("plan -no-color").exits(1).says(message).says("main.tf:2");
    }
}

#[test]
fn ctrl_c_lets_the_command_tidy_up_and_taints_the_object() {
    let work = resource(
        r#"provisioner "local-exec" {
             command = "trap 'touch tidied; exit' TERM; echo rea''dy; while :; do sleep 0.1; done"
           }"#,
    );
    interrupt(&work, "ready");
    assert!(work.path("tidied").exists());
}

/// Runs a provisioner as the operator would, confined to `work`. Gives its output or its error.
fn as_tenant(work: &Scratch, allowed: &[Kind], kind: Kind, settings: &[(&str, &str)]) -> String {
    let host = Host {
        allowed: allowed.iter().copied().collect(),
        dir: work.dir().into(),
        confine: Some(furrow::sandbox::SourceDir::complete(work.dir())),
        env: [("ONLY".into(), "this".into())].into(),
        ..Host::default()
    };
    let set = |config: Value, (name, text): &(&str, &str)| config.with_entry(name, (*text).into());
    let connection = Value::object([
        ("host", "127.0.0.1".into()),
        ("port", u32::from(SSHD.port).into()),
        ("user", SSHD.user.as_str().into()),
        ("private_key", SSHD.keys.read("user").into()),
    ]);
    let lines = std::sync::Mutex::new(String::new());
    let job = Job {
        kind,
        config: &settings.iter().fold(kind.schema().empty_value(), set),
        connections: &[connection],
        hidden: false,
        output: &|line| *lines.lock().unwrap() += &format!("{line}\n"),
    };
    match tokio::runtime::Runtime::new().unwrap().block_on(host.run(job, &CancellationToken::new()))
    {
        Ok(()) => lines.into_inner().unwrap(),
        Err(problem) => problem.to_string(),
    }
}

#[test]
fn a_tenant_needs_a_grant_and_gets_only_its_own_environment() {
    let (work, command) = (Scratch::new(), [("command", "touch ran; echo $ONLY-$HOME-")]);
    assert!(as_tenant(&work, &[Kind::File], Kind::LocalExec, &command).contains("WorkspacePolicy"));
    assert!(!work.path("ran").exists());
    assert!(as_tenant(&work, &Kind::ALL, Kind::LocalExec, &command).ends_with("\nthis--\n"));
}

#[test]
fn a_tenant_uploads_nothing_from_outside_its_source() {
    let (work, other) = (Scratch::new(), Scratch::new());
    let outside = other.write("theirs", "not yours").path("theirs");
    std::os::unix::fs::symlink(&outside, work.write("folder/a", "").path("folder/link")).unwrap();
    for source in [outside.to_str().unwrap(), "folder/link", "folder"] {
        let settings = [("source", source), ("destination", "tenant")];
        let said = as_tenant(&work, &Kind::ALL, Kind::File, &settings);
        assert!(said.contains("outside the source"), "{said}");
    }
    assert!(!SSHD.home.path("tenant/link").exists());
    let said = as_tenant(&work, &Kind::ALL, Kind::RemoteExec, &[("script", "folder/link")]);
    assert!(said.contains("outside the source"), "{said}");
}
