//! The three kinds of credentials, and having none.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};

use super::*;

const WHO: &str = "data \"aws_caller_identity\" \"me\" {}";

/// The variables that lead to `aws`, and to the stand-in for the metadata service.
fn route(aws: &Spy) -> Value {
    json!({
        "AWS_ENDPOINT_URL": aws.url(),
        "AWS_REGION": REGION,
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": METADATA.url(),
    })
}

/// The content of a credentials Secret.
pub fn keys(aws: &Spy, key: &str) -> Value {
    let mut data = route(aws);
    data["AWS_ACCESS_KEY_ID"] = key.into();
    data["AWS_SECRET_ACCESS_KEY"] = format!("canary-secret-{key}").into();
    data
}

fn role(name: &str) -> String {
    format!("arn:aws:iam::123456789012:role/{name}")
}

/// A Workspace on S3 that reaches `aws` with `credentials`.
fn acting(hcl: &str, name: &str, aws: &Spy, credentials: Value) -> Value {
    let more = json!({"env": variables(route(aws))});
    let mut spec = on_s3(hcl, &format!("identity/{name}.tfstate"), more);
    spec["credentials"] = credentials;
    spec
}

/// The provider calls SNS before and after the gate, and then a command calls SQS.
fn long_apply(gate: &Gate, name: &str) -> String {
    format!(
        r#"resource "aws_sns_topic" "before" {{ name = "{name}-before" }}
        resource "terraform_data" "gate" {{
          depends_on = [aws_sns_topic.before]
          provisioner "local-exec" {{ command = "{}" }}
        }}
        resource "aws_sns_topic" "after" {{
          name       = "{name}-after"
          depends_on = [terraform_data.gate]
          provisioner "local-exec" {{
            command = <<-END
              python3 -c 'import boto3; boto3.client("sqs", "{REGION}").list_queues()' &&
              env && cat $(dirname $AWS_CONFIG_FILE)/keys.json
            END
          }}
        }}"#,
        gate.command()
    )
}

/// Each of the three saw another key after the gate than `first`, and the logs saw none.
#[track_caller]
fn assert_renewed(stage: &Stage, aws: &Spy, first: &str) {
    for service in ["sns", "s3", "dynamodb", "sqs"] {
        assert_ne!(aws.keys(service).last().expect(service), first, "{service}");
    }
    let log = stage.operator.process().log();
    assert!(log.contains("SecretAccessKey") && !log.contains("canary-se"), "{log}");
}

#[test]
fn without_credentials_a_workspace_has_no_identity() {
    let (stage, aws) = (stage(), Spy::before_aws());
    let ns = stage.cluster.namespace("nobody");
    let asking = |metadata: &Spy| {
        format!(
            "provider \"aws\" {{
               skip_metadata_api_check       = false
               ec2_metadata_service_endpoint = {:?}
             }}\n{WHO}",
            metadata.url()
        )
    };
    // The control: with no operator in between, this block outranks AWS_EC2_METADATA_DISABLED.
    let asked = Spy::alone();
    let cli =
        Scratch::with_main(&asking(&asked)).env("AWS_EC2_METADATA_SERVICE_ENDPOINT", asked.url());
    let cli = cli.env("AWS_ACCESS_KEY_ID", "").env("AWS_SECRET_ACCESS_KEY", "");
    cli.furrow("init").ok();
    cli.furrow("plan").exits(1);
    assert!(!asked.notes().requests.is_empty());

    let mut env = route(&aws);
    env["AWS_EC2_METADATA_DISABLED"] = "false".into();
    let mut with_file = env.clone();
    with_file["AWS_SHARED_CREDENTIALS_FILE"] = json!(PRIVATE.path("credentials"));
    let backend = json!({"s3": {"bucket": BUCKET, "key": "nobody.tfstate"}});
    for (name, hcl, env, backend) in [
        ("provider", WHO, &env, json!(null)),
        ("metadata", &asking(&METADATA), &env, json!(null)),
        ("file", WHO, &with_file, json!(null)),
        ("backend", DATA, &with_file, backend),
    ] {
        ns.workspace(name, inline(hcl, json!({"env": variables(env.clone()), "backend": backend})));
        fails(&ns, name, "credential");
    }
    assert!(aws.notes().requests.is_empty() && METADATA.notes().requests.is_empty());
}

#[test]
fn a_secret_that_is_rotated_during_an_apply_reaches_everybody() {
    let (stage, aws, gate) = (stage(), Spy::before_aws(), Gate::default());
    let (ns, [old, new]) =
        (stage.cluster.namespace("rotated"), ["AKIAOLD0000000", "AKIANEW0000000"]);
    ns.grant(json!({"provisioners": ["local-exec"]}));
    ns.secret("aws", keys(&aws, old));
    let secret = json!({"secretRef": {"name": "aws"}});
    ns.workspace("w", acting(&long_apply(&gate, "rotated"), "rotated", &aws, secret));
    gate.wait_until_reached();
    ns.secret("aws", keys(&aws, new));

    // Whoever read the file before it had the new key reads it again by the time that it names.
    let identities = operators(&stage, "cmdline", "--cache-dir=").join("work/identities");
    let file = eventually("the new key to be written", || {
        let files =
            fs::read_dir(&identities).unwrap().map(|it| it.unwrap().path().join("keys.json"));
        files.into_iter().find(|it| fs::read_to_string(it).is_ok_and(|text| text.contains(new)))
    });
    let written: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let until: Timestamp = text(&written["Expiration"]).parse().unwrap();
    eventually("the old key's time to pass", || (Timestamp::now() > until).then_some(()));
    aws.notes().expiries.insert(old.into(), until);
    gate.open();
    ns.ready("w");
    assert_eq!((aws.keys("sns"), aws.notes().late), (vec![old.into(), new.into()], 0));
    assert_renewed(&stage, &aws, old);
    eventually("the keys to leave the disk", || (!file.exists()).then_some(()));
}

