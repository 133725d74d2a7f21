//! Every argument, alias, default, type, choice, limit and result key.

use converge_e2e::{Value, World, json};

use crate::compat::{MODULES, read_fixture};

#[derive(Clone, Copy, PartialEq)]
enum Side {
    /// All that was accepted still is, so a schema may only widen.
    Arguments,
    /// All that was returned still is, with a type that it could have before.
    Result,
}

/// Limits that bound a run's memory, each with the lowest value that it may have.
const NEW_LIMITS: [(&str, &str, f64); 11] = [
    ("eks_addon.pod_identity_associations", "maxItems", 100.0),
    ("eks_iam_role.managed_policies", "maxItems", 100.0),
    ("eks_iam_role.service_accounts", "maxItems", 300.0),
    ("eks_nodegroup.instance_types", "maxItems", 100.0),
    ("eks_nodegroup.node_repair_config.node_repair_config_overrides", "maxItems", 200.0),
    ("eks_nodegroup.remote_access.source_sg", "maxItems", 100.0),
    ("eks_nodegroup.subnets", "maxItems", 100.0),
    ("eks_nodegroup.taints", "maxItems", 100.0),
    ("fargate_profile.selectors", "maxItems", 100.0),
    ("fargate_profile.selectors[].namespace", "maxLength", 253.0),
    ("fargate_profile.subnets", "maxItems", 100.0),
];

/// A keyword's values, whether it has none, one or a list.
fn values(schema: &Value, keyword: &str) -> Vec<Value> {
    match &schema[keyword] {
        Value::Null => Vec::new(),
        Value::Array(items) => items.clone(),
        one => vec![one.clone()],
    }
}

/// The values of a keyword that `from` has and `to` lacks.
fn missing(keyword: &str, from: &Value, to: &Value) -> Vec<Value> {
    let kept = values(to, keyword);
    values(from, keyword).into_iter().filter(|value| !kept.contains(value)).collect()
}

/// Each way in which `new` breaks a promise of `old`, in words.
fn breaks(side: Side, path: &str, old: &Value, new: &Value) -> Vec<String> {
    if new.is_null() {
        return vec![format!("{path} is gone")];
    }
    let mut found = Vec::new();
    let mut report = |what: &str, values: Vec<Value>| {
        found.extend(values.iter().map(|value| format!("{path} {what} {value}")));
    };
    if !new["enum"].is_null() {
        report("lost the choice", missing("enum", old, new));
    }
    if side == Side::Result {
        if !old["type"].is_null() {
            report("has the new type", missing("type", new, old));
        }
        report("no longer always has", missing("required", old, new));
    } else {
        // Any argument may be null, which is the same as omitting it.
        report("lost the type", missing("type", old, new).into_iter().filter(|it| it != "null").collect());
        report("lost the alias", missing("x-aliases", old, new));
        report("lost the name", missing("x-module-aliases", old, new));
        report("newly requires", missing("required", new, old));
        report("lost the default", missing("default", old, new));
        report("has the new default", missing("default", new, old));
        report("is no longer secret:", missing("x-secret", old, new));
        if old["enum"].is_null() {
            report("is newly limited to", values(new, "enum"));
        }
        for limit in ["minimum", "minLength", "minItems", "maximum", "maxLength", "maxItems"] {
            let Some(now) = new[limit].as_f64() else { continue };
            let as_wide = |then: f64| if limit.starts_with("min") { now <= then } else { now >= then };
            let agreed = NEW_LIMITS.iter().find(|it| (it.0, it.1) == (path, limit)).map(|it| it.2);
            if !agreed.or(old[limit].as_f64()).is_some_and(as_wide) {
                report(&format!("has the tighter {limit}"), values(new, limit));
            }
        }
    }
    if old["additionalProperties"] == true && new["additionalProperties"] == false {
        found.push(format!("{path} no longer has free keys"));
    }
    for (name, member) in old["properties"].as_object().into_iter().flatten() {
        found.extend(breaks(side, &format!("{path}.{name}"), member, &new["properties"][name]));
    }
    for inner in ["items", "additionalProperties"].into_iter().filter(|inner| old[inner].is_object()) {
        found.extend(breaks(side, &format!("{path}[]"), &old[inner], &new[inner]));
    }
    found
}

fn released(module: &str) -> Value {
    serde_json::from_str(&read_fixture(&format!("v0.2.0/schemas/{module}.json"))).unwrap()
}

/// The arguments whose default may differ from the release's, each with the one that it may have instead.
fn changed_defaults() -> [(&'static str, Value); 3] {
    [
        ("purge_tags", json!(false)),
        ("replace_strategy", json!("stand_in")),
        // It depends on the endpoint's scheme, which a schema cannot say.
        ("enforce_tls", Value::Null),
    ]
}

/// The release's arguments, with each default that has changed as it may.
fn with_changed_defaults(mut old: Value, new: &Value) -> Value {
    for (name, default) in changed_defaults() {
        if old["properties"].get(name).is_some() && new["properties"][name]["default"] == default {
            old["properties"][name]["default"] = default;
        }
    }
    old
}

#[test]
fn every_argument_and_result_key_stands() {
    let world = World::new();
    let mut found = Vec::new();
    for module in MODULES {
        let old = released(module);
        let schema = || world.module(module).flag("--schema");
        let (arguments, result) = (schema().run().success(), schema().flag("result").run().success());
        let promised = with_changed_defaults(old["arguments"].clone(), &arguments.result);
        found.extend(breaks(Side::Arguments, module, &promised, &arguments.result));
        found.extend(breaks(Side::Result, &format!("{module} result"), &old["result"], &result.result));
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn the_comparison_sees_each_kind_of_break_and_allows_additions() {
    let old = released("eks_nodegroup");
    let after = |side, pointer: &str, value: Value| {
        let old = &old[if side == Side::Result { "result" } else { "arguments" }];
        let mut new = old.clone();
        let (parent, name) = pointer.rsplit_once('/').unwrap();
        new.pointer_mut(parent).unwrap()[name] = value;
        breaks(side, "it", old, &new)
    };
    for (side, pointer, value) in [
        (Side::Arguments, "/properties/labels", Value::Null),
        (Side::Arguments, "/properties/taints/items/properties/effect/enum", json!(["NO_SCHEDULE"])),
        (Side::Arguments, "/properties/ami_type/enum", json!(["CUSTOM"])),
        (Side::Arguments, "/properties/tags/x-aliases", json!([])),
        (Side::Arguments, "/properties/wait/default", json!(true)),
        (Side::Arguments, "/properties/disk_size/default", json!(20)),
        (Side::Arguments, "/properties/disk_size/type", json!("string")),
        (Side::Arguments, "/properties/disk_size/maximum", json!(100)),
        (Side::Arguments, "/required", json!(["name", "cluster_name", "subnets"])),
        (Side::Result, "/properties/status", Value::Null),
        (Side::Result, "/properties/changed/type", json!("string")),
    ] {
        assert!(!after(side, pointer, value).is_empty(), "{pointer}");
    }
    for side in [Side::Arguments, Side::Result] {
        assert_eq!(after(side, "/properties/novelty", json!({"type": "string"})), [""; 0]);
    }
}
