//! A run's variables, environment and credentials, from the spec and what it refers to.

use std::collections::{BTreeMap, BTreeSet};

use super::fetch::Fetched;
use super::redact::Redactor;
use super::references::{Kind, Reference};
use crate::api::{Failure, Reason, ValueFrom, WorkspaceSpec};
use crate::aws::Keys;
use crate::config::environment::check_workspace_environment;
use crate::install::Credentials;
use crate::terragrunt::IamRole;
use crate::value::Value;

/// The variables that say who calls AWS. They rotate, and a rotation is no edit.
pub const AWS_KEYS: [&str; 3] = Keys::VARIABLES;
/// The other variables that a profile's Secret may have, with their names in a file of profiles.
pub const PROFILE_SETTINGS: [(&str, &str); 2] =
    [("AWS_REGION", "region"), ("AWS_ENDPOINT_URL", "endpoint_url")];

#[derive(Clone, Default)]
pub struct Inputs {
    pub namespace: String,
    /// From `varsFrom`. The last wins.
    pub variables: Vec<Variable>,
    pub env: BTreeMap<String, String>,
    /// The names in `env` whose values came from a Secret.
    pub secret_env: BTreeSet<String>,
    /// The keys in `credentials.secretRef`, whatever `env` has put in their place.
    pub secret_keys: Option<Keys>,
    /// The keys and the [`PROFILE_SETTINGS`] of each profile that has a Secret, by the profile's name.
    pub profile_secrets: BTreeMap<String, BTreeMap<String, String>>,
    /// Terragrunt's `iam_role`, which the run assumes.
    pub role: Option<IamRole>,
    pub source_credentials: BTreeMap<String, Credentials>,
    redactor: Redactor,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub given: Given,
    pub from: Reference,
    /// It is listed in `keys`, so the module must declare it.
    pub listed: bool,
}

#[derive(Clone)]
pub enum Given {
    Text(String),
    Output(Value),
}

impl Inputs {
    /// `redactor` learns everything that comes from a Secret, except the variables. It learns those
    /// when the module is loaded, because the module may not declare them all.
    pub fn new(
        spec: &WorkspaceSpec,
        namespace: &str,
        fetched: &Fetched,
        redactor: &Redactor,
    ) -> Result<Self, Failure> {
        let mut inputs =
            Self { namespace: namespace.into(), redactor: redactor.clone(), ..Self::default() };
        inputs.add_variables(spec, fetched)?;
        inputs.add_env(spec, fetched)?;
        inputs.check_env(spec)?;
        inputs.add_profiles(spec, fetched)?;
        inputs.add_source_credentials(spec, fetched)?;
        Ok(inputs)
    }

    fn add_variables(&mut self, spec: &WorkspaceSpec, fetched: &Fetched) -> Result<(), Failure> {
        for entry in &spec.vars_from {
            let (from, optional) = Reference::of_vars(&entry.from, &self.namespace);
            let giver = from.seen_from(&self.namespace);
            let lacks = |what: &str| Reason::InputMissing.because(format!("{giver} has no {what}"));
            let outputs = match from.kind {
                Kind::Workspace => {
                    Some(fetched.outputs.get(&from.to_string()).ok_or(lacks("outputs"))?)
                }
                _ => None,
            };
            let listed = !entry.keys.is_empty();
            let pairs: Vec<(&String, &String)> = match outputs {
                _ if listed => entry
                    .keys
                    .iter()
                    .map(|it| (&it.from, it.to.as_ref().unwrap_or(&it.from)))
                    .collect(),
                Some(outputs) => outputs.keys().map(|key| (key, key)).collect(),
                None => fetched.data(&from, optional)?.keys().map(|key| (key, key)).collect(),
            };
            for (key, name) in pairs {
                let given = match outputs.map(|outputs| outputs.get(key)) {
                    Some(Some(output)) => Some(Given::Output(output.value()?)),
                    Some(None) => return Err(lacks(&format!("output {key:?}"))),
                    None => fetched.text(&from, key, optional)?.map(Given::Text),
                };
                let variable =
                    |given| Variable { name: name.clone(), given, from: from.clone(), listed };
                self.variables.extend(given.map(variable));
            }
        }
        Ok(())
    }

