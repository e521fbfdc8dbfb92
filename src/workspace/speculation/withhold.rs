//! A pull request's author can send away whatever its plan can read. So that plan gets an AWS
//! identity of its own, and none of the Workspace's Secrets unless they are allowed.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;

use crate::api::{Credentials, Failure, Profile, WorkspaceSpec};
use crate::lang::functions::decode_tfvars;
use crate::value::{Marks, Value, json};
use crate::workspace::fetch::{Data, Fetched, Output, Outputs};
use crate::workspace::inputs::{AWS_KEYS, Given, Inputs, Variable, is_public};
use crate::workspace::redact::Redactor;
use crate::workspace::references::{self, Kind, Reference};

/// Besides [`AWS_KEYS`], the variables that some program takes an AWS identity from.
const OTHER_IDENTITY_VARIABLES: [&str; 9] = [
    "AWS_ACCESS_KEY",
    "AWS_SECRET_KEY",
    "AWS_SECURITY_TOKEN",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_CONFIG_FILE",
    "AWS_ROLE_ARN",
    "AWS_SSE_CUSTOMER_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "TF_AWS_WEB_IDENTITY_TOKEN",
];

/// What a Repository lets the plans of its pull requests have.
pub struct Allowance<'a> {
    pub identity: &'a Credentials,
    /// The Secrets, and the Workspaces whose hidden outputs, that they may read.
    pub objects: &'a BTreeSet<Reference>,
}

/// All that such a plan is loaded from.
pub struct Restricted {
    pub spec: WorkspaceSpec,
    pub fetched: Fetched,
    pub inputs: Inputs,
    /// The names of the Secrets whose variables or files the plan has to do without.
    pub withheld: BTreeSet<String>,
}

/// What `allowSecrets` allows: all that `specs` take inputs from, but for the Secrets that any of them
/// logs in with. They are those of the branch, so that no new folder's name can choose another Secret.
pub fn allowable(specs: &[WorkspaceSpec], namespace: &str) -> BTreeSet<Reference> {
    let mut objects =
        BTreeSet::from_iter(specs.iter().flat_map(|it| references::of_inputs(it, namespace)));
    for spec in specs {
        let logins = spec.credentials.iter().filter_map(Credentials::secret);
        let logins = logins.chain(spec.profiles.values().filter_map(Profile::secret));
        for login in logins.chain(spec.source_credentials.iter().map(|it| &it.secret_ref)) {
            objects.remove(&Reference::new(Kind::Secret, namespace, &login.name));
        }
    }
    objects
}

/// Makes the hidden ones among the stored `outputs` of other Workspaces unknown, unless they are allowed.
pub fn hide_outputs(outputs: &mut BTreeMap<String, Outputs>, allowance: &Allowance<'_>) {
    let is_withheld = |giver: &String| !allowance.objects.iter().any(|it| it.to_string() == *giver);
    for output in outputs.iter_mut().filter(|it| is_withheld(it.0)).flat_map(|it| it.1.values_mut())
    {
        if output.sensitive || output.secret {
            let marks = if output.sensitive { Marks::SENSITIVE } else { Marks::SECRET };
            *output = Output::planned(Value::DYNAMIC.with_marks(marks));
        }
    }
}

