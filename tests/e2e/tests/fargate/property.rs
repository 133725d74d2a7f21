//! From any starting state and with any valid arguments, a run fails before its first write or converges.

use converge_e2e::network::*;
use converge_e2e::property::{fails_or_converges, for_seeds, maybe, pick};
use converge_e2e::{Op, json};

use super::*;

#[test]
fn a_run_fails_before_its_first_write_or_converges() {
    let selectors = [
        json!([{"namespace": "web"}]),
        json!([{"namespace": "a", "labels": {"x": "1"}}, {"namespace": "web"}]),
    ];
    let subnets = [json!(SUBNETS), json!([SUBNET_A2]), json!([OTHER_SUBNET_A])];
    let tags = [json!({}), json!({"team": "a"}), json!({"team": "b", "owner": "c"})];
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
        fails_or_converges(&world, MODULE, args, existing);
    });
}
