//! Joins the reads, the plan and the writes for the engine.

use converge_common::text::list;
use converge_common::{Attempt, Fact, Outcome, Progress, Reconciler, Result, State, Stop, policy};
use converge_eks::Eks;
use converge_iam::Iam;
use futures_util::future::try_join;

use crate::observed::{Need, Observed, Role};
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
        let have = self.reader(spec).observe().await?;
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
            Need::Uses => {
                if let Some(role) = &have.role {
                    have.uses = Fact::Known(reader.uses(role).await?);
                }
            }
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
            _ => return Ok(true),
        };
        let same_uses = async {
            match planned_from.uses.known() {
                Some(uses) => Ok(reader.uses(then).await? == *uses),
                None => Ok(true),
            }
        };
        let (now, same_uses) = try_join(reader.role(), same_uses).await?;
        Ok(same_uses && now.is_some_and(|now| now.id == then.id && is_unchanged(&now)))
    }

    async fn apply(&self, _: &Spec, write: &RoleWrite, _: &Attempt<'_>) -> Result<Outcome<Pending>> {
        Iam(&self.0.aws).write(&write.query()).await?;
        // IAM refuses other calls on a new role until it shows it.
        Ok(if matches!(write.change, Change::Create { .. }) { Outcome::ReadBack } else { Outcome::Done })
    }

    async fn poll(&self, spec: &Spec, pending: &Pending) -> Result<Progress> {
        match pending {
            Pending::Eks(pending) => self.0.poll(spec.cluster_name(), pending).await,
            Pending::InstanceProfiles(names) => {
                let mut left = self.reader(spec).instance_profiles().await?;
                left.retain(|name| names.contains(name));
                Ok(if left.is_empty() {
                    Progress::Done
                } else {
                    Progress::Waiting(format!(
                        "it is in {}; a node group or cluster may still use it",
                        list(left)
                    ))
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
