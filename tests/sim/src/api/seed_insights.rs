//! Seeding a cluster's insights.

use serde_json::{Value, json};

use super::Sim;
use super::seed_eks::overlay;
use crate::eks::{self, insights};
use crate::timing::Op;

/// An insight is given as `name`, `status` (such as `ERROR`) and `extra`, which is laid over an
/// `UPGRADE_READINESS` insight about the minor after the cluster's present one, with no resources. It takes the
/// place of any of the same name, and every later refresh finds it again.
impl Sim {
    /// An insight that shows at once.
    #[track_caller]
    pub fn set_insight(&self, cluster: &str, name: &str, status: &str, extra: Value) {
        let (arn, insight) = self.seed_insight(cluster, name, status, extra);
        insights::show(&mut self.state(), &arn, insight);
    }

    /// An insight that shows only after the next refresh.
    #[track_caller]
    pub fn set_insight_on_refresh(&self, cluster: &str, name: &str, status: &str, extra: Value) {
        self.refresh_insights(cluster);
        self.seed_insight(cluster, name, status, extra);
    }

    /// Refreshes the insights now, as EKS does by itself once a day.
    #[track_caller]
    pub fn refresh_insights(&self, cluster: &str) {
        let arn = self.cluster_arn(cluster);
        let mut state = self.state();
        let now = state.epoch();
        insights::refresh(&mut state, &arn, now);
    }

    /// Starts a refresh of EKS's own. It is an [`Op::ScheduledRefresh`], so hold that to keep it running.
    #[track_caller]
    pub fn start_scheduled_refresh(&self, cluster: &str) {
        let arn = self.cluster_arn(cluster);
        self.state().open_spell(Op::ScheduledRefresh, &arn);
    }

    #[track_caller]
    fn seed_insight(&self, cluster: &str, name: &str, status: &str, extra: Value) -> (String, Value) {
        let arn = self.cluster_arn(cluster);
        let mut state = self.state();
        let minor = state.eks.clusters[&arn].doc["version"].as_str().and_then(eks::minor);
        let insight = json!({
            "name": name,
            "category": "UPGRADE_READINESS",
            "kubernetesVersion": minor.map(|minor| format!("1.{}", minor + 1)),
            "description": name,
            "insightStatus": {"status": status, "reason": format!("{name} is {status}.")},
            "resources": [],
        });
        let insight = overlay(insight, extra);
        state.eks.insights.entry(arn.clone()).or_default().seeded.insert(name.into(), insight.clone());
        (arn, insight)
    }
}
