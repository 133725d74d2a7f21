//! What a document must not take or leave by accident.

use converge_e2e::network::{NODE_ROLE, POD_ROLE, SUBNETS};
use converge_e2e::{Fault, Op, Value, World, json, merged};

use super::{MODULE, absent, applies, document, world};

fn export(world: &World) -> Value {
    let run = world.run("eks_cluster_info", json!({"name": "prod", "export": true})).success();
    run["platform"].clone()
}

#[test]
fn a_destroy_spares_a_namesake_and_protection_that_came_after_the_export() {
    let world = world();
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    for subnet in ["subnet-0b0000000000000a1", "subnet-0c0000000000000ff"] {
        let of_another = absent(&document(json!({"subnets": [subnet]})));
        world.refuses(MODULE, of_another, "refused").assert_msg("another cluster of this name");
    }
    for unlike in
        [json!({"subnets": ["subnet-0a0000000000000c2"]}), json!({"cluster": {"role_arn": POD_ROLE}})]
    {
        world
            .refuses(MODULE, absent(&document(unlike)), "refused")
            .assert_msg("another cluster of this name");
    }
    let overlapping = document(json!({"subnets": [SUBNETS[0], "subnet-0a0000000000000c2"]}));
    world.check(MODULE, absent(&overlapping)).success().assert_warning("did not make");

    let not_yet_applied = document(json!({"cluster": {"deletion_protection": true}}));
    world.refuses(MODULE, absent(&not_yet_applied), "refused").assert_msg("`deletion_protection: false`");

    let exported = export(&world);
    world.run("eks_cluster", json!({"name": "prod", "deletion_protection": true, "wait": true})).success();
    world.refuses(MODULE, absent(&exported), "refused").assert_msg("deletion protection");
}

#[test]
fn an_adopted_cluster_keeps_its_nodes_its_network_and_its_pods_credentials() {
    let world = world();
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    let group =
        json!({"cluster_name": "prod", "name": "web", "node_role": NODE_ROLE, "subnets": [SUBNETS[0]]});
    world.run("eks_nodegroup", merged(group, json!({"wait": true}))).success();
    for addon in ["vpc-cni", "eks-pod-identity-agent"] {
        world.active_addon("prod", addon, json!({"resolveConflicts": "OVERWRITE"}));
    }
    let theirs = json!({"namespace": "apps", "serviceAccount": "theirs", "roleArn": POD_ROLE});
    world.eks_now("POST", "/clusters/prod/pod-identity-associations", theirs);

    let bare =
        document(json!({"nodegroups": [{"name": "web"}], "addons": [], "prune": true, "replace": true}));
    let run = applies(&world, &bare);
    assert_eq!(run.operations(), ["DeleteAddon"]);
    let delete = run.calls.iter().find(|call| call.operation == "DeleteAddon").unwrap();
    assert!(delete.params["preserve"] == "true", "{run}");
    assert!(world.addon("prod", "eks-pod-identity-agent").is_some());

    applies(&world, &merged(bare, json!({"pod_identity_associations": []})));
    assert!(world.addon("prod", "eks-pod-identity-agent").is_none());
}

#[test]
fn a_policy_that_is_dropped_from_a_service_account_is_drift() {
    let world = world();
    let with = |extra| {
        document(json!({"service_accounts": [merged(json!({"namespace": "web", "name": "front"}), extra)]}))
    };
    let full = with(json!({"managed_policies": ["AmazonS3FullAccess"], "presets": ["cluster_autoscaler"]}));
    assert!(applies(&world, &full).converged());
    for rest in
        [json!({"managed_policies": ["AmazonS3FullAccess"]}), json!({"presets": ["cluster_autoscaler"]})]
    {
        assert!(
            !world.run(MODULE, with(rest)).assert_unchanged().assert_warning("does not list").converged()
        );
    }
    let prune = json!({"prune": true});
    assert!(world.unchanged(MODULE, merged(with(json!({"purge_policies": false})), &prune)).converged());
    let pruned = applies(&world, &merged(with(json!({})), prune));
    assert_eq!(pruned.operations(), ["DetachRolePolicy", "DeleteRolePolicy"]);
}

#[test]
fn nothing_new_rests_on_the_roles_of_another_region_or_of_a_destroyed_platform() {
    let world = world();
    let original = document(json!({"nodegroups": [{"name": "web"}]}));
    world.run(MODULE, &original).success();
    let exported = export(&world);
    let elsewhere = merged(&exported, json!({"region": "eu-west-1"}));
    world
        .refuses(MODULE, elsewhere, "refused")
        .assert_msg("3 problems")
        .assert_msg("platform prod in us-east-1");
    world.run(MODULE, absent(&original)).success();
    world.refuses(MODULE, exported, "refused").assert_msg("3 problems").assert_msg("an earlier platform's");
}

#[test]
fn a_new_cluster_without_a_version_has_its_contents_checked_first() {
    let unfit = json!({
        "name": "prod", "subnets": SUBNETS,
        "nodegroups": [{"name": "web", "subnets": ["subnet-0b0000000000000a1"]}],
    });
    world().refuses(MODULE, unfit, "not_found").assert_msg("`nodegroups[0]");
}

#[test]
fn a_node_role_that_was_left_with_no_policy_does_not_get_the_cnis() {
    let (world, document) = (world(), document(json!({"nodegroups": [{"name": "web"}]})));
    world.inject(Fault::Deny.on("AttachRolePolicy").always());
    world.run(MODULE, &document).failure("access_denied");
    world.clear_faults();
    applies(&world, &document);
    let arn = world.nodegroup("prod", "web").unwrap()["nodeRole"].clone();
    let role = world.role(arn.as_str().unwrap().rsplit('/').next().unwrap()).unwrap().to_string();
    assert!(role.contains("AmazonEKSWorkerNodePolicy") && !role.contains("AmazonEKS_CNI_Policy"), "{role}");
}

