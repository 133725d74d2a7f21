//! Twenty runs on one bucket, whose writes abort each other.

use std::time::Duration;

use converge_e2e::network::KMS_KEY;
use converge_e2e::{Fault, Op, Outcome, Value, World, json, merged};

use crate::crowds::{alone, claimed, finish, sorted, start};

const CROWD: usize = 20;
const MODULE: &str = "s3_state_bucket";
const NAME: &str = "acme-state";

/// Runs the crowd, with every run's `first_write` held until all have planned it.
fn race(world: &World, args: &Value, first_write: &str) -> Vec<Outcome> {
    let gate = world.inject(Fault::Hang.on(first_write).times(CROWD));
    let task = |_| world.module(MODULE).args(args).env("CONVERGE_REQUEST_TIMEOUT", "120");
    let crowd = start((0..CROWD).map(task));
    world.wait_until("the whole crowd", || gate.hits() == CROWD);
    gate.release();
    finish(crowd)
}

fn settings(world: &World) -> Value {
    merged(world.bucket(NAME).unwrap(), json!({"created": null}))
}

#[test]
fn all_create_it_and_it_ends_as_one_run_leaves_it() {
    // Only us-east-1 answers a second CreateBucket with success.
    for region in ["us-east-1", "eu-west-1"] {
        let _alone = alone();
        let args = json!({
            "name": NAME, "region": region, "kms_key_id": KMS_KEY.replace("us-east-1", region), "enforce_tls": true, "tags": {"team": "platform"},
            "noncurrent_version_days": 30,
        });
        let single = World::new();
        single.run(MODULE, &args).assert_changed();

        let world = World::new();
        world.set_duration(Op::BucketWrite, Duration::from_millis(30));
        race(&world, &args, "CreateBucket");
        assert_eq!(settings(&world), settings(&single));
        world.settle();
        world.unchanged(MODULE, &args);
    }
}

#[test]
fn all_adopt_it_though_their_writes_collide() {
    let (_alone, world) = (alone(), World::new());
    world.old_bucket(NAME);
    world.set_duration(Op::BucketWrite, Duration::from_millis(30));
    let args = json!({"name": NAME, "enforce_tls": true, "noncurrent_version_days": 30});
    let outcomes = race(&world, &args, "PutPublicAccessBlock");
    assert!(world.calls().iter().any(|call| call.error_code.as_deref() == Some("OperationAborted")));
    assert_eq!(claimed(&outcomes), sorted(world.writes()));
    let bucket = settings(&world);
    for once in [&bucket["policy"]["Statement"], &bucket["lifecycle"]["Rule"]] {
        assert_eq!(once.as_array().map(Vec::len), Some(1), "{bucket}");
    }
    world.settle();
    world.unchanged(MODULE, &args);
}

#[test]
fn all_empty_and_delete_it() {
    let (_alone, world) = (alone(), World::new());
    world.versioned_bucket(NAME);
    world.seed_versions(NAME, 60, 3, true);
    world.set_page_size(25);
    let outcomes = race(&world, &json!({"name": NAME, "state": "absent", "force": true}), "DeleteObjects");
    assert_eq!(world.bucket(NAME), None);
    assert_eq!(claimed(&outcomes).iter().filter(|operation| *operation == "DeleteBucket").count(), 1);
}
