//! IAM's roles and providers, and how EKS sees them.

use converge_sim::{Fault, encode};
use serde_json::json;

use crate::http::{Response, elements, send};
use crate::signer::Signer;
use crate::*;

const ADMIN: &str = "arn:aws:iam::aws:policy/AdministratorAccess";
const ROLE: (&str, &str) = ("RoleName", "r");
const INLINE: &str = r#"{"Statement": {"Effect": "Allow", "Action": "s3:*", "Resource": "*"}}"#;

fn trusting(principal: Value) -> Value {
    let statement =
        json!({"Effect": "Allow", "Principal": principal, "Action": ["sts:AssumeRole", "sts:TagSession"]});
    json!({"Version": "2012-10-17", "Statement": statement})
}

fn service(name: &str) -> Value {
    trusting(json!({"Service": [format!("{name}.amazonaws.com")]}))
}

fn iam(sim: &Sim, action: &str) -> Response {
    send(sim.url(), "iam", "POST /", &format!("Version=2010-05-08&Action={action}"))
}

fn create(sim: &Sim, name: &str, trust: &Value) -> String {
    let call = format!("CreateRole&RoleName={name}&AssumeRolePolicyDocument={}", encode(&trust.to_string()));
    elements(&iam(sim, &call).body, "Arn").remove(0)
}

#[test]
fn a_trust_policy_comes_back_rewritten_and_encoded() {
    let sim = sim();
    let peer = sim.create_role("peer", &service("ec2"));
    sim.create_role("r", &trusting(json!({"AWS": ["210987654321", peer], "Service": ["eks.amazonaws.com"]})));
    let stored = sim.role("R").unwrap()["trust"].clone();
    let principal = json!({"Service": "eks.amazonaws.com", "AWS": [peer, "arn:aws:iam::210987654321:root"]});
    assert_eq!(stored["Statement"][0]["Principal"].to_string(), principal.to_string());
    assert_eq!(
        elements(&sim.iam("GetRole", &[ROLE]), "AssumeRolePolicyDocument"),
        [encode(&stored.to_string())]
    );
    let id = sim.role("peer").unwrap()["id"].clone();
    sim.iam("DeleteRole", &[("RoleName", "peer")]);
    assert_eq!(sim.role("r").unwrap()["trust"]["Statement"][0]["Principal"]["AWS"][0], id);
}

#[test]
fn bad_calls_are_refused_and_change_nothing() {
    let sim = sim();
    sim.create_role("r", &service("eks"));
    let (before, good) = (sim.snapshot(), service("eks").to_string());
    let with_sid =
        |sid: &str| json!({"Sid": sid, "Effect": "Allow", "Principal": {"AWS": "*"}, "Action": "sts:*"});
    for (document, code, text) in [
        ("{".into(), "MalformedPolicyDocument", "invalid Json"),
        (INLINE.into(), "MalformedPolicyDocument", "prohibited field Resource"),
        (json!({"Statement": []}).to_string(), "MalformedPolicyDocument", "Syntax"),
        (
            json!({"Statement": [with_sid("A"), with_sid("A")]}).to_string(),
            "MalformedPolicyDocument",
            "unique",
        ),
        (json!({"Statement": [with_sid("a-b")]}).to_string(), "MalformedPolicyDocument", "alpha-numeric"),
        (trusting(json!({"AWS": "AROAGONE"})).to_string(), "MalformedPolicyDocument", "Invalid principal"),
        (json!({"Statement": [with_sid(&"a".repeat(2048))]}).to_string(), "LimitExceeded", "2048"),
    ] {
        assert_refused(
            sim.try_iam("UpdateAssumeRolePolicy", &[ROLE, ("PolicyDocument", &document)]),
            code,
            text,
        );
    }
    let trust = ("AssumeRolePolicyDocument", good.as_str());
    let pathless = ("PolicyArn", "arn:aws:iam::aws:policy/AmazonEBSCSIDriverPolicy");
    type Parameters<'a> = &'a [(&'a str, &'a str)];
    let refused: [(&str, Parameters, &str); 9] = [
        ("CreateRole", &[("RoleName", "R"), trust], "EntityAlreadyExists"),
        ("CreateRole", &[("RoleName", "a b"), trust], "ValidationError"),
        ("CreateRole", &[("RoleName", "s"), ("Path", "/a"), trust], "ValidationError"),
        ("UpdateRole", &[ROLE, ("Description", "new"), ("MaxSessionDuration", "60")], "ValidationError"),
        ("AttachRolePolicy", &[ROLE, pathless], "NoSuchEntity"),
        ("DetachRolePolicy", &[ROLE, ("PolicyArn", ADMIN)], "NoSuchEntity"),
        ("PutRolePermissionsBoundary", &[ROLE, ("PermissionsBoundary", pathless.1)], "NoSuchEntity"),
        ("PutRolePolicy", &[ROLE, ("PolicyName", "p"), ("PolicyDocument", &good)], "MalformedPolicyDocument"),
        ("TagRole", &[ROLE, ("Tags.member.1.Key", "aws:x"), ("Tags.member.1.Value", "")], "InvalidInput"),
    ];
    for (action, parameters, code) in refused {
        assert_refused(sim.try_iam(action, parameters), code, "");
    }
    assert_eq!(sim.snapshot(), before);
}

