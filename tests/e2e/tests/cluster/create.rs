use converge_e2e::network::*;
use converge_e2e::{Fault, Op, World, json};

use super::*;

#[test]
fn creates_with_every_argument() {
    let world = World::new();
    let args = creating(json!({
        "version": "1.33", "security_groups": ["control-plane", SG_ADMIN],
        "endpoint_public_access": true, "endpoint_private_access": true, "public_access_cidrs": ["198.51.100.0/24"],
        "logging": ["audit", "controllermanager"], "kms_key_arn": KMS_KEY, "ip_family": "ipv4",
        "service_ipv4_cidr": "172.20.0.0/16", "authentication_mode": "api",
        "bootstrap_cluster_creator_admin_permissions": false, "support_type": "standard",
        "deletion_protection": true, "zonal_shift": true, "tags": {"costCenter": 7, "live": true},
        "auto_mode": {"enabled": true, "node_pools": ["system"], "node_role_arn": NODE_ROLE},
    }));
    let run = world.converges_as_planned(MODULE, &args);
    assert_eq!(run.operations(), ["CreateCluster"]);
    assert!(run.converged());
    assert_eq!((&run["status"], &run["version"]), (&json!("ACTIVE"), &json!("1.33")));
    assert_eq!(run["tags"], json!({"costCenter": "7", "live": "true"}));
    let sent = &world.calls_to("CreateCluster")[0].body;
    assert_eq!(sent["resourcesVpcConfig"]["securityGroupIds"], json!([SG_CONTROL_PLANE, SG_ADMIN]));
    assert_eq!(run["resources_vpc_config"]["public_access_cidrs"], json!(["198.51.100.0/24"]));
    assert_eq!(run["kubernetes_network_config"]["service_ipv4_cidr"], "172.20.0.0/16");
    assert_eq!(run["encryption_config"][0]["provider"]["key_arn"], KMS_KEY);
    assert_eq!(run["compute_config"]["node_pools"], json!(["system"]));
    assert_eq!(run["upgrade_policy"]["support_type"], "STANDARD");
    assert_eq!(
        (&run["deletion_protection"], &run["zonal_shift_config"]["enabled"]),
        (&json!(true), &json!(true))
    );
    assert!(run["created_at"].as_str().is_some_and(|time| time.ends_with("+00:00")), "{run}");
    assert!(!world.access_entries("prod").contains(&USER_ARN.to_owned()));
}

#[test]
fn a_new_cluster_takes_access_entries_by_default() {
    let run = World::new().converges(MODULE, creating(json!({})));
    assert_eq!(run["access_config"]["authentication_mode"], "API_AND_CONFIG_MAP");
}

#[test]
fn a_no_op_with_ids_is_one_request() {
    let world = World::new();
    let args = creating(json!({"security_groups": [SG_NODES], "version": "1.34", "tags": {"a": "b"}}));
    world.run(MODULE, &args).assert_changed();
    assert_eq!(world.unchanged(MODULE, &args).requests(), ["DescribeCluster"]);
}

#[test]
fn a_planned_creation_returns_what_the_arguments_determine() {
    let plan = World::new().check(MODULE, creating(json!({"version": "1.33", "security_groups": "nodes"})));
    let plan = plan.assert_changed();
    assert!(!plan.converged());
    assert_eq!((&plan["name"], &plan["version"]), (&json!("prod"), &json!("1.33")));
    assert_eq!(plan["resources_vpc_config"]["security_group_ids"], json!([SG_NODES]));
    for unknown in ["arn", "status", "endpoint", "certificate_authority", "created_at"] {
        assert_eq!(plan.result.get(unknown), Some(&Value::Null), "{unknown}");
    }
}

#[test]
fn group_names_are_looked_up_in_the_subnets_vpc() {
    let world = World::new();
    let elsewhere = json!({"subnets": [OTHER_SUBNET_A, OTHER_SUBNET_B], "security_groups": ["nodes"]});
    let run = world.converges(MODULE, creating(elsewhere));
    assert_eq!(run["resources_vpc_config"]["security_group_ids"], json!([OTHER_SG_NODES]));

    // `admin` is only in the first VPC, and `n*` is no pattern.
    for name in ["admin", "n*", "a&Filter.9.Name=b"] {
        let args = editing(json!({"security_groups": [name]}));
        world.check(MODULE, &args).success().assert_warning(name);
        world.run(MODULE, &args).failure("not_found").assert_msg(name).assert_no_write();
    }
}

