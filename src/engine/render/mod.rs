//! Plans and states as text for people, and as JSON for programs.
//!
//! Text never shows a marked value. JSON gives every value beside a mask of what is sensitive, as
//! the CLIs do, so it is to be kept like a state.

mod config_json;
mod diff;
mod draw;
mod generate;
pub mod hcl;
mod json;
mod plan;
mod state;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use generate::generated_config;
pub use json::{plan_json, state_json};
pub use plan::{Grouping, grouped_plan_text, plan_text, summary};
pub use state::{instance_text, state_text};

use super::Schemas;
use crate::addr::{ProviderConfig, Resource};
use crate::diag::Diagnostic;
use crate::provider::Schema;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    /// With ANSI escapes.
    Colour,
}

fn schema_of(
    schemas: &Schemas,
    config: &ProviderConfig,
    resource: &Resource,
) -> Result<Arc<Schema>, Diagnostic> {
    let provider = schemas.get(&config.provider).ok_or_else(|| {
        Diagnostic::error(format!("The provider {} is not installed", config.provider.short()))
            .detail(format!("It is needed to show {resource}. Run `furrow init`."))
    })?;
    provider.resource(resource.mode, &resource.ty)
}
