//! `eks_access_entry`: one principal's access to an EKS cluster. The entry's own logic is in
//! [`converge_eks::access`], which `eks_cluster` shares.

mod params;
mod plan;

use converge_common::{Applied, Attempt, Common, Fields, Module, Progress, Result, State, aws, fields};
use converge_eks::access::{AccessWrite, Home};
use converge_eks::{Eks, Pending, Resource};
use serde_json::json;

use params::{Params, Returns, Want, grants};
use plan::{Observed, Plan};

pub struct AccessEntry {
    eks: Eks,
}

impl Module for AccessEntry {
    const NAME: &'static str = "eks_access_entry";
    type Params = Params;
    type Returns = Returns;
    type Want = Want;
    type Observed = Observed;
    type Write = AccessWrite;
    type Pending = Pending;

    fn want(params: Params, common: &Common) -> Result<Want> {
        Want::new(params, common)
    }

    fn subject(want: &Want) -> String {
        format!("Access entry {} in cluster {}", want.entry.principal, want.cluster)
    }

    async fn connect(_: &Want, settings: &aws::Settings) -> Result<Self> {
        Ok(Self { eks: Eks::connect(settings).await? })
    }

    async fn observe(&mut self, want: &Want) -> Result<Observed> {
        let cluster = self.eks.find_cluster(&want.cluster).await?.map(|cluster| cluster.value);
        let update = match &cluster {
            Some(cluster) if plan::lacks_entries(cluster) && cluster.standing.is_active() => {
                let history = self.eks.history(&want.cluster, &Resource::Cluster).await;
                history.in_progress(&Resource::Cluster)
            }
            _ => None,
        };
        let home = match cluster.as_ref().is_some_and(plan::is_readable) {
            true => Home::Ready,
            // Whether the creator becomes an admin cannot be read; the guard decides once it can.
            false => Home::Later { caller_becomes_admin: false },
        };
        let access = self.eks.observe_access(&want.cluster, want.entries(), home).await?;
        Ok(Observed { cluster, update, access })
    }

    fn plan(want: &Want, have: &Observed) -> Result<Plan> {
        plan::plan(want, have)
    }

    async fn apply(
        &mut self,
        want: &Want,
        write: &AccessWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Applied<Pending>> {
        self.eks.write_access(&want.cluster, write, attempt).await
    }

    async fn poll(&mut self, want: &Want, pending: &Pending) -> Result<Progress> {
        self.eks.poll(&want.cluster, pending).await
    }

    fn report(&self, want: &Want, have: &Observed) -> Fields {
        let Some(found) = have.access.found.get(&want.entry.principal) else { return Fields::new() };
        let mut fields = found.entry.report();
        fields.entry("kubernetes_groups").or_insert(json!([]));
        fields.insert("policies".to_owned(), json!(grants(&found.policies)));
        fields
    }

    fn predict(want: &Want, have: &Observed) -> Option<Fields> {
        let entry = &want.entry;
        if entry.state == State::Absent || have.access.found.contains_key(&entry.principal) {
            return None;
        }
        let kind = entry.kind.as_deref().unwrap_or("STANDARD");
        Some(fields::of(json!({
            "cluster_name": want.cluster,
            "principal_arn": entry.principal,
            "type": kind,
            "username": entry.username,
            // EKS chooses the groups of a node's entry.
            "kubernetes_groups": (kind == "STANDARD").then(|| entry.groups.clone().unwrap_or_default()),
            "policies": entry.policies.as_ref().map(grants).unwrap_or_default(),
            "tags": entry.tags.for_creation().unwrap_or_default(),
        })))
    }
}
