//! `replace: true` behind a stand-in, which is the default, for node groups and Fargate profiles alike.

use std::collections::BTreeSet;
use std::time::Duration;

use converge_e2e::network::*;
use converge_e2e::{Fault, Op, Quota, Value, World, json, merged, side_by_side};

use crate::workloads::{NODEGROUP, edit_group, prod, whole_group};

/// What later releases must still recognise in users' accounts.
const STAND_IN: &str = "workers-stand-in";
const TAG: &str = "converge:stand-in-for";

/// One kind of resource, whose instance `workers` a task replaces.
struct Kind {
    module: &'static str,
    path: &'static str,
    create: (&'static str, Op),
    delete: (&'static str, Op),
    quota: Quota,
    /// What the old one has and the task omits, in AWS's spelling.
    kept: Value,
    task: Value,
    /// The member that the task changes, in AWS's spelling, and its new value.
    changed: (&'static str, Value),
}

fn kinds() -> [Kind; 2] {
    let strategy = json!({"replace": true, "wait": false});
    let profile = json!({
        "name": "workers", "cluster_name": "prod", "role_arn": POD_ROLE, "selectors": [{"namespace": "shop"}],
    });
    [
        Kind {
            module: NODEGROUP,
            path: "node-groups",
            create: ("CreateNodegroup", Op::NodegroupCreate),
            delete: ("DeleteNodegroup", Op::NodegroupDelete),
            quota: Quota::Nodegroups,
            kept: json!({
                "scalingConfig": {"minSize": 5, "maxSize": 20, "desiredSize": 12}, "capacityType": "SPOT",
                "labels": {"pool": "batch"}, "taints": [{"key": "gpu", "effect": "NO_SCHEDULE"}],
                "remoteAccess": {"ec2SshKey": "ops"}, "releaseVersion": "1.33.0-20260101", "tags": {"team": "ml"},
                "updateConfig": {"maxUnavailable": 2, "updateStrategy": "MINIMAL"},
                "nodeRepairConfig": {"enabled": true}, "warmPoolConfig": {"enabled": true, "minSize": 1},
            }),
            task: merged(whole_group(json!({"disk_size": 80})), &strategy),
            changed: ("diskSize", json!(80)),
        },
        Kind {
            module: "fargate_profile",
            path: "fargate-profiles",
            create: ("CreateFargateProfile", Op::FargateCreate),
            delete: ("DeleteFargateProfile", Op::FargateDelete),
            quota: Quota::FargateProfiles,
            kept: json!({"subnets": [SUBNET_A2], "tags": {"team": "ml"}}),
            task: merged(profile, &strategy),
            changed: ("selectors", json!([{"namespace": "shop", "labels": {}}])),
        },
    ]
}

impl Kind {
    /// Operations end at once unless they are held.
    fn world(&self) -> World {
        let world = prod();
        self.seed(&world, "workers", json!({}));
        [self.create.1, self.delete.1].into_iter().for_each(|op| world.set_duration(op, Duration::ZERO));
        world
    }

    fn seed(&self, world: &World, name: &str, extra: Value) {
        match self.module {
            NODEGROUP => world.active_nodegroup("prod", name, merged(&self.kept, extra)),
            _ => world.active_fargate_profile("prod", name, merged(&self.kept, extra)),
        };
    }

    fn find(&self, world: &World, name: &str) -> Option<Value> {
        match self.module {
            NODEGROUP => world.nodegroup("prod", name),
            _ => world.fargate_profile("prod", name),
        }
    }

    fn steps(&self) -> [&'static str; 4] {
        [self.create.0, self.delete.0, self.create.0, self.delete.0]
    }

    /// Kills a run once EKS has accepted the write of this step, counting from 0.
    fn kill_after(&self, world: &World, step: usize) {
        let hang = world.inject(Fault::HangAfter.on(self.steps()[step]).nth(step / 2 + 1));
        let running = world.module(self.module).args(&self.task).spawn();
        hang.wait_for_hit();
        running.kill();
        world.clear_faults();
    }

    /// The successor has every setting, no stand-in is left, and something was ACTIVE at every moment.
    #[track_caller]
    fn assert_replaced(&self, world: &World) {
        let new = self.find(world, "workers").unwrap();
        assert_eq!((&new["status"], &new[self.changed.0]), (&json!("ACTIVE"), &self.changed.1));
        for (name, value) in self.kept.as_object().unwrap() {
            assert_eq!(&new[name], value, "{name}");
        }
        assert_eq!(self.find(world, STAND_IN), None);
        self.assert_no_gap(world);
    }

    /// Replays the simulator's record of what became ACTIVE and what was deleted.
    #[track_caller]
    fn assert_no_gap(&self, world: &World) {
        let created = world.finished().into_iter().filter(|it| it.op == self.create.1 && !it.failed);
        let deleted = world.calls_to(self.delete.0).into_iter().filter(|call| call.took_effect);
        let mut events: Vec<_> = created.map(|it| (it.ended, it.name, true)).collect();
        events.extend(deleted.map(|call| (call.started, call.target.replace("prod/", ""), false)));
        events.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut active = BTreeSet::from(["workers"]);
        for (at, name, is_active) in &events {
            if *is_active {
                active.insert(name)
            } else {
                active.remove(name.as_str())
            };
            assert!(!active.is_empty(), "nothing was ACTIVE at {at}: {events:?}");
        }
    }
}

#[test]
fn something_is_active_throughout_and_every_setting_carries_over() {
    for kind in kinds() {
        let world = prod();
        kind.seed(&world, "workers", json!({}));
        let run = world.converges_as_planned(kind.module, &kind.task);
        assert_eq!(run.writes(), kind.steps());
        assert!(run.converged() && run["status"] == "ACTIVE" && run["carried_over"].is_null(), "{run}");
        assert!(run.warnings().is_empty(), "{run}");
        kind.assert_replaced(&world);
    }
}

#[test]
fn the_stand_ins_name_and_tag_never_change() {
    for kind in kinds() {
        let world = kind.world();
        kind.kill_after(&world, 0);
        assert_eq!(kind.find(&world, STAND_IN).unwrap()["tags"], json!({"team": "ml", TAG: "workers"}));

        // As this release leaves it, when it is killed after the delete.
        let world = prod();
        kind.seed(&world, STAND_IN, json!({"tags": {"team": "ml", TAG: "workers"}}));
        assert_eq!(world.converges_as_planned(kind.module, &kind.task).writes(), kind.steps()[2..]);
        kind.assert_replaced(&world);
    }
}

#[test]
fn killed_at_any_request_the_next_run_finishes() {
    for kind in kinds() {
        let calls = kind.world().run(kind.module, &kind.task).assert_changed().calls;
        let requests = calls.iter().filter(|call| call.service != converge_e2e::Service::Kube).count();
        side_by_side(&Vec::from_iter(1..=requests), |&nth| {
            let world = kind.world();
            let hang = world.inject(Fault::HangAfter.on_any().nth(nth));
            let running = world.module(kind.module).args(&kind.task).spawn();
            hang.wait_for_hit();
            running.kill();
            world.clear_faults();
            assert!(world.run(kind.module, &kind.task).success().converged());
            assert_eq!(world.writes(), kind.steps(), "killed at request {nth}");
            kind.assert_replaced(&world);
        });
    }
}

#[test]
fn the_next_run_waits_for_the_operation_that_a_killed_one_started() {
    for kind in kinds() {
        for (step, name) in [STAND_IN, "workers", "workers", STAND_IN].into_iter().enumerate() {
            let (world, op) = (kind.world(), [kind.create.1, kind.delete.1][step % 2]);
            world.hold_named(op, name);
            kind.kill_after(&world, step);
            assert_eq!(world.check(kind.module, &kind.task).success().operations(), kind.steps()[step + 1..]);
            let mark = world.mark();
            let running = world.module(kind.module).args(&kind.task).spawn();
            let is_about_it = |call: &converge_e2e::Call| call.target == format!("prod/{name}");
            world
                .wait_until("polls", || world.calls_since(mark).into_iter().filter(is_about_it).count() >= 3);
            assert_eq!(world.writes(), kind.steps()[..=step]);
            world.release(op);
            assert!(running.wait().success().converged());
            kind.assert_replaced(&world);
        }
    }
}

#[test]
fn al2_becomes_al2023_and_can_then_follow_the_cluster() {
    let world = World::new();
    world.active_cluster_with("prod", json!({"version": "1.32"}));
    let [kind, _] = kinds();
    kind.seed(&world, "workers", json!({"amiType": "AL2_x86_64", "releaseVersion": "1.32.0-20250101"}));
    world.eks_now("POST", "/clusters/prod/updates", json!({"version": "1.33"}));
    let roll = whole_group(json!({"version": "1.33"}));
    world.refuses(NODEGROUP, &roll, "refused").assert_msg("`replace: true`");

    let task = merged(&kind.task, json!({"ami_type": "AL2023_x86_64_STANDARD"}));
    let new = world.converges_as_planned(NODEGROUP, task);
    assert_eq!(new["release_version"], world.newest_release("AL2023_x86_64_STANDARD", "1.33"));
    let kept = json!({"amiType": "AL2023_x86_64_STANDARD", "releaseVersion": new["release_version"]});
    Kind { kept: merged(&kind.kept, kept), ..kind }.assert_replaced(&world);
    world.unchanged(NODEGROUP, roll);
}

#[test]
fn a_stand_in_that_is_refused_or_fails_leaves_the_old_one_untouched() {
    for kind in kinds() {
        let world = kind.world();
        let old = kind.find(&world, "workers");
        world.fail_next_with(kind.create.1, "AccessDenied", "the role is wrong");
        let failed = world.run(kind.module, &kind.task).failure("resource_failed").assert_msg("not deleted");
        assert!(failed.msg().ends_with("the role is wrong"), "{failed}");
        assert_eq!(failed.writes(), kind.steps()[..2]);

        world.set_quota(kind.quota, 1);
        let full = world.run(kind.module, &kind.task).failure("aws").assert_msg("not deleted");
        assert!(!full.assert_msg("`replace_strategy: delete_first`").changed());
        assert_eq!((kind.find(&world, "workers"), kind.find(&world, STAND_IN)), (old, None));
    }
}

#[test]
fn once_the_old_one_is_gone_a_failure_keeps_the_stand_in() {
    for kind in kinds() {
        let world = kind.world();
        world.inject(Fault::error(400, "InvalidParameterException", "No.").on(kind.create.0).nth(2));
        let refused = world.run(kind.module, &kind.task).failure("aws").assert_msg("stays for the next run");
        assert_eq!(refused["carried_over"]["tags"], json!({"team": "ml"}));

        world.fail_next(kind.create.1);
        let failed = world.run(kind.module, &kind.task).failure("resource_failed").assert_msg(STAND_IN);
        assert_eq!(failed.writes(), [kind.create.0]);
        assert_eq!(kind.find(&world, STAND_IN).unwrap()["status"], "ACTIVE");

        assert_eq!(world.converges_as_planned(kind.module, &kind.task).writes(), kind.steps()[1..]);
        kind.assert_replaced(&world);
    }
}

#[test]
fn a_stand_in_catches_up_if_the_old_one_has_changed_since() {
    for kind in kinds() {
        let world = kind.world();
        kind.kill_after(&world, 0);
        let old = kind.find(&world, "workers").unwrap();
        let arn = old["nodegroupArn"].as_str().or(old["fargateProfileArn"].as_str()).unwrap();
        world.edit(arn, |doc| doc["tags"]["owner"] = json!("ops"));
        // The third run has only the stand-in to learn the new tag from.
        let hang = world.inject(Fault::HangAfter.on(kind.delete.0).target("prod/workers"));
        let running = world.module(kind.module).args(&kind.task).spawn();
        hang.wait_for_hit();
        running.kill();
        world.run(kind.module, &kind.task).assert_changed();
        let kept = merged(&kind.kept, json!({"tags": {"team": "ml", "owner": "ops"}}));
        Kind { kept, ..kind }.assert_replaced(&world);
    }
}

#[test]
fn neither_of_the_pair_goes_behind_fewer_nodes_than_it_has() {
    let [kind, _] = kinds();
    for (desired, writes, in_the_end) in [(12, 3, 12), (8, 4, 12), (16, 4, 16)] {
        let world = kind.world();
        kind.kill_after(&world, 0);
        edit_group(&world, |doc| doc["scalingConfig"]["desiredSize"] = json!(desired));
        let run = world.converges_as_planned(NODEGROUP, &kind.task);
        assert_eq!(
            (run.writes().len(), &run["scaling_config"]["desired_size"]),
            (writes, &json!(in_the_end))
        );
    }
}

#[test]
fn a_stand_in_that_outgrew_the_successor_after_a_kill_passes_on_its_bound() {
    let [kind, _] = kinds();
    let named = json!({"scaling_config": {"max_size": 20}});
    for (extra, max, desired) in [(json!({}), 40, 35), (named, 20, 20)] {
        let world = kind.world();
        kind.kill_after(&world, 2);
        world.edit(kind.find(&world, STAND_IN).unwrap()["nodegroupArn"].as_str().unwrap(), |doc| {
            doc["scalingConfig"] = json!({"minSize": 5, "maxSize": 40, "desiredSize": 35});
        });
        let run = world.run(NODEGROUP, merged(&kind.task, extra)).assert_changed();
        assert_eq!(run["scaling_config"], json!({"min_size": 5, "max_size": max, "desired_size": desired}));
    }
}

#[test]
fn a_run_that_another_overtakes_ends_well() {
    for kind in kinds() {
        let world = kind.world();
        let hang = world.inject(Fault::HangAfter.on(kind.create.0));
        // On another machine, so that it holds no place in the other run's line.
        let slow =
            world.module(kind.module).args(&kind.task).env("CONVERGE_LOCK_DIR", world.path("elsewhere"));
        let slow = slow.env("CONVERGE_REQUEST_TIMEOUT", "120").spawn();
        hang.wait_for_hit();
        world.run(kind.module, &kind.task).assert_changed();
        hang.release();
        assert!(slow.wait().assert_changed().converged());
        assert_eq!(world.writes(), kind.steps());
        kind.assert_replaced(&world);
    }
}

#[test]
fn the_old_one_stays_if_someone_deletes_the_stand_in_just_before() {
    for kind in kinds() {
        let world = kind.world();
        let hang = world.inject(Fault::Throttle.on(kind.delete.0).always());
        let running = world.module(kind.module).args(&kind.task).spawn();
        hang.wait_for_hit();
        world.hold(kind.create.1);
        world.eks_now("DELETE", &format!("/clusters/prod/{}/{STAND_IN}", kind.path), Value::Null);
        world.wait_for_calls(kind.create.0, 2);
        world.clear_faults();
        assert_eq!(kind.find(&world, "workers").unwrap()["status"], "ACTIVE");
        world.release(kind.create.1);
        running.wait().assert_changed();
        kind.assert_replaced(&world);
    }
}

#[test]
fn absent_removes_a_stand_in_too() {
    for kind in kinds() {
        for (step, deletes) in [(0, 2), (1, 1)] {
            let world = kind.world();
            kind.kill_after(&world, step);
            let absent = json!({"name": "workers", "cluster_name": "prod", "state": "absent", "wait": true});
            assert_eq!(world.converges_as_planned(kind.module, &absent).writes().len(), deletes);
            assert_eq!((kind.find(&world, "workers"), kind.find(&world, STAND_IN)), (None, None));
            // A node group's removal also looks for its launch template.
            let requests = if kind.module == "eks_nodegroup" { 3 } else { 2 };
            assert_eq!(world.unchanged(kind.module, &absent).calls.len(), requests);
        }
    }
}

#[test]
fn absent_deletes_nothing_if_it_may_not_look_for_a_stand_in() {
    for (kind, lookup) in kinds().into_iter().zip(["DescribeNodegroup", "DescribeFargateProfile"]) {
        let world = kind.world();
        world.inject(Fault::Deny.on(lookup).target("prod/workers-stand-in").always());
        world.refuses(kind.module, merged(&kind.task, json!({"state": "absent"})), "access_denied");
    }
}

#[test]
fn a_namesake_without_the_tag_is_never_touched() {
    for kind in kinds() {
        let world = kind.world();
        kind.seed(&world, STAND_IN, json!({"tags": {TAG: "others"}}));
        let namesake = kind.find(&world, STAND_IN);
        world.refuses(kind.module, &kind.task, "refused").assert_msg("name is taken");
        world.converges(kind.module, merged(&kind.task, json!({"state": "absent", "wait": true})));
        let plain = world.converges(kind.module, merged(&kind.task, json!({"wait": true})));
        assert_eq!((&plain["tags"], kind.find(&world, STAND_IN)), (&json!({}), namesake));
    }
}

#[test]
fn each_delete_waits_until_the_other_has_the_size_and_the_settings_of_that_moment() {
    let [kind, _] = kinds();
    let taints = json!([{"key": "new", "effect": "NO_SCHEDULE"}]);
    for (step, goes, stays) in [(1, "workers", STAND_IN), (2, STAND_IN, "workers")] {
        let world = kind.world();
        let create = world.inject(Fault::HangAfter.on(kind.create.0).nth(step));
        let delete = world.inject(Fault::Hang.on(kind.delete.0).nth(step));
        let running = world.module(NODEGROUP).args(&kind.task).spawn();
        create.wait_for_hit();
        world.edit(kind.find(&world, goes).unwrap()["nodegroupArn"].as_str().unwrap(), |doc| {
            doc["scalingConfig"] = json!({"minSize": 5, "maxSize": 40, "desiredSize": 30});
            doc["taints"] = taints.clone();
            doc["tags"]["owner"] = json!("ops");
        });
        create.release();
        let assert_caught_up = |name| {
            let group = kind.find(&world, name).unwrap();
            assert_eq!(
                [&group["scalingConfig"]["desiredSize"], &group["taints"], &group["tags"]["owner"]],
                [&json!(30), &taints, &json!("ops")]
            );
        };
        delete.wait_for_hit();
        assert_caught_up(stays);
        delete.release();
        let run = running.wait().assert_changed();
        assert!(run.converged() && run.warnings().is_empty(), "{run}");
        assert_caught_up("workers");
    }
}

#[test]
fn a_task_that_does_not_replace_that_way_still_finishes_from_a_stand_in() {
    for kind in kinds() {
        for (step, other) in
            [(1, json!({"replace": false})), (0, json!({"replace_strategy": "delete_first"}))]
        {
            let world = kind.world();
            kind.kill_after(&world, step);
            let run = world.converges_as_planned(kind.module, merged(&kind.task, other));
            assert_eq!(run.writes(), kind.steps()[step + 1..]);
            kind.assert_replaced(&world);
        }
    }
}

#[test]
fn a_role_that_may_not_be_passed_costs_nothing() {
    for kind in kinds() {
        let world = kind.world();
        let old = kind.find(&world, "workers");
        world.inject(Fault::Deny.on(kind.create.0).always());
        assert!(!world.run(kind.module, &kind.task).failure("access_denied").changed());
        assert_eq!(kind.find(&world, "workers"), old);
    }
}

#[test]
fn a_failed_one_with_the_longest_name_is_replaced() {
    for kind in kinds() {
        let (world, name) = (prod(), "n".repeat(63));
        world.fail_next(kind.create.1);
        kind.seed(&world, &name, json!({}));
        let run = world.converges_as_planned(kind.module, merged(&kind.task, json!({"name": name})));
        assert_eq!((run.writes(), &run["status"]), (kind.steps().to_vec(), &json!("ACTIVE")));
    }
}
