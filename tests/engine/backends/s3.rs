use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::Receiver;

use http::request::Parts;

use super::*;

const ABSENT: (u16, &str) = (404, "<Error><Code>NoSuchKey</Code></Error>");

fn moto() -> &'static Moto {
    Moto::shared()
}

/// The state under `key`, locked in DynamoDB, with `more` settings laid over that.
async fn open(key: &str, more: Value) -> Result<Backend, Diagnostics> {
    let mut values = json!({"bucket": BUCKET, "key": key, "dynamodb_table": LOCK_TABLE});
    values.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    Backend::open(&settings("s3", &values), &context(&Scratch::new(), moto().credentials())).await
}

async fn store(key: &str, more: Value) -> Store {
    open(key, more).await.unwrap().store("default").unwrap()
}

fn folder(key: &str) -> Scratch {
    Scratch::with_main(&Moto::backend_block(key)).on(moto())
}

fn lock_file_only() -> Value {
    json!({"use_lockfile": true, "dynamodb_table": null})
}

fn folder_with_lock_file(key: &str) -> Scratch {
    let block =
        Moto::backend_block(key).replace(r#"dynamodb_table = "locks""#, "use_lockfile = true");
    Scratch::with_main(&block).on(moto())
}

fn object(key: &str) -> Value {
    json!({"Bucket": BUCKET, "Key": key})
}

#[tokio::test]
async fn tofu_and_furrow_take_turns() {
    let scratch = folder("turns");
    take_turns(scratch.write("more.tf", RESOURCES), &store("turns", json!({})).await).await;
}

#[tokio::test]
async fn a_lock_of_tofu_is_waited_for() {
    wait_for_tofu(&folder("wait"), &store("wait", json!({})).await).await;
    let store = store("wait-file", lock_file_only()).await;
    wait_for_tofu(&folder_with_lock_file("wait-file"), &store).await;
}

#[tokio::test]
async fn tofu_can_force_either_kind_of_lock() {
    for (key, scratch, more) in [
        ("force", folder("force"), json!({})),
        ("force-file", folder_with_lock_file("force-file"), lock_file_only()),
    ] {
        scratch.tofu("init").ok();
        let store = store(key, more).await;
        let lock =
            LockInfo { info: "{\"<&>\":\"서울\u{2028}\"}".into(), ..LockInfo::new("Apply") };
        store.lock(&lock, NOW).await.unwrap();
        store.lock(&lock, NOW).await.unwrap();
        scratch.tofu("plan").exits(1).says(&lock.id);
        scratch.tofu(["force-unlock", "-force", &lock.id]).ok();
        assert!(matches!(store.force_unlock(&lock.id).await, Err(Error::NotLocked { .. })));
        store.unlock(&lock.id).await.unwrap();
    }
}

#[tokio::test]
async fn of_two_locks_both_or_neither_is_taken() {
    let both = store("both", json!({"use_lockfile": true})).await;
    let (theirs, ours) = (LockInfo::new("Apply"), LockInfo::new("Apply"));
    store("both", json!({})).await.lock(&theirs, NOW).await.unwrap();
    let message = both.lock(&ours, NOW).await.unwrap_err().to_string();
    assert!([&theirs.id, &theirs.who, &theirs.created].iter().all(|it| message.contains(*it)));
    assert_eq!(moto().object("both.tflock"), None);
    assert!(matches!(both.unlock(&ours.id).await, Err(Error::OtherLock { .. })));

    both.force_unlock(&theirs.id).await.unwrap();
    both.lock(&ours, NOW).await.unwrap();
    assert!(moto().object("both.tflock").is_some() && moto().lock("both").is_some());
    both.unlock(&ours.id).await.unwrap();
    assert!(moto().object("both.tflock").is_none() && moto().lock("both").is_none());

    moto().put_object("both.tflock", "");
    assert!(matches!(both.lock(&ours, DEADLINE).await, Err(Error::UnreadableLock { .. })));
}

#[tokio::test]
async fn a_state_that_contradicts_its_digest_is_refused_until_it_is_fenced() {
    let (old, new) = (store("digest", json!({})).await, store("digest", json!({})).await);
    old.write(&holding("a.a")).await.unwrap();
    // As a writer leaves it that dies before it records the digest.
    store("digest", json!({"dynamodb_table": null})).await.write(&holding("a.b")).await.unwrap();
    assert!(matches!(new.read().await, Err(Error::Digest { .. })));
    assert_eq!(new.fence(true).await.unwrap().serial, 3);
    assert!(matches!(old.write(&holding("a.c")).await, Err(Error::Conflict { .. })));
    assert!(old.read().await.unwrap().unwrap().same_content(&holding("a.b")));
}

#[tokio::test]
async fn a_state_that_is_gone_or_corrupt_can_be_restored() {
    let store = store("restore", json!({})).await;
    let first = store.write(&holding("a.first")).await.unwrap();
    store.write(&holding("a.second")).await.unwrap();
    moto().put_object("restore.other", "not a version of it");
    let versions = store.versions().await.unwrap();
    assert_eq!(versions.iter().map(|it| it.is_current).collect::<Vec<_>>(), [true, false]);

    moto().call("s3", "delete_object", object("restore"));
    assert!(matches!(store.write(&holding("a.third")).await, Err(Error::Conflict { .. })));
    assert!(matches!(store.read().await, Err(Error::Vanished { .. })));
    assert!(matches!(store.restore("none").await, Err(Error::NoVersion { .. })));
    let restored = store.restore(&versions[1].id).await.unwrap();
    assert_eq!((restored.lineage, restored.serial), (first.lineage, 3));
    assert!(store.read().await.unwrap().unwrap().same_content(&holding("a.first")));

    moto().put_object("restore", "{ cut");
    assert_eq!(store.restore(&versions[0].id).await.unwrap().serial, 4);
    assert!(store.read().await.unwrap().unwrap().same_content(&holding("a.second")));
}

#[tokio::test]
async fn a_state_that_tofu_encrypted_is_left_alone() {
    let encryption = r#"terraform {
      encryption {
        key_provider "pbkdf2" "key" {
          passphrase = "sixteen characters or more"
          iterations = 200000
        }
        method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
        state { method = method.aes_gcm.method }
      }
    }
    output "a" { value = 1 }"#;
    let scratch = folder("encrypted");
    scratch.write("more.tf", encryption).tofu("init").ok();
    scratch.tofu("apply -auto-approve").ok();
    let (before, store) = (moto().object("encrypted"), store("encrypted", json!({})).await);
    assert!(store.read().await.unwrap_err().to_string().contains("encrypted by OpenTofu"));
    assert!(matches!(store.write(&holding("a.a")).await, Err(Error::Unreadable { .. })));
    assert_eq!(moto().object("encrypted"), before);
}

