//! Each module's no-op: it sends no more requests than the release's did, and returns all that that did.

use converge_e2e::network::*;
use converge_e2e::{Call, Outcome, Value, World, json, merged};

use crate::compat::read_fixture;

const DEV: &str = "arn:aws:iam::123456789012:role/developers";
const VIEW: &str = "AmazonEKSViewPolicy";

/// An idle account with one of everything, in which whatever can have an update has had one.
fn account() -> World {
    let world = World::new();
    world.active_cluster_with("prod", json!({"version": "1.33", "tags": {"a": "1"}}));
    world.active_fargate_profile("prod", "web", json!({}));
    world.active_nodegroup("prod", "web", json!({}));
    world.active_addon("prod", "vpc-cni", json!({}));
    world.add_access_entry("prod", DEV, &[VIEW], json!({}));
    let association = json!({"namespace": "apps", "serviceAccount": "web", "roleArn": POD_ROLE});
    for (path, body) in [
        ("pod-identity-associations", association),
        ("update-config", json!({"deletionProtection": true})),
        ("node-groups/web/update-config", json!({"labels": {"addOrUpdateLabels": {"a": "1"}}})),
        ("addons/vpc-cni/update", json!({"configurationValues": "{\"env\": {\"A\": \"1\"}}"})),
    ] {
        world.eks_now("POST", &format!("/clusters/prod/{path}"), body);
    }
    world.run("s3_state_bucket", json!({"name": "acme-state", "noncurrent_version_days": 90})).success();
    world.run("eks_kubeconfig", json!({"name": "prod", "command": "eks_kubeconfig"})).success();
    world.run("eks_oidc_provider", json!({"cluster_name": "prod"})).success();
    world.run("eks_iam_role", role()).success();
    world.settle();
    world
}

fn role() -> Value {
    json!({
        "name": "app", "purpose": "irsa", "cluster_name": "prod", "managed_policies": ["AmazonS3ReadOnlyAccess"],
        "service_accounts": [{"namespace": "apps", "name": "api"}],
    })
}

/// Each task's module, its arguments, and the number of requests that the release sent for it.
fn tasks() -> Vec<(&'static str, Value, usize)> {
    let inside = |args| merged(json!({"cluster_name": "prod", "wait": true}), args);
    let cluster = json!({
        "name": "prod", "version": "1.33", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "tags": {"a": "1"},
        "deletion_protection": true, "wait": true,
    });
    let entry = json!({"principal_arn": DEV, "policies": [{"policy": VIEW}]});
    let profile = json!({"name": "web", "role_arn": POD_ROLE, "selectors": [{"namespace": "web"}]});
    let group = json!({"name": "web", "node_role": NODE_ROLE, "subnets": SUBNETS, "labels": {"a": "1"}});
    let association = json!({"namespace": "apps", "service_account": "web", "role_arn": POD_ROLE});
    let gone = json!({"name": "other", "state": "absent"});
    vec![
        ("eks_cluster", cluster.clone(), 1),
        ("eks_cluster", merged(cluster, json!({"access_entries": [entry]})), 3),
        ("eks_cluster_info", json!({"name": "prod"}), 1),
        ("eks_cluster_info", json!({}), 2),
        ("eks_access_entry", inside(entry), 3),
        ("eks_addon", inside(json!({"name": "vpc-cni", "configuration": {"env": {"A": "1"}}})), 1),
        ("eks_addon", inside(json!({"name": "vpc-cni", "version": "default"})), 3),
        ("eks_kubeconfig", json!({"name": "prod", "command": "eks_kubeconfig"}), 1),
        ("eks_nodegroup", inside(merged(&group, json!({"version": "1.33"}))), 1),
        ("eks_nodegroup", inside(group), 1),
        ("eks_pod_identity_association", inside(association), 2),
        ("fargate_profile", inside(profile), 1),
        ("s3_state_bucket", json!({"name": "acme-state", "noncurrent_version_days": 90}), 7),
        ("eks_iam_role", role(), 4),
        ("eks_oidc_provider", json!({"cluster_name": "prod"}), 2),
        ("eks_upgrade", json!({"name": "prod", "version": "1.33"}), 9),
        ("eks_leftovers", json!({"cluster_name": "other", "vpc_id": VPC, "state": "absent"}), 9),
        ("eks_iam_role", merged(&gone, json!({"purpose": "node"})), 3),
        ("eks_cluster", gone.clone(), 1),
        ("eks_addon", inside(gone.clone()), 1),
        ("eks_nodegroup", inside(gone.clone()), 1),
        ("fargate_profile", inside(gone.clone()), 1),
        ("s3_state_bucket", gone, 1),
    ]
}

fn for_each_no_op(test: impl Fn(&str, &Outcome, usize)) {
    let world = account();
    for (module, args, requests) in tasks() {
        test(module, &world.run(module, args).assert_unchanged(), requests);
    }
}

/// The lookups that a safety rule has added since: who owns a bucket, whether a replacement has left a
/// stand-in, and whether a role is still the one that an access entry was made for.
fn is_added_for_safety(module: &str, call: &Call) -> bool {
    match call.operation.as_str() {
        "GetCallerIdentity" => module == "s3_state_bucket",
        "DescribeNodegroup" | "DescribeFargateProfile" => call.target.ends_with("-stand-in"),
        "GetRole" => module != "eks_iam_role",
        _ => false,
    }
}

#[test]
fn none_costs_more_requests() {
    for_each_no_op(|module, run, most| {
        let added = run.calls.iter().filter(|call| is_added_for_safety(module, call)).count();
        // A removal also looks for a launch template that a killed run has left, in the same round trip.
        let seeks_template =
            run.command.contains("absent") && run.requests().contains(&"DescribeLaunchTemplates");
        let most = most + usize::from(seeks_template);
        assert!(run.calls.len() <= most + added.min(1), "more than {most} requests\n{run}");
    });
}

#[test]
fn none_reads_the_history_of_updates() {
    for_each_no_op(|module, run, _| {
        // An upgrade waits for every update that is in flight, which only the history shows.
        let reads_it = run.requests().iter().any(|call| ["ListUpdates", "DescribeUpdate"].contains(call));
        assert!(!reads_it || module == "eks_upgrade", "{run}");
    });
}

/// The first member of `old` that `new` lacks, or has with another type. A list is judged by its first item.
fn lost(path: &str, old: &Value, new: Option<&Value>) -> Option<String> {
    match (old, new) {
        (Value::Object(members), Some(new @ Value::Object(_))) => {
            members.iter().find_map(|(name, old)| lost(&format!("{path}.{name}"), old, new.get(name)))
        }
        (Value::Array(items), Some(new @ Value::Array(_))) => lost(path, items.first()?, new.get(0)),
        (Value::Null, Some(_))
        | (Value::Bool(_), Some(Value::Bool(_)))
        | (Value::Number(_), Some(Value::Number(_)))
        | (Value::String(_), Some(Value::String(_))) => None,
        _ => Some(path.to_owned()),
    }
}

/// The schemas leave AWS's nested descriptions open, so this compares the shapes of real results.
#[test]
fn every_field_is_still_returned() {
    let shapes: Value = serde_json::from_str(&read_fixture("v0.2.0/results.json")).unwrap();
    let world = account();
    for (module, shape) in shapes.as_object().unwrap() {
        let (_, args, _) = tasks().into_iter().find(|task| task.0 == module).unwrap();
        let run = world.run(module, args).success();
        assert_eq!(lost(module, shape, Some(&run.result)), None, "{run}");
    }
}
