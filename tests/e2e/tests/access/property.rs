//! From any state and for any arguments: a refusal before any write, or exactly what was asked for.

use converge_e2e::network::{NODE_ROLE, USER_ARN};
use converge_e2e::property::{Rng, Tally, for_seeds, maybe, pick, subset};

use crate::access::*;

const PRINCIPALS: [&str; 3] = [DEV, USER_ARN, NODE_ROLE];

fn arguments(rng: &mut Rng) -> Value {
    let scopes = [json!(["a"]), json!(["a", "b"])];
    let names = subset(rng, &[ADMIN, EDIT, VIEW]);
    let policies: Vec<_> =
        names.iter().map(|name| json!({"policy": name, "namespaces": maybe(rng, &scopes)})).collect();
    let groups = subset(rng, &["g", "h"]);
    entry(json!({
        "principal_arn": pick(rng, &[DEV, DEV, USER_ARN, USER_ARN, NODE_ROLE]),
        "state": pick(rng, &["present", "present", "present", "absent"]),
        "type": maybe(rng, &["STANDARD", "STANDARD", "STANDARD", "EC2_LINUX"]),
        "username": maybe(rng, &["one", "two:{{SessionName}}"]),
        "kubernetes_groups": maybe(rng, &[groups]),
        "policies": maybe(rng, &[policies]),
        "tags": maybe(rng, &[json!({}), json!({"a": "1"}), json!({"a": "2", "b": "1"})]),
        "purge_tags": true,
        "force": rng.u8(..4) == 0,
    }))
}

/// What the simulator has of a principal, under the arguments' names.
fn stored(world: &World, principal: &str) -> Value {
    let Some(found) = world.access_entry("prod", principal) else { return Value::Null };
    json!({
        "type": found["type"], "username": found["username"], "tags": found["tags"],
        "kubernetes_groups": sorted(&found["kubernetesGroups"]), "policies": held(world, principal),
    })
}

/// What an entry must be after a run: as before, but for what was given.
fn expected(mut entry: Value, args: &Value) -> Value {
    for name in ["type", "username", "tags"].into_iter().filter(|name| !args[name].is_null()) {
        entry[name] = args[name].clone();
    }
    if !args["kubernetes_groups"].is_null() && entry["type"] == "STANDARD" {
        entry["kubernetes_groups"] = json!(sorted(&args["kubernetes_groups"]));
    }
    if let Some(policies) = args["policies"].as_array() {
        let each = |it: &Value| (it["policy"].as_str().unwrap().to_owned(), json!(sorted(&it["namespaces"])));
        entry["policies"] = Value::Object(policies.iter().map(each).collect());
    }
    entry
}

#[test]
fn any_run_is_refused_or_makes_just_what_was_asked() {
    let tally = Tally::default();
    for_seeds(12, |rng| {
        let world = world();
        world.active_nodegroup("prod", "workers", json!({}));
        world.set_page_size(rng.usize(1..4));
        for _ in 0..5 {
            let args = arguments(rng);
            let before = PRINCIPALS.map(|principal| stored(&world, principal));
            let run = tally.run(&world, MODULE, &args, true);
            let after = PRINCIPALS.map(|principal| stored(&world, principal));
            for ((principal, before), after) in PRINCIPALS.iter().zip(&before).zip(&after) {
                if run.failed() || args["principal_arn"] != *principal {
                    assert_eq!(after, before, "{run}");
                } else if args["state"] == "absent" {
                    assert_eq!(*after, Value::Null, "{run}");
                } else {
                    let base = if before.is_null() { after } else { before };
                    assert!(!after.is_null() && *after == expected(base.clone(), &args), "{after}\n{run}");
                }
            }
            let is_admin = |entry: &Value| entry["policies"][ADMIN] == json!([]);
            if args["force"] == false {
                assert!(is_admin(&after[1]) || !is_admin(&before[1]), "the caller is locked out\n{run}");
                assert!(
                    after.iter().any(is_admin) || !before.iter().any(is_admin),
                    "no admin is left\n{run}"
                );
            }
        }
    });
    tally.assert_percentages(60, 45);
}
