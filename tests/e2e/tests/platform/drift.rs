//! What the document does not list, and its removal.

use converge_e2e::network::{NODE_ROLE, POD_ROLE};
use converge_e2e::{json, merged};

use super::{ADMIN, CI, MODULE, OPS, applies, document, own_roles, place, world};

#[test]
fn all_that_is_unlisted_is_named_and_prune_removes_it_last() {
    let world = world();
    let full = document(json!({
        "nodegroups": [{"name": "old"}],
        "fargate_profiles": [{"name": "jobs", "selectors": [{"namespace": "jobs"}]}],
        "addons": [{"name": "aws-ebs-csi-driver"}],
        "service_accounts": [{"namespace": "web", "name": "front"}, {"namespace": "web", "name": "back"}],
    }));
    world.run(MODULE, &full).success();
    world.active_addon("prod", "metrics-server", json!({}));
    world.add_access_entry("prod", OPS, &[ADMIN], json!({}));
    world.add_access_entry("prod", CI, &[], json!({}));
    let theirs = json!({"namespace": "apps", "serviceAccount": "theirs", "roleArn": POD_ROLE});
    world.eks_now("POST", "/clusters/prod/pod-identity-associations", theirs);
    let capability = world.active_capability("prod", "argo");
    assert!(world.access_entry("prod", capability["roleArn"].as_str().unwrap()).is_some());
    // A list that is not given has no drift.
    assert!(world.unchanged(MODULE, document(json!({}))).converged());

    let smaller = document(json!({
        "nodegroups": [{"name": "new", "node_role": NODE_ROLE}],
        "fargate_profiles": [], "addons": [], "access_entries": [],
        "service_accounts": [{"namespace": "web", "name": "front"}],
        "unmanaged": ["addons/metrics-server", "access_entries/*ci-*"],
    }));
    let roles = own_roles(&world);
    let role = |of: &str| {
        format!("roles/{}", roles.iter().find(|it| it.contains(of)).unwrap().rsplit('/').next().unwrap())
    };
    let mut expected = [
        "nodegroups/old",
        "fargate_profiles/jobs",
        "addons/aws-ebs-csi-driver",
        "pod_identity_associations/web/back",
    ]
    .map(str::to_owned)
    .to_vec();
    expected.push(format!("access_entries/{OPS}"));
    expected.extend(["ebs-csi", "-fargate-", "-nodes-", "web-back"].map(role));
    expected.sort();
    let drifted = world.check(MODULE, &smaller).assert_warning("does not list");
    let mut unlisted: Vec<String> = serde_json::from_value(drifted["unlisted"].clone()).unwrap();
    unlisted.sort();
    assert_eq!(unlisted, expected);
    assert!(drifted.operations().iter().all(|it| it.starts_with("Create")), "{drifted}");

    let pruned = applies(&world, &merged(&smaller, json!({"prune": true})));
    assert!(pruned.converged() && pruned["unlisted"] == json!([]), "{pruned}");
    assert!(place(&pruned, "CreateNodegroup", "new") < place(&pruned, "DeleteAddon", "ebs"));
    assert!(world.nodegroup("prod", "old").is_none() && world.access_entry("prod", OPS).is_none());
    assert!(world.addon("prod", "metrics-server").is_some() && world.access_entry("prod", CI).is_some());
    assert_eq!(own_roles(&world).len(), roles.len() - 4);
    assert!(!world.access_entries("prod").iter().any(|it| it.contains(":role/converge/")));

    let with_associations = merged(smaller, json!({"pod_identity_associations": []}));
    let drifted = world.run(MODULE, with_associations).assert_unchanged();
    assert!(!drifted.converged() && drifted["unlisted"] == json!(["pod_identity_associations/apps/theirs"]));
}

#[test]
fn cluster_admin_can_be_handed_over_and_not_dropped() {
    let world = world();
    let admin = |principal| json!({"principal_arn": principal, "policies": [{"policy": ADMIN}]});
    let with = |entries| {
        let cluster = json!({"bootstrap_cluster_creator_admin_permissions": false});
        document(json!({"cluster": cluster, "access_entries": entries, "prune": true}))
    };
    world.run(MODULE, with(json!([admin(OPS)]))).success();
    world.refuses(MODULE, with(json!([])), "refused").assert_msg("the last who has it");
    let handed = applies(&world, &with(json!([{"principal_arn": OPS, "policies": []}, admin(CI)])));
    assert!(
        place(&handed, "AssociateAccessPolicy", "ci-deploy")
            < place(&handed, "DisassociateAccessPolicy", "ops")
    );
}

#[test]
fn entries_come_between_the_steps_of_a_change_of_mode() {
    let world = world();
    world.active_cluster_with(
        "prod",
        json!({"version": "1.33", "accessConfig": {"authenticationMode": "CONFIG_MAP"}}),
    );
    let entries = json!([{"principal_arn": OPS, "policies": [{"policy": ADMIN}]}]);
    let moved = document(json!({"cluster": {"authentication_mode": "API"}, "access_entries": entries}));
    let run = applies(&world, &moved);
    let steps = ["UpdateClusterConfig", "CreateAccessEntry", "AssociateAccessPolicy", "UpdateClusterConfig"];
    assert_eq!(run.operations(), steps);
    assert!(run["access_entries"][0]["access_entry_arn"].is_string(), "{run}");
}

#[test]
fn capabilities_and_identity_providers_are_pruned_by_their_lists() {
    let world = world();
    world.run(MODULE, document(json!({}))).success();
    world.active_capability("prod", "argo");
    world.active_identity_provider("prod", "login", json!({}));
    let empty = document(json!({"capabilities": [], "identity_providers": []}));
    let drifted = world.run(MODULE, &empty).assert_unchanged();
    assert_eq!(drifted["unlisted"], json!(["capabilities/argo", "identity_providers/login"]));
    let pruned = applies(&world, &merged(empty, json!({"prune": true})));
    assert_eq!(
        super::actions(&pruned),
        ["capabilities/argo DeleteCapability", "identity_providers/login DisassociateIdentityProviderConfig"]
    );
}
