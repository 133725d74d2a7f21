//! Purging a cluster's access entries, and waiting until it lets the caller in.

use converge_e2e::{World, json};

use super::{DEV, OPS, Scenario, VIEW, prod};

pub fn scenarios() -> Vec<Scenario> {
    let with_capability = |world: &World| {
        world.active_cluster("prod");
        world.add_access_entry("prod", OPS, &[VIEW], json!({}));
        world.active_capability("prod", "argo");
    };
    let closed = |world: &World| {
        let access = json!({"authenticationMode": "API", "bootstrapClusterCreatorAdminPermissions": false});
        world.active_cluster_with("prod", json!({"accessConfig": access}));
    };
    let purge =
        json!({"name": "prod", "access_entries": [{"principal_arn": DEV}], "purge_access_entries": true});
    let waits = json!({"name": "prod", "wait_for_access": true, "tags": {"new": "1"}});
    let context = json!({"name": "prod", "wait_for_access": true, "command": "eks_kubeconfig"});
    vec![
        Scenario::new("eks_cluster", "purge entries", with_capability, purge).writes(
            &[DEV, OPS].map(|principal| format!("prod/access-entries/{principal}")),
            &["CreateAccessEntry", "DeleteAccessEntry"],
        ),
        Scenario::new("eks_cluster", "wait for access", prod, waits.clone())
            .writes(&["prod/cluster"], &["TagResource"]),
        Scenario::new("eks_cluster", "guard of the caller's entry", closed, waits).refused("refused"),
        Scenario::new("eks_kubeconfig", "wait for access", prod, context.clone())
            .writes(&["kubeconfig"], &["UpdateKubeconfig"]),
        Scenario::new("eks_kubeconfig", "guard of the caller's entry", closed, context).refused("refused"),
    ]
}
