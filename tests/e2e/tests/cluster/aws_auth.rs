//! Leaving the `aws-auth` ConfigMap: the guard of mode API, and `migrate_aws_auth`.

use converge_e2e::{Fault, Service, encode, programs};

use super::*;

/// As Terraform's `yamlencode` writes it, with a repeated role.
const ROLES: &str = r#"
- "groups":
  - "system:bootstrappers"
  - "system:nodes"
  "rolearn": "arn:aws:iam::123456789012:role/eks-nodes"
  "username": "system:node:{{EC2PrivateDNSName}}"
- "groups": ["system:bootstrappers", "system:nodes"]
  "rolearn": "arn:aws:iam::123456789012:role/karpenter"
  "username": "system:node:{{EC2PrivateDNSName}}"
- "groups": ["system:masters"]
  "rolearn": "arn:aws:iam::123456789012:role/dev"
  "username": "once-an-admin"
# And as people add to it.
- roleARN: arn:aws:iam::123456789012:role/DEV
  username: dev:{{SessionName}}
  groups:
    - readers
- rolearn: arn:aws:iam::123456789012:role/AWSReservedSSO_Admin_0123
  username: admin:{{SessionName}}
  groups: [system:masters, auditors]
- rolearn: arn:aws:iam::210987654321:role/dev
  username: partner
"#;
const USERS: &str =
    r#"[{"userarn": "arn:aws:iam::123456789012:user/ci/bot", "username": "bot", "groups": ["readers"]}]"#;

fn migrating(extra: Value) -> Value {
    editing(merged(json!({"migrate_aws_auth": true}), extra))
}

fn to_api() -> Value {
    json!({"authentication_mode": "API"})
}

fn create_role(world: &World, path: &str, name: &str) -> String {
    let trust = json!({"Statement": [{"Effect": "Allow", "Principal": {"AWS": ACCOUNT}, "Action": "sts:AssumeRole"}]});
    let trust = trust.to_string();
    world.iam("CreateRole", &[("RoleName", name), ("Path", path), ("AssumeRolePolicyDocument", &trust)]);
    format!("arn:aws:iam::{ACCOUNT}:role{path}{name}")
}

/// Rows for these principals, with one group each.
fn rows(key: &str, rows: &[(&str, &str)]) -> String {
    let row = |(arn, group): &(&str, &str)| json!({key: arn, "username": "somebody", "groups": [group]});
    Value::from_iter(rows.iter().map(row)).to_string()
}

/// What real kubectl finds that the owner of a key is and may do.
fn access(world: &World, key: &str) -> (Value, Vec<bool>) {
    let kubectl = |words: &str| {
        let mut command = world.command(programs::kubectl().unwrap());
        command.env("AWS_ACCESS_KEY_ID", key).args(words.split(' ')).output().unwrap()
    };
    let me: Value = serde_json::from_slice(&kubectl("auth whoami -ojson").stdout).unwrap_or_default();
    let may = |path: &str| kubectl(&format!("get --raw /api/v1/{path}")).status.success();
    let mut user = me["status"]["userInfo"].clone();
    // An entry has the policy of a cluster admin in place of this group.
    if let Some(groups) = user["groups"].as_array_mut() {
        groups.retain(|group| group != "system:masters");
    }
    (user, ["pods", "secrets"].map(may).into())
}

