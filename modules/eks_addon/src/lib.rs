//! `eks_addon`: one add-on of an EKS cluster.

mod associations;
pub mod catalogue;
mod configuration;
mod kind;
mod masking;
mod params;
mod permissions;
mod plan;
mod settings;
#[cfg(test)]
mod tests;
mod version;

use converge_common::permissions::Permission;
use converge_common::{Module, Report, Result, Run, fields};
use converge_eks::child::{ChildReconciler, planned_creation};
use converge_eks::permissions::DESCRIBE_CLUSTER;
use converge_eks::{Described, Eks};
use serde_json::json;

pub use associations::{Association, read_associations};
pub use configuration::Configuration;
pub use masking::mask_fields;
pub use settings::{Addon, Conflicts, NamespaceConfig, Options, Settings};

pub struct EksAddon;

converge_common::entry_point!(EksAddon);

impl Module for EksAddon {
    const NAME: &'static str = "eks_addon";
    const PERMISSIONS: &'static [&'static [Permission]] = &[DESCRIBE_CLUSTER, permissions::OWN];
    type Params = params::Params;
    type Returns = params::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = params.into_spec(run.common())?;
        run.set_subject(
            spec.resource().path(),
            format!("EKS add-on {} in cluster {}", spec.name, spec.cluster),
        );
        let eks = Eks::new(run.connect().await?)?;
        let end = run.converge(&ChildReconciler::new(&eks), &spec).await?;

        let Some(new) = planned_creation(&spec, &end.remaining) else {
            let fields = end.observed.resource.as_ref().map(Described::report).unwrap_or_default();
            return Ok(mask_fields(fields).into());
        };
        Ok(Report::predicted::<Self>(
            fields::of(json!({
                "addon_name": spec.name,
                "cluster_name": spec.cluster,
                "addon_version": new.settings.version,
                "configuration_values": new.settings.configuration.as_ref().map(|it| it.masked_text()),
                "service_account_role_arn": new.settings.service_account_role_arn,
                "namespace_config": new.settings.namespace_config,
                "tags": new.tags,
            })),
            &["addon_version", "namespace_config"],
        ))
    }
}
