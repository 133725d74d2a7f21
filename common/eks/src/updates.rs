//! Updates of a cluster, a node group, an add-on or a capability. A resource's status says little about them:
//! it lags the call, and is ACTIVE again after a failure. So each is followed by its id.

use std::collections::{BTreeMap, HashMap, HashSet};

use converge_common::{Error, Fact, Kind, Outcome, Plan, Progress, Result, Retry, Stop, Timeout, Wait};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value;

use crate::{Eks, FAN_OUT, Issue, Lifecycle, Pending, Resource};

/// The longest history whose updates are each described. EKS lists only their ids, in an order that
/// says nothing of their age, so finding the latest takes a request for every one.
pub const SHORT_HISTORY: usize = 16;

/// What a run remembers, so that its requests do not grow with a resource's past.
#[derive(Default)]
pub(crate) struct KnownUpdates {
    /// The ids that each resource had when the run first listed them, by cluster and resource.
    at_first: BTreeMap<(String, Resource), HashSet<String>>,
    /// Finished updates by id. They never change again, so each is read once.
    finished: HashMap<String, Update>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Update {
    pub id: String,
    pub status: UpdateStatus,
    /// Such as `VersionUpdate`. EKS keeps adding kinds.
    #[serde(rename = "type", default)]
    pub kind: String,
    /// ISO 8601 in UTC, which sorts as text.
    #[serde(default)]
    pub created_at: String,
    #[serde(default)]
    pub errors: Vec<Issue>,
    #[serde(default)]
    pub params: Vec<UpdateParam>,
}

/// One value that an update sets.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct UpdateParam {
    #[serde(rename = "type")]
    pub kind: String,
    pub value: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub enum UpdateStatus {
    InProgress,
    Successful,
    Failed,
    Cancelled,
    /// One that EKS has added since this release. It counts as in progress.
    #[serde(untagged)]
    Unknown(String),
}

impl Update {
    pub fn has_failed(&self) -> bool {
        matches!(self.status, UpdateStatus::Failed | UpdateStatus::Cancelled)
    }

    pub fn is_over(&self) -> bool {
        self.has_failed() || self.status == UpdateStatus::Successful
    }

    pub fn failure(&self) -> Error {
        let cause = format!("{} {} ended as {:?}", self.kind, self.id, self.status);
        Issue::failure(cause, &self.errors).with_operation("DescribeUpdate")
    }

    fn wait(&self, of: &Resource, ours: bool) -> Wait<Pending> {
        let pending = Pending::Update { of: of.clone(), id: self.id.clone(), ours };
        Wait::new(Timeout::Update, format!("{} {} of {of}", self.kind, self.id), pending)
    }
}

/// What an update call has started, from its reply.
pub fn started(of: &Resource, reply: &Value) -> Outcome<Pending> {
    let Ok(update) = Update::deserialize(&reply["update"]) else { return Outcome::ReadBack };
    let until_visible = Some(Pending::UpdateVisible { of: of.clone(), id: update.id.clone() });
    Outcome::Started(Wait { until_visible, ..update.wait(of, true) })
}

/// A resource's updates, oldest first. Of a long history, only those that began during this run.
#[derive(Clone, Debug, Default)]
pub struct History(pub Vec<Update>);

/// Work that EKS is doing on a resource.
#[derive(Clone, Debug)]
pub struct InFlight {
    pub wait: Wait<Pending>,
    /// The update's kind, unless only the resource's status shows the work.
    kind: Option<String>,
}

impl InFlight {
    /// Whether it may be an update of a kind that `matters`.
    pub fn may_be(&self, matters: impl FnOnce(&str) -> bool) -> bool {
        self.kind.as_deref().is_none_or(matters)
    }
}

impl History {
    /// The history for a plan. It is empty, with a warning, if it may not be read: a busy resource
    /// then shows in its status and in EKS's refusal instead.
    pub fn of<'a, N>(fact: &'a Fact<Self>, need: N, warnings: &mut Vec<String>) -> Result<&'a Self, Stop<N>> {
        static UNKNOWN: History = History(Vec::new());
        Ok(fact.if_permitted(need, "eks", "updates in flight", warnings)?.unwrap_or(&UNKNOWN))
    }

    /// The update in progress, which can be one while the status is still ACTIVE.
    pub fn in_progress(&self) -> Option<&Update> {
        // One runs at a time, so an older one that was never marked as over blocks nothing.
        self.0.last().filter(|update| !update.is_over())
    }

    /// The update that `of` is undergoing, by this history or by its status.
    pub fn in_flight(&self, of: &Resource, lifecycle: &Lifecycle) -> Option<InFlight> {
        match self.in_progress() {
            Some(update) => Some(InFlight { wait: update.wait(of, false), kind: Some(update.kind.clone()) }),
            None => {
                lifecycle.is_updating().then(|| InFlight { wait: of.until_settled(lifecycle), kind: None })
            }
        }
    }

    /// For a plan that makes an update of this kind. If the last such update failed, perhaps after
    /// a run that did not wait for it, the plan says so, and waits for the new one so that a
    /// failure that repeats cannot pass as a change for ever.
    pub fn warn_of_earlier_failure<W, P>(&self, kind: &str, plan: &mut Plan<W, P>) {
        if let Some(last) = self.0.iter().rfind(|update| update.kind == kind).filter(|last| last.has_failed())
        {
            plan.warn(format!("an earlier try is being repeated and waited for, since {}", last.failure()));
            plan.implies_wait = true;
        }
    }
}

