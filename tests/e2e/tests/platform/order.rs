//! One plan first, and then a graph.

use converge_e2e::network::{SUBNET_A1, SUBNET_PUBLIC};
use converge_e2e::{Fault, Op, Signal, Value, json, merged};

use super::{MODULE, OPS, applies, document, place, world};

#[test]
fn every_refusal_is_named_with_its_path_and_nothing_is_written() {
    let world = world();
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    world.active_nodegroup("prod", "web", json!({}));
    let wrong = document(json!({
        "cluster": {"ip_family": "ipv6"},
        "nodegroups": [{"name": "fine"}, {"name": "web", "disk_size": 99}],
        "addons": [{"name": "no-such-thing"}],
        "state_bucket": {"name": "acme-state"},
    }));
    let refused = world.refuses(MODULE, wrong, "immutable");
    for path in ["3 problems", "`cluster.ip_family`", "`nodegroups[1].disk_size`", "`addons[0]`"] {
        assert!(refused.msg().contains(path), "{path}\n{refused}");
    }

    for (extra, path) in [
        (json!({"nodegroups": [{"name": "a"}, {"name": "a"}]}), "`nodegroups[1]`"),
        (json!({"nodegroups": [{"name": "a", "wait": true}]}), "`nodegroups[0].wait`"),
        (json!({"cluster": {"access_entries": []}}), "`cluster.access_entries`"),
        (json!({"addons": [{"name": "a", "region": "eu-west-1"}]}), "`addons[0].region`"),
        (json!({"unmanaged": ["adot"]}), "`unmanaged[0]`"),
    ] {
        let run = world.run(MODULE, document(extra)).failure("invalid_input").assert_msg(path);
        assert!(run.calls.is_empty(), "{run}");
    }

    // What goes into a new cluster is checked against the cluster that is planned.
    let unfit = json!({
        "name": "new",
        "fargate_profiles": [{"name": "a", "subnets": [SUBNET_PUBLIC], "selectors": [{"namespace": "a"}]}],
        "addons": [{"name": "aws-ebs-csi-driver", "version": "v1.35.0-eksbuild.1"}],
    });
    world
        .refuses(MODULE, document(unfit), "not_found")
        .assert_msg("`addons[0]")
        .assert_msg("`fargate_profiles[0].subnets`");
    // No part makes a subnet, so a real run does not start on a cluster whose group could never be made.
    let lost =
        json!({"name": "new", "nodegroups": [{"name": "web", "subnets": [SUBNET_A1, "subnet-0dead"]}]});
    world.check(MODULE, document(lost.clone())).assert_warning("subnet-0dead");
    world
        .run(MODULE, document(lost))
        .assert_no_write()
        .assert_msg("`nodegroups[0]")
        .assert_msg("subnet-0dead");
}

fn statuses<'a>(parts: &'a Value, names: &[&str]) -> Vec<&'a str> {
    let status = |name: &&str| {
        parts.as_array().unwrap().iter().find(|it| it["name"] == *name).unwrap()["status"].as_str()
    };
    names.iter().map(|name| status(name).unwrap()).collect()
}

#[test]
fn a_part_waits_only_for_what_it_needs_and_a_failure_stops_only_its_dependents() {
    let world = world();
    let document = document(json!({
        "nodegroups": [{"name": "web"}],
        "fargate_profiles": [{"name": "jobs", "selectors": [{"namespace": "jobs"}]}],
        "access_entries": [{"principal_arn": OPS}],
        "state_bucket": {"name": "acme-state"},
        "replace": true,
    }));
    let names = ["cluster", "nodegroups/web", "addons/coredns", "fargate_profiles/jobs", "state_bucket"];
    world.hold(Op::ClusterCreate);
    let mut running = world.module(MODULE).args(&document).spawn();
    world.wait_for_calls("CreateCluster", 1);
    world.wait_for_calls("PutBucketVersioning", 1);
    running.signal(Signal::INT);
    let stopped = running.wait().failure("interrupted");
    assert_eq!(
        statuses(&stopped["parts"], &names[..4]),
        ["running", "not_started", "not_started", "not_started"]
    );

    world.release(Op::ClusterCreate);
    world.fail_next(Op::NodegroupCreate);
    let failed = world.run(MODULE, &document).failure("resource_failed").assert_msg("`nodegroups[0]`");
    assert_eq!(statuses(&failed["parts"], &names), ["done", "failed", "not_started", "done", "done"]);
    assert!(failed.changed() && world.access_entry("prod", OPS).is_some());
    assert!(applies(&world, &document).converged() && world.addon("prod", "coredns").is_some());
}

#[test]
fn the_endpoint_is_narrowed_last() {
    let world = world();
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    world.active_nodegroup("prod", "old", json!({}));
    let closed = json!({"endpoint_public_access": false, "endpoint_private_access": true});
    let run = applies(
        &world,
        &document(json!({"cluster": closed, "nodegroups": [{"name": "new"}], "prune": true})),
    );
    let opened = place(&run, "UpdateClusterConfig", r#""endpointPrivateAccess":true"#);
    let narrowed = place(&run, "UpdateClusterConfig", r#""endpointPublicAccess":false"#);
    assert!(
        opened < place(&run, "CreateNodegroup", "new") && place(&run, "DeleteNodegroup", "old") < narrowed
    );
    assert_eq!(run["cluster"]["resources_vpc_config"]["endpoint_public_access"], false);
}

#[test]
fn a_no_op_describes_the_cluster_once_and_a_large_run_outlasts_a_rate_limit() {
    let world = world();
    let entries: Vec<Value> = (0..12).map(|it| json!({"principal_arn": format!("{OPS}-{it}")})).collect();
    let small = document(json!({"nodegroups": [{"name": "web"}], "access_entries": entries[..1]}));
    world.run(MODULE, &small).success();
    let idle = world.run(MODULE, &small).assert_unchanged();
    for operation in ["DescribeCluster", "DescribeNodegroup"] {
        assert_eq!(idle.requests().iter().filter(|it| **it == operation).count(), 1, "{idle}");
    }
    world.set_rate_limit(100.0, 5);
    let run = world.run(MODULE, merged(small, json!({"access_entries": entries}))).assert_changed();
    assert!(run.calls.iter().any(|call| call.status == Some(429)), "{run}");
}

#[test]
fn a_failed_part_returns_what_was_to_carry_over() {
    let world = world();
    world.active_cluster_with("prod", json!({"version": "1.33"}));
    world.active_fargate_profile("prod", "jobs", json!({"tags": {"team": "batch"}}));
    world.inject(Fault::Deny.on("CreateFargateProfile").always());
    let profile =
        json!({"name": "jobs", "selectors": [{"namespace": "other"}], "replace_strategy": "delete_first"});
    let run = world
        .run(MODULE, document(json!({"fargate_profiles": [profile], "replace": true})))
        .failure("access_denied");
    let part =
        run["parts"].as_array().unwrap().iter().find(|it| it["name"] == "fargate_profiles/jobs").unwrap();
    assert_eq!(
        (&part["status"], &part["carried_over"]["tags"]),
        (&json!("failed"), &json!({"team": "batch"})),
        "{run}"
    );
}
