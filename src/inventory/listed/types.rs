//! What the provider's schemas do not say about the types that it can list.
//!
//! A type that is in none of these tables is listed with no arguments, and imported by its id.

/// These are written inside the route table or the DynamoDB table that they belong to.
pub const INLINE: [&str; 2] = ["aws_route", "aws_dynamodb_global_secondary_index"];

/// These are contents, history or what a service registers, so they are listed only by name.
pub const ON_REQUEST: [&str; 6] = [
    "aws_lb_target_group_attachment",
    "aws_s3_object",
    "aws_sagemaker_hyper_parameter_tuning_job",
    "aws_sagemaker_training_job",
    "aws_secretsmanager_secret_version",
    "aws_volume_attachment",
];

/// The provider lists the services of a cluster, but gives the clusters only through a data source.
pub const ECS_CLUSTER: &str = "aws_ecs_cluster";

/// A type, the type that its objects are parts of, and its links to that parent. A link is an
/// attribute or a listing's argument, and the parent's attribute that has the same value.
#[rustfmt::skip]
const PARENTS: [(&str, &str, &str); 44] = [
    ("aws_api_gateway_integration", "aws_api_gateway_resource", "resource_id=id rest_api_id"),
    ("aws_api_gateway_integration_response", "aws_api_gateway_integration", METHOD),
    ("aws_api_gateway_method", "aws_api_gateway_resource", "resource_id=id rest_api_id"),
    ("aws_api_gateway_method_response", "aws_api_gateway_method", METHOD),
    ("aws_api_gateway_resource", "aws_api_gateway_rest_api", "rest_api_id=id"),
    ("aws_apigatewayv2_route", "aws_apigatewayv2_api", "api_id=id"),
    ("aws_cloudwatch_event_target", "aws_cloudwatch_event_rule", "rule=name event_bus_name"),
    ("aws_cloudwatch_log_metric_filter", "aws_cloudwatch_log_group", "log_group_name=name"),
    ("aws_cloudwatch_log_subscription_filter", "aws_cloudwatch_log_group", "log_group_name=name"),
    ("aws_ecr_repository_policy", "aws_ecr_repository", "repository=name"),
    ("aws_ecs_service", ECS_CLUSTER, "cluster=arn"),
    ("aws_iam_access_key", "aws_iam_user", "user=name"),
    ("aws_iam_role_policy", "aws_iam_role", "role=name role_name=name"),
    ("aws_iam_role_policy_attachment", "aws_iam_role", "role=name"),
    ("aws_iam_user_policy_attachment", "aws_iam_user", "user=name"),
    ("aws_kms_alias", "aws_kms_key", "target_key_id=id"),
    ("aws_lambda_permission", "aws_lambda_function", "function_name"),
    ("aws_lb_listener", "aws_lb", "load_balancer_arn=arn"),
    ("aws_lb_listener_rule", "aws_lb_listener", "listener_arn=arn"),
    ("aws_lb_target_group_attachment", "aws_lb_target_group", "target_group_arn=arn"),
    ("aws_msk_topic", "aws_msk_cluster", "cluster_arn=arn"),
    ("aws_route53_record", "aws_route53_zone", "zone_id"),
    ("aws_route53_vpc_association_authorization", "aws_route53_zone", "zone_id"),
    ("aws_s3_bucket_acl", "aws_s3_bucket", "bucket"),
    ("aws_s3_bucket_lifecycle_configuration", "aws_s3_bucket", "bucket"),
    ("aws_s3_bucket_logging", "aws_s3_bucket", "bucket"),
    ("aws_s3_bucket_ownership_controls", "aws_s3_bucket", "bucket"),
    ("aws_s3_bucket_policy", "aws_s3_bucket", "bucket"),
    ("aws_s3_bucket_public_access_block", "aws_s3_bucket", "bucket"),
    ("aws_s3_bucket_server_side_encryption_configuration", "aws_s3_bucket", "bucket"),
    ("aws_s3_bucket_versioning", "aws_s3_bucket", "bucket"),
    ("aws_s3_object", "aws_s3_bucket", "bucket"),
    ("aws_s3files_access_point", "aws_s3files_file_system", "file_system_id=id"),
    ("aws_s3files_file_system_policy", "aws_s3files_file_system", "file_system_id=id"),
    ("aws_s3files_mount_target", "aws_s3files_file_system", "file_system_id=id"),
    ("aws_s3files_synchronization_configuration", "aws_s3files_file_system", "file_system_id=id"),
    ("aws_secretsmanager_secret_version", "aws_secretsmanager_secret", "secret_id=arn"),
    ("aws_sns_topic_policy", "aws_sns_topic", "arn"),
    ("aws_sns_topic_subscription", "aws_sns_topic", "topic_arn=arn"),
    ("aws_sqs_queue_policy", "aws_sqs_queue", "queue_url=url"),
    ("aws_volume_attachment", "aws_instance", "instance_id=id"),
    ("aws_workmail_domain", "aws_workmail_organization", "organization_id"),
    ("aws_workmail_group", "aws_workmail_organization", "organization_id"),
    ("aws_workmail_user", "aws_workmail_organization", "organization_id"),
];

