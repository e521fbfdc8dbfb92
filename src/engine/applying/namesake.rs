//! Looks, before a create, for an object that already has the new one's name.
//!
//! The answer "already exists" does not say whose object is in the way. The AWS provider sends a
//! request again after a lost reply, finds the object that its first request made, and reports that
//! in the same words, with no count of its attempts. But an object that was there before the create
//! began, and is still there unchanged, was not made by that create.

use std::time::Duration;

use crate::addr::Mode;
use crate::diag::Diagnostic;
use crate::engine::eval::Subject;
use crate::provider::{Reply, contract};
use crate::value::Value;
use Lookup::{DataSource, Import};

/// A lookup that takes longer counts as one that found nothing.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
enum Lookup {
    /// By this import id. Each `{NAME}` in it is a planned attribute. `{iam}` is the start of the
    /// account's IAM ARNs, as in `arn:aws:iam::111122223333`.
    Import(&'static str),
    /// By the data source of the same type, with these of the planned attributes.
    DataSource(&'static [&'static str]),
}

/// The resource types whose names are unique, and how to find an object by its name. For any other
/// type, "already exists" leaves the create in doubt.
const LOOKUPS: &[(&str, Lookup)] = &[
    ("aws_athena_workgroup", Import("{name}")),
    ("aws_autoscaling_group", Import("{name}")),
    ("aws_cloudwatch_event_bus", Import("{name}")),
    ("aws_cloudwatch_log_group", Import("{name}")),
    ("aws_db_instance", Import("{identifier}")),
    ("aws_db_parameter_group", Import("{name}")),
    ("aws_db_subnet_group", Import("{name}")),
    ("aws_dynamodb_table", Import("{name}")),
    ("aws_ecr_repository", Import("{name}")),
    ("aws_eks_cluster", Import("{name}")),
    ("aws_elasticache_subnet_group", Import("{name}")),
    ("aws_iam_group", Import("{name}")),
    ("aws_iam_instance_profile", Import("{name}")),
    ("aws_iam_policy", Import("{iam}:policy{path}{name}")),
    ("aws_iam_role", Import("{name}")),
    ("aws_iam_user", Import("{name}")),
    ("aws_key_pair", Import("{key_name}")),
    ("aws_kinesis_stream", Import("{name}")),
    ("aws_kms_alias", Import("{name}")),
    ("aws_lambda_function", Import("{function_name}")),
    ("aws_launch_template", DataSource(&["name"])),
    ("aws_lb", DataSource(&["name"])),
    ("aws_lb_target_group", DataSource(&["name"])),
    ("aws_rds_cluster", Import("{cluster_identifier}")),
    ("aws_rds_cluster_parameter_group", Import("{name}")),
    ("aws_route", Import("{route_table_id}_{destination_cidr_block}")),
    ("aws_s3_bucket", Import("{bucket}")),
    ("aws_secretsmanager_secret", DataSource(&["name"])),
    ("aws_security_group", DataSource(&["name", "vpc_id"])),
    ("aws_ssm_parameter", Import("{name}")),
];

/// The object that has the name of `planned`, if one can be found. A failed lookup finds nothing,
/// and is not reported: the create goes ahead either way.
pub(super) async fn find(
    subject: &Subject<'_, '_>,
    planned: &Value,
    config: &Value,
) -> Option<Value> {
    let (_, lookup) = LOOKUPS.iter().find(|(ty, _)| *ty == subject.ty())?;
    // Only the argument counts. The planned region is the provider's own unless that is set.
    let region = text(config, "region");
    let search = async {
        match *lookup {
            Import(pattern) => {
                let id = import_id(subject, pattern, planned).await?;
                let id = region.map_or_else(|| id.clone(), |region| format!("{id}@{region}"));
                let stub = value_of(subject.client.import(subject.ty(), &id).await)?;
                Some(value_of(subject.client.read(subject.ty(), &stub).await)?.value)
            }
            DataSource(names) => {
                let given = names.iter().map(|name| Some((*name, text(planned, name)?)));
                let mut given = given.collect::<Option<Vec<_>>>()?;
                given.extend(region.map(|region| ("region", region)));
                read_data(subject, subject.ty(), &given).await
            }
        }
    };
    let search = subject.run.halt.run_until_cancelled(tokio::time::timeout(PATIENCE, search));
    search.await?.ok()?.filter(|found| found.is_wholly_known() && !found.is_null())
}

/// Adds advice to a provider's "already exists", where the object is known to be older than the create.
pub(super) fn explain(error: Diagnostic) -> Diagnostic {
    let advice = "An object with this name existed before this create began, so the create made \
                  nothing. Choose another name, or import that object if it belongs to this \
                  configuration and to no other.";
    let detail = format!("{}\n\n{advice}", error.detail);
    error.detail(detail.trim_start())
}

async fn import_id(subject: &Subject<'_, '_>, pattern: &str, planned: &Value) -> Option<String> {
    let mut id = String::new();
    for piece in pattern.split('{') {
        let (name, literal) = piece.split_once('}').unwrap_or(("", piece));
        match name {
            "" => {}
            "iam" => {
                let caller = read_data(subject, "aws_caller_identity", &[]).await?;
                let partition = text(&caller, "arn")?.split(':').nth(1)?;
                id += &format!("arn:{partition}:iam::{}", text(&caller, "account_id")?);
            }
            attribute => id += text(planned, attribute)?,
        }
        id += literal;
    }
    Some(id)
}

async fn read_data(subject: &Subject<'_, '_>, ty: &str, given: &[(&str, &str)]) -> Option<Value> {
    let schema =
        subject.run.schemas.get(&subject.provider.provider)?.resource(Mode::Data, ty).ok()?;
    let mut config = schema.block.empty_value();
    for (name, value) in given {
        schema.block.attributes.get(*name)?;
        config = config.with_entry(name, (*value).into());
    }
    let found = value_of(subject.client.read_data(ty, &config).await)?;
    Some(contract::normalize_legacy(&schema.block, &found))
}

fn text<'v>(object: &'v Value, name: &str) -> Option<&'v str> {
    object.get(name)?.as_str().filter(|text| !text.is_empty())
}

fn value_of<T>(reply: Reply<T>) -> Option<T> {
    if reply.has_errors() { None } else { reply.value }
}
