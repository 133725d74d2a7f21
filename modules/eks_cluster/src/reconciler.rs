//! The cluster's reconciler: what each write rests on, and how it is sent.

use std::collections::HashSet;
use std::rc::Rc;

use converge_common::{Attempt, Fact, Kind, Outcome, Progress, Reconciler, Result, State};
use converge_eks::access::{self, Access, Edit};
use converge_eks::cluster::as_lag;
use converge_eks::deletion::Deletion;
use converge_eks::{Eks, Lifecycle, Pending, Resource, updates};
use futures_util::future::{try_join, try_join3};

use crate::observed::{Child, Need, Observed};
use crate::pending::ClusterPending;
use crate::plan::{self, Memory, Plan, Planned};
use crate::spec::Spec;
use crate::write::{ClusterWrite, Update};
use crate::{aws_auth, observe, requests};

pub struct ClusterReconciler<'a>(pub &'a Eks);

impl ClusterReconciler<'_> {
    /// Whether the node groups that an upgrade was checked against are still at their versions, with no
    /// update or delete begun since.
    async fn nodes_are_unchanged(&self, spec: &Spec, then: &Observed) -> Result<bool> {
        let Some(groups) = then.nodegroups.known() else { return Ok(true) };
        let now = self.0.nodegroups::<Child>(&spec.name).await.map_err(as_lag)?;
        Ok(now.len() == groups.len()
            && now.iter().all(|(resource, now)| {
                groups.iter().any(|(known, then)| {
                    known == resource
                        && now.version == then.version
                        && (now.lifecycle.status == then.lifecycle.status || !now.lifecycle.is_busy())
                })
            }))
    }

    /// Whether a live access entry is a cluster admin right now.
    async fn has_admin(&self, spec: &Spec) -> Result<bool> {
        let mut now = Access::default();
        Box::pin(self.0.read_access_fact(&spec.name, &access::Need::Admins, &mut now)).await?;
        Ok(now.admins.known().is_some_and(|admins| !admins.is_empty()))
    }

    /// EKS checks nothing about the cluster when something in it is deleted, so this does: it must still be
    /// unprotected, with no update in flight that could protect it.
    async fn is_unprotected(&self, spec: &Spec, then: &Observed) -> Result<bool> {
        let is_idle = async {
            if then.history.known().is_none() {
                return Ok(true);
            }
            let now = Fact::from_optional_lookup(observe::history(self.0, spec).await)?;
            Ok(now.known().is_some_and(|history| history.in_progress().is_none()))
        };
        Ok(try_join(observe::is_unchanged(self.0, spec, then), is_idle).await? == (true, true))
    }

    async fn confirm_cascade(&self, spec: &Spec, deletion: &Deletion, then: &Observed) -> Result<bool> {
        let child = self.0.describe::<Lifecycle>(&spec.name, &deletion.resource);
        let (is_unprotected, child) = try_join(Box::pin(self.is_unprotected(spec, then)), child).await?;
        let is_same_child =
            child.is_some_and(|child| child.incarnation == deletion.incarnation && !child.is_deleting());
        Ok(is_unprotected && is_same_child)
    }
}

