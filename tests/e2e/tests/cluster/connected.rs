//! Descriptions that are not those of a cluster which EKS runs.

use super::*;

#[test]
fn every_module_refuses_a_connected_cluster_at_once() {
    let world = World::new();
    world.connected_cluster("prod");
    let inside = |extra| merged(json!({"cluster_name": "prod"}), extra);
    let selectors = json!([{"namespace": "web"}]);
    for (module, args) in [
        (MODULE, editing(json!({}))),
        (MODULE, deleting(json!({}))),
        ("eks_upgrade", json!({"name": "prod"})),
        ("eks_cluster_info", json!({"name": "prod", "export": true})),
        ("eks_cluster_info", json!({"name": "prod", "wait_until_settled": true})),
        ("eks_kubeconfig", json!({"name": "prod", "command": "eks_kubeconfig"})),
        ("eks_oidc_provider", inside(json!({}))),
        ("eks_leftovers", inside(json!({"vpc_id": VPC, "state": "absent"}))),
        ("eks_addon", inside(json!({"name": "coredns"}))),
        ("eks_access_entry", inside(json!({"principal_arn": PLATFORM}))),
        ("eks_nodegroup", inside(json!({"name": "web", "node_role": NODE_ROLE, "subnets": SUBNETS}))),
        ("fargate_profile", inside(json!({"name": "web", "role_arn": POD_ROLE, "selectors": selectors}))),
        (
            "eks_pod_identity_association",
            inside(json!({"namespace": "a", "service_account": "b", "role_arn": POD_ROLE})),
        ),
    ] {
        let run = world.refuses(module, args, "refused").assert_msg("is a connected cluster");
        assert_eq!(run.requests().iter().filter(|it| **it == "DescribeCluster").count(), 1, "{run}");
    }
    let described = world.unchanged("eks_cluster_info", json!({"name": "prod"}));
    assert_eq!(described["clusters"][0]["connector_config"]["provider"], "OTHER");
}

#[test]
fn a_whole_reply_that_lacks_a_member_is_not_asked_for_again() {
    let world = with_prod(json!({}));
    world.edit(prod(&world)["arn"].as_str().unwrap(), |cluster| cluster["roleArn"] = Value::Null);
    let run = world.refuses(MODULE, editing(json!({})), "aws").assert_msg("role_arn");
    assert_eq!(run.requests(), ["DescribeCluster"]);
}