#[tokio::test]
async fn workspaces_lie_under_their_prefix() {
    for (key, prefix, path) in [
        ("w/a", None, "env:/dev/w/a"),
        ("w/b", Some("x/y"), "x/y/dev/w/b"),
        ("w/c", Some(""), "dev/w/c"),
    ] {
        let backend = open(key, json!({"workspace_key_prefix": prefix})).await.unwrap();
        backend.create_workspace("dev").await.unwrap();
        backend.create_workspace("dev").await.unwrap();
        assert_eq!(moto().state(path)["serial"], 1);
        assert_eq!(backend.workspaces().await.unwrap(), ["default", "dev"]);
        backend.delete_workspace("dev").await.unwrap();
        assert_eq!(backend.workspaces().await.unwrap(), ["default"]);
        assert!(backend.store("dev").unwrap().read().await.unwrap().is_none());
    }
}

#[tokio::test]
async fn encryption_acl_and_tags_reach_the_object() {
    for (key, more, expected) in [
        ("sse-none", json!({"kms_key_id": "k"}), Value::Null),
        ("sse-s3", json!({"encrypt": "true"}), json!("AES256")),
        ("sse-kms", json!({"encrypt": true, "kms_key_id": "k"}), json!("aws:kms")),
    ] {
        store(key, more).await.write(&holding("a.a")).await.unwrap();
        assert_eq!(moto().call("s3", "head_object", object(key))["ServerSideEncryption"], expected);
    }
    let more = json!({"acl": "authenticated-read", "state_tags": {"a b": "c+d=e"}});
    store("tagged", more).await.write(&holding("a.a")).await.unwrap();
    let tags = moto().call("s3", "get_object_tagging", object("tagged"));
    assert_eq!(tags["TagSet"], json!([{"Key": "a b", "Value": "c+d=e"}]));
    let acl = moto().call("s3", "get_object_acl", object("tagged"));
    assert!(acl.to_string().contains("AuthenticatedUsers"), "{acl}");
}

#[tokio::test]
async fn roles_are_assumed_and_accounts_are_checked() {
    let role = json!({"role_arn": "arn:aws:iam::111122223333:role/state", "duration": "1h"});
    let mut web = role.clone();
    web["web_identity_token"] = json!("a token");
    for (name, value) in [
        ("assume_role", &role),
        ("assume_role_with_web_identity", &web),
        ("role_arn", &role["role_arn"]),
    ] {
        open("role", json!({name: value, "allowed_account_ids": ["111122223333"]})).await.unwrap();
    }
    for more in [
        json!({"allowed_account_ids": ["111122223333"]}),
        json!({"assume_role": role, "forbidden_account_ids": ["111122223333"]}),
    ] {
        assert!(open("role", more).await.err().unwrap().to_string().contains("rules out"));
    }
}

