//! The permissions that calls need, and the policy that is enforced.

use converge_sim::Policy;
use converge_sim::network::*;
use serde_json::json;

use crate::http::{elements, send, try_send};
use crate::*;

const EKS: &str = "arn:aws:eks:us-east-1:123456789012";

fn allow(action: &str, resource: &str) -> Value {
    json!({"Effect": "Allow", "Action": action, "Resource": resource})
}

#[test]
fn each_call_tells_what_it_needed() {
    let sim = sim_with_cluster();
    sim.create_bucket("bkt");
    let group = sim.active_nodegroup("c", "n", NONE)["nodegroupArn"].take();
    let (group, cluster) = (group.as_str().unwrap(), format!("{EKS}:cluster/c"));
    let needed = |service, call: &str, body: Value| {
        send(sim.url(), service, call, &body.as_str().map_or_else(|| body.to_string(), String::from));
        sim.calls().pop().unwrap().permissions.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    };
    let entry = format!("GET /clusters/c/access-entries/{}", converge_sim::encode(POD_ROLE));
    for (service, call, wanted) in [
        ("eks", "GET /clusters", "eks:ListClusters on *".into()),
        ("eks", "GET /addons/supported-versions?addonName=coredns", "eks:DescribeAddonVersions on *".into()),
        ("eks", "GET /clusters/c/node-groups", format!("eks:ListNodegroups on {cluster}")),
        ("eks", "GET /clusters/c/node-groups/n", format!("eks:DescribeNodegroup on {group}")),
        ("eks", "GET /clusters/c/updates/1", format!("eks:DescribeUpdate on {cluster}")),
        ("eks", "GET /clusters/c/updates?nodegroupName=n", format!("eks:ListUpdates on {group}")),
        (
            "eks",
            "GET /clusters/c/fargate-profiles/p",
            format!("eks:DescribeFargateProfile on {EKS}:fargateprofile/c/p/*"),
        ),
        ("eks", &entry, format!("eks:DescribeAccessEntry on {EKS}:access-entry/c/role/{ACCOUNT}/eks-pods/*")),
        (
            "eks",
            &format!("DELETE /tags/{}", converge_sim::encode(group)),
            format!("eks:UntagResource on {group}"),
        ),
        (
            "eks",
            "POST /clusters/c/node-groups/n/update-version",
            format!("eks:UpdateNodegroupVersion on {group}, iam:PassRole on {NODE_ROLE}"),
        ),
        ("s3", "HEAD /bkt", "s3:ListBucket on arn:aws:s3:::bkt".into()),
        ("s3", "DELETE /bkt?lifecycle", "s3:PutLifecycleConfiguration on arn:aws:s3:::bkt".into()),
        ("s3", "GET /bkt/a/b?versionId=null", "s3:GetObjectVersion on arn:aws:s3:::bkt/a/b".into()),
        ("ec2", "GET /?Action=DescribeSubnets", "ec2:DescribeSubnets on *".into()),
        ("sts", "GET /?Action=GetCallerIdentity", String::new()),
    ] {
        assert_eq!(needed(service, call, json!("")), wanted);
    }
    let tags = json!({"tags": {"a": "b"}});
    assert_eq!(
        needed("eks", "POST /clusters", sim.cluster_request("d", tags.clone())),
        format!(
            "eks:CreateCluster on *, eks:TagResource on {EKS}:cluster/d, ec2:DescribeSubnets on *, iam:PassRole on {CLUSTER_ROLE}"
        )
    );
    assert_eq!(
        needed("eks", "POST /clusters/c/fargate-profiles", sim.fargate_profile_request("p", tags)),
        format!(
            "eks:CreateFargateProfile on {cluster}, eks:TagResource on {cluster}, eks:TagResource on {EKS}:fargateprofile/c/p/*, ec2:DescribeSubnets on *, iam:PassRole on {POD_ROLE}"
        )
    );
    assert_eq!(
        needed("s3", "PUT /new", json!("<Tags><Tag></Tag></Tags>")),
        "s3:CreateBucket on arn:aws:s3:::new, s3:TagResource on arn:aws:s3:::new"
    );
}

