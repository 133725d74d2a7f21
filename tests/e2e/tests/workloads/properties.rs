//! From random states and arguments: a run fails before its first write, or reaches what was asked and
//! leaves the rest as it was.

use converge_e2e::network::*;
use converge_e2e::property::{Rng, Tally, for_seeds, maybe, pick, subset};
use converge_e2e::{Value, json};

use crate::workloads::{ASSOCIATION, NODEGROUP, OTHER_ROLE, association, prod, upgrade, whole_group};

pub const CASES: u64 = 24;

pub fn pairs(rng: &mut Rng) -> Value {
    subset(rng, &["a", "appName", "c"]).into_iter().map(|key| (key, pick(rng, &["1", "2"]))).collect()
}

fn taints(rng: &mut Rng) -> Value {
    let chosen = subset(rng, &[("a", "NO_SCHEDULE"), ("a", "NO_EXECUTE"), ("b", "NO_SCHEDULE")]);
    chosen
        .into_iter()
        .map(|(key, effect)| json!({"key": key, "value": pick(rng, &["1", "2"]), "effect": effect}))
        .collect()
}

pub fn sometimes(rng: &mut Rng, make: fn(&mut Rng) -> Value) -> Value {
    if rng.bool() { make(rng) } else { Value::Null }
}

fn seldom(rng: &mut Rng, value: Value) -> Value {
    if rng.u8(..6) == 0 { value } else { Value::Null }
}

pub fn state(rng: &mut Rng) -> Value {
    seldom(rng, json!("absent"))
}

/// A list in a fixed order, and nothing in place of whatever is empty.
fn normal(value: &Value) -> Value {
    match value {
        Value::Array(items) if !items.is_empty() => {
            let mut items = items.clone();
            items.sort_by_key(|item| (item["key"].to_string(), item["effect"].to_string(), item.to_string()));
            items.into()
        }
        Value::Array(_) => Value::Null,
        Value::Object(members) if members.is_empty() => Value::Null,
        other => other.clone(),
    }
}

/// Each argument that was given is in force, and each that was not is as it was `before`, if known.
#[track_caller]
pub fn assert_reached(args: &Value, before: Option<&Value>, after: Option<&Value>, members: &[(&str, &str)]) {
    assert_eq!(after.is_none(), args["state"] == "absent", "{args}");
    let Some(after) = after else { return };
    for (argument, member) in members {
        let at = |doc: &Value, path: &str| normal(doc.pointer(&format!("/{path}")).unwrap_or(&Value::Null));
        let given = args.pointer(&format!("/{argument}")).filter(|value| !value.is_null());
        if let Some(expected) = given.map(normal).or(before.map(|before| at(before, member))) {
            assert_eq!(at(after, member), expected, "{argument} of {args}");
        }
    }
}

#[test]
fn node_groups() {
    let tally = Tally::default();
    for_seeds(CASES, |rng| {
        let world = prod();
        let before = (rng.u8(..4) > 0).then(|| {
            let sizes = json!({"minSize": rng.u8(..3), "desiredSize": rng.u8(2..5), "maxSize": rng.u8(4..7)});
            let template = seldom(rng, json!({"name": "workers"}));
            let extra = json!({
                "scalingConfig": sizes, "labels": pairs(rng), "taints": taints(rng), "launchTemplate": template,
                "tags": {"old": "1"}, "releaseVersion": "1.33.0-20260101",
            });
            world.active_nodegroup("prod", "workers", extra)
        });
        if rng.bool() {
            upgrade(&world);
        }
        let args = whole_group(json!({
            "state": state(rng), "replace": rng.bool(), "wait": rng.bool(), "purge_tags": true,
            "scaling_config": {"min_size": maybe(rng, &[0, 1, 3]), "max_size": maybe(rng, &[3, 8]), "desired_size": seldom(rng, json!(3))},
            "update_config": maybe(rng, &[json!({"max_unavailable": 1}), json!({"max_unavailable_percentage": 50})]),
            "labels": sometimes(rng, pairs), "taints": sometimes(rng, taints), "tags": sometimes(rng, pairs),
            "version": maybe(rng, &["1.33", "1.34"]), "capacity_type": seldom(rng, json!("SPOT")),
            "instance_types": seldom(rng, json!(["m7i.large", "m6i.large"])),
            "launch_template": seldom(rng, json!({"name": "workers", "version": "2"})),
        }));
        let run = tally.run(&world, NODEGROUP, &args, true);
        if run.failed() {
            return assert_ne!(run.error_kind(), "aws", "{run}");
        }
        let after = world.nodegroup("prod", "workers");
        let members = [
            ("labels", "labels"),
            ("taints", "taints"),
            ("tags", "tags"),
            ("capacity_type", "capacityType"),
            ("instance_types", "instanceTypes"),
            ("launch_template/version", "launchTemplate/version"),
            ("scaling_config/min_size", "scalingConfig/minSize"),
            ("scaling_config/max_size", "scalingConfig/maxSize"),
        ];
        assert_reached(&args, before.as_ref(), after.as_ref(), &members);

        let (Some(before), Some(after)) = (before, after) else { return };
        let size = |doc: &Value, name: &str| doc["scalingConfig"][name].as_i64().unwrap();
        let fitted = size(&before, "desiredSize").clamp(size(&after, "minSize"), size(&after, "maxSize"));
        assert_eq!(
            size(&after, "desiredSize"),
            args["scaling_config"]["desired_size"].as_i64().unwrap_or(fitted)
        );
        if run.writes().contains(&"DeleteNodegroup") {
            assert_eq!(args["replace"], true, "{run}");
        } else {
            assert_reached(&args, Some(&before), Some(&after), &[("version", "version")]);
            let moved = |member: &str| before[member] != after[member];
            assert_eq!(moved("releaseVersion"), moved("version"), "{run}");
            assert_eq!(
                run.writes().contains(&"UpdateNodegroupVersion"),
                moved("version") || moved("launchTemplate"),
                "{run}"
            );
        }
    });
    tally.assert_percentages(60, 50);
}

#[test]
fn pod_identity_associations() {
    let tally = Tally::default();
    for_seeds(CASES, |rng| {
        let world = prod();
        for (namespace, account) in subset(rng, &[("web", "app"), ("web", "app.v2"), ("jobs", "app")]) {
            let role = pick(rng, &[POD_ROLE, OTHER_ROLE]);
            let body = json!({"namespace": namespace, "serviceAccount": account, "roleArn": role, "tags": {"old": "1"}});
            world.eks_now("POST", "/clusters/prod/pod-identity-associations", body);
        }
        let split = || -> (Vec<Value>, Vec<Value>) {
            let all = world.pod_identity_associations("prod").into_iter();
            all.partition(|doc| doc["namespace"] == "web" && doc["serviceAccount"] == "app")
        };
        let (before, others) = split();
        let role = pick(rng, &[None, Some(POD_ROLE), Some(OTHER_ROLE)]);
        let args = association(
            json!({"state": state(rng), "role_arn": role, "tags": sometimes(rng, pairs), "purge_tags": true}),
        );
        let run = tally.run(&world, ASSOCIATION, &args, true);
        assert_eq!(run.failed(), before.is_empty() && role.is_none() && args["state"].is_null(), "{run}");
        let (after, others_after) = split();
        assert_eq!(others_after, others);
        if !run.failed() {
            assert_reached(
                &args,
                before.first(),
                after.first(),
                &[("role_arn", "roleArn"), ("tags", "tags")],
            );
        }
    });
    tally.assert_percentages(60, 45);
}
