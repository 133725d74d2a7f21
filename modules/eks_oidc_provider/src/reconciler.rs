//! The requests that read and write a provider.

use std::convert::Infallible;

use converge_common::aws::{Query, partition};
use converge_common::{Attempt, Effect, Outcome, Progress, Reconciler, Request, Result, State, Stop};
use converge_eks::names::account;
use converge_eks::{Cluster, Described, Eks, Pending};
use converge_iam::{Iam, Issuer, call};

use crate::observed::{Address, Observed, Provider};
use crate::params::Spec;
use crate::plan::{self, Memory, Plan};

pub struct ProviderReconciler<'a>(pub &'a Eks);

impl ProviderReconciler<'_> {
    async fn find(&self, address: &Address) -> Result<Option<Provider>> {
        let query = call("GetOpenIDConnectProvider").param("OpenIDConnectProviderArn", &address.arn);
        Iam(&self.0.aws).find(&query).await?.as_ref().map(Provider::read).transpose()
    }

    /// A provider's ARN follows from its issuer and the account, so no list is needed.
    async fn locate(&self, spec: &Spec, cluster: Option<&Described<Cluster>>) -> Result<Option<Address>> {
        let given = spec.issuer.clone().filter(|_| spec.state == State::Absent);
        let Some(issuer) = cluster.and_then(Issuer::of).or(given) else { return Ok(None) };
        let account = match cluster.and_then(|cluster| account(&cluster.arn)) {
            Some(account) => account.to_owned(),
            None => self.0.aws.caller().await?.account,
        };
        Ok(Some(Address { arn: issuer.provider_arn(partition(self.0.aws.region()), &account), issuer }))
    }
}

impl Reconciler for ProviderReconciler<'_> {
    type Spec = Spec;
    type Observed = Observed;
    type Need = Infallible;
    type Write = Request<Query>;
    type Pending = Pending;

    async fn observe(&self, spec: &Spec, memory: &Memory) -> Result<Observed> {
        let mut have = Observed::default();
        // A delete keeps to the issuer that it first saw, though the cluster goes or is made again.
        if spec.state == State::Absent {
            have.address = memory.observations().find_map(|earlier| earlier.address.clone());
        }
        if have.address.is_none() {
            if let Some(name) = &spec.cluster {
                have.cluster = self.0.find_cluster(name).await?;
            }
            have.address = self.locate(spec, have.cluster.as_ref()).await?;
        }
        if let Some(address) = &have.address {
            have.provider = self.find(address).await?;
        }
        Ok(have)
    }

    fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Infallible>> {
        Ok(plan::plan(spec, have, memory)?)
    }

    async fn confirm(&self, spec: &Spec, _: &Request<Query>, then: &Observed) -> Result<bool> {
        let (State::Absent, Some(address)) = (spec.state, &then.address) else { return Ok(true) };
        Ok(self.find(address).await?.map(|now| now.create_date).as_ref() == then.incarnation())
    }

    async fn apply(&self, _: &Spec, write: &Request<Query>, _: &Attempt<'_>) -> Result<Outcome<Pending>> {
        Iam(&self.0.aws).write(&write.body).await?;
        Ok(Outcome::Done)
    }

    async fn poll(&self, spec: &Spec, pending: &Pending) -> Result<Progress> {
        self.0.poll(spec.cluster.as_deref().unwrap_or_default(), pending).await
    }

    fn can_show(write: &Request<Query>, then: &Observed, have: &Observed) -> bool {
        let is_edit = write.action.effect == Effect::Update;
        have.address == then.address && (!is_edit || have.incarnation() == then.incarnation())
    }
}
