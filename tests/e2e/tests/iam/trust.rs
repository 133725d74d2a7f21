//! A trust policy that others share.

use super::*;

#[test]
fn two_clusters_share_a_role_until_the_last_one_leaves() {
    let fargate = |cluster: &str| role("fargate", json!({"cluster_name": cluster}));
    let pods = |cluster: &str| merged(irsa(cluster, &["api"]), json!({"managed_policies": [S3_READER]}));
    for args in [&fargate as &dyn Fn(&str) -> Value, &pods] {
        let world = with_prod();
        world.active_cluster("prod-2");
        world.converges(ROLE, args("prod-2"));
        let alone = world.role("app");
        assert_eq!(world.converges_as_planned(ROLE, args("prod")).operations(), ["UpdateAssumeRolePolicy"]);
        world.unchanged(ROLE, args("prod-2"));

        for cluster in ["prod", "prod-2"] {
            world.eks_now("DELETE", &format!("/clusters/{cluster}"), Value::Null);
        }
        world.converges_as_planned(ROLE, absent(args("prod")));
        assert_eq!(world.role("app").unwrap()["attached"], alone.unwrap()["attached"]);
        assert_eq!(statements(&world).len(), 1);
        assert_eq!(
            world.converges(ROLE, absent(args("prod-2"))).operations(),
            ["DetachRolePolicy", "DeleteRole"]
        );
    }
}

#[test]
fn service_accounts_are_the_exact_set_whoever_wrote_the_statements() {
    let world = with_prod();
    let issuer = issuer(&world, "prod");
    let theirs = merged(trusting("lambda.amazonaws.com"), json!({"Sid": "Theirs"}));
    world.create_role("app", &document(&[by_hand(&issuer, "api"), by_hand(&issuer, "old"), theirs.clone()]));
    world.unchanged(ROLE, irsa("prod", &["old", "api"]));

    world.converges_as_planned(ROLE, irsa("prod", &["api"]));
    assert_eq!(statements(&world), [by_hand(&issuer, "api"), theirs.clone()]);

    world.converges_as_planned(ROLE, absent(irsa("prod", &["api"])));
    assert_eq!(statements(&world), [theirs]);
}

#[test]
fn a_cluster_that_is_made_again_gets_the_trust_of_its_new_issuer_alone() {
    let world = with_prod();
    world.converges(ROLE, irsa("prod", &["api"]));
    let old = issuer(&world, "prod");
    world.eks_now("DELETE", "/clusters/prod", Value::Null);
    world.run(ROLE, irsa("prod", &["api"])).failure("not_found").assert_no_write();
    world.active_cluster("prod");
    let trust = world.converges(ROLE, irsa("prod", &["api"]))["assume_role_policy_document"].to_string();
    assert!(trust.contains(&issuer(&world, "prod")) && !trust.contains(&old), "{trust}");
}

#[test]
fn an_unrelated_role_of_the_name_is_left_alone() {
    let world = with_prod();
    world.create_role("app", &document(&[by_hand("token.ci.example.com", "api")]));
    for args in [role("node", json!({})), absent(role("cluster", json!({}))), irsa("prod", &["api"])] {
        world.refuses(ROLE, args, "refused").assert_msg("may be an unrelated role");
    }
    world.unchanged(ROLE, absent(irsa("prod", &["api"]))).assert_warning("may be an unrelated role");
}

#[test]
fn a_condition_that_someone_set_is_never_cancelled() {
    let world = World::new();
    let condition = json!({"Condition": {"StringEquals": {"aws:SourceAccount": ACCOUNT}}});
    world.create_role("app", &document(&[merged(trusting("eks.amazonaws.com"), condition)]));
    let adopted = world.converges(ROLE, role("cluster", json!({}))).assert_warning("only under conditions");
    assert_eq!(adopted.operations(), ["AttachRolePolicy"]);
    world.refuses(ROLE, role("auto_mode_cluster", json!({})), "refused").assert_msg("add sts:TagSession");
}
