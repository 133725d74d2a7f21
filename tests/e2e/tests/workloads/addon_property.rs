//! From random add-ons and arguments: a run fails before its first write, or reaches what was asked and
//! leaves the rest as it was.

use converge_e2e::network::POD_ROLE;
use converge_e2e::property::{Tally, for_seeds, maybe, pick};
use converge_e2e::{json, merged};

use crate::workloads::properties::{CASES, assert_reached, pairs, sometimes, state};
use crate::workloads::{ADDON, OTHER_ROLE, addon, prod};

#[test]
fn add_ons() {
    const VERSIONS: [&str; 3] = ["v1.21.1-eksbuild.1", "v1.20.4-eksbuild.2", "v1.19.6-eksbuild.7"];
    const TEXTS: [&str; 3] = ["{}", "env: {A: '1'}", r#"{"init": {}}"#];
    let tally = Tally::default();
    for_seeds(CASES, |rng| {
        let world = prod();
        let before = (rng.u8(..4) > 0).then(|| {
            let extra = json!({
                "addonVersion": pick(rng, &VERSIONS), "configurationValues": pick(rng, &TEXTS),
                "serviceAccountRoleArn": maybe(rng, &[POD_ROLE]), "tags": {"old": "1"},
            });
            world.active_addon("prod", "vpc-cni", extra)
        });
        let choices =
            [("latest", VERSIONS[0]), ("default", VERSIONS[1]), (VERSIONS[2], VERSIONS[2]), ("v0", "")];
        let (version, meant) = maybe(rng, &choices).unzip();
        let args = addon(
            "vpc-cni",
            json!({
                "state": state(rng), "wait": rng.bool(), "version": version, "configuration": maybe(rng, &TEXTS),
                "service_account_role_arn": maybe(rng, &[POD_ROLE, OTHER_ROLE]), "tags": sometimes(rng, pairs),
                "resolve_conflicts": maybe(rng, &["NONE", "OVERWRITE", "PRESERVE"]), "preserve": rng.bool(),
                "allow_downgrade": true, "purge_tags": true,
            }),
        );
        let run = tally.run(&world, ADDON, &args, true);
        assert_eq!(run.failed(), version == Some("v0") && args["state"].is_null(), "{run}");
        if !run.failed() {
            let members = [
                ("version", "addonVersion"),
                ("configuration", "configurationValues"),
                ("service_account_role_arn", "serviceAccountRoleArn"),
                ("tags", "tags"),
            ];
            let args = merged(args, json!({"version": meant}));
            assert_reached(&args, before.as_ref(), world.addon("prod", "vpc-cni").as_ref(), &members);
        }
    });
    tally.assert_percentages(70, 60);
}