#[test]
fn a_web_identity_is_the_namespaces_own_and_is_renewed_during_an_apply() {
    let (stage, aws, gate) = (stage(), Spy::before_aws(), Gate::default());
    let ns = stage.cluster.namespace("web");
    ns.grant(json!({"provisioners": ["local-exec"]}));
    ns.kubectl("create serviceaccount deployer").ok();
    aws.notes().life = SignedDuration::from_secs(30);
    let web = json!({"webIdentity": {"serviceAccountName": "deployer", "roleArn": role("web")}});
    ns.workspace("w", acting(&long_apply(&gate, "web"), "web", &aws, web.clone()));
    gate.wait_until_reached();
    aws.notes().life = SignedDuration::from_hours(1);
    let used = aws.keys("sns").pop().unwrap();
    let end = aws.notes().expiries[&used];
    eventually("the keys to expire", || (Timestamp::now() > end).then_some(()));
    gate.open();
    ns.ready("w");
    assert_renewed(&stage, &aws, &used);

    let asked = aws.calls("AssumeRoleWithWebIdentity");
    let form = &asked[0].form;
    let claims = BASE64_URL_SAFE_NO_PAD.decode(form["WebIdentityToken"].split('.').nth(1).unwrap());
    let claims: Value = serde_json::from_slice(&claims.unwrap()).unwrap();
    assert_eq!(claims["sub"], "system:serviceaccount:web:deployer");
    assert_eq!(claims["aud"], json!(["sts.amazonaws.com"]));
    assert_eq!([&form["RoleArn"], &form["RoleSessionName"]], [&role("web"), "web@furrow"]);
    assert_says(&ns.reconcile("w"), "InSync", &[]);
    assert_eq!(aws.calls("AssumeRoleWithWebIdentity").len(), asked.len(), "a check asks no STS");

    // The keys that are kept for this namespace are not handed to another that asks alike.
    let other = stage.cluster.namespace("web-other");
    other.workspace("w", acting(WHO, "web-other", &aws, web));
    fails(&other, "w", "ServiceAccount deployer does not exist");
    let own = Namespace::existing(&stage.cluster, OPERATOR_NAMESPACE);
    let operator =
        json!({"webIdentity": {"serviceAccountName": "furrow", "roleArn": role("furrow")}});
    own.workspace("w", acting(WHO, "web-own", &aws, operator));
    fails(&own, "w", "operatorIdentity");
}

#[test]
fn the_operators_identity_needs_a_grant() {
    let (stage, aws) = (stage(), Spy::before_aws());
    let ns = stage.cluster.namespace("trusted");
    ns.workspace("role", acting(WHO, "role", &aws, json!({"operator": {"roleArn": role("a")}})));
    assert_says(&ns.stalled("role"), "NotAllowed", &["credentials.operator", "operatorIdentity"]);
    assert!(aws.notes().requests.is_empty() && OPERATORS_AWS.calls("AssumeRole").is_empty());

    ns.grant(json!({"operatorIdentity": true}));
    assert!(has_condition(&ns.reconcile("role"), "Ready", "True"));
    let [asked] = &OPERATORS_AWS.calls("AssumeRole")[..] else { panic!("not one AssumeRole") };
    assert_eq!([&asked.key, &asked.form["RoleArn"]], [OPERATOR_KEY, &role("a")]);
    // The Workspace's own endpoint sees the role's keys, and never the operator's.
    assert_eq!([aws.keys("sts"), aws.keys("s3")], [["ASIAISSUED0000000000"]; 2]);

    ns.workspace("plain", acting(WHO, "plain", &aws, json!({"operator": {}})));
    ns.ready("plain");
    assert_eq!(aws.keys("sts").last().unwrap(), OPERATOR_KEY);

    ns.grant(json!({"operatorIdentity": false}));
    assert_says(&ns.reconcile("role"), "NotAllowed", &[]);
    assert!(METADATA.notes().requests.is_empty());
}

#[test]
fn credentials_that_have_expired_or_are_refused_are_named_and_tried_again() {
    let (stage, aws) = (stage(), Spy::before_aws());
    let ns = stage.cluster.namespace("expired");
    aws.notes().expiries.insert("ASIAEXPIRED".into(), Timestamp::UNIX_EPOCH);
    ns.secret("aws", keys(&aws, "ASIAEXPIRED"));
    let secret = json!({"secretRef": {"name": "aws"}});
    ns.workspace("backend", acting(DATA, "expired", &aws, secret.clone()));
    ns.workspace("provider", inline(WHO, json!({"credentials": secret})));
    for name in ["backend", "provider"] {
        assert_says(&ns.retrying(name), "CredentialsFailed", &["have expired"]);
    }
    ns.secret("aws", keys(&aws, "ASIAFRESH"));

    aws.notes().refuses = true;
    ns.kubectl("create serviceaccount annotated").ok();
    let annotation = format!("eks.amazonaws.com/role-arn={}", role("annotated"));
    ns.kubectl(["annotate", "serviceaccount", "annotated", &annotation]).ok();
    let web = json!({"webIdentity": {"serviceAccountName": "annotated"}});
    ns.workspace("web", acting(DATA, "refused", &aws, web));
    assert_says(&ns.retrying("web"), "CredentialsFailed", &[&role("annotated"), "AccessDenied"]);
    aws.notes().refuses = false;
    for name in ["backend", "provider", "web"] {
        ns.ready(name);
    }
}
