//! Joins the reads, the plan and the writes for the engine.

use converge_common::aws::Query;
use converge_common::{Attempt, Effect, Fact, Outcome, Progress, Reconciler, Request, Result, State, Stop};
use converge_eks::Eks;
use converge_iam::Iam;

use crate::observed::Observed;
use crate::params::Spec;
use crate::plan::{self, Memory, NeedOwner, Pending, Plan};
use crate::reads;

pub struct ProviderReconciler<'a>(pub &'a Eks);

impl Reconciler for ProviderReconciler<'_> {
    type Spec = Spec;
    type Observed = Observed;
    type Need = NeedOwner;
    type Write = Request<Query>;
    type Pending = Pending;

    async fn observe(&self, spec: &Spec, memory: &Memory) -> Result<Observed> {
        // A delete keeps to the providers that it first saw, though the cluster goes or is made again.
        match memory.observations().next().filter(|_| spec.state == State::Absent) {
            Some(Observed { arns, .. }) => {
                let providers = reads::providers(self.0, arns).await?;
                Ok(Observed { arns: arns.clone(), providers, ..Observed::default() })
            }
            None => reads::observe(self.0, spec).await,
        }
    }

    async fn read(&self, spec: &Spec, _: &NeedOwner, have: &mut Observed) -> Result<()> {
        if let Some(issuer) = have.issuer() {
            have.owner = Fact::Known(reads::owner(self.0, spec, &issuer).await?);
        }
        Ok(())
    }

    fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<NeedOwner>> {
        plan::plan(spec, have, memory)
    }

    async fn confirm(&self, _: &Spec, write: &Request<Query>, then: &Observed) -> Result<bool> {
        if write.action.effect != Effect::Delete {
            return Ok(true);
        }
        if let (Some(Some((owner, _))), Some(issuer)) = (then.owner.known(), then.issuer())
            && let Some((owner, history)) = reads::cluster_with(self.0, &owner.name, &issuer).await?
            && (owner.deletion_protection || plan::protection_in_flight(&owner, &history).is_some())
        {
            return Ok(false);
        }
        let now = reads::providers(self.0, std::slice::from_ref(&write.target)).await?;
        Ok(now.first().map(|now| &now.create_date) == then.incarnation(&write.target))
    }

    async fn apply(&self, _: &Spec, write: &Request<Query>, _: &Attempt<'_>) -> Result<Outcome<Pending>> {
        Iam(&self.0.aws).write(&write.body).await?;
        Ok(Outcome::Done)
    }

    async fn poll(&self, spec: &Spec, Pending(cluster, pending): &Pending) -> Result<Progress> {
        self.0.poll(cluster.as_deref().or(spec.cluster.as_deref()).unwrap_or_default(), pending).await
    }

    fn can_show(write: &Request<Query>, then: &Observed, have: &Observed) -> bool {
        let is_same = have.incarnation(&write.target) == then.incarnation(&write.target);
        have.arns == then.arns
            && match write.action.effect {
                Effect::Update => is_same,
                Effect::Delete => !is_same,
                _ => true,
            }
    }
}
