//! Who shares a process with whom, where it runs, and when it ends.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use furrow::addr::Mode;
use furrow::provider::{Directory, Limits, Pool};
use futures::future::join_all;
use serde_json::json;

use super::probe::SOURCE;
use super::rig::*;
use crate::support::new_dir;

/// A fresh copy of a source whose root module has the file `key.pem`.
fn disposable() -> Directory {
    let dir = new_dir("copy");
    fs::write(dir.join("key.pem"), "").unwrap();
    Directory::Disposable { root: furrow::sandbox::SourceDir::complete(&dir), dir }
}

#[tokio::test]
async fn a_warm_run_starts_configures_and_validates_nothing() {
    let mut rig = Rig::capped(4);
    let check = async |rig: &mut Rig| {
        rig.settings.directory = disposable();
        let run = rig.run();
        let schema = run.schema(&address("tls")).await.unwrap();
        let checker = run.unconfigured(&address("tls")).await.unwrap();
        ok(checker.validate_config(&schema.config.empty_value()).await);
        let thing = schema.resource(Mode::Managed, "probe_thing").unwrap().block.empty_value();
        ok(checker.validate(Mode::Managed, "probe_thing", &thing).await);
        ok(configure_as("tls", &run, &[("region", "north")]).await).pid().await
    };
    let costly = ["Start", "GetProviderSchema", "ValidateProviderConfig", "ConfigureProvider"];
    let first = check(&mut rig).await;
    let before = costly.map(|event| rig.probe.count(event));
    assert_eq!(check(&mut rig).await, first);
    assert_eq!(costly.map(|event| rig.probe.count(event)), before);
    assert_eq!(rig.probe.count("ReadDataSource"), 2);
    assert_eq!(rig.pool.stats().running, 1);
}

#[tokio::test]
async fn two_regions_identities_or_tenants_never_share_a_process() {
    let mut rig = Rig::capped(8);
    let mut pids = vec![rig.pid("north").await, rig.pid("south").await];
    rig.settings.env.insert("AWS_ACCESS_KEY_ID".into(), "one".into());
    pids.push(rig.pid("north").await);
    rig.settings.env.insert("AWS_ACCESS_KEY_ID".into(), "two".into());
    pids.push(rig.pid("north").await);
    rig.settings.tenant = "bank".into();
    pids.push(rig.pid("north").await);
    assert_eq!(BTreeSet::from_iter(&pids).len(), 5, "{pids:?}");
    assert_eq!(rig.pid("north").await, pids[4]);
}

#[tokio::test]
async fn plans_that_start_together_share_one_process() {
    let rig = Rig::capped(8);
    let pids = join_all((0..6).map(|_| rig.pid("north"))).await;
    assert_eq!(BTreeSet::from_iter(pids).len(), 1);
    assert_eq!(rig.probe.count("GetProviderSchema"), 1);
    assert_eq!(rig.probe.count("ConfigureProvider"), 1);
}

#[tokio::test]
async fn runs_that_need_more_configurations_than_the_cap_finish() {
    let rig = Rig::capped(2);
    let work = async |run| {
        let regions = ["a", "b", "c", "d", "e"];
        let handles = join_all(regions.map(|region| configure(&run, region))).await;
        for _ in 0..2 {
            let found = join_all(handles.iter().map(|handle| handle.inspect(""))).await;
            assert_eq!(
                Vec::from_iter(found.into_iter().map(|it| text(&ok(it), "region"))),
                regions
            );
            assert!(rig.pool.stats().running <= 2);
        }
    };
    join_all([rig.run(), rig.run().for_apply(&[]), rig.run().for_apply(&[])].map(work)).await;
}

#[tokio::test]
async fn applies_keep_their_processes_and_leave_one_for_plans() {
    let rig = Rig::capped(2);
    let (first, second) = (rig.run().for_apply(&[]), rig.run().for_apply(&[]));
    let applier = configure(&first, "north").await;
    let (pid, mut waiting) = (applier.pid().await, Box::pin(configure(&second, "north")));
    let plans = async { [rig.pid("south").await, rig.pid("east").await] };
    tokio::select! { _ = &mut waiting => panic!("an apply took the last process"), _ = plans => {} }
    assert_eq!(applier.pid().await, pid);
    drop((applier, first));
    ok(waiting.await.inspect("").await);
}

#[tokio::test]
async fn an_open_ephemeral_resource_keeps_its_process_even_past_the_cap() {
    let rig = Rig::capped(1);
    let run = rig.run();
    let north = configure(&run, "north").await;
    let config = north.value(Mode::Ephemeral, "probe_token", json!({"name": "db"}));
    let (token, mut open) = ok(north.provider.open("probe_token", &config).await);
    assert_eq!(text(&token, "value"), "db-token");
    assert!(open.renew_at().is_some());

    assert_ne!(configure(&run, "south").await.pid().await, north.pid().await);
    ok(open.renew().await);
    assert_eq!(open.renew_at(), None);
    ok(open.close().await);
    assert_eq!(rig.pool.stats().running, 1);
}

