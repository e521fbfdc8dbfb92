//! OpenTofu's environment variables and CLI settings, and what Furrow does about each.
//!
//! One that Furrow does not follow is refused if ignoring it would weaken a protection or change
//! what an apply does. Otherwise it is harmless, and the debug log says why.

use crate::diag::{Diagnostic, Diagnostics};
use Treatment::{Harmless, Refused, RefusedIfTrue, Works};

#[derive(Clone, Copy)]
enum Treatment {
    Works,
    /// With a sentence that says what happens instead.
    Harmless(&'static str),
    /// With sentences that say why, and what to do.
    Refused(&'static str),
    /// As `Refused`, for a switch that is on only if its value is `true`.
    RefusedIfTrue(&'static str),
}

/// Environment variables are in upper case, and the CLI configuration's settings in lower case.
/// A name that ends in `*` stands for all that start so. The first entry that fits counts.
const TABLE: &[(&[&str], Treatment)] = &[
    (&["TF_VAR_*", "TF_WORKSPACE", "TF_DATA_DIR", "TF_CLI_ARGS*", "TF_INPUT", "TF_LOG"], Works),
    (&["TF_CLI_CONFIG_FILE", "TERRAFORM_CONFIG", "TF_PLUGIN_CACHE_DIR", "TF_TOKEN_*"], Works),
    (&["plugin_cache_dir", "provider_installation", "credentials", "host"], Works),
    // Providers read this one from the environment that they are given.
    (&["TF_APPEND_USER_AGENT"], Works),
    (
        &["TF_ENCRYPTION"],
        Refused(
            "Furrow cannot encrypt a state or a plan as OpenTofu does, and would write them in \
             clear. Unset the variable, and use the backend's own encryption.",
        ),
    ),
    (
        &["TF_REATTACH_PROVIDERS"],
        Refused(
            "Furrow cannot attach to a provider that is already running, and would start another \
             one. Unset the variable, and name your build under dev_overrides.",
        ),
    ),
    (
        &["OPENTOFU_ENFORCE_GPG_VALIDATION", "OPENTOFU_ENFORCE_GPG_EXPIRATION"],
        RefusedIfTrue(
            "Furrow accepts a signing key that has expired, and a public provider for which the \
             registry has no key. Unset the variable, and pin providers in .terraform.lock.hcl.",
        ),
    ),
    (
        &["TF_LOG_*", "TF_TEMP_LOG_PATH", "TF_IGNORE", "TOFU_CPU_PROFILE", "OTEL_*"],
        Harmless("Furrow logs to standard error alone, and writes no traces or profiles."),
    ),
    (&["TF_IN_AUTOMATION"], Harmless("Furrow words its messages the same way for scripts.")),
    (
        &["TF_REGISTRY_*", "TF_PROVIDER_DOWNLOAD_RETRY", "registry_protocols"],
        Harmless("Furrow has its own time limits, and tries each download twice."),
    ),
    (
        &[
            "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE",
            "plugin_cache_may_break_dependency_lock_file",
        ],
        Harmless("Furrow checks a cached provider against the lock file in any case."),
    ),
    (&["TF_STATE_PERSIST_INTERVAL"], Harmless("An apply saves the state as it goes.")),
    (&["TF_WARN_OUTPUT_ERRORS"], Harmless("An error in an output is always an error.")),
    (&["TF_TEMPLATE_RECURSION_DEPTH"], Harmless("Templates that nest too deep are an error.")),
    (&["TF_DISABLE_PLUGIN_TLS"], Harmless("Furrow sets up its connections to providers itself.")),
    (
        &["OPENTOFU_STATEFILE_PROVIDER_ADDRESS_TRANSLATION"],
        Harmless("A state keeps its own spelling of each provider's registry."),
    ),
    (
        &["TF_CLOUD_*", "TF_FORCE_LOCAL_BACKEND", "TF_HTTP_*", "TFE_*"],
        Harmless("It is for a backend that Furrow refuses."),
    ),
    (
        &["oci_credentials", "oci_default_credentials"],
        Harmless("It is for OCI registries, and Furrow refuses a source or a mirror in one."),
    ),
    (
        &["credentials_helper"],
        Harmless("The helper is not run, so a registry that wants its token refuses the download."),
    ),
    (
        &["CHECKPOINT_DISABLE", "disable_checkpoint", "disable_checkpoint_signature"],
        Harmless("Furrow never checks for a newer version."),
    ),
];

/// Fails for each variable that asks for something that Furrow would not do. An empty variable
/// counts as unset. No message quotes a value.
pub fn check_environment(
    variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) -> Result<(), Diagnostics> {
    let refusals = variables.into_iter().filter_map(|(name, value)| {
        let (name, value) = (name.as_ref(), value.as_ref().trim());
        let why = (!value.is_empty()).then(|| refusal(name, value))??;
        Some(
            Diagnostic::error(format!("The environment variable {name} is not supported"))
                .detail(why),
        )
    });
    refusals.collect::<Diagnostics>().or(())
}

/// As [`check_environment`], for the variables that a Workspace sets. `workspace` is the Terraform
/// workspace that its spec names, which no variable overrides.
pub fn check_workspace_environment(
    variables: &std::collections::BTreeMap<String, String>,
    workspace: &str,
) -> Result<(), Diagnostics> {
    check_environment(variables)?;
    match variables.get("TF_WORKSPACE") {
        Some(named) if !named.is_empty() && named != workspace => {
            let detail = format!(
                "The state is that of the workspace {workspace:?}, whatever the variable says. \
                 Remove the variable. To use another workspace's state, set spec.workspace."
            );
            Err(Diagnostic::error("TF_WORKSPACE differs from spec.workspace").detail(detail).into())
        }
        _ => Ok(()),
    }
}

/// Why a variable or a CLI setting is refused, if it is.
pub fn refusal(name: &str, value: &str) -> Option<&'static str> {
    let fits =
        |it: &&str| it.strip_suffix('*').map_or(*it == name, |start| name.starts_with(start));
    match TABLE.iter().find(|(names, _)| names.iter().any(fits))?.1 {
        Works => None,
        Harmless(instead) => {
            tracing::debug!("{name} has no effect. {instead}");
            None
        }
        Refused(why) => Some(why),
        RefusedIfTrue(why) => (value == "true").then_some(why),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_may_set_neither_encryption_nor_another_workspace() {
        for (name, value, is_allowed) in [
            ("TF_ENCRYPTION", "state {}", false),
            ("TF_ENCRYPTION", "", true),
            ("TF_WORKSPACE", "prod", false),
            ("TF_WORKSPACE", "dev", true),
            ("TF_LOG_PATH", "log", true),
        ] {
            let checked = check_workspace_environment(&[(name.into(), value.into())].into(), "dev");
            assert_eq!(checked.is_ok(), is_allowed, "{name}={value}");
        }
    }
}