#[test]
fn every_principal_has_the_same_access_after_the_migration() {
    let world = with_prod(json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    world.active_nodegroup("prod", "web", json!({}));
    let karpenter = create_role(&world, "/", "karpenter");
    let principals = [
        ("AKIADEV", create_role(&world, "/team/", "dev")),
        ("AKIASSO", create_role(&world, "/aws-reserved/sso.amazonaws.com/", "AWSReservedSSO_Admin_0123")),
        ("AKIABOT", format!("arn:aws:iam::{ACCOUNT}:user/ci/bot")),
        ("AKIAPARTNER", format!("arn:aws:iam::{OTHER_ACCOUNT}:role/dev")),
        ("AKIASTRANGER", create_role(&world, "/", "stranger")),
    ];
    principals.iter().for_each(|(key, arn)| world.add_key(key, arn));
    let Some(kube) = programs::real_cluster(&world, "prod") else { return };
    let rbac = "rbac.authorization.k8s.io";
    kube.create(json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": "readers"},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "view"},
        "subjects": [{"apiGroup": rbac, "kind": "Group", "name": "readers"}],
    }));
    let data = json!({"mapRoles": ROLES, "mapUsers": USERS, "mapAccounts": "[]\n"});
    kube.set_aws_auth(data.clone());
    world.run("eks_kubeconfig", json!({"name": "prod"})).assert_changed();
    world.wait_until("RBAC to know the binding", || access(&world, "AKIADEV").1[0]);
    let everyone = || principals.each_ref().map(|(key, _)| access(&world, key));
    let before = everyone();
    let may = before.each_ref().map(|(_, may)| may.clone());
    assert_eq!(may, [[true, false], [true, true], [true, false], [false, false], [false, false]]);
    assert_eq!(
        (&before[0].0["username"], &before[3].0["username"]),
        (&json!("dev:session"), &json!("partner"))
    );

    let managed = json!({"access_entries": [{"principal_arn": NODE_ROLE, "type": "EC2_LINUX"}]});
    let refusal = world.refuses(MODULE, editing(merged(to_api(), managed)), "refused");
    refusal.assert_msg(&karpenter).assert_msg("user/ci/bot").assert_msg("`migrate_aws_auth: true`");
    let run = world.converges_as_planned(MODULE, migrating(to_api()));
    assert!(run.converged() && run["access_config"]["authentication_mode"] == "API", "{run}");
    world.settle();
    assert_eq!((everyone(), kube.aws_auth()), (before, data));
    for node_role in [NODE_ROLE, &karpenter] {
        assert_eq!(world.access_entry("prod", node_role).unwrap()["type"], "EC2_LINUX");
    }
    assert!(
        world.unchanged(MODULE, migrating(to_api())).calls.iter().all(|call| call.service != Service::Kube)
    );
}

#[test]
fn a_row_that_no_entry_can_stand_for_is_named_and_blocks_mode_api() {
    let world = with_prod(json!({}));
    let [fine, odd, weak] = ["fine", "odd", "weak"].map(|name| create_role(&world, "/", name));
    let (with_path, gone) = (create_role(&world, "/team/", "pathed"), role("gone"));
    world.add_access_entry("prod", &weak, &[VIEW], json!({}));
    let masters = "system:masters";
    let all = [
        (&*fine, "ops"),
        (&odd, "system:monitoring"),
        (&weak, masters),
        (&with_path, masters),
        (&gone, masters),
    ];
    world
        .kube("prod")
        .set_aws_auth(json!({"mapRoles": rows("rolearn", &all), "mapAccounts": "- 210987654321"}));
    let named = ["system:monitoring", "with a path matches nobody", "no such principal", "210987654321"];
    let refusal = world.refuses(MODULE, migrating(to_api()), "refused");
    let run =
        world.converges_as_planned(MODULE, migrating(json!({}))).assert_warning("grants less than its row");
    assert!(
        named.iter().all(|it| refusal.msg().contains(it) && run.warnings().concat().contains(it)),
        "{refusal}{run}"
    );
    assert_eq!((run.operations(), run.converged()), (vec!["CreateAccessEntry"], false));
    assert_eq!(world.access_policies("prod", &weak).len(), 1);

    // An entry that the task lists covers a row. One that the task purges, or that is dead, does not.
    world.kube("prod").set_aws_auth(json!({"mapRoles": rows("rolearn", &all[..3])}));
    let listing = editing(merged(to_api(), json!({"access_entries": [granting(&odd, VIEW)]})));
    world.check(MODULE, &listing).assert_changed();
    world
        .refuses(MODULE, merged(&listing, json!({"purge_access_entries": true})), "refused")
        .assert_msg(&fine);
    world.delete_role("fine");
    world.refuses(MODULE, &listing, "refused").assert_msg("its entry is dead");
}