#[tokio::test]
async fn what_is_missing_is_named() {
    let no_bucket = store("k", json!({"bucket": "absent"})).await.read().await;
    assert!(matches!(no_bucket, Err(Error::NoBucket(name)) if name == "absent"));
    let no_table = store("k", json!({"dynamodb_table": "absent"})).await.read().await;
    assert!(matches!(no_table, Err(Error::NoTable(name)) if name == "absent"));
}

/// Answers every request with `status` and `body`, and keeps the heads of the requests.
async fn mock(status: u16, body: &str) -> (Value, Receiver<Parts>) {
    scripted(&[(status, body)]).await
}

/// As [`mock`], with one answer after another. The last is given from then on.
async fn scripted(answers: &[(u16, &str)]) -> (Value, Receiver<Parts>) {
    let (heads, received) = std::sync::mpsc::channel();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let answers: Vec<_> = answers.iter().map(|&(status, body)| (status, body.to_owned())).collect();
    let count = Arc::new(AtomicUsize::new(0));
    let router = axum::Router::new().fallback(async move |head: Parts| {
        heads.send(head).ok();
        let turn = count.fetch_add(1, Ordering::Relaxed);
        let (status, body) = answers[turn.min(answers.len() - 1)].clone();
        (http::StatusCode::from_u16(status).unwrap(), [("etag", format!("turn-{turn}"))], body)
    });
    tokio::spawn(axum::serve(listener, router).into_future());
    let settings = json!({
        "endpoints": {"s3": url}, "dynamodb_table": null, "use_lockfile": true, "max_retries": 0,
    });
    (settings, received)
}

#[tokio::test]
async fn a_write_that_meets_another_is_sent_again() {
    let busy = (409, "<Error><Code>ConditionalRequestConflict</Code></Error>");
    let answers = [vec![ABSENT], [busy, ABSENT].repeat(4), vec![(200, "")]].concat();
    let (more, _) = scripted(&answers).await;
    assert!(store("k", more).await.write(&holding("a.a")).await.unwrap().written);
}

/// One object, in a store that compares `If-Match` with the ETag less its quotes, as Ceph does.
#[tokio::test]
async fn a_store_that_wants_a_bare_etag_takes_updates_and_still_refuses_stale_ones() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let versions = Arc::new(std::sync::Mutex::new(Vec::<String>::new()));
    let router = axum::Router::new().fallback(async move |head: Parts, body: String| {
        let mut versions = versions.lock().unwrap();
        let is_met =
            head.headers.get("if-match").is_none_or(|it| *it == format!("v{}", versions.len()));
        let (status, text) = match (head.method.as_str(), versions.last()) {
            ("GET", None) => (ABSENT.0, ABSENT.1.to_owned()),
            ("GET", Some(last)) => (200, last.clone()),
            _ if is_met => (200, String::new()),
            _ => (412, "<Error><Code>PreconditionFailed</Code></Error>".into()),
        };
        versions.extend((head.method == "PUT" && is_met).then_some(body));
        (
            http::StatusCode::from_u16(status).unwrap(),
            [("etag", format!("\"v{}\"", versions.len()))],
            text,
        )
    });
    tokio::spawn(axum::serve(listener, router).into_future());
    let more = json!({"endpoints": {"s3": url}, "dynamodb_table": null});
    let (ours, stale) = (store("k", more.clone()).await, store("k", more).await);
    ours.write(&holding("a.a")).await.unwrap();
    stale.read().await.unwrap();
    assert!(ours.write(&holding("a.b")).await.unwrap().written);
    assert!(stale.write(&holding("a.c")).await.is_err());
}

