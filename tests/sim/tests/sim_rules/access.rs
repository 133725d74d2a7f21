//! Access entries, pod identity, and who the caller is.

use std::time::Duration;

use converge_sim::encode;
use converge_sim::network::*;
use serde_json::json;

use crate::http::{connect, elements, exchange, send};
use crate::signer::Signer;
use crate::*;

const DEV: &str = "arn:aws:iam::123456789012:role/team/dev";
const VIEW: &str = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy";

fn entry(principal: &str) -> String {
    format!("/clusters/c/access-entries/{}", encode(principal))
}

#[test]
fn even_reads_need_an_api_mode() {
    let sim = sim();
    sim.active_cluster_with("c", json!({"accessConfig": null}));
    refuses(&sim, "GET /clusters/c/access-entries", NONE, INVALID_REQUEST, "authentication mode");
    let to_api = json!({"accessConfig": {"authenticationMode": "API"}});
    refuses(&sim, "POST /clusters/c/update-config", to_api, INVALID, "from CONFIG_MAP to API");
}

#[test]
fn eks_makes_entries_for_the_creator_and_for_nodes() {
    let sim = sim();
    sim.add_key("AKIADEV", DEV);
    sim.as_key("AKIADEV").active_cluster("c");
    sim.active_nodegroup("c", "n", NONE);
    sim.active_fargate_profile("c", "p", NONE);
    sim.eks_now("DELETE", "/clusters/c/node-groups/n", NONE);
    let admin = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy";
    let admins =
        sim.eks("GET", &format!("/clusters/c/access-entries?associatedPolicyArn={}", encode(admin)), NONE);
    assert_eq!(admins["accessEntries"], json!([DEV]));
    assert_eq!(sim.access_entry("c", NODE_ROLE).unwrap()["type"], "EC2_LINUX");
    assert_eq!(sim.access_entry("c", POD_ROLE).unwrap()["username"], "system:node:{{SessionName}}");
    refuses(&sim, &format!("GET {}/access-policies", entry(NODE_ROLE)), NONE, INVALID, "STANDARD");
}

#[test]
fn a_bad_entry_is_refused() {
    let sim = sim_with_cluster();
    let create = "POST /clusters/c/access-entries";
    for (body, text) in [
        (json!({"principalArn": "arn:aws:sts::123456789012:assumed-role/dev/s"}), "format is not valid"),
        (
            json!({"principalArn": "arn:aws:iam::123456789012:role/aws-service-role/x/y"}),
            "Service Linked Role",
        ),
        (json!({"principalArn": DEV, "username": "eks:me"}), "must not begin with eks:"),
        (json!({"principalArn": DEV, "username": "me{{SessionName}}"}), "colon"),
        (json!({"principalArn": DEV, "kubernetesGroups": ["system:masters"]}), "cannot start with system:"),
        (json!({"principalArn": DEV, "type": "EC2_LINUX", "username": "me"}), "not allowed"),
    ] {
        refuses(&sim, create, body, INVALID, text);
    }
    refuses(&sim, create, json!({"principalArn": USER_ARN}), IN_USE, "already in use");
}

#[test]
fn an_update_resets_what_it_omits() {
    let sim = sim_with_cluster();
    sim.add_access_entry("c", DEV, &[], json!({"username": "dev", "kubernetesGroups": ["a"]}));
    let updated = &sim.eks("POST", &entry(DEV), json!({"kubernetesGroups": ["b"]}))["accessEntry"];
    assert_eq!(updated["username"], "arn:aws:sts::123456789012:assumed-role/dev/{{SessionName}}");
    assert_eq!(
        sim.eks("POST", &entry(DEV), json!({"username": "dev"}))["accessEntry"]["kubernetesGroups"],
        json!([])
    );
}

#[test]
fn associating_again_replaces_the_scope() {
    let sim = sim_with_cluster();
    let uri = format!("{}/access-policies", entry(DEV));
    let scoped = |namespaces: Value| json!({"policyArn": VIEW, "accessScope": {"type": "namespace", "namespaces": namespaces}});
    refuses(&sim, &format!("POST {uri}"), scoped(json!(["a"])), NOT_FOUND, "principalArn could not be found");
    sim.add_access_entry("c", DEV, &["AmazonEKSViewPolicy"], NONE);
    refuses(&sim, &format!("POST {uri}"), scoped(json!([])), INVALID, "Namespaces");
    sim.eks("POST", &uri, scoped(json!(["a"])));
    let scopes: Vec<_> =
        sim.access_policies("c", DEV).iter().map(|policy| policy["accessScope"].clone()).collect();
    assert_eq!(scopes, [json!({"type": "namespace", "namespaces": ["a"]})]);
}

