//! Seeded histories of edits, unrelated commits, new data, upstream changes and changes by hand.
//!
//! Two Workspaces live through each history. One is checked after every event, and the other only
//! now and then. A model that knows the true causes says what each check must find and apply.
//! `FURROW_HISTORIES=FROM..TO` chooses the seeds.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::{env, thread};

use rand::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

const EVENTS: usize = 5;
const LANES: usize = 4;

const ROOT: &str = r#"
variable "name" {}
variable "release" {}
data "aws_ssm_parameter" "image" { name = "/LANE/image" }
module "m" {
  source = "./module"
  text   = "release ${var.release}"
}
resource "terraform_data" "template" { input = templatefile("text.tpl", { name = var.name }) }
resource "terraform_data" "data" { input = data.aws_ssm_parameter.image.insecure_value }
resource "terraform_data" "upstream" { input = data.terraform_remote_state.up.outputs.word }
resource "aws_ssm_parameter" "hand" {
  name  = "/LANE/${var.name}"
  type  = "String"
  value = "as configured"
}
output "applied" {
  value = [module.m.text, terraform_data.template.input, terraform_data.data.input, terraform_data.upstream.input]
}
"#;

const MODULE: &str = r#"
variable "text" {}
resource "terraform_data" "variable" { input = var.text }
output "text" { value = var.text }
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Variable,
    Template,
    Data,
    Upstream,
    Hand,
    Readme,
    Comment,
}

use Event::{Comment, Data, Hand, Readme, Template, Upstream, Variable};

/// The events that change a value, in the order of the output `applied`.
const VALUED: [Event; 4] = [Variable, Template, Data, Upstream];

impl Event {
    /// The change that the event puts into the plan, as [`causes`] writes it.
    fn change(self) -> Option<&'static str> {
        Some(match self {
            Variable => "module.m.terraform_data.variable: Edit",
            Template => "terraform_data.template: Edit",
            Data => "terraform_data.data: Data",
            Upstream => "terraform_data.upstream: Upstream",
            Hand => "aws_ssm_parameter.hand: Drift",
            Readme | Comment => return None,
        })
    }

    fn is_asked(self) -> bool {
        matches!(self, Variable | Template | Upstream)
    }
}

/// A repository, an upstream and the two Workspaces. Every history leaves them in sync.
struct Lane {
    ns: Namespace<'static>,
    git: Repository,
    /// How often each event has happened, which is also the value that it last set.
    counts: BTreeMap<Event, usize>,
    readers: [Reader; 2],
}

struct Reader {
    name: &'static str,
    /// The counts as of its last apply.
    applied: BTreeMap<Event, usize>,
}

#[test]
fn the_causes_are_the_true_ones_however_the_events_fall_between_checks() {
    let seeds = env::var("FURROW_HISTORIES").unwrap_or("0..6".into());
    let (from, to) = seeds.split_once("..").expect("FURROW_HISTORIES is FROM..TO");
    let seeds = from.parse::<u64>().unwrap()..to.parse().unwrap();
    let (lanes, waiting) = (seeds.clone().count().div_ceil(3).min(LANES), Mutex::new(seeds));
    let next = || waiting.lock().unwrap().next();
    let play = |number| {
        let mut lane = Lane::start(number);
        while let Some(seed) = next() {
            lane.play(seed);
        }
    };
    thread::scope(|scope| (0..lanes).for_each(|number| drop(scope.spawn(move || play(number)))));
}

impl Lane {
    fn start(number: usize) -> Self {
        let ns = Stage::shared().namespace(&format!("histories-{number}"));
        let git = Repository::new(&Site::start(), "r");
        let root = ROOT.replace("LANE", &ns.name) + &remote_state("up", &ns.name);
        git.commit(&[("main.tf", &root), ("module/main.tf", MODULE)]);
        let readers = ["often", "seldom"].map(|name| Reader { name, applied: BTreeMap::new() });
        let mut lane = Self { ns, git, counts: BTreeMap::new(), readers };
        VALUED.into_iter().for_each(|event| lane.happen(event));
        for reader in &mut lane.readers {
            let more = json!({"apply": "Auto", "interval": "24h", "vars": {"name": reader.name}});
            let key = format!("{}-{}", lane.ns.name, reader.name);
            lane.ns.workspace(reader.name, from_git(&lane.git, on_s3("", &key, more)));
            lane.ns.ready(reader.name);
            reader.applied = lane.counts.clone();
        }
        lane.suspend_seldom();
        lane
    }