    fn add_env(&mut self, spec: &WorkspaceSpec, fetched: &Fetched) -> Result<(), Failure> {
        if let Some(secret) = spec.credentials.as_ref().and_then(|it| it.secret()) {
            let origin = Reference::new(Kind::Secret, &self.namespace, &secret.name);
            for key in fetched.data(&origin, false)?.keys() {
                // A value made with `echo | base64` ends in a line break, which no header may hold.
                let text = fetched.text(&origin, key, false)?.unwrap_or_default();
                self.set_env(key, text.trim(), true)?;
            }
            self.secret_keys = Keys::from_variables(|name| self.env.get(name).cloned());
        }
        for entry in &spec.env_from {
            let (origin, optional) = Reference::of_data(&entry.from, &self.namespace);
            for key in fetched.data(&origin, optional)?.keys() {
                let name = format!("{}{key}", entry.prefix.as_deref().unwrap_or_default());
                let text = fetched.text(&origin, key, optional)?.unwrap_or_default();
                self.set_env(&name, &text, origin.kind == Kind::Secret)?;
            }
        }
        for variable in &spec.env {
            let (name, literal) = (&variable.name, variable.value.as_deref().unwrap_or_default());
            match &variable.value_from {
                None => self.set_env(name, literal, AWS_KEYS.contains(&name.as_str()))?,
                Some(_) if !literal.is_empty() => {
                    let message = format!("spec.env: {name} has both value and valueFrom");
                    return Err(Reason::InvalidSpec.because(message));
                }
                Some(from @ (ValueFrom::SecretKeyRef(it) | ValueFrom::ConfigMapKeyRef(it))) => {
                    let origin = Reference::of_value(from, &self.namespace);
                    if let Some(text) = fetched.text(&origin, &it.key, it.optional)? {
                        self.set_env(name, &text, origin.kind == Kind::Secret)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Refuses the variables of Terraform's that a Workspace cannot honour.
    pub(super) fn check_env(&self, spec: &WorkspaceSpec) -> Result<(), Failure> {
        let checked = check_workspace_environment(&self.env, &spec.workspace);
        checked.map_err(|refusals| Reason::InvalidSpec.caused_by(refusals))
    }

    /// Names and values go into a file of profiles, where a line break or a bracket could add a setting.
    fn add_profiles(&mut self, spec: &WorkspaceSpec, fetched: &Fetched) -> Result<(), Failure> {
        for (name, profile) in &spec.profiles {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.,:@+=/".contains(c);
            if name.is_empty() || !name.chars().all(is_plain) {
                return Err(Reason::InvalidSpec.because(format!(
                    "spec.profiles: {name:?} must be a name of ASCII letters, digits and -_.,:@+=/"
                )));
            }
            let Some(secret) = profile.secret() else { continue };
            let origin = Reference::new(Kind::Secret, &self.namespace, &secret.name);
            let mut variables = BTreeMap::new();
            for key in fetched.data(&origin, false)?.keys().filter(|key| key.starts_with("AWS_")) {
                let text = fetched.text(&origin, key, false)?.unwrap_or_default();
                if text.trim().contains(char::is_control) {
                    let message =
                        format!("the key {key} of Secret {} has several lines", origin.name);
                    return Err(Reason::InvalidSpec.because(message));
                } else if !is_public(key, text.trim()) {
                    self.redactor.add(text.trim());
                }
                variables.insert(key.clone(), text.trim().to_owned());
            }
            if Keys::from_variables(|name| variables.get(name).cloned()).is_none() {
                let (secret, [id, key, _]) = (&origin.name, AWS_KEYS);
                return Err(
                    Reason::InputMissing.because(format!("Secret {secret} needs {id} and {key}"))
                );
            }
            if let Some(region) = variables.remove("AWS_DEFAULT_REGION") {
                variables.entry("AWS_REGION".into()).or_insert(region);
            }
            variables.retain(|name, _| AWS_KEYS.contains(&name.as_str()) || is_setting(name));
            self.profile_secrets.insert(name.clone(), variables);
        }
        Ok(())
    }

    /// The regions and endpoints that profiles have of their own: the profile, the variable, its value.
    pub fn profile_settings(&self) -> impl Iterator<Item = [&str; 3]> {
        let all = self.profile_secrets.iter().flat_map(|(profile, variables)| {
            variables.iter().map(move |(name, value)| [&**profile, name, value])
        });
        all.filter(|[_, name, _]| is_setting(name))
    }

    /// The variables that a child process must not get, because they would outrank a profile's own.
    pub fn outranking_variables(&self) -> impl Iterator<Item = &str> {
        self.profile_settings().flat_map(|[_, name, _]| {
            [name].into_iter().chain((name == "AWS_REGION").then_some("AWS_DEFAULT_REGION"))
        })
    }

    pub(super) fn set_env(&mut self, name: &str, value: &str, secret: bool) -> Result<(), Failure> {
        if let Some(why) = refusal(name, value) {
            let message = format!("the environment variable {name:?} is refused: {why}");
            return Err(Reason::InvalidSpec.because(message));
        }
        if secret && !is_public(name, value) {
            self.redactor.add(value);
        }
        if secret {
            self.secret_env.insert(name.into());
        } else {
            self.secret_env.remove(name);
        }
        self.env.insert(name.into(), value.into());
        Ok(())
    }

    fn add_source_credentials(
        &mut self,
        spec: &WorkspaceSpec,
        fetched: &Fetched,
    ) -> Result<(), Failure> {
        for entry in &spec.source_credentials {
            let origin = Reference::new(Kind::Secret, &self.namespace, &entry.secret_ref.name);
            fetched.data(&origin, false)?;
            let line = |key| -> Result<_, Failure> {
                let text = fetched.text(&origin, key, true)?;
                Ok(text.map(|text| text.trim_end_matches(['\r', '\n']).to_owned()))
            };
            let credentials = Credentials {
                username: line("username")?,
                password: line("password")?,
                token: line("token")?,
                identity: fetched.text(&origin, "identity", true)?,
                known_hosts: fetched.text(&origin, "known_hosts", true)?,
            };
            let secrets = [&credentials.password, &credentials.token, &credentials.identity];
            if secrets.iter().all(|secret| secret.is_none()) {
                let message = format!(
                    "Secret {} has none of the keys token, password and identity",
                    origin.name
                );
                return Err(Reason::InputMissing.because(message));
            }
            secrets.into_iter().flatten().for_each(|secret| self.redactor.add(secret));
            self.source_credentials.insert(entry.host.to_lowercase(), credentials);
        }
        Ok(())
    }
}

fn is_setting(name: &str) -> bool {
    PROFILE_SETTINGS.iter().any(|(variable, _)| *variable == name)
}

/// Why a Workspace may not set this environment variable.
fn refusal(name: &str, value: &str) -> Option<&'static str> {
    if name.is_empty() || name.contains(['=', '\0']) || value.contains('\0') {
        Some("no process can be given it")
    } else if name == "PATH" || name.starts_with("LD_") {
        Some("it would choose the programs that run")
    } else if name.starts_with("TF_CLI_") {
        Some("it configures a command line, and Furrow runs none")
    } else if name.starts_with("AWS_CONTAINER_") || name == "AWS_WEB_IDENTITY_TOKEN_FILE" {
        Some("it would lead to the operator's own AWS identity")
    } else {
        None
    }
}

/// Whether a variable needs no masking although it comes from a Secret. A region or an endpoint is
/// in every ARN and URL anyway. An emulator's keys, such as "test", are shorter than any real key.
pub fn is_public(name: &str, value: &str) -> bool {
    matches!(name, "AWS_REGION" | "AWS_DEFAULT_REGION" | "NO_PROXY" | "no_proxy")
        || ["AWS_ENDPOINT_URL", "AWS_EC2_METADATA_"].iter().any(|it| name.starts_with(it))
        || AWS_KEYS.contains(&name) && value.len() < 12
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::value::Marks;
    use crate::workspace::fetch::samples;

    fn assemble(spec: Value) -> Result<Inputs, String> {
        Inputs::new(&samples::spec(spec), "ns", &samples::fetched(), &Redactor::default())
            .map_err(|it| it.message)
    }

    #[track_caller]
    fn refused(spec: Value, expected: &str) {
        let message = assemble(spec).err().expect("it is refused");
        assert!(message.contains(expected), "{message}");
    }

    #[test]
    fn env_overrides_env_from_which_overrides_the_credentials() {
        let mut spec = json!({"credentials": {"secretRef": {"name": "s"}}});
        assert_eq!(assemble(spec.clone()).unwrap().env["A"], "hunter2");
        spec["envFrom"] = json!([{"configMapRef": {"name": "c"}}]);
        assert_eq!(assemble(spec.clone()).unwrap().env["A"], "plain");
        spec["env"] = json!([{"name": "A", "value": "mine"}]);
        let inputs = assemble(spec).unwrap();
        assert_eq!(inputs.env["A"], "mine");
        assert_eq!(inputs.redactor.text("hunter2 plain"), "(sensitive) plain");
    }

    #[test]
    fn some_variables_are_refused_wherever_they_come_from() {
        for name in [
            "PATH",
            "LD_PRELOAD",
            "TF_CLI_ARGS",
            "TF_ENCRYPTION",
            "AWS_WEB_IDENTITY_TOKEN_FILE",
            "A=B",
        ] {
            refused(json!({"env": [{"name": name, "value": "x"}]}), name);
        }
        refused(json!({"envFrom": [{"secretRef": {"name": "s"}, "prefix": "LD_"}]}), "LD_A");
    }

    #[test]
    fn what_is_missing_is_named_unless_optional() {
        refused(json!({"varsFrom": [{"secretRef": {"name": "c"}}]}), "Secret c does not exist");
        let key = json!({"configMapRef": {"name": "c"}, "keys": [{"from": "B"}]});
        refused(json!({"varsFrom": [key]}), "ConfigMap c has no key \"B\"");
        let optional = json!({"varsFrom": [{"secretRef": {"name": "c", "optional": true}}]});
        assert!(assemble(optional).unwrap().variables.is_empty());
    }

    #[test]
    fn an_output_keeps_its_type_and_sensitivity() {
        let from = |name, key| json!({"varsFrom": [{"workspaceRef": {"name": name}, "keys": [{"from": key}]}]});
        let inputs = assemble(from("w", "A")).unwrap();
        let Given::Output(value) = &inputs.variables[0].given else { panic!("it is text") };
        assert_eq!(
            (value.ty().to_string(), value.marks()),
            ("set(number)".into(), Marks::SENSITIVE)
        );
        refused(from("w", "B"), "Workspace w has no output \"B\"");
        refused(from("v", "A"), "Workspace v has no outputs");
    }
}
