//! The plan as a person reads it.

use super::*;

fn text(world: &World, module: &str, args: Value) -> String {
    world.module(module).args(args).check().flag("--output").flag("text").raw().run().stdout
}

#[test]
fn updates_show_their_costs_and_entries_have_blocks_of_their_own() {
    let private = json!({"endpointPublicAccess": false, "endpointPrivateAccess": true});
    let world = with_prod(json!({"version": "1.30", "resourcesVpcConfig": private}));
    let args = json!({"version": "1.31", "endpoint_public_access": true, "access_entries": [granting(&role("ops"), ADMIN)]});
    let expected = r#"
~ cluster: update
    version: "1.30" -> "1.31"
    endpoint_public_access: false -> true
    1. set the endpoint's private access on and its public access on
    2. upgrade to 1.31
    ! opens the Kubernetes endpoint to all
    ! can be rolled back only by one minor version, within 7 days
    ! pays for extended support on 1.31

+ access_entries/arn:aws:iam::123456789012:role/ops: create
    policies.AmazonEKSClusterAdminPolicy: "cluster"
"#;
    let shown = text(&world, MODULE, editing(args));
    assert!(shown.starts_with(expected.trim_start()), "{shown}");
}

#[test]
fn a_cascade_shows_what_ends() {
    let world = with_prod(json!({}));
    world.active_nodegroup(
        "prod",
        "web",
        json!({"scalingConfig": {"minSize": 1, "desiredSize": 12, "maxSize": 20}}),
    );
    world.active_fargate_profile("prod", "jobs", json!({}));
    let expected = "
- nodegroups/web: delete
    delete node group web and its nodes
    ! ends 12 nodes

- fargate_profiles/jobs: delete
    delete Fargate profile jobs
    ! stops the pods that run on it

- cluster: delete
    delete the cluster
    ! erases every Kubernetes object, add-on and access entry in it
    ! cannot be undone

Plan: 3 to delete.
EKS cluster prod would be deleted.
";
    let shown = text(&world, MODULE, deleting(json!({"cascade": true})));
    assert_eq!(shown, expected.trim_start());
}

#[test]
fn an_upgrade_shows_each_hop_and_each_roll() {
    let world = with_prod(json!({"version": "1.33"}));
    world.active_nodegroup("prod", "web", json!({}));
    world.active_addon("prod", "kube-proxy", json!({}));
    let expected = r#"
~ cluster: update
    version: "1.33" -> "1.35"
    1. upgrade to 1.34
    2. upgrade to 1.35
    ! can be rolled back only by one minor version, within 7 days

~ nodegroups/web: roll
    version: "1.33" -> "1.35"
"#;
    let shown = text(&world, "eks_upgrade", json!({"name": "prod", "version": "1.35"}));
    assert!(shown.starts_with(expected.trim_start()), "{shown}");
    assert!(shown.contains("2 nodes") && shown.contains("Plan: 2 to update, 1 to roll."), "{shown}");
}
