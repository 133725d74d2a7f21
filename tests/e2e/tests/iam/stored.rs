//! What each purpose stores in IAM. Later releases must still know these statements, so they never change.

use super::*;

const PROFILES: &str = "arn:aws:eks:us-east-1:123456789012:fargateprofile/prod/*";

#[test]
fn each_purpose_has_its_statement_and_its_policies() {
    let ours = |sid: &str, service, extra| merged(merged(trusting(service), json!({"Sid": sid})), extra);
    // The simulator reverses lists, as IAM may.
    let tags_sessions = || json!({"Action": ["sts:TagSession", "sts:AssumeRole"]});
    let this_cluster = json!({"Condition": {"ArnLike": {"aws:SourceArn": PROFILES}}});
    for (purpose, statement, policies) in [
        ("cluster", ours("ConvergeCluster", "eks.amazonaws.com", json!({})), "EKSClusterPolicy"),
        (
            "auto_mode_cluster",
            ours("ConvergeAutoModeCluster", "eks.amazonaws.com", tags_sessions()),
            "EKSBlockStoragePolicyV2 EKSClusterPolicy EKSComputePolicy EKSLoadBalancingPolicy EKSNetworkingPolicy",
        ),
        (
            "node",
            ours("ConvergeNode", "ec2.amazonaws.com", json!({})),
            "EC2ContainerRegistryPullOnly EKSWorkerNodePolicy EKS_CNI_Policy",
        ),
        (
            "auto_mode_node",
            ours("ConvergeNode", "ec2.amazonaws.com", json!({})),
            "EC2ContainerRegistryPullOnly EKSWorkerNodeMinimalPolicy",
        ),
        (
            "fargate",
            ours("ConvergeFargate53f31a823f5b6d2e", "eks-fargate-pods.amazonaws.com", this_cluster),
            "EKSFargatePodExecutionRolePolicy",
        ),
        ("pod_identity", ours("ConvergePodIdentity", "pods.eks.amazonaws.com", tags_sessions()), ""),
    ] {
        let (world, args) = (World::new(), role(purpose, json!({"cluster_name": "prod"})));
        let made = world.converges_as_planned(ROLE, &args);
        assert_eq!(made["assume_role_policy_document"], document(&[statement]), "{made}");
        let arns = policies.split_whitespace().map(|name| format!("arn:aws:iam::aws:policy/Amazon{name}"));
        assert_eq!(world.role("app").unwrap()["attached"], arns.collect::<Value>(), "{made}");
        world.converges_as_planned(ROLE, absent(args));
        assert_eq!(world.role("app"), None);
    }
}

#[test]
fn irsa_tests_the_audience_and_takes_patterns_only_when_asked() {
    let world = with_prod();
    let issuer = issuer(&world, "prod");
    let mut expected = merged(by_hand(&issuer, "api"), json!({"Sid": "ConvergeIrsa53f31a823f5b6d2e"}));
    world.converges_as_planned(ROLE, irsa("prod", &["api"]));
    assert_eq!(statements(&world), [expected.clone()]);

    world.converges_as_planned(ROLE, irsa("prod", &["api", "job-*"]));
    expected["Condition"] = json!({
        "StringEquals": {format!("{issuer}:aud"): "sts.amazonaws.com"},
        "StringLike": {format!("{issuer}:sub"): ["system:serviceaccount:web:job-*", "system:serviceaccount:web:api"]},
    });
    assert_eq!(statements(&world), [expected]);
}

#[test]
fn other_partitions_get_their_own_names() {
    for (region, partition, service) in [
        ("cn-northwest-1", "aws-cn", "ec2.amazonaws.com.cn"),
        ("us-gov-east-1", "aws-us-gov", "ec2.amazonaws.com"),
    ] {
        let args = json!({"region": region, "managed_policies": ["AmazonEBSCSIDriverPolicy"]});
        let made = World::new().converges(ROLE, role("node", args));
        assert_eq!(made["assume_role_policy_document"]["Statement"][0]["Principal"]["Service"], service);
        assert_eq!(made["arn"], format!("arn:{partition}:iam::{ACCOUNT}:role/app"));
        let policies = made["managed_policies"].to_string();
        assert_eq!(policies.matches(&format!("arn:{partition}:iam::aws:policy/")).count(), 4, "{made}");
    }
}
