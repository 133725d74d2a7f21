//! Seeding and inspecting capabilities and identity providers.

use serde_json::{Value, json};

use super::Sim;
use super::seed_eks::overlay;
use crate::wire::encode;

impl Sim {
    /// An `ACTIVE` identity provider for `https://login.example.com`, with the client id `kubernetes`.
    /// `extra` is laid over the body of the call: `json!({"oidc": {"groupsClaim": "groups"}})`.
    #[track_caller]
    pub fn active_identity_provider(&self, cluster: &str, name: &str, extra: Value) -> Value {
        let oidc = json!({
            "identityProviderConfigName": name, "issuerUrl": "https://login.example.com", "clientId": "kubernetes",
        });
        let uri = format!("/clusters/{cluster}/identity-provider-configs/associate");
        self.eks_now("POST", &uri, overlay(json!({"oidc": oidc}), extra));
        self.identity_provider(cluster, name).unwrap_or_default()
    }

    pub fn identity_provider(&self, cluster: &str, name: &str) -> Option<Value> {
        let uri = format!("/clusters/{cluster}/identity-provider-configs/describe");
        let body = json!({"identityProviderConfig": {"type": "oidc", "name": name}});
        Some(self.try_eks("POST", &uri, body).ok()?["identityProviderConfig"]["oidc"].take())
    }

    pub fn capability(&self, cluster: &str, name: &str) -> Option<Value> {
        let uri = format!("/clusters/{cluster}/capabilities/{}", encode(name));
        Some(self.try_eks("GET", &uri, Value::Null).ok()?["capability"].take())
    }
}
