//! An entry's life, and the input that is refused.

use converge_e2e::network::NODE_ROLE;

use crate::access::*;

#[test]
fn an_entry_is_created_changed_and_deleted() {
    let world = world();
    let policies =
        json!([{"policy": EDIT, "namespaces": ["jobs", "web"]}, {"policy": VIEW, "namespaces": null}]);
    let args = entry(json!({"kubernetes_groups": ["web"], "policies": policies, "tags": {"costCenter": 7}}));
    let plan = world.check(MODULE, &args);
    let made = world.converges_as_planned(MODULE, &args);
    assert_eq!(made.operations(), ["CreateAccessEntry", "AssociateAccessPolicy", "AssociateAccessPolicy"]);
    assert_eq!(plan["actions"], made["actions"]);
    for field in ["cluster_name", "principal_arn", "type", "kubernetes_groups", "policies", "tags"] {
        assert_eq!(plan[field], made[field], "{field}");
    }
    assert_eq!(plan.result.get("access_entry_arn"), Some(&Value::Null));
    assert_eq!((&made["principal_arn"], &made["policies"]), (&json!(DEV), &policies));
    assert_eq!(made["tags"], json!({"costCenter": "7"}));
    assert_eq!(held(&world, DEV), json!({EDIT: ["jobs", "web"], VIEW: []}));

    // The result's policies are an argument again, and are returned when they are not managed.
    world.unchanged(MODULE, entry(json!({"policies": made["policies"]})));
    assert_eq!(world.unchanged(MODULE, entry(json!({})))["policies"], policies);

    let retagged =
        world.converges_as_planned(MODULE, entry(json!({"tags": {"team": "web"}, "purge_tags": true})));
    assert_eq!(retagged.operations(), ["UntagResource", "TagResource"]);

    let gone = world.converges_as_planned(MODULE, entry(json!({"state": "absent"})));
    assert_eq!(gone.operations(), ["DeleteAccessEntry"]);
    assert_eq!(world.access_entry("prod", DEV), None);
    assert_eq!(world.access_entries("prod").len(), 2, "the creator's and EKS's own stay");
}

#[test]
fn the_username_and_the_groups_never_reset_each_other() {
    let world = world();
    world.add_access_entry("prod", DEV, &[VIEW], json!({"username": "dev", "kubernetesGroups": ["a", "b"]}));
    let identity = || {
        let found = world.access_entry("prod", DEV).unwrap();
        json!([found["username"], sorted(&found["kubernetesGroups"])])
    };
    world.unchanged(MODULE, entry(json!({"kubernetes_groups": "b,a,b", "username": ""})));
    world.converges_as_planned(MODULE, entry(json!({"username": "web:{{SessionName}}"})));
    assert_eq!(identity(), json!(["web:{{SessionName}}", ["a", "b"]]));
    world.converges_as_planned(MODULE, entry(json!({"kubernetes_groups": []})));
    assert_eq!(identity(), json!(["web:{{SessionName}}", []]));
    assert_eq!(held(&world, DEV), json!({VIEW: []}));
}

#[test]
fn grants_come_before_revocations_and_the_diff_shows_what_differs() {
    let world = world();
    world.add_access_entry("prod", DEV, &[EDIT, "AmazonEKSAdminPolicy"], json!({}));
    let arn = format!("arn:aws:eks::aws:cluster-access-policy/{VIEW}");
    let args = entry(json!({"policies": [{"policy": EDIT, "namespaces": "web"}, {"policy": arn}]}));
    assert_eq!(
        world.module(MODULE).args(&args).check().diff().run()["diff"],
        json!({
            "before": {"policies": {"AmazonEKSAdminPolicy": "cluster", EDIT: "cluster"}},
            "after": {"policies": {EDIT: ["web"], VIEW: "cluster"}},
        })
    );
    let run = world.converges_as_planned(MODULE, &args);
    assert_eq!(
        run.operations(),
        ["AssociateAccessPolicy", "AssociateAccessPolicy", "DisassociateAccessPolicy"]
    );
    assert!(
        run["actions"][0]["summary"].as_str().unwrap().contains(VIEW),
        "narrowing is a revocation\n{run}"
    );
    assert_eq!(held(&world, DEV), json!({EDIT: ["web"], VIEW: []}));

    world.converges_as_planned(MODULE, entry(json!({"policies": []})));
    assert_eq!(held(&world, DEV), json!({}));
}

