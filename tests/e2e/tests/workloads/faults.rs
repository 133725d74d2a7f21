//! Every write of the three modules, under lost replies, lagging reads and kills, and behind a busy cluster.

use converge_e2e::{Fault, Op, Value, World, json, merged};

use crate::workloads::{
    ADDON, ASSOCIATION, NODEGROUP, OTHER_ROLE, addon, association, group, prod, whole_group,
};

/// Each module's tasks in the order of a resource's life, with the one write that each makes.
fn lives() -> [(&'static str, Vec<(Value, &'static str)>); 3] {
    let absent = || json!({"state": "absent"});
    [
        (
            NODEGROUP,
            vec![
                (whole_group(json!({"release_version": "1.33.0-20260101"})), "CreateNodegroup"),
                (group(json!({"scaling_config": {"desired_size": 2}})), "UpdateNodegroupConfig"),
                (group(json!({"release_version": "1.33.1-20260601"})), "UpdateNodegroupVersion"),
                (group(absent()), "DeleteNodegroup"),
            ],
        ),
        (
            ADDON,
            vec![
                (addon("vpc-cni", json!({})), "CreateAddon"),
                (addon("vpc-cni", json!({"version": "latest"})), "UpdateAddon"),
                (addon("vpc-cni", absent()), "DeleteAddon"),
            ],
        ),
        (
            ASSOCIATION,
            vec![
                (association(json!({})), "CreatePodIdentityAssociation"),
                (association(json!({"role_arn": OTHER_ROLE})), "UpdatePodIdentityAssociation"),
                (association(absent()), "DeletePodIdentityAssociation"),
            ],
        ),
    ]
}

/// Takes each module through its life with `step`, which must leave the write made exactly once.
fn through_each_write(step: impl Fn(&World, &str, &Value, &str) + Sync) {
    std::thread::scope(|scope| {
        for (module, tasks) in lives() {
            let step = &step;
            scope.spawn(move || {
                let world = prod();
                for (args, write) in tasks {
                    world.clear_calls();
                    step(&world, module, &args, write);
                    assert_eq!(world.writes(), [write]);
                    world.clear_faults();
                    world.settle();
                    world.run(module, &args).assert_unchanged();
                }
            });
        }
    });
}

#[test]
fn a_write_whose_reply_is_lost_is_made_once_and_counts() {
    through_each_write(|world, module, args, write| {
        world.inject(Fault::DropReply.on(write));
        assert_eq!(world.run(module, args).assert_changed().operations(), [write]);
    });
}

#[test]
fn a_run_that_is_killed_after_its_write_is_finished_by_the_next() {
    through_each_write(|world, module, args, write| {
        let hang = world.inject(Fault::HangAfter.on(write));
        let running = world.module(module).args(args).spawn();
        hang.wait_for_hit();
        running.kill();
        assert!(world.run(module, args).assert_unchanged().converged());
    });
}

#[test]
fn reads_that_lag_a_write_do_not_repeat_it() {
    through_each_write(|world, module, args, write| {
        let hang = world.inject(Fault::HangAfter.on(write));
        let running = world.module(module).args(args).spawn();
        hang.wait_for_hit();
        for read in [
            "DescribeNodegroup",
            "DescribeAddon",
            "ListPodIdentityAssociations",
            "DescribePodIdentityAssociation",
        ] {
            world.inject(Fault::StaleRead.on(read).times(2));
        }
        hang.release();
        assert!(running.wait().assert_changed().converged());
        assert_eq!(world.calls_to(write).len(), 1);
    });
}

#[test]
fn each_waits_for_a_cluster_that_is_being_created() {
    for (module, tasks) in lives() {
        let (world, (args, write)) = (World::new(), &tasks[0]);
        world.hold(Op::ClusterCreate);
        world.eks("POST", "/clusters", world.cluster_request("prod", json!({"version": "1.33"})));
        let args = merged(args, json!({"wait": false}));
        assert_eq!(world.check(module, &args).operations(), [*write]);
        let running = world.module(module).args(&args).spawn();
        world.wait_for_calls("DescribeCluster", 3);
        world.release(Op::ClusterCreate);
        running.wait().assert_changed();
        assert_eq!(world.calls_to(write).len(), 1);
    }
}

#[test]
fn a_denied_read_is_never_taken_for_absence() {
    for (module, tasks) in lives() {
        let world = prod();
        world.inject(Fault::error(403, "AccessDeniedException", "not allowed").on_any().always());
        world.refuses(module, &tasks.last().unwrap().0, "access_denied");
    }
}

#[test]
fn the_largest_arguments_fit_in_64_mib() {
    let world = prod();
    let pairs = |count: usize, value: &str| {
        (0..count).map(|at| (format!("{at:k>63}"), value.repeat(63))).collect::<converge_e2e::Value>()
    };
    let taints = |value: &str| {
        (0..100)
            .map(|at| json!({"key": format!("k{at}"), "value": value, "effect": "NO_EXECUTE"}))
            .collect::<Vec<_>>()
    };
    let selectors: Vec<_> =
        (0..100).map(|at| json!({"namespace": format!("n{at}"), "labels": pairs(20, "v")})).collect();
    let secrets = |value: &str| {
        (0..4_990)
            .map(|at| (format!("K{at}_TOKEN"), format!("{value}/{at:020}")))
            .collect::<converge_e2e::Value>()
    };
    world.active_fargate_profile("prod", "web", json!({}));
    world.active_nodegroup("prod", "workers", json!({"labels": pairs(500, "a")}));
    world.active_addon(
        "prod",
        "vpc-cni",
        json!({"configurationValues": json!({"env": secrets("a")}).to_string()}),
    );
    world.set_quota(converge_e2e::Quota::Selectors, 100);
    world.set_quota(converge_e2e::Quota::SelectorLabels, 20);
    let role = converge_e2e::network::POD_ROLE;
    for (module, args) in [
        (
            "fargate_profile",
            json!({"name": "web", "cluster_name": "prod", "role_arn": role, "selectors": selectors, "replace": true}),
        ),
        (
            NODEGROUP,
            whole_group(
                json!({"labels": pairs(500, "b"), "taints": taints("b")[..50], "disk_size": 40, "replace": true}),
            ),
        ),
        (ADDON, addon("vpc-cni", json!({"configuration": {"env": secrets("b")}, "version": "latest"}))),
    ] {
        let limited = world.program("sh").flag("-c").flag(r#"ulimit -d 65536 && exec "$0" "$@""#);
        limited.flag(converge_e2e::binary(module)).args(args).diff().run().assert_changed();
    }
}