impl Eks {
    /// The history of a resource that has gone is empty.
    pub async fn history(&self, cluster: &str, of: &Resource) -> Result<History> {
        self.history_within(cluster, of, SHORT_HISTORY).await
    }

    /// Leaves out the updates from before this run, if there are more than `most`. One of those that is
    /// in flight then shows only in the resource's status, and in EKS's refusal of the next.
    pub async fn history_within(&self, cluster: &str, of: &Resource, most: usize) -> Result<History> {
        let [nodegroup, addon, capability] = owner(of);
        let request = self
            .sdk
            .list_updates()
            .name(cluster)
            .set_nodegroup_name(nodegroup)
            .set_addon_name(addon)
            .set_capability_name(capability);
        let send = |token| request.clone().set_next_token(token).send();
        let mut ids: Vec<String> = match self.list("ListUpdates", "update_ids", send).await {
            Err(error) if error.kind == Kind::NotFound => Vec::new(),
            ids => ids?,
        };
        {
            let mut known = self.known_updates.borrow_mut();
            let earlier = known.at_first.entry((cluster.to_owned(), of.clone()));
            let earlier = earlier.or_insert_with(|| ids.iter().cloned().collect());
            ids.retain(|id| earlier.len() <= most || !earlier.contains(id));
        }
        let lookups = stream::iter(&ids).map(|id| Box::pin(self.find_update(cluster, of, id)));
        let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
        let mut updates: Vec<Update> = found.into_iter().flatten().collect();
        updates.sort_by(|a, b| a.created_at.cmp(&b.created_at));
        Ok(History(updates))
    }

    pub async fn find_update(&self, cluster: &str, of: &Resource, id: &str) -> Result<Option<Update>> {
        if let Some(known) = self.known_updates.borrow().finished.get(id) {
            return Ok(Some(known.clone()));
        }
        let [nodegroup, addon, capability] = owner(of);
        let request = self
            .sdk
            .describe_update()
            .name(cluster)
            .set_nodegroup_name(nodegroup)
            .set_addon_name(addon)
            .set_capability_name(capability);
        let send = || request.clone().update_id(id).send();
        let Some(mut update) = self.find::<Update, _>("DescribeUpdate", "update", send).await? else {
            return Ok(None);
        };
        if update.is_over() {
            // They can hold a whole add-on configuration, and only those of an update in flight are used.
            update.params = Vec::new();
            self.known_updates.borrow_mut().finished.insert(id.to_owned(), update.clone());
        }
        Ok(Some(update))
    }

    pub(crate) async fn poll_update(
        &self,
        cluster: &str,
        of: &Resource,
        id: &str,
        ours: bool,
    ) -> Result<Progress> {
        match self.find_update(cluster, of, id).await? {
            None if ours => {
                // A new update can take a moment to show, but it also goes with its resource.
                let error = Error::new(Kind::NotFound, format!("EKS does not show update {id}"));
                match self.describe::<Lifecycle>(cluster, of).await? {
                    Some(_) => Err(error.with_retry(Retry::Lag)),
                    None => {
                        Ok(Progress::Failed(error.with_hint(&format!("another writer has deleted {of}"))))
                    }
                }
            }
            Some(update) if ours && update.has_failed() => Ok(Progress::Failed(update.failure())),
            Some(Update { status: UpdateStatus::InProgress, .. }) => {
                Ok(Progress::Waiting("InProgress".to_owned()))
            }
            Some(Update { status: UpdateStatus::Unknown(status), .. }) => Ok(Progress::Waiting(status)),
            _ => Ok(Progress::Done),
        }
    }
}

/// The node group's, the add-on's or the capability's name, which the update calls need beside the cluster's.
fn owner(of: &Resource) -> [Option<String>; 3] {
    match of {
        Resource::Nodegroup(name) => [Some(name.clone()), None, None],
        Resource::Addon(name) => [None, Some(name.clone()), None],
        Resource::Capability(name) => [None, None, Some(name.clone())],
        _ => [None, None, None],
    }
}
