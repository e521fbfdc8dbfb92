//! Each call of the protocol, and how its failures come back.

use furrow::addr::Mode;
use furrow::provider::{Applied, Moved, Object, Reply, Stored};
use furrow::value::{Path, Value};
use serde_json::json;

use super::probe::SOURCE;
use super::rig::*;

const THING: &str = "probe_thing";

pub async fn create(handle: &Handle, config: serde_json::Value) -> Reply<Applied> {
    change(
        handle,
        THING,
        &Object::new(handle.value(Mode::Managed, THING, json!(null)), vec![]),
        config,
    )
    .await
}

async fn change(
    handle: &Handle,
    ty: &str,
    prior: &Object,
    config: serde_json::Value,
) -> Reply<Applied> {
    let config = handle.value(Mode::Managed, ty, config);
    let planned = ok(handle.provider.plan(ty, prior, &config, &config).await);
    handle.provider.apply(ty, &prior.value, &planned.object, &config).await
}

#[tokio::test]
async fn a_mistake_is_final_and_a_failure_of_remote_work_is_not() {
    let rig = Rig::capped(2);
    let run = rig.run();
    let check = |problem: &furrow::provider::Problem, path: Path, transient| {
        assert_eq!((&problem.path, problem.diagnostic.transient), (&path, transient));
    };
    let reply = configure_as(SOURCE, &run, &[("region", "invalid")]).await;
    check(failure(&reply), Path::attr("region"), false);
    for attempts in 1..=2 {
        let reply = configure_as(SOURCE, &run, &[("region", "refuse")]).await;
        check(failure(&reply), Path::root(), true);
        assert_eq!(rig.probe.count("ConfigureProvider"), attempts);
    }
    let handle = configure(&run, "north").await;
    let config = handle.value(Mode::Managed, THING, json!({"cue": "invalid"}));
    let reply = handle.provider.validate(Mode::Managed, THING, &config).await;
    check(failure(&reply), Path::attr("cue"), false);
    check(failure(&handle.inspect("fail").await), Path::root(), true);
    check(failure(&create(&handle, json!({"cue": "fail"})).await), Path::root(), true);
}

#[tokio::test]
async fn a_failed_apply_never_passes_for_a_destroyed_object() {
    let rig = Rig::capped(1);
    let handle = configure(&rig.run().for_apply(&[]), "north").await;
    let made = |reply: Reply<Applied>| {
        assert!(reply.has_errors());
        reply.value.map(|applied| !applied.object.value.is_null())
    };
    assert_eq!(made(create(&handle, json!({"cue": "fail"})).await), Some(false));
    assert_eq!(made(create(&handle, json!({"cue": "partial"})).await), Some(true));
    assert_eq!(made(create(&handle, json!({"cue": "crash"})).await), None);
    let prior = ok(create(&handle, json!({})).await).object;
    assert_eq!(made(change(&handle, THING, &prior, json!({"cue": "fail"})).await), None);
}

#[tokio::test]
async fn work_that_is_put_off_never_passes_for_done() {
    let rig = Rig::capped(1);
    let handle = configure(&rig.run(), "north").await;
    let value = handle.value(Mode::Managed, THING, json!({"cue": "defer"}));
    let prior = Object::new(value.clone(), vec![]);
    let read = handle.provider.read(THING, &prior).await;
    let planned = handle.provider.plan(THING, &prior, &value, &value).await;
    for problem in [failure(&read), failure(&planned)] {
        assert!(problem.diagnostic.detail.contains("provider's configuration is not known"));
    }
}

#[tokio::test]
async fn a_write_only_value_reaches_the_provider_and_never_comes_back() {
    let rig = Rig::capped(1);
    let handle = configure(&rig.run().for_apply(&[]), "north").await;
    let made = ok(create(&handle, json!({"secret": "hunter2", "cue": "leak"})).await).object.value;
    assert_eq!(made.get("secret_length"), Some(&Value::from(7)));
    assert!(made.get("secret").unwrap().is_null());
}

