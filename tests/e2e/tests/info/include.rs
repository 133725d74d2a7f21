//! `include`.

use converge_e2e::{Fault, Op, Value, json};

use crate::info::{DEV, INFO, associate, full_world, instant_world};

const PARTS: [&str; 6] =
    ["nodegroups", "fargate_profiles", "addons", "access_entries", "pod_identity_associations", "insights"];

fn column<'a>(list: &'a Value, name: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[name].as_str().unwrap()).collect()
}

#[test]
fn each_item_is_the_result_of_the_module_that_manages_it() {
    let world = full_world();
    let run = world.unchanged(INFO, json!({"name": "prod", "include": "all"}));
    for (part, module, mut args) in [
        ("nodegroups", "eks_nodegroup", json!({"name": "web"})),
        ("fargate_profiles", "fargate_profile", json!({"name": "jobs"})),
        ("addons", "eks_addon", json!({"name": "coredns"})),
        ("access_entries", "eks_access_entry", json!({"principal_arn": DEV})),
        (
            "pod_identity_associations",
            "eks_pod_identity_association",
            json!({"namespace": "apps", "service_account": "web"}),
        ),
    ] {
        args["cluster_name"] = json!("prod");
        let mut own = world.run(module, args).assert_unchanged().result.clone();
        let of_the_run = ["changed", "failed", "msg", "converged", "actions", "warnings"];
        own.as_object_mut().unwrap().retain(|key, _| !of_the_run.contains(&key.as_str()));
        assert!(run["clusters"][0][part].as_array().unwrap().contains(&own), "{part} lacks {own}\n{run}");
    }
}

#[test]
fn only_what_is_asked_for_is_read_and_returned() {
    let world = full_world();
    let run = world.unchanged(INFO, json!({"name": "prod", "include": ["Addons"]}));
    assert_eq!(run.requests(), ["DescribeCluster", "ListAddons", "DescribeAddon"]);
    let returned: Vec<_> = PARTS.into_iter().filter(|part| run["clusters"][0].get(part).is_some()).collect();
    assert_eq!((returned, run.result.get("tasks")), (vec!["addons"], None));
}

#[test]
fn every_cluster_gets_sorted_lists_through_every_page() {
    let world = full_world();
    world.active_cluster_with("old", json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    for name in ["b", "a", "c"] {
        world.active_nodegroup("prod", name, json!({}));
        associate(&world, name, json!({}));
    }
    world.set_insight("prod", "A deprecated API", "ERROR", json!({"recommendation": "Move on."}));
    world.set_page_size(2);
    let run = world.unchanged(INFO, json!({"include": "all"}));
    let (old, prod) = (&run["clusters"][0], &run["clusters"][1]);
    assert_eq!((&old["access_entries"], &old["nodegroups"]), (&json!([]), &json!([])));
    assert_eq!(column(&prod["nodegroups"], "nodegroup_name"), ["a", "b", "c", "web"]);
    assert_eq!(column(&prod["pod_identity_associations"], "service_account"), ["a", "b", "c", "web"]);
    assert_eq!(column(&prod["access_entries"], "principal_arn"), world.access_entries("prod"));
    let insight = &prod["insights"][0];
    assert_eq!(
        [&insight["name"], &insight["insight_status"]["status"], &insight["recommendation"]],
        ["A deprecated API", "ERROR", "Move on."]
    );
}

#[test]
fn a_cluster_that_is_being_created_holds_nothing_yet() {
    let world = instant_world();
    world.hold(Op::ClusterCreate);
    world.eks("POST", "/clusters", world.cluster_request("prod", json!({})));
    let run = world.unchanged(INFO, json!({"name": "prod", "include": "all", "export": true}));
    assert_eq!(run.assert_warning("is CREATING")["clusters"][0]["nodegroups"], json!([]));
}

#[test]
fn things_may_vanish_but_a_denial_is_a_failure() {
    let (world, args) = (full_world(), json!({"name": "prod", "include": "all"}));
    let gone = || Fault::error(404, "ResourceNotFoundException", "No cluster found for name: prod.");
    world.inject(gone().on("DescribeNodegroup"));
    assert_eq!(world.run(INFO, &args).success()["clusters"][0]["nodegroups"], json!([]));
    world.inject(gone().on("ListAddons"));
    assert_eq!(world.run(INFO, &args).success().assert_warning("does not exist")["clusters"], json!([]));
    world.inject(Fault::error(403, "AccessDeniedException", "no").on("ListAssociatedAccessPolicies"));
    world.run(INFO, &args).failure("access_denied");
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let world = instant_world();
    for (args, text) in [
        (json!({"include": ["nodegroup"]}), "nodegroups"),
        (json!({"export": true}), "`export` needs `name`"),
        (json!({"wait_until_settled": true}), "`wait_until_settled` needs `name`"),
    ] {
        assert_eq!(world.refuses(INFO, args, "invalid_input").assert_msg(text).requests(), [""; 0]);
    }
}
