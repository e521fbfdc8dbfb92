//! Files in, a configuration or its errors out.

use std::collections::BTreeMap;

use tempfile::TempDir;

use super::*;
use crate::diag::{Diagnostic, Diagnostics};
use crate::value::{Marks, Value};

/// Writes `main.tf`, and another file after each line `-- NAME`. A semicolon is a line break.
fn folder(text: &str) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for file in format!("main.tf;{text}").replace(';', "\n").split("\n-- ") {
        let (name, text) = file.split_once('\n').unwrap_or((file, ""));
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    dir
}

fn root(dir: &TempDir) -> Result<Root, Diagnostics> {
    let mut inputs = Inputs::default();
    inputs.add_automatic_files(dir.path(), None)?;
    let (dir, workspace) = (dir.path().to_owned(), "blue".to_owned());
    Root::read(Options {
        confine: Some(crate::sandbox::SourceDir::complete(&dir)),
        dir,
        workspace,
        inputs,
    })
}

/// Finds every remote module in `packages/p/inner`.
struct Downloaded;

impl ModuleLoader for Downloaded {
    fn load(&mut self, _: &ModuleRequest<'_>) -> Result<LoadedModule, Diagnostic> {
        Ok(LoadedModule { package: "packages/p".into(), dir: "packages/p/inner".into() })
    }
}

fn load(text: &str) -> Result<Config, Diagnostics> {
    root(&folder(text))?.load(&mut Downloaded)
}

/// Each text has exactly one error, which is located and says what is expected.
#[track_caller]
fn check_errors(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let problems = load(text).expect_err(text);
        let errors: Vec<_> = problems.errors().collect();
        let [error] = errors[..] else { panic!("{text}: {errors:#?}") };
        let said = format!("{} {}", error.summary, error.detail);
        assert!(error.span.is_some() && said.contains(expected), "{text}: {error:?}");
    }
}

#[test]
fn a_version_that_excludes_ours_is_a_warning_in_a_tf_file() {
    for version in ["~> 1.15", "1.14.0", "~> 1.6.0"] {
        let pin = format!("terraform {{ required_version = \"{version}\" }}");
        let config = root(&folder(&pin)).unwrap().load(&mut LocalOnly).unwrap();
        assert_eq!(config.warnings[0].summary, format!("This module requires version {version}"));
        assert!(root(&folder(&format!("{pin};future {{}}"))).is_err());
    }
}

#[test]
fn mistakes_in_a_module_get_one_located_error() {
    check_errors(&[
        ("resuorce a b {}", "Did you mean \"resource\"?"),
        ("resource a {}", "takes 2 labels"),
        ("resource a \"1b\" {}", "not a valid name"),
        ("resource a b {};resource a b {}", "resource a.b is declared twice"),
        ("locals { a = 1 };locals { a = 2 }", "local.a is declared twice"),
        ("output a { valeu = 1 }", "Did you mean \"value\"?"),
        ("output a {}", "lacks the argument \"value\""),
        ("output a {;value = 1;ephemeral = true;}", "is ephemeral"),
        ("variable count {}", "cannot be named"),
        ("variable a {;type = number;default = \"x\";}", "Invalid default"),
        ("variable a {;nullable = false;default = null;}", "not nullable"),
        ("variable a { sensitive = \"very\" }", "Invalid \"sensitive\""),
        ("variable a {;validation {;condition = var.b;error_message = 1;};}", "mention var.a"),
        ("resource a b {;count = 1;for_each = {};}", "cannot be combined"),
        ("resource a b {;count = 1;lifecycle { enabled = true };}", "cannot be combined"),
        ("resource a b { lifecycle = {} }", "without the equals sign"),
        ("resource a b { depends_on = [a.c.id] }", "a part of an object"),
        ("resource a b { depends_on = var.all }", "must be a list"),
        ("resource a b {;lifecycle { ignore_changes = [\"*\"] };}", "= all"),
        ("resource a b {;lifecycle { replace_triggered_by = [var.x] };}", "managed resource"),
        ("resource a b {;lifecycle { replace_triggered_by = [a.c[var.x]] };}", "each.key"),
        ("data a b {;lifecycle { prevent_destroy = true };}", "Unexpected argument"),
        ("resource a b {;provisioner x {;when = destroy;y = var.z;};}", "cannot use var.z"),
        ("resource a b {;provisioner x { when = later };}", "create or destroy"),
        ("check c {}", "no assert block"),
        ("moved {;from = a.b;to = module.m;}", "cannot move"),
        ("removed { from = a.b[0] }", "without keys"),
        ("removed { from = a.b };resource a b {}", "still declared"),
        ("import {;to = data.a.b;id = 1;}", "Nothing can be imported"),
        (
            ";-- a.tofu;terraform { required_version = \"< 1.0\" };future {}",
            "requires version < 1.0",
        ),
        ("import {;to = a.b;id = 1;identity = {};}", "an id or an identity"),
        ("terraform {;backend a {};cloud {};}", "backend is declared twice"),
        ("terraform {;encryption {};}", "not supported"),
        ("terraform {;required_providers { a = { sorce = \"b/a\" } };}", "mean \"source\"?"),
        ("provider a {;for_each = {};}", "needs an alias"),
        (";-- override.tf;resource a b {}", "to override"),
        ("resource a b {};-- override.tf;resource a b { depends_on = [] }", "be overridden"),
    ]);
}

