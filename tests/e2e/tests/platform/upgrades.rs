//! A raised `version`, beside the document's other changes.

use converge_e2e::kube::objects;
use converge_e2e::{Fault, World, json, merged, programs};

use super::{MODULE, applies, document, place, world};

#[test]
fn creations_and_replacements_come_first_and_pins_hold() {
    let world = world();
    let old = json!({
        "version": "1.32", "replace": true, "prune": true,
        "nodegroups": [
            {"name": "legacy", "ami_type": "AL2_x86_64"}, {"name": "held", "version": "1.32"},
            {"name": "pinned", "version": "1.32"}, {"name": "dropped"},
        ],
        "addons": [{"name": "metrics-server", "version": "v0.7.2-eksbuild.1"}, {"name": "coredns", "version": "default"}],
    });
    world.run(MODULE, document(old.clone())).success();
    let new = json!({
        "version": "1.33",
        "nodegroups": [
            {"name": "legacy", "ami_type": "AL2023_x86_64_STANDARD"}, {"name": "held", "version": "1.32"},
            {"name": "pinned", "version": "1.33"}, {"name": "fresh"}, {"name": "ahead", "version": "1.33"},
        ],
        "addons": [
            {"name": "metrics-server", "version": "v0.8.0-eksbuild.3"}, {"name": "coredns", "version": "default"},
            {"name": "aws-ebs-csi-driver"},
        ],
    });
    let run = applies(&world, &document(merged(old, new)));
    let order = [
        ("CreateNodegroup", "fresh"),
        ("CreateNodegroup", "legacy-stand-in"),
        ("DeleteNodegroup", "legacy-stand-in"),
        ("UpdateClusterVersion", "prod"),
        ("CreateNodegroup", "ahead"),
        ("DeleteNodegroup", "dropped"),
    ];
    assert!(order.map(|(operation, text)| place(&run, operation, text)).is_sorted(), "{run}");
    let versions: Vec<_> =
        run["nodegroups"].as_array().unwrap().iter().map(|it| it["version"].clone()).collect();
    assert_eq!(versions, ["1.33", "1.32", "1.33", "1.33", "1.33"]);
    assert_eq!(run["addons"][0]["addon_version"], "v0.8.0-eksbuild.3");
    assert!(
        !run.calls
            .iter()
            .any(|call| call.operation == "UpdateNodegroupVersion" && call.target.contains("dropped"))
    );
}

#[test]
fn an_unfinished_upgrade_is_known_by_its_tag_and_a_lagging_group_alone_is_no_upgrade() {
    let world = world();
    world.active_cluster_with("prod", json!({"version": "1.32"}));
    world.active_nodegroup("prod", "web", json!({}));
    world.eks_now("POST", "/clusters/prod/updates", json!({"version": "1.33"}));
    world.active_addon("prod", "metrics-server", json!({"addonVersion": "v0.7.2-eksbuild.1"}));
    world
        .unchanged(MODULE, document(json!({})))
        .assert_warning("with nodegroups/web on 1.32; run eks_upgrade");
    let pinned = document(json!({"nodegroups": [{"name": "web", "version": "1.32"}]}));
    assert_eq!(world.unchanged(MODULE, pinned)["warnings"], json!([]));
    world.refuses(MODULE, document(json!({"version": "1.32"})), "refused").assert_msg("at `version`");
    let unreachable =
        json!({"version": "1.34", "addons": [{"name": "metrics-server", "version": "v9.0.0-eksbuild.1"}]});
    world.refuses(MODULE, document(unreachable), "refused").assert_msg("cannot reach");

    let raised = document(json!({"version": "1.34"}));
    // A refresh clears this insight, which only a real run may ask for.
    world.set_insight("prod", "Deprecated APIs", "ERROR", json!({}));
    world.set_insight_on_refresh("prod", "Deprecated APIs", "PASSING", json!({}));
    world.check(MODULE, &raised).failure("refused");
    world.inject(Fault::Deny.on("UpdateAddon"));
    world.run(MODULE, &raised).failure("access_denied");
    let cluster = world.cluster("prod").unwrap();
    assert_eq!(
        (&cluster["version"], &cluster["tags"]),
        (&json!("1.34"), &json!({"converge:upgrading-from": "1.33"}))
    );
    assert_eq!(applies(&world, &raised).operations(), ["UpdateAddon", "UntagResource"]);
}

#[test]
fn raising_the_version_and_replacing_a_group_keeps_every_budget() {
    let world = World::new();
    let group =
        |kind: &str| json!([{"name": "web", "instance_types": [kind], "scaling_config": {"min_size": 2}}]);
    world.run(MODULE, document(json!({"nodegroups": group("t3.medium")}))).success();
    let Some(kube) = programs::real_cluster(&world, "prod") else { return };
    for (name, replicas) in [("front", 3), ("back", 2)] {
        kube.run(objects::deployment(name, replicas));
        kube.run(objects::budget(name, json!({"maxUnavailable": 1})));
    }
    let ready = ["front", "back"].map(|name| kube.watch_ready(name));
    let changed = document(json!({"version": "1.34", "nodegroups": group("m7i.large"), "replace": true}));
    let run = world.run(MODULE, &changed).assert_changed();
    kube.wait_ready("front", 3);
    kube.wait_ready("back", 2);
    assert_eq!(ready.map(|count| count.lowest()), [2, 1], "{run}");
    assert_eq!(
        (&run["nodegroups"][0]["version"], &run["nodegroups"][0]["instance_types"]),
        (&json!("1.34"), &json!(["m7i.large"]))
    );
    world.run(MODULE, &changed).assert_unchanged();
}

#[test]
fn an_upgrade_goes_on_when_what_it_was_to_leave_to_prune_has_gone() {
    let world = world();
    world.run(MODULE, document(json!({"nodegroups": [{"name": "web"}, {"name": "old"}]}))).success();
    let raised = document(json!({"version": "1.34", "nodegroups": [{"name": "web"}], "prune": true}));
    let marking = world.inject(converge_e2e::Fault::Hang.on("TagResource"));
    let running = world.module(MODULE).args(raised).spawn();
    marking.wait_for_hit();
    world.eks_now("DELETE", "/clusters/prod/node-groups/old", json!(null));
    marking.release();
    running.wait().success();
    assert_eq!(world.nodegroup("prod", "web").unwrap()["version"], "1.34");
}