impl Reconciler for ClusterReconciler<'_> {
    type Spec = Spec;
    type Observed = Observed;
    type Need = Need;
    type Write = ClusterWrite;
    type Pending = ClusterPending;

    async fn observe(&self, spec: &Spec, _: &Memory) -> Result<Observed> {
        observe::observe(self.0, spec).await
    }

    async fn read(&self, spec: &Spec, need: &Need, have: &mut Observed) -> Result<()> {
        observe::read(self.0, spec, need, have).await
    }

    fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Planned<Plan> {
        plan::plan(spec, have, memory)
    }

    async fn confirm(&self, spec: &Spec, write: &ClusterWrite, then: &Observed) -> Result<bool> {
        match write {
            ClusterWrite::Create(_)
            | ClusterWrite::Tags(_)
            | ClusterWrite::Migrated(_)
            | ClusterWrite::Logs(_) => Ok(true),
            // A new entry may copy a row of aws-auth.
            ClusterWrite::Access(write)
                if spec.migrate_aws_auth && matches!(write.edit, Edit::Create { .. }) =>
            {
                Ok(then.aws_auth.known().is_none() || observe::has_same_rows(self.0, then).await?)
            }
            ClusterWrite::Release(_) => Box::pin(self.is_unprotected(spec, then)).await,
            ClusterWrite::Access(write) => {
                // An entry that is to be purged may have become a capability's.
                let is_free = async {
                    Ok(spec.lists(&write.principal)
                        || !spec.purge_access_entries
                        || !observe::capability_roles(self.0, &spec.name).await?.contains(&write.principal))
                };
                let is_unchanged =
                    self.0.confirm_access(&spec.name, &spec.access_entries, write, &then.access);
                Ok(try_join(is_unchanged, is_free).await? == (true, true))
            }
            ClusterWrite::Delete(deletion) if deletion.resource != Resource::Cluster => {
                self.confirm_cascade(spec, deletion, then).await
            }
            ClusterWrite::Update(Update::Upgrade(_)) => {
                let nodes = self.nodes_are_unchanged(spec, then);
                Ok(try_join(observe::is_unchanged(self.0, spec, then), nodes).await? == (true, true))
            }
            ClusterWrite::Update(Update::AuthenticationMode("API")) => {
                let (cluster, rows) =
                    (observe::is_unchanged(self.0, spec, then), observe::has_same_rows(self.0, then));
                Ok(try_join3(cluster, self.has_admin(spec), rows).await? == (true, true, true))
            }
            // Some updates send back the values that are to stay. And a version that was the next one
            // when it was planned would be a rollback after somebody else's upgrades.
            ClusterWrite::Update(_) | ClusterWrite::Delete(_) => {
                observe::is_unchanged(self.0, spec, then).await
            }
        }
    }

    async fn apply(
        &self,
        spec: &Spec,
        write: &ClusterWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<ClusterPending>> {
        let (eks, name) = (self.0, &spec.name);
        let outcome = match write {
            ClusterWrite::Create(creation) => {
                requests::create(eks, creation, attempt.token()).await?;
                Outcome::Started(Resource::Cluster.until_active())
            }
            ClusterWrite::Update(update) => updates::started(
                &Resource::Cluster,
                &requests::update(eks, spec, update, attempt.token()).await?,
            ),
            ClusterWrite::Tags(write) => eks.write_tags(write).await?,
            ClusterWrite::Access(write) => eks.write_access(name, write, attempt).await?,
            ClusterWrite::Migrated(principal) => Box::pin(aws_auth::finish(eks, name, principal)).await?,
            ClusterWrite::Logs(write) => write.send(&eks.aws, name).await.map(|()| Outcome::Done)?,
            ClusterWrite::Release(release) => release.send(eks).await?,
            ClusterWrite::Delete(deletion) => {
                match (eks.delete(name, deletion).await?, &deletion.resource) {
                    // The plan waits for these together, once all have been started.
                    (_, Resource::Nodegroup(_) | Resource::Capability(_)) => Outcome::Done,
                    (outcome, _) => outcome,
                }
            }
        };
        Ok(outcome.map(Into::into))
    }

    async fn poll(&self, spec: &Spec, pending: &ClusterPending) -> Result<Progress> {
        match pending {
            // An update goes with its cluster. For `absent` that is no failure, and the next plan sees it.
            ClusterPending::Eks(update @ Pending::Update { .. }) if spec.state == State::Absent => {
                match self.0.poll(&spec.name, update).await {
                    Err(error) | Ok(Progress::Failed(error)) if error.kind == Kind::NotFound => {
                        Ok(Progress::Done)
                    }
                    progress => progress,
                }
            }
            ClusterPending::Eks(pending) => self.0.poll(&spec.name, pending).await,
            ClusterPending::Refresh(earlier) => Ok(match earlier.poll_next(self.0, &spec.name).await? {
                Progress::Failed(error) => Progress::Failed(plan::without_insights(error)),
                progress => progress,
            }),
            ClusterPending::Releasing(releasing) => releasing.poll(self.0).await,
            ClusterPending::Drain(cluster) => self.0.poll_drain(cluster).await,
            ClusterPending::Lull(lull) => Ok(lull.poll()),
            ClusterPending::Endpoint(endpoint) => Ok(endpoint.poll_ready().await),
            ClusterPending::Access(review) => self.0.poll_access(&spec.name, &self.0.aws, review).await,
        }
    }

    /// A cluster can have 3,000 entries. Of earlier ones, a plan only asks which were there to be purged.
    fn to_remember(spec: &Spec, have: &Rc<Observed>) -> Rc<Observed> {
        let listed: HashSet<&String> = spec.access_entries.iter().map(|entry| &entry.principal).collect();
        let others = have.access.found.iter().filter(|(principal, _)| !listed.contains(principal));
        Rc::new(Observed {
            cluster: have.cluster.clone(),
            access: Access {
                found: others.map(|(principal, it)| (principal.clone(), it.clone())).collect(),
                ..Access::default()
            },
            nodegroups: have.nodegroups.clone(),
            draining: have.draining.clone(),
            refresh: have.refresh.clone(),
            children: have.children.clone(),
            capabilities: have.capabilities.clone(),
            contents: have.contents.clone(),
            ..Observed::default()
        })
    }

    fn can_show(write: &ClusterWrite, then: &Observed, have: &Observed) -> bool {
        let incarnation = |have: &Observed| have.live().map(|cluster| cluster.lifecycle.incarnation.clone());
        match write {
            ClusterWrite::Create(_)
            | ClusterWrite::Logs(_)
            | ClusterWrite::Release(_)
            | ClusterWrite::Delete(_) => true,
            ClusterWrite::Migrated(principal) => have.access.found.contains_key(principal),
            ClusterWrite::Update(_) | ClusterWrite::Tags(_) => incarnation(have) == incarnation(then),
            ClusterWrite::Access(write) => write.can_show(&have.access),
        }
    }
}
