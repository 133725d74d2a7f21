//! The steps that Fargate profiles, node groups and add-ons share: how one comes, goes or is replaced.

use converge_common::tags::{Tags, Wanted};
use converge_common::text::list;
use converge_common::{Diff, Error, Kind, Plan, Result, Watch};

use crate::tags::{self, TagWrite};
use crate::updates::History;
use crate::{Cluster, Eks, Pending, Resource, Standing, cluster};

/// A name in a cluster, and what holds that name now.
pub struct Slot<'a> {
    pub resource: Resource,
    pub cluster_name: &'a str,
    pub cluster: Option<&'a Cluster>,
    pub occupant: Option<&'a Standing>,
}

impl Slot<'_> {
    /// The whole plan for `state: absent`.
    pub fn vacate<W>(&self, delete: impl FnOnce(&Standing) -> W) -> Plan<W, Pending> {
        let mut plan = Plan::default();
        match self.occupant {
            None => {}
            Some(standing) if standing.is_deleting() => plan.wait(self.resource.until_gone(standing)),
            Some(standing) => {
                cluster::wait_if_busy(self.cluster, &mut plan);
                self.delete(standing, delete(standing), &mut plan);
                plan.diff.delete();
            }
        }
        plan
    }

    /// Plans all that comes before a create: a usable cluster, and the end of a namesake's deletion.
    pub fn before_creation<W>(&self, plan: &mut Plan<W, Pending>) -> Result<()> {
        cluster::require(self.cluster_name, self.cluster, plan)?;
        if let Some(leaving) = self.occupant {
            plan.wait(self.resource.until_gone(leaving));
        }
        Ok(())
    }

    /// Plans all that comes before the create of a replacement, which ends with `delete`.
    pub fn before_replacement<W>(
        &self,
        old: &Standing,
        delete: W,
        plan: &mut Plan<W, Pending>,
    ) -> Result<()> {
        cluster::require(self.cluster_name, self.cluster, plan)?;
        if old.has_failed() {
            plan.diff.add("status", &old.status, "ACTIVE");
        }
        self.delete(old, delete, plan);
        Ok(())
    }

    fn delete<W>(&self, standing: &Standing, delete: W, plan: &mut Plan<W, Pending>) {
        // An add-on whose pods have nowhere to run is CREATING for as long as that lasts.
        let endless = matches!(self.resource, Resource::Addon(_)) && standing.status == "CREATING";
        if standing.is_busy() && !endless {
            plan.wait(self.resource.until_settled(standing));
        }
        plan.write(delete);
    }
}

/// Plans the wait that an update needs while another, or the creation, is under way.
pub fn wait_until_idle<W>(
    resource: &Resource,
    standing: &Standing,
    history: &History,
    plan: &mut Plan<W, Pending>,
) {
    if let Some(update) = history.in_progress(resource) {
        plan.wait(update);
    } else if standing.is_busy() {
        plan.wait(resource.until_settled(standing));
    }
}

/// Plans the tag writes of the resource `of`, which has the tags `have`.
pub fn retag<W, P>(
    wanted: &Wanted,
    arn: &str,
    of: impl ToString,
    have: &Tags,
    plan: &mut Plan<W, P>,
    wrap: fn(TagWrite) -> W,
) -> Result<()> {
    let change = wanted.change(have)?;
    change.record(have, &mut plan.diff);
    tags::writes(arn, of, &change).into_iter().for_each(|write| plan.write(wrap(write)));
    Ok(())
}

/// The error for a resource that only a replacement can mend, when none is allowed.
/// `fixed` holds the differences that EKS cannot change in place.
pub fn unfit(standing: &Standing, fixed: &Diff, remedy: &str) -> Error {
    match fixed.after.iter().next().filter(|_| !standing.has_failed()) {
        Some((name, wanted)) => Error::immutable(name, fixed.before.get(name), wanted, remedy),
        None => standing.failure("it", remedy),
    }
}

/// The arguments that a creation needs and was not given.
#[derive(Debug)]
pub struct Lacking {
    names: String,
    all: bool,
}

impl Lacking {
    /// Takes each argument that a creation needs, and whether it was given.
    pub fn among(needed: &[(&str, bool)]) -> Self {
        let names = needed.iter().filter(|(_, given)| !given).map(|(name, _)| format!("`{name}`"));
        Self { names: list(names), all: needed.iter().all(|(_, given)| !given) }
    }

    /// Ends the plan of a resource that does not exist. A task with none of the arguments only
    /// means to edit it, so in check mode it may be counting on an earlier task.
    pub fn instead_of_creation<W, P>(self, mut plan: Plan<W, P>) -> Result<Plan<W, P>> {
        let cause = format!("it does not exist, and creating it needs {}", self.names);
        let error = Error::new(Kind::NotFound, cause);
        if !self.all {
            return Err(error);
        }
        plan.missing.get_or_insert(error);
        Ok(plan)
    }

    pub fn instead_of_replacement(self) -> Error {
        Error::refused(format!("it was not deleted, since creating it again needs {}", self.names))
    }
}

impl Eks {
    /// The wait for a change of the cluster's version that is under way. The cluster's status lags
    /// the call, so a task that follows an upgrade at once would otherwise plan for the old version.
    pub async fn cluster_upgrade(&self, cluster: &str) -> Option<Watch<Pending>> {
        let mut history = self.history(cluster, &Resource::Cluster).await;
        history.0.retain(|update| update.kind.starts_with("Version"));
        history.in_progress(&Resource::Cluster)
    }
}

/// For [`Plan::missing`]: the cluster would first have to be upgraded, which an earlier task may do.
pub fn needs_upgrade(cluster: &Cluster, what: &str) -> Error {
    let (name, version) = (&cluster.name, &cluster.version);
    Error::new(Kind::NotFound, format!("{what} needs a newer control plane than cluster {name}'s {version}"))
}
