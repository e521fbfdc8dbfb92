//! Whether some state has an object that the provider has listed.
//!
//! Ids do not tell: two functions' permissions can have the same id, and a policy's attachment has
//! one id if it was created and another if it was imported. So objects are compared by the attributes
//! that make up their type's identity, which states of any age have.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Held, held};
use crate::addr::Mode;
use crate::provider::Listed;
use crate::state::{Attributes, State};
use crate::value::Value;

/// A type in a state, and a listed type that an object of it also stands for. A state does not show
/// whether the policy of a topic or queue was written inside it, so that counts as managed.
const ALIASES: [(&str, &str); 10] = [
    ("aws_alb", "aws_lb"),
    ("aws_alb_listener", "aws_lb_listener"),
    ("aws_alb_listener_rule", "aws_lb_listener_rule"),
    ("aws_alb_target_group", "aws_lb_target_group"),
    ("aws_alb_target_group_attachment", "aws_lb_target_group_attachment"),
    ("aws_kms_external_key", "aws_kms_key"),
    ("aws_kms_replica_external_key", "aws_kms_key"),
    ("aws_kms_replica_key", "aws_kms_key"),
    ("aws_sns_topic", "aws_sns_topic_policy"),
    ("aws_sqs_queue", "aws_sqs_queue_policy"),
];

/// The attributes that take either the name or the ARN of another object.
const NAME_OR_ARN: [&str; 3] = ["cluster", "event_bus_name", "function_name"];

/// No attribute of an identity is longer than this, while a policy or a script often is.
const LONGEST_KEY: usize = 2048;

/// What one state manages.
pub struct Managed {
    pub(super) held: Vec<Held>,
    objects: Vec<Stored>,
}

struct Stored {
    ty: String,
    /// Its short texts and its numbers.
    attributes: BTreeMap<String, String>,
    region: Option<String>,
    account: Option<String>,
}

/// The region and account of a search.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub region: &'a str,
    pub account: Option<&'a str>,
}

/// The objects of all states that may be in one [`Scope`], by their listed type.
pub(super) struct Keys<'a>(HashMap<&'a str, Vec<&'a Stored>>);

impl Managed {
    pub fn of(state: &State) -> Self {
        let is_of_aws = |ty: &str| ty.starts_with("aws_");
        let entries = state.objects().filter(|it| it.address.resource.mode == Mode::Managed);
        let objects = entries.filter(|it| is_of_aws(&it.address.resource.ty)).map(|entry| {
            let attributes = match &entry.object.attributes {
                Attributes::Json(json) => texts(json.as_str()),
                Attributes::Flat(flat) => flat.clone(),
            };
            let identity = entry.object.identity.as_ref().map(|it| texts(it.attributes.as_str()));
            let in_arn = |field| {
                let part = attributes.get("arn")?.split(':').nth(field)?;
                (!part.is_empty()).then(|| part.to_owned())
            };
            let region = attributes.get("region").cloned().or(in_arn(3));
            let account = identity.and_then(|mut it| it.remove("account_id")).or(in_arn(4));
            Stored { ty: entry.address.resource.ty.to_string(), attributes, region, account }
        });
        Self { held: held(state), objects: objects.collect() }
    }
}

impl Scope<'_> {
    /// Whether an object may be here, going by as much as its state says.
    pub fn may_be(self, region: Option<&str>, account: Option<&str>) -> bool {
        region.is_none_or(|it| it == self.region) && (account.is_none() || account == self.account)
    }
}

impl<'a> Keys<'a> {
    pub fn new(states: &'a [Managed], scope: Scope) -> Self {
        let mut by_type = HashMap::<_, Vec<_>>::new();
        let objects = states.iter().flat_map(|state| &state.objects);
        for object in objects.filter(|it| scope.may_be(it.region.as_deref(), it.account.as_deref()))
        {
            let aliases = ALIASES.iter().filter(|(ty, _)| *ty == object.ty).map(|(_, ty)| *ty);
            for ty in aliases.chain([&*object.ty]) {
                by_type.entry(ty).or_default().push(object);
            }
        }
        Self(by_type)
    }

    /// Says of each of `objects`, which are all of the type `ty`, whether a state has it.
    pub fn are_managed(&self, ty: &str, objects: &[&Listed]) -> Vec<bool> {
        let names = objects.first().map(|it| key_names(ty, it)).unwrap_or_default();
        let stored = self.0.get(ty).into_iter().flatten().map(|object| {
            // An identity of one attribute is the id, where the object has no such attribute.
            let id = || object.attributes.get("id").filter(|_| names.len() == 1);
            key(&names, |name| object.attributes.get(name).or_else(id).cloned())
        });
        let stored: HashSet<_> = stored.collect();
        let listed = objects.iter().map(|it| key(&names, |name| attribute(it, name)));
        listed.map(|key| !key.is_empty() && stored.contains(&key)).collect()
    }
}

