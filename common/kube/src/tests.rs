//! Table tests of the planners.

use std::collections::HashMap;

use converge_common::{Result, Step};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::drain::{self, Drain, Group, Shape};
use crate::fargate::{Goal, Handover, Selector};
use crate::model::{Budget, GROUP_LABEL, Job, PROFILE_LABEL, Shared, Volume, Workload};
use crate::steps::Edit;
use crate::{Awaited, PodPlan, Type, View};

/// 2026-01-01T00:00:00Z.
const NOW: i64 = 1_767_225_600;

/// `base` with a merge patch.
fn edited(mut base: Value, patch: &Value) -> Value {
    for (key, value) in patch.as_object().unwrap() {
        base[key] = if value.is_object() && base[key].is_object() {
            edited(base[key].take(), value)
        } else {
            value.clone()
        };
    }
    base
}

fn parse<T: DeserializeOwned>(base: Value, patch: &Value) -> T {
    serde_json::from_value(edited(base, patch)).unwrap()
}

fn node(group: &str, patch: &Value) -> crate::model::Node {
    let status = json!({"allocatable": {"cpu": "2", "pods": "20"}, "conditions": [{"type": "Ready", "status": "True"}]});
    let labels = json!({GROUP_LABEL: group, "topology.kubernetes.io/zone": "a"});
    parse(
        json!({"metadata": {"name": group, "resourceVersion": "7", "labels": labels}, "status": status}),
        patch,
    )
}

/// The groups `old` and `new` with a node each, and these many Ready pods of `web` on the old one.
fn view(replicas: usize, patch: &Value) -> View {
    let mut shared = Shared::default();
    let pod = |number| {
        let owner = json!({"kind": "ReplicaSet", "name": "web-1a", "uid": "set", "controller": true});
        let labels = json!({"app": "web", "pod-template-hash": "1a"});
        let name = format!("web-{number}");
        let pod = json!({
            "metadata": {"namespace": "shop", "name": name, "uid": name, "labels": labels, "ownerReferences": [owner]},
            "spec": {"nodeName": "old"},
            "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
        });
        shared.keep(parse(pod, patch))
    };
    let nodes = vec![node("old", &json!({})), node("new", &json!({}))];
    View { now: NOW, nodes, pods: (0..replicas).filter_map(pod).collect(), ..View::default() }
}

fn budget(expected: u32, desired: u32) -> Budget {
    let status = json!({
        "expectedPods": expected, "currentHealthy": expected, "desiredHealthy": desired,
        "disruptionsAllowed": expected - desired,
    });
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}});
    parse(
        json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": spec, "status": status}),
        &json!({}),
    )
}

fn drain(view: &View, most_new_nodes: u32) -> Result<PodPlan> {
    let shape = Shape { max_size: most_new_nodes, ..Shape::default() };
    let groups = [Group { name: "new".into(), shape, zones: ["a".into()].into(), ..Group::default() }];
    Drain {
        group: "old",
        names_nodes: true,
        groups: &groups,
        force: false,
        remedy: "",
        wait_timeout: None,
        done: &[],
    }
    .plan(view)
}

/// How many pods the first round evicts, or the refusal.
fn first_round(view: &View, most_new_nodes: u32) -> String {
    match drain(view, most_new_nodes).map(|mut plan| plan.steps.pop()) {
        Ok(Some(Step::Wait(wait))) => {
            let Awaited::Drain(evictions) = wait.pending else { panic!("it waits for no drain") };
            format!("evicts {}", evictions.round(view, &HashMap::new()).unwrap().evict.len())
        }
        Ok(_) => "evicts none".to_owned(),
        Err(error) => error.to_string(),
    }
}

fn patches(plan: &PodPlan) -> Vec<Value> {
    let patch = |change: &crate::Change| match &change.edit {
        Edit::Patch(patch) => patch.clone(),
        Edit::Delete(_) => Value::Null,
    };
    plan.writes().map(patch).collect()
}

