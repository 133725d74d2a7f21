//! From any starting state and with any valid arguments, a run fails before its first write or converges.

use converge_e2e::network::*;
use converge_e2e::property::{Tally, for_seeds, maybe, pick};
use converge_e2e::{Op, json};

use super::*;

fn sorted(list: &Value) -> Value {
    let mut items = list.as_array().unwrap().clone();
    items.sort_by_key(|item| item.get("namespace").unwrap_or(item).to_string());
    items.into()
}

/// A stored profile, under the arguments' names.
fn settings(profile: &Value) -> Value {
    let mut selectors = sorted(&profile["selectors"]);
    for selector in selectors.as_array_mut().unwrap() {
        selector.as_object_mut().unwrap().retain(|_, value| *value != json!({}));
    }
    json!({
        "role_arn": profile["podExecutionRoleArn"], "selectors": selectors,
        "subnets": sorted(&profile["subnets"]), "tags": profile["tags"],
    })
}

/// What was given, and for the rest what the profile had before, or EKS's defaults.
fn expected(before: Option<&Value>, args: &Value) -> Value {
    let mut wanted = before.map_or_else(|| json!({"subnets": SUBNETS, "tags": {}}), settings);
    for name in ["role_arn", "selectors", "subnets", "tags"] {
        wanted[name] = match &args[name] {
            Value::Null => continue,
            list @ Value::Array(_) => sorted(list),
            tags @ Value::Object(_) if args["purge_tags"] == false => merged(&wanted[name], tags),
            other => other.clone(),
        };
    }
    wanted
}

#[test]
fn a_run_fails_before_its_first_write_or_converges() {
    let selectors = [
        json!([{"namespace": "web"}]),
        json!([{"namespace": "a", "labels": {"x": "1"}}, {"namespace": "web"}]),
    ];
    let subnets = [json!(SUBNETS), json!([SUBNET_A2]), json!([OTHER_SUBNET_A])];
    let tags = [json!({}), json!({"team": "a"}), json!({"team": "b", "owner": "c"})];
    let tally = Tally::default();
    for_seeds(32, |rng| {
        let world = with_prod();
        let existing = rng.u8(..4) > 0;
        if existing {
            if rng.u8(..5) == 0 {
                world.fail_next(Op::FargateCreate);
            }
            let extra = json!({"selectors": pick(rng, &selectors), "tags": pick(rng, &tags[1..])});
            world.eks_now(
                "POST",
                "/clusters/prod/fargate-profiles",
                world.fargate_profile_request("web", extra),
            );
        }
        let args = json!({
            "name": "web", "cluster_name": "prod", "wait": rng.bool(), "replace": rng.bool(),
            "state": pick(rng, &["present", "present", "present", "absent"]),
            "role_arn": pick(rng, &[Some(POD_ROLE), Some(POD_ROLE), Some(NODE_ROLE), None]),
            "selectors": Some(pick(rng, &selectors)).filter(|_| rng.u8(..5) > 0), "subnets": maybe(rng, &subnets),
            "tags": maybe(rng, &tags), "purge_tags": rng.bool(),
        });
        let before = world.fargate_profile("prod", "web");
        let run = tally.run(&world, MODULE, &args, existing);
        let after = world.fargate_profile("prod", "web");
        if run.failed() {
            return assert_eq!(after, before, "{run}");
        }
        assert_eq!(after.is_none(), args["state"] == "absent", "{run}");
        let Some(after) = after else { return };
        assert_eq!(settings(&after), expected(before.as_ref(), &args), "{run}");
        assert_eq!(after["status"], "ACTIVE", "{run}");
        let replaced = before.is_some_and(|old| old["fargateProfileArn"] != after["fargateProfileArn"]);
        assert!(!replaced || args["replace"] == true, "{run}");
    });
    tally.assert_percentages(50, 35);
}
