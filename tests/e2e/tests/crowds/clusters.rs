//! A hundred clusters at once, in an account that throttles.

use converge_e2e::network::{CLUSTER_ROLE, SUBNETS};
use converge_e2e::{World, json};

use crate::crowds::{alone, claimed, finish, start};

const CROWD: usize = 100;

#[test]
fn all_are_created_and_deleted_once_under_throttling() {
    let (_alone, world) = (alone(), World::new());
    for (state, write, left) in [("present", "CreateCluster", CROWD), ("absent", "DeleteCluster", 0)] {
        world.clear_calls();
        // Nothing is let through at first, so that even a machine too slow to reach the limit is throttled.
        world.set_rate_limit(0.0, 0);
        let task = |index| {
            world.module("eks_cluster").args(json!({
                "name": format!("c{index}"), "role_arn": CLUSTER_ROLE, "subnets": SUBNETS, "state": state,
                "wait": true,
            }))
        };
        let crowd = start((0..CROWD).map(task));
        world.wait_for_calls("DescribeCluster", CROWD);
        world.set_rate_limit(100.0, 20);

        assert_eq!(claimed(&finish(crowd)), [write; CROWD]);
        assert_eq!(world.writes(), [write; CROWD]);
        assert!(world.calls().iter().filter(|call| call.status == Some(429)).count() >= CROWD);
        let clusters = world.snapshot()["clusters"].take();
        let clusters = clusters.as_object().unwrap();
        assert_eq!(clusters.len(), left);
        assert!(clusters.values().all(|all| all["cluster"]["status"] == "ACTIVE"));
    }
}
