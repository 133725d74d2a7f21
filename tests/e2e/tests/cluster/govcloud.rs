//! GovCloud, which has a partition of its own and no capabilities.

use super::*;

#[test]
fn a_cluster_is_made_purged_exported_waited_for_and_deleted() {
    let world = World::new().moved_to("us-gov-west-1");
    world.run(MODULE, creating(json!({}))).failure("aws").assert_msg("not a valid IAM role ARN");
    let access =
        json!({"access_entries": [granting(&world.local(PLATFORM), ADMIN)], "purge_access_entries": true});
    let args = creating(merged(access, json!({"role_arn": world.local(CLUSTER_ROLE)})));
    let made = world.converges(MODULE, &args);
    assert_eq!(made["arn"], "arn:aws-us-gov:eks:us-gov-west-1:123456789012:cluster/prod");
    let lacking = world.try_eks("GET", "/clusters/prod/capabilities", Value::Null).unwrap_err();
    assert!(lacking.status == 403 && lacking.message.starts_with("Unable to determine"), "{lacking}");

    world.active_nodegroup("prod", "web", json!({}));
    world.add_access_entry("prod", &world.local(&role("stray")), &[VIEW], json!({}));
    assert_eq!(world.converges_as_planned(MODULE, &args).writes(), ["DeleteAccessEntry"]);
    let all = json!({"name": "prod", "include": "all", "export": true, "wait_until_settled": true});
    assert_eq!(world.unchanged("eks_cluster_info", all).warnings(), [""; 0]);
    world.converges_as_planned("eks_upgrade", json!({"name": "prod", "version": "1.35"}));
    let gone = world.converges_as_planned(MODULE, deleting(json!({"cascade": true})));
    assert_eq!((gone.writes(), gone.warnings()), (vec!["DeleteNodegroup", "DeleteCluster"], vec![]));
}