#[test]
fn without_wait_the_creation_is_left_running() {
    let world = World::new();
    world.hold(Op::ClusterCreate);
    let args = creating(json!({"wait": false}));
    let first = world.run(MODULE, &args).assert_changed();
    assert_eq!((first.converged(), &first["status"]), (false, &json!("CREATING")));
    assert!(!world.run(MODULE, &args).assert_unchanged().converged());

    world.fail_next_with(Op::ClusterCreate, "Ec2SubnetNotFound", "the subnet is gone");
    world.settle();
    let next = world.refuses(MODULE, &args, "resource_failed");
    assert!(next.msg().ends_with("the subnet is gone"), "{next}");
}

#[test]
fn a_failed_creation_still_counts_as_a_change() {
    let world = World::new();
    world.fail_next(Op::ClusterCreate);
    assert!(world.run(MODULE, creating(json!({}))).failure("resource_failed").assert_msg("FAILED").changed());
}

#[test]
fn a_timeout_names_the_last_status() {
    let world = World::new();
    world.hold(Op::ClusterCreate);
    assert!(
        world
            .run(MODULE, creating(json!({"wait_timeout": 1})))
            .failure("timeout")
            .assert_msg("CREATING")
            .changed()
    );
    world.run(MODULE, creating(json!({"total_timeout": 2}))).failure("timeout").assert_msg("total_timeout");
}

#[test]
fn a_role_that_iam_has_not_shown_yet_is_retried_with_one_token() {
    let world = World::new();
    world.hide_role(CLUSTER_ROLE, 2);
    world.run(MODULE, creating(json!({}))).assert_changed();
    let tokens: Vec<_> =
        world.calls_to("CreateCluster").iter().map(|call| call.body["clientRequestToken"].clone()).collect();
    assert_eq!(tokens, vec![tokens[0].clone(); 3]);
}

#[test]
fn a_refusal_of_awss_ends_with_its_message_and_is_not_retried() {
    let world = World::new();
    let run = world.run(MODULE, creating(json!({"security_groups": [OTHER_SG_NODES]}))).failure("aws");
    let message = world.calls_to("CreateCluster").pop().and_then(|call| call.error_message).unwrap();
    assert!(run.msg().starts_with("EKS cluster prod: ") && run.msg().ends_with(&message), "{run}");
    assert_eq!(run["error"]["code"], "InvalidParameterException");
    assert_eq!(run["error"]["operation"], "CreateCluster");
    assert!(run["error"]["request_id"].is_string() && !run.changed(), "{run}");
    assert_eq!(run.requests(), ["DescribeCluster", "DescribeSubnets", "CreateCluster"]);

    let zone = world.run(MODULE, creating(json!({"subnets": [SUBNET_A1, SUBNET_UNSUPPORTED]})));
    zone.failure("aws").assert_msg("choose `subnets` in us-east-1a");
}

#[test]
fn what_eks_would_refuse_of_a_creation_shows_in_check_mode() {
    let world = World::new();
    for (extra, says) in [
        (json!({"version": "1.43"}), "the newest is 1.35"),
        (json!({"version": ">=1.43"}), "the newest is 1.35"),
        (json!({"version": "1.30", "support_type": "STANDARD"}), "past standard support"),
        (json!({"subnets": [SUBNET_A1, SUBNET_A2]}), "at least two zones, and are all in us-east-1a"),
        (json!({"subnets": [SUBNET_A1, OTHER_SUBNET_B]}), "one VPC"),
    ] {
        world.refuses(MODULE, creating(extra), "refused").assert_msg(says);
    }
    let early = creating(json!({"subnets": [SUBNET_A1, "subnet-0f"]}));
    world.check(MODULE, &early).assert_changed().assert_warning("subnet-0f");
    world.run(MODULE, &early).failure("aws").assert_msg("subnet-0f");
}

