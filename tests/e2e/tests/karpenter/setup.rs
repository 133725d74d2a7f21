//! Setting Karpenter up, and what stops that before any write.

use std::time::Duration;

use converge_e2e::{Fault, Op};

use super::*;

#[test]
fn all_is_made_and_stored_in_its_exact_form() {
    let world = prod();
    let args =
        task(json!({"subnets": SUBNETS, "security_groups": ["cluster", SG_NODES], "tags": {"team": "a"}}));
    let made = world.converges_as_planned(MODULE, &args).assert_warning("add-on eks-pod-identity-agent");

    assert_eq!(
        [&made["node_role"], &made["controller_role_arn"], &made["queue_name"], &made["namespace"]],
        [&json!(NODES), &json!(role_arn(CONTROLLER)), &json!(QUEUE), &json!("kube-system")]
    );
    let values = json!({
        "settings": {"clusterName": "prod", "interruptionQueue": QUEUE}, "serviceAccount": {"name": "karpenter"},
    });
    assert_eq!(made["helm_values"], values);

    let (tags, controller) = (json!({OWNER: PROD, "team": "a"}), world.role(CONTROLLER).unwrap());
    let record = json!({"converge:karpenter-namespace": "kube-system", "converge:karpenter-service-account": "karpenter"});
    assert_eq!(controller["tags"], merged(&tags, record));
    let policy: Value = serde_json::from_str(controller["inline"]["karpenter"].as_str().unwrap()).unwrap();
    let pass =
        policy["Statement"].as_array().unwrap().iter().find(|it| it["Sid"] == "PassTheNodeRole").unwrap();
    assert_eq!(pass["Resource"], role_arn(NODES));
    let association = &world.pod_identity_associations("prod")[0];
    assert_eq!((&association["roleArn"], &association["tags"]), (&controller["arn"], &tags));
    let (nodes, entry) = (world.role(NODES).unwrap(), world.access_entry("prod", &role_arn(NODES)).unwrap());
    assert_eq!((nodes["attached"].as_array().unwrap().len(), &nodes["tags"]), (4, &tags));
    assert_eq!((&entry["type"], &entry["tags"]), (&json!("EC2_LINUX"), &tags));
    assert!(world.role(SPOT_ROLE).is_some());

    let (queue, mut events) = (queue(&world), Vec::new());
    assert_eq!((&queue["attributes"]["MessageRetentionPeriod"], &queue["tags"]), (&json!("300"), &tags));
    let policy: Value = serde_json::from_str(queue["attributes"]["Policy"].as_str().unwrap()).unwrap();
    assert_eq!(
        [0, 1].map(|n| &policy["Statement"][n]["Sid"]),
        ["ConvergeKarpenterRules", "ConvergeKarpenterOnlyTls"]
    );
    for name in RULES {
        let rule = rule(&world, name);
        assert_eq!(
            (&rule["targets"]["karpenter-queue"]["Arn"], &rule["tags"]),
            (&queue["attributes"]["QueueArn"], &tags)
        );
        assert!(policy["Statement"][0]["Condition"]["ArnEquals"]["aws:SourceArn"].to_string().contains(name));
        let pattern: Value = serde_json::from_str(rule["pattern"].as_str().unwrap()).unwrap();
        events.push(format!("{} {}", pattern["source"][0], pattern["detail-type"][0]).replace('"', ""));
    }
    let expected = [
        "aws.ec2 EC2 Capacity Reservation Instance Interruption Warning",
        "aws.health AWS Health Event",
        "aws.ec2 EC2 Instance Rebalance Recommendation",
        "aws.ec2 EC2 Spot Instance Interruption Warning",
        "aws.ec2 EC2 Instance State-change Notification",
    ];
    assert_eq!(events, expected);
    let group = world.cluster("prod").unwrap()["resourcesVpcConfig"]["clusterSecurityGroupId"].clone();
    for id in [SUBNET_A1, SUBNET_B1, SG_NODES, group.as_str().unwrap()] {
        let tags = tags_of(&world, id);
        assert_eq!([&tags[DISCOVERY], &tags[OWNER]], ["prod", PROD], "{id}");
    }
    world.converges_as_planned(MODULE, absent());
}

#[test]
fn the_longest_name_works_in_govcloud_with_irsa_and_a_namesake_elsewhere_shares_nothing() {
    let name = "x".repeat(100);
    let args = json!({"cluster_name": name, "identity": "irsa", "namespace": "karpenter"});
    let world = empty().moved_to("us-gov-west-1");
    world.active_cluster(&name);
    let west = world.converges_as_planned(MODULE, &args);
    let role = west["controller_role_arn"].as_str().unwrap();
    assert_eq!(
        west["helm_values"]["serviceAccount"]["annotations"],
        json!({"eks.amazonaws.com/role-arn": role})
    );
    let trust = world.role(role.rsplit('/').next().unwrap()).unwrap()["trust"].to_string();
    assert!(
        trust.contains("system:serviceaccount:karpenter:karpenter") && role.starts_with("arn:aws-us-gov:")
    );

    let world = world.moved_to("us-gov-east-1");
    world.active_cluster(&name);
    assert_ne!(world.run(MODULE, &args).assert_changed()["node_role"], west["node_role"]);
    world.run(MODULE, json!({"cluster_name": name, "state": "absent"})).assert_changed();
    world.moved_to("us-gov-west-1").run(MODULE, &args).assert_unchanged();
}

