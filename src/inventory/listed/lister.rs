//! The calls that list one type, within its time limit and beside a bounded number of others.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use super::types::ECS_CLUSTER;
use crate::addr::Mode;
use crate::diag::{Diagnostic, Diagnostics};
use crate::inventory::adopt::aws_provider;
use crate::provider::{Listed, Object, Provider, ProviderSchema, Providers, Reply};
use crate::value::Value;

/// Most types are of different services, which each have their own limits on calls.
const TYPES_AT_ONCE: u32 = 24;
/// How many calls are made at once for one type.
pub const CALLS_AT_ONCE: usize = 4;
/// With the provider's default of 25, a service that is down would take many minutes to say so.
const MOST_ATTEMPTS: i64 = 5;

pub struct Lister {
    pub schema: Arc<ProviderSchema>,
    provider: Arc<dyn Provider>,
    turns: Semaphore,
    time_limit: Duration,
}

/// The objects of one type.
#[derive(Default)]
pub struct Listing {
    /// Each comes with the position of the arguments that it was listed with.
    pub objects: Vec<(usize, Listed)>,
    /// The first reason why some may be missing.
    pub failure: Option<String>,
    /// A call had no reply at all, as happens to every call in flight when the provider crashes.
    is_unanswered: bool,
}

impl Lister {
    pub async fn new(
        providers: &dyn Providers,
        schema: Arc<ProviderSchema>,
        region: &str,
        time_limit: Duration,
    ) -> Result<Self, Diagnostics> {
        let config = schema.config.empty_value().with_entry("region", Value::string(region));
        let config = config.with_entry("max_retries", Value::number(MOST_ATTEMPTS));
        let Reply { value, problems } = providers.configured(&aws_provider(), &config).await;
        let provider = value
            .ok_or_else(|| Diagnostics::from_iter(problems.into_iter().map(|it| it.diagnostic)))?;
        Ok(Self { schema, provider, turns: Semaphore::new(TYPES_AT_ONCE as usize), time_limit })
    }

    /// Lists `ty` once with each of `arguments`.
    pub async fn list(&self, ty: &str, arguments: &[Value]) -> Listing {
        let listing = self.attempt(ty, arguments, 1).await;
        if !listing.is_unanswered {
            return listing;
        }
        // Another type may have crashed the provider, so this one tries again alone.
        self.attempt(ty, arguments, TYPES_AT_ONCE).await
    }

    /// Reads the tags that a listing has left out, as that of IAM's roles does. False if it cannot.
    pub async fn add_tags(&self, ty: &str, object: &mut Listed) -> bool {
        if object.value.get("tags").is_none_or(|tags| !tags.children().is_empty()) {
            return true;
        }
        let _turn = self.turns.acquire().await;
        let prior = Object::new(object.value.clone(), Vec::new());
        let read = tokio::time::timeout(self.time_limit, self.provider.read(ty, &prior)).await;
        let Some(read) = read.ok().and_then(|reply| reply.value) else { return false };
        if let Some(tags) = read.value.get("tags") {
            object.value = object.value.with_entry("tags", tags.clone());
        }
        true
    }

    async fn attempt(&self, ty: &str, arguments: &[Value], turns: u32) -> Listing {
        let _turns = self.turns.acquire_many(turns).await;
        let calls = stream::iter(arguments).map(|it| self.call(ty, it)).buffered(CALLS_AT_ONCE);
        let mut replies = pin!(calls.take_until(sleep(self.time_limit)));
        let (mut listing, mut answered, mut seen) = (Listing::default(), 0, HashSet::new());
        while let Some(Reply { value, problems }) = replies.next().await {
            let error = problems.iter().map(|it| &it.diagnostic).find(|it| it.is_error());
            listing.failure = listing.failure.or(error.map(without_stack));
            listing.is_unanswered |= value.is_none();
            let new = value.into_iter().flatten().filter(|it| seen.insert(it.identity.to_string()));
            listing.objects.extend(new.map(|object| (answered, object)));
            answered += 1;
        }
        if answered < arguments.len() {
            let limit = humantime::format_duration(self.time_limit);
            listing.failure = Some(format!("It took more than {limit}. Raise --time-limit."));
        }
        listing
    }

    async fn call(&self, ty: &str, arguments: &Value) -> Reply<Vec<Listed>> {
        if ty == ECS_CLUSTER {
            return self.ecs_clusters().await;
        }
        let mut reply = self.provider.list(ty, arguments).await;
        // The provider takes a function without permissions for one that does not exist.
        if ty == "aws_lambda_permission" {
            reply.problems.retain(|it| it.diagnostic.detail != "couldn't find resource");
        }
        reply
    }

    async fn ecs_clusters(&self) -> Reply<Vec<Listed>> {
        let source = "aws_ecs_clusters";
        let config = match self.schema.resource(Mode::Data, source) {
            Ok(schema) => schema.block.empty_value(),
            Err(error) => return error.into(),
        };
        let cluster = |arn: &Value| {
            let identity = Value::object([("arn", arn.clone())]);
            Listed { name: String::new(), identity, value: Value::NULL }
        };
        self.provider.read_data(source, &config).await.map(|found| {
            found.get("cluster_arns").into_iter().flat_map(Value::children).map(cluster).collect()
        })
    }
}

/// The report of a crash goes on with a stack trace, which would bury the other warnings.
fn without_stack(error: &Diagnostic) -> String {
    let text = error.to_string();
    text.split(" goroutine ").next().unwrap_or_default().to_owned()
}
