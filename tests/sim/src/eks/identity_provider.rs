//! OIDC identity provider configs. Adding or removing one is an update of the cluster.

use serde_json::{Value, json};

use super::update::{self, Change};
use super::{Cluster, Cx, Json, Kind, children, cluster_update, in_use, invalid, invalid_request, tags};
use crate::timing::Op;
use crate::wire::{Result, require};

const ASSOCIATE: &str = "AssociateIdentityProviderConfig";
const DISASSOCIATE: &str = "DisassociateIdentityProviderConfig";

/// These calls name the config in their bodies, not in their paths.
pub(super) fn name_in(body: &Value) -> Option<&str> {
    body["oidc"]["identityProviderConfigName"].as_str().or(body["identityProviderConfig"]["name"].as_str())
}

/// The name of the config that a call is about. `oidc` is the only type (API reference, IdentityProviderConfig).
fn named(body: &Value) -> Result<&str> {
    require!(body["identityProviderConfig"]["type"] == "oidc", invalid, "The only supported type is oidc");
    Ok(body["identityProviderConfig"]["name"].text())
}

/// API reference, OidcIdentityProviderConfigRequest and OidcIdentityProviderConfig.
fn check(oidc: &Value, cluster: &Value) -> Result<()> {
    for member in ["identityProviderConfigName", "issuerUrl", "clientId"] {
        require!(!oidc[member].text().is_empty(), invalid, "The parameter {member} is required");
    }
    let url = oidc["issuerUrl"].text();
    require!(url.starts_with("https://") && !url.contains('?'), invalid, "The issuerUrl is not valid");
    // terraform-aws-modules/terraform-aws-eks issue 3328.
    require!(
        cluster["identity"]["oidc"]["issuer"] != url,
        invalid,
        "Incorrect Identity Provider URL configuration. The Identity Provider URL cannot be same as OpenID \
         Connect (OIDC) issuer URL"
    );
    for member in ["usernamePrefix", "groupsPrefix"] {
        require!(!oidc[member].text().contains("system:"), invalid, "The {member} cannot contain system:");
    }
    for (claim, value) in oidc["requiredClaims"].as_object().into_iter().flatten() {
        let fits =
            (1..=63).contains(&claim.chars().count()) && (1..=253).contains(&value.text().chars().count());
        require!(fits, invalid, "The required claim {claim} is not valid");
    }
    Ok(())
}

fn start(cx: &mut Cx, kind: &'static str, name: &str) -> Result<Value> {
    let params = vec![("IdentityProviderConfig", json!([{"type": "oidc", "name": name}]))];
    update::start(cx, None, Change::new(Op::IdentityProviderUpdate, kind, params, json!({})))
}

pub(super) fn associate(cx: &mut Cx) -> Result<Value> {
    let body = cx.body;
    let name = body["oidc"]["identityProviderConfigName"].text();
    check(&body["oidc"], &cluster_update::idle(cx, ASSOCIATE)?)?;
    let cluster = cx.cluster()?;
    require!(cluster.find(Kind::IdentityProvider, name).is_none(), in_use, "Config {name} already exists");
    // User guide, "Grant IAM users and roles access to Kubernetes APIs". The words of the refusal are not published.
    require!(
        cluster.all(Kind::IdentityProvider).next().is_none(),
        invalid_request,
        "A cluster can have only one OIDC identity provider"
    );
    let mut doc = body["oidc"].clone();
    let id = format!("{}/oidc/{name}/{}", cx.path[0], cx.state.uuid());
    doc["identityProviderConfigArn"] = cx.arn_of("identityproviderconfig", &id).into();
    doc["clusterName"] = cx.path[0].as_str().into();
    doc["status"] = "CREATING".into();
    doc["tags"] = tags::initial(body)?;
    cx.cluster_mut()?.insert(Kind::IdentityProvider, name, doc.clone());
    let mut reply = start(cx, ASSOCIATE, name)?;
    reply["tags"] = doc["tags"].take();
    Ok(reply)
}

pub(super) fn disassociate(cx: &mut Cx) -> Result<Value> {
    let name = named(cx.body)?;
    let mut doc = children::find(cx, Kind::IdentityProvider, name)?;
    cluster_update::idle(cx, DISASSOCIATE)?;
    doc["status"] = "DELETING".into();
    cx.cluster_mut()?.insert(Kind::IdentityProvider, name, doc);
    start(cx, DISASSOCIATE, name)
}

pub(super) fn describe(cx: &mut Cx) -> Result<Value> {
    let doc = children::find(cx, Kind::IdentityProvider, named(cx.body)?)?;
    Ok(json!({"identityProviderConfig": {"oidc": doc}}))
}

pub(super) fn list(cx: &mut Cx) -> Result<Value> {
    let all = cx.cluster()?.all(Kind::IdentityProvider);
    cx.page(
        "identityProviderConfigs",
        all.map(|(name, _)| (name.clone(), json!({"type": "oidc", "name": name}))).collect(),
    )
}

impl Cluster {
    /// Ends the association or the removal that was under way. A config has no failed status (API
    /// reference, OidcIdentityProviderConfig), so a failure leaves things as they were before.
    pub(super) fn settle_identity_providers(&mut self, has_failed: bool) {
        let busy = self.all(Kind::IdentityProvider).filter(|(_, doc)| doc["status"] != "ACTIVE");
        for (name, mut doc) in busy.map(|(name, doc)| (name.clone(), doc.clone())).collect::<Vec<_>>() {
            if (doc["status"] == "CREATING") == has_failed {
                self.remove(Kind::IdentityProvider, &name);
            } else {
                doc["status"] = "ACTIVE".into();
                self.insert(Kind::IdentityProvider, &name, doc);
            }
        }
    }
}
