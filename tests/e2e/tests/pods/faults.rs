//! Calls to Kubernetes that fail in the middle of a drain. The simulator's own endpoint answers.

use converge_e2e::kube::objects;
use converge_e2e::{Fault, Service, json, side_by_side};

use super::*;

/// The groups `blue` and `green`, and the one pod on `blue`. Its controller makes no other.
fn blue_with_a_pod() -> (World, Value) {
    let world = prod();
    add_group(&world, "blue", 1, json!({}));
    add_group(&world, "green", 1, json!({}));
    let kube = world.kube("prod");
    let mut pod = objects::pod("shop/step", kube.nodes_of("blue")[0]["metadata"]["name"].as_str().unwrap());
    pod["metadata"]["ownerReferences"] =
        json!([{"kind": "Workflow", "name": "w", "uid": "1", "controller": true}]);
    let pod = kube.create(pod);
    (world, pod)
}

fn calls_inside(run: &Outcome) -> impl Iterator<Item = (usize, bool)> {
    // No fault strikes a review.
    let calls =
        run.calls.iter().filter(|call| call.service == Service::Kube && !call.operation.ends_with("reviews"));
    (1..).zip(calls.map(|call| call.is_write))
}

fn was_evicted_first(run: &Outcome) -> bool {
    let writes = run.writes();
    writes.contains(&"EvictPod") && writes.last() == Some(&"DeleteNodegroup")
}

#[test]
fn a_drain_outlasts_a_fault_in_any_call_and_deletes_nothing_once_it_is_shut_out() {
    let task = remove_blue(json!({}));
    let undisturbed = blue_with_a_pod().0.run(NODEGROUP, &task).success();
    let passing = [Fault::Throttle, Fault::ServerError, Fault::Drop, Fault::ProxyHtml(502)];
    let (mut cases, mut has_begun) = (Vec::new(), false);
    for (nth, is_write) in calls_inside(&undisturbed) {
        cases.push((nth, passing[nth % passing.len()].clone()));
        if is_write {
            cases.extend([(nth, Fault::ServerErrorAfter), (nth, Fault::DropReply)]);
        }
        has_begun |= is_write;
        cases.extend(has_begun.then_some((nth, Fault::Deny)));
    }
    assert!(was_evicted_first(&undisturbed) && cases.len() > 20);

    side_by_side(&cases, |(nth, fault)| {
        let (world, pod) = blue_with_a_pod();
        let rule = fault.clone().on_kube().nth(*nth);
        world.inject(if *fault == Fault::Deny { rule.always() } else { rule });
        let run = world.run(NODEGROUP, &task);
        let kube = world.kube("prod");
        if *fault != Fault::Deny {
            assert!(!run.failed() && was_evicted_first(&run), "{fault:?} at {nth}: {run}");
            assert!(kube.reread(&pod).is_none());
            return;
        }
        assert!(run.failed() && !run.requests().contains(&"DeleteNodegroup"), "at {nth}: {run}");
        world.refuses(NODEGROUP, &task, "refused");
        world.clear_faults();
        world.run(NODEGROUP, json!({"name": "blue", "cluster_name": "prod"})).assert_changed();
        assert!(cordoned(&kube).is_empty());
        assert_no_marks(&world, &kube, &[]);
    });
}

#[test]
fn a_caller_who_may_not_list_pools_or_volumes_still_drains() {
    let (world, _) = blue_with_a_pod();
    for operation in ["ListNodePools", "ListPersistentVolumes"] {
        world.inject(Fault::Deny.on(operation).always());
    }
    let run = world.run(NODEGROUP, remove_blue(json!({}))).success();
    assert!(was_evicted_first(&run) && run.calls.iter().any(|call| call.fault.is_some()), "{run}");
}

#[test]
fn a_group_is_not_taken_for_the_last_while_the_others_cannot_be_listed() {
    let (world, _) = blue_with_a_pod();
    world.inject(Fault::Deny.on("ListNodegroups").always());
    world.refuses(NODEGROUP, remove_blue(json!({})), "access_denied");
}