/// `fetched` has all that `spec` refers to, and the Secret of the allowed identity. `redactor` learns
/// what is withheld too, since the state may hold it.
pub fn restrict(
    spec: &WorkspaceSpec,
    namespace: &str,
    mut fetched: Fetched,
    allowance: &Allowance<'_>,
    redactor: &Redactor,
) -> Result<Restricted, Failure> {
    let real = Inputs::new(spec, namespace, &fetched, redactor)?;
    let is_withheld =
        |object: &Reference| object.kind == Kind::Secret && !allowance.objects.contains(object);

    let mut bare = WorkspaceSpec { credentials: None, profiles: BTreeMap::new(), ..spec.clone() };
    let sources = WorkspaceSpec { source_credentials: Vec::new(), ..bare.clone() };
    let mut withheld = references::of_inputs(&sources, namespace);
    withheld.retain(is_withheld);
    bare.env_from.retain(|it| !is_withheld(&Reference::of_data(&it.from, namespace).0));
    bare.env.retain(|it| {
        !it.value_from.as_ref().is_some_and(|it| is_withheld(&Reference::of_value(it, namespace)))
    });
    let mut inputs = Inputs::new(&bare, namespace, &fetched, redactor)?;

    let of_env = real.env.iter().filter(|(name, value)| inputs.env.get(*name) != Some(value));
    let of_env = of_env.filter_map(|(name, text)| Some((name.strip_prefix("TF_VAR_")?, text)));
    let mut unknown = Vec::from_iter(of_env.map(|(name, _)| name.to_owned()));
    for variable in inputs.variables.iter_mut().filter(|it| is_withheld(&it.from)) {
        if let Given::Text(text) = std::mem::replace(&mut variable.given, unknown_secret()) {
            redactor.add(&text);
        }
    }
    let files = spec.files_from.iter().map(|it| Reference::of_data(&it.from, namespace).0);
    let files = BTreeSet::from_iter(files.filter(is_withheld).map(|it| it.to_string()));

    let spec = with_identity(bare, spec, allowance.identity);
    take_identity(&mut inputs, &real, identity_inputs(&spec, namespace, &fetched, redactor)?);
    // From here on the objects only become files.
    fetched.objects.retain(|name, _| {
        spec.files_from
            .iter()
            .any(|it| Reference::of_data(&it.from, namespace).0.to_string() == *name)
    });
    for (_, data) in fetched.objects.iter_mut().filter(|(name, _)| files.contains(*name)) {
        unknown.extend(empty_files(data, redactor));
    }
    let from = Reference::new(Kind::Secret, namespace, "that is withheld");
    let variable =
        |name| Variable { name, given: unknown_secret(), from: from.clone(), listed: false };
    inputs.variables.splice(..0, unknown.into_iter().map(variable));
    Ok(Restricted {
        spec,
        fetched,
        inputs,
        withheld: withheld.into_iter().map(|it| it.name).collect(),
    })
}

/// `bare`, with `identity` as its credentials and as each profile that `original` has.
fn with_identity(
    bare: WorkspaceSpec,
    original: &WorkspaceSpec,
    identity: &Credentials,
) -> WorkspaceSpec {
    let profile = match identity.clone() {
        Credentials::SecretRef(it) => Profile::SecretRef(it),
        Credentials::WebIdentity(it) => Profile::WebIdentity(it),
        Credentials::Operator(it) => Profile::Operator(it),
    };
    let profiles = original.profiles.keys().map(|name| (name.clone(), profile.clone())).collect();
    WorkspaceSpec { credentials: Some(identity.clone()), profiles, ..bare }
}

/// The inputs that come of the credentials and profiles of `spec` alone.
fn identity_inputs(
    spec: &WorkspaceSpec,
    namespace: &str,
    fetched: &Fetched,
    redactor: &Redactor,
) -> Result<Inputs, Failure> {
    let (env, env_from, vars_from) = Default::default();
    Inputs::new(
        &WorkspaceSpec { env, env_from, vars_from, ..spec.clone() },
        namespace,
        fetched,
        redactor,
    )
}

/// Puts the keys of `identity` in the place of any others. The regions and endpoints stay those of
/// the `real` inputs, because they decide which resources are meant.
fn take_identity(inputs: &mut Inputs, real: &Inputs, identity: Inputs) {
    let is_key = |name: &str| AWS_KEYS.contains(&name) || OTHER_IDENTITY_VARIABLES.contains(&name);
    inputs.env.retain(|name, _| !is_key(name));
    let route = real.env.iter().filter(|(name, value)| !is_key(name) && is_public(name, value));
    inputs.env.extend(route.map(|(name, value)| (name.clone(), value.clone())));
    let is_region = |name: &str| matches!(name, "AWS_REGION" | "AWS_DEFAULT_REGION");
    let has_region = inputs.env.keys().any(|name| is_region(name));
    for (name, value) in identity.env {
        if !(inputs.env.contains_key(&name) || has_region && is_region(&name)) {
            inputs.secret_env.insert(name.clone());
            inputs.env.insert(name, value);
        }
    }
    (inputs.secret_keys, inputs.profile_secrets) = (identity.secret_keys, identity.profile_secrets);
    inputs.profile_secrets.values_mut().for_each(|it| it.retain(|name, _| is_key(name)));
    for [profile, name, value] in real.profile_settings() {
        if let Some(variables) = inputs.profile_secrets.get_mut(profile) {
            variables.insert(name.into(), value.into());
        }
    }
}

/// Drops a Secret's files, but for files of variables, which are left empty. Returns the variables
/// that those had.
fn empty_files(data: &mut Data, redactor: &Redactor) -> Vec<String> {
    let mut names = Vec::new();
    data.retain(|name, content| {
        let text = String::from_utf8_lossy(&std::mem::take(&mut content.0)).into_owned();
        redactor.add(&text);
        let text = text.trim_start_matches('\u{feff}');
        let values = if name.ends_with(".tfvars.json") {
            *content = ByteString(b"{}".into());
            json::decode_plain(text).ok()
        } else if name.ends_with(".tfvars") {
            decode_tfvars(&text.into()).ok()
        } else {
            return false;
        };
        values.iter().for_each(|values| redactor.add_value(values, Marks::SECRET));
        let entries = values.iter().flat_map(Value::as_entries).flat_map(|it| it.keys());
        names.extend(entries.map(ToString::to_string));
        true
    });
    names
}

