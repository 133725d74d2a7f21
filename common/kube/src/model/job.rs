//! Jobs, for which an evicted pod counts as a failed try.

use serde::Deserialize;
use serde_json::Value;

use crate::Meta;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Job {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    backoff_limit: Option<usize>,
    pod_failure_policy: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    failed: usize,
}

/// How many more of its pods a Job can lose before it fails for good.
#[derive(Clone, Copy)]
pub struct Retries {
    pub left: usize,
    /// A CronJob makes a new one in its time.
    pub is_scheduled: bool,
}

impl Job {
    /// Its uid and its retries, unless it does not count evictions.
    pub(crate) fn retries(self) -> Option<(String, Retries)> {
        let ignores_evictions = |rule: &Value| {
            let mut conditions = rule["onPodConditions"].as_array().into_iter().flatten();
            rule["action"] == "Ignore" && conditions.any(|it| it["type"] == "DisruptionTarget")
        };
        if self.spec.pod_failure_policy["rules"].as_array().into_iter().flatten().any(ignores_evictions) {
            return None;
        }
        let left = self.spec.backoff_limit?.saturating_sub(self.status.failed);
        let is_scheduled = self.metadata.owner_references.iter().any(|owner| owner.kind == "CronJob");
        Some((self.metadata.uid, Retries { left, is_scheduled }))
    }
}
