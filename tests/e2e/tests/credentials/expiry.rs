//! Temporary keys that run out in the middle of a run.

use std::time::Duration;

use converge_e2e::network::{CLUSTER_ROLE, SUBNETS};
use converge_e2e::{Fault, Op};

use super::stand_ins::{CONTAINER_URL, StandIn};
use super::*;

fn expire(machine: &Machine, operation: &str) {
    machine.expire_key(machine.calls_to(operation)[0].access_key.as_ref().unwrap(), Duration::ZERO);
}

/// Runs each module, and expires the key that made its first write while it has more to do.
fn expiring(setup: impl Fn() -> Machine, extra: Value, meanwhile: impl Fn(&Machine)) -> [Outcome; 2] {
    let machine = setup();
    machine.hold(Op::ClusterCreate);
    let args = json!({"state": "present", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "wait": true});
    let mut cluster = machine.task("eks_cluster", merged(args, &extra)).spawn();
    machine.wait_for_calls("DescribeCluster", 3);
    meanwhile(&machine);
    expire(&machine, "CreateCluster");
    machine.wait_until("a refused poll", || {
        !cluster.is_running() || machine.calls().iter().any(|call| call.status == Some(403))
    });
    machine.release(Op::ClusterCreate);
    let cluster = cluster.wait();

    let machine = setup();
    let held = machine.inject(Fault::Hang.on("PutBucketVersioning"));
    let bucket = machine.task("s3_state_bucket", merged(json!({"state": "present"}), extra)).spawn();
    held.wait_for_hit();
    meanwhile(&machine);
    expire(&machine, "CreateBucket");
    held.release();
    [cluster, bucket.wait()]
}

#[track_caller]
fn assert_carried_on(outcomes: [Outcome; 2]) {
    for outcome in outcomes {
        let outcome = outcome.assert_changed();
        assert!(outcome.converged() && signers(&outcome).len() > 1, "{outcome}");
        assert_eq!(outcome.writes().iter().filter(|write| write.starts_with("Create")).count(), 1);
    }
}

fn with_role() -> Machine {
    let machine = Machine::new();
    machine.credentials(section("dev", "DEV"));
    machine.config(format!("[default]\nrole_arn = {ROLE}\nsource_profile = dev\n"));
    machine
}

#[test]
fn a_role_is_assumed_again() {
    assert_carried_on(expiring(with_role, json!({}), |_| {}));
}

#[test]
fn a_web_identity_is_exchanged_again_with_its_new_token() {
    let setup = || {
        let mut machine = Machine::new();
        machine.write("token", "first");
        machine.set_env("AWS_WEB_IDENTITY_TOKEN_FILE", "token");
        machine.set_env("AWS_ROLE_ARN", ROLE);
        machine
    };
    let outcomes = expiring(setup, json!({}), |machine| drop(machine.write("token", "second")));
    for outcome in &outcomes {
        let last = outcome.calls.iter().rev().find_map(|call| call.params.get("WebIdentityToken"));
        assert_eq!(last, Some(&json!("second")));
    }
    assert_carried_on(outcomes);
}

#[test]
fn a_container_is_asked_again() {
    let setup = || {
        let mut machine = Machine::new();
        machine.set_env(CONTAINER_URL, &StandIn::container().url);
        machine
    };
    assert_carried_on(expiring(setup, json!({}), |_| {}));
}

#[test]
fn a_process_is_run_again() {
    let script =
        format!(r#"printf '{{"Version": 1, "AccessKeyId": "P%s", "SecretAccessKey": "{SECRET}"}}' $$"#);
    assert_carried_on(expiring(|| process::running(&script), json!({}), |_| {}));
}

#[test]
fn keys_that_a_login_tool_rewrote_are_read_again() {
    let setup = || {
        let machine = Machine::new();
        machine.credentials(section("default", "MORNING"));
        machine
    };
    assert_carried_on(expiring(setup, json!({}), |machine| machine.credentials(section("default", "NOON"))));
}

#[test]
fn keys_that_cannot_be_renewed_fail_and_the_change_is_reported() {
    let fixed = expiring(Machine::new, merged(keys("ASIAFIXED"), json!({"session_token": SECRET})), |_| {});
    let revoked = expiring(with_role, json!({}), |machine| machine.hide_role(ROLE, usize::MAX));
    for (outcomes, said) in [(fixed, "expired"), (revoked, "not authorized")] {
        for outcome in outcomes {
            let outcome = outcome.failure("credentials").assert_msg(said);
            assert!(outcome.changed() && !outcome.converged(), "{outcome}");
        }
    }
}

#[test]
fn keys_are_renewed_before_their_time_and_outlive_a_failed_renewal() {
    let soon = "$(python3 -c 'import time; print(time.strftime(\"%FT%TZ\", time.gmtime(time.time() + 8)))')";
    // The first keys last 8 s, the first renewal fails, and the next gives keys for good.
    let machine = process::running(&format!(
        r#"echo >> runs
        case $(wc -l < runs | tr -d ' ') in
            1) key=FIRST end={soon} ;;
            2) exit 1 ;;
            *) key=SECOND end=2099-01-01T00:00:00Z ;;
        esac
        printf '{{"Version": 1, "AccessKeyId": "%s", "SecretAccessKey": "s", "Expiration": "%s"}}' $key $end"#
    ));
    machine.hold(Op::ClusterCreate);
    let args = json!({"state": "present", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "wait": true});
    let mut run = machine.task("eks_cluster", args).spawn();
    machine.wait_until("the second keys", || {
        !run.is_running() || machine.calls().iter().any(|call| call.access_key.as_deref() == Some("SECOND"))
    });
    machine.release(Op::ClusterCreate);
    assert_eq!(signers(&run.wait().assert_changed()), ["FIRST", "SECOND"]);
}
