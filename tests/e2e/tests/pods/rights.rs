//! A caller who may read the cluster, and not move its pods.

use converge_e2e::json;
use converge_e2e::kube::objects;

use super::*;

const READER: &str = "arn:aws:iam::123456789012:role/reader";

/// Lets the group `movers` do this in a namespace, or everywhere.
fn grant(kube: &Kube, verb: &str, resource: &str, namespace: Option<&str>) {
    let (api, name) = ("rbac.authorization.k8s.io", format!("movers-{verb}"));
    let rule = json!({"apiGroups": [""], "resources": [resource], "verbs": [verb]});
    let version = format!("{api}/v1");
    kube.create(
        json!({"apiVersion": version, "kind": "ClusterRole", "metadata": {"name": name}, "rules": [rule]}),
    );
    kube.create(json!({
        "apiVersion": version, "kind": if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" },
        "metadata": {"name": name, "namespace": namespace},
        "roleRef": {"apiGroup": api, "kind": "ClusterRole", "name": name},
        "subjects": [{"apiGroup": api, "kind": "Group", "name": "movers"}],
    }));
}

#[test]
fn nothing_is_written_until_the_caller_may_cordon_evict_or_pin() {
    let mut world = prod();
    add_group(&world, "blue", 1, json!({}));
    world.active_fargate_profile("prod", "shop", json!({"selectors": [{"namespace": "shop"}]}));
    let Some(kube) = attach(&world) else { return };
    for name in ["office/web", "shop/web"] {
        kube.run(objects::deployment(name, 1));
    }
    add_group(&world, "green", 1, json!({}));
    kube.sync();
    world.add_key("AKIAREADER0000000000", READER);
    world.add_access_entry(
        "prod",
        READER,
        &["AmazonEKSAdminViewPolicy"],
        json!({"kubernetesGroups": ["movers"]}),
    );
    world.set_env("AWS_ACCESS_KEY_ID", "AKIAREADER0000000000");

    let is_stopped = |module, task: &Value, lacking| {
        world.check(module, task).assert_changed().assert_warning(lacking);
        world.run(module, task).failure("refused").assert_msg(lacking).assert_no_write();
    };
    let replacement = replace_blue(40, json!({}));
    is_stopped(PROFILE, &replace_profile("shop", "a", json!({})), "may not patch Deployment shop/web");
    is_stopped(NODEGROUP, &replacement, "may not patch nodes");
    is_stopped(NODEGROUP, &remove_blue(json!({})), "may not patch Node ");
    let plan_says = |text| world.check(NODEGROUP, &replacement).warnings().concat().contains(text);
    grant(&kube, "patch", "nodes", None);
    world.wait_until("RBAC has the grant", || !plan_says("may not patch"));
    is_stopped(NODEGROUP, &replacement, "may not evict pods in namespace office");
    grant(&kube, "create", "pods/eviction", Some("office"));
    world.wait_until("RBAC has the grant", || !plan_says("may not"));
    world.run(NODEGROUP, &replacement).assert_changed();
}
