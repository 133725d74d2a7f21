//! `eks_upgrade`: the real binary against the simulator.

mod insights;
mod interruptions;
mod refusals;
mod walk;

use converge_e2e::network::POD_ROLE;
use converge_e2e::{Call, Config, Outcome, Value, World, json, merged};

const UPGRADE: &str = "eks_upgrade";

/// The cluster `prod` with the node group `a`, in a world where operations end at once unless held.
fn small(version: &str) -> World {
    let world = World::with(Config { scale: 0.0, ..Config::default() });
    world.active_cluster_with("prod", json!({"version": version}));
    world.active_nodegroup("prod", "a", json!({}));
    world
}

/// `prod` at 1.31, with two node groups and four add-ons.
fn full() -> World {
    let world = small("1.31");
    world.active_nodegroup("prod", "b", json!({"amiType": "BOTTLEROCKET_x86_64"}));
    let identity = json!([{"serviceAccount": "ebs-csi-controller-sa", "roleArn": POD_ROLE}]);
    world.active_addon("prod", "aws-ebs-csi-driver", json!({"podIdentityAssociations": identity}));
    world.active_addon("prod", "coredns", json!({"configurationValues": "replicaCount: 3"}));
    world.active_addon("prod", "kube-proxy", json!({}));
    world.active_addon(
        "prod",
        "vpc-cni",
        json!({"addonVersion": "v1.17.1-eksbuild.1", "serviceAccountRoleArn": POD_ROLE}),
    );
    world
}

fn to(version: &str, extra: Value) -> Value {
    merged(json!({"name": "prod", "version": version}), extra)
}

/// Moves the control plane alone, at once.
fn raise_control_plane(world: &World, version: &str) {
    world.set_rules(|rules| rules.nodes_may_trail = true);
    world.eks_now("POST", "/clusters/prod/updates", json!({"version": version}));
}

fn set_status(world: &World, arn: &Value, status: &str) {
    world.edit(arn.as_str().unwrap(), |doc| doc["status"] = status.into());
}

/// Each write that took effect, as `NAME VERSION`.
fn moves(calls: &[Call]) -> Vec<String> {
    let line = |call: &Call| {
        let version = call.body["version"].as_str().or(call.body["addonVersion"].as_str()).unwrap();
        format!("{} {version}", call.target.trim_start_matches("prod/"))
    };
    calls.iter().filter(|call| call.took_effect).map(line).collect()
}

fn count(run: &Outcome, operation: &str) -> usize {
    run.requests().iter().filter(|request| **request == operation).count()
}

#[track_caller]
fn assert_nothing_refused(run: &Outcome) {
    assert!(run.calls.iter().all(|call| call.error_code.is_none()), "a call was refused\n{run}");
}

/// Check mode lists exactly what the real run then does, no call is refused, and a second run does nothing.
#[track_caller]
fn upgrades(world: &World, args: &Value) -> Outcome {
    let plan = world.module(UPGRADE).args(args).check().diff().run().assert_no_write().assert_changed();
    let real = world.module(UPGRADE).args(args).diff().run().assert_changed();
    for key in ["actions", "version", "nodegroups", "addons", "diff"] {
        assert_eq!(plan[key], real[key], "{key}");
    }
    assert_eq!(real.operations(), real.writes());
    assert!(
        real.converged() && !plan.converged() && count(&plan, "StartInsightsRefresh") == 0,
        "{plan}{real}"
    );
    assert_nothing_refused(&real);
    world.unchanged(UPGRADE, args);
    real
}
