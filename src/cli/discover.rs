//! `discover`.

use std::path::Path;

use super::project::Project;
use super::{Context, Outcome, files, record, refusal};
use crate::aws::{self, Options};
use crate::backend::{DEFAULT_WORKSPACE, Settings};
use crate::diag::Diagnostic;
use crate::inventory::{self, Adopter, Form, Managed, Search};
use crate::state::State;

#[derive(clap::Args)]
pub struct Discover {
    /// A state whose objects are managed: a file, s3://BUCKET/KEY, or s3://BUCKET/PREFIX/ for each
    /// .tfstate under it. Default: that of the working directory, if it has one
    #[arg(long = "state", value_name = "PLACE")]
    states: Vec<String>,

    #[command(flatten)]
    search: Search,

    /// The Secret with that Workspace's AWS keys
    #[arg(long, value_name = "SECRET", default_value = "aws", requires = "adopt")]
    credentials: String,

    /// List as JSON
    #[arg(long, conflicts_with = "adopt")]
    json: bool,
}

impl Discover {
    pub fn run(self, context: &Context) -> Outcome {
        let (search, ui) = (&self.search, &context.ui);
        let region = search.region(&context.aws)?;
        let states = self.states(context, &region)?;
        let managed = Vec::from_iter(states.iter().map(Managed::of));
        let adopter = Adopter {
            installer: context.installer()?,
            pool: context.pool()?,
            identity: &context.aws,
            environment: context.environment.clone(),
            region,
            stop: ui.stop.clone(),
        };
        let findings = context.wait(search.run(&adopter, &managed))??;
        findings.warnings.iter().for_each(|warning| eprintln!("Warning: {warning}"));
        let found = findings.objects;
        eprintln!("{}", inventory::summary(&found, &adopter.region, states.len()));
        if self.json {
            let json = serde_json::to_string_pretty(&found).expect("objects have text for keys");
            return Ok(ui.print_line(json)?);
        } else if !search.adopt || found.is_empty() {
            return Ok(ui.print(crate::kubectl::listing(&found))?);
        }
        let adoption = context.wait(adopter.adopt(&found))??;
        adoption.warnings.iter().for_each(|warning| eprintln!("Warning: {warning}"));
        Ok(ui.print(match search.form {
            None | Some(Form::Hcl) => adoption.hcl(),
            Some(Form::Workspace) => adoption.workspace(&search.name, None, &self.credentials),
        })?)
    }

    fn states(&self, context: &Context, region: &str) -> Outcome<Vec<State>> {
        if self.states.is_empty() {
            let project = Project::read(context)?;
            let backend = context.open(&record::settings(context, &project)?)?;
            return Ok(Vec::from_iter(context.finish(backend.store(&project.workspace)?.read())?));
        }
        let mut states = Vec::new();
        for place in &self.states {
            let Some(rest) = place.strip_prefix("s3://") else {
                states.push(files::read_state(Path::new(place))?);
                continue;
            };
            let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
            let region = context.aws.region().unwrap_or(region.into());
            let keys = match key.is_empty() || key.ends_with('/') {
                true => context.finish(keys_under(context, &region, bucket, key))?,
                false => vec![key.into()],
            };
            let count = states.len();
            for key in keys {
                let mut settings = Settings::new("s3");
                for (name, value) in [("bucket", bucket), ("key", &key), ("region", &region)] {
                    settings.set(name, value);
                }
                let store = context.open(&settings)?.store(DEFAULT_WORKSPACE)?;
                states.extend(context.finish(store.read())?);
            }
            // Passing over it would offer managed objects for adoption.
            if states.len() == count {
                return Err(Diagnostic::error(format!("There is no state at {place}")).into());
            }
        }
        Ok(states)
    }
}

async fn keys_under(
    context: &Context,
    region: &str,
    bucket: &str,
    prefix: &str,
) -> Result<Vec<String>, Diagnostic> {
    let options = Options { region: Some(region.into()), ..Options::default() };
    let clients = context.aws.clients(&options).await.map_err(refusal)?;
    let pages = clients.s3().list_objects_v2().bucket(bucket).prefix(prefix).into_paginator();
    let pages = pages.send().try_collect().await.map_err(|error| {
        Diagnostic::error(format!("Cannot list s3://{bucket}/{prefix}"))
            .detail(aws::describe(&error))
    })?;
    let keys = pages.iter().flat_map(|page| page.contents()).filter_map(|object| object.key());
    Ok(keys.filter(|key| key.ends_with(".tfstate")).map(String::from).collect())
}