#[test]
fn pods_go_as_fast_as_is_safe_or_not_at_all() {
    let large = json!({"spec": {"containers": [{"resources": {"requests": {"cpu": "500m"}}}]}});
    let avoids = json!({"matchExpressions": [{"key": GROUP_LABEL, "operator": "NotIn", "values": ["new"]}]});
    let avoids = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [avoids]}});
    let owned_by =
        |kind| json!({"metadata": {"ownerReferences": [{"kind": kind, "uid": "a", "controller": true}]}});
    for (patch, budgets, most_new_nodes, expected) in [
        (json!({}), vec![], 1, "evicts 2"),
        (json!({}), vec![budget(8, 7)], 1, "evicts 1"),
        (json!({}), vec![budget(8, 3)], 1, "evicts 5"),
        (json!({}), vec![budget(8, 8)], 1, "budget shop/web can never be met"),
        (json!({}), vec![budget(8, 3), budget(8, 3)], 1, "several budgets"),
        (json!({"status": {"conditions": []}}), vec![], 1, "evicts 8"),
        (json!({"status": {"phase": "Succeeded"}}), vec![], 1, "evicts none"),
        (owned_by("DaemonSet"), vec![], 1, "evicts none"),
        (owned_by("Job"), vec![], 1, "evicts 8"),
        (json!({"metadata": {"ownerReferences": []}}), vec![], 1, "nothing would start it again"),
        (large.clone(), vec![], 1, "too little cpu"),
        (large, vec![budget(8, 3)], 2, "evicts 1"),
        (
            json!({"spec": {"nodeSelector": {GROUP_LABEL: "old"}}}),
            vec![],
            2,
            "it selects eks.amazonaws.com/nodegroup=old",
        ),
        (json!({"spec": {"affinity": {"nodeAffinity": avoids}}}), vec![], 2, "its node affinity asks for"),
    ] {
        let view = View { budgets: budgets.into_iter().collect(), ..view(8, &patch) };
        let outcome = first_round(&view, most_new_nodes);
        assert!(outcome.contains(expected), "{patch}: {outcome}");
    }
}