const METHOD: &str = "resource_id rest_api_id http_method";

/// The types that are imported by something other than their id: the attributes, and what joins
/// them. An attribute that is not set is left out.
#[rustfmt::skip]
const IMPORT_IDS: [(&str, &str, &str); 17] = [
    ("aws_api_gateway_integration", "rest_api_id resource_id http_method", "/"),
    ("aws_api_gateway_integration_response", "rest_api_id resource_id http_method status_code", "/"),
    ("aws_api_gateway_method", "rest_api_id resource_id http_method", "/"),
    ("aws_api_gateway_method_response", "rest_api_id resource_id http_method status_code", "/"),
    ("aws_api_gateway_resource", "rest_api_id id", "/"),
    ("aws_apigatewayv2_route", "api_id id", "/"),
    ("aws_cloudwatch_event_target", "event_bus_name rule target_id", "/"),
    ("aws_cloudwatch_log_metric_filter", "log_group_name name", ":"),
    ("aws_cloudwatch_log_subscription_filter", "log_group_name name", "|"),
    ("aws_ecs_service", "cluster name", "/"),
    ("aws_ecs_task_definition", "arn", ""),
    ("aws_iam_group_policy_attachment", "group policy_arn", "/"),
    ("aws_iam_role_policy_attachment", "role policy_arn", "/"),
    ("aws_iam_user_policy_attachment", "user policy_arn", "/"),
    ("aws_lambda_permission", "function_name statement_id", "/"),
    ("aws_s3_object", "bucket key", "/"),
    ("aws_volume_attachment", "device_name volume_id instance_id", ":"),
];

/// The type that the objects of another are parts of.
#[derive(Clone, Copy)]
pub struct Parent {
    pub ty: &'static str,
    links: &'static str,
}

impl Parent {
    pub fn of(ty: &str) -> Option<Self> {
        PARENTS.iter().find(|(child, ..)| *child == ty).map(|&(_, ty, links)| Self { ty, links })
    }

    /// Pairs of the child's name and the parent's for one value. The first tells parents apart.
    pub fn links(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.links.split(' ').map(|link| link.split_once('=').unwrap_or((link, link)))
    }
}

/// The id to import an object by, if it is made of the object's attributes.
pub fn composed_id(ty: &str, attribute: impl Fn(&str) -> Option<String>) -> Option<String> {
    let (_, names, joint) = IMPORT_IDS.iter().find(|(name, ..)| *name == ty)?;
    let parts = names.split(' ').filter_map(|name| match name {
        "cluster" => Some(attribute(name)?.rsplit('/').next()?.to_owned()),
        _ => attribute(name),
    });
    Some(Vec::from_iter(parts).join(joint))
}
