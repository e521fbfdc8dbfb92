use super::*;

async fn refusal(kind: &str, values: &Value) -> String {
    let context = context(&Scratch::new(), environment());
    Backend::open(&settings(kind, values), &context).await.err().expect("it is refused").to_string()
}

#[tokio::test]
async fn a_mistake_is_named_and_its_value_is_not() {
    for (name, value, expected) in [
        ("bucket", Value::Null, r#""bucket" is required"#),
        ("key", json!("/hunter2"), "slash"),
        ("dynamo_table", json!("hunter2"), r#"Did you mean "dynamodb_table""#),
        ("encrypt", json!("hunter2"), "true or false"),
        ("secret_key", json!("hunter2"), r#"needs "access_key""#),
        ("sse_customer_key", json!("hunter2"), "32 bytes"),
        ("assume_role", json!({"role": "hunter2"}), r#""assume_role.role_arn" is required"#),
        ("assume_role", json!({"role_arn": "a", "duration": "1m"}), "15 minutes"),
        ("endpoints", json!({"s3": "ftp://hunter2"}), r#""endpoints.s3" must be"#),
        ("retry_mode", json!("hunter2"), "standard, adaptive"),
        // A Workspace has no claim on the operator's files.
        ("profile", json!("prod"), r#"profile "prod" has no identity"#),
        ("shared_credentials_file", json!("hunter2"), "`shared_credentials_files`"),
        ("custom_ca_bundle", json!("../bundle"), "outside the source"),
        (
            "assume_role_with_web_identity",
            json!({"role_arn": "a", "web_identity_token_file": "../token"}),
            "outside the source",
        ),
    ] {
        let mut values = json!({"bucket": "b", "key": "k"});
        values[name] = value;
        let message = refusal("s3", &values).await;
        assert!(message.contains(expected) && !message.contains("hunter2"), "{name}: {message}");
    }
}

#[tokio::test]
async fn another_type_of_backend_is_refused() {
    assert!(refusal("gcs", &json!({})).await.contains(r#""gcs" is not supported"#));
}
