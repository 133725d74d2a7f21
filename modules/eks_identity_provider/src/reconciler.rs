//! The requests that read and write an identity provider.

use std::collections::BTreeSet;

use aws_sdk_eks::types::{IdentityProviderConfig, OidcIdentityProviderConfigRequest};
use converge_common::{Attempt, Fact, Outcome, Progress, Reconciler, Request, Result, Stop};
use converge_eks::{Described, Eks, Resource, Status, access, built, cluster, tags, updates};
use serde::Deserialize;

use crate::params::{Provider, Spec};
use crate::plan::{self, Edit, Memory, Need, Observed, Pending, Plan};

pub struct ProviderReconciler<'a>(pub &'a Eks);

fn named(name: &str) -> Result<IdentityProviderConfig> {
    built(IdentityProviderConfig::builder().r#type("oidc").name(name).build())
}

async fn find(eks: &Eks, cluster: &str, name: &str) -> Result<Option<Described<Provider>>> {
    #[derive(Deserialize)]
    struct Config {
        oidc: Described<Provider>,
    }
    if cluster::will_be_emptied(cluster) {
        return Ok(None);
    }
    let request = eks.sdk.describe_identity_provider_config().cluster_name(cluster);
    let request = request.identity_provider_config(named(name)?);
    let send = || request.clone().send();
    let found: Option<Config> =
        eks.find("DescribeIdentityProviderConfig", "identity_provider_config", send).await?;
    Ok(found.map(|config| config.oidc))
}

async fn names(eks: &Eks, cluster: &str) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Summary {
        name: String,
    }
    if cluster::will_be_emptied(cluster) {
        return Ok(Vec::new());
    }
    let send =
        |token| eks.sdk.list_identity_provider_configs().cluster_name(cluster).set_next_token(token).send();
    let all: Vec<Summary> =
        eks.list("ListIdentityProviderConfigs", "identity_provider_configs", send).await?;
    Ok(all.into_iter().map(|it| it.name).collect())
}

/// Describes every identity provider of a cluster.
pub async fn find_all(eks: &Eks, cluster: &str) -> Result<Vec<Described<Provider>>> {
    let mut all = Vec::new();
    for name in names(eks, cluster).await? {
        all.extend(find(eks, cluster, &name).await?);
    }
    Ok(all)
}

impl Reconciler for ProviderReconciler<'_> {
    type Spec = Spec;
    type Observed = Observed;
    type Need = Need;
    type Write = Request<Edit>;
    type Pending = Pending;

    async fn observe(&self, spec: &Spec, _: &Memory) -> Result<Observed> {
        Ok(Observed { provider: find(self.0, &spec.cluster, &spec.name).await?, ..Observed::default() })
    }

    async fn read(&self, spec: &Spec, need: &Need, have: &mut Observed) -> Result<()> {
        let (eks, name) = (self.0, &spec.cluster);
        match need {
            Need::Cluster => have.cluster = Fact::Known(eks.find_cluster(name).await?),
            Need::History => {
                have.history = Fact::from_optional_lookup(eks.history(name, &Resource::Cluster).await)?;
            }
            Need::Names => have.names = Fact::from_lookup(names(eks, name).await.map_err(cluster::as_lag))?,
            Need::Admins => {
                Box::pin(eks.read_access_fact(name, &access::Need::Admins, &mut have.access)).await?
            }
        }
        Ok(())
    }

    fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
        plan::plan(spec, have, memory)
    }

    /// A removal goes by name, so it must still find the provider that it was planned for, and an admin.
    async fn confirm(&self, spec: &Spec, write: &Request<Edit>, then: &Observed) -> Result<bool> {
        let Edit::Disassociate = write.body else { return Ok(true) };
        if then.access.admins.known().is_some() {
            let mut now = Observed::default();
            self.read(spec, &Need::Admins, &mut now).await?;
            if now.access.admins.known().is_none_or(BTreeSet::is_empty) {
                return Ok(false);
            }
        }
        let now = find(self.0, &spec.cluster, &spec.name).await?;
        Ok(now.is_some_and(|now| now.arn == write.target && now.status == Status::Active))
    }

    async fn apply(
        &self,
        spec: &Spec,
        write: &Request<Edit>,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<Pending>> {
        let (eks, operation) = (self.0, write.action.operation);
        let reply = match &write.body {
            Edit::Associate(tags) => {
                let settings = spec.settings.clone();
                let config = OidcIdentityProviderConfigRequest::builder()
                    .identity_provider_config_name(&spec.name)
                    .set_issuer_url(settings.issuer_url)
                    .set_client_id(settings.client_id)
                    .set_username_claim(settings.username_claim)
                    .set_username_prefix(settings.username_prefix)
                    .set_groups_claim(settings.groups_claim)
                    .set_groups_prefix(settings.groups_prefix)
                    .set_required_claims(settings.required_claims.as_ref().and_then(tags::for_request));
                let request = eks.sdk.associate_identity_provider_config().cluster_name(&spec.cluster);
                let request = request.oidc(built(config.build())?).set_tags(tags::for_request(tags));
                eks.write(operation, request.client_request_token(attempt.token()).send()).await?
            }
            Edit::Disassociate => {
                let request = eks.sdk.disassociate_identity_provider_config().cluster_name(&spec.cluster);
                let request = request.identity_provider_config(named(&spec.name)?);
                eks.write(operation, request.client_request_token(attempt.token()).send()).await?
            }
            Edit::Tags(write) => return eks.write_tags(write).await,
        };
        Ok(updates::started(&Resource::Cluster, &reply).map(Pending::Cluster))
    }

    async fn poll(&self, spec: &Spec, pending: &Pending) -> Result<Progress> {
        match pending {
            Pending::Cluster(pending) => self.0.poll(&spec.cluster, pending).await,
            Pending::Leaves(arn, status) => Ok(match find(self.0, &spec.cluster, &spec.name).await? {
                Some(now) if now.arn == *arn && now.status == *status => {
                    Progress::Waiting(status.to_string())
                }
                _ => Progress::Done,
            }),
        }
    }

    fn can_show(write: &Request<Edit>, then: &Observed, have: &Observed) -> bool {
        !matches!(write.body, Edit::Tags(_)) || have.arn() == then.arn()
    }
}