/// The names in an object's identity, without those that say where it is.
pub(super) fn identity_names(identity: &Value) -> impl Iterator<Item = &str> {
    let names = identity.as_entries().into_iter().flat_map(|it| it.keys());
    names.map(|name| &**name).filter(|name| !["account_id", "region"].contains(name))
}

/// A text or number of a listed object, or else of its identity. An empty text counts as absent.
pub(super) fn attribute(object: &Listed, name: &str) -> Option<String> {
    [&object.value, &object.identity].into_iter().find_map(|source| {
        let value = source.get(name)?;
        let text = value.as_str().filter(|it| !it.is_empty()).map(String::from);
        text.or_else(|| Some(value.as_i64()?.to_string()))
    })
}

fn key_names<'a>(ty: &str, object: &'a Listed) -> Vec<&'a str> {
    let comparable = identity_names(&object.identity).map(|name| match (ty, name) {
        // A record's name may be written with or without its zone's.
        ("aws_route53_record", "name") => "fqdn",
        _ => name,
    });
    comparable.collect()
}

fn key(names: &[&str], value_of: impl Fn(&str) -> Option<String>) -> Vec<String> {
    let part = |name: &&str| match value_of(name).unwrap_or_default() {
        arn if NAME_OR_ARN.contains(name) && arn.starts_with("arn:") => {
            let resource = arn.splitn(6, ':').last().unwrap_or_default();
            resource.split([':', '/']).nth(1).unwrap_or(resource).to_owned()
        }
        domain if *name == "fqdn" => domain.trim_end_matches('.').replace("\\052", "*"),
        text => text,
    };
    names.iter().map(part).collect()
}

fn texts(json: &str) -> BTreeMap<String, String> {
    let all: BTreeMap<String, serde_json::Value> = serde_json::from_str(json).unwrap_or_default();
    let text = |value| match value {
        serde_json::Value::String(text) => Some(text),
        serde_json::Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let texts = all.into_iter().filter_map(|(name, value)| Some((name, text(value)?)));
    texts.filter(|(_, text)| (1..=LONGEST_KEY).contains(&text.len())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::value::json::decode_plain;

    /// Whether a state with one object has the object of the type `ty` that has this identity.
    fn has(stored: (&str, serde_json::Value), ty: &str, identity: serde_json::Value) -> bool {
        let resource = json!({
            "mode": "managed", "type": stored.0, "name": "a",
            "provider": "provider[\"registry.opentofu.org/hashicorp/aws\"]",
            "instances": [{"schema_version": 0, "attributes": stored.1}],
        });
        let file = json!({"version": 4, "serial": 1, "lineage": "l", "resources": [resource]});
        let state = State::from_bytes(file.to_string().as_bytes()).unwrap().unwrap();
        let identity = decode_plain(&identity.to_string()).unwrap();
        let value = Value::object([("fqdn", Value::string("www.shop.example"))]);
        let listed = Listed { name: String::new(), identity, value };
        let scope = Scope { region: "eu-west-1", account: Some("1") };
        Keys::new(&[Managed::of(&state)], scope).are_managed(ty, &[&listed])[0]
    }

    #[test]
    fn a_name_counts_only_in_its_own_account_and_region() {
        let ty = "aws_ecr_repository";
        let has = |arn| has((ty, json!({"name": "a", "arn": arn})), ty, json!({"name": "a"}));
        assert!(has("arn:aws:ecr:eu-west-1:1:repository/a") && has(""));
        assert!(!has("arn:aws:ecr:eu-west-2:1:repository/a"));
        assert!(!has("arn:aws:ecr:eu-west-1:2:repository/a"));
    }

    #[test]
    fn the_whole_identity_must_agree_however_it_was_written() {
        let ty = "aws_lambda_permission";
        let arn = "arn:aws:lambda:eu-west-1:1:function:resize";
        let stored = || (ty, json!({"id": "s", "statement_id": "s", "function_name": arn}));
        let of = |name| json!({"statement_id": "s", "function_name": name, "qualifier": null});
        assert!(has(stored(), ty, of("resize")) && !has(stored(), ty, of("crop")));

        let ty = "aws_route53_record";
        let stored = json!({"zone_id": "Z", "name": "www", "fqdn": "www.shop.example"});
        assert!(has((ty, stored), ty, json!({"zone_id": "Z", "name": "www.shop.example"})));
    }

    #[test]
    fn an_object_may_be_stored_under_another_type() {
        assert!(has(("aws_alb", json!({"arn": "a"})), "aws_lb", json!({"arn": "a"})));
        let queue = || ("aws_sqs_queue", json!({"id": "url"}));
        assert!(has(queue(), "aws_sqs_queue_policy", json!({"queue_url": "url"})));
        assert!(!has(queue(), "aws_sns_topic", json!({"arn": "url"})));
    }
}
