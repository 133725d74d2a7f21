//! PodDisruptionBudgets.

use std::collections::HashMap;
use std::fmt;

use converge_common::Result;
use converge_common::text::list;
use serde::Deserialize;

use super::selector::LabelSelector;
use super::{Labels, Pod};
use crate::{Filter, Kube, Meta, Type};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Budget {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    /// With none it selects no pod, and with an empty one every pod of its namespace.
    selector: Option<LabelSelector>,
    unhealthy_pod_eviction_policy: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: u64,
    expected_pods: u32,
    desired_healthy: u32,
    current_healthy: u32,
    disruptions_allowed: u32,
}

impl Budget {
    /// How many of its pods may be down when all of them are otherwise healthy. `None` until its
    /// controller has worked that out.
    pub(crate) fn slack(&self) -> Option<u32> {
        let Status { observed_generation, expected_pods, desired_healthy, .. } = self.status;
        (observed_generation >= self.metadata.generation)
            .then(|| expected_pods.saturating_sub(desired_healthy))
    }

    /// How many evictions it allows now.
    pub(crate) fn allows(&self) -> u32 {
        self.status.disruptions_allowed
    }

    /// Whether the eviction of `pod` needs its permission.
    pub(crate) fn guards(&self, pod: &Pod) -> bool {
        let Status { desired_healthy, current_healthy, .. } = self.status;
        let lets_unready_go = self.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
            || (desired_healthy > 0 && current_healthy >= desired_healthy);
        !pod.is_pending && (pod.is_ready || !lets_unready_go)
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "budget {}/{}", self.metadata.namespace, self.metadata.name)
    }
}

/// A cluster's budgets, filed so that a pod is compared with just a few of them.
#[derive(Default)]
pub struct Budgets(HashMap<String, Namespace>);

#[derive(Default)]
struct Namespace {
    /// By the value of one label that the selector demands.
    by_label: HashMap<String, Vec<Budget>>,
    others: Vec<Budget>,
}

impl FromIterator<Budget> for Budgets {
    fn from_iter<I: IntoIterator<Item = Budget>>(budgets: I) -> Self {
        let mut all = Self::default();
        for mut budget in budgets {
            let Some(selector) = &budget.spec.selector else { continue };
            let value = selector.match_labels.values().next_back().cloned();
            budget.metadata.annotations.clear();
            let namespace = all.0.entry(budget.metadata.namespace.clone()).or_default();
            match value {
                Some(value) => namespace.by_label.entry(value).or_default().push(budget),
                None => namespace.others.push(budget),
            }
        }
        all
    }
}

impl Budgets {
    pub(crate) async fn list(kube: &Kube) -> Result<Self> {
        Ok(kube.list(Type::BUDGET, Filter::default(), Some::<Budget>).await?.into_iter().collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those that select the pods with these labels.
    pub(crate) fn selecting(&self, namespace: &str, labels: &Labels) -> Vec<&Budget> {
        let Some(Namespace { by_label, others }) = self.0.get(namespace) else { return Vec::new() };
        let mut values: Vec<_> = labels.values().collect();
        values.sort();
        values.dedup();
        let candidates = values.into_iter().filter_map(|value| by_label.get(value)).flatten().chain(others);
        candidates.filter(|it| it.spec.selector.as_ref().is_some_and(|it| it.selects(labels))).collect()
    }

    pub(crate) fn of(&self, pod: &Pod) -> Vec<&Budget> {
        self.selecting(&pod.traits.namespace, &pod.traits.labels)
    }

    /// Why Kubernetes will never allow the eviction of `pod`, if that is so.
    pub(crate) fn veto(&self, pod: &Pod) -> Option<String> {
        match self.of(pod).as_slice() {
            _ if pod.is_pending => None,
            [] => None,
            [budget] => (budget.slack() == Some(0) && budget.guards(pod)).then(|| {
                format!("{budget} can never be met, since it lets no pod go even when all are healthy")
            }),
            several => Some(format!(
                "Kubernetes evicts no pod that has several budgets, as with {}",
                list(several.iter().map(ToString::to_string))
            )),
        }
    }
}
