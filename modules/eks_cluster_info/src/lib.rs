//! `eks_cluster_info`: describes and audits EKS clusters and what they hold, exports one as a document
//! and as Ansible tasks, or waits until one has settled. It only reads.

mod allowance;
mod audit;
mod contents;
mod export;
mod inventory;
mod params;
mod permissions;
mod regions;
mod settle;

use converge_common::permissions::Permission;
use converge_common::{Fields, Module, Report, Result, Run, reads};
use converge_eks::Eks;
use converge_eks::permissions::DESCRIBE_CLUSTER;
use futures_util::FutureExt;
use serde_json::Value;

use crate::allowance::Allowance;
use crate::inventory::Inventory;
use crate::params::Spec;

pub struct ClusterInfo;

converge_common::entry_point!(ClusterInfo);

impl Module for ClusterInfo {
    const NAME: &'static str = "eks_cluster_info";
    const IGNORES: &'static [&'static str] = &["state", "tags", "purge_tags", "wait"];
    const PERMISSIONS: &'static [&'static [Permission]] = &[
        DESCRIBE_CLUSTER,
        permissions::OWN,
        eks_nodegroup::TEMPLATE_READS,
        eks_karpenter::EXPORT_PERMISSIONS,
    ];
    type Params = params::Params;
    type Returns = params::Returns;

    async fn run(params: Self::Params, run: &Run<'_>) -> Result<Report> {
        let spec = Spec::new(params)?;
        run.set_subject(
            "cluster",
            match (&spec.name, &spec.regions) {
                (Some(name), _) => format!("EKS cluster {name}"),
                (None, None) => "The region's EKS clusters".to_owned(),
                (None, Some(_)) => "The regions' EKS clusters".to_owned(),
            },
        );
        let allowance = Allowance::default();
        let read =
            async |eks: &Eks| reads::paced(Inventory::read(eks, &spec, &allowance, run).boxed_local()).await;
        let (mut found, mut failures) = (Inventory::default(), Vec::new());
        if let Some(regions) = &spec.regions {
            for (region, outcome) in regions.read(run, read).boxed_local().await? {
                match outcome {
                    Ok(inventory) => found.clusters.extend(inventory.clusters),
                    Err(error) => failures.push((region, error)),
                }
            }
        } else {
            let eks = Eks::new(run.connect().await?)?;
            if let Some(name) = spec.name.as_ref().filter(|_| spec.wait_until_settled) {
                settle::wait(run, &eks, name).boxed_local().await?;
            }
            found = read(&eks).await?;
        }
        if let Some(name) = spec.name.as_ref().filter(|_| found.clusters.is_empty() && failures.is_empty()) {
            run.warn(format!("cluster {name} does not exist"));
        }
        // The run's error has room for only the first region's cause.
        for (region, error) in failures.iter().skip(1) {
            run.warn(format!("{region} could not be read; {error}"));
        }

        let mut fields = Fields::from_iter([("clusters".to_owned(), found.clusters.into())]);
        if spec.export {
            let document = Some(found.export.platform).filter(|document| !document.is_empty());
            fields.insert("tasks".to_owned(), found.export.tasks.into());
            fields.insert("platform".to_owned(), document.map_or(Value::Null, Value::Object));
        }
        let report = Report::from(fields).exporting(&["tasks", "platform"]);
        Ok(match regions::unread(failures) {
            Some(error) => report.failing(error),
            None => report,
        })
    }
}
