//! Random configurations, with random changes by hand. OpenTofu judges every patch.
//!
//! `FURROW_PATCHES=FROM..TO` chooses the seeds. With `--nocapture`, each prints its counts.

use std::collections::BTreeMap;
use std::env;

use rand::prelude::*;
use serde_json::json;

use super::Project;

const GROUPS: usize = 5;
const DAYS: [u32; 4] = [1, 30, 90, 365];
const KEYS: [&str; 6] = ["Own", "Team", "New", "cost center", "for", "담당"];
const TEXTS: [&str; 7] = ["plain", "", "${var.x}", "%{ if a }", "$${b}", "한글 \"q\" \\n", "007"];

const MODULE: &str = r#"variable "name" {}
variable "days" { default = 7 }
variable "tags" { default = {} }

resource "aws_cloudwatch_log_group" "this" {
  name              = var.name
  retention_in_days = var.days # 보관 기간
  tags              = merge({ Own = "own" }, var.tags)
}
"#;

const SHARED: &str = r#"# 공통 설정
locals {
  days = 7
  common = {
    Team = "core" # 담당 팀
  }
}
"#;

/// Every log group starts with 7 days, and with the tags `Own` and `Team`.
struct Group {
    name: String,
    address: String,
    /// Its days and its tags are written once for several instances of one block.
    is_shared: bool,
}

#[derive(Clone, Copy, Debug)]
enum Change {
    Days(u32),
    Tag(&'static str, Option<&'static str>),
}

#[test]
fn every_patch_applies_and_leaves_opentofu_nothing_to_do() {
    let seeds = env::var("FURROW_PATCHES").unwrap_or("0..2".into());
    let (from, to) = seeds.split_once("..").expect("FURROW_PATCHES is FROM..TO");
    (from.parse().unwrap()..to.parse().unwrap()).for_each(play);
}

fn play(seed: u64) {
    let (mut random, project) =
        (StdRng::seed_from_u64(seed), Project::new(&format!("patch-{seed}")));
    let (mut main, mut values, mut groups) = (SHARED.to_owned(), "# 값\n".to_owned(), Vec::new());
    for number in 0..GROUPS {
        groups.extend(declare(&mut random, &format!("g{number}"), &mut main, &mut values));
    }
    let files = [("main.tf", &*main), ("terraform.tfvars", &values), ("group/main.tf", MODULE)];
    let files = files.map(|(name, text)| (name, saved(&mut random, text)));
    project.commit(&Vec::from_iter(files.iter().map(|(name, text)| (*name, &**text))));
    project.start("w", json!({}));

    let mut changes = BTreeMap::new();
    for _ in 0..6 {
        let (group, key) =
            (groups.choose(&mut random).unwrap(), *KEYS.choose(&mut random).unwrap());
        let (attribute, change) = match random.random_range(0..5) {
            0 | 1 => ("retention_in_days".into(), Change::Days(*DAYS.choose(&mut random).unwrap())),
            2 if original(key).is_some() => (format!("tags[\"{key}\"]"), Change::Tag(key, None)),
            _ => (format!("tags[\"{key}\"]"), Change::Tag(key, TEXTS.choose(&mut random).copied())),
        };
        changes.insert(format!("{}.{attribute}", group.address), (group, change));
    }
    let make = |group: &Group, change| match change {
        Change::Days(days) => project.retain(&group.name, days),
        Change::Tag(key, value) => project.tag(&group.name, key, value),
    };
    changes.values().for_each(|(group, change)| make(group, *change));

    let patch = project.user.furrow("drift w --patch");
    let mut kept = 0;
    for (attribute, (group, change)) in &changes {
        if patch.stderr.contains(&format!("Patched: {attribute}\n")) {
            kept += 1;
            continue;
        }
        patch.says(&format!("Not patched: {attribute}\n")).says("ignore_changes");
        // The module's own tag is written once for all its calls, and no call can take it out.
        let is_in_module =
            group.address.starts_with("module.") && matches!(change, Change::Tag("Own", None));
        assert!(
            group.is_shared || is_in_module,
            "seed {seed}: {attribute} {change:?}\n{main}\n{}",
            patch.stderr
        );
        make(
            group,
            match change {
                Change::Days(_) => Change::Days(7),
                Change::Tag(key, _) => Change::Tag(key, original(key)),
            },
        );
    }
    patch.exits(i32::from(kept < changes.len()));
    assert_eq!(patch.stdout.is_empty(), kept == 0);
    if kept > 0 {
        project.apply(&patch);
    }
    for (name, old) in &files {
        let layout = |text: &str| {
            let has_bare_line_feed = text.replace("\r\n", "").contains('\n');
            let mixes_line_ends = text.contains('\r') && has_bare_line_feed;
            (
                text.matches('#').count(),
                text.starts_with('\u{feff}'),
                text.ends_with('\n'),
                mixes_line_ends,
            )
        };
        let (old, new) = (layout(old), layout(&project.read(name)));
        let removes_team = changes.values().any(|it| matches!(it.1, Change::Tag("Team", None)));
        assert!(
            old == new || removes_team && old == (new.0 + 1, new.1, new.2, new.3),
            "seed {seed}: {}",
            patch.stdout
        );
    }
    project.assert_tofu_agrees("w", ".");
    println!("seed {seed}: {} drifted, {kept} patched", changes.len());
}