#[test]
fn mode_api_rests_on_a_fresh_answer_from_kubernetes() {
    let world = with_prod(json!({}));
    for fault in [Fault::Drop, Fault::Deny] {
        let kind = if fault == Fault::Deny { "access_denied" } else { "unreachable" };
        world.inject(fault.on_kube().always());
        world.refuses(MODULE, editing(to_api()), "refused").assert_msg("`use_kubernetes: false`");
        world.refuses(MODULE, migrating(json!({})), kind);
        world.clear_faults();
    }
    for clash in [json!({"use_kubernetes": false}), json!({"authentication_mode": "CONFIG_MAP"})] {
        world.run(MODULE, migrating(clash)).failure("invalid_input");
    }

    let hang = world.inject(Fault::HangAfter.on("GetConfigMap"));
    let running = world.module(MODULE).args(editing(to_api())).spawn();
    hang.wait_for_hit();
    world.kube("prod").set_aws_auth(json!({"mapRoles": rows("rolearn", &[(&role("late"), "ops")])}));
    hang.release();
    running.wait().failure("refused").assert_msg("role/late").assert_no_write();
    world.converges_as_planned(MODULE, editing(merged(to_api(), json!({"use_kubernetes": false}))));
}

#[test]
fn an_admin_whose_migration_was_killed_gets_the_policy_from_the_next_run() {
    let world = with_prod(json!({}));
    let other = create_role(&world, "/", "other");
    world.add_key(ACCESS_KEY, USER_ARN);
    world.eks_now("DELETE", &format!("/clusters/prod/access-entries/{}", encode(USER_ARN)), Value::Null);
    let [roles, users] =
        [("rolearn", &*other), ("userarn", USER_ARN)].map(|(key, arn)| rows(key, &[(arn, "system:masters")]));
    world.kube("prod").set_aws_auth(json!({"mapRoles": roles, "mapUsers": users}));
    // The second entry is the caller's own, which then cannot even read the ConfigMap.
    let task = migrating(merged(to_api(), json!({"access_entries": [granting(USER_ARN, ADMIN)]})));
    for principal in [&other, USER_ARN] {
        let hang = world.inject(Fault::HangAfter.on("CreateAccessEntry"));
        let running = world.module(MODULE).args(&task).spawn();
        hang.wait_for_hit();
        running.kill();
        world.clear_faults();
        world.settle();
        let tags = &world.access_entry("prod", principal).unwrap()["tags"];
        assert_eq!(*tags, json!({"converge:migrating": "cluster-admin"}));
        world.refuses(MODULE, editing(to_api()), "refused");
    }
    world.converges(MODULE, task);
    for principal in [&other, USER_ARN] {
        assert_eq!(world.access_entry("prod", principal).unwrap()["tags"], json!({}));
        assert!(world.access_policies("prod", principal)[0]["policyArn"].as_str().unwrap().ends_with(ADMIN));
    }
}

#[test]
fn a_managed_node_role_never_loses_a_group_to_the_entry_that_eks_makes() {
    let world = with_prod(json!({"accessConfig": {"authenticationMode": "CONFIG_MAP"}}));
    world.active_nodegroup("prod", "web", json!({}));
    let set_groups = |groups: &[&str]| {
        let row =
            json!({"rolearn": NODE_ROLE, "username": "system:node:{{EC2PrivateDNSName}}", "groups": groups});
        world.kube("prod").set_aws_auth(json!({"mapRoles": json!([row]).to_string()}));
    };
    set_groups(&["system:bootstrappers", "system:nodes", "log-readers"]);
    world.refuses(MODULE, migrating(json!({})), "refused").assert_msg("log-readers");
    set_groups(&["system:bootstrappers", "system:nodes"]);
    world.converges(MODULE, migrating(json!({})));
}
