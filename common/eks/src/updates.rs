//! Updates of a cluster, a node group or an add-on. A resource's status says little about them:
//! it lags the call, and is ACTIVE again after a failure. So each is followed by its id.

use converge_common::{Applied, Clock, Error, Kind, Plan, Progress, Result, Retry, Watch};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use serde_json::Value;

use crate::{Eks, FAN_OUT, Issue, Pending, Resource, or_unknown};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Update {
    pub id: String,
    pub status: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// ISO 8601 in UTC, which sorts as text.
    pub created_at: String,
    pub errors: Vec<Issue>,
}

impl Update {
    fn went_wrong(&self) -> bool {
        matches!(self.status.as_str(), "Failed" | "Cancelled")
    }

    fn is_over(&self) -> bool {
        self.went_wrong() || self.status == "Successful"
    }

    fn failure(&self) -> Error {
        let mut error =
            Issue::failure(format!("{} {} ended as {}", self.kind, self.id, self.status), &self.errors);
        error.operation = Some("DescribeUpdate".to_owned());
        error
    }

    fn watch(&self, of: &Resource, ours: bool) -> Watch<Pending> {
        let pending = Pending::Update { of: of.clone(), id: self.id.clone(), ours };
        Watch::new(Clock::Update, format!("{} {} of {of}", self.kind, self.id), pending)
    }
}

/// What an update call has started, from its reply.
pub fn started(of: &Resource, reply: &Value) -> Applied<Pending> {
    match Update::deserialize(&reply["update"]) {
        Ok(update) if !update.id.is_empty() => Applied::Started(update.watch(of, true)),
        _ => Applied::ReadBack,
    }
}

/// A resource's updates, oldest first. It is read only when an update is about to be planned.
#[derive(Clone, Debug, Default)]
pub struct History(pub Vec<Update>);

impl History {
    /// The wait for an update in progress, which EKS's own can be while the status stays ACTIVE.
    pub fn in_progress(&self, of: &Resource) -> Option<Watch<Pending>> {
        // One runs at a time, so an older one that was never marked as over blocks nothing.
        self.0.last().filter(|update| !update.is_over()).map(|update| update.watch(of, false))
    }

    /// For a plan that makes an update of this kind. If the last such update failed, perhaps after
    /// a run that did not wait for it, the plan says so, and waits for the new one so that a
    /// failure that repeats cannot pass as a change for ever.
    pub fn recall_failure<W, P>(&self, kind: &str, plan: &mut Plan<W, P>) {
        if let Some(last) = self.0.iter().rfind(|update| update.kind == kind).filter(|last| last.went_wrong())
        {
            plan.warn(format!("an earlier try is being repeated and waited for, since {}", last.failure()));
            plan.implies_wait = true;
        }
    }
}

impl Eks {
    /// Empty where updates cannot be listed: a busy resource then shows in EKS's refusal instead.
    pub async fn history(&self, cluster: &str, of: &Resource) -> History {
        let read = async {
            let (nodegroup, addon) = owner(of);
            let request =
                self.sdk.list_updates().name(cluster).set_nodegroup_name(nodegroup).set_addon_name(addon);
            let send = |token| request.clone().set_next_token(token).send();
            let ids: Vec<String> = self.list("ListUpdates", "update_ids", send).await?;
            let lookups = stream::iter(&ids).map(|id| self.find_update(cluster, of, id));
            lookups.buffered(FAN_OUT).try_collect::<Vec<_>>().await
        };
        let mut updates: Vec<Update> = or_unknown(read.await).into_iter().flatten().flatten().collect();
        updates.sort_by(|a, b| a.created_at.cmp(&b.created_at));
        History(updates)
    }

    async fn find_update(&self, cluster: &str, of: &Resource, id: &str) -> Result<Option<Update>> {
        if let Some(known) = self.finished_updates.borrow().get(id) {
            return Ok(Some(known.clone()));
        }
        let (nodegroup, addon) = owner(of);
        let request =
            self.sdk.describe_update().name(cluster).set_nodegroup_name(nodegroup).set_addon_name(addon);
        let update: Option<Update> =
            self.find("DescribeUpdate", "update", || request.clone().update_id(id).send()).await?;
        if let Some(finished) = update.as_ref().filter(|update| update.is_over()) {
            self.finished_updates.borrow_mut().insert(id.to_owned(), finished.clone());
        }
        Ok(update)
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
                Err(Error::new(Kind::NotFound, format!("EKS does not show update {id}"))
                    .with_retry(Retry::Lag))
            }
            Some(update) if ours && update.went_wrong() => Ok(Progress::Failed(update.failure())),
            Some(update) if !update.is_over() => Ok(Progress::Waiting(update.status)),
            _ => Ok(Progress::Done),
        }
    }
}

/// The node group's or the add-on's name, which the update calls need beside the cluster's.
fn owner(of: &Resource) -> (Option<String>, Option<String>) {
    match of {
        Resource::Nodegroup(name) => (Some(name.clone()), None),
        Resource::Addon(name) => (None, Some(name.clone())),
        _ => (None, None),
    }
}