fn original(key: &str) -> Option<&'static str> {
    [("Own", "own"), ("Team", "core")].iter().find(|it| it.0 == key).map(|it| it.1)
}

/// Adds one block to `main`, and perhaps a line to `values`.
fn declare(random: &mut StdRng, id: &str, main: &mut String, values: &mut String) -> Vec<Group> {
    let mut by_way_of =
        |random: &mut StdRng, name: &str, value: &str| match random.random_range(0..4) {
            0 => value.to_owned(),
            way if way == 1 || value.contains("local.") => {
                *main += &format!("\nlocals {{\n  {id}_{name} = {value}\n}}\n");
                format!("local.{id}_{name}")
            }
            2 => {
                *main += &format!("\nvariable \"{id}_{name}\" {{ default = {value} }}\n");
                format!("var.{id}_{name}")
            }
            _ => {
                *main += &format!("\nvariable \"{id}_{name}\" {{}}\n");
                *values += &format!("{id}_{name} = {value} # {name}\n");
                format!("var.{id}_{name}")
            }
        };
    let days = *["7", "7", "local.days"].choose(random).unwrap();
    let days = by_way_of(random, "days", days);
    let own = by_way_of(random, "own", r#"{ Own = "own" }"#);
    let tags = match random.random_range(0..3) {
        0 => by_way_of(random, "tags", "{\n    Own  = \"own\"\n    Team = \"core\"\n  }"),
        1 => format!("merge(local.common, {own})"),
        _ => by_way_of(random, "tags", &format!("merge(\n    {own},\n    local.common,\n  )")),
    };
    let resource = |arguments: String| {
        format!("\nresource \"aws_cloudwatch_log_group\" \"{id}\" {{\n{arguments}}}\n")
    };
    let each = r#"  name     = "NS-ID${each.key}""#.replace("ID", id);
    let (block, has_instances, is_shared) = match random.random_range(0..6) {
        0 | 1 => (
            resource(format!(
                "  name = \"NS-{id}\"\n  retention_in_days = {days}\n  tags = {tags}\n"
            )),
            false,
            false,
        ),
        2 => {
            let days = if random.random() { format!("  days   = {days}\n") } else { String::new() };
            (
                format!(
                    "\nmodule \"{id}\" {{\n  source = \"./group\"\n  name   = \"NS-{id}\"\n{days}  tags   = local.common\n}}\n"
                ),
                false,
                false,
            )
        }
        3 => {
            let all = by_way_of(
                random,
                "all",
                r#"{ a = { days = 7, tags = { Own = "own", Team = "core" } }, b = { tags = { Own = "own", Team = "core" } } }"#,
            );
            (
                resource(format!(
                    "  for_each = {all}\n{each}\n  retention_in_days = try(each.value.days, {days})\n  tags = each.value.tags\n"
                )),
                true,
                false,
            )
        }
        4 => {
            let item = |key| {
                format!(r#"{{ key = "{key}", days = 7, tags = {{ Own = "own", Team = "core" }} }}"#)
            };
            let all = by_way_of(random, "all", &format!("[{}, {}]", item("a"), item("b")));
            (
                resource(format!(
                    "  for_each = {{ for it in {all} : it.key => it }}\n{each}\n  retention_in_days = each.value.days\n  tags = each.value.tags\n"
                )),
                true,
                false,
            )
        }
        _ => (
            resource(format!(
                "  for_each = toset([\"a\", \"b\"])\n{each}\n  retention_in_days = {days}\n  tags = {tags}\n"
            )),
            true,
            true,
        ),
    };
    let address = match block.starts_with("\nmodule") {
        true => format!("module.{id}.aws_cloudwatch_log_group.this"),
        false => format!("aws_cloudwatch_log_group.{id}"),
    };
    *main += &block;
    let instance = |key| Group {
        name: format!("{id}{key}"),
        address: format!("{address}[\"{key}\"]"),
        is_shared,
    };
    match has_instances {
        true => vec![instance("a"), instance("b")],
        false => vec![Group { name: id.into(), address, is_shared }],
    }
}

/// `text` as one editor or another would save it.
fn saved(random: &mut StdRng, text: &str) -> String {
    let text = if random.random_ratio(1, 3) { text.trim_end() } else { text };
    let text = if random.random_ratio(1, 3) { text.replace('\n', "\r\n") } else { text.into() };
    if random.random_ratio(1, 4) { format!("\u{feff}{text}") } else { text }
}
