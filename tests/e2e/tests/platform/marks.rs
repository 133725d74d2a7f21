//! The platform's marks, when its cluster's tags are handed to other tasks.

use converge_e2e::json;
use converge_e2e::network::{NODE_ROLE, SUBNETS};

use super::{MODULE, document, world};

#[test]
fn a_task_neither_copies_nor_overwrites_a_mark() {
    let world = world();
    let made = world.run(MODULE, document(json!({"tags": {"team": "core"}}))).success();
    let tags = &made["cluster"]["tags"];
    assert_eq!(tags["converge:platform"], "us-east-1/prod");
    assert_eq!(made["warnings"], json!([]));

    let group = json!({"cluster_name": "prod", "name": "extra", "node_role": NODE_ROLE, "subnets": SUBNETS, "tags": tags});
    world.run("eks_nodegroup", group).assert_warning("converge: are ignored");
    assert_eq!(world.nodegroup("prod", "extra").unwrap()["tags"], json!({"team": "core"}));

    let theirs = json!({"converge:platform": "us-east-1/staging"});
    world.run("eks_cluster", json!({"name": "prod", "tags": theirs})).assert_no_write();
    world.run(MODULE, document(json!({"tags": theirs}))).success().assert_no_write();
}

#[test]
fn a_group_with_a_copy_of_the_mark_is_unlisted() {
    let world = world();
    let document = document(json!({"nodegroups": [], "addons": []}));
    world.run(MODULE, &document).success();
    world.active_nodegroup("prod", "extra", json!({"tags": {"converge:platform": "us-east-1/prod"}}));
    assert_eq!(world.check(MODULE, &document)["unlisted"], json!(["nodegroups/extra"]));
}
