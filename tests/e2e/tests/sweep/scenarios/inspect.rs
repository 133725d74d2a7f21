//! `eks_cluster_info` on what a cluster holds.

use converge_e2e::{Value, World, json};

use super::{Scenario, prod};

pub fn scenarios() -> Vec<Scenario> {
    let of = |name, seed, args| Scenario::new("eks_cluster_info", name, seed, args);
    let busy = |world: &World| {
        prod(world);
        world.eks("DELETE", "/clusters/prod/fargate-profiles/web-2", Value::Null);
    };
    let failed = |world: &World| {
        prod(world);
        let group = world.nodegroup("prod", "web-2").unwrap();
        world.edit(group["nodegroupArn"].as_str().unwrap(), |group| group["status"] = json!("CREATE_FAILED"));
    };
    let settle = json!({"name": "prod", "wait_until_settled": true});
    vec![
        of("include and export", prod, json!({"name": "prod", "include": "all", "export": true})),
        of("settle", busy, settle.clone()).writes(&["prod/fargate-profiles/web-2"], &[]),
        of("settle with a failed group", failed, settle).refused("resource_failed"),
    ]
}
