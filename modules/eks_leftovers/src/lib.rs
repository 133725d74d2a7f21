//! `eks_leftovers`: what a deleted cluster left in its VPC.

mod confirm;
mod inventory;
mod ownership;
mod params;
mod permissions;
mod plan;
mod planner;
mod read;
mod reconciler;
mod release;
mod replies;
mod suspects;
#[cfg(test)]
mod tests;
mod write;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, fields};
use converge_eks::Eks;
use converge_eks::permissions::DESCRIBE_CLUSTER;
use serde_json::json;

use params::{Deleted, Returns, Spec};
use reconciler::LeftoversReconciler;
use write::Removal;

pub struct EksLeftovers;

converge_common::entry_point!(EksLeftovers);

impl Module for EksLeftovers {
    const NAME: &'static str = "eks_leftovers";
    const IGNORES: &'static [&'static str] = &["tags", "purge_tags", "wait"];
    const PERMISSIONS: &'static [&'static [Permission]] = &[DESCRIBE_CLUSTER, permissions::OWN];
    type Params = params::Params;
    type Returns = Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec::new(params);
        run.set_subject("leftovers", format!("What EKS cluster {} left in {}", spec.cluster, spec.vpc));
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&LeftoversReconciler(&eks), &spec).await?;

        let removals: Vec<&Removal> = if run.is_check() {
            end.remaining.writes().collect()
        } else {
            end.memory.accepted().map(|record| &record.write).collect()
        };
        let deleted = removals.into_iter().filter_map(Removal::deleted);
        let deleted = deleted.map(|target| Deleted { kind: target.kind, id: target.id.clone() }).collect();
        Ok(fields::of(json!(Returns { deleted })).into())
    }
}