#[test]
fn a_minimum_gives_a_new_cluster_the_lowest_version_that_meets_it() {
    for (version, support, expected) in
        [(">=1.33", None, "1.33"), (">=1.20", None, "1.29"), (">=1.20", Some("STANDARD"), "1.32")]
    {
        let args = creating(json!({"version": version, "support_type": support}));
        assert_eq!(World::new().converges(MODULE, args)["version"], expected);
    }
}

#[test]
fn a_minimum_raises_an_older_cluster_and_leaves_a_newer_one_alone() {
    let world = with_prod(json!({"version": "1.33"}));
    assert_eq!(world.converges_as_planned(MODULE, editing(json!({"version": ">=1.34"})))["version"], "1.34");
    assert_eq!(
        world.unchanged(MODULE, editing(json!({"version": ">= 1.33"}))).requests(),
        ["DescribeCluster"]
    );
}

#[test]
fn a_lost_reply_makes_one_cluster_and_counts() {
    let world = World::new();
    world.inject(Fault::DropReply.on("CreateCluster"));
    let run = world.run(MODULE, creating(json!({}))).assert_changed();
    assert_eq!((run.operations(), run.writes()), (vec!["CreateCluster"], vec!["CreateCluster"]));
}

#[test]
fn creation_needs_a_role_and_subnets() {
    let world = World::new();
    world.refuses(MODULE, editing(json!({"subnets": SUBNETS})), "not_found").assert_msg("`role_arn`");
    // A task that only edits may follow one that creates.
    let edit = editing(json!({"logging": ["api"]}));
    world.check(MODULE, &edit).success().assert_warning("earlier task");
    world.run(MODULE, &edit).failure("not_found").assert_msg("`role_arn` and `subnets`");
}

#[test]
fn contradictions_are_refused_before_any_request() {
    let world = World::new();
    let entry = json!({"principal_arn": PLATFORM});
    let cases = [
        (json!({"public_access_cidrs": []}), "public_access_cidrs"),
        (json!({"public_access_cidrs": ""}), "public_access_cidrs"),
        (json!({"public_access_cidrs": ["203.0.113.7/24"]}), "203.0.113.7/32"),
        (json!({"endpoint_public_access": false, "endpoint_private_access": "no"}), "both be false"),
        (json!({"service_ipv4_cidr": "8.8.0.0/16"}), "service_ipv4_cidr"),
        (json!({"ip_family": "ipv6", "service_ipv4_cidr": "172.20.0.0/16"}), "ipv6"),
        (
            json!({"authentication_mode": "CONFIG_MAP", "bootstrap_cluster_creator_admin_permissions": false}),
            "CONFIG_MAP",
        ),
        (json!({"access_entries": [entry, entry]}), "twice"),
        (
            json!({"access_entries": [{"principal_arn": PLATFORM, "policies": [{"policy": VIEW, "namespaces": []}]}]}),
            "namespaces",
        ),
        (
            json!({"access_entries": [{"principal_arn": PLATFORM, "policies": [{"policy": VIEW, "namespaces": ""}]}]}),
            "namespaces",
        ),
    ];
    for (extra, named) in cases {
        world.run(MODULE, creating(extra)).failure("invalid_input").assert_msg(named);
    }
    assert!(world.calls().is_empty());
}

#[test]
fn tags_are_kept_unless_purged_and_aws_tags_always() {
    let world = with_prod(json!({"tags": {"old": "1", "karpenter.sh/discovery": "prod"}}));
    world.add_system_tag(prod(&world)["arn"].as_str().unwrap(), "aws:cloudformation:stack-name", "s");
    assert_eq!(
        world.converges_as_planned(MODULE, editing(json!({"tags": {"old": "2"}}))).operations(),
        ["TagResource"]
    );
    assert_eq!(prod(&world)["tags"]["karpenter.sh/discovery"], "prod");

    let purged =
        world.converges_as_planned(MODULE, editing(json!({"tags": {"a b": "ü"}, "purge_tags": true})));
    assert_eq!(purged.operations(), ["UntagResource", "TagResource"]);
    assert_eq!(purged["tags"], json!({"a b": "ü", "aws:cloudformation:stack-name": "s"}));
}