#[test]
fn a_plan_needs_no_cluster_and_a_run_waits_for_one_that_is_being_created() {
    let (world, args) = (empty(), task(json!({"subnets": [SUBNET_A1], "security_groups": ["cluster"]})));
    let plan = world.check(MODULE, &args).assert_changed().assert_warning("cluster prod does not exist");
    assert_eq!(plan["controller_role_arn"], role_arn(CONTROLLER));
    world.run(MODULE, &args).failure("not_found").assert_no_write();

    world.hold(Op::ClusterCreate);
    world.eks("POST", "/clusters", world.cluster_request("prod", json!({})));
    let running = world.module(MODULE).args(&args).spawn();
    world.wait_for_calls("PutTargets", 5);
    world.release(Op::ClusterCreate);
    assert_eq!(sorted(&running.wait().assert_changed()), sorted(&plan));
}

#[test]
fn every_obstacle_is_named_before_the_first_write() {
    let world = prod();
    tag_for(&world, SUBNET_B1, "staging");
    world.json(Service::Sqs, "CreateQueue", json!({"QueueName": QUEUE}));
    world.json(Service::Events, "PutRule", json!({"Name": RULES[0], "EventPattern": r#"{"source": ["a"]}"#}));
    role_for(&world, CONTROLLER, "pods.eks.amazonaws.com");
    let theirs = json!({"namespace": "kube-system", "serviceAccount": "karpenter", "roleArn": POD_ROLE});
    world.eks_now("POST", "/clusters/prod/pod-identity-associations", theirs);
    let lambda = role_for(&world, "functions", "lambda.amazonaws.com");
    world.add_access_entry("prod", &lambda, &[], json!({}));
    let run = world.refuses(MODULE, task(json!({"subnets": SUBNETS, "node_role": "functions"})), "refused");
    let reasons =
        ["7 problems", "staging", QUEUE, RULES[0], CONTROLLER, POD_ROLE, "not trust EC2", "type STANDARD"];
    reasons.into_iter().fold(run, Outcome::assert_msg);
    // None of it is ours, so an instance is no reason to refuse either.
    launch(&world, "prod");
    assert_eq!(world.unchanged(MODULE, absent()).warnings().len(), 3);

    let world = prod();
    for missing in [
        json!({"node_role": "nobody"}),
        json!({"subnets": [OTHER_SUBNET_A]}),
        json!({"security_groups": ["*"]}),
    ] {
        world.run(MODULE, task(missing)).failure("not_found").assert_no_write();
    }
    for bad in [json!({"tags": {"a": "<b>"}}), json!({"namespace": "*"})] {
        world.refuses(MODULE, task(bad), "invalid_input");
    }
    world.check(MODULE, task(json!({"tags": {OWNER: "x"}}))).assert_warning("converge: are ignored");
    world.active_cluster_with("old", json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    world.refuses(MODULE, json!({"cluster_name": "old"}), "refused").assert_msg("CONFIG_MAP");
}

#[test]
fn lag_and_failed_entries_are_ridden_out_or_reported() {
    let world = prod();
    for op in [Op::QueueUnseen, Op::RuleUnseen, Op::RoleLag, Op::QueueLingers] {
        world.set_duration(op, Duration::from_millis(100));
    }
    let failed = |code: &str| {
        let entries = json!([{"TargetId": "karpenter-queue", "ErrorCode": code, "ErrorMessage": "no"}]);
        Fault::Body(json!({"FailedEntryCount": 1, "FailedEntries": entries}).to_string()).on("PutTargets")
    };
    world.inject(failed("ConcurrentModificationException").target(RULES[0]));
    world.inject(failed("AccessDeniedForTarget").target(RULES[1]));
    world.run(MODULE, task(json!({}))).failure("aws").assert_msg("AccessDeniedForTarget");
    assert_eq!(world.run(MODULE, task(json!({}))).success().operations(), ["PutTargets"]);

    world.hold(Op::QueueNameTaken);
    world.run(MODULE, absent()).assert_changed();
    let running = world.module(MODULE).args(task(json!({}))).spawn();
    world.wait_for_calls("CreateQueue", world.calls_to("CreateQueue").len().max(2) + 1);
    world.release(Op::QueueNameTaken);
    assert!(running.wait().assert_changed().converged());
}

#[test]
fn the_nodes_of_an_ipv6_cluster_may_assign_its_addresses() {
    let world = empty();
    world.active_cluster_with("prod", json!({"kubernetesNetworkConfig": {"ipFamily": "ipv6"}}));
    world.converges_as_planned(MODULE, task(json!({})));
    // A purge of the role's tags spares the one that says whose it is.
    let retag = json!({"name": NODES, "purpose": "node", "tags": {}, "purge_tags": true});
    world.unchanged("eks_iam_role", retag);
    let policy = world.role(NODES).unwrap()["inline"]["ConvergeVpcCniIpv6"].take();
    assert!(policy.as_str().unwrap().contains("ec2:AssignIpv6Addresses"), "{policy}");
}
