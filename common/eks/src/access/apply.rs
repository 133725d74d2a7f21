//! Confirming and sending the writes to access entries.

use std::collections::BTreeSet;

use aws_sdk_eks::types::{AccessScope, AccessScopeType};
use converge_common::{Attempt, Outcome, Result, Retry, Write};
use futures_util::future::try_join;

use super::entry::{ADMIN_POLICY, Access, Found, STANDARD, is_admin, policy_name};
use super::guard::shuts_out_users;
use super::observe::holds_admin;
use super::spec::EntrySpec;
use super::write::{AccessWrite, Edit};
use crate::uses::Via;
use crate::{Eks, tags};

impl AccessWrite {
    /// Whether `have` can show this write's effect: its entry must not have gone in the meantime.
    pub fn can_show(&self, have: &Access) -> bool {
        matches!(self.edit, Edit::Delete(_)) || have.found.contains_key(&self.principal)
    }

    fn takes_admin(&self, from: &Found) -> bool {
        let touches_it = match &self.edit {
            Edit::Associate { policy, .. } | Edit::Disassociate { policy } => {
                policy_name(policy) == ADMIN_POLICY
            }
            edit => matches!(edit, Edit::Delete(_)),
        };
        touches_it && from.policies.known().is_some_and(is_admin)
    }
}

impl Eks {
    /// Reads again what an update or a revocation rests on. A plain grant rests on nothing.
    pub async fn confirm_access(
        &self,
        cluster: &str,
        specs: &[EntrySpec],
        write: &AccessWrite,
        planned_from: &Access,
    ) -> Result<bool> {
        let (principal, is_update) = (&write.principal, matches!(write.edit, Edit::Update { .. }));
        let takes_away = write.revocation.is_some() || matches!(write.edit, Edit::Delete(_));
        let Some(then) = planned_from.found.get(principal).filter(|_| is_update || takes_away) else {
            return Ok(true);
        };
        let spec = specs.iter().find(|spec| spec.principal == *principal);
        let is_forced = spec.is_some_and(|spec| spec.force);
        let needs_another_admin = write.takes_admin(then) && !is_forced && !planned_from.is_dead(principal);
        let another_admin = async {
            match needs_another_admin {
                true => Box::pin(self.another_admin(cluster, principal)).await,
                false => Ok(None),
            }
        };
        // No nodes can come to use an entry that is not for nodes, so a long purge need not look each time.
        let is_unused = async {
            if !shuts_out_users(write, then) || is_forced || then.entry.kind == STANDARD {
                return Ok(true);
            }
            Ok(!Box::pin(self.uses_in(cluster, Via::ENTRY)).await?.iter().any(|it| it.is_of(principal)))
        };
        let (other, true) = try_join(another_admin, is_unused).await? else { return Ok(false) };
        // Those searches can take many round trips, so both entries are read after them, side by side.
        let another_admin_remains = async {
            let Some(other) = &other else { return Ok(!needs_another_admin) };
            Ok(Box::pin(self.find_access_entry(cluster, other, true))
                .await?
                .is_some_and(|it| holds_admin(&it)))
        };
        let with_policies = then.policies.known().is_some() && !is_update;
        let entry = Box::pin(self.find_access_entry(cluster, principal, with_policies));
        let (Some(now), true) = try_join(entry, another_admin_remains).await? else { return Ok(false) };

        let scope = |found: &Found, policy: &str| found.policies.known()?.get(policy).cloned();
        let is_unchanged = match &write.edit {
            Edit::Update { .. } => {
                now.entry.username == then.entry.username
                    && now.entry.kubernetes_groups == then.entry.kubernetes_groups
            }
            Edit::Associate { policy, .. } | Edit::Disassociate { policy } => {
                // If a rival has revoked what this run granted, revoking the rest would leave nothing.
                let mut wanted = spec.into_iter().flat_map(|spec| &spec.policies).flatten();
                scope(&now, policy) == scope(then, policy)
                    && wanted.all(|(policy, _)| scope(&now, policy).is_some())
            }
            // What a new entry would drop, and the tags that it takes over, were read from this one.
            _ if write.replaces => {
                now.entry.value == then.entry.value && now.policies.known() == then.policies.known()
            }
            _ => now.policies.known() == then.policies.known(),
        };
        Ok(is_unchanged && now.entry.incarnation == then.entry.incarnation)
    }

    pub async fn write_access<P>(
        &self,
        cluster: &str,
        write: &AccessWrite,
        attempt: &Attempt<'_>,
    ) -> Result<Outcome<P>> {
        let (sdk, operation, principal) = (&self.sdk, write.action().operation, &write.principal);
        let listed = |items: &BTreeSet<String>| Some(items.iter().cloned().collect::<Vec<_>>());
        match &write.edit {
            Edit::Create { kind, username, groups, tags } => {
                let request = sdk
                    .create_access_entry()
                    .cluster_name(cluster)
                    .principal_arn(principal)
                    .set_type(kind.clone())
                    .set_username(username.clone())
                    .set_kubernetes_groups(listed(groups).filter(|groups| !groups.is_empty()))
                    .set_tags(tags::for_request(tags))
                    .client_request_token(attempt.token());
                self.write(operation, request.send()).await?;
            }
            Edit::Update { username, groups } => {
                let request = sdk
                    .update_access_entry()
                    .cluster_name(cluster)
                    .principal_arn(principal)
                    .username(username)
                    .set_kubernetes_groups(listed(groups))
                    .client_request_token(attempt.token());
                self.write(operation, request.send()).await?;
            }
            Edit::Associate { policy, namespaces, .. } => {
                let scope = match namespaces.is_empty() {
                    true => AccessScope::builder().r#type(AccessScopeType::Cluster),
                    false => AccessScope::builder()
                        .r#type(AccessScopeType::Namespace)
                        .set_namespaces(listed(namespaces)),
                };
                let request = sdk.associate_access_policy().cluster_name(cluster).principal_arn(principal);
                let request = request.policy_arn(policy).access_scope(scope.build());
                if let Err(error) = self.write(operation, request.send()).await {
                    // EKS has the same words for IAM's lag and for an entry that somebody has deleted.
                    let is_gone = error.retry == Retry::Propagation
                        && matches!(
                            Box::pin(self.find_access_entry(cluster, principal, false)).await,
                            Ok(None)
                        );
                    return Err(if is_gone { error.with_retry(Retry::Lag) } else { error });
                }
            }
            Edit::Disassociate { policy } => {
                let request = sdk.disassociate_access_policy().cluster_name(cluster).principal_arn(principal);
                self.write(operation, request.policy_arn(policy).send()).await?;
            }
            Edit::Delete(_) => {
                let request = sdk.delete_access_entry().cluster_name(cluster).principal_arn(principal);
                self.write(operation, request.send()).await?;
            }
            Edit::Tags(write) => return self.write_tags(write).await,
        }
        Ok(Outcome::Done)
    }
}