    fn play(&mut self, seed: u64) {
        let mut random = StdRng::seed_from_u64(seed);
        let all = [Variable, Template, Data, Upstream, Hand, Readme, Comment];
        let events = [(); EVENTS].map(|()| all[random.random_range(..all.len())]);
        let mut statuses = [Value::Null, Value::Null];
        for (at, event) in events.into_iter().enumerate() {
            let context = format!("seed {seed}, after {:?} of {events:?}", &events[..=at]);
            self.happen(event);
            statuses[0] = self.ns.reconcile("often");
            self.judge(0, &statuses[0], &context);
            if at + 1 == EVENTS || random.random_ratio(1, 5) {
                self.ns.edit("seldom", json!({"suspend": false}));
                let has_ended = |it: &Value| !has_condition(it, "Reconciling", "True");
                statuses[1] = self.ns.status("seldom", has_ended);
                self.judge(1, &statuses[1], &context);
                if at + 1 < EVENTS {
                    self.suspend_seldom();
                }
            }
        }
        // Only the order of events counts: what comes unasked after an edit may meet it unapplied.
        let first_asked = events.iter().position(|it| it.is_asked()).unwrap_or(EVENTS);
        if !events[first_asked..].iter().any(|it| matches!(it, Data | Hand)) {
            assert_eq!(statuses[0]["outputs"], statuses[1]["outputs"], "seed {seed}");
        }
        for (reader, status) in self.readers.iter_mut().zip(&statuses) {
            if status["plan"]["id"].is_string() {
                self.ns.approve(reader.name, status);
                self.ns.status(reader.name, |it| {
                    it["state"] != status["state"] && reason(it) == "Applied"
                });
                reader.applied = self.counts.clone();
            }
        }
        self.suspend_seldom();
    }

    fn happen(&mut self, event: Event) {
        let count = *self.counts.entry(event).and_modify(|it| *it += 1).or_insert(1);
        let (ns, text) = (&self.ns, count.to_string());
        let commit = |path, content: String| drop(self.git.commit(&[(path, &content)]));
        match event {
            Variable => commit("terraform.tfvars", format!("release = {count}")),
            Template => commit("text.tpl", format!("%{{ if name != \"\" }}{count}%{{ endif }}")),
            Readme => commit("README.md", text),
            Comment => commit("module/main.tf", format!("# {count}{MODULE}")),
            Data => put_parameter(&format!("/{}/image", ns.name), &text),
            Hand => self
                .readers
                .iter()
                .for_each(|it| put_parameter(&format!("/{}/{}", ns.name, it.name), &text)),
            Upstream => {
                ns.workspace("up", on_s3(&saying(&text), &ns.name, json!({"interval": "24h"})));
                ns.says("up", &text);
            }
        }
    }

    /// Compares the status after a check with the model, and brings the model up to date.
    fn judge(&mut self, reader: usize, status: &Value, context: &str) {
        let reader = &mut self.readers[reader];
        let context = format!("{}, {context}: {status:#}", reader.name);
        let is_pending =
            |(event, count): &(&Event, &usize)| reader.applied.get(event) != Some(count);
        let pending =
            Vec::from_iter(self.counts.iter().filter(is_pending).map(|(event, _)| *event));
        let mut expected = Vec::from_iter(pending.iter().filter_map(|it| it.change()));
        let mut found = causes(&status["plan"]["changes"]);
        let reasons = match (pending.iter().any(|it| it.is_asked()), pending.contains(&Hand)) {
            (true, true) => ["AwaitingApproval"; 2],
            (false, _) if !expected.is_empty() => ["DriftDetected"; 2],
            (false, _) => ["InSync"; 2],
            (true, false) => {
                reader.applied = self.counts.clone();
                assert!(found.is_empty(), "{context}");
                let run =
                    status["runs"].as_array().unwrap().iter().find(|it| it["outcome"] == "Applied");
                let kept = self.ns.get("configmap", text(&run.expect(&context)["configMaps"][0]));
                found = causes(
                    &serde_json::from_str::<Value>(text(&kept["data"]["why"])).unwrap()["changes"],
                );
                found.retain(|change| !change.starts_with("output."));
                // An upstream's wake-up may have come before the check that was asked for.
                ["Applied", "InSync"]
            }
        };
        expected.sort();
        found.sort();
        assert!(
            reasons.contains(&reason(status)) && found == expected,
            "not {reasons:?} with {expected:?}: {context}"
        );
        let mut values = VALUED.map(|event| reader.applied[&event].to_string());
        values[0].insert_str(0, "release ");
        assert_eq!(status["outputs"]["applied"], json!(values), "{context}");
    }

    fn suspend_seldom(&self) {
        self.ns.edit("seldom", json!({"suspend": true}));
    }
}
