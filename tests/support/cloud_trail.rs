//! CloudTrail's events, which the emulator does not make, in the shape that AWS documents for EventBridge.

use serde_json::{Value, json};

use super::REGION;

/// The account of the emulator's usual keys.
pub const ACCOUNT: &str = "123456789012";

/// The event of the `call`, given as `SERVICE:Name`, that the session `person` has just made.
pub fn cloud_trail_event(call: &str, person: &str, request: Value) -> Value {
    let ((service, name), id) = (call.split_once(':').unwrap(), uuid::Uuid::new_v4().to_string());
    let time = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    let region = if service == "iam" { "us-east-1" } else { REGION };
    let role = format!("arn:aws:iam::{ACCOUNT}:role/Admin");
    json!({
        "version": "0", "id": id, "detail-type": "AWS API Call via CloudTrail",
        "source": format!("aws.{service}"), "account": ACCOUNT, "time": time, "region": region,
        "resources": [],
        "detail": {
            "eventVersion": "1.08", "eventID": id, "eventTime": time, "eventType": "AwsApiCall",
            "readOnly": false, "eventSource": format!("{service}.amazonaws.com"), "eventName": name,
            "awsRegion": region, "recipientAccountId": ACCOUNT, "sourceIPAddress": "192.0.2.1",
            "userAgent": "aws-cli/2",
            "userIdentity": {
                "type": "AssumedRole",
                "arn": format!("arn:aws:sts::{ACCOUNT}:assumed-role/Admin/{person}"),
                "sessionContext": {"sessionIssuer": {"type": "Role", "arn": role, "userName": "Admin"}},
            },
            "requestParameters": request,
            "responseElements": null,
        },
    })
}
