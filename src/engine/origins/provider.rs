//! The part of a provider's configuration that says where it acts, and as whom.
//!
//! Every setting counts unless it is listed here, so an unfamiliar provider errs towards a new id.

use super::references::{References, Site};
use crate::addr::{InstanceKey, ProviderConfig};
use crate::lang::origin::{Fingerprint, is_settled};
use crate::value::{Path, Value};

/// The endings of the names of credentials. They are rotated, and lead to the same account.
const CREDENTIALS: &str = "token token_file secret secret_key access_key access_key_id password \
    private_key api_key client_key client_certificate credentials";

/// Settings that change how a provider calls, and not where or as whom.
const TUNING: &str = "duration max_retries retry_mode session_name skip_credentials_validation \
    skip_region_validation token_bucket_rate_limiter_capacity user_agent";

/// Settings whose effect shows in the planned values, once they are known.
const SHOWN_IN_PLAN: [&str; 2] = ["default_tags", "ignore_tags"];

pub(super) fn identity(
    references: &References<'_, '_>,
    address: &ProviderConfig,
    key: &InstanceKey,
) -> Fingerprint {
    let run = references.run;
    let named = Fingerprint::new("provider").and(address.to_string()).and(key.to_string());
    let (Some(config), Some(schema)) =
        (run.provider_config(address, key), run.schemas.get(&address.provider))
    else {
        return named;
    };
    let config = without_ignored(&config, &Path::root(), &schema.config.sensitive_paths(&config));
    let settings = config.as_entries().into_iter().flatten();
    named.and_all(settings.filter_map(|(name, value)| {
        let is_shown = SHOWN_IN_PLAN.contains(&&**name) && value.is_wholly_known();
        let setting = Fingerprint::new("setting").and(&**name);
        match is_settled(value) {
            _ if is_shown || value.is_null() => None,
            true => Some(setting.and_value(value)),
            false => Some(setting.and_all(origin(references, address, key, name)?)),
        }
    }))
}

/// Where a setting comes from, if its value is unknown, ephemeral or sensitive.
fn origin(
    references: &References<'_, '_>,
    address: &ProviderConfig,
    key: &InstanceKey,
    name: &str,
) -> Option<Vec<Fingerprint>> {
    let run = references.run;
    let block = run.config.provider_block(address)?;
    let frame = run.frames(&address.module).first()?.clone();
    let each = run.scope(&frame).expand(&block.repetition).ok()?.each(key)?;
    let site = Site::new(run, &frame, &block.repetition, key.clone(), each);
    Some(references.with_tracer(&site, |it| it.ignoring(&is_ignored).items(&block.body, name)))
}

/// `value`, which is at `path`, with null for each ignored setting and each of `sensitive`.
fn without_ignored(value: &Value, path: &Path, sensitive: &[Path]) -> Value {
    value.map_children(|step, child| {
        let path = path.join(step.clone());
        match step.name().is_some_and(|name| is_ignored(name)) || sensitive.contains(&path) {
            true => Value::null(child.ty().clone()),
            false => without_ignored(child, &path, sensitive),
        }
    })
}

fn is_ignored(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    CREDENTIALS.split_whitespace().any(|ending| name.ends_with(ending))
        || TUNING.split_whitespace().any(|setting| name == setting)
}
