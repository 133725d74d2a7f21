//! A second opinion on the wire format, from an emulator that we did not write.

use converge_e2e::network::{CLUSTER_ROLE, SUBNETS};
use converge_e2e::programs;

use crate::access::*;

#[test]
fn an_entry_lives_and_dies_in_ministack() {
    let Some(server) = programs::ministack() else { return };
    let mut world = World::new();
    world.set_env("AWS_ENDPOINT_URL", server.url());
    // Its first answer waits for Python to import the service.
    world.set_env("CONVERGE_REQUEST_TIMEOUT", "120");
    let cluster = json!({"name": "prod", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "wait": true});
    world.run("eks_cluster", cluster).assert_changed();
    assert_eq!(world.unchanged("eks_cluster_info", json!({}))["clusters"][0]["name"], "prod");

    let policies = json!([{"policy": EDIT, "namespaces": ["web"]}, {"policy": VIEW, "namespaces": null}]);
    let args = entry(json!({"username": "dev", "policies": policies, "tags": {"team": "web"}}));
    let made = world.converges(MODULE, args);
    assert_eq!((&made["principal_arn"], &made["policies"]), (&json!(DEV), &policies));
    assert_eq!(made["tags"], json!({"team": "web"}));

    let policies = json!([{"policy": EDIT, "namespaces": null}]);
    let changed = world.converges(MODULE, entry(json!({"kubernetes_groups": ["web"], "policies": policies})));
    assert_eq!(
        changed.operations(),
        ["UpdateAccessEntry", "AssociateAccessPolicy", "DisassociateAccessPolicy"]
    );
    assert_eq!((&changed["username"], &changed["policies"]), (&json!("dev"), &policies));

    assert_eq!(
        world.converges(MODULE, entry(json!({"state": "absent"}))).operations(),
        ["DeleteAccessEntry"]
    );
    assert!(world.calls().is_empty(), "the simulator took no part");
}