#[test]
fn a_destroy_spares_a_node_role_that_it_borrowed_and_one_that_it_has_lent() {
    let world = world();
    let ec2 =
        json!({"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"});
    world.create_role("theirs", &json!({"Version": "2012-10-17", "Statement": [ec2]}));
    let document = document(json!({"nodegroups": [{"name": "web"}], "karpenter": {"node_role": "theirs"}}));
    let made = world.run(MODULE, &document).success();
    world.active_cluster("staging");
    let borrower = json!({"cluster_name": "staging", "node_role": made["nodegroups"][0]["node_role"]});
    world.run("eks_karpenter", &borrower).assert_changed();
    world.refuses(MODULE, absent(&document), "refused").assert_msg("in cluster staging");
    world.run("eks_karpenter", absent(&borrower)).assert_changed();
    world.run(MODULE, absent(&document)).assert_changed();
    assert!(world.role("theirs").is_some() && super::own_roles(&world).is_empty());
}

#[test]
fn a_document_cannot_set_the_tags_that_show_ownership() {
    let (world, tags) = (world(), json!({"tags": {"Converge:platform": "us-east-1/other"}}));
    let account = merged(&tags, json!({"namespace": "web", "name": "front"}));
    for (extra, path) in [
        (json!({"cluster": tags}), "`cluster.tags`"),
        (json!({"karpenter": tags}), "`karpenter.tags`"),
        (json!({"service_accounts": [account]}), "`service_accounts[0].tags`"),
    ] {
        world.refuses(MODULE, document(extra), "invalid_input").assert_msg(path);
    }
    world.run(MODULE, document(json!({"tags": {"converged": "yes"}}))).success();
    assert!(world.unchanged(MODULE, export(&world)).converged());
}

#[test]
fn another_modules_purge_leaves_the_tags_that_show_ownership() {
    let world = world();
    world.run(MODULE, document(json!({"tags": {"team": "a"}}))).success();
    let tags =
        || [world.cluster("prod"), world.addon("prod", "kube-proxy")].map(|it| it.unwrap()["tags"].clone());
    let mut expected = tags();
    for tags in &mut expected {
        assert_eq!(tags["converge:platform"], "us-east-1/prod");
        tags.as_object_mut().unwrap().remove("team").unwrap();
    }
    let purge = json!({"tags": {}, "purge_tags": true});
    world.converges("eks_cluster", merged(&purge, json!({"name": "prod"})));
    world.converges("eks_addon", merged(&purge, json!({"cluster_name": "prod", "name": "kube-proxy"})));
    assert_eq!(tags(), expected);
}

#[test]
fn a_destroy_removes_the_provider_of_an_earlier_cluster_of_the_platform() {
    let world = world();
    let account = json!({"namespace": "web", "name": "front", "identity": "irsa"});
    let document = document(json!({"service_accounts": [account]}));
    let apply = || {
        let made = world.run(MODULE, &document).assert_changed();
        made["cluster"]["identity"]["oidc"]["issuer"].as_str().unwrap().to_owned()
    };
    let first = apply();
    world
        .run("eks_cluster", json!({"name": "prod", "state": "absent", "cascade": true, "wait": true}))
        .success();
    let issuers = [first, apply()];
    let exist = || issuers.each_ref().map(|issuer| world.oidc_provider(issuer).is_some());
    assert_eq!(exist(), [true, true]);
    applies(&world, &absent(&document));
    assert_eq!(exist(), [false, false]);
}

#[test]
fn a_platform_is_not_applied_while_its_cluster_goes_and_spares_the_next_of_that_name() {
    let (world, document) = (world(), document(json!({})));
    world.run(MODULE, &document).success();
    world.hold(Op::ClusterDelete);
    let gone = json!({"name": "prod", "state": "absent", "cascade": true});
    world.run("eks_cluster", &gone).assert_changed();
    world.refuses(MODULE, &document, "refused").assert_msg("any destroy has finished");
    world.release(Op::ClusterDelete);
    world.run("eks_cluster", merged(gone, json!({"wait": true}))).success();

    world.active_cluster_with("prod", json!({"version": "1.33"}));
    world.refuses(MODULE, absent(&document), "refused").assert_msg("state its own `cluster.role_arn`");
    let adopting = json!({"cluster": {"role_arn": world.cluster("prod").unwrap()["roleArn"]}});
    applies(&world, &absent(&merged(document, adopting)));
}

#[test]
fn a_role_that_prune_kept_for_anothers_trust_gets_ours_back() {
    let world = world();
    let listed = document(json!({"service_accounts": [{"namespace": "web", "name": "front"}]}));
    let made = world.run(MODULE, &listed).success();
    let name = made["service_accounts"][0]["role_arn"].as_str().unwrap().rsplit('/').next().unwrap();
    let allow = |service: &str| json!({"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"});
    let theirs = json!({"Version": "2012-10-17", "Statement": [allow("lambda.amazonaws.com")]});
    world.iam("UpdateAssumeRolePolicy", &[("RoleName", name), ("PolicyDocument", &theirs.to_string())]);
    let dropped = document(json!({"service_accounts": [], "prune": true}));
    world.run(MODULE, dropped).success().assert_warning("stays: it lets in lambda.amazonaws.com");
    applies(&world, &listed);
    let role = world.role(name).unwrap().to_string();
    assert!(role.contains("lambda.amazonaws.com") && role.contains("pods.eks.amazonaws.com"), "{role}");
}
