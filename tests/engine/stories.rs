//! Stories that Furrow and OpenTofu each act out in a folder of their own, with the same results.
//!
//! A file in `stories/` holds several. `### NAME` starts one, `--- PATH` writes the lines after it
//! to a file, and `$ STEP` takes a step. `STORY=TEXT` runs only those whose name holds the text.
//!
//! | step | compared |
//! | --- | --- |
//! | `plan ARGS` | exit status; actions, reasons, values, drift and outputs |
//! | `apply ARGS` | exit status, and the whole state |
//! | `tf ARGS` | exit status |
//! | `print ARGS` | exit status and standard output |
//! | `sh CODE` | exit status and standard output; `$TF` is the tool |
//! | `fails TEXT` | nothing: Furrow's last command must have failed, and said `TEXT` |
//!
//! A command that fails must be followed by `fails`, so that no story passes by failing twice.

use std::process::Command;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::{Outcome, Scratch, run};

macro_rules! stories {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check(concat!("tests/engine/stories/", stringify!($name), ".txt"));
        }
    )*};
}

stories!(
    conditions, data, expansion, imports, lifecycle, mistakes, modules, moves, targets, values
);

fn check(file: &str) {
    let text = std::fs::read_to_string(crate::support::repository(file)).unwrap();
    let only = std::env::var("STORY").unwrap_or_default();
    let stories = text.split("### ").skip(1).map(|story| story.split_once('\n').unwrap());
    let failures: Vec<_> = stories
        .filter(|(name, _)| name.contains(&only))
        .filter_map(|(name, story)| tell(story).err().map(|why| format!("### {name}\n{why}")))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

fn tell(story: &str) -> Result<(), String> {
    let twins = [("furrow", Scratch::new()), ("tofu", Scratch::new())];
    let is_step = |line: &&str| line.starts_with("$ ") || line.starts_with("--- ");
    let mut lines = story.lines().peekable();
    let mut failed: Option<Outcome> = None;
    while let Some(line) = lines.next() {
        if let Some(path) = line.strip_prefix("--- ") {
            let content = std::iter::from_fn(|| lines.next_if(|line| !is_step(line)));
            let content: String = content.map(|line| format!("{line}\n")).collect();
            twins.iter().for_each(|(_, folder)| _ = folder.write(path, &content));
        } else if let Some(text) = line.strip_prefix("$ fails ") {
            let outcome = failed.take().ok_or(format!("{line}: nothing failed"))?;
            if !outcome.stderr.contains(text) {
                return Err(format!("{line}: not said by {outcome}"));
            }
        } else if let Some(step) = line.strip_prefix("$ ") {
            if failed.is_some() {
                break;
            }
            let [(ours, seen), (theirs, wanted)] =
                twins.each_ref().map(|(tool, folder)| take(tool, folder, step));
            if ours.code != theirs.code {
                return Err(format!("{line}\n{ours}\n{theirs}"));
            }
            if seen != wanted {
                let only = |a: &[String], b: &[String], sign| -> String {
                    a.iter()
                        .filter(|it| !b.contains(it))
                        .map(|it| format!("{sign} {it}\n"))
                        .collect()
                };
                let (ours, theirs) =
                    (only(&seen, &wanted, "furrow"), only(&wanted, &seen, "tofu  "));
                return Err(format!("{line}\n{ours}{theirs}"));
            }
            failed = (ours.code == Some(1)).then_some(ours);
        }
    }
    failed.map_or(Ok(()), |outcome| Err(format!("unexpected failure of {outcome}")))
}

/// Takes a step, and returns its outcome and what is compared.
fn take(tool: &str, folder: &Scratch, step: &str) -> (Outcome, Vec<String>) {
    let (verb, rest) = step.split_once(' ').unwrap_or((step, ""));
    let tf = |args: &str| run(&mut folder.command(tool, args));
    let (outcome, rows) = match verb {
        "plan" => {
            let outcome =
                tf(&format!("plan -no-color -input=false -detailed-exitcode -out=plan {rest}"));
            let planned = outcome.code != Some(1);
            (outcome, if planned { plan_rows(&tf("show -json plan").json()) } else { Vec::new() })
        }
        "apply" => {
            let outcome = tf(&format!("apply -no-color -input=false -auto-approve {rest}"));
            let state = std::fs::read(folder.path("terraform.tfstate")).unwrap_or_default();
            (outcome, state_rows(&serde_json::from_slice(&state).unwrap_or_default()))
        }
        "tf" => (tf(rest), Vec::new()),
        "sh" | "print" => {
            let outcome = match verb {
                "sh" => {
                    let own = folder.command(tool, "");
                    let env = own.get_envs().filter_map(|(name, value)| Some((name, value?)));
                    let mut shell = Command::new("sh");
                    shell.env_clear().envs(env).env("TF", own.get_program());
                    run(shell.args(["-c", rest]).current_dir(folder.dir()))
                }
                _ => tf(rest),
            };
            let rows = vec![outcome.stdout.clone().into()];
            (outcome, rows)
        }
        _ => panic!("there is no step {verb}"),
    };
    let volatile = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{15,}|registry\.\w+\.\w+/";
    let volatile = Regex::new(volatile).unwrap();
    let mut rows: Vec<_> =
        rows.iter().map(|row| volatile.replace_all(&row.to_string(), "").into_owned()).collect();
    rows.sort();
    (outcome, rows)
}

fn plan_rows(plan: &Value) -> Vec<Value> {
    let change = |change: &Value| {
        json!({
            "actions": change["actions"],
            "after": change["after"],
            "unknown": flagged(&change["after_unknown"], ""),
            "sensitive": flagged(&change["after_sensitive"], ""),
            "replace": change["replace_paths"],
            "importing": change["importing"],
        })
    };
    let resources =
        items(&plan["resource_changes"]).filter(|it| it["mode"] != "ephemeral").map(|it| {
            let place = [&it["address"], &it["previous_address"], &it["action_reason"]];
            json!([place, it["deposed"].is_string(), change(&it["change"])])
        });
    let drift = items(&plan["resource_drift"])
        .map(|it| json!(["drift", it["address"], it["change"]["actions"]]));
    let outputs = entries(&plan["output_changes"]).map(|(name, it)| json!([name, change(it)]));
    resources.chain(drift).chain(outputs).collect()
}

pub fn state_rows(state: &Value) -> Vec<Value> {
    let objects = items(&state["resources"]).flat_map(|resource| {
        items(&resource["instances"]).map(move |object| {
            let place = ["module", "mode", "type", "name", "provider"].map(|key| &resource[key]);
            let keys = [
                "index_key",
                "status",
                "attributes",
                "dependencies",
                "create_before_destroy",
                "provider",
            ];
            let mut sensitive: Vec<_> =
                items(&object["sensitive_attributes"]).map(Value::to_string).collect();
            sensitive.sort();
            json!([place, object["deposed"].is_string(), keys.map(|key| &object[key]), sensitive])
        })
    });
    let outputs = entries(&state["outputs"]).map(|output| json!(output));
    let failed = items(&state["check_results"]).filter(|it| it["status"] == "fail");
    objects.chain(outputs).chain(failed.map(|it| it["config_addr"].clone())).collect()
}

/// The places at which a mask is true.
fn flagged(mask: &Value, at: &str) -> Vec<String> {
    let by_index = items(mask).enumerate().map(|(index, part)| (index.to_string(), part));
    let parts = by_index.chain(entries(mask).map(|(key, part)| (key.clone(), part)));
    let inside = parts.flat_map(|(step, part)| flagged(part, &format!("{at}/{step}")));
    inside.chain((*mask == true).then(|| at.to_owned())).collect()
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
