//! Deployments and StatefulSets, which can be rolled.

use converge_common::Result;
use futures_util::future::try_join;
use serde::Deserialize;
use serde_json::Value;

use super::pod::Condition;
use super::selector::LabelSelector;
use super::{Budgets, Labels, PROFILE_LABEL};
use crate::{Filter, Kube, Meta, Object, Type, time};

// These two annotations are stored in users' clusters, so they can never change.
/// The pin in the template is ours. The value is the name of the profile that is being replaced.
pub const PINNED_FOR: &str = "converge/pinned-for";
/// The pin that the template had before ours, if any.
pub const OWN_PIN: &str = "converge/own-pin";

/// What `kubectl rollout restart` sets in a template.
pub const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

#[derive(Clone, Debug)]
pub struct Workload {
    pub object: Object,
    pub(crate) revision: String,
    /// Those of its template.
    pub(crate) labels: Labels,
    pub(crate) pinned_for: Option<String>,
    pub(crate) own_pin: Option<String>,
    pub(crate) selects_by_pin: bool,
    pub(crate) restarted_at: Option<i64>,
    replicas: u64,
    /// How many of its pods a rollout takes down at once, or why a change to its template is no rollout.
    rollout: Result<u64, &'static str>,
    /// What its rollout still lacks, if it is not complete.
    pub(crate) lacks: Option<String>,
    /// Its controller has given up on the rollout.
    pub(crate) has_stalled: bool,
    /// The revision that a StatefulSet's pods are to have.
    pub(crate) update_revision: Option<String>,
    /// The one that they had after its last complete rollout.
    pub(crate) current_revision: Option<String>,
}

impl Workload {
    /// Those of both kinds that `is_wanted`.
    pub(crate) async fn list(kube: &Kube, is_wanted: impl Fn(&Self) -> bool) -> Result<Vec<Self>> {
        let is_wanted = &is_wanted;
        let of = |kind| {
            kube.list(kind, Filter::default(), move |wire| Some(Self::new(kind, wire)).filter(is_wanted))
        };
        let (mut all, sets) = try_join(of(Type::DEPLOYMENT), of(Type::STATEFUL_SET)).await?;
        all.extend(sets);
        Ok(all)
    }

    pub(crate) async fn get(kube: &Kube, object: &Object) -> Result<Option<Self>> {
        Ok(kube.get(object).await?.map(|wire| Self::new(object.of, wire)))
    }

    pub(crate) fn new(kind: Type, Wire { mut metadata, spec, status }: Wire) -> Self {
        let (replicas, is_set) = (spec.replicas, kind == Type::STATEFUL_SET);
        let is_observed = status.observed_generation >= metadata.generation;
        let available = if is_set { status.ready_replicas } else { status.available_replicas };
        let lacks = if !is_observed {
            Some("its controller has not seen the change".to_owned())
        } else if status.updated_replicas < replicas {
            Some(format!("{} of {replicas} pods are new", status.updated_replicas))
        } else if status.replicas > status.updated_replicas {
            Some("old pods are still running".to_owned())
        } else {
            (available < replicas).then(|| format!("{available} of {replicas} new pods are Ready"))
        };
        Self {
            object: kind.named(&metadata.namespace, &metadata.name),
            revision: metadata.resource_version,
            pinned_for: metadata.annotations.remove(PINNED_FOR),
            own_pin: metadata.annotations.remove(OWN_PIN),
            selects_by_pin: spec.selector.match_labels.contains_key(PROFILE_LABEL),
            restarted_at: spec.template.metadata.annotations.get(RESTARTED_AT).and_then(|it| time::parse(it)),
            replicas,
            rollout: spec.rollout(is_set),
            labels: spec.template.metadata.labels,
            lacks,
            has_stalled: is_observed
                && status.conditions.iter().any(|it| it.reason == "ProgressDeadlineExceeded"),
            update_revision: status.update_revision.filter(|_| is_observed),
            current_revision: status.current_revision,
        }
    }

    pub(crate) fn pin(&self) -> Option<&str> {
        self.labels.get(PROFILE_LABEL).map(String::as_str)
    }

    /// Whether a change to its template replaces its pods a few at a time.
    pub(crate) fn rolls(&self) -> bool {
        self.rollout.is_ok()
    }

    /// Why a restart would not work, stop it or break a budget, if so. A rollout heeds no budget.
    pub fn obstacle(&self, budgets: &Budgets) -> Option<String> {
        let down = match self.rollout {
            _ if self.replicas == 0 => return None,
            Ok(down) if down >= self.replicas => return Some("a restart would stop all its pods".to_owned()),
            Ok(down) => down,
            Err(why) => return Some(why.to_owned()),
        };
        budgets.selecting(&self.object.namespace, &self.labels).into_iter().find_map(|budget| {
            let slack = budget.slack().filter(|slack| u64::from(*slack) < down)?;
            Some(format!("a restart takes down {down} of its pods at once, and {budget} allows {slack}"))
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Wire {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    replicas: u64,
    paused: bool,
    selector: LabelSelector,
    template: Template,
    #[serde(alias = "updateStrategy")]
    strategy: Strategy,
}

impl Spec {
    fn rollout(&self, is_set: bool) -> Result<u64, &'static str> {
        let Rolling { max_unavailable, max_surge, partition } = &self.strategy.rolling_update;
        let down = self.share(max_unavailable, u64::div_euclid);
        match self.strategy.kind.as_str() {
            _ if self.paused => Err("it is paused"),
            "Recreate" => Err("its strategy is Recreate, so a restart would stop all its pods"),
            "OnDelete" => Err("its strategy is OnDelete, so a restart replaces no pod"),
            _ if *partition > 0 => Err("it has a partition, so a restart leaves some pods as they are"),
            // With no room to surge, one pod always goes.
            _ if is_set || self.share(max_surge, u64::div_ceil) == 0 => Ok(down.max(1)),
            _ => Ok(down),
        }
    }

    /// A number of pods, which may be given as a percentage of the replicas.
    fn share(&self, amount: &Value, divide: fn(u64, u64) -> u64) -> u64 {
        let percent = || amount.as_str()?.strip_suffix('%')?.parse::<u64>().ok();
        amount.as_u64().or_else(|| Some(divide(percent()?.saturating_mul(self.replicas), 100))).unwrap_or(0)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: Meta,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    #[serde(rename = "type")]
    kind: String,
    rolling_update: Rolling,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rolling {
    max_unavailable: Value,
    max_surge: Value,
    partition: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: u64,
    replicas: u64,
    updated_replicas: u64,
    ready_replicas: u64,
    available_replicas: u64,
    update_revision: Option<String>,
    current_revision: Option<String>,
    conditions: Vec<Condition>,
}
