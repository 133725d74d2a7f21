//! Check mode in an empty account.

use converge_e2e::network::*;

use super::*;

#[test]
fn a_whole_chain_of_tasks_passes() {
    let world = World::new();
    let arn = |purpose: &str| {
        let args = json!({"name": purpose, "purpose": purpose, "cluster_name": "prod", "path": "/eks/"});
        world.check(ROLE, args).assert_changed()["arn"].clone()
    };
    let inside = |extra| merged(json!({"name": "web", "cluster_name": "prod"}), extra);
    for (module, args, operation) in [
        (
            "eks_cluster",
            json!({"name": "prod", "subnets": SUBNETS, "role_arn": arn("cluster")}),
            "CreateCluster",
        ),
        ("eks_nodegroup", inside(json!({"subnets": SUBNETS, "node_role": arn("node")})), "CreateNodegroup"),
        (
            "fargate_profile",
            inside(json!({"selectors": [{"namespace": "web"}], "role_arn": arn("fargate")})),
            "CreateFargateProfile",
        ),
        (PROVIDER, json!({"cluster_name": "prod"}), "CreateOpenIDConnectProvider"),
        (ROLE, irsa("prod", &["api"]), "CreateRole"),
    ] {
        assert_eq!(world.check(module, args).assert_changed().operations(), [operation]);
    }

    let pods = world.check(ROLE, irsa("prod", &["api"])).assert_warning("cluster prod does not exist");
    assert_eq!(pods["arn"], "arn:aws:iam::123456789012:role/app");
    assert_eq!(pods.result.get("assume_role_policy_document"), Some(&Value::Null));
    let provider = world.check(PROVIDER, json!({"cluster_name": "prod"}));
    assert_eq!(provider.result.get("url"), Some(&Value::Null));
    world.unchanged(ROLE, absent(irsa("prod", &["api"])));
}

#[test]
fn a_planned_creation_returns_what_the_real_one_does() {
    let world = with_prod();
    let extra = json!({
        "path": "/eks/", "description": "d", "managed_policies": ["AmazonEFSCSIDriverPolicy"],
        "inline_policies": {"p": allowing("s3:A")}, "tags": {"a": "1"},
    });
    for (module, args) in [
        (ROLE, merged(irsa("prod", &["api"]), extra)),
        (PROVIDER, json!({"cluster_name": "prod", "tags": {"a": "1"}})),
    ] {
        let (planned, made) = (world.check(module, &args), world.run(module, &args).assert_changed());
        for (name, value) in made.result.as_object().unwrap() {
            match name.as_str() {
                "msg" | "converged" => {}
                "role_id" | "create_date" => assert_eq!(planned.result.get(name), Some(&Value::Null)),
                _ => assert_eq!(planned.result.get(name), Some(value), "{name}"),
            }
        }
    }
}

#[test]
fn a_task_that_cannot_create_the_role_is_never_ok() {
    let (world, args) = (with_prod(), role("irsa", json!({"cluster_name": "prod"})));
    world.check(ROLE, &args).assert_changed().assert_warning("`service_accounts`");
    world.run(ROLE, &args).failure("not_found").assert_no_write();
    world.converges(ROLE, irsa("prod", &["api"]));
    world.unchanged(ROLE, &args);
}
