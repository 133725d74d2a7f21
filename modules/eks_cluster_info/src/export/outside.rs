//! What belongs to a cluster and lives outside EKS. If a lookup is denied, the export goes on with a warning.

use converge_common::{Fact, Fields, Result, fields};
use converge_eks::{Cluster, Eks};
use eks_cluster::log_group;
use eks_karpenter::Karpenter;
use futures_util::FutureExt;
use futures_util::future::try_join;
use serde_json::json;

use super::task::{Draft, Export};

pub struct Outside {
    /// How long the control plane's logs are kept, unless that is for ever.
    pub log_retention_days: Option<u32>,
    karpenter: Option<Fields>,
    pub warnings: Vec<String>,
}

impl Outside {
    pub async fn read(eks: &Eks, cluster: &str) -> Result<Self> {
        let (logs, karpenter) = try_join(
            Box::pin(log_group::find(&eks.aws, cluster)).map(Fact::from_optional_lookup),
            Box::pin(eks_karpenter::export(eks, cluster)).map(Fact::from_optional_lookup),
        )
        .await?;
        let mut warnings = Vec::new();
        let logs = or_warn(logs, "`log_retention_days`", &mut warnings);
        Ok(Self {
            log_retention_days: logs.map(|group| group.retention_in_days).filter(|days| *days > 0),
            karpenter: or_warn(karpenter, "Karpenter", &mut warnings),
            warnings,
        })
    }

    /// Whether the task for Karpenter makes the entry or the association that is described so.
    pub fn is_karpenters(&self, described: &Fields) -> bool {
        let tags = described.get("tags");
        self.karpenter.is_some() && tags.is_some_and(|tags| tags.get(eks_karpenter::OWNER_TAG).is_some())
    }

    pub fn add_karpenter(&self, cluster: &Cluster, export: &mut Export) {
        let Some(settings) = &self.karpenter else { return };
        let mut arguments = fields::of(json!({"cluster_name": cluster.name}));
        arguments.extend(settings.clone());
        export.add::<Karpenter>(Draft {
            subject: "Karpenter".to_owned(),
            section: "karpenter",
            arguments: arguments.into(),
            described: &Fields::new(),
            covered: &[],
            wait: false,
        });
    }
}

fn or_warn<T>(fact: Fact<Option<T>>, what: &str, warnings: &mut Vec<String>) -> Option<T> {
    match fact {
        Fact::Known(found) => found,
        Fact::Denied(denial) => {
            warnings.push(format!("the export may lack {what}: {denial}"));
            None
        }
        Fact::NotRead => None,
    }
}
