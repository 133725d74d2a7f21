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
fn other_teams_statements_stay_unless_they_are_purged() {
    let world = with_prod();
    let issuer = issuer(&world, "prod");
    let theirs =
        [by_hand(&issuer, "theirs"), merged(trusting("lambda.amazonaws.com"), json!({"Sid": "Theirs"}))];
    world.create_role("app", &document(&theirs));
    let task = irsa("prod", &["api"]);
    world.converges_as_planned(ROLE, &task).assert_warning("the pods of web/theirs").assert_warning("lambda");
    assert_eq!(statements(&world)[..2], theirs);
    world
        .converges_as_planned(ROLE, absent(task.clone()))
        .assert_warning("still lets in the pods of web/theirs");
    assert_eq!(statements(&world), theirs);

    world.converges(ROLE, role("pod_identity", json!({})));
    let purged = world.converges_as_planned(ROLE, merged(task, json!({"purge_trust": true})));
    let sids: Vec<Value> = statements(&world).iter().map(|it| it["Sid"].clone()).collect();
    assert_eq!(sids, ["ConvergePodIdentity", "ConvergeIrsa53f31a823f5b6d2e"]);
    assert_eq!(purged.warnings(), [""; 0]);
}

#[test]
fn statements_for_the_tasks_service_accounts_count_as_ours() {
    let world = with_prod();
    let issuer = issuer(&world, "prod");
    world.create_role("app", &document(&[by_hand(&issuer, "api"), by_hand(&issuer, "job")]));
    assert_eq!(world.unchanged(ROLE, irsa("prod", &["job", "api"])).warnings(), [""; 0]);
    world.converges_as_planned(ROLE, absent(irsa("prod", &["job", "api"])));
    assert_eq!(world.role("app"), None);
}

#[test]
fn a_condition_that_was_added_to_ours_stays_unless_it_is_purged() {
    let fargate = role("fargate", json!({"cluster_name": "prod"}));
    for (first, then) in [
        (role("cluster", json!({})), role("cluster", json!({}))),
        (fargate.clone(), fargate),
        (irsa("prod", &["api"]), irsa("prod", &["job-*"])),
    ] {
        let world = with_prod();
        world.converges(ROLE, first);
        let mut ours = statements(&world).remove(0);
        ours["Condition"]["StringEquals"]["aws:SourceVpc"] = "vpc-1".into();
        set_statements(&world, &[ours]);
        // A new cluster has a new issuer, which our statement has to take up.
        world.eks_now("DELETE", "/clusters/prod", Value::Null);
        world.active_cluster("prod");
        world.run(ROLE, &then).success();
        let trust = world.unchanged(ROLE, &then)["assume_role_policy_document"].to_string();
        assert!(
            statements(&world).len() == 1 && trust.contains("vpc-1") && !trust.contains("web:api"),
            "{trust}"
        );
        assert!(!world.converges(ROLE, merged(then, json!({"purge_trust": true}))).stdout.contains("vpc-1"));
    }
}

#[test]
fn a_statement_that_lets_no_pod_in_gets_ours_beside_it() {
    for audience in ["vault", "system:serviceaccount:web:api"] {
        let world = with_prod();
        let issuer = issuer(&world, "prod");
        let condition = json!({"Condition": {"StringEquals": {format!("{issuer}:aud"): audience}}});
        world.create_role("app", &document(&[merged(by_hand(&issuer, "api"), condition)]));
        world.converges_as_planned(ROLE, irsa("prod", &["api"]));
        assert_eq!(statements(&world).len(), 2);
    }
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
    for args in [role("node", json!({})), irsa("prod", &["api"])] {
        world.refuses(ROLE, args, "refused").assert_msg("may be an unrelated role");
    }
    for args in [role("cluster", json!({"force": true})), irsa("prod", &["api"])] {
        world.unchanged(ROLE, absent(args)).assert_warning("may be an unrelated role");
    }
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
