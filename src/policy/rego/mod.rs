//! Rego policies on Terraform's JSON plan, with conftest's conventions.

mod builtins;
mod contents;
mod heads;
mod input;
mod load;
mod negations;
mod outline;
mod text;

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use regorus::utils::limits::ExecutionTimerConfig;
use regorus::{Engine, Value};

use super::{ConfigMaps, contained, too_slow};
use crate::api::{RegoSource, RuleAction};
pub(super) use input::Input;

/// The evaluator reads the clock once in this many steps.
const STEPS_BETWEEN_CHECKS: NonZeroU32 = NonZeroU32::new(256).unwrap();

pub(super) struct Rego {
    /// Has analysed its files, and is cloned for each evaluation.
    engine: Engine,
    packages: Vec<Package>,
}

/// A package whose rules are evaluated.
struct Package {
    name: String,
    rules: Vec<String>,
    has_exceptions: bool,
}

pub(super) struct Finding {
    /// With its package, unless that is `main`.
    pub rule: String,
    pub action: RuleAction,
    /// An error is why the rule cannot be evaluated.
    pub said: Result<Said, String>,
}

pub(super) struct Said {
    pub message: String,
    pub address: Option<String>,
}

impl Rego {
    pub fn compile(sources: &[RegoSource], config_maps: &ConfigMaps) -> Result<Self, String> {
        contained(|| {
            let (engine, outline) = load::load(sources, config_maps)?;
            let main = ["main".to_owned()];
            let mut names: Vec<_> = (sources.iter())
                .flat_map(|it| if it.packages.is_empty() { &main } else { &it.packages[..] })
                .collect();
            names.sort();
            names.dedup();
            let packages = names.into_iter().map(|name| {
                let all = || outline.rules_of(name);
                let rules: Vec<_> = all().filter(|it| parts_of(it).is_some()).cloned().collect();
                if rules.is_empty() {
                    return Err(format!("the package {name} has no deny, violation or warn rule"));
                }
                let has_exceptions = all().any(|it| it == "exception");
                Ok(Package { name: name.clone(), rules, has_exceptions })
            });
            Ok(Self { engine, packages: packages.collect::<Result<_, _>>()? })
        })
    }

    pub fn evaluate(&self, input: Input, limit: Duration) -> Vec<Finding> {
        let (mut engine, started) = (self.engine.clone(), Instant::now());
        engine.set_input(input.0);
        let mut members = |package: &Package, rule: &str| {
            engine.set_execution_timer_config(ExecutionTimerConfig {
                limit: limit.saturating_sub(started.elapsed()),
                check_interval: STEPS_BETWEEN_CHECKS,
            });
            let value = engine.eval_rule(format!("data.{}.{rule}", package.name));
            if started.elapsed() >= limit {
                return Err(too_slow(limit));
            }
            members_of(&value.map_err(one_line)?)
        };
        let mut findings = Vec::new();
        for package in &self.packages {
            let finding = |rule: &str, action, said| {
                let prefix =
                    if package.name == "main" { "" } else { &format!("{}.", package.name) };
                Finding { rule: format!("{prefix}{rule}"), action, said }
            };
            let exceptions = package.has_exceptions.then(|| members(package, "exception"));
            let exceptions = exceptions.unwrap_or(Ok(Vec::new())).unwrap_or_else(|why| {
                findings.push(finding("exception", RuleAction::Deny, Err(why)));
                Vec::new()
            });
            let excepted: Vec<_> = exceptions.iter().flat_map(members_of).flatten().collect();
            for rule in &package.rules {
                let Some((action, suffix)) = parts_of(rule) else { continue };
                if excepted.contains(&suffix.into()) {
                    continue;
                }
                match members(package, rule) {
                    Ok(all) => {
                        findings.extend(all.iter().map(|it| finding(rule, action, said(it))))
                    }
                    Err(why) => findings.push(finding(rule, action, Err(why))),
                }
            }
        }
        findings
    }
}

/// What a rule of this name does, and the name by which an exception refers to it.
fn parts_of(rule: &str) -> Option<(RuleAction, &str)> {
    let (kind, suffix) = rule.split_once('_').unwrap_or((rule, ""));
    match kind {
        "deny" | "violation" => Some((RuleAction::Deny, suffix)),
        "warn" => Some((RuleAction::Warn, suffix)),
        _ => None,
    }
}

fn members_of(value: &Value) -> Result<Vec<Value>, String> {
    match value {
        Value::Undefined | Value::Bool(false) => Ok(Vec::new()),
        Value::Set(set) => Ok(set.iter().cloned().collect()),
        Value::Array(array) => Ok(array.to_vec()),
        // `deny[message] if` makes an object whose keys are the messages.
        Value::Object(object) if object.values().all(|it| *it == Value::Bool(true)) => {
            Ok(object.keys().cloned().collect())
        }
        _ => Err("its value is not a set of messages".into()),
    }
}

fn said(result: &Value) -> Result<Said, String> {
    let text = |value: &Value| value.as_string().ok().map(ToString::to_string);
    let message = text(result).or_else(|| text(&result["msg"]));
    let message = message.ok_or("a result is neither a string nor an object with a string msg")?;
    Ok(Said { message, address: text(&result["address"]) })
}

/// `FILE:LINE: message`, from an error that quotes its line of the source.
fn one_line(error: impl ToString) -> String {
    let text = error.to_string();
    let place = text.lines().find_map(|line| line.strip_prefix("--> ")?.rsplit_once(':'));
    let message = text.rsplit("\nerror: ").next().unwrap_or_default().trim();
    place.map_or(message.into(), |(place, _column)| format!("{place}: {message}"))
}