#[test]
fn mistakes_between_modules_get_one_located_error() {
    let call = |arguments: &str, child: &str| {
        format!("module m {{;source = \"./m\";{arguments};}};-- m/main.tf;{child}")
    };
    let aliased = "terraform {;required_providers { a = { configuration_aliases = [a.x] } };}";
    check_errors(&[
        (&call("", "variable size {}"), "needs a value for \"size\""),
        (&call("szie = 1", "variable size {}"), "Did you mean \"size\"?"),
        (&call("version = \"1\"", ""), "Only a registry's"),
        (&call("", "import {;to = a.b;id = 1;}"), "Only the root module"),
        (&call("", &format!("{aliased};resource a b {{ provider = a.x }}")), "configuration a.x"),
        (&call("count = 1", "provider a { region = 1 }"), "cannot lie under count"),
        (&call("providers = { a = a }", "provider a { region = 1 }"), "be given another"),
        (&call("providers = { a = b }", ""), "wrong provider"),
        (&call("providers = { a = a.x }", ""), "no provider configuration a.x"),
        ("provider a { alias = \"east\" };data a b { provider = a.eats }", "mean \"east\"?"),
        ("module m { source = \"./absent\" }", "absent: it does not exist"),
        ("module m { source = \"../\" }", "outside the source"),
        ("module m { source = \"m\" }", "starts with ./"),
        ("module m { source = \"./\" };module n { source = \"./\" }", "more than 32 deep"),
        ("module m { source = a.b.id }", "a.b is not known early enough"),
        ("variable v {};module m { source = var.v }", "var.v has no value"),
        ("locals {;a = local.b;b = local.a;};module m { source = local.a }", "depends on itself"),
        ("module m { source = sensitive(\"./m\") }", "neither sensitive"),
        (
            "module m { source = \"a/b/c\" };-- packages/p/inner/a.tf;module n { source = \"../..\" }",
            "leads out of the downloaded package",
        ),
    ]);
}

#[test]
fn modules_that_multiply_are_refused() {
    let locals: String = (0..500).map(|n| format!("l{n} = 1;")).collect();
    let calls =
        |n| format!("module a {{ source = \"../{n}\" }};module b {{ source = \"../{n}\" }}");
    let levels: String = (0..20).map(|n| format!(";-- {n}/a.tf;{}", calls(n + 1))).collect();
    let text = format!("module m {{ source = \"./0\" }}{levels};-- 20/a.tf;locals {{;{locals}}}");
    check_errors(&[(&text, "more than 500000 blocks")]);
}

