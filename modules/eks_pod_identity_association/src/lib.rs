//! `eks_pod_identity_association`: the IAM role of one Kubernetes service account.

mod params;
mod plan;

use converge_common::{
    Applied, Attempt, Common, Fields, Kind, Module, Progress, Result, State, Write, aws, fields,
};
use converge_eks::{Described, Eks, Pending, tags};
use serde_json::json;

use params::{Params, Returns, Want};
use plan::{Association, AssociationWrite, Observed, Plan};

pub struct PodIdentityAssociation {
    eks: Eks,
}

impl Module for PodIdentityAssociation {
    const NAME: &'static str = "eks_pod_identity_association";
    type Params = Params;
    type Returns = Returns;
    type Want = Want;
    type Observed = Observed;
    type Write = AssociationWrite;
    type Pending = Pending;

    fn want(params: Params, common: &Common) -> Result<Want> {
        Ok(Want::new(params, common))
    }

    fn subject(want: &Want) -> String {
        format!("EKS {} in cluster {}", want.title(), want.cluster)
    }

    async fn connect(_: &Want, settings: &aws::Settings) -> Result<Self> {
        Ok(Self { eks: Eks::connect(settings).await? })
    }

    async fn observe(&mut self, want: &Want) -> Result<Observed> {
        let mut have = Observed { association: self.find(want).await?, cluster: None };
        if plan::needs_cluster(want, have.association.as_deref()) {
            have.cluster = self.eks.find_cluster(&want.cluster).await?.map(|cluster| cluster.value);
        }
        Ok(have)
    }

    fn plan(want: &Want, have: &Observed) -> Result<Plan> {
        plan::plan(want, have)
    }

    async fn apply(
        &mut self,
        want: &Want,
        write: &AssociationWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Applied<Pending>> {
        let (eks, operation) = (&self.eks, write.action().operation);
        match write {
            AssociationWrite::Create { role, tags, .. } => {
                let request = eks
                    .sdk
                    .create_pod_identity_association()
                    .cluster_name(&want.cluster)
                    .namespace(&want.namespace)
                    .service_account(&want.service_account)
                    .role_arn(role)
                    .set_tags(tags::for_request(tags))
                    .client_request_token(attempt.token());
                eks.write(operation, request.send()).await?
            }
            AssociationWrite::SetRole { role, of, .. } => {
                // EKS does not say what becomes of an omitted member, and losing the policy would
                // widen the pods' access. So what was set elsewhere is sent back as it is.
                let set = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
                let request = eks
                    .sdk
                    .update_pod_identity_association()
                    .cluster_name(&want.cluster)
                    .association_id(&of.association_id)
                    .role_arn(role)
                    .set_target_role_arn(set(&of.target_role_arn))
                    .set_disable_session_tags(of.disable_session_tags)
                    .set_policy(set(&of.policy))
                    .client_request_token(attempt.token());
                eks.write(operation, request.send()).await?
            }
            AssociationWrite::Delete { id, .. } => {
                let request = eks.sdk.delete_pod_identity_association().cluster_name(&want.cluster);
                eks.write(operation, request.association_id(id).send()).await?
            }
            AssociationWrite::Tags(write) => return eks.write_tags(write).await,
        };
        Ok(Applied::Done)
    }

    async fn poll(&mut self, want: &Want, pending: &Pending) -> Result<Progress> {
        self.eks.poll(&want.cluster, pending).await
    }

    fn report(&self, _: &Want, have: &Observed) -> Fields {
        have.association.as_ref().map(Described::report).unwrap_or_default()
    }

    fn predict(want: &Want, have: &Observed) -> Option<Fields> {
        (want.state == State::Present && have.association.is_none()).then(|| {
            fields::of(json!({
                "cluster_name": want.cluster,
                "namespace": want.namespace,
                "service_account": want.service_account,
                "role_arn": want.role,
                "tags": want.tags.for_creation().unwrap_or_default(),
            }))
        })
    }
}

impl PodIdentityAssociation {
    /// Associations are addressed by id, and a listing has no role, so this takes two requests.
    async fn find(&self, want: &Want) -> Result<Option<Described<Association>>> {
        let sdk = &self.eks.sdk;
        let request = sdk
            .list_pod_identity_associations()
            .cluster_name(&want.cluster)
            .namespace(&want.namespace)
            .service_account(&want.service_account);
        let send = |token| request.clone().set_next_token(token).send();
        let listed: Vec<Association> =
            match self.eks.list("ListPodIdentityAssociations", "associations", send).await {
                Err(error) if error.kind == Kind::NotFound => return Ok(None),
                listed => listed?,
            };
        // A delete follows from this match, so it does not rest on the filters alone.
        let ours = |item: &&Association| {
            item.namespace == want.namespace && item.service_account == want.service_account
        };
        for item in listed.iter().filter(ours) {
            let request = sdk.describe_pod_identity_association().cluster_name(&want.cluster);
            let send = || request.clone().association_id(&item.association_id).send();
            if let Some(found) = self.eks.find("DescribePodIdentityAssociation", "association", send).await? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}
