//! Large documents give a result or a refusal in 64 MiB.

use converge_e2e::network::POD_ROLE;
use converge_e2e::{Outcome, Value, binary, json};

use super::{ADMIN, MODULE, document, world};

fn plan(lists: &Value) -> Outcome {
    let world = world();
    let capped = world.program("sh").flag("-c").flag(r#"ulimit -d 65536 && exec "$0" "$@""#);
    capped.flag(binary(MODULE)).check().diff().args(document(lists.clone())).run()
}

fn many(count: usize, item: impl Fn(usize) -> Value) -> Value {
    (0..count).map(item).collect()
}

fn tags(count: usize, length: usize) -> Value {
    (0..count).map(|n| (format!("key{n}"), "v".repeat(length))).collect()
}

fn entry(n: usize, policy: &str) -> Value {
    json!({"principal_arn": format!("{POD_ROLE}{n}"), "policies": [{"policy": policy}]})
}

fn viewer(n: usize) -> Value {
    entry(n, "AmazonEKSViewPolicy")
}

fn controller(n: usize) -> Value {
    json!({"namespace": "a", "name": format!("s{n}"), "presets": ["load_balancer_controller"]})
}

#[test]
fn what_would_not_fit_is_refused_before_any_request() {
    for lists in [
        json!({"service_accounts": many(500, controller)}),
        json!({"access_entries": many(500, viewer), "tags": tags(45, 250)}),
        json!({"access_entries": many(1000, viewer), "service_accounts": many(150, controller)}),
        json!({"access_entries": many(1400, |n| if n % 2 == 0 { entry(n, ADMIN) } else { viewer(n) })}),
    ] {
        assert!(plan(&lists).failure("invalid_input").assert_msg("too large").calls.is_empty());
    }
}

#[test]
fn the_stated_sizes_fit() {
    plan(&json!({"access_entries": many(1000, viewer), "tags": tags(5, 20)})).assert_changed();
    plan(&json!({"service_accounts": many(150, controller)})).assert_changed();
}
