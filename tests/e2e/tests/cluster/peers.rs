//! Second opinions: moto on the wire format, and a real kube-apiserver on readiness.

use converge_e2e::programs::{self, KubeApiserver};
use converge_e2e::{World, json};

use super::*;

#[test]
fn moto_creates_keeps_and_deletes_a_cluster_and_a_profile() {
    let (Some(moto), Some(python)) = (programs::moto(), programs::python_with_boto()) else { return };
    let mut world = World::new();
    world.set_env("AWS_ENDPOINT_URL", moto.url());
    let list = "import boto3; print(*[s['SubnetId'] for s in boto3.client('ec2', 'us-east-1').describe_subnets()['Subnets'][:2]])";
    let listed = world.command(python).args(["-c", list]).output().unwrap();
    let subnets: Vec<&str> = str::from_utf8(&listed.stdout).unwrap().split_whitespace().collect();
    assert_eq!(subnets.len(), 2, "{listed:?}");

    let cluster = creating(json!({
        "subnets": subnets, "security_groups": ["default"], "version": "1.33", "tags": {"a": "b"},
        "log_retention_days": 30, "use_kubernetes": false,
    }));
    let profile = json!({
        "name": "web", "cluster_name": "prod", "role_arn": POD_ROLE, "subnets": subnets, "wait": true,
        "selectors": [{"namespace": "web", "labels": {"appName": "shop"}}],
    });
    let created = world.converges(MODULE, &cluster);
    assert_eq!((&created["status"], &created["tags"]), (&json!("ACTIVE"), &json!({"a": "b"})));
    assert!(created["resources_vpc_config"]["security_group_ids"][0].as_str().unwrap().starts_with("sg-"));
    for days in [7, 0] {
        let changed = world.converges(MODULE, merged(&cluster, json!({"log_retention_days": days})));
        assert_eq!(changed["log_retention_days"], days);
    }
    assert_eq!(world.converges("fargate_profile", &profile)["selectors"], profile["selectors"]);
    world.converges("fargate_profile", merged(&profile, json!({"state": "absent"})));
    world.converges(MODULE, deleting(json!({})));
}

#[test]
fn a_real_api_server_is_waited_for_from_its_start() {
    let Some(server) = KubeApiserver::spawn(&[]) else { return };
    let world = World::new();
    world.point_endpoint("prod", &server.url(), server.ca_pem());
    let run =
        world.run(MODULE, creating(json!({"wait_for_endpoint": true, "wait_timeout": 170}))).assert_changed();
    assert_eq!(run["endpoint_ready"], true);
    // The next task, with no sleep and no retry.
    let next = server.admin_kubectl().args(["get", "namespace", "kube-system"]).output().unwrap();
    assert!(next.status.success(), "{next:?}\n{}", server.log());
}
