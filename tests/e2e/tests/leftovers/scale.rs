//! Memory, requests and bytes beside a large VPC.

use converge_e2e::binary;
use converge_e2e::network::SG_NODES;

use crate::leftovers::*;

/// Deletes groups that are each named by a rule, in 64 MiB. Returns the requests and the bytes of their replies.
fn cost(groups: usize, interfaces: usize) -> (usize, usize) {
    let world = World::new();
    for _ in 0..groups {
        world.add_to_vpc(json!({"kind": "rule", "group": SG_NODES, "peer": add_group(&world, owned())}));
    }
    world.add_interfaces(interfaces, json!({"cluster.k8s.amazonaws.com/name": "dev"}));
    let capped = world.program("sh").flag("-c").flag(r#"ulimit -d 65536 && exec "$0""#).flag(binary(MODULE));
    let run = capped.args(task()).run().assert_changed();
    assert_eq!(deleted(&run, "id").len(), groups);
    (run.calls.len(), run.calls.iter().map(|call| call.reply_bytes).sum())
}

#[test]
fn ten_times_the_size_costs_about_ten_times() {
    let (small, large) = (cost(3, 200), cost(30, 2_000));
    println!("requests and bytes: {small:?}, then {large:?}");
    assert!(large.0 <= small.0 * 10 && large.1 <= small.1 * 11, "{small:?} became {large:?}");
}
