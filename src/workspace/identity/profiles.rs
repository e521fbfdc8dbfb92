//! A Workspace with several identities: those in `spec.profiles`, and Terragrunt's `iam_role`.

use std::collections::BTreeMap;

use futures::future::try_join_all;

use super::folder::{Folder, Section};
use super::issuer::{Issuer, Route};
use super::{Asker, Identity, Variables, Wanted};
use crate::api::{Failure, Profile, Reason, WorkspaceSpec};
use crate::aws::{DEFAULT_PROFILE, Keys};
use crate::terragrunt::IamRole;
use crate::workspace::inputs::Inputs;
use crate::workspace::load::cannot_write;
use crate::workspace::profiles::setting_lines;

/// The variable that chooses the profile of whatever names none.
const CHOSEN: &str = "AWS_PROFILE";
/// The profile of Terragrunt's `iam_role`. A manifest cannot give a profile this name.
const ROLE_PROFILE: &str = "furrow~iam_role";

/// Every profile, by its name. `own` is the identity in `spec.credentials`.
pub(super) async fn wanted(
    asker: &Asker<'_>,
    spec: &WorkspaceSpec,
    inputs: &Inputs,
    own: Option<Wanted>,
    route: &Route<'_>,
) -> Result<BTreeMap<String, Wanted>, Failure> {
    let plain = |issuer| Wanted { issuer, given: None, settings: Variables::new() };
    let assume = |base: Option<&Wanted>, role, what: &str| {
        let message =
            format!("{what} is a role, and the Workspace has no credentials to assume it");
        let base = base.ok_or_else(|| Reason::InvalidSpec.because(message))?;
        let env = with_settings(route.env.clone(), base);
        let issuer = base.issuer.clone().assuming(role, &Route { env: &env, ..*route });
        Ok::<_, Failure>(Wanted { settings: base.settings.clone(), ..plain(issuer) })
    };
    let mut all = BTreeMap::from_iter(own.clone().map(|own| (DEFAULT_PROFILE.to_owned(), own)));
    for (name, profile) in &spec.profiles {
        let field = format!("spec.profiles.{name}");
        let wanted = match profile {
            Profile::WebIdentity(web) => plain(asker.web(web, route).await?),
            Profile::Operator(it) => plain(asker.operator(it, &format!("{field}.operator"))?),
            Profile::RoleArn(arn) => assume(own.as_ref(), IamRole::new(arn), &field)?,
            Profile::SecretRef(secret) => {
                let mut settings = inputs.profile_secrets[name].clone();
                let given = Keys::from_variables(|name| settings.get(name).cloned());
                settings.retain(|name, _| !Keys::VARIABLES.contains(&name.as_str()));
                Wanted { issuer: Issuer::Secret { name: secret.name.clone() }, given, settings }
            }
        };
        all.insert(name.clone(), wanted);
    }
    if let Some(role) = &inputs.role {
        let base = chosen(route.env, &all)?.map(|name| &all[name]);
        all.insert(ROLE_PROFILE.into(), assume(base, role.clone(), "Terragrunt's iam_role")?);
    }
    Ok(all)
}

/// Gets the keys of every profile, and writes the file in which children find them.
pub(super) async fn identity(
    asker: &Asker<'_>,
    inputs: &Inputs,
    all: BTreeMap<String, Wanted>,
    mut env: Variables,
) -> Result<Identity, Failure> {
    let chosen = match all.contains_key(ROLE_PROFILE) {
        true => Some(ROLE_PROFILE.to_owned()),
        false => chosen(&env, &all)?.map(String::from),
    };
    let asking = all.iter().map(async |(name, wanted)| {
        let keys = asker.use_keys(wanted).await;
        keys.map_err(|failure| failure.context(format_args!("the profile {name}")))
    });
    let keys = try_join_all(Vec::from_iter(asking)).await?;

    // Keys in the environment would outrank a profile in some programs, and not in others.
    env.retain(|name, _| name != CHOSEN && !Keys::VARIABLES.contains(&name.as_str()));
    let connections = &asker.identities.connections;
    let mut named = BTreeMap::from_iter(all.iter().zip(&keys).map(|((name, wanted), keys)| {
        (name.clone(), connections.renewed(with_settings(env.clone(), wanted), Some(keys.keys())))
    }));
    let lines = Vec::from_iter(named.values().map(setting_lines));
    let sections = all.keys().zip(&keys).zip(&lines);
    let sections =
        sections.map(|((name, keys), settings)| Section { name, keys: keys.folder(), settings });
    let folder = Folder::of_profiles(&asker.identities.cache.dir, &Vec::from_iter(sections));

    let own = chosen.as_ref().map(|name| named[name].clone());
    named.remove(ROLE_PROFILE);
    let aws = own.unwrap_or_else(|| connections.identity(env.clone())).with_profiles(named);
    inputs.outranking_variables().for_each(|name| _ = env.remove(name));
    env.extend(chosen.filter(|name| name != DEFAULT_PROFILE).map(|name| (CHOSEN.into(), name)));
    Ok(Identity { aws, env, keys, profiles: Some(folder.map_err(cannot_write)?) })
}

/// The profile of whatever names none. It is `None` if there is no such identity.
fn chosen<'a>(
    env: &'a Variables,
    all: &BTreeMap<String, Wanted>,
) -> Result<Option<&'a str>, Failure> {
    match env.get(CHOSEN).map(String::as_str).filter(|name| !name.is_empty()) {
        None => Ok(Some(DEFAULT_PROFILE).filter(|name| all.contains_key(*name))),
        Some(name) if all.contains_key(name) => Ok(Some(name)),
        Some(name) => Err(Reason::InvalidSpec
            .because(format!("{CHOSEN} is {name:?}, and spec.profiles has no such profile"))),
    }
}

/// A profile's own region and endpoint outrank the Workspace's.
fn with_settings(env: Variables, wanted: &Wanted) -> Variables {
    env.into_iter().chain(wanted.settings.clone()).collect()
}
