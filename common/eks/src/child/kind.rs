//! What is special to one kind of resource in a cluster, and what its planner gets to look at.

use converge_common::{Memory, Plan, Result, Stop, Timeout};
use serde_json::Value;

use super::catch_up::CatchUp;
use super::pods::Host;
use super::spec::ChildSpec;
use super::state::{Child, ChildTypes, Need, Observed};
use super::write::{ChildWrite, Creation};
use crate::updates::History;
use crate::{Cluster, Eks, Pending, Resource};

pub(super) type WriteOf<K> = ChildWrite<<K as ChildTypes>::Settings, <K as ChildTypes>::Update>;
pub type PlanOf<K> = Plan<WriteOf<K>, Pending>;
/// A planner's answer for the kind `K`.
pub type Planned<K, T> = Result<T, Stop<Need<<K as ChildTypes>::Need>>>;

#[allow(async_fn_in_trait, reason = "a run stays on one thread, so no future needs to be Send")]
pub trait ChildKind: ChildTypes + Sized {
    /// Whether only a new resource can be what is wanted. If so, adds the reasons to the plan's diff,
    /// or fails if the task does not allow a replacement.
    fn needs_replacement(
        cx: &Context<'_, Self>,
        live: &Child<Self::Settings>,
        plan: &mut PlanOf<Self>,
    ) -> Planned<Self, bool>;

    /// The settings of a new resource: the arguments, over those of the one that it replaces, if any.
    /// It checks all that can be checked, for check mode, and because EKS may say no only after a delete.
    fn new_settings(
        cx: &Context<'_, Self>,
        predecessor: Option<&Child<Self::Settings>>,
        plan: &mut PlanOf<Self>,
    ) -> Planned<Self, Self::Settings>;

    /// The role that its nodes join the cluster as, if it has nodes.
    fn node_role(_settings: &Self::Settings) -> Option<&String> {
        None
    }

    /// How a resource with these settings runs pods, which then move before it is deleted.
    fn host(_settings: &Self::Settings) -> Host {
        Host::Nothing
    }

    /// The settings that create `old` again in `cluster`.
    fn settings_to_restore(old: &Self::Settings, _cluster: Option<&Cluster>) -> Self::Settings {
        old.clone()
    }

    /// Whether a resource that EKS describes as `have` is what the successor's settings `new` create,
    /// apart from what [`ChildKind::catch_up`] can change.
    fn is_created_by(have: &Self::Settings, new: &Self::Settings) -> bool {
        have == new
    }

    /// Whether `stand_in` runs older software than `old` has been given since, and than the successor's
    /// settings `new` create.
    fn is_outdated(_stand_in: &Self::Settings, _old: &Self::Settings, _new: &Self::Settings) -> bool {
        false
    }

    /// The update that one of a replacement's pair needs before the other is deleted, if any.
    fn catch_up(
        _cx: &Context<'_, Self>,
        _pair: &CatchUp<'_, Self::Settings>,
    ) -> Result<Option<Self::Update>> {
        Ok(None)
    }

    /// What a delete of a resource with these settings costs, such as "ends 12 nodes".
    fn cost_of_delete(settings: &Self::Settings) -> String;

    /// The limit for any update of a resource with these settings.
    fn update_timeout(_settings: &Self::Settings) -> Timeout {
        Timeout::Update
    }

    /// The updates that `live` needs, in order. Their differences go to the plan's diff.
    fn updates(
        cx: &Context<'_, Self>,
        live: &Child<Self::Settings>,
        plan: &mut PlanOf<Self>,
    ) -> Planned<Self, Vec<Self::Update>>;

    /// Whether an update of this type, or with `None` of any, may change something that the task manages.
    fn manages(_spec: &ChildSpec<Self>, _update_kind: Option<&str>) -> bool {
        false
    }

    async fn read(
        eks: &Eks,
        spec: &ChildSpec<Self>,
        need: &Self::Need,
        facts: &mut Self::Facts,
    ) -> Result<()>;

    /// Sends the create call, and returns its reply.
    async fn create(
        eks: &Eks,
        spec: &ChildSpec<Self>,
        new: &Creation<Self::Settings>,
        token: &str,
    ) -> Result<Value>;

    /// Sends an update call, and returns its reply.
    async fn update(eks: &Eks, spec: &ChildSpec<Self>, update: &Self::Update, token: &str) -> Result<Value>;
}

/// All that a planner knows.
pub struct Context<'a, K: ChildTypes> {
    pub spec: &'a ChildSpec<K>,
    pub have: &'a Observed<K>,
    pub memory: &'a Memory<WriteOf<K>, Observed<K>>,
}

impl<'a, K: ChildTypes> Context<'a, K> {
    /// `None` means that the cluster does not exist.
    pub fn cluster(&self) -> Planned<K, Option<&'a Cluster>> {
        Ok(self.have.cluster.require(Need::Cluster)?.as_ref())
    }

    /// For a plan that depends on the cluster's version: waits out an upgrade that is in flight, and
    /// says whether there is one. The cluster's status alone would miss one that has only just begun.
    pub fn await_cluster_upgrade(&self, plan: &mut PlanOf<K>) -> Planned<K, bool> {
        let history = History::of(&self.have.cluster_history, Need::ClusterHistory, &mut plan.warnings)?;
        let in_flight =
            self.cluster()?.and_then(|cluster| history.in_flight(&Resource::Cluster, &cluster.lifecycle));
        let Some(upgrade) = in_flight.filter(|update| update.may_be(|kind| kind.starts_with("Version")))
        else {
            return Ok(false);
        };
        plan.wait(upgrade.wait);
        Ok(true)
    }

    /// Whether AWS has accepted a create under the task's own name from this run.
    pub fn has_created(&self) -> bool {
        self.has_created_as(&self.spec.name)
    }

    pub(super) fn has_created_as(&self, name: &str) -> bool {
        let is_ours = |write: &WriteOf<K>| matches!(write, ChildWrite::Create(new) if new.name == name);
        self.memory.accepted().any(|record| is_ours(&record.write))
    }
}
