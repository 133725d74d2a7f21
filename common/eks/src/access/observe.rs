//! Reading access entries.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::aws::partition;
use converge_common::{Error, Fact, Kind, Result, State};
use futures_util::future::try_join;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::entry::{ADMIN_POLICY, Access, Availability, Found, Need, Policies, is_admin, is_service_linked};
use super::spec::EntrySpec;
use super::standing::Standing;
use crate::cluster::{as_lag, will_be_emptied};
use crate::uses::Via;
use crate::{Eks, FAN_OUT};

#[derive(Deserialize)]
struct Association {
    policy_arn: String,
    access_scope: Scope,
}

#[derive(Deserialize)]
struct Scope {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    namespaces: BTreeSet<String>,
}

#[derive(Deserialize)]
struct OfferedPolicy {
    arn: String,
}

impl Eks {
    /// Reads the entries that `specs` name, with their policies where those matter.
    pub async fn observe_access(
        &self,
        cluster: &str,
        specs: &[EntrySpec],
        availability: Availability,
    ) -> Result<Access> {
        let queue = format!("access {} {} {cluster}", self.endpoint, self.aws.region());
        let mut access = Access { availability, queue, ..Access::default() };
        if availability == Availability::Now {
            let with_policies = |spec: &EntrySpec| {
                spec.policies.is_some() || spec.report_policies || spec.state == State::Absent
            };
            let wanted = specs.iter().map(|spec| (&spec.principal, with_policies(spec))).collect();
            access.found = self.find_access_entries(cluster, wanted).await?;
            let staying = specs.iter().filter(|spec| spec.state == State::Present);
            let staying: BTreeSet<&String> = staying.map(|spec| &spec.principal).collect();
            let judged = access.found.iter().filter(|(it, found)| staying.contains(it) || holds_admin(found));
            access.standings = self.standings(judged).await?;
        }
        Ok(access)
    }

    pub async fn read_access_fact(&self, cluster: &str, need: &Need, have: &mut Access) -> Result<()> {
        match need {
            Need::Caller => have.caller = Fact::Known(self.aws.caller().await?.arn),
            Need::Admins => have.admins = Fact::from_lookup(Box::pin(self.admins(cluster, have)).await)?,
            Need::Uses => have.uses = Fact::from_lookup(Box::pin(self.uses_in(cluster, Via::ENTRY)).await)?,
            Need::Catalogue => {
                let send = |token| self.sdk.list_access_policies().set_next_token(token).send();
                let offered =
                    self.list::<OfferedPolicy, _>("ListAccessPolicies", "access_policies", send).await;
                have.offered = Fact::from_optional_lookup(
                    offered.map(|all| all.into_iter().map(|one| one.arn).collect()),
                )?;
            }
            Need::PoliciesOf(principal) => {
                if let Some(found) = have.found.get_mut(principal) {
                    found.policies = Fact::from_lookup(self.access_policies(cluster, principal).await)?;
                }
            }
            Need::Principals => have.principals = Fact::from_lookup(self.principals(cluster).await)?,
            Need::Entries(principals) => {
                let wanted = principals.iter().map(|principal| (principal, true)).collect();
                let found = self.find_access_entries(cluster, wanted).await?;
                have.standings.extend(self.standings(found.iter().filter(|(_, it)| holds_admin(it))).await?);
                have.found.extend(found);
                have.others = Fact::Known(());
            }
        }
        Ok(())
    }

    /// The principal of every entry in the cluster.
    pub async fn principals(&self, cluster: &str) -> Result<BTreeSet<String>> {
        let send = |token| self.sdk.list_access_entries().cluster_name(cluster).set_next_token(token).send();
        Ok(BTreeSet::from_iter(self.list("ListAccessEntries", "access_entries", send).await.map_err(as_lag)?))
    }

    /// Takes each principal with whether to read its policies too.
    async fn find_access_entries(
        &self,
        cluster: &str,
        wanted: Vec<(&String, bool)>,
    ) -> Result<BTreeMap<String, Found>> {
        // Boxing keeps the nesting of futures within the compiler's default limit.
        let lookups = stream::iter(&wanted).map(|(principal, with_policies)| {
            Box::pin(self.find_access_entry(cluster, principal, *with_policies))
        });
        let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await.map_err(as_lag)?;
        let pairs = wanted.iter().zip(found);
        Ok(pairs.filter_map(|((principal, _), found)| Some(((*principal).clone(), found?))).collect())
    }

