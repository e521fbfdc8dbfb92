//! What is Furrow's own: mocks, refusals and limits. `tests/engine/terragrunt.rs` has Terragrunt
//! itself judge the values.

use tempfile::TempDir;

use super::*;
use crate::value::Marks;

const NET: &str =
    "\n-- net/terragrunt.hcl\nremote_state {;backend = \"s3\";config = { key = \"net\" };}";

/// It allows no command. Every state has these outputs.
struct Outputs(&'static str);

impl Host for Outputs {
    fn variable(&self, name: &str) -> Option<Value> {
        (name == "TOKEN").then(|| Value::from("hunter2").with_marks(Marks::SECRET))
    }

    fn run(
        &self,
        _: &[String],
        _: &Path,
        _: Option<&IamRole>,
    ) -> Result<Result<String, String>, Diagnostic> {
        Err(Diagnostic::error("Commands are not allowed"))
    }

    fn caller(&self, role: Option<&IamRole>) -> Result<Caller, Diagnostic> {
        let account = role.map_or("own", |role| &role.arn).into();
        Ok(Caller { account, arn: String::new(), user_id: String::new() })
    }

    fn outputs(&self, _: &Path, backend: &Backend, _: Option<&IamRole>) -> Result<Value> {
        assert_eq!(backend.settings["key"].value.as_str(), Some("net"));
        Ok(json::decode_plain(self.0).unwrap())
    }
}

/// Reads the unit `app`, whose file comes first. Another file follows each line `-- NAME`, and a
/// semicolon is a line break.
fn read(text: &str, command: Command, outputs: &'static str) -> (Result<Unit>, Vec<String>) {
    let dir = TempDir::new().unwrap();
    let top = dir.path().canonicalize().unwrap().join("source");
    for file in format!("app/{FILE_NAME};{text}").replace(';', "\n").split("\n-- ") {
        let (name, text) = file.split_once('\n').unwrap_or((file, ""));
        std::fs::create_dir_all(top.join(name).parent().unwrap()).unwrap();
        std::fs::write(top.join(name), text).unwrap();
    }
    let host = Outputs(outputs);
    let evaluation = Evaluation::new(&host, SourceDir::complete(&top), command);
    let unit = Unit::read(&evaluation, &top.join("app"));
    let folders = evaluation.dependencies().into_iter().flatten();
    (unit, folders.map(|it| it.strip_prefix(&top).unwrap().display().to_string()).collect())
}

/// The input `a` as JSON, or the word `unknown`, or the error.
fn input(text: &str, command: Command, outputs: &'static str) -> String {
    match read(text, command, outputs).0 {
        Ok(unit) => json::encode_plain(&unit.inputs["a"]).unwrap_or("unknown".into()),
        Err(problems) => problems.to_string(),
    }
}

#[test]
fn a_mock_has_its_value_only_where_nothing_can_be_applied() {
    let strategy = |name| format!("mock_outputs_merge_strategy_with_state = \"{name}\"");
    let (shallow, deep) = (strategy("shallow"), strategy("deep_map_only"));
    let only_plans = "mock_outputs_allowed_terraform_commands = [\"plan\"]";
    for (more, outputs, planned, applied) in [
        ("", "{}", r#"{"k":"mock"}"#, "unknown"),
        ("", r#"{"m": 1}"#, "1", "1"),
        ("", r#"{"other": 1}"#, "\"m\"", "\"m\""),
        (only_plans, "{}", r#"{"k":"mock"}"#, "has no outputs yet"),
        (&shallow, r#"{"other": 1}"#, r#"{"k":"mock"}"#, "unknown"),
        ("mock_outputs_merge_with_state = true", r#"{"other": 1}"#, r#"{"k":"mock"}"#, "unknown"),
        (&shallow, r#"{"m": {"j": 1}}"#, r#"{"j":1}"#, r#"{"j":1}"#),
        (&deep, r#"{"m": {"j": 1}}"#, r#"{"j":1,"k":"mock"}"#, "unknown"),
        (&deep, r#"{"m": {"k": 1}}"#, r#"{"k":1}"#, r#"{"k":1}"#),
        ("skip_outputs = true", r#"{"m": 1}"#, r#"{"k":"mock"}"#, "unknown"),
        ("enabled = false", r#"{"m": 1}"#, r#"{"k":"mock"}"#, "unknown"),
    ] {
        let text = format!(
            "dependency net {{;config_path = \"../net\";mock_outputs = {{ m = {{ k = \"mock\" }} }};{more};}};\
             inputs = {{ a = dependency.net.outputs.m }}{NET}"
        );
        for (command, expected) in
            [(Command::Plan, planned), (Command::Apply, applied), (Command::Destroy, applied)]
        {
            let found = input(&text, command, outputs);
            assert!(found.contains(expected), "{more} {outputs} {command:?}: {found}");
        }
    }
}

#[test]
fn a_mock_reaches_no_other_part_of_an_apply() {
    let (mock, head) = (
        "dependency.net.outputs.m",
        "dependency net {;config_path = \"../net\";mock_outputs = { m = \"mock\" };}",
    );
    for part in [
        format!(
            "generate g {{;path = \"g.tf\";if_exists = \"skip\";contents = \"# ${{{mock}}}\";}}"
        ),
        format!("remote_state {{;backend = \"s3\";config = {{ key = {mock} }};}}"),
        format!("terraform {{ source = {mock} }}"),
        format!("terraform {{;before_hook h {{;commands = [\"apply\"];execute = [{mock}];}};}}"),
        format!("iam_role = try({mock}, \"\")"),
        format!("inputs = {{ ({mock}) = 1 }}"),
    ] {
        let problems = read(&format!("{head};{part}{NET}"), Command::Apply, "{}").0.err();
        let message = problems.expect(&part).to_string();
        assert!(message.contains("is made from a mock output"), "{part}: {message}");
    }
}

#[test]
fn dependencies_are_known_even_without_their_outputs() {
    let text = "dependencies { paths = [\"../db/\"] };dependency net { config_path = \"../net\" };\
                dependency off {;config_path = \"../off\";enabled = false;};\
                inputs = { a = dependency.net.outputs.id }";
    let (unit, folders) = read(&format!("{text}{NET}"), Command::Apply, "{}");
    assert!(unit.err().unwrap()[0].transient);
    assert_eq!(folders, ["db", "net"]);
}

#[test]
fn finding_a_dependencys_state_evaluates_nothing_else_of_it() {
    let text =
        "dependency net { config_path = \"../net\" };inputs = { a = dependency.net.outputs.id }";
    let rest = "locals { a = run_cmd(\"x\") };inputs = { a = local.a }";
    assert_eq!(input(&format!("{text}{NET};{rest}"), Command::Apply, r#"{"id": 7}"#), "7");
    let generated = "\n-- net/terragrunt.hcl\ngenerate b {;path = \"b.tf\";if_exists = \"skip\";\
                     contents = <<E;terraform {;backend s3 { key = \"net\" };};E;}";
    assert_eq!(input(&format!("{text}{generated}"), Command::Apply, r#"{"id": 7}"#), "7");
}

#[test]
fn the_caller_is_the_units_role_and_a_secret_stays_marked() {
    let text = "locals { me = get_aws_account_id() };iam_role = \"role of ${local.me}\";\
                inputs = { a = local.me, b = [get_env(\"TOKEN\")] }";
    let unit = read(text, Command::Apply, "{}").0.unwrap();
    assert_eq!(unit.inputs["a"].as_str(), Some("role of own"));
    assert_eq!(unit.inputs["b"].deep_marks(), Marks::SECRET);
}

#[test]
fn extra_arguments_give_variables_in_their_order() {
    let text = "terraform {;extra_arguments a {;commands = [\"plan\", \"apply\"];\
                arguments = [\"-var\", \"a=1=2\", \"-lock-timeout\", \"5m\", \"-var-file=f\"];\
                optional_var_files = [\"o\"];required_var_files = [\"r\"];};\
                extra_arguments b {;commands = [\"console\"];arguments = [\"-odd\"];};}";
    let file = |path: &str, is_optional| Assignment::File { path: path.into(), is_optional };
    let variable =
        Assignment::Variable { name: "a".into(), text: "1=2".into(), marks: Marks::empty() };
    assert_eq!(
        read(text, Command::Apply, "{}").0.unwrap().arguments.assignments,
        [variable, file("f", false), file("r", false), file("o", true)]
    );
}

#[test]
fn extra_arguments_count_only_for_the_commands_that_they_name() {
    let block = |name: &str, commands: &str, more: &str| {
        format!("extra_arguments {name} {{;commands = [{commands}];{more};}};")
    };
    let blocks = block("a", "\"destroy\"", "arguments = [\"-var=force=true\"]")
        + &block("b", "\"plan\"", "env_vars = { AWS_PROFILE = \"reader\" }")
        + &block("c", "\"init\"", "env_vars = { AWS_PROFILE = \"writer\" };arguments = [\"-odd\"]");
    for (command, variables, profile) in [
        (Command::Plan, 0, "reader"),
        (Command::Apply, 0, "writer"),
        (Command::Destroy, 1, "writer"),
    ] {
        let found = read(&format!("terraform {{;{blocks}}}"), command, "{}").0.unwrap().arguments;
        assert_eq!(found.assignments.len(), variables, "{command:?}");
        assert_eq!(found.env["AWS_PROFILE"].as_str(), Some(profile), "{command:?}");
    }
    for setting in ["required_var_files = [\"f\"]", "env_vars = { TF_VAR_a = 1 }"] {
        let text = format!("terraform {{;{}}}", block("a", "\"plan\"", setting));
        assert!(input(&text, Command::Apply, "{}").contains("other variables than \"apply\""));
    }
}

#[test]
fn what_is_unsupported_or_wrong_is_named_with_its_place() {
    let chain = String::from_iter((0..5000).map(|n| format!("a{n} = local.a{};", n + 1)));
    let twice = "locals { a = [for n in [1, 2] : read_terragrunt_config(\"terragrunt.hcl\")] }";
    for (text, expected) in [
        (
            "feature f { default = 1 }",
            "terragrunt.hcl:1:1: Furrow does not support the Terragrunt block \"feature\"",
        ),
        ("exclude { if = true }", "block \"exclude\""),
        ("errors {;ignore a {};}", "block \"errors.ignore\""),
        ("skip = true", "argument \"skip\""),
        ("imputs = {}", "Did you mean \"inputs\"?"),
        ("iam_web_identity_token = \"t\"", "argument \"iam_web_identity_token\""),
        ("remote_state {;backend = \"s3\";encryption = {};}", "argument \"encryption\""),
        (
            "terraform {;extra_arguments a {;commands = [\"apply\"];arguments = [\"-target=a.b\"];};}",
            "\"-target\"",
        ),
        ("inputs = { a = try(sops_decrypt_file(\"s\"), 1) }", "function \"sops_decrypt_file\""),
        ("inputs = { a = try(run_cmd(\"true\"), 1) }", "Commands are not allowed"),
        ("inputs = { a = try(values.a, 1) }", "Nothing is named \"values\""),
        ("inputs = { a = get_env(\"UNSET\") }", "Set it in spec.env"),
        ("inputs = { a = file(\"../../outside\") };-- ../outside;x", "outside the source"),
        ("inputs = { a = find_in_parent_folders(\"outside\") };-- ../outside;x", "No folder above"),
        ("inputs = { a = read_terragrunt_config(\"../../o.hcl\", 1) }", "outside the source"),
        ("inputs = [1]", "must be an object"),
        (
            "include { path = \"../r.hcl\" };-- r.hcl;include { path = \"x\" }",
            "r.hcl:1:1: A file that is included",
        ),
        ("include { path = \"../absent.hcl\" }", "terragrunt.hcl:1:1: Cannot read absent.hcl"),
        ("locals {;a = local.b;b = local.a;}", "depends on itself"),
        (&format!("locals {{;{chain}a5000 = 1;}}"), "More than 200"),
        (twice, "More than 200"),
        ("dependency a { config_path = dependency.a.outputs.p }", "More than 200"),
        (
            "dependency a { config_path = \".\" };inputs = dependency.a.outputs",
            "does not say where its state is",
        ),
    ] {
        let message = read(text, Command::Apply, "{}").0.err().expect(text).to_string();
        assert!(message.contains(expected), "{expected}: {message}");
    }
}
