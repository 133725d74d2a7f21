//! Describing one cluster, or all of a region.

use converge_e2e::{Fault, Op, Outcome, World, json};

use crate::info::INFO;

fn names(run: &Outcome) -> Vec<&str> {
    run["clusters"].as_array().unwrap().iter().map(|cluster| cluster["name"].as_str().unwrap()).collect()
}

#[test]
fn one_cluster_is_described_with_one_request() {
    let world = World::new();
    let cluster = world.active_cluster_with("prod", json!({"tags": {"costCenter": "7"}}));
    world.active_cluster("test");
    let run = world.unchanged(INFO, json!({"cluster_name": "prod"}));
    assert_eq!((names(&run), run.requests()), (vec!["prod"], vec!["DescribeCluster"]));
    let found = &run["clusters"][0];
    assert_eq!(found["certificate_authority"], cluster["certificateAuthority"]);
    assert_eq!(found["tags"], json!({"costCenter": "7"}));
    assert!(found["created_at"].as_str().unwrap().ends_with("+00:00"), "{run}");
    assert_eq!(world.check(INFO, json!({"name": "prod"}))["clusters"], run["clusters"]);
}

#[test]
fn all_clusters_of_the_region_are_listed_through_every_page() {
    let world = World::new();
    assert_eq!(world.unchanged(INFO, json!({}))["clusters"], json!([]));
    let all: Vec<String> = (10..31).map(|number| format!("c{number}")).collect();
    all.iter().rev().for_each(|name| drop(world.active_cluster(name)));
    world.in_region("eu-west-1").active_cluster("elsewhere");
    world.set_page_size(4);
    world.set_empty_pages(true);
    world.inject(Fault::Throttle.on("ListClusters").nth(3));
    assert_eq!(names(&world.unchanged(INFO, json!({}))), all);
}

#[test]
fn a_missing_cluster_is_an_empty_list_with_a_warning() {
    let world = World::new();
    for run in [world.check(INFO, json!({"name": "prod"})), world.run(INFO, json!({"name": "prod"}))] {
        assert_eq!(
            run.assert_unchanged().assert_warning("cluster prod does not exist")["clusters"],
            json!([])
        );
    }
}

#[test]
fn a_cluster_may_vanish_but_a_denial_is_a_failure() {
    let world = World::new();
    ["a", "b"].iter().for_each(|name| drop(world.active_cluster(name)));
    let gone = Fault::error(404, "ResourceNotFoundException", "No cluster found for name: a.");
    world.inject(gone.on("DescribeCluster").target("a"));
    assert_eq!(names(&world.run(INFO, json!({})).success()), ["b"]);
    world.inject(Fault::error(403, "AccessDeniedException", "no").on("DescribeCluster").target("b"));
    world.run(INFO, json!({})).failure("access_denied");
}

#[test]
fn it_never_waits_and_never_deletes() {
    let world = World::new();
    world.hold(Op::ClusterCreate);
    world.eks("POST", "/clusters", world.cluster_request("prod", json!({})));
    let run = world.unchanged(INFO, json!({"name": "prod", "state": "absent", "wait": true}));
    assert_eq!(run.assert_warning("`state` has no effect")["clusters"][0]["status"], "CREATING");
}

#[cfg(target_os = "linux")]
#[test]
fn a_fleet_gives_a_result_or_a_refusal_within_64_mib() {
    let world = World::new();
    let run = |args| {
        let limited = world.program("sh").flag("-c").flag(r#"ulimit -d 65536 && exec "$0""#);
        limited.flag(converge_e2e::binary(INFO)).args(args).run()
    };
    let grow = |numbers: std::ops::Range<u32>| {
        for number in numbers {
            let cluster = world.active_cluster(&format!("c{number}"));
            let large: Vec<_> = (0..4000).map(|number| json!({"name": number})).collect();
            world.edit(cluster["arn"].as_str().unwrap(), |doc| doc["addedLater"] = large.into());
        }
    };
    grow(0..14);
    assert_eq!(names(&run(json!({})).success()).len(), 14);
    grow(14..40);
    run(json!({})).failure("refused").assert_msg("by `name`");
}