#[tokio::test]
async fn the_least_recently_used_process_makes_room() {
    let rig = Rig::capped(2);
    let (north, south) = (rig.pid("north").await, rig.pid("south").await);
    assert_eq!(rig.pid("north").await, north);
    rig.pid("east").await;
    assert_eq!(working_dir(&south), None);
    assert_eq!(rig.pid("north").await, north);
}

#[tokio::test]
async fn a_process_is_replaced_by_age_idleness_use_and_memory_after_its_runs_last_call() {
    let usual = Limits::default;
    for limits in [
        Limits { age: Duration::ZERO, ..usual() },
        Limits { idle: Duration::ZERO, ..usual() },
        Limits { calls: 1, ..usual() },
        Limits { process_memory: 1, ..usual() },
        Limits { memory_budget: 1, ..usual() },
    ] {
        let rig = Rig::new(limits.clone());
        let handle = configure(&rig.run(), "north").await;
        let first = handle.pid().await;
        assert_eq!(handle.pid().await, first, "{limits:?}");
        drop(handle);
        until("the old process to end", || working_dir(&first).is_none()).await;

        let leased = configure(&rig.run().for_apply(&[]), "north").await;
        assert_eq!(leased.pid().await, leased.pid().await, "{limits:?}");
    }
}

#[tokio::test]
async fn stopping_an_apply_touches_nobody_else() {
    let rig = Rig::capped(4);
    let (plan, apply) = (rig.run(), rig.run().for_apply(&[]));
    let (planner, applier) = (configure(&plan, "north").await, configure(&apply, "north").await);
    assert_ne!(planner.pid().await, applier.pid().await);

    let gate = new_dir("gate").join("open");
    let cue = format!("wait:{}", gate.display());
    let (read, applied) = tokio::join!(planner.inspect(&cue), async {
        let stop = async {
            until("both calls to arrive", || rig.probe.count("Waiting") == 2).await;
            apply.stop().await;
        };
        let (applied, ()) = tokio::join!(super::calls::create(&applier, json!({"cue": cue})), stop);
        fs::write(&gate, "").unwrap();
        applied
    });
    assert_eq!(failure(&applied).diagnostic.summary, "Stopped half-way");
    assert_eq!(text(&applied.value.unwrap().object.value, "id"), "id-thing");
    ok(read);
    assert_eq!(rig.probe.count("StopProvider"), 1);
    ok(applier.inspect("").await);
}

#[tokio::test]
async fn stopping_a_plan_leaves_the_shared_process_at_work() {
    let rig = Rig::capped(4);
    let run = rig.run();
    let handle = configure(&run, "north").await;
    let before = handle.pid().await;
    let (read, ()) = tokio::join!(handle.inspect("wait:/never"), async {
        until("the call to arrive", || rig.probe.count("Waiting") == 1).await;
        run.stop().await;
    });
    assert!(failure(&read).diagnostic.transient);
    assert_eq!(rig.probe.count("StopProvider"), 0);
    assert_eq!(handle.pid().await, before);
}

#[tokio::test]
async fn a_crash_is_reported_and_the_next_call_gets_a_new_process() {
    let rig = Rig::capped(1);
    let handle = configure(&rig.run(), "north").await;
    let before = handle.pid().await;
    let reply = handle.inspect("crash").await;
    let error = &failure(&reply).diagnostic;
    assert!(error.transient && error.summary.contains("crashed"), "{error}");
    assert!(
        error.detail.contains("panic: on cue") && !error.detail.contains("password"),
        "{error}"
    );
    assert_ne!(handle.pid().await, before);
}

#[tokio::test]
async fn only_calls_that_can_mean_no_file_go_to_the_empty_directory() {
    let mut rig = Rig::capped(8);
    rig.settings.directory = disposable();
    let source = rig.settings.directory.path().to_owned();
    let dir_of = async |handle: &Handle, cue| {
        working_dir(&text(&ok(handle.inspect(cue).await), "pid")).unwrap()
    };
    let run = rig.run();
    let known = ok(configure_as("tls", &run, &[]).await);
    let empty = dir_of(&known, "new.zip").await;
    assert_eq!(fs::read_dir(&empty).unwrap().count(), 0);
    assert!(fs::metadata(&empty).unwrap().permissions().readonly());

    fs::write(source.join("new.zip"), "").unwrap();
    for cue in ["key.pem", "./absent", "new.zip"] {
        assert_eq!(dir_of(&known, cue).await, source, "{cue}");
    }
    let others = [
        configure_as("tls", &run, &[("region", "key.pem")]).await,
        configure_as("tls", &run.for_apply(&[]), &[]).await,
        configure_as(SOURCE, &run, &[]).await,
    ];
    rig.settings.env.insert("AWS_CONFIG_FILE".into(), "key.pem".into());
    for handle in others.into_iter().chain([configure_as("tls", &rig.run(), &[]).await]) {
        assert_eq!(dir_of(&ok(handle), "").await, source);
    }

    drop((run, known));
    let in_source =
        || rig.probe.noted("Start").iter().any(|it| working_dir(it) == Some(source.clone()));
    until("the run's own processes to end", || !in_source()).await;
    assert_eq!(rig.pool.stats().running, 1);
}