#[test]
fn attachments_are_limited_and_paged_and_tag_keys_ignore_case() {
    let sim = sim();
    sim.create_role("r", &service("eks"));
    for n in 0..11 {
        let arn = format!("arn:aws:iam::123456789012:policy/p{n}");
        sim.add_managed_policy(&arn);
        assert_eq!(sim.try_iam("AttachRolePolicy", &[ROLE, ("PolicyArn", &arn)]).is_ok(), n < 10);
    }
    sim.set_page_size(7);
    let marker = elements(&iam(&sim, "ListAttachedRolePolicies&RoleName=r").body, "Marker").remove(0);
    let rest = iam(&sim, &format!("ListAttachedRolePolicies&RoleName=r&Marker={marker}")).body;
    assert_eq!(elements(&rest, "PolicyName"), ["p7", "p8", "p9"]);
    assert_eq!(elements(&rest, "IsTruncated"), ["false"]);
    for key in ["Team", "team"] {
        sim.iam("TagRole", &[ROLE, ("Tags.member.1.Key", key), ("Tags.member.1.Value", key)]);
    }
    assert_eq!(sim.role("r").unwrap()["tags"], json!({"Team": "team"}));
}

#[test]
fn policies_and_instance_profiles_block_a_delete() {
    let sim = sim_with_cluster();
    let arn = sim.create_role("r", &service("ec2"));
    let blocked = |text| assert_refused(sim.try_iam("DeleteRole", &[ROLE]), "DeleteConflict", text);
    sim.iam("AttachRolePolicy", &[ROLE, ("PolicyArn", ADMIN)]);
    sim.iam("PutRolePolicy", &[ROLE, ("PolicyName", "p"), ("PolicyDocument", INLINE)]);
    sim.active_nodegroup("c", "n", json!({"nodeRole": arn}));
    assert!(
        elements(&sim.iam("ListInstanceProfilesForRole", &[ROLE]), "InstanceProfileName")[0]
            .starts_with("eks-")
    );
    blocked("instance profile");
    sim.eks_now("DELETE", "/clusters/c/node-groups/n", NONE);
    blocked("detach all policies");
    sim.hold(Op::RoleDetachLag);
    iam(&sim, &format!("DetachRolePolicy&RoleName=r&PolicyArn={ADMIN}"));
    blocked("delete policies");
    sim.iam("DeleteRolePolicy", &[ROLE, ("PolicyName", "p")]);
    assert_eq!(iam(&sim, "DeleteRole&RoleName=r").status, 409);
    sim.release(Op::RoleDetachLag);
    assert_eq!(iam(&sim, "DeleteRole&RoleName=r").status, 200);
    refuses(
        &sim,
        "POST /clusters",
        sim.cluster_request("d", json!({"roleArn": arn})),
        INVALID,
        "does not exist",
    );
}

#[test]
fn auto_modes_instance_profile_outlives_the_cluster() {
    let sim = sim();
    let arn = sim.create_role("r", &service("ec2"));
    let auto_mode = json!({
        "accessConfig": {"authenticationMode": "API"},
        "bootstrapSelfManagedAddons": false,
        "computeConfig": {"enabled": true, "nodePools": ["system"], "nodeRoleArn": arn},
        "storageConfig": {"blockStorage": {"enabled": true}},
        "kubernetesNetworkConfig": {"elasticLoadBalancing": {"enabled": true}},
    });
    sim.active_cluster_with("c", auto_mode);
    sim.eks("DELETE", "/clusters/c", NONE);
    sim.finish(Op::ClusterDelete);
    assert_refused(sim.try_iam("DeleteRole", &[ROLE]), "DeleteConflict", "instance profile");
    sim.finish(Op::InstanceProfileDelete);
    sim.iam("DeleteRole", &[ROLE]);
}

