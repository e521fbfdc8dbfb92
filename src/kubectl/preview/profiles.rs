//! A Workspace's own AWS identities, for a user who may read their keys.

use std::collections::BTreeMap;
use std::io::Write;

use super::session::Preview;
use crate::api::{Failure, Profile, Reason, WorkspaceSpec};
use crate::aws::{Connections, DEFAULT_PROFILE, Identity, Keys, Options};
use crate::install::Environment;
use crate::terragrunt::IamRole;
use crate::workspace::identity::assuming;
use crate::workspace::inputs::{AWS_KEYS, Inputs};
use crate::workspace::load::cannot_write;
use crate::workspace::profiles::setting_lines;
use crate::workspace::redact::Redactor;

/// Whether the Secrets that the user has read lead to every identity of the Workspace. Only the
/// operator can get the keys of a `webIdentity`, or its own.
pub fn are_at_hand(spec: &WorkspaceSpec, inputs: &Inputs) -> bool {
    let has_keys = inputs.env.contains_key(AWS_KEYS[0]);
    let is_at_hand = |profile: &Profile| match profile {
        Profile::SecretRef(_) => true,
        Profile::RoleArn(_) => has_keys,
        Profile::WebIdentity(_) | Profile::Operator(_) => false,
    };
    let is_all = spec.credentials.is_none() && !spec.profiles.is_empty();
    (has_keys || is_all) && spec.profiles.values().all(is_at_hand)
}

/// The Workspace's identity with its profiles, and the variables by which children find those.
pub async fn identity(
    preview: &Preview,
    spec: &WorkspaceSpec,
    inputs: &Inputs,
    redactor: &Redactor,
) -> Result<(Identity, Environment), Failure> {
    let connections = Connections::default();
    let own = connections.identity(inputs.env.clone());
    if spec.profiles.is_empty() {
        return Ok((own, Environment::new()));
    }
    let mut route = inputs.env.clone();
    route.retain(|name, _| !AWS_KEYS.contains(&name.as_str()));
    let default = inputs.env.contains_key(AWS_KEYS[0]).then(|| inputs.env.clone());
    let mut all = BTreeMap::from_iter(default.map(|env| (DEFAULT_PROFILE.to_owned(), env)));
    for (name, profile) in &spec.profiles {
        let mut variables = inputs.profile_secrets.get(name).cloned().unwrap_or_default();
        if let Profile::RoleArn(arn) = profile {
            let keys = assume(&own, arn)
                .await
                .map_err(|it| it.context(format_args!("the profile {name}")))?;
            variables.extend(keys.variables().filter_map(|(name, it)| Some((name.into(), it?))));
            variables.values().for_each(|secret| redactor.add_whole(secret));
        }
        all.insert(name.clone(), route.clone().into_iter().chain(variables).collect());
    }
    let named =
        BTreeMap::from_iter(all.into_iter().map(|(name, env)| (name, connections.identity(env))));
    let unset = AWS_KEYS.into_iter().chain(inputs.outranking_variables());
    let mut child_env = Environment::from_iter(unset.map(|name| (name.into(), String::new())));
    let path = write_file(preview, &named).map_err(cannot_write)?;
    child_env.insert("AWS_SHARED_CREDENTIALS_FILE".into(), path);
    let all = own.with_profiles(named.clone());
    let chosen = all.profile(all.variable("AWS_PROFILE").as_deref().unwrap_or(DEFAULT_PROFILE));
    let chosen = chosen.map_err(|error| Reason::InvalidSpec.caused_by(error))?;
    Ok((chosen.unwrap_or(all).with_profiles(named), child_env))
}

async fn assume(own: &Identity, arn: &str) -> Result<Keys, Failure> {
    let (region, role) = (own.sts_region(arn, None), assuming(&IamRole::new(arn), None));
    let options = Options { region: Some(region), assume_role: Some(role), ..Options::default() };
    let issued = async { own.clients(&options).await?.keys().await };
    Ok(issued.await.map_err(|error| Reason::CredentialsFailed.caused_by(error))?.0)
}

/// Writes a credentials file that only the user can read, and that goes when the command ends.
fn write_file(preview: &Preview, all: &BTreeMap<String, Identity>) -> std::io::Result<String> {
    let (mut file, path) = tempfile::NamedTempFile::new_in(&preview.work_dir)?.keep()?;
    for (name, identity) in all {
        let keys = AWS_KEYS.into_iter().filter_map(|variable| {
            // A line break in a value could add a setting that runs a command.
            let value = identity.variable(variable).filter(|it| !it.contains(char::is_control))?;
            Some(format!("{} = {value}", variable.to_lowercase()))
        });
        writeln!(file, "[{name}]")?;
        keys.chain(setting_lines(identity)).try_for_each(|line| writeln!(file, "{line}"))?;
    }
    Ok(path.display().to_string())
}
