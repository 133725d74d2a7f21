//! Seeding and inspecting IAM in process: the same strict handlers, with no log, faults or lag.

use bytes::Bytes;
use http::HeaderMap;
use serde_json::{Value, json};

use super::Sim;
use crate::iam;
use crate::sts::claimed_caller;
use crate::wire::{Refusal, Request, Service};

impl Sim {
    pub(super) fn query_request(&self, service: Service, parameters: &[(&str, &str)]) -> Request {
        let query = parameters.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
        Request { query, ..self.request(service, "POST", "/", HeaderMap::new(), Bytes::new()) }
    }

    pub(super) fn account(&self) -> String {
        claimed_caller(&self.state(), &self.query_request(Service::Iam, &[])).account
    }

    pub(super) fn try_query(
        &self,
        service: Service,
        version: &str,
        action: &str,
        parameters: &[(&str, &str)],
    ) -> Result<String, Refusal> {
        let request =
            self.query_request(service, &[&[("Action", action), ("Version", version)], parameters].concat());
        Ok(self.state().handle(&request, false)?.text())
    }

    /// Makes an IAM call with these form fields, and returns the XML.
    pub fn try_iam(&self, action: &str, parameters: &[(&str, &str)]) -> Result<String, Refusal> {
        self.try_query(Service::Iam, iam::VERSION, action, parameters)
    }

    /// [`Sim::try_iam`] for a call that must succeed.
    #[track_caller]
    pub fn iam(&self, action: &str, parameters: &[(&str, &str)]) -> String {
        match self.try_iam(action, parameters) {
            Ok(xml) => xml,
            Err(refusal) => panic!("{action} was refused: {refusal}"),
        }
    }

    /// Creates a role with this trust policy, and returns its ARN.
    #[track_caller]
    pub fn create_role(&self, name: &str, trust: &Value) -> String {
        self.iam("CreateRole", &[("RoleName", name), ("AssumeRolePolicyDocument", &trust.to_string())]);
        self.role_arn(name)
    }

    #[track_caller]
    fn role_arn(&self, name: &str) -> String {
        self.role(name).expect("no such role")["arn"].as_str().unwrap_or("").into()
    }

    /// A role's `name`, `path`, `arn`, `id`, `createdAt`, `trust`, `description`, `maxSessionDuration`,
    /// `boundary`, `tags`, `attached` (ARNs) and `inline` (texts by name).
    pub fn role(&self, name: &str) -> Option<Value> {
        let account = self.account();
        self.state().iam.role_named(&account, name).map(|role| json!(role))
    }

    /// Deletes a role with its policies, and takes it out of its instance profiles first.
    #[track_caller]
    pub fn delete_role(&self, name: &str) {
        let arn = self.role_arn(name);
        {
            let mut state = self.state();
            let profiles = iam::instance_profiles(&state, &arn);
            state.iam.instance_profiles.retain(|_, held| *held != arn);
            state.iam.emptied_profiles.extend(profiles);
            let role = state.iam.roles.get_mut(&arn).expect("no such role");
            role.attached.clear();
            role.inline.clear();
        }
        self.iam("DeleteRole", &[("RoleName", name)]);
    }

    /// Whether a principal has an entry that lets it in: one whose role has not been deleted since.
    pub fn has_live_entry(&self, cluster: &str, principal: &str) -> bool {
        self.access_entry(cluster, principal).is_some_and(|entry| !iam::entry_is_dead(&self.state(), &entry))
    }

    /// Makes a managed policy exist, the account's own or AWS's.
    pub fn add_managed_policy(&self, arn: &str) {
        self.state().iam.policies.insert(arn.into());
    }

    /// [`Sim::add_managed_policy`], with this document.
    pub fn add_managed_policy_with(&self, arn: &str, document: &Value) {
        self.add_managed_policy(arn);
        self.state().iam.policy_documents.insert(arn.into(), document.clone());
    }

    /// Makes an instance profile that holds the role of this name.
    #[track_caller]
    pub fn add_instance_profile(&self, name: &str, role: &str) {
        let arn = self.role_arn(role);
        self.state().iam.instance_profiles.insert(name.into(), arn);
    }

    pub fn remove_instance_profile(&self, name: &str) {
        self.state().iam.instance_profiles.remove(name);
    }

    /// Creates an OIDC provider, and returns its ARN.
    #[track_caller]
    pub fn create_oidc_provider(&self, url: &str, client_ids: &[&str]) -> String {
        let names: Vec<_> = (1..=client_ids.len()).map(|n| format!("ClientIDList.member.{n}")).collect();
        let ids = names.iter().map(String::as_str).zip(client_ids.iter().copied());
        self.iam("CreateOpenIDConnectProvider", &ids.chain([("Url", url)]).collect::<Vec<_>>());
        self.oidc_provider(url).expect("no such provider")["arn"].as_str().unwrap_or("").into()
    }

    /// A provider's `arn`, `url`, `createdAt`, `clientIds`, `thumbprints` and `tags`.
    pub fn oidc_provider(&self, url: &str) -> Option<Value> {
        let end = format!(":{}:oidc-provider/{}", self.account(), url.trim_start_matches("https://"));
        self.state()
            .iam
            .providers
            .values()
            .find(|provider| provider.arn.ends_with(&end))
            .map(|found| json!(found))
    }
}