#[test]
fn a_call_needs_an_allow_and_any_deny_wins() {
    let sim = sim_with_cluster();
    let everything = allow("*", "*");
    let on_condition = |key: &str, value: serde_json::Value| json!({"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": {"StringLike": {key: value}}});
    let in_region = |operator: &str| json!({"Effect": "Allow", "Action": "*", "Resource": "*", "Condition": {operator: {"aws:RequestedRegion": "us-*"}}});
    for (statements, status) in [
        (json!([]), 403),
        (allow("EKS:describe*", "arn:aws:eks:*:*:cluster/?"), 200),
        (allow("eks:*", "arn:*:eks:*:${aws:PrincipalAccount}:*c"), 200),
        (allow("eks:Describe", "*"), 403),
        (allow("eks:*", "arn:aws:eks:*:*:cluster/C"), 403),
        (allow("eks:*", "arn:aws:eks:*:*:cluster/c?"), 403),
        (json!({"Effect": "Allow", "NotAction": "s3:*", "NotResource": "arn:aws:s3:::*"}), 200),
        (json!([everything, {"Effect": "Deny", "Action": "eks:DescribeCluster", "Resource": "*"}]), 403),
        (json!([{"Effect": "Deny", "NotAction": "eks:*", "Resource": "*"}, everything]), 200),
        (in_region("StringLike"), 200),
        (in_region("StringNotLike"), 403),
        (in_region("StringEquals"), 403),
        (on_condition("aws:PrincipalArn", json!("arn:aws:iam::${aws:PrincipalAccount}:*")), 200),
        (on_condition("aws:PrincipalAccount", json!(123_456_789_012_u64)), 200),
    ] {
        sim.set_policy(&json!({"Statement": statements}));
        assert_eq!(send(sim.url(), "eks", "GET /clusters/c", "").status, status, "{statements}");
        assert!(sim.cluster("c").is_some(), "seeding is exempt");
    }
    sim.set_policy(&json!({"Statement": in_region("NumericEquals")}));
    assert_eq!((send(sim.url(), "eks", "GET /clusters/c", "").status, sim.unknown_calls().len()), (400, 1));
    let own =
        json!({"Effect": "Deny", "Action": "eks:*", "Resource": "arn:aws:eks:*:*:cluster/${aws:username}"});
    sim.set_policy(&json!({"Statement": [everything, own]}));
    assert_eq!(send(sim.url(), "eks", "GET /clusters/c", "").status, 400);
    for bad in [
        json!({}),
        json!({"Statement": {"Effect": "Allow", "Action": "*"}}),
        json!({"Statement": allow("eks", "*")}),
    ] {
        assert!(Policy::parse(&bad).is_err(), "{bad}");
    }
}

#[test]
fn a_create_needs_to_pass_its_role() {
    let sim = sim();
    let create = |service: &str| {
        let mut pass = allow("iam:PassRole", CLUSTER_ROLE);
        pass["Condition"] = json!({"StringEquals": {"iam:PassedToService": service}});
        sim.set_policy(
            &json!({"Statement": [allow("eks:CreateCluster", "*"), allow("ec2:DescribeSubnets", "*"), pass]}),
        );
        send(sim.url(), "eks", "POST /clusters", &sim.cluster_request("c", NONE).to_string())
    };
    assert!(create("ec2.amazonaws.com").body.contains("not authorized to perform: iam:PassRole"));
    assert!(sim.cluster("c").is_none());
    assert_eq!(create("eks.amazonaws.com").status, 200);
}

#[test]
fn s3_denies_key_by_key_and_hides_what_is_missing() {
    let sim = sim();
    sim.create_bucket("bkt");
    sim.s3("PUT", "/bkt/kept", "");
    sim.s3("PUT", "/bkt/tmp/a", "");
    sim.set_policy(&json!({"Statement": [allow("s3:GetObject", "*"), allow("s3:DeleteObject", "arn:aws:s3:::bkt/tmp/*")]}));
    let status = |call| send(sim.url(), "s3", call, "").status;
    assert_eq!(["GET /bkt?versioning", "GET /none?versioning", "GET /bkt/none"].map(status), [403, 404, 403]);
    let batch = "<Delete><Quiet>true</Quiet><Object><Key>kept</Key></Object><Object><Key>tmp/a</Key></Object></Delete>";
    let reply = try_send(sim.url(), "s3", "POST /bkt?delete", "x-amz-checksum-crc32c: x\r\n", batch).unwrap();
    assert_eq!([elements(&reply.body, "Key"), elements(&reply.body, "Code")], [["kept"], ["AccessDenied"]]);
    sim.enforce(None);
    assert_eq!(["GET /bkt/kept", "GET /bkt/tmp/a"].map(status), [200, 404]);
}
