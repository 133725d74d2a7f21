//! What a plan tells a reviewer about who gains and who loses.

use converge_e2e::network::POD_ROLE;

use super::*;

#[track_caller]
fn assert_plan(world: &World, module: &str, args: Value, lines: &[&str]) {
    let text = world.module(module).args(args).check().flag("--output").flag("text").raw().run().stdout;
    for line in lines {
        assert!(text.lines().any(|it| it.trim() == *line), "no line {line:?} in\n{text}");
    }
}

#[test]
fn a_roles_plan_names_who_is_let_in_and_who_is_shut_out() {
    let world = World::new();
    assert_plan(
        &world,
        ROLE,
        irsa("prod", &["api"]),
        &["+ roles/app: create", "! lets in the pods of web/api"],
    );
    world.active_cluster("prod");
    let arn = world.converges(ROLE, irsa("prod", &["api"]))["arn"].clone();
    let swap = ["! shuts out the pods of web/api", "! lets in the pods of web/job"];
    assert_plan(&world, ROLE, irsa("prod", &["job"]), &swap);
    world.active_addon("prod", "vpc-cni", json!({"serviceAccountRoleArn": arn}));
    let forced = absent(merged(irsa("prod", &["api"]), json!({"force": true})));
    assert_plan(
        &world,
        ROLE,
        forced,
        &["- roles/app: delete", "! takes the role from add-on vpc-cni of cluster prod"],
    );
}

#[test]
fn the_plans_of_a_provider_and_an_association_name_the_pods_that_lose_a_role() {
    let world = with_prod();
    let provider = json!({"cluster_name": "prod"});
    world.converges(PROVIDER, &provider);
    let cost = "! takes their roles from the pods of cluster prod that use IRSA";
    assert_plan(&world, PROVIDER, absent(provider), &["- oidc_provider: delete", cost]);

    let module = "eks_pod_identity_association";
    let args =
        json!({"cluster_name": "prod", "namespace": "web", "service_account": "api", "role_arn": POD_ROLE});
    world.converges(module, &args);
    let cost = format!("! takes {} from the pods of web/api", POD_ROLE.rsplit(':').next().unwrap());
    assert_plan(&world, module, absent(args), &["- pod_identity_associations/web/api: delete", &cost]);
}

#[test]
fn an_entrys_plan_names_who_gains_and_loses_admin() {
    let (world, module) = (with_prod(), "eks_access_entry");
    let with = |policy: &str| json!({"cluster_name": "prod", "principal_arn": format!("arn:aws:iam::{ACCOUNT}:role/ops"), "policies": [{"policy": policy}]});
    let admin = with("AmazonEKSClusterAdminPolicy");
    assert_plan(&world, module, admin.clone(), &["! lets role/ops in", "! makes role/ops a cluster admin"]);
    world.converges(module, &admin);
    assert_plan(&world, module, with("AmazonEKSViewPolicy"), &["! takes cluster admin from role/ops"]);
    let view = with("AmazonEKSViewPolicy");
    let entry = json!({"principal_arn": view["principal_arn"], "policies": view["policies"]});
    let block = format!("~ access_entries/arn:aws:iam::{ACCOUNT}:role/ops: update");
    let cluster = json!({"name": "prod", "access_entries": [entry]});
    assert_plan(&world, "eks_cluster", cluster, &[&block, "! takes cluster admin from role/ops"]);
    assert_plan(&world, module, absent(admin), &["! shuts out the cluster admin role/ops"]);
}

#[test]
fn a_long_list_shows_what_goes_and_what_comes() {
    let world = with_prod();
    let node = json!({"name": "nodes", "purpose": "node"});
    world.converges(ROLE, &node);
    let lines = ["managed_policies:", r#"- "arn:aws:iam::aws:policy/AmazonEKS_CNI_Policy""#, "(2 unchanged)"];
    assert_plan(&world, ROLE, merged(node, json!({"cni_policy": false})), &lines);
    let lines = ["trust_statements:", r#"+ Action: "sts:AssumeRoleWithWebIdentity""#, r#"Effect: "Allow""#];
    assert_plan(&world, ROLE, irsa("prod", &["api"]), &lines);
}

#[test]
fn a_roles_plan_names_only_those_whose_access_changes() {
    let world = with_prod();
    let costs = |args: Value| -> Vec<String> {
        let text = world.module(ROLE).args(args).check().flag("--output").flag("text").raw().run().stdout;
        text.lines().filter_map(|line| line.trim().strip_prefix("! ")).map(str::to_owned).collect()
    };
    world.converges(ROLE, irsa("prod", &["api"]));
    assert_eq!(costs(irsa("prod", &["*"])), ["lets in the pods of web/*"]);
    world.converges(ROLE, irsa("prod", &["*"]));
    assert_eq!(costs(irsa("prod", &["api"])), ["shuts out the pods of web/* (but for the pods of web/api)"]);

    let limited = json!({
        "Effect": "Allow", "Principal": {"Service": "pods.eks.amazonaws.com"},
        "Action": ["sts:AssumeRole", "sts:TagSession"],
        "Condition": {"StringEquals": {"aws:SourceAccount": ACCOUNT}},
    });
    set_statements(&world, &[limited]);
    assert_eq!(
        costs(role("pod_identity", json!({"purge_trust": true}))),
        ["lets in pods.eks.amazonaws.com with no condition on aws:sourceaccount"]
    );
}
