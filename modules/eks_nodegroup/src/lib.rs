//! `eks_nodegroup`: one managed node group of an EKS cluster.

mod checks;
mod config;
mod creation;
mod facts;
mod group;
mod kind;
mod launch;
mod params;
mod permissions;
mod plan;
mod pods;
mod policies;
mod reconciler;
pub mod releases;
mod report;
mod requests;
mod roll;
mod settings;
mod spec;

#[cfg(test)]
mod tests;
mod update;
mod version;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run};
use converge_eks::Eks;
use converge_eks::child::{ChildWrite, planned_creation};
use converge_eks::permissions::{DEAD_NODE_ENTRY, DESCRIBE_CLUSTER};

pub use group::{Nodegroup, Options};
pub use launch::{Launch, find_launch, remove_unused_templates};
pub use params::Params;
pub use permissions::{TEMPLATE_READS, TEMPLATE_REMOVAL};
pub use reconciler::NodegroupReconciler;
pub use report::observed as report;
pub use settings::Settings;
pub use version::check_ami_exists;

pub struct EksNodegroup;

converge_common::entry_point!(EksNodegroup);

impl Module for EksNodegroup {
    const NAME: &'static str = "eks_nodegroup";
    const PERMISSIONS: &'static [&'static [Permission]] =
        &[DESCRIBE_CLUSTER, permissions::OWN, TEMPLATE_READS, TEMPLATE_REMOVAL, DEAD_NODE_ENTRY];
    type Params = Params;
    type Returns = params::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = params.into_spec(run.common())?;
        run.set_subject(
            spec.resource().path(),
            format!("EKS node group {} in cluster {}", spec.name, spec.cluster),
        );
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&NodegroupReconciler::new(&eks), &spec).await?;

        let planned = planned_creation(&spec, &end.remaining);
        let mut fields = match planned {
            Some(creation) => report::planned(&spec, creation, &end.observed),
            None => report::observed(&end.observed),
        };
        // community.aws returns a group that it created without waiting under `nodegroup`.
        let has_created = end.memory.accepted().any(|record| matches!(record.write, ChildWrite::Create(_)));
        if (planned.is_some() || has_created) && !run.common().wait {
            fields.insert("nodegroup".to_owned(), fields.clone().into());
        }
        Ok(if let Some(planned) = planned {
            Report::predicted::<Self>(fields, &report::left_to_aws(planned))
        } else {
            fields.into()
        })
    }
}