    pub async fn find_access_entry(
        &self,
        cluster: &str,
        principal: &str,
        with_policies: bool,
    ) -> Result<Option<Found>> {
        if will_be_emptied(cluster) {
            return Ok(None);
        }
        let send = || self.sdk.describe_access_entry().cluster_name(cluster).principal_arn(principal).send();
        let policies = async {
            match with_policies {
                true => self.access_policies(cluster, principal).await.map(Fact::Known),
                false => Ok(Fact::NotRead),
            }
        };
        let (entry, policies) =
            try_join(self.find("DescribeAccessEntry", "access_entry", send), policies).await?;
        Ok(entry.map(|entry| Found { entry, policies }))
    }

    pub async fn access_policies(&self, cluster: &str, principal: &str) -> Result<Policies> {
        let request =
            self.sdk.list_associated_access_policies().cluster_name(cluster).principal_arn(principal);
        let send = |token| request.clone().set_next_token(token).send();
        let scoped = |Association { policy_arn, access_scope: scope }| {
            (policy_arn, if scope.kind == "cluster" { BTreeSet::new() } else { scope.namespaces })
        };
        match self.list("ListAssociatedAccessPolicies", "associated_access_policies", send).await {
            Ok(associations) => Ok(associations.into_iter().map(scoped).collect()),
            // No entry, or a node's, which has no policies.
            Err(error) if error.kind == Kind::NotFound || error.says("can only be performed on") => {
                Ok(Policies::new())
            }
            Err(error) => Err(error),
        }
    }

    /// The principals that a person can use and that hold the admin policy, whatever its scope.
    async fn admin_policy_holders(&self, cluster: &str) -> Result<Vec<String>> {
        let policy =
            format!("arn:{}:eks::aws:cluster-access-policy/{ADMIN_POLICY}", partition(self.aws.region()));
        let request = self.sdk.list_access_entries().cluster_name(cluster).associated_policy_arn(policy);
        let send = |token| request.clone().set_next_token(token).send();
        let mut holders: Vec<String> =
            self.list("ListAccessEntries", "access_entries", send).await.map_err(as_lag)?;
        holders.retain(|principal| !is_service_linked(principal));
        Ok(holders)
    }

    /// The standing of a principal's entry, if that gives cluster admin over the whole cluster.
    async fn standing_as_admin(&self, cluster: &str, principal: &str) -> Result<Option<Standing>> {
        match Box::pin(self.find_access_entry(cluster, principal, true)).await?.filter(holds_admin) {
            Some(found) => self.standing(principal, &found).await.map(Some),
            None => Ok(None),
        }
    }

    /// A cluster admin who is not `principal`. It stops at the first, since it is asked before
    /// each revocation, and reading every admin each time would take quadratically many requests.
    pub(super) async fn another_admin(&self, cluster: &str, principal: &str) -> Result<Option<String>> {
        let mut denial = None;
        for holder in self.admin_policy_holders(cluster).await?.iter().filter(|it| *it != principal) {
            match self.standing_as_admin(cluster, holder).await? {
                Some(Standing::Live) => return Ok(Some(holder.clone())),
                Some(Standing::Hidden(error)) => denial = Some(error),
                _ => {}
            }
        }
        denial.map_or(Ok(None), |denial| Err(unverified(denial)))
    }

    /// The value of [`Access::admins`]. It also sets [`Access::hidden_admin`].
    async fn admins(&self, cluster: &str, have: &mut Access) -> Result<BTreeSet<String>> {
        let lookups = stream::iter(self.admin_policy_holders(cluster).await?).map(async |principal| {
            Ok::<_, Error>((self.standing_as_admin(cluster, &principal).await?, principal))
        });
        let mut admins = BTreeSet::new();
        for (standing, principal) in lookups.buffered(FAN_OUT).try_collect::<Vec<_>>().await? {
            match standing {
                Some(Standing::Live) => drop(admins.insert(principal)),
                Some(Standing::Hidden(error)) => have.hidden_admin = Some(unverified(error)),
                _ => {}
            }
        }
        match &have.hidden_admin {
            Some(denial) if admins.is_empty() => Err(denial.clone()),
            _ => Ok(admins),
        }
    }
}

pub(super) fn holds_admin(found: &Found) -> bool {
    found.policies.known().is_some_and(is_admin)
}

fn unverified(denial: Error) -> Error {
    denial.within("no remaining admin's entry can be shown to be live")
}
