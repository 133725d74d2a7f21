//! The requests that read and write a capability.

use converge_common::{
    Attempt, Error, Fact, Kind, Outcome, Progress, Reconciler, Request, Result, State, Stop,
};
use converge_eks::{Described, Eks, Pending, cluster, tags, updates};

use crate::params::Spec;
use crate::plan::{self, Edit, Memory, Need, Observed, Plan};
use crate::requests;
use crate::settings::{Capability, RETAIN};

pub struct CapabilityReconciler<'a>(pub &'a Eks);

impl CapabilityReconciler<'_> {
    async fn find(&self, spec: &Spec) -> Result<Option<Described<Capability>>> {
        match self.0.describe(&spec.cluster, &spec.resource()).await {
            Err(error) if error.is_unimplemented() && spec.state == State::Absent => Ok(None),
            Err(error) if error.is_unimplemented() => {
                Err(Error::new(Kind::Refused, format!("EKS has no capabilities in {}", self.0.aws.region())))
            }
            found => found,
        }
    }
}

impl Reconciler for CapabilityReconciler<'_> {
    type Spec = Spec;
    type Observed = Observed;
    type Need = Need;
    type Write = Request<Edit>;
    type Pending = Pending;

    async fn observe(&self, spec: &Spec, _: &Memory) -> Result<Observed> {
        Ok(Observed { capability: self.find(spec).await?, ..Observed::default() })
    }

    async fn read(&self, spec: &Spec, need: &Need, have: &mut Observed) -> Result<()> {
        let (eks, name) = (self.0, &spec.cluster);
        match need {
            Need::Cluster => have.cluster = Fact::Known(eks.find_parent(name).await?),
            Need::History => {
                have.history = Fact::from_optional_lookup(eks.history(name, &spec.resource()).await)?;
            }
            Need::All => {
                let send =
                    |token| eks.sdk.list_capabilities().cluster_name(name).set_next_token(token).send();
                let all = eks.list("ListCapabilities", "capabilities", send).await;
                have.all = Fact::from_lookup(all.map_err(cluster::as_lag))?;
            }
        }
        Ok(())
    }

    fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
        plan::plan(spec, have, memory)
    }

    /// Updates and deletes go by name, so each must still find the capability that it was planned for.
    async fn confirm(&self, spec: &Spec, write: &Request<Edit>, then: &Observed) -> Result<bool> {
        if matches!(write.body, Edit::Create(_) | Edit::Tags(_)) {
            return Ok(true);
        }
        let (Some(now), Some(then)) = (self.find(spec).await?, &then.capability) else { return Ok(false) };
        let is_same = now.arn == then.arn && !now.lifecycle.is_deleting();
        Ok(is_same && (spec.state == State::Absent || now.settings.grants() == then.settings.grants()))
    }

    async fn apply(
        &self,
        spec: &Spec,
        write: &Request<Edit>,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<Pending>> {
        let (eks, operation) = (self.0, write.action.operation);
        let update = eks.sdk.update_capability().cluster_name(&spec.cluster).capability_name(&spec.name);
        let update = match &write.body {
            Edit::Create(tags) => {
                let settings = spec.settings.normalised();
                let request = eks
                    .sdk
                    .create_capability()
                    .cluster_name(&spec.cluster)
                    .capability_name(&spec.name)
                    .set_configuration(requests::creation(&settings)?)
                    .set_type(settings.kind.as_deref().map(Into::into))
                    .set_role_arn(settings.role_arn.map(Into::into))
                    .delete_propagation_policy(RETAIN.into())
                    .set_tags(tags::for_request(tags))
                    .client_request_token(attempt.token());
                eks.write(operation, request.send()).await?;
                return Ok(Outcome::Started(spec.resource().until_active()));
            }
            Edit::Update(changes) => update
                .set_role_arn(changes.role_arn.clone().map(Into::into))
                .set_delete_propagation_policy(changes.delete_propagation_policy.as_deref().map(Into::into))
                .set_configuration(requests::update(changes)?),
            Edit::Revoke(lost) => update.configuration(requests::revocation(lost)?),
            Edit::Delete(deletion) => return eks.delete(&spec.cluster, deletion).await,
            Edit::Tags(write) => return eks.write_tags(write).await,
        };
        let reply = eks.write(operation, update.client_request_token(attempt.token()).send()).await?;
        Ok(updates::started(&spec.resource(), &reply))
    }

    async fn poll(&self, spec: &Spec, pending: &Pending) -> Result<Progress> {
        self.0.poll(&spec.cluster, pending).await
    }

    fn can_show(write: &Request<Edit>, then: &Observed, have: &Observed) -> bool {
        let [then, now] = [then, have].map(|it| it.capability.as_ref().map(|found| &found.arn));
        matches!(write.body, Edit::Create(_) | Edit::Delete(_)) || then == now
    }
}