#[test]
fn eks_sees_a_new_role_and_a_new_trust_policy_late() {
    let sim = sim();
    sim.active_cluster_with("c", json!({"accessConfig": {"authenticationMode": "API"}}));
    sim.hold(Op::RoleLag);
    let arn = create(&sim, "r", &service("lambda"));
    let group = json!({"nodegroupName": "n", "nodeRole": arn, "subnets": converge_sim::network::SUBNETS});
    let profile = sim.fargate_profile_request("p", json!({"podExecutionRoleArn": arn}));
    let association = json!({"namespace": "a", "serviceAccount": "b", "roleArn": arn});
    let calls = [
        ("", sim.cluster_request("d", json!({"roleArn": arn})), "does not exist", "trusted entity"),
        ("/c/node-groups", group, "does not exist", "service principals [ec2.amazonaws.com]"),
        ("/c/fargate-profiles", profile, "Misconfigured", "Misconfigured"),
        ("/c/pod-identity-associations", association, "does not exist", "Trust policy"),
    ];
    let post = |path: &str, body: &Value| {
        send(sim.url(), "eks", &format!("POST /clusters{path}"), &body.to_string())
    };
    assert!(post("/c/access-entries", &json!({"principalArn": arn})).body.contains("invalid principal"));
    for (path, body, unseen, _) in &calls {
        assert!(post(path, body).body.contains(unseen), "{path}");
    }
    sim.settle();
    let all = ["eks", "ec2", "eks-fargate-pods", "pods.eks"].map(|name| format!("{name}.amazonaws.com"));
    let trust = encode(&trusting(json!({"Service": all})).to_string());
    iam(&sim, &format!("UpdateAssumeRolePolicy&RoleName=r&PolicyDocument={trust}"));
    for (path, body, _, untrusted) in &calls {
        assert!(post(path, body).body.contains(untrusted), "{path}");
    }
    sim.settle();
    for (path, body, ..) in &calls {
        assert_eq!(post(path, body).status, 200, "{path}");
    }
}

#[test]
fn iam_lags_behind_itself() {
    let sim = sim();
    sim.hold(Op::RoleUnseen);
    sim.hold(Op::RoleArnLag);
    let arn = create(&sim, "r", &service("eks"));
    let get = || iam(&sim, "GetRole&RoleName=r");
    assert_eq!(elements(&get().body, "Code"), ["NoSuchEntity"]);
    sim.release(Op::RoleUnseen);
    assert!(elements(&get().body, "Arn")[0].starts_with("AROA"));
    sim.release(Op::RoleArnLag);
    sim.inject(Fault::StaleRead.on("GetRole"));
    assert_eq!(get().status, 404);
    assert_eq!(elements(&get().body, "Arn"), [arn]);
    assert_eq!(sim.writes(), ["CreateRole"]);
}

#[test]
fn a_provider_is_keyed_by_its_url() {
    let (sim, url) = (sim(), "https://oidc.example.com/id/A");
    let arn = sim.create_oidc_provider(url, &["one"]);
    assert_eq!(arn, "arn:aws:iam::123456789012:oidc-provider/oidc.example.com/id/A");
    assert_refused(sim.try_iam("CreateOpenIDConnectProvider", &[("Url", url)]), "EntityAlreadyExists", url);
    assert_refused(sim.try_iam("CreateOpenIDConnectProvider", &[("Url", "http://a")]), "InvalidInput", "URL");
    let named = ("OpenIDConnectProviderArn", arn.as_str());
    for id in ["one", "two"] {
        sim.iam("AddClientIDToOpenIDConnectProvider", &[named, ("ClientID", id)]);
    }
    assert_eq!(sim.oidc_provider(url).unwrap()["clientIds"], json!(["one", "two"]));
    assert_eq!(elements(&sim.iam("GetOpenIDConnectProvider", &[named]), "Url"), ["oidc.example.com/id/A"]);
    sim.iam("DeleteOpenIDConnectProvider", &[named]);
    assert_refused(sim.try_iam("GetOpenIDConnectProvider", &[named]), "NoSuchEntity", "not found");
}

#[test]
fn signatures_and_permissions_are_checked() {
    let (sim, trust) = (sim(), service("eks").to_string());
    sim.iam("CreateRole", &[ROLE, ("Path", "/team/"), ("AssumeRolePolicyDocument", &trust)]);
    let get = "Version=2010-05-08&Action=GetRole&RoleName=r";
    let forged = Signer { secret: "wrong", ..Signer::new("iam") }.send(&sim, "POST /", get);
    assert_eq!(elements(&forged.body, "Code"), ["SignatureDoesNotMatch"]);
    let actions = ["iam:GetRole", "iam:CreateRole"];
    sim.set_policy(&json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Action": actions, "Resource": "arn:aws:iam::*:role/team/*"},
    ]}));
    assert_eq!(Signer::new("iam").send(&sim, "POST /", get).status, 200);
    assert_eq!(elements(&iam(&sim, "GetRole&RoleName=other").body, "Code"), ["AccessDenied"]);
    let tagged = iam(&sim, "CreateRole&RoleName=s&Path=/team/&Tags.member.1.Key=a&Tags.member.1.Value=b");
    assert!(tagged.body.contains("iam:TagRole"), "{}", tagged.body);
}