#[test]
fn a_pod_needs_a_node_that_its_volume_and_its_tolerations_allow() {
    let claims = json!({"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}});
    for (zone, taints, expected) in [
        ("a", json!([]), "evicts 1"),
        ("b", json!([]), "the volume of its claim data needs topology.kubernetes.io/zone In (b)"),
        ("a", json!([{"key": "gpu", "effect": "NoSchedule"}]), "it does not tolerate the taint gpu"),
        ("a", json!([{"key": "gpu", "effect": "PreferNoSchedule"}]), "evicts 1"),
    ] {
        let term = json!({"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zone]}]});
        let spec = json!({
            "claimRef": {"namespace": "shop", "name": "data"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        });
        let mut view = view(1, &claims);
        view.volumes.extend(parse::<Volume>(json!({"spec": spec}), &json!({})).reach());
        view.nodes[1] = node("new", &json!({"spec": {"taints": taints}}));
        let outcome = first_round(&view, 1);
        assert!(outcome.contains(expected), "{outcome}");
    }
}

#[test]
fn a_jobs_pod_goes_only_if_it_will_run_again() {
    let owner = |kind| json!({"ownerReferences": [{"kind": kind, "uid": "job", "controller": true}]});
    let ignore = json!({"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]});
    for (job, expected) in [
        (json!({}), "evicts 2"),
        (json!({"status": {"failed": 1}}), "an eviction fails it"),
        (json!({"spec": {"backoffLimit": 0}}), "an eviction fails it"),
        (json!({"spec": {"backoffLimit": 0, "podFailurePolicy": ignore}}), "evicts 2"),
        (json!({"spec": {"backoffLimit": 0}, "metadata": owner("CronJob")}), "evicts 2"),
    ] {
        let mut view = view(2, &json!({"metadata": owner("Job")}));
        view.jobs.extend(
            parse::<Job>(json!({"metadata": {"uid": "job"}, "spec": {"backoffLimit": 2}}), &job).retries(),
        );
        let outcome = first_round(&view, 1);
        assert!(outcome.contains(expected), "{job}: {outcome}");
    }
}

#[test]
fn a_group_that_can_grow_is_judged_by_the_node_that_it_has() {
    let instance_type = "node.kubernetes.io/instance-type";
    for (key, new_value, expected) in [
        ("kubernetes.io/arch", json!({"kubernetes.io/arch": "b"}), "it selects kubernetes.io/arch=a"),
        ("from-user-data", json!({}), "it selects from-user-data=a"),
        (instance_type, json!({instance_type: "b"}), "evicts 1"),
    ] {
        let mut view = view(8, &json!({"spec": {"nodeSelector": {key: "a"}}}));
        let labelled = |group, labels| node(group, &json!({"metadata": {"labels": labels}}));
        view.nodes = vec![labelled("old", json!({key: "a"})), labelled("new", new_value)];
        let outcome = first_round(&view, 5);
        assert!(outcome.contains(expected), "{key}: {outcome}");
    }
}

#[test]
fn the_pod_that_goes_first_is_one_of_several_replicas() {
    let large = json!({"spec": {"containers": [{"resources": {"requests": {"cpu": "3"}}}]}});
    let other = |kind, uid| {
        let owner = json!({"kind": kind, "uid": uid, "controller": true});
        view(
            1,
            &edited(
                large.clone(),
                &json!({"metadata": {"name": uid, "uid": uid, "ownerReferences": [owner]}}),
            ),
        )
        .pods
    };
    let pods = [other("Job", "job"), other("StatefulSet", "single"), view(2, &large).pods].concat();
    let view = View { pods, ..view(0, &large) };
    let Some(Step::Wait(wait)) = drain(&view, 5).unwrap().steps.pop() else { panic!("it does not wait") };
    let Awaited::Drain(evictions) = wait.pending else { panic!("it waits for no drain") };
    let first = evictions.round(&view, &HashMap::new()).unwrap().evict;
    assert_eq!(first.iter().map(|pod| pod.name.as_str()).collect::<Vec<_>>(), ["web-0"]);
}

#[test]
fn a_node_that_somebody_uncordons_during_the_drain_is_cordoned_again() {
    let mut view = view(1, &json!({}));
    let first = drain(&view, 1).unwrap();
    let done: Vec<_> = first.writes().collect();
    let again = Drain {
        group: "old",
        names_nodes: true,
        groups: &[],
        force: false,
        remedy: "",
        wait_timeout: None,
        done: &done,
    };
    for (is_cordoned, writes) in [(true, 0), (false, 1)] {
        let cordon = &patches(&first)[0];
        view.nodes[0] =
            node("old", &edited(cordon.clone(), &json!({"spec": {"unschedulable": is_cordoned}})));
        assert_eq!(again.plan(&view).unwrap().writes().count(), writes);
    }
}

/// Later releases must undo the cordons that this one leaves.
#[test]
fn the_marks_of_a_drain_never_change_and_a_persons_cordon_stays() {
    let lease = json!({"converge/draining-until": "2026-01-01T00:01:00Z"});
    let ours = edited(lease.clone(), &json!({"converge/cordoned": "true"}));
    let cleared = json!({"converge/cordoned": null, "converge/draining-until": null});
    for (is_cordoned, marks, cordon, uncordon) in [
        (false, ours, json!({"spec": {"unschedulable": true}}), json!({"spec": {"unschedulable": null}})),
        (true, lease, json!({}), json!({})),
    ] {
        let with = |marks: &Value| json!({"metadata": {"resourceVersion": "7", "annotations": marks}});
        let mut view = view(1, &json!({}));
        view.nodes[0] = node("old", &json!({"spec": {"unschedulable": is_cordoned}}));
        assert_eq!(patches(&drain(&view, 1).unwrap()), [edited(with(&marks), &cordon)]);
        assert!(drain::undo(&view, "old").steps.is_empty());

        view.nodes[0] =
            node("old", &json!({"metadata": {"annotations": marks}, "spec": {"unschedulable": true}}));
        assert_eq!(patches(&drain::undo(&view, "old")), [edited(with(&cleared), &uncordon)]);
        assert_eq!(drain::under_way(&view), Some("old"));
        view.now += 61;
        assert_eq!(drain::under_way(&view), None);
    }
}

/// Four pods of `web` on the profile `on`, handed over towards `goal`.
fn handover(
    on: &str,
    goal: Goal<'_>,
    deployment: &Value,
    budgets: Vec<Budget>,
    namespace: &str,
) -> Result<PodPlan> {
    let base = json!({
        "metadata": {"namespace": "shop", "name": "web", "resourceVersion": "7"},
        "spec": {
            "replicas": 4, "template": {"metadata": {"labels": {"app": "web"}}},
            "strategy": {"rollingUpdate": {"maxUnavailable": "25%", "maxSurge": "25%"}},
        },
    });
    let view = View {
        workloads: vec![Workload::new(Type::DEPLOYMENT, parse(base, deployment))],
        budgets: budgets.into_iter().collect(),
        ..view(4, &json!({"metadata": {"labels": {PROFILE_LABEL: on}}}))
    };
    let selectors = &[Selector { namespace: namespace.into(), labels: Default::default() }];
    Handover {
        profile: "fg",
        stand_in: "fg-stand-in",
        from: Some(on),
        goal,
        selectors,
        force: false,
        done: &[],
    }
    .plan(&view)
}

#[test]
fn a_workload_is_rolled_only_if_that_keeps_it_up() {
    let strategy = |strategy| json!({"spec": {"strategy": strategy}});
    for (deployment, budgets, namespace, expected) in [
        (json!({}), vec![budget(4, 3)], "sh*", "PinWorkload"),
        (json!({}), vec![], "other", "the new selectors miss it"),
        (
            json!({}),
            vec![budget(4, 4)],
            "shop",
            "takes down 1 of its pods at once, and budget shop/web allows 0",
        ),
        (
            strategy(json!({"rollingUpdate": {"maxUnavailable": 0}})),
            vec![budget(4, 4)],
            "shop",
            "PinWorkload",
        ),
        (strategy(json!({"rollingUpdate": {"maxUnavailable": "100%"}})), vec![], "shop", "stop all its pods"),
        (strategy(json!({"type": "Recreate"})), vec![], "shop", "Recreate"),
        (json!({"spec": {"paused": true}}), vec![], "shop", "it is paused"),
    ] {
        let plan = handover("fg", Goal::Pin("fg-stand-in"), &deployment, budgets, namespace);
        let outcome = plan.map_or_else(|error| error.to_string(), |plan| plan.outline().join(", "));
        assert!(outcome.contains(expected), "{deployment}: {outcome}");
    }
}

#[test]
fn a_workload_that_is_paused_after_its_pin_still_holds_up_the_delete() {
    let template = json!({"metadata": {"labels": {PROFILE_LABEL: "fg-stand-in"}}});
    let marks = json!({"annotations": {"converge/pinned-for": "fg"}});
    let paused = json!({"metadata": marks, "spec": {"paused": true, "template": template}});
    let plan = handover("fg", Goal::Pin("fg-stand-in"), &paused, vec![], "shop").unwrap();
    assert!(matches!(plan.steps[..], [Step::Wait(_)]));
}

#[test]
fn a_restart_in_the_same_second_as_the_last_still_changes_the_template() {
    let restarted = |at: &str| json!({"annotations": {"kubectl.kubernetes.io/restartedAt": at}});
    for (last, next) in [
        ("2025-12-31T23:00:00Z", "2026-01-01T00:00:00Z"),
        ("2026-01-01T00:00:00Z", "2026-01-01T00:00:01Z"),
        ("2026-01-01T01:00:01+01:00", "2026-01-01T00:00:02Z"),
        ("yesterday", "2026-01-01T00:00:00Z"),
    ] {
        let deployment = json!({"spec": {"template": {"metadata": restarted(last)}}});
        let plan = handover("fg-stand-in", Goal::Unpin, &deployment, vec![], "shop").unwrap();
        assert_eq!(patches(&plan)[0]["spec"]["template"]["metadata"], restarted(next));
    }
}

/// Later releases must take back the pins that this one leaves.
#[test]
fn the_marks_of_a_pin_never_change_and_a_users_own_pin_comes_back() {
    let with = |marks: Value, pin: &Value| {
        let template = json!({"metadata": {"labels": {"eks.amazonaws.com/fargate-profile": pin}}});
        json!({"metadata": {"resourceVersion": "7", "annotations": marks}, "spec": {"template": template}})
    };
    for own in [Value::Null, json!("fg")] {
        let before = if own.is_null() { json!({}) } else { with(json!({}), &own) };
        let pinned = patches(&handover("fg", Goal::Pin("fg-stand-in"), &before, vec![], "shop").unwrap());
        let mut marks = json!({"converge/pinned-for": "fg", "converge/own-pin": own});
        assert_eq!(pinned, [with(marks.clone(), &json!("fg-stand-in"))]);

        marks.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let unpinned =
            handover("fg-stand-in", Goal::Unpin, &with(marks, &json!("fg-stand-in")), vec![], "shop");
        let cleared = json!({"converge/pinned-for": null, "converge/own-pin": null});
        assert_eq!(patches(&unpinned.unwrap()), [with(cleared, &own)]);
    }
}