#[tokio::test]
async fn private_data_and_identity_are_threaded_from_call_to_call() {
    let rig = Rig::capped(1);
    let handle = configure(&rig.run(), "north").await;
    let made = ok(create(&handle, json!({"name": "a"})).await).object;
    let read = ok(handle.provider.read(THING, &made).await);
    assert_eq!(read.private, b"planned");
    let planned = ok(handle.provider.plan(THING, &read, &read.value, &read.value).await);
    assert!(read.identity.is_some());
    assert_eq!(planned.object.identity, read.identity);
    assert_eq!(planned.requires_replace, [Path::attr("name")]);
}

#[tokio::test]
async fn stored_objects_are_upgraded_moved_and_imported() {
    let rig = Rig::capped(1);
    let Handle { provider, .. } = configure(&rig.run(), "north").await;
    let stored = Stored { schema_version: 1, json: r#"{"name":"a","gone":true}"#, flat: None };
    assert_eq!(text(&ok(provider.upgrade(THING, stored).await), "name"), "a");
    let newer = provider.upgrade(THING, Stored { schema_version: 2, ..stored }).await;
    assert_eq!(failure(&newer).diagnostic.summary, "The state was written by a newer provider");
    assert!(provider.upgrade(THING, Stored { json: "null", ..stored }).await.has_errors());

    let attributes = furrow::state::Json::new(r#"{"old_id":"a"}"#).unwrap();
    let old = furrow::state::Identity { schema_version: 0, attributes };
    let new = ok(provider.upgrade_identity(THING, &old).await).unwrap();
    assert_eq!((new.schema_version, new.attributes.as_str()), (1, r#"{"id":"a"}"#));

    let from = Moved {
        provider: &address("null"),
        ty: "null_resource",
        stored,
        private: &[],
        identity: None,
    };
    assert_eq!(text(&ok(provider.move_state(THING, from).await).value, "id"), "null_resource");
    assert_eq!(text(&ok(provider.import(THING, "b").await).value, "id"), "b");
}

#[tokio::test]
async fn a_function_needs_no_configuration_and_blames_an_argument() {
    let rig = Rig::capped(1);
    let provider = rig.run().unconfigured(&address(SOURCE)).await.unwrap();
    // The engine calls functions from the middle of an expression, blocking its thread.
    let shout = move |words: [&str; 2]| {
        futures::executor::block_on(provider.call("shout", &words.map(Value::from)))
    };
    let replies = tokio::task::spawn_blocking(move || (shout(["a", "b"]), shout(["a", ""])));
    let (shouted, refused) = replies.await.unwrap();
    assert_eq!(shouted.unwrap(), Value::from("A B"));
    assert_eq!(refused.unwrap_err().argument, Some(1));
    assert_eq!(rig.probe.count("ConfigureProvider"), 0);
}

#[tokio::test]
async fn a_real_protocol_5_provider_creates_reads_and_destroys() {
    let mut rig = Rig::capped(1);
    rig.settings.binaries.extend([real_provider("random")]);
    let run = rig.run().for_apply(&[]);
    let (random, ty) = (ok(configure_as("random", &run, &[]).await), "random_password");
    let nothing = Object::new(random.value(Mode::Managed, ty, json!(null)), vec![]);
    let made = ok(change(&random, ty, &nothing, json!({"length": 9})).await).object;
    assert_eq!(text(&made.value, "result").len(), 9);
    assert_eq!(ok(random.provider.read(ty, &made).await).value, made.value);
    assert!(ok(change(&random, ty, &made, json!(null)).await).object.value.is_null());

    let schema = run.schema(&address("random")).await.unwrap();
    let sensitive = schema.resource(Mode::Managed, ty).unwrap().block.sensitive_paths(&made.value);
    assert_eq!(sensitive, [Path::attr("bcrypt_hash"), Path::attr("result")]);
    let misspelt = schema.resource(Mode::Managed, "random_pasword").unwrap_err();
    assert!(misspelt.detail.ends_with("Did you mean \"random_password\"?"), "{misspelt}");
}
