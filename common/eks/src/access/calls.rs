//! Reading and writing access entries.

use std::collections::BTreeSet;

use aws_sdk_eks::types::{AccessScope, AccessScopeType};
use converge_common::aws::{SdkResultExt, partition};
use converge_common::{Applied, Attempt, Error, Kind, Result, State, Write, retry};
use futures_util::future::try_join;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use super::guard::{ADMIN_POLICY, ends_without_admin, is_admin, loses_admin};
use super::{AccessWrite, Found, Home, Policies, Seen, Wanted};
use crate::{Eks, FAN_OUT, or_unknown, tags};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Association {
    policy_arn: String,
    access_scope: Scope,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scope {
    #[serde(rename = "type")]
    kind: String,
    namespaces: BTreeSet<String>,
}

#[derive(Deserialize)]
struct OfferedPolicy {
    arn: String,
}

impl Eks {
    /// Reads the wanted entries, and then only what their differences call for.
    pub async fn observe_access(&self, cluster: &str, wanted: &[Wanted], home: Home) -> Result<Seen> {
        let mut seen = Seen::default();
        // Boxing keeps the nesting of futures within the compiler's default limit.
        if home == Home::Ready {
            let lookups = stream::iter(wanted).map(|entry| Box::pin(self.find_entry(cluster, entry)));
            let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
            let pairs = wanted.iter().zip(found);
            seen.found = pairs.filter_map(|(entry, found)| Some((entry.principal.clone(), found?))).collect();
        }

        let guarded = || wanted.iter().filter(|entry| !entry.force);
        if guarded().any(|entry| loses_admin(entry, &seen)) {
            let (caller, admins) = try_join(self.caller(), self.admins(cluster).boxed_local()).await?;
            (seen.caller, seen.admins) = (Some(caller), admins);
        } else if home == (Home::Later { caller_becomes_admin: true }) && guarded().any(ends_without_admin) {
            seen.caller = or_unknown(self.caller().await);
            seen.caller_becomes_admin = true;
        }

        let lacks_a_policy = |entry: &Wanted| {
            let has = |policy| {
                seen.found.get(&entry.principal).is_some_and(|found| found.policies.contains_key(policy))
            };
            entry.state == State::Present && entry.policies.iter().flatten().any(|(policy, _)| !has(policy))
        };
        if wanted.iter().any(lacks_a_policy) {
            let send = |token| self.sdk.list_access_policies().set_next_token(token).send();
            let offered: Option<Vec<OfferedPolicy>> =
                or_unknown(self.list("ListAccessPolicies", "access_policies", send).await);
            seen.offered = offered.into_iter().flatten().map(|policy| policy.arn).collect();
        }
        Ok(seen)
    }

    async fn find_entry(&self, cluster: &str, wanted: &Wanted) -> Result<Option<Found>> {
        let principal = &wanted.principal;
        let send = || self.sdk.describe_access_entry().cluster_name(cluster).principal_arn(principal).send();
        let policies = async {
            let needed = wanted.policies.is_some() || wanted.report_policies || wanted.state == State::Absent;
            if needed { self.policies(cluster, principal).await } else { Ok(Policies::new()) }
        };
        let (entry, policies) =
            try_join(self.find("DescribeAccessEntry", "access_entry", send), policies).await?;
        Ok(entry.map(|entry| Found { entry, policies }))
    }

    async fn policies(&self, cluster: &str, principal: &str) -> Result<Policies> {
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

    /// The principals that hold cluster admin over the whole cluster, and that a person can use.
    async fn admins(&self, cluster: &str) -> Result<BTreeSet<String>> {
        let policy =
            format!("arn:{}:eks::aws:cluster-access-policy/{ADMIN_POLICY}", partition(self.aws.region()));
        let request = self.sdk.list_access_entries().cluster_name(cluster).associated_policy_arn(policy);
        let send = |token| request.clone().set_next_token(token).send();
        let mut holders: Vec<String> = self.list("ListAccessEntries", "access_entries", send).await?;
        holders.retain(|principal| !principal.contains(":role/aws-service-role/"));
        let lookups = stream::iter(holders).map(|principal| async move {
            Ok::<_, Error>(is_admin(&self.policies(cluster, &principal).await?).then_some(principal))
        });
        let admins: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
        Ok(admins.into_iter().flatten().collect())
    }

    /// The ARN that STS knows this run by. Asking needs no permission.
    pub async fn caller(&self) -> Result<String> {
        self.aws.custom_endpoint("STS")?;
        let sts = aws_sdk_sts::Client::new(self.aws.config());
        let send =
            || async { sts.get_caller_identity().send().boxed_local().await.during("GetCallerIdentity") };
        let identity = retry::read(send).await?;
        identity.arn.ok_or_else(|| Error::new(Kind::Aws, "the reply to GetCallerIdentity names no caller"))
    }

    pub async fn write_access<P>(
        &self,
        cluster: &str,
        write: &AccessWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Applied<P>> {
        let (sdk, operation) = (&self.sdk, write.action().operation);
        let listed = |items: &BTreeSet<String>| Some(items.iter().cloned().collect::<Vec<_>>());
        match write {
            AccessWrite::Create { principal, kind, username, groups, tags } => {
                let request = sdk
                    .create_access_entry()
                    .cluster_name(cluster)
                    .principal_arn(principal)
                    .set_type(kind.clone())
                    .set_username(username.clone())
                    .set_kubernetes_groups(listed(groups).filter(|groups| !groups.is_empty()))
                    .set_tags(tags::for_request(tags))
                    .client_request_token(attempt.token());
                self.write(operation, request.send()).await?
            }
            AccessWrite::Update { principal, username, groups } => {
                let request = sdk
                    .update_access_entry()
                    .cluster_name(cluster)
                    .principal_arn(principal)
                    .username(username)
                    .set_kubernetes_groups(listed(groups))
                    .client_request_token(attempt.token());
                self.write(operation, request.send()).await?
            }
            AccessWrite::Associate { principal, policy, namespaces } => {
                let scope = match namespaces.is_empty() {
                    true => AccessScope::builder().r#type(AccessScopeType::Cluster),
                    false => AccessScope::builder()
                        .r#type(AccessScopeType::Namespace)
                        .set_namespaces(listed(namespaces)),
                };
                let request = sdk.associate_access_policy().cluster_name(cluster).principal_arn(principal);
                self.write(operation, request.policy_arn(policy).access_scope(scope.build()).send()).await?
            }
            AccessWrite::Disassociate { principal, policy } => {
                let request = sdk.disassociate_access_policy().cluster_name(cluster).principal_arn(principal);
                self.write(operation, request.policy_arn(policy).send()).await?
            }
            AccessWrite::Delete { principal } => {
                let request = sdk.delete_access_entry().cluster_name(cluster).principal_arn(principal);
                self.write(operation, request.send()).await?
            }
            AccessWrite::Tags(write) => return self.write_tags(write).await,
        };
        Ok(Applied::Done)
    }
}
