//! The requests that read and write an association.

use converge_common::{Attempt, Fact, Kind, Outcome, Progress, Reconciler, Request, Result, Stop};
use converge_eks::{Described, Eks, Pending, cluster, tags};
use serde::Deserialize;

use crate::params::Spec;
use crate::plan::{self, Edit, Memory, NeedCluster, Observed, Plan};
use crate::settings::Association;

pub struct AssociationReconciler<'a>(pub &'a Eks);

#[derive(Deserialize)]
struct Summary {
    association_id: String,
    namespace: String,
    service_account: String,
}

impl AssociationReconciler<'_> {
    /// Associations are addressed by id, and a listing has no role, so this takes two requests.
    async fn find(&self, spec: &Spec) -> Result<Option<Described<Association>>> {
        if cluster::will_be_emptied(&spec.cluster) {
            return Ok(None);
        }
        let request = self
            .0
            .sdk
            .list_pod_identity_associations()
            .cluster_name(&spec.cluster)
            .namespace(&spec.namespace)
            .service_account(&spec.service_account);
        let send = |token| request.clone().set_next_token(token).send();
        let listed: Vec<Summary> =
            match self.0.list("ListPodIdentityAssociations", "associations", send).await {
                Err(error) if error.kind == Kind::NotFound => return Ok(None),
                listed => listed?,
            };
        // A delete follows from this match, so it does not rest on the filters alone.
        let is_ours = |item: &&Summary| {
            item.namespace == spec.namespace && item.service_account == spec.service_account
        };
        for item in listed.iter().filter(is_ours) {
            if let Some(found) = self.describe(spec, &item.association_id).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    async fn describe(&self, spec: &Spec, id: &str) -> Result<Option<Described<Association>>> {
        let request =
            self.0.sdk.describe_pod_identity_association().cluster_name(&spec.cluster).association_id(id);
        self.0.find("DescribePodIdentityAssociation", "association", || request.clone().send()).await
    }
}

impl Reconciler for AssociationReconciler<'_> {
    type Spec = Spec;
    type Observed = Observed;
    type Need = NeedCluster;
    type Write = Request<Edit>;
    type Pending = Pending;

    async fn observe(&self, spec: &Spec, _: &Memory) -> Result<Observed> {
        Ok(Observed { association: self.find(spec).await?, cluster: Fact::NotRead })
    }

    async fn read(&self, spec: &Spec, _: &NeedCluster, have: &mut Observed) -> Result<()> {
        have.cluster = Fact::Known(self.0.find_parent(&spec.cluster).await?);
        Ok(())
    }

    fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<NeedCluster>> {
        plan::plan(spec, have, memory)
    }

    /// A delete needs no check: it names the association's id, so it cannot hit a successor.
    async fn confirm(&self, spec: &Spec, write: &Request<Edit>, then: &Observed) -> Result<bool> {
        let Edit::Update(_) = write.body else { return Ok(true) };
        let now = self.describe(spec, &write.target).await?;
        Ok(now.as_ref().map(|now| &now.settings) == then.association.as_ref().map(|then| &then.settings))
    }

    async fn apply(
        &self,
        spec: &Spec,
        write: &Request<Edit>,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<Pending>> {
        let (eks, operation, id) = (self.0, write.action.operation, &write.target);
        match &write.body {
            Edit::Create(settings, tags) => {
                let request = eks
                    .sdk
                    .create_pod_identity_association()
                    .cluster_name(&spec.cluster)
                    .namespace(&spec.namespace)
                    .service_account(&spec.service_account)
                    .role_arn(&settings.role_arn)
                    .set_target_role_arn(settings.target_role_arn.clone())
                    .set_disable_session_tags(settings.disable_session_tags)
                    .set_policy(settings.policy.clone())
                    .set_tags(tags::for_request(tags))
                    .client_request_token(attempt.token());
                eks.write(operation, request.send()).await?
            }
            Edit::Update(settings) => {
                let request = eks
                    .sdk
                    .update_pod_identity_association()
                    .cluster_name(&spec.cluster)
                    .association_id(id)
                    .role_arn(&settings.role_arn)
                    .set_target_role_arn(settings.target_role_arn.clone())
                    .set_disable_session_tags(settings.disable_session_tags)
                    .set_policy(settings.policy.clone())
                    .client_request_token(attempt.token());
                eks.write(operation, request.send()).await?
            }
            Edit::Delete => {
                let request = eks.sdk.delete_pod_identity_association().cluster_name(&spec.cluster);
                eks.write(operation, request.association_id(id).send()).await?
            }
            Edit::Tags(write) => return eks.write_tags(write).await,
        };
        Ok(Outcome::Done)
    }

    async fn poll(&self, spec: &Spec, pending: &Pending) -> Result<Progress> {
        self.0.poll(&spec.cluster, pending).await
    }

    fn can_show(write: &Request<Edit>, then: &Observed, have: &Observed) -> bool {
        matches!(write.body, Edit::Create(..) | Edit::Delete) || have.id() == then.id()
    }
}
