//! Capabilities, identity providers, and the presets of a role.

use converge_e2e::network::*;
use converge_e2e::{Value, World, json, merged};

use super::{ADMIN, OPS, Scenario, prod};

const CENTER: &str = "arn:aws:sso:::instance/ssoins-0123456789abcdef";

fn admins(id: &str) -> Value {
    json!([{"role": "ADMIN", "identities": [{"type": "SSO_USER", "id": id}]}])
}

fn with_argo(world: &World) {
    prod(world);
    let config = json!({"argoCd": {"awsIdc": {"idcInstanceArn": CENTER}, "rbacRoleMappings": admins("old")}});
    let body = json!({
        "capabilityName": "main", "type": "ARGOCD", "roleArn": POD_ROLE, "deletePropagationPolicy": "RETAIN",
        "configuration": config, "tags": {"old": "1"},
    });
    world.eks_now("POST", "/clusters/prod/capabilities", body);
}

pub fn capability() -> Vec<Scenario> {
    let of = |name, seed: fn(&World), args: Value| {
        let identity = json!({"cluster_name": "prod", "name": "main", "wait": true});
        Scenario::new("eks_capability", name, seed, merged(identity, args))
    };
    let (named, update) = (&["prod/capabilities/main", "prod/updates"], "UpdateCapability");
    let creation = json!({"type": "ACK", "role_arn": POD_ROLE, "tags": {"a": "1"}});
    let change = json!({
        "configuration": {"argo_cd": {"rbac_role_mappings": admins("new")}}, "tags": {"a": "1"}, "purge_tags": true,
    });
    let beside_another = |world: &World| {
        prod(world);
        world.active_capability("prod", "theirs");
    };
    vec![
        of("create", prod, creation.clone()).writes(named, &["CreateCapability"]),
        of("no-op", with_argo, json!({"role_arn": POD_ROLE})),
        of("update", with_argo, change).writes(named, &["UntagResource", "TagResource", update, update]),
        of("delete", with_argo, json!({"state": "absent"})).writes(named, &["DeleteCapability"]),
        of("guard of the type", beside_another, creation).refused("refused"),
    ]
}

fn with_provider(world: &World) {
    prod(world);
    world.active_identity_provider("prod", "staff", json!({"tags": {"old": "1"}}));
}

fn without_an_admin(world: &World) {
    let access = json!({"authenticationMode": "API", "bootstrapClusterCreatorAdminPermissions": false});
    world.active_cluster_with("prod", json!({"accessConfig": access}));
    world.active_identity_provider("prod", "staff", json!({}));
}

fn with_a_role_as_admin(world: &World) {
    without_an_admin(world);
    world.add_access_entry("prod", OPS, &[ADMIN], json!({}));
}

pub fn identity_provider() -> Vec<Scenario> {
    let of = |name, seed: fn(&World), args: Value| {
        let identity = json!({"cluster_name": "prod", "name": "staff", "wait": true});
        Scenario::new("eks_identity_provider", name, seed, merged(identity, args))
    };
    let named = &["prod/identity-provider-configs/staff", "prod/updates"];
    let settings = json!({"issuer_url": "https://login.example.com", "client_id": "kubernetes"});
    vec![
        of("create", prod, merged(&settings, json!({"tags": {"a": "1"}})))
            .writes(named, &["AssociateIdentityProviderConfig"]),
        of("no-op", with_provider, settings),
        of("retag", with_provider, json!({"tags": {"a": "1"}, "purge_tags": true}))
            .writes(named, &["UntagResource", "TagResource"]),
        of("delete", with_provider, json!({"state": "absent"}))
            .writes(named, &["DisassociateIdentityProviderConfig"]),
        of("delete beside a role", with_a_role_as_admin, json!({"state": "absent"}))
            .writes(named, &["DisassociateIdentityProviderConfig"]),
        of("guard of the last admin", without_an_admin, json!({"state": "absent"})).refused("refused"),
    ]
}

pub fn presets() -> Vec<Scenario> {
    let with_presets = |world: &World| {
        let args = json!({"name": "app", "purpose": "pod_identity", "presets": ["efs_csi", "cert_manager"]});
        world.run("eks_iam_role", args).assert_changed();
        world.settle();
        world.clear_calls();
    };
    let args = json!({"name": "app", "purpose": "pod_identity", "presets": ["ebs_csi", "external_dns"]});
    let writes =
        ["TagRole", "PutRolePolicy", "AttachRolePolicy", "DetachRolePolicy", "DeleteRolePolicy", "UntagRole"];
    vec![Scenario::new("eks_iam_role", "swap presets", with_presets, args).writes(&["role/app"], &writes)]
}
