//! What `kubectl furrow discover` needs: an identity, the states' objects, and a provider.

use super::gather::live;
use super::session::Preview;
use super::state::stored;
use crate::api::{Failure, Reason};
use crate::aws::{self, Connections, Identity};
use crate::install::Environment;
use crate::inventory::Managed;
use crate::workspace::fetch;
use crate::workspace::references::Reference;

/// The identity in a credentials Secret, or else the user's own, and its provider's variables.
pub async fn identity(
    preview: &Preview,
    secret: Option<&Reference>,
) -> Result<(Identity, Environment), Failure> {
    let Some(secret) = secret else {
        return Ok((Connections::default().ambient(), preview.environment.clone()));
    };
    let absent = || Reason::InputMissing.because(format!("{secret} does not exist"));
    let data = fetch::data(&preview.client, secret).await?.ok_or_else(absent)?;
    // The provider runs outside any sandbox, so it gets only what leads to AWS.
    let texts = data.into_iter().filter(|(name, _)| aws::is_relevant(name));
    let mut variables: Environment =
        texts.map(|(name, it)| (name, String::from_utf8_lossy(&it.0).trim().into())).collect();
    variables.insert("AWS_EC2_METADATA_DISABLED".into(), "true".into());
    Ok((Connections::default().identity(variables.clone()), variables))
}

pub async fn held(preview: &Preview, workspace: &Reference) -> Result<Managed, Failure> {
    Ok(Managed::of(&stored(preview, &live(preview, workspace).await?).await?.state))
}
