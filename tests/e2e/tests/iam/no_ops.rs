//! What a run with nothing to do asks of AWS.

use converge_e2e::Fault;

use super::*;

#[test]
fn a_roles_reads_all_go_out_together() {
    let world = with_prod();
    let policies =
        json!({"managed_policies": ["AmazonEBSCSIDriverPolicy"], "inline_policies": {"p": allowing("s3:A")}});
    let args = merged(irsa("prod", &["api"]), policies);
    world.converges(ROLE, &args);

    // No read is answered until all have arrived.
    let reads =
        ["DescribeCluster", "GetRole", "GetRolePolicy", "ListAttachedRolePolicies", "ListRolePolicies"];
    let held = reads.map(|read| world.inject(Fault::Hang.on(read)));
    let running = world.module(ROLE).args(&args).env("CONVERGE_REQUEST_TIMEOUT", "600").spawn();
    held.iter().for_each(|read| read.wait_for_hit());
    held.iter().for_each(|read| read.release());
    assert_eq!(running.wait().assert_unchanged().requests().len(), reads.len());
}

#[test]
fn other_no_ops_read_only_what_they_need() {
    let world = with_prod();
    for (module, args, requests) in [
        (ROLE, role("fargate", json!({"cluster_name": "prod"})), 3),
        (PROVIDER, json!({"cluster_name": "prod", "tags": {"a": "1"}}), 2),
    ] {
        world.converges(module, &args);
        assert_eq!(world.unchanged(module, &args).requests().len(), requests);
    }
}
