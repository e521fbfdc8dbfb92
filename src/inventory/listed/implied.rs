//! Which listed objects AWS has made by itself.

use crate::inventory::managed::attribute;
use crate::provider::Listed;
use crate::value::Value;

/// A type, an attribute, and how that attribute starts in the objects that AWS makes.
const PREFIXES: [(&str, &str, &str); 16] = [
    ("aws_cloudwatch_metric_alarm", "alarm_name", "TargetTracking-"),
    ("aws_config_config_rule", "name", "securityhub-"),
    ("aws_iam_role", "path", "/aws-reserved/"),
    ("aws_iam_role", "path", "/aws-service-role/"),
    ("aws_iam_role_policy", "role", "AWSReservedSSO_"),
    ("aws_iam_role_policy", "role", "AWSServiceRoleFor"),
    ("aws_iam_role_policy_attachment", "role", "AWSReservedSSO_"),
    ("aws_iam_role_policy_attachment", "role", "AWSServiceRoleFor"),
    ("aws_kms_alias", "name", "alias/aws/"),
    ("aws_kms_key", "description", "Default key that protects"),
    ("aws_kms_key", "description", "Default master key that protects"),
    ("aws_route53_record", "type", "SOA"),
    ("aws_route53_resolver_rule", "id", "rslvr-autodefined-"),
    ("aws_route53_resolver_rule_association", "id", "rslvr-autodefined-"),
    ("aws_securityhub_insight", "arn", "arn:aws:securityhub:::"),
    ("aws_ssm_document", "owner", "Amazon"),
];

/// Whether AWS made the object, or it is a setting that still has the value that AWS gave it.
pub fn is_implied(ty: &str, object: &Listed, parent: Option<&Listed>) -> bool {
    let text = |name: &str| attribute(object, name).unwrap_or_default();
    let at = |path: &str| first_at(&object.value, path);
    let is = |path: &str, expected: &str| at(path).and_then(Value::as_str) == Some(expected);
    let is_on = |path: &str| at(path).and_then(Value::as_bool) == Some(true);
    let count = |path: &str| at(path).map_or(0, |it| it.children().len());
    let has_prefix = |it: &(&str, &str, &str)| it.0 == ty && text(it.1).starts_with(it.2);
    PREFIXES.iter().any(has_prefix)
        || match ty {
            "aws_api_gateway_resource" => text("path") == "/",
            // A service makes its own group when it first logs, and sets nothing on it.
            "aws_cloudwatch_log_group" => {
                let is_kept_for_ever = matches!(&*text("retention_in_days"), "" | "0");
                text("name").starts_with("/aws/") && is_kept_for_ever && count("tags") == 0
            }
            "aws_db_subnet_group" => {
                text("name") == "default" || text("name").starts_with("default-vpc-")
            }
            "aws_glue_catalog" => text("name") == text("account_id"),
            "aws_route53_record" => {
                let zone = parent.and_then(|zone| attribute(zone, "name")).unwrap_or_default();
                text("type") == "NS"
                    && text("name").trim_end_matches('.') == zone.trim_end_matches('.')
            }
            "aws_s3_bucket_acl" => count("access_control_policy.grant") <= 1,
            "aws_s3_bucket_ownership_controls" => {
                is("rule.object_ownership", "BucketOwnerEnforced")
            }
            "aws_s3_bucket_public_access_block" => {
                "block_public_acls block_public_policy ignore_public_acls restrict_public_buckets"
                    .split(' ')
                    .all(is_on)
            }
            "aws_s3_bucket_server_side_encryption_configuration" => {
                is("rule.apply_server_side_encryption_by_default.sse_algorithm", "AES256")
            }
            "aws_s3_bucket_versioning" => is("versioning_configuration.status", "Disabled"),
            // Services that imitate S3 answer with their ordinary buckets.
            "aws_s3_directory_bucket" => !text("bucket").ends_with("--x-s3"),
            // Only a service can make a name such as `rds!db-1`.
            "aws_secretsmanager_secret" => text("name").contains('!'),
            "aws_sns_topic_policy" => {
                let policy: serde_json::Value =
                    serde_json::from_str(&text("policy")).unwrap_or_default();
                let statements = policy["Statement"].as_array().map_or(&[][..], Vec::as_slice);
                matches!(statements, [only] if only["Sid"] == "__default_statement_ID")
            }
            "aws_vpc_endpoint" => is_on("requester_managed"),
            _ => false,
        }
}

/// Follows names that are joined by dots, through the first of each list of blocks.
pub fn first_at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.').try_fold(value, |value, name| match value.as_items() {
        Some(items) => items.first()?.get(name),
        None => value.get(name),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::value::json::decode_plain;

    #[test]
    fn a_default_is_told_from_what_somebody_chose() {
        let listed = |value: serde_json::Value| Listed {
            name: String::new(),
            identity: Value::NULL,
            value: decode_plain(&value.to_string()).unwrap(),
        };
        let zone = listed(json!({"name": "shop.example"}));
        let ownership = |it| json!({"rule": [{"object_ownership": it}]});
        let cases = [
            ("aws_iam_role", json!({"path": "/aws-service-role/a/"}), json!({"path": "/"})),
            (
                "aws_route53_record",
                json!({"type": "NS", "name": "shop.example."}),
                json!({"type": "NS", "name": "eu.shop.example"}),
            ),
            (
                "aws_cloudwatch_log_group",
                json!({"name": "/aws/lambda/a", "retention_in_days": 0}),
                json!({"name": "/aws/lambda/a", "retention_in_days": 7}),
            ),
            (
                "aws_s3_bucket_ownership_controls",
                ownership("BucketOwnerEnforced"),
                ownership("ObjectWriter"),
            ),
            ("aws_secretsmanager_secret", json!({"name": "rds!db-1"}), json!({"name": "db"})),
        ];
        for (ty, default, chosen) in cases {
            let found = [default, chosen].map(|it| is_implied(ty, &listed(it), Some(&zone)));
            assert_eq!(found, [true, false], "{ty}");
        }
    }
}