#[tokio::test]
async fn unlocking_spares_a_lock_file_that_has_changed_hands() {
    let changed = (412, "<Error><Code>PreconditionFailed</Code></Error>");
    let (more, heads) =
        scripted(&[(200, r#"{"ID":"ours"}"#), changed, (200, r#"{"ID":"theirs"}"#)]).await;
    store("k", more).await.unlock("ours").await.unwrap();
    let deletes = heads.try_iter().filter(|head| head.method == "DELETE");
    assert_eq!(
        deletes.map(|head| head.headers["if-match"].clone()).collect::<Vec<_>>(),
        ["turn-0"]
    );
}

#[tokio::test]
async fn versions_are_listed_past_a_short_page() {
    let page = |id: &str, next_key: &str| {
        format!(
            "<ListVersionsResult><IsTruncated>true</IsTruncated>\
             <NextKeyMarker>{next_key}</NextKeyMarker><NextVersionIdMarker>{id}</NextVersionIdMarker>\
             <Version><Key>k</Key><VersionId>{id}</VersionId>\
             <LastModified>2026-01-02T03:04:05Z</LastModified></Version></ListVersionsResult>"
        )
    };
    let (more, heads) =
        scripted(&[(200, &page("new", "k")), (200, &page("old", "k.tflock"))]).await;
    let versions = store("k", more).await.versions().await.unwrap();
    assert_eq!(versions.iter().map(|it| &it.id).collect::<Vec<_>>(), ["new", "old"]);
    assert!(heads.try_iter().last().unwrap().uri.to_string().contains("version-id-marker=new"));
}

#[tokio::test]
async fn only_a_missing_key_means_no_state() {
    let (more, _) = mock(403, "<Error><Code>InvalidAccessKeyId</Code></Error>").await;
    assert!(matches!(store("k", more).await.read().await, Err(Error::Denied { .. })));
    for status in [404, 500] {
        let (more, _) = mock(status, "not S3").await;
        assert!(matches!(store("k", more).await.read().await, Err(Error::Failed { .. })));
    }
}

#[tokio::test]
async fn a_failure_keeps_its_cause() {
    let (more, _) = mock(500, "not S3").await;
    let error = store("k", more).await.read().await.unwrap_err();
    let mut causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |it| (*it).source());
    assert!(causes.any(|cause| cause.is::<aws_sdk_s3::operation::get_object::GetObjectError>()));
}

#[tokio::test]
async fn a_tidy_key_is_read_with_one_request() {
    let (more, heads) = scripted(&[ABSENT]).await;
    let store = open("net/k", more).await.unwrap().store("dev").unwrap();
    assert!(store.read().await.unwrap().is_none());
    assert_eq!(heads.try_iter().count(), 1);
}

#[tokio::test]
async fn a_fence_without_a_table_makes_no_new_state_where_one_has_vanished() {
    let old = store("fence-gone", lock_file_only()).await;
    old.write(&holding("a.a")).await.unwrap();
    moto().call("s3", "delete_object", object("fence-gone"));
    let fenced = store("fence-gone", lock_file_only()).await.fence(true).await;
    assert!(matches!(fenced, Err(Error::Vanished { .. })));
    assert!(matches!(old.write(&holding("a.b")).await, Err(Error::Conflict { .. })));
    assert_eq!(moto().object("fence-gone"), None);
}

#[tokio::test]
async fn a_customers_key_goes_with_reads_and_writes() {
    let (mut more, heads) = scripted(&[ABSENT, (200, "")]).await;
    let key = format!("{}=", "A".repeat(43));
    (more["encrypt"], more["sse_customer_key"]) = (json!(true), json!(key));
    store("k", more).await.write(&holding("a.a")).await.unwrap();
    let heads: Vec<_> = heads.try_iter().map(|head| head.headers).collect();
    assert_eq!(heads[1]["x-amz-sdk-checksum-algorithm"], "SHA256");
    assert!(heads[1].contains_key("x-amz-checksum-sha256") && heads[1]["if-none-match"] == "*");
    for head in heads {
        assert_eq!(head["x-amz-server-side-encryption-customer-key"], key);
        assert_eq!(
            head["x-amz-server-side-encryption-customer-key-md5"],
            "cLyPS3KoaSFGi/joRB3OUQ=="
        );
    }
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_when_the_settings_say_so() {
    let (site, scratch) = (Site::start(), Scratch::new());
    site.put("/b/k", holding("a.a").to_bytes());
    scratch.write("ca.pem", std::fs::read(Site::ca_file()).unwrap());
    for (name, value, is_trusted) in [
        ("insecure", "false", false),
        ("insecure", "true", true),
        ("custom_ca_bundle", "ca.pem", true),
    ] {
        let values = json!({
            "bucket": "b", "key": "k", "endpoints": {"s3": site.url("")},
            "use_path_style": true, "max_retries": 0, name: value,
        });
        let context = context(&scratch, moto().credentials());
        let backend = Backend::open(&settings("s3", &values), &context).await.unwrap();
        match backend.store("default").unwrap().read().await {
            Ok(state) => assert!(is_trusted && state.is_some()),
            Err(error) => {
                assert!(!is_trusted && error.to_string().contains("certificate"), "{error}")
            }
        }
    }
}

#[test]
fn a_profile_outranks_the_environment() {
    let settings = r#"use_path_style = true
    profile             = "other"
    shared_config_files = ["~/profiles"]
    allowed_account_ids = ["444455556666"]"#;
    let block = Moto::backend_block("profile").replace("use_path_style = true", settings);
    let block = block.replace(r#"dynamodb_table = "locks""#, "");
    let profiles = "[profile base]\naws_access_key_id = a\naws_secret_access_key = b\n\
                    [profile other]\nsource_profile = base\nrole_arn = arn:aws:iam::444455556666:role/r\n";
    let scratch = Scratch::with_main(&block).on(moto());
    let home = scratch.dir().display().to_string();
    scratch.env("HOME", home).write("profiles", profiles).furrow("init").ok();
}