fn unknown_secret() -> Given {
    Given::Output(Value::DYNAMIC.with_marks(Marks::SECRET))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Everything that the plan would get, as one text.
    fn given_to_plan(allows_secrets: bool) -> String {
        let secret = |name: &str| json!({"secretRef": {"name": name}});
        let spec = json!({
            "source": {"inline": {}},
            "credentials": secret("admin"),
            "profiles": {"dns": secret("dns"), "logs": {"roleArn": "arn:aws:iam::1:role/admin"}},
            "env": [
                {"name": "AWS_SESSION_TOKEN", "value": "literal-admin-token"},
                {"name": "TF_VAR_copy", "valueFrom": {"secretKeyRef": {"name": "admin", "key": "AWS_SECRET_ACCESS_KEY"}}},
            ],
            "envFrom": [secret("env")],
            "varsFrom": [secret("vars")],
            "filesFrom": [secret("files")],
        });
        let keys = |who: &str, region| {
            let key = |it| (it, format!("{who}-{it}"));
            vec![key("AWS_ACCESS_KEY_ID"), key("AWS_SECRET_ACCESS_KEY"), ("AWS_REGION", region)]
        };
        let objects = [
            ("admin", keys("admin", "eu-west-1".to_owned())),
            ("dns", keys("admin-dns", "us-east-1".into())),
            ("reader", keys("reader", "ap-south-1".into())),
            (
                "env",
                vec![
                    ("API_TOKEN", "env-secret".into()),
                    ("AWS_ACCESS_KEY_ID", "admin-again".into()),
                ],
            ),
            ("vars", vec![("password", "vars-secret".into())]),
            (
                "files",
                vec![
                    ("key.pem", "pem-secret".into()),
                    ("db.auto.tfvars", "\u{feff}pin = \"pin-secret\"\r\n".into()),
                ],
            ),
        ];
        let objects = objects.map(|(name, data)| {
            let data = data.into_iter().map(|(key, text)| (key.into(), ByteString(text.into())));
            (format!("Secret shop/{name}"), data.collect())
        });
        let fetched =
            Fetched { source: Err("".into()), objects: objects.into(), outputs: [].into() };
        let spec: WorkspaceSpec = serde_json::from_value(spec).unwrap();
        let objects = &allowable(&Vec::from_iter(allows_secrets.then(|| spec.clone())), "shop");
        let allowance =
            Allowance { identity: &serde_json::from_value(secret("reader")).unwrap(), objects };
        let Restricted { spec, fetched, inputs, .. } =
            restrict(&spec, "shop", fetched, &allowance, &Redactor::default()).unwrap();
        let variables = inputs.variables.iter().map(|it| match &it.given {
            Given::Text(text) => format!("{}={text}", it.name),
            Given::Output(value) => format!("{} is known: {}", it.name, value.is_known()),
        });
        let files = fetched.objects.values().flatten();
        let files = files.map(|(name, it)| format!("{name}={}", String::from_utf8_lossy(&it.0)));
        let (texts, identities) =
            (Vec::from_iter(variables.chain(files)), json!([spec.credentials, spec.profiles]));
        format!("{:?} {:?} {texts:?} {identities}", inputs.env, inputs.profile_secrets)
    }

    #[test]
    fn a_plan_gets_no_secret_and_keeps_its_regions() {
        let given = given_to_plan(false);
        assert!(!given.contains("admin") && !given.contains("-secret"), "{given}");
        for part in ["reader-AWS_SECRET", "eu-west-1", "us-east-1", "db.auto.tfvars=\""] {
            assert!(given.contains(part), "{part} in {given}");
        }
        for variable in ["copy", "pin", "password"] {
            assert!(
                given.contains(&format!("{variable} is known: false")),
                "{variable} in {given}"
            );
        }
        assert!(!given.contains("ap-south-1"), "{given}");
    }

    #[test]
    fn allowing_secrets_still_withholds_the_workspaces_own_identities() {
        let given = given_to_plan(true);
        assert!(!given.contains("admin"), "{given}");
        for part in ["env-secret", "vars-secret", "pem-secret", "pin-secret", "reader-AWS_ACCESS"] {
            assert!(given.contains(part), "{part} in {given}");
        }
    }
}
