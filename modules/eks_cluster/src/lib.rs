//! `eks_cluster`: an EKS cluster, its access entries and the readiness of its endpoint.

mod observe;
mod params;
mod plan;
mod probe;
mod report;
mod requests;
mod want;
mod write;

use std::collections::BTreeSet;

use converge_common::{Applied, Attempt, Common, Fields, Module, Progress, Result, aws};
use converge_eks::{Eks, Resource, updates};

use observe::Observed;
use params::Params;
use plan::Plan;
use probe::ClusterPending;
use want::Want;
use write::ClusterWrite;

pub struct EksCluster {
    eks: Eks,
    dismissed: BTreeSet<Resource>,
    endpoint_ready: bool,
}

impl Module for EksCluster {
    const NAME: &'static str = "eks_cluster";
    // Other tools find clusters by their tags, and community.aws never removed one.
    const PURGE_TAGS: bool = false;
    type Params = Params;
    type Returns = report::Returns;
    type Want = Want;
    type Observed = Observed;
    type Write = ClusterWrite;
    type Pending = ClusterPending;

    fn want(params: Params, common: &Common) -> Result<Want> {
        Want::new(params, common)
    }

    fn subject(want: &Want) -> String {
        format!("EKS cluster {}", want.name)
    }

    async fn connect(_: &Want, settings: &aws::Settings) -> Result<Self> {
        Ok(Self { eks: Eks::connect(settings).await?, dismissed: BTreeSet::new(), endpoint_ready: false })
    }

    async fn observe(&mut self, want: &Want) -> Result<Observed> {
        Ok(Observed { dismissed: self.dismissed.clone(), ..observe::observe(&self.eks, want).await? })
    }

    fn plan(want: &Want, have: &Observed) -> Result<Plan> {
        plan::plan(want, have)
    }

    async fn apply(
        &mut self,
        want: &Want,
        write: &ClusterWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Applied<ClusterPending>> {
        let (eks, name) = (&self.eks, &want.name);
        let applied = match write {
            ClusterWrite::Create(creation) => {
                requests::create(eks, creation, attempt.token()).await?;
                Applied::Started(Resource::Cluster.until_active())
            }
            ClusterWrite::Update(update) => updates::started(
                &Resource::Cluster,
                &requests::update(eks, name, update, attempt.token()).await?,
            ),
            ClusterWrite::Tags(write) => eks.write_tags(write).await?,
            ClusterWrite::Access(write) => eks.write_access(name, write, attempt).await?,
            ClusterWrite::DeleteChild(child @ Resource::FargateProfile(_), seen, _) => {
                eks.delete(name, child, seen).await?
            }
            ClusterWrite::DeleteChild(child, seen, _) => {
                // The plan waits for these together, once all have been started.
                eks.delete(name, child, seen).await?;
                self.dismissed.insert(child.clone());
                Applied::Done
            }
            ClusterWrite::Delete(seen) => eks.delete(name, &Resource::Cluster, seen).await?,
        };
        Ok(applied.map(Into::into))
    }

    async fn poll(&mut self, want: &Want, pending: &ClusterPending) -> Result<Progress> {
        match pending {
            ClusterPending::Eks(pending) => self.eks.poll(&want.name, pending).await,
            ClusterPending::Endpoint { url, authority } => {
                let progress = probe::poll(url, authority).await;
                self.endpoint_ready = matches!(progress, Progress::Done);
                Ok(progress)
            }
        }
    }

    fn report(&self, want: &Want, have: &Observed) -> Fields {
        report::report(want, have, self.endpoint_ready)
    }

    fn predict(want: &Want, have: &Observed) -> Option<Fields> {
        report::predict(want, have)
    }
}
