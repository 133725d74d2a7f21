//! `eks_cluster_info` on what a cluster holds.

use converge_e2e::{World, json};

use super::{Scenario, prod};

pub fn scenarios() -> Vec<Scenario> {
    let of = |name, seed, args| Scenario::new("eks_cluster_info", name, seed, args);
    // Work in flight could end before the run sees it, which would change the requests from one case to
    // the next. The suite `info` breaks the polls instead.
    let updated = |world: &World| {
        prod(world);
        let labels = json!({"labels": {"addOrUpdateLabels": {"a": "1"}}});
        world.eks_now("POST", "/clusters/prod/node-groups/web-2/update-config", labels);
    };
    let failed = |world: &World| {
        prod(world);
        let group = world.nodegroup("prod", "web-2").unwrap();
        world.edit(group["nodegroupArn"].as_str().unwrap(), |group| group["status"] = json!("CREATE_FAILED"));
    };
    let settle = json!({"name": "prod", "wait_until_settled": true});
    vec![
        of("include and export", prod, json!({"name": "prod", "include": "all", "export": true})),
        of("audit", prod, json!({"audit": true})),
        of("settle", updated, settle.clone()),
        of("settle with a failed group", failed, settle).refused("resource_failed"),
    ]
}
