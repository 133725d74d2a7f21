//! `audit` and `regions`.

use converge_e2e::network::USER_ARN;
use converge_e2e::{Fault, Outcome, Sim, Value, json};

use crate::info::{DEV, INFO, instant_world};

fn findings(cluster: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["id"].as_str().unwrap(), it["resource"].as_str().unwrap());
    cluster["findings"].as_array().unwrap().iter().map(line).collect()
}

fn places(run: &Outcome) -> Vec<String> {
    let place = |it: &Value| format!("{}/{}", it["region"].as_str().unwrap(), it["name"].as_str().unwrap());
    run["clusters"].as_array().unwrap().iter().map(place).collect()
}

/// A cluster with nothing to find.
fn sound(sim: &Sim, name: &str) {
    let vpc = json!({"endpointPrivateAccess": true, "publicAccessCidrs": ["203.0.113.0/24"]});
    sim.active_cluster_with(
        name,
        json!({"accessConfig": {"authenticationMode": "API"}, "resourcesVpcConfig": vpc}),
    );
    sim.active_nodegroup(name, "web", json!({}));
    sim.active_addon(name, "coredns", json!({}));
}

#[test]
fn each_finding_is_made_where_it_holds_and_nowhere_else() {
    let (world, gone) = (instant_world(), "arn:aws:iam::123456789012:role/gone");
    sound(&world, "sound");
    world.set_insight("sound", "Deprecated APIs", "WARNING", json!({}));
    world.add_access_entry("sound", DEV, &["AmazonEKSViewPolicy"], json!({}));

    world.active_cluster_with("old", json!({"version": "1.31"}));
    world.active_cluster_with("worn", json!({"version": "1.31"}));
    world.active_nodegroup("worn", "web", json!({"amiType": "AL2023_x86_64_STANDARD"}));
    world.active_addon("worn", "coredns", json!({}));
    world.eks_now("POST", "/clusters/worn/updates", json!({"version": "1.32"}));
    world.publish_release("AL2023_x86_64_STANDARD", "1.31", "1.31.9-20990101");
    let profile = world.active_fargate_profile("worn", "jobs", json!({}));
    world.edit(profile["fargateProfileArn"].as_str().unwrap(), |it| it["status"] = json!("CREATE_FAILED"));
    let trust =
        json!({"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"});
    world.create_role("gone", &json!({"Version": "2012-10-17", "Statement": [trust]}));
    world.add_access_entry("worn", gone, &["AmazonEKSClusterAdminPolicy"], json!({}));
    world.delete_role("gone");
    world.set_insight("worn", "Deprecated APIs", "ERROR", json!({}));

    let run = world.unchanged(INFO, json!({"audit": true}));
    assert_eq!(places(&run), ["us-east-1/old", "us-east-1/sound", "us-east-1/worn"]);
    let all = &run["clusters"];
    assert_eq!(
        findings(&all[0]),
        ["extended_support cluster", "open_endpoint cluster", "config_map_auth cluster"]
    );
    assert_eq!(findings(&all[1]), [""; 0]);
    let expected = [
        "support_ending cluster",
        "open_endpoint cluster",
        "config_map_auth cluster",
        "nodes_behind nodegroups/web",
        "ami_outdated nodegroups/web",
        "addon_behind addons/coredns",
        &format!("dead_entry access_entries/{gone}"),
        "unhealthy fargate_profiles/jobs",
        // One is EKS's own, about the add-on.
        "insight_error cluster",
        "insight_error cluster",
    ];
    assert_eq!(findings(&all[2]), expected);
    assert_eq!([&all[1]["admins"], &all[2]["admins"]], [&json!([USER_ARN]); 2]);
    assert_eq!((run.warnings(), all[2].get("nodegroups")), (vec![], None));

    world.inject(Fault::Deny.on("GetParameter").always());
    let blind =
        world.run(INFO, json!({"name": "worn", "audit": true})).success().assert_warning("AMI releases");
    assert_eq!(findings(&blind["clusters"][0]).len(), expected.len() - 1);
}

#[test]
fn a_region_that_cannot_be_read_fails_the_run_after_the_others_are_reported() {
    let world = instant_world();
    for (region, name) in [("us-east-1", "prod"), ("eu-west-1", "prod"), ("us-west-2", "dev")] {
        world.in_region(region).active_cluster(name);
    }
    let all = json!({"regions": "all", "audit": true});
    assert_eq!(
        places(&world.run(INFO, &all).success()),
        ["eu-west-1/prod", "us-east-1/prod", "us-west-2/dev"]
    );
    let listed = json!({"regions": ["us-west-2", "eu-west-1"], "name": "prod"});
    assert_eq!(
        places(&world.module(INFO).env_remove("AWS_REGION").args(listed).run().success()),
        ["eu-west-1/prod"]
    );

    let elsewhere = json!({"StringNotEquals": {"aws:RequestedRegion": "eu-west-1"}});
    let allow = json!({"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": elsewhere});
    world.set_policy(&json!({"Version": "2012-10-17", "Statement": [allow]}));
    let run = world.run(INFO, &all).failure("access_denied").assert_msg("eu-west-1 could not be read");
    assert_eq!(places(&run), ["us-east-1/prod", "us-west-2/dev"]);

    for wrong in [
        json!({"regions": ["all", "eu-west-1"]}),
        json!({"regions": ["Europe"]}),
        json!({"regions": []}),
        json!({"regions": "all", "name": "prod", "export": true}),
    ] {
        assert!(world.run(INFO, wrong).failure("invalid_input").calls.is_empty());
    }
}

#[test]
fn what_aws_offers_is_looked_up_once_for_a_whole_region() {
    let world = instant_world();
    (0..4).for_each(|number| sound(&world, &format!("c{number}")));
    let run = world.run(INFO, json!({"audit": true})).success();
    let times = |operation: &str| run.requests().iter().filter(|it| **it == operation).count();
    let operations =
        ["DescribeClusterVersions", "DescribeAddonVersions", "GetParameter", "DescribeNodegroup"];
    assert_eq!(operations.map(times), [1, 1, 1, 4]);
}