#[tokio::test]
async fn a_real_provider_reads_a_relative_path_from_each_runs_own_source() {
    let mut rig = Rig::capped(2);
    rig.settings.binaries.extend([real_provider("local")]);
    for content in ["first", "second"] {
        rig.settings.directory = disposable();
        fs::write(rig.settings.directory.path().join("note"), content).unwrap();
        let local = ok(configure_as("local", &rig.run(), &[]).await);
        let config = local.value(Mode::Data, "local_file", json!({"filename": "note"}));
        let file = ok(local.provider.read_data("local_file", &config).await);
        assert_eq!(text(&file, "content"), content);
    }
}

#[tokio::test]
async fn a_provider_that_may_cache_its_reads_serves_one_plan_only() {
    let mut rig = Rig::capped(4);
    rig.settings.binaries.extend([installed("aws", "6.67.0", &rig.probe.binary)]);
    rig.settings.directory = disposable();
    let two_plans_of_one_run = async |rig: &Rig| {
        let run = rig.run();
        let pid = async || ok(configure_as("aws", &run.for_plan(&[]), &[]).await).pid().await;
        [pid().await, pid().await]
    };
    let [first, second] = two_plans_of_one_run(&rig).await;
    assert_eq!(first, second);

    rig.settings.env.insert("TF_AWS_ROUTE53_RECORD_BATCH_READS".into(), "true".into());
    let [first, second] = two_plans_of_one_run(&rig).await;
    assert_ne!(first, second);
    until("both to end", || working_dir(&first).or(working_dir(&second)).is_none()).await;
}

#[tokio::test]
async fn a_child_gets_only_the_environment_given() {
    let mut rig = Rig::capped(1);
    rig.settings.env.insert("GIVEN".into(), "a b".into());
    let found = ok(configure(&rig.run(), "north").await.inspect("").await);
    let env = found.get("env").unwrap();
    assert_eq!(text(env, "GIVEN"), "a b");
    assert!(std::env::var_os("PATH").is_some() && env.get("PATH").is_none());
}

#[tokio::test]
async fn a_schema_on_disk_is_used_unless_it_or_the_binary_has_changed() {
    let (rig, cache) = (Rig::capped(1), new_dir("schemas"));
    let asked_after_a_new_pool = async || {
        let run = Pool::new(Limits::default(), Some(cache.clone())).run(rig.settings.clone());
        configure(&run, "north").await.pid().await;
        rig.probe.count("GetProviderSchema")
    };
    assert_eq!(asked_after_a_new_pool().await, 1);
    assert_eq!(asked_after_a_new_pool().await, 1);

    let file = fs::read_dir(&cache).unwrap().next().unwrap().unwrap().path();
    let mut content = fs::read(&file).unwrap();
    *content.last_mut().unwrap() ^= 1;
    fs::write(&file, content).unwrap();
    assert_eq!(asked_after_a_new_pool().await, 2);

    fs::write(&rig.probe.binary, fs::read_to_string(&rig.probe.binary).unwrap() + "\n").unwrap();
    assert_eq!(asked_after_a_new_pool().await, 3);
}

#[tokio::test]
async fn a_provider_that_needs_the_schema_call_gets_it_in_every_process() {
    let mut rig = Rig::capped(4);
    rig.settings.env.insert("PROBE_NEEDS_SCHEMA_CALL".into(), "1".into());
    let pids = [rig.pid("north").await, rig.pid("south").await];
    assert_eq!(rig.probe.noted("GetProviderSchema"), pids);
}

#[tokio::test]
async fn shutting_down_ends_every_process() {
    let rig = Rig::capped(4);
    let pids = [rig.pid("north").await, rig.pid("south").await];
    rig.pool.shutdown().await;
    assert_eq!(pids.map(|pid| working_dir(&pid)), [None, None]);
}

#[tokio::test]
async fn a_program_that_is_no_provider_is_named_with_the_cause() {
    let rig = Rig::capped(1);
    for (script, cause) in [
        ("echo 'libfoo is missing' >&2; exit 3", "libfoo is missing"),
        ("echo '1|4|unix|/none|grpc|'; exec sleep 600", "neither protocol 5 nor 6"),
    ] {
        fs::write(&rig.probe.binary, format!("#!/bin/sh\n{script}\n")).unwrap();
        let errors = rig.run().schema(&address(SOURCE)).await.err().unwrap();
        assert!(errors[0].summary.contains(SOURCE) && errors[0].detail.contains(cause), "{errors}");
    }
    let errors = rig.run().schema(&address("acme/absent")).await.err().unwrap();
    assert_eq!(errors[0].summary, "The provider acme/absent is not installed");
}