#[test]
fn policies_are_read_through_every_page() {
    let world = world();
    world.add_access_entry("prod", DEV, &[EDIT, VIEW, "AmazonEKSAdminPolicy"], json!({}));
    world.set_page_size(1);
    world.set_empty_pages(true);
    world.converges_as_planned(MODULE, entry(json!({"policies": [{"policy": "AmazonEMRJobPolicy"}]})));
    assert_eq!(held(&world, DEV), json!({"AmazonEMRJobPolicy": []}));
}

#[test]
fn an_entry_that_eks_made_is_adopted() {
    let world = world();
    world.active_nodegroup("prod", "workers", json!({}));
    let node = |extra| merged(entry(json!({"principal_arn": NODE_ROLE})), extra);
    let same = node(json!({"type": "ec2_linux", "kubernetes_groups": [], "policies": []}));
    assert_eq!(world.unchanged(MODULE, same)["kubernetes_groups"], json!(["system:nodes"]));
    assert_eq!(world.converges(MODULE, node(json!({"tags": {"a": "b"}}))).operations(), ["TagResource"]);
    world.refuses(MODULE, node(json!({"type": "STANDARD"})), "immutable").assert_msg("EC2_LINUX to STANDARD");
    world
        .refuses(MODULE, node(json!({"policies": [{"policy": VIEW}]})), "immutable")
        .assert_msg("`policies`");
    world.converges(MODULE, node(json!({"state": "absent", "force": true})));
    assert_eq!(world.converges(MODULE, node(json!({"type": "EC2_LINUX"})))["type"], "EC2_LINUX");
}

#[test]
fn a_service_linked_role_can_be_read_but_not_changed() {
    let world = world();
    let linked =
        "arn:aws:iam::123456789012:role/aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS";
    world.unchanged(MODULE, entry(json!({"principal_arn": linked})));
    world.refuses(MODULE, entry(json!({"principal_arn": linked, "state": "absent"})), "refused");
}

#[test]
fn a_principal_stays_text_in_the_url() {
    let world = world();
    let odd = "arn:aws:iam::123456789012:role/a%2Fb/../c?d#e/x+y=z,@_.-";
    let args = entry(json!({"principal_arn": odd, "policies": [{"policy": VIEW}], "tags": {"a": "b"}}));
    world.converges(MODULE, &args);
    assert_eq!(held(&world, odd), json!({VIEW: []}));
    world.converges(MODULE, merged(&args, json!({"state": "absent"})));
}

#[test]
fn a_misspelt_policy_leaves_no_half_made_entry() {
    let args = entry(json!({"policies": [{"policy": "AmazonEKSVeiwPolicy"}]}));
    world().refuses(MODULE, args, "not_found").assert_msg("the nearest is AmazonEKSViewPolicy");
}

#[test]
fn bad_input_is_refused_before_any_request() {
    let world = world();
    for (extra, names) in [
        (json!({"principal_arn": "arn:aws:sts::123456789012:assumed-role/dev/me"}), "`principal_arn`"),
        (json!({"principal_arn": null}), "`principal_arn` is required"),
        (json!({"policies": [{"policy": VIEW, "namespaces": []}]}), "`policies[0].namespaces`"),
        (json!({"policies": [{"policy": VIEW, "namespaces": ""}]}), "`policies[0].namespaces`"),
        (json!({"policies": [{"policy": VIEW, "namespace": "web"}]}), "the nearest is `namespaces`"),
        (json!({"policies": [{"policy": VIEW}, {"policy": VIEW, "namespaces": "a"}]}), "twice"),
        (json!({"policies": [{"policy": "arn:aws:iam::aws:policy/ReadOnlyAccess"}]}), "`policies[0].policy`"),
        (json!({"kubernetes_groups": ["system:masters"]}), "system:masters"),
        (json!({"username": "system:admin"}), "`username`"),
        (json!({"username": "dev{{SessionName}}"}), "colon"),
        (json!({"type": "EC2_LINUX", "username": "node"}), "`username`"),
        (json!({"type": "NODE"}), "`type`"),
    ] {
        let run = world.refuses(MODULE, entry(extra), "invalid_input").assert_msg(names);
        assert!(run.calls.is_empty(), "{run}");
    }
}

#[test]
fn a_no_op_makes_four_reads() {
    let world = world();
    world.add_access_entry("prod", DEV, &[VIEW], json!({}));
    let run = world.unchanged(MODULE, entry(json!({"policies": [{"policy": VIEW}]})));
    let mut requests = run.requests();
    requests.sort_unstable();
    assert_eq!(
        requests,
        ["DescribeAccessEntry", "DescribeCluster", "GetRole", "ListAssociatedAccessPolicies"]
    );
}