#[test]
fn a_service_account_has_one_association() {
    let sim = sim_with_cluster();
    let uri = "/clusters/c/pod-identity-associations";
    let body = |role: &str| json!({"namespace": "web", "serviceAccount": "app", "roleArn": role});
    let create = format!("POST {uri}");
    refuses(
        &sim,
        &create,
        body("arn:aws:iam::210987654321:role/x"),
        "AccessDeniedException",
        "Cross-account",
    );
    let id = sim.eks("POST", uri, body(DEV))["association"]["associationId"].as_str().unwrap().to_owned();
    refuses(&sim, &create, body(DEV), IN_USE, &id);
    refuses(&sim, &create, body(POD_ROLE), IN_USE, "different IAM role");
    refuses(&sim, &format!("POST {uri}/{id}"), json!({"roleArn": DEV}), INVALID, "must change");
    refuses(&sim, &format!("POST {uri}/{id}"), json!({"policy": "{}"}), INVALID, "disableSessionTags");
    let summary =
        &sim.eks("GET", &format!("{uri}?namespace=web&serviceAccount=app"), NONE)["associations"][0];
    assert_eq!((&summary["associationId"], &summary["roleArn"]), (&json!(id), &NONE));
}

#[test]
fn assumed_keys_need_their_token_and_expire() {
    let sim = sim();
    let form = format!(
        "Action=AssumeRoleWithWebIdentity&RoleArn={}&RoleSessionName=ci&WebIdentityToken=a.b.c",
        encode(DEV)
    );
    let assumed = exchange(connect(sim.url()), "POST /", "", &form).unwrap().body;
    let (key, token) = (&elements(&assumed, "AccessKeyId")[0], &elements(&assumed, "SessionToken")[0]);
    let secret = &elements(&assumed, "SecretAccessKey")[0];
    let who = |token: &str| {
        let signer = Signer { key, secret, token: Some(token), ..Signer::new("sts") };
        signer.send(&sim, "POST /", "Action=GetCallerIdentity").body
    };
    assert_eq!(elements(&who(token), "Arn"), ["arn:aws:sts::123456789012:assumed-role/dev/ci"]);
    assert_eq!(elements(&who("other"), "Code"), ["InvalidClientTokenId"]);
    let wrong = Signer { key, token: Some(token), ..Signer::new("sts") }.send(
        &sim,
        "POST /",
        "Action=GetCallerIdentity",
    );
    assert_eq!(elements(&wrong.body, "Code"), ["SignatureDoesNotMatch"]);
    sim.expire_key(key, Duration::ZERO);
    assert_eq!(elements(&who(token), "Code"), ["ExpiredToken"]);
    assert_eq!(exchange(connect(sim.url()), "GET /clusters", "", "").unwrap().status, 403);
}

#[test]
fn ec2_filters_by_vpc_and_refuses_unknown_ids() {
    let sim = sim();
    let ec2 =
        |form: &str| send(sim.url(), "ec2", "POST /", &format!("Version=2016-11-15&Action={form}")).body;
    let by_name = "DescribeSecurityGroups&Filter.1.Name=group-name&Filter.1.Value.1=nod*";
    assert_eq!(elements(&ec2(by_name), "vpcId"), [OTHER_VPC, VPC]);
    assert_eq!(
        elements(&ec2(&format!("{by_name}&Filter.2.Name=vpc-id&Filter.2.Value.1={VPC}")), "vpcId"),
        [VPC]
    );
    assert_eq!(elements(&ec2("DescribeSubnets&SubnetId.1=subnet-0"), "Code"), ["InvalidSubnetID.NotFound"]);
    assert_eq!(elements(&ec2("DescribeSubnets&Filter.1.Name=colour"), "Code"), ["InvalidParameterValue"]);
    assert_eq!(elements(&ec2("RunInstances"), "Code"), ["InvalidAction"]);
}
