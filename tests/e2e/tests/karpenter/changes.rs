//! Changing a setup, mending it, and living beside what others made.

use super::*;

#[test]
fn drift_is_mended_and_what_others_added_stays() {
    let world = prod();
    world.run(MODULE, task(json!({"subnets": SUBNETS, "tags": {"old": "1"}}))).assert_changed();
    let theirs = json!({"Sid": "Theirs", "Effect": "Deny", "Principal": "*", "Action": "sqs:PurgeQueue"});
    let edits = json!({"Policy": json!({"Statement": [theirs]}).to_string(), "KmsMasterKeyId": KMS_KEY});
    sqs(&world, "SetQueueAttributes", json!({"Attributes": edits}));
    let disabled = json!({"Name": RULES[0], "EventPattern": r#"{"source": ["a"]}"#, "State": "DISABLED", "Description": "d"});
    world.json(Service::Events, "PutRule", disabled);
    let target = json!({"Id": "audit", "Arn": "arn:aws:sns:us-east-1:123456789012:audit"});
    world.json(Service::Events, "PutTargets", json!({"Rule": RULES[0], "Targets": [target]}));
    tag_for(&world, SUBNET_C1, "prod");
    world.delete_role(NODES);

    let args = task(json!({"subnets": [SUBNET_A1, SUBNET_C1], "tags": {"new": "2"}, "purge_tags": true}));
    world.converges_as_planned(MODULE, args);
    assert!(world.has_live_entry("prod", &role_arn(NODES)));
    let (attributes, mended) = (queue(&world)["attributes"].clone(), rule(&world, RULES[0]));
    let policy: Value = serde_json::from_str(attributes["Policy"].as_str().unwrap()).unwrap();
    assert_eq!((&policy["Statement"][0], policy["Statement"].as_array().unwrap().len()), (&theirs, 3));
    assert_eq!(
        [&attributes["KmsMasterKeyId"], &mended["state"], &mended["description"]],
        [KMS_KEY, "ENABLED", "d"]
    );
    assert_eq!([&queue(&world)["tags"], &mended["tags"]], [&json!({OWNER: PROD, "new": "2"}); 2]);
    assert_eq!(
        [SUBNET_B1, SUBNET_C1].map(|id| tags_of(&world, id)),
        [Value::Null, json!({DISCOVERY: "prod"})]
    );
    world.unchanged(MODULE, task(json!({"purge_tags": true})));

    tag_for(&world, SUBNET_A1, "staging");
    world.converges_as_planned(MODULE, absent()).assert_warning("1 target of somebody else's");
    assert_eq!(rule(&world, RULES[0])["targets"], json!({"audit": target}));
    let left = [SUBNET_A1, SUBNET_C1].map(|id| tags_of(&world, id));
    assert_eq!(left, [json!({DISCOVERY: "staging"}), json!({DISCOVERY: "prod"})]);
}

#[test]
fn the_binding_moves_and_leaves_nothing_behind() {
    let world = prod();
    let bound = || -> Vec<Value> {
        world.pod_identity_associations("prod").iter().map(|it| it["namespace"].clone()).collect()
    };
    let boundary = "arn:aws:iam::123456789012:policy/limit";
    world.add_managed_policy(boundary);
    world.run(MODULE, task(json!({"permissions_boundary": boundary}))).assert_changed();
    world.active_addon("prod", "eks-pod-identity-agent", json!({}));
    assert!(
        world.converges_as_planned(MODULE, task(json!({"namespace": "karpenter"}))).warnings().is_empty()
    );
    assert_eq!(bound(), ["karpenter"]);
    assert_eq!(world.unchanged(MODULE, task(json!({})))["namespace"], "karpenter");

    world.converges_as_planned(MODULE, task(json!({"identity": "irsa"})));
    assert!(bound().is_empty() && world.role(CONTROLLER).is_none());
    assert_eq!(world.role(IRSA_CONTROLLER).unwrap()["boundary"], boundary);
    assert_eq!(world.unchanged(MODULE, task(json!({})))["controller_role_arn"], role_arn(IRSA_CONTROLLER));

    world.converges_as_planned(MODULE, task(json!({"identity": "pod_identity"})));
    assert!(bound() == ["karpenter"] && world.role(IRSA_CONTROLLER).is_none());
}

#[test]
fn a_users_node_role_is_never_changed_and_an_earlier_one_keeps_its_access_until_absent() {
    let world = prod();
    let [first, second, shared] =
        ["first", "second", "shared"].map(|it| role_for(&world, it, "ec2.amazonaws.com"));
    world.add_access_entry("prod", &shared, &[], json!({"type": "EC2_WINDOWS"}));
    let before = (world.snapshot()["roles"].clone(), world.access_entry("prod", &shared));

    let made = world.converges_as_planned(MODULE, task(json!({"node_role": "first"})));
    assert!(made["node_role_arn"] == first && world.role(NODES).is_none());
    assert_eq!(world.unchanged(MODULE, task(json!({})))["node_role"], "first");
    world.run(MODULE, task(json!({"node_role": second}))).assert_changed();
    let moved = world.converges_as_planned(MODULE, task(json!({"node_role": shared, "tags": {"a": "1"}})));
    moved.assert_warning("no longer give nodes the role second");
    assert!(world.has_live_entry("prod", &first));

    world.active_nodegroup("prod", "system", json!({"nodeRole": second}));
    world.converges_as_planned(MODULE, absent()).assert_warning("node group system");
    assert!(world.access_entry("prod", &first).is_none() && world.has_live_entry("prod", &second));
    assert_eq!(world.access_entry("prod", &shared), before.1);
    for arn in [first, second, shared] {
        assert_eq!(world.snapshot()["roles"][&arn], before.0[&arn]);
    }
}
