//! Roles, OIDC providers, and the access entries that depend on a role.

use converge_e2e::network::*;
use converge_e2e::{Value, World, json, merged};

use super::{Scenario, VIEW};
use crate::sweep::state::PROVIDER;

/// The same in every world, since it shows in trust policies and in a provider's name.
const ISSUER: &str = "oidc.eks.us-east-1.amazonaws.com/id/0123456789ABCDEF0123456789ABCDEF";
const APP: &str = "arn:aws:iam::123456789012:role/app";
const READER: &str = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess";

fn document(statements: &[Value]) -> Value {
    json!({"Version": "2012-10-17", "Statement": statements})
}

fn trusting(service: &str) -> Value {
    json!({"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"})
}

fn trusting_pods() -> Value {
    json!({
        "Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity",
        "Principal": {"Federated": format!("arn:aws:iam::{ACCOUNT}:oidc-provider/{ISSUER}")},
        "Condition": {"StringEquals": {format!("{ISSUER}:sub"): "system:serviceaccount:apps:old"}},
    })
}

fn inline_policy() -> Value {
    document(&[json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"})])
}

/// The cluster `prod`, and a role whose name extends that of the scenarios' role.
fn prod(world: &World) {
    let arn = world.active_cluster("prod")["arn"].clone();
    let identity = json!({"oidc": {"issuer": format!("https://{ISSUER}")}});
    world.edit(arn.as_str().unwrap(), |cluster| cluster["identity"] = identity);
    world.create_role("app-2", &document(&[trusting_pods()]));
    world.settle();
}

/// Also the role `app`, with one policy of each kind and a tag.
fn with_role(world: &World, statements: &[Value]) {
    prod(world);
    world.create_role("app", &document(statements));
    let (role, policy) = (("RoleName", "app"), inline_policy().to_string());
    world.iam("AttachRolePolicy", &[role, ("PolicyArn", READER)]);
    world.iam("PutRolePolicy", &[role, ("PolicyName", "old"), ("PolicyDocument", &policy)]);
    world.iam("TagRole", &[role, ("Tags.member.1.Key", "old"), ("Tags.member.1.Value", "1")]);
    world.settle();
}

fn of_pods(world: &World) {
    with_role(world, &[trusting_pods()]);
}

fn shared(world: &World) {
    with_role(world, &[trusting_pods(), trusting("lambda.amazonaws.com")]);
}

fn of_nodes(world: &World) {
    with_role(world, &[trusting("ec2.amazonaws.com")]);
}

fn in_a_profile(world: &World) {
    of_nodes(world);
    world.add_instance_profile("bastion", "app");
}

fn of_a_group(world: &World) {
    of_nodes(world);
    world.active_nodegroup("prod", "web", json!({"nodeRole": world.role("app").unwrap()["arn"]}));
}

fn of_nodes_and_others(world: &World) {
    with_role(world, &[trusting("ec2.amazonaws.com"), trusting("lambda.amazonaws.com")]);
}

fn of_another_clusters_addon(world: &World) {
    of_nodes(world);
    world.active_addon("prod-2", "kube-proxy", json!({"serviceAccountRoleArn": APP}));
}

pub fn role() -> Vec<Scenario> {
    let of = |name, seed: fn(&World), purpose: &str, args: Value| {
        let identity = json!({"name": "app", "purpose": purpose, "cluster_name": "prod"});
        Scenario::new("eks_iam_role", name, seed, merged(identity, args))
    };
    let accounts = |name: &str| json!({"service_accounts": [{"namespace": "apps", "name": name}]});
    let policies = json!({
        "managed_policies": ["service-role/AmazonEBSCSIDriverPolicy"], "inline_policies": {"new": inline_policy()}, "tags": {"a": "1"},
    });
    let created = merged(accounts("web"), policies);
    let rest = json!({"purge_policies": true, "purge_tags": true, "description": "web", "permissions_boundary": READER});
    let (named, absent) = (&["role/app"], || json!({"state": "absent"}));
    let (attach, detach, trust) = ("AttachRolePolicy", "DetachRolePolicy", "UpdateAssumeRolePolicy");
    let deleted = &[detach, "DeleteRolePolicy", "DeleteRole"];
    vec![
        of("create", prod, "fargate", json!({})).writes(named, &["CreateRole", attach]),
        of("create for pods", prod, "irsa", created.clone())
            .writes(named, &["CreateRole", "PutRolePolicy", attach]),
        of("no-op", of_pods, "irsa", accounts("old")),
        of("adopt", shared, "irsa", merged(created, rest)).writes(
            named,
            &[
                "PutRolePermissionsBoundary",
                trust,
                "PutRolePolicy",
                attach,
                detach,
                "DeleteRolePolicy",
                "UpdateRole",
                "UntagRole",
                "TagRole",
            ],
        ),
        of("leave a shared one", shared, "irsa", merged(accounts("old"), absent())).writes(named, &[trust]),
        of("delete for pods", of_pods, "irsa", merged(accounts("old"), absent())).writes(named, deleted),
        of("delete", of_nodes, "node", absent()).writes(named, deleted),
        of("leave one that others use", of_nodes_and_others, "node", absent()).writes(named, &[trust]),
        of("guard of another cluster", of_another_clusters_addon, "node", absent()).refused("refused"),
        of("guard of an unrelated role", of_nodes, "cluster", json!({})).refused("refused"),
        of("guard of an instance profile", in_a_profile, "node", absent()).refused("refused"),
        of("guard of a node group", of_a_group, "node", absent()).refused("refused"),
    ]
}

fn with_provider(world: &World, client_id: &str) {
    prod(world);
    let arn = world.create_oidc_provider(&format!("https://{ISSUER}"), &[client_id]);
    let cluster = world.cluster("prod").unwrap();
    let tag = [
        ("Tags.member.1.Key", "converge:cluster-arn"),
        ("Tags.member.1.Value", cluster["arn"].as_str().unwrap()),
    ];
    world
        .iam("TagOpenIDConnectProvider", &[&[("OpenIDConnectProviderArn", arn.as_str())], &tag[..]].concat());
    world.settle();
}

fn protected(world: &World) {
    with_provider(world, "sts.amazonaws.com");
    world.eks_now("POST", "/clusters/prod/update-config", json!({"deletionProtection": true}));
}

fn left_behind(world: &World) {
    with_provider(world, "sts.amazonaws.com");
    world.eks_now("DELETE", "/clusters/prod", Value::Null);
}

pub fn provider() -> Vec<Scenario> {
    let of = |name, seed: fn(&World), args: Value| {
        Scenario::new("eks_oidc_provider", name, seed, merged(json!({"cluster_name": "prod"}), args))
    };
    let ours: fn(&World) = |world| with_provider(world, "sts.amazonaws.com");
    let (named, tagged) = (&[PROVIDER], || json!({"tags": {"a": "1"}}));
    vec![
        of("create", prod, tagged()).writes(named, &["CreateOpenIDConnectProvider"]),
        of("no-op", ours, json!({})),
        of("adopt", |world| with_provider(world, "vault"), tagged())
            .writes(named, &["AddClientIDToOpenIDConnectProvider", "TagOpenIDConnectProvider"]),
        of("delete", ours, json!({"state": "absent"})).writes(named, &["DeleteOpenIDConnectProvider"]),
        of("delete after its cluster", left_behind, json!({"state": "absent"}))
            .writes(named, &["DeleteOpenIDConnectProvider"]),
        of("guard of protection", protected, json!({"state": "absent"})).refused("refused"),
    ]
}

/// The entry of `app`, which has been deleted and made again since.
fn with_dead_entry(world: &World, policies: &[&str], kind: &str) {
    of_nodes(world);
    world.add_access_entry("prod", APP, policies, json!({"type": kind}));
    world.delete_role("app");
    let services = ["ec2.amazonaws.com", "eks-fargate-pods.amazonaws.com"];
    world.create_role("app", &document(&services.map(trusting)));
    world.settle();
}

pub fn entries() -> Vec<Scenario> {
    let of = |name, seed: fn(&World), args: Value| {
        Scenario::new(
            "eks_access_entry",
            name,
            seed,
            merged(json!({"cluster_name": "prod", "principal_arn": APP}), args),
        )
    };
    // A rival's group or profile has another role, which gets an entry too.
    let entries = "prod/access-entries/";
    let web = json!({"cluster_name": "prod", "name": "web", "wait": true});
    let group = merged(&web, json!({"node_role": APP, "subnets": SUBNETS}));
    let profile = merged(&web, json!({"role_arn": APP, "selectors": [{"namespace": "web"}]}));
    vec![
        of(
            "make a dead one anew",
            |world| with_dead_entry(world, &[VIEW], "STANDARD"),
            json!({"username": "app", "policies": [{"policy": VIEW}]}),
        )
        .writes(
            &[format!("prod/access-entries/{APP}")],
            &["DeleteAccessEntry", "CreateAccessEntry", "AssociateAccessPolicy"],
        ),
        Scenario::new(
            "eks_nodegroup",
            "create over a dead entry",
            |world| with_dead_entry(world, &[], "EC2_LINUX"),
            group,
        )
        .writes(&["prod/node-groups/web", entries], &["DeleteAccessEntry", "CreateNodegroup"]),
        Scenario::new(
            "fargate_profile",
            "create over a dead entry",
            |world| with_dead_entry(world, &[], "FARGATE_LINUX"),
            profile,
        )
        .writes(&["prod/fargate-profiles/web", entries], &["DeleteAccessEntry", "CreateFargateProfile"]),
        of("guard of nodes", of_a_group, json!({"state": "absent"})).refused("refused"),
    ]
}

pub fn for_permissions() -> Vec<Scenario> {
    let beside_a_profile = |world: &World| {
        of_nodes(world);
        world.active_fargate_profile("prod", "web", json!({}));
        world.active_capability("prod", "argo");
        world.add_access_entry("prod", APP, &[], json!({}));
    };
    let full = |world: &World| {
        with_role(world, &[trusting("eks.amazonaws.com")]);
        for number in 1..10 {
            let arn = format!("arn:aws:iam::{ACCOUNT}:policy/p{number}");
            world.add_managed_policy(&arn);
            world.iam("AttachRolePolicy", &[("RoleName", "app"), ("PolicyArn", &arn)]);
        }
    };
    let tagged = |world: &World| {
        with_provider(world, "sts.amazonaws.com");
        world
            .run("eks_oidc_provider", json!({"cluster_name": "prod", "tags": {"old": "1"}}))
            .assert_changed();
        world.settle();
    };
    let absent = json!({"name": "app", "purpose": "node", "cluster_name": "prod", "state": "absent"});
    let kept: Vec<_> = (1..10).map(|number| format!("arn:aws:iam::{ACCOUNT}:policy/p{number}")).collect();
    let swap = json!({"name": "app", "purpose": "cluster", "managed_policies": kept, "purge_policies": true});
    let entry =
        |principal, state| json!({"cluster_name": "prod", "principal_arn": principal, "state": state});
    let entries =
        json!({"name": "prod", "access_entries": [{"principal_arn": USER_ARN}, {"principal_arn": APP}]});
    vec![
        Scenario::new("eks_iam_role", "make room", full, swap)
            .writes(&["role/app"], &["DetachRolePolicy", "AttachRolePolicy", "DeleteRolePolicy"]),
        Scenario::new("eks_iam_role", "force", in_a_profile, merged(&absent, json!({"force": true}))).writes(
            &["role/app"],
            &["RemoveRoleFromInstanceProfile", "DetachRolePolicy", "DeleteRolePolicy", "DeleteRole"],
        ),
        Scenario::new("eks_access_entry", "a user's", prod, entry(USER_ARN, "present")),
        Scenario::new(
            "eks_access_entry",
            "delete beside a capability",
            beside_a_profile,
            entry(APP, "absent"),
        )
        .writes(&[format!("prod/access-entries/{APP}")], &["DeleteAccessEntry"]),
        Scenario::new("eks_cluster", "entries that exist", beside_a_profile, entries),
        Scenario::new("eks_iam_role", "delete beside a Fargate profile", beside_a_profile, absent)
            .writes(&["role/app"], &["DetachRolePolicy", "DeleteRolePolicy", "DeleteRole"]),
        Scenario::new(
            "eks_oidc_provider",
            "untag",
            tagged,
            json!({"cluster_name": "prod", "tags": {}, "purge_tags": true}),
        )
        .writes(&[PROVIDER], &["UntagOpenIDConnectProvider"]),
    ]
}
