//! Joins the reads, the plan and the writes for the engine.

use converge_common::text::list;
use converge_common::{Attempt, Fact, Outcome, Progress, Reconciler, Result, State, Stop, policy, retry};
use converge_eks::Eks;
use converge_iam::Iam;
use futures_util::future::try_join;

use crate::observed::{Need, Observed, Removal, Role};
use crate::plan::{self, Memory, Pending, Plan};
use crate::reads::Reader;
use crate::spec::Spec;
use crate::write::{Change, RoleWrite};

pub struct RoleReconciler<'a>(pub &'a Eks);

impl RoleReconciler<'_> {
    fn reader<'a>(&'a self, spec: &'a Spec) -> Reader<'a> {
        Reader { eks: self.0, spec }
    }
}

impl Reconciler for RoleReconciler<'_> {
    type Spec = Spec;
    type Observed = Observed;
    type Need = Need;
    type Write = RoleWrite;
    type Pending = Pending;

    async fn observe(&self, spec: &Spec, memory: &Memory) -> Result<Observed> {
        let have = match self.reader(spec).observe().await {
            Ok(have) => have,
            Err(error) => return Err(self.reader(spec).explain_denial(error).await),
        };
        // The lists of policies go by name and do not say whose they are. If the role was made again
        // while they were read, they may be its predecessor's.
        let last = memory.observations().rev().find_map(Observed::id);
        if last.zip(have.id()).is_some_and(|(last, now)| last != now) {
            return self.reader(spec).observe().await;
        }
        Ok(have)
    }

    async fn read(&self, spec: &Spec, need: &Need, have: &mut Observed) -> Result<()> {
        let reader = self.reader(spec);
        match need {
            Need::Cluster => have.cluster = Fact::Known(self.0.find_cluster(spec.cluster_name()).await?),
            Need::Account => have.account = Fact::Known(self.0.aws.caller().await?.account),
            Need::PolicyArns(given) => {
                have.policy_arns = Fact::from_lookup(reader.policy_arns(have.partition(), given).await)?;
            }
            Need::Quotas => have.quotas = Fact::from_optional_lookup(reader.quotas().await)?,
            Need::Denying(arns) => have.denying = Fact::from_lookup(reader.denying(arns).await)?,
            Need::Uses(removal) => {
                if let Some(role) = &have.role {
                    have.uses = Fact::from_lookup(reader.uses(role, *removal).await)?;
                }
            }
            Need::InstanceProfiles => have.instance_profiles = Fact::Known(reader.instance_profiles().await?),
        }
        Ok(())
    }

    fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
        plan::plan(spec, have, memory)
    }

    async fn confirm(&self, spec: &Spec, write: &RoleWrite, planned_from: &Observed) -> Result<bool> {
        let (reader, Some(then)) = (self.reader(spec), &planned_from.role) else { return Ok(true) };
        let same_trust = |now: &Role| policy::equivalent(&now.trust.json, &then.trust.json);
        let is_unchanged: &dyn Fn(&Role) -> bool = match write.change {
            // Each step of a removal rests on nobody else having come to trust or use the role.
            _ if spec.state == State::Absent => &same_trust,
            Change::Trust(_) => &same_trust,
            Change::Update(_) => &|now| now.settings == then.settings,
            Change::Detach(_) | Change::DeleteInline(_) => &|_| true,
            // An owner's writes must not reach a role that somebody has made under the same name since.
            _ if spec.owner.is_some() => &|_| true,
            _ => return Ok(true),
        };
        let is_guarded = spec.state == State::Absent && !spec.force;
        // While the trust is the same, only the purpose's own kind of user can be new. A search of a
        // large region is always throttled somewhere, so its retries do not make it stale.
        if is_guarded && !retry::with_freshness(reader.uses(then, Removal::Trust)).await.0?.is_empty() {
            return Ok(false);
        }
        let is_in_no_profile = async {
            let matters = is_guarded && planned_from.instance_profiles.known().is_some();
            Ok(!matters || reader.instance_profiles().await?.is_empty())
        };
        let (now, is_in_no_profile) = try_join(reader.role(), is_in_no_profile).await?;
        Ok(is_in_no_profile && now.is_some_and(|now| now.id == then.id && is_unchanged(&now)))
    }

    async fn apply(&self, _: &Spec, write: &RoleWrite, _: &Attempt<'_>) -> Result<Outcome<Pending>> {
        Iam(&self.0.aws).write(&write.query()).await?;
        // IAM refuses other calls on a new role until it shows it.
        Ok(if matches!(write.change, Change::Create { .. }) { Outcome::ReadBack } else { Outcome::Done })
    }

    async fn poll(&self, spec: &Spec, pending: &Pending) -> Result<Progress> {
        match pending {
            Pending::Eks(cluster, pending) => {
                self.0.poll(cluster.as_deref().unwrap_or(spec.cluster_name()), pending).await
            }
            Pending::InstanceProfiles(names) => {
                let mut left = self.reader(spec).instance_profiles().await?;
                left.retain(|name| names.contains(name));
                Ok(if left.is_empty() {
                    Progress::Done
                } else {
                    Progress::Waiting(format!("it is in {}", list(left)))
                })
            }
        }
    }

    fn can_show(write: &RoleWrite, then: &Observed, have: &Observed) -> bool {
        // A removal also drops out of the plan when another writer comes to trust the role.
        let is_same_role = have.id() == then.id();
        match &write.change {
            Change::Create { .. } => true,
            Change::Delete => !is_same_role,
            Change::Detach(arn) => is_same_role && !have.attached.contains(arn),
            Change::DeleteInline(name) => is_same_role && !have.inline.contains_key(name),
            _ => is_same_role,
        }
    }
}