#[test]
fn resources_find_their_provider_configurations() {
    let config = load(
        r#"terraform {;required_providers { cloud = { source = "acme/sky", version = "~> 1.2" } };}
        provider cloud { alias = "east" };resource sky_vm root { provider = cloud.east }
        module inherits { source = "./leaf" }
        module given {;source = "./leaf";providers = { sky = cloud.east };}
        module own { source = "./own" }
-- own/main.tf;provider null { x = 1 };module leaf { source = "../leaf" }
-- leaf/main.tf;terraform {;required_providers { sky = { source = "acme/sky", version = "< 9" } };}
        resource sky_vm a {};data null_thing b {}"#,
    )
    .unwrap();
    let provider = |address: &str| {
        let found = config.resource(&address.parse().unwrap()).unwrap().provider.to_string();
        found.replace("registry.terraform.io/", "")
    };
    assert_eq!(provider("sky_vm.root"), r#"provider["acme/sky"].east"#);
    assert_eq!(provider("module.inherits.sky_vm.a"), r#"provider["acme/sky"]"#);
    assert_eq!(provider("module.given.sky_vm.a"), r#"provider["acme/sky"].east"#);
    assert_eq!(provider("module.given.data.null_thing.b"), r#"provider["hashicorp/null"]"#);
    let inherited = provider("module.own.module.leaf.data.null_thing.b");
    assert_eq!(inherited, r#"module.own.provider["hashicorp/null"]"#);
    let required = config.required_providers();
    let required: Vec<_> =
        required.iter().map(|(it, to)| format!("{} {}", it.name, to.version)).collect();
    assert_eq!(required, ["sky ~> 1.2, < 9.0.0", "null "]);
}

#[test]
fn overrides_merge_argument_by_argument() {
    let config = load(
        r#"variable v { default = "1" }
        resource a b {;kept = 1;rule { n = 1 };rule { n = 2 };lifecycle { prevent_destroy = true };}
        terraform { required_version = "0.11" }
-- a_override.tf;variable v { type = number };terraform { required_version = ">= 1" }
        resource a b {;rule { n = 3 };lifecycle { ignore_changes = all };}
-- override.tf.json;{"resource": {"a": {"b": {"count": 2}}}}"#,
    )
    .unwrap();
    assert_eq!(config.root().variables["v"].default, Some(Value::from(1)));
    let resource = config.resource(&"a.b".parse().unwrap()).unwrap();
    let content = resource.body.content(|_| None, &mut Diagnostics::new());
    assert_eq!((content.attributes.len(), content.blocks.len()), (1, 1));
    assert!(resource.lifecycle.prevent_destroy);
    assert!(matches!(resource.lifecycle.ignore_changes, IgnoreChanges::All));
    assert!(matches!(resource.repetition, Repetition::Count(_)));
}

#[test]
fn sources_and_the_backend_may_use_variables_and_locals() {
    let dir = folder(
        r#"variable flavour {};variable unused {};locals {;a = "./${local.b}";b = lower(var.flavour);}
        module m {;source = local.a;next = "../${terraform.workspace}";}
        terraform {;backend s3 {;key = "${local.b}.tfstate";role { arn = "x" };};}
-- terraform.tfvars;flavour = "MINT"
-- mint/main.tf;variable next {};module n { source = var.next }
-- blue/main.tf;resource a b {}"#,
    );
    let root = root(&dir).unwrap();
    let settings = root.backend().unwrap().unwrap().settings;
    assert_eq!(settings["key"].value, Value::from("mint.tfstate"));
    assert_eq!(settings["role"].value, Value::object([("arn", Value::from("x"))]));

    let saved = serde_json::to_string(&root.load(&mut LocalOnly).unwrap().snapshot).unwrap();
    drop(dir);
    let config = serde_json::from_str::<Snapshot>(&saved).unwrap().load().unwrap();
    let dirs: Vec<_> = config.modules.values().map(|module| module.dir.as_str()).collect();
    assert_eq!(dirs, [".", "mint", "blue"]);
    assert!(config.resource(&"module.m.module.n.a.b".parse().unwrap()).is_some());
}

#[test]
fn old_quoted_references_work_with_a_warning() {
    let config = load(r#"resource a b {;provider = "c";depends_on = ["a.c"];}"#).unwrap();
    let resource = config.resource(&"a.b".parse().unwrap()).unwrap();
    assert_eq!(resource.depends_on[0].subject.to_string(), "a.c");
    assert_eq!((&*resource.provider.provider.name, config.warnings.len()), ("c", 2));
}

#[test]
fn later_inputs_win_and_text_is_read_by_type() {
    let dir = folder(
        "variable a {};variable b {};variable c {};variable d { type = list(number) }
-- terraform.tfvars;b = 1;c = 1;stray = 1
-- z.auto.tfvars.json;{\"c\": 2}",
    );
    let mut inputs = Inputs::default();
    inputs.add_environment(["a", "b", "x"].map(|it| (format!("TF_VAR_{it}"), "[0]".to_owned())));
    inputs.add_automatic_files(dir.path(), None).unwrap();
    inputs.add_flag("d=[3]").unwrap();
    let module = root(&dir).unwrap().module;
    let (values, warnings) = inputs.resolve(&module).unwrap();
    let values: Vec<_> = values.values().map(Value::to_string).collect();
    assert_eq!(values, ["\"[0]\"", "1", "2", "[3]"]);
    assert_eq!(warnings.len(), 1);

    inputs.add_text("d", "[hunter2", Marks::SECRET, "Secret db");
    inputs.add_flag("e=1").unwrap();
    let problems = inputs.resolve(&module).unwrap_err();
    assert_eq!(problems.errors().count(), 2);
    let quoted = problems.iter().filter_map(|it| it.span.as_ref()).map(|it| &it.source().text);
    assert!(!format!("{problems:?} {:?}", quoted.collect::<Vec<_>>()).contains("hunter2"));
}

#[test]
fn a_module_is_read_from_memory_without_its_calls() {
    let files = [
        ("main.tf", "variable \"a\" {}\nmodule \"m\" { source = \"./absent\" }"),
        ("sub/main.tf", "not read"),
        ("notes.txt", "not read"),
    ];
    let files = BTreeMap::from(files.map(|(name, text)| (name.to_owned(), text.to_owned())));
    let module = Module::from_files(&files).unwrap();
    assert_eq!((module.variables.len(), module.calls.len()), (1, 1));
}
