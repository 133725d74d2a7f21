//! A machine whose clock is 20 minutes off, in either direction.

use converge_e2e::network::{CLUSTER_ROLE, NODE_ROLE, POD_ROLE, SUBNETS};

use super::*;

const SKEWS: [i64; 2] = [1200, -1200];

fn refusals(outcome: &Outcome) -> usize {
    outcome.calls.iter().filter(|call| matches!(call.status, Some(400..=403))).count()
}

#[test]
fn every_module_converges() {
    let inside = |extra| merged(json!({"cluster_name": "prod", "wait": true}), extra);
    let tasks = [
        (
            "eks_cluster",
            json!({"name": "prod", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "security_groups": "nodes", "wait": true}),
        ),
        ("eks_nodegroup", inside(json!({"name": "web", "node_role": NODE_ROLE, "subnets": SUBNETS}))),
        (
            "fargate_profile",
            inside(json!({"name": "web", "role_arn": POD_ROLE, "selectors": [{"namespace": "web"}]})),
        ),
        ("eks_addon", inside(json!({"name": "kube-proxy"}))),
        ("eks_access_entry", inside(json!({"principal_arn": ROLE}))),
        (
            "eks_pod_identity_association",
            inside(json!({"namespace": "a", "service_account": "b", "role_arn": POD_ROLE})),
        ),
        ("eks_kubeconfig", json!({"name": "prod", "path": "kubeconfig"})),
        ("s3_state_bucket", json!({"name": "acme-state", "expected_bucket_owner": "123456789012"})),
    ];
    for skew in SKEWS {
        let world = World::new();
        world.set_clock_skew(skew);
        for (module, args) in &tasks {
            assert!(refusals(&world.converges(module, args)) > 0, "{module} met no skew");
        }
        assert_eq!(world.unchanged("eks_cluster_info", json!({}))["clusters"][0]["name"], "prod");
    }
}

#[test]
fn what_one_service_says_of_the_time_serves_the_others() {
    for skew in SKEWS {
        let machine = Machine::new();
        machine.set_clock_skew(skew);
        machine.set_secret("DEV", SECRET);
        machine.credentials(section("dev", "DEV"));
        // By a clock that is ahead, keys that last 15 minutes would seem to have expired already.
        machine
            .config(format!("[default]\nrole_arn = {ROLE}\nsource_profile = dev\nduration_seconds = 900\n"));
        let args = json!({"state": "present", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "security_groups": "nodes"});
        let outcome = machine.task("eks_cluster", args).run().assert_changed();
        assert_eq!((refusals(&outcome), machine.calls_to("AssumeRole").len()), (1, 2), "{outcome}");
    }
}

#[test]
fn a_guard_still_holds() {
    for skew in SKEWS {
        let world = World::new();
        world.set_clock_skew(skew);
        let args = json!({"name": "acme-state", "expected_bucket_owner": "999999999999"});
        let outcome = world.run("s3_state_bucket", args).assert_no_write();
        assert!(outcome.failed() && outcome.msg().contains("999999999999"), "{outcome}");

        world.active_cluster("prod");
        world.active_nodegroup("prod", "web", json!({}));
        let group = json!({"cluster_name": "prod", "name": "web", "node_role": NODE_ROLE, "replace": true});
        let args = merged(group, json!({"subnets": ["subnet-0dead"]}));
        world.run("eks_nodegroup", args).failure("not_found").assert_msg("subnet-0dead").assert_no_write();
    }
}

#[test]
fn a_clock_that_may_not_be_corrected_is_not_taken_for_a_denied_permission() {
    let machine = Machine::new();
    machine.set_clock_skew(SKEWS[0]);
    for outcome in machine.each(keys("KEY"), &[("AWS_DISABLE_CLOCK_SKEW_CORRECTION", "true")]) {
        outcome.failure("credentials");
    }
}
