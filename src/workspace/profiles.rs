//! Finds the AWS profiles that a configuration names, so that one message can list all that lack an
//! identity.

use std::collections::BTreeSet;

use super::inputs::PROFILE_SETTINGS;
use crate::aws::Identity;
use crate::backend::Settings;
use crate::config::{Config, Root};
use crate::diag::Diagnostics;
use crate::lang::{Body, Expr};

const PROFILE: &str = "profile";

/// The names that are known before a plan: those in the backend, in `provider "aws"` blocks, and in
/// the settings of remote states.
pub fn named_in(root: &Root, config: &Config, backend: Option<&Settings>) -> BTreeSet<String> {
    let of_backend = backend.and_then(|it| it.get(PROFILE)?.as_str());
    let mut names = BTreeSet::from_iter(of_backend.map(String::from));
    for (path, module) in &config.modules {
        let providers = module.providers.iter().filter(|it| &*it.address.provider.name == "aws");
        let providers = providers.filter_map(|it| argument(&it.body, PROFILE));
        let states =
            module.resources.values().filter(|it| &*it.address.ty == "terraform_remote_state");
        let states = states.filter_map(|it| entry(&argument(&it.body, "config")?, PROFILE));
        for expr in providers.chain(states) {
            let value = if path.is_root() { root.evaluate(&expr) } else { expr.constant() };
            let value = value.ok().filter(|it| !it.marks().hides());
            names.extend(value.as_ref().and_then(|it| it.as_str()).map(String::from));
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn argument(body: &Body, name: &str) -> Option<Expr> {
    body.content(|_| None, &mut Diagnostics::new()).expr(name).cloned()
}

fn entry(object: &Expr, name: &str) -> Option<Expr> {
    let is_it = |key: &Expr| key.constant().is_ok_and(|key| key.as_str() == Some(name));
    object.as_map()?.iter().find(|(key, _)| is_it(key)).map(|(_, value)| value.clone())
}

/// The lines with which a file of profiles gives one of them the region and endpoint of `identity`.
pub fn setting_lines(identity: &Identity) -> Vec<String> {
    let [(_, region), (variable, endpoint)] = PROFILE_SETTINGS;
    let settings = [(region, identity.region()), (endpoint, identity.variable(variable))];
    let line = |(key, value): (_, Option<String>)| {
        // A line break in a value could add a setting that runs a command.
        Some(format!("{key} = {}", value.filter(|it| !it.contains(char::is_control))?))
    };
    settings.into_iter().filter_map(line).collect()
}
