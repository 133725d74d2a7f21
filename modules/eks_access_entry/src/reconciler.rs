//! The requests that read and write one entry.

use converge_common::{Attempt, Error, Fact, Kind, Outcome, Progress, Reconciler, Result, Retry, Stop};
use converge_eks::access::{AccessWrite, Availability};
use converge_eks::karpenter::KARPENTER_TAG;
use converge_eks::uses::Use;
use converge_eks::{Eks, Pending, Resource};

use crate::params::Spec;
use crate::plan::{self, Memory, Need, Observed, Plan};

pub struct EntryReconciler<'a>(pub &'a Eks);

impl EntryReconciler<'_> {
    async fn karpenter_nodes(&self, spec: &Spec, have: &Observed) -> Result<Vec<Use>> {
        let Some(found) = have.entry_to_guard(spec) else { return Ok(Vec::new()) };
        let is_karpenters = found.entry.tags.contains_key(KARPENTER_TAG);
        Box::pin(self.0.karpenter_nodes(&spec.cluster, &spec.entry.principal, is_karpenters)).await
    }
}

impl Reconciler for EntryReconciler<'_> {
    type Spec = Spec;
    type Observed = Observed;
    type Need = Need;
    type Write = AccessWrite;
    type Pending = Pending;

    async fn observe(&self, spec: &Spec, _: &Memory) -> Result<Observed> {
        let cluster = self.0.find_parent(&spec.cluster).await?;
        // Whether a cluster's creator becomes its admin cannot be read. The guard decides once it can.
        let availability = cluster.as_ref().map_or(Availability::Later, Availability::of);
        let access = self.0.observe_access(&spec.cluster, spec.entries(), availability).await?;
        Ok(Observed { cluster, access, ..Observed::default() })
    }

    async fn read(&self, spec: &Spec, need: &Need, have: &mut Observed) -> Result<()> {
        match need {
            Need::Access(need) => self.0.read_access_fact(&spec.cluster, need, &mut have.access).await?,
            Need::KarpenterNodes => {
                have.karpenter_nodes = Fact::from_lookup(self.karpenter_nodes(spec, have).await)?
            }
            Need::ClusterHistory => {
                have.cluster_history =
                    Fact::from_optional_lookup(self.0.history(&spec.cluster, &Resource::Cluster).await)?;
                // A change of mode that ended between the two reads would show in neither.
                let was_read = have.cluster_history.known().is_some();
                if was_read && self.0.find_parent(&spec.cluster).await? != have.cluster {
                    return Err(Error::new(Kind::Aws, "the cluster keeps changing").with_retry(Retry::Lag));
                }
            }
        }
        Ok(())
    }

    fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
        plan::plan(spec, have, memory)
    }

    async fn confirm(&self, spec: &Spec, write: &AccessWrite, then: &Observed) -> Result<bool> {
        Ok(self.karpenter_nodes(spec, then).await?.is_empty()
            && self.0.confirm_access(&spec.cluster, spec.entries(), write, &then.access).await?)
    }

    async fn apply(
        &self,
        spec: &Spec,
        write: &AccessWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<Pending>> {
        self.0.write_access(&spec.cluster, write, attempt).await
    }

    async fn poll(&self, spec: &Spec, pending: &Pending) -> Result<Progress> {
        self.0.poll(&spec.cluster, pending).await
    }

    fn can_show(write: &AccessWrite, _: &Observed, have: &Observed) -> bool {
        write.can_show(&have.access)
    }
}
