//! The writes that bring access entries to what is wanted: every grant, then every revocation.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::tags::Tags;
use converge_common::text::{list, nearest};
use converge_common::{Action, Diff, Error, Kind, Result, State, Write};
use serde_json::{Value, json};

use super::{Found, Policies, Seen, Wanted, guard, policy_name};
use crate::tags::{self, TagWrite};

#[derive(Clone, Debug, PartialEq)]
pub enum AccessWrite {
    Create {
        principal: String,
        kind: Option<String>,
        username: Option<String>,
        groups: BTreeSet<String>,
        tags: Tags,
    },
    /// Always both: EKS resets whichever is left out.
    Update {
        principal: String,
        username: String,
        groups: BTreeSet<String>,
    },
    Associate {
        principal: String,
        policy: String,
        namespaces: BTreeSet<String>,
    },
    Disassociate {
        principal: String,
        policy: String,
    },
    Delete {
        principal: String,
    },
    Tags(TagWrite),
}

impl Write for AccessWrite {
    fn action(&self) -> Action {
        match self {
            Self::Create { principal, .. } => {
                Action::new("CreateAccessEntry", format!("create the access entry of {principal}"))
            }
            Self::Update { principal, .. } => {
                Action::new("UpdateAccessEntry", format!("set the username and groups of {principal}"))
            }
            Self::Associate { principal, policy, namespaces } => {
                let scope =
                    if namespaces.is_empty() { "the whole cluster".to_owned() } else { list(namespaces) };
                let summary = format!("grant {} on {scope} to {principal}", policy_name(policy));
                Action::new("AssociateAccessPolicy", summary)
            }
            Self::Disassociate { principal, policy } => Action::new(
                "DisassociateAccessPolicy",
                format!("revoke {} from {principal}", policy_name(policy)),
            ),
            Self::Delete { principal } => {
                Action::new("DeleteAccessEntry", format!("delete the access entry of {principal}"))
            }
            Self::Tags(write) => write.action(),
        }
    }

    fn has_token(&self) -> bool {
        matches!(self, Self::Create { .. } | Self::Update { .. })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub writes: Vec<AccessWrite>,
    /// What differs, by principal.
    pub diffs: BTreeMap<String, Diff>,
}

pub fn plan(wanted: &[Wanted], seen: &Seen) -> Result<Changes> {
    let mut changes = Changes::default();
    let mut revocations = Vec::new();
    for entry in wanted {
        let mut one = One {
            wanted: entry,
            grants: &mut changes.writes,
            revocations: &mut revocations,
            diff: Diff::default(),
        };
        match (entry.state, seen.found.get(&entry.principal)) {
            (State::Present, None) => one.create(),
            (State::Present, Some(found)) => one.update(found)?,
            (State::Absent, Some(_)) => one.delete(),
            (State::Absent, None) => {}
        }
        if one.diff != Diff::default() {
            if entry.principal.contains(":role/aws-service-role/") {
                let principal = &entry.principal;
                return Err(Error::refused(format!(
                    "only EKS can change the entry of {principal}, a service-linked role"
                )));
            }
            changes.diffs.insert(entry.principal.clone(), one.diff);
        }
    }
    changes.writes.extend(revocations);
    check_policies_exist(&changes.writes, &seen.offered)?;
    guard::check(wanted, seen)?;
    Ok(changes)
}

/// One entry's share of the plan.
struct One<'a> {
    wanted: &'a Wanted,
    grants: &'a mut Vec<AccessWrite>,
    revocations: &'a mut Vec<AccessWrite>,
    diff: Diff,
}

impl One<'_> {
    fn create(&mut self) {
        let Wanted { principal, kind, username, groups, .. } = self.wanted;
        let tags = self.wanted.tags.for_creation();
        self.diff
            .create(json!({"type": kind, "username": username, "kubernetes_groups": groups, "tags": tags}));
        self.grants.push(AccessWrite::Create {
            principal: principal.clone(),
            kind: kind.clone(),
            username: username.clone(),
            groups: groups.clone().unwrap_or_default(),
            tags: tags.unwrap_or_default(),
        });
        self.policies(&Policies::new());
    }

    fn update(&mut self, found: &Found) -> Result<()> {
        let (wanted, entry) = (self.wanted, &found.entry);
        let principal = &wanted.principal;
        let remedy = format!("delete the entry of {principal} first");
        if let Some(kind) = wanted.kind.as_ref().filter(|kind| **kind != entry.kind) {
            return Err(Error::immutable("type", &entry.kind, kind, &remedy));
        }
        if let Some(name) = wanted.unfit_for(&entry.kind) {
            let cause = format!("`{name}` cannot be set on an entry of type {}; {remedy}", entry.kind);
            return Err(Error::new(Kind::Immutable, cause));
        }

        // EKS fills in a node entry's username and groups itself.
        if entry.kind == "STANDARD" {
            let username = wanted.username.as_ref().unwrap_or(&entry.username);
            let groups = wanted.groups.as_ref().unwrap_or(&entry.kubernetes_groups);
            self.diff.add("username", &entry.username, username);
            self.diff.add("kubernetes_groups", &entry.kubernetes_groups, groups);
            if *username != entry.username || *groups != entry.kubernetes_groups {
                let only_adds = *username == entry.username && groups.is_superset(&entry.kubernetes_groups);
                let write = AccessWrite::Update {
                    principal: principal.clone(),
                    username: username.clone(),
                    groups: groups.clone(),
                };
                self.push(only_adds, write);
            }
        }
        self.policies(&found.policies);

        let change = wanted.tags.change(&entry.tags)?;
        change.record(&entry.tags, &mut self.diff);
        let of = format!("the access entry of {principal}");
        self.grants
            .extend(tags::writes(&entry.access_entry_arn, of, &change).into_iter().map(AccessWrite::Tags));
        Ok(())
    }

    fn policies(&mut self, have: &Policies) {
        let Some(wanted) = &self.wanted.policies else { return };
        let principal = &self.wanted.principal;
        for (policy, namespaces) in
            wanted.iter().filter(|(policy, namespaces)| have.get(*policy) != Some(namespaces))
        {
            // Associating again replaces the scope, so a narrower one takes something away.
            let widens = |old: &BTreeSet<String>| {
                namespaces.is_empty() || (!old.is_empty() && namespaces.is_superset(old))
            };
            let write = AccessWrite::Associate {
                principal: principal.clone(),
                policy: policy.clone(),
                namespaces: namespaces.clone(),
            };
            self.push(have.get(policy).is_none_or(widens), write);
        }
        for policy in have.keys().filter(|policy| !wanted.contains_key(*policy)) {
            self.push(
                false,
                AccessWrite::Disassociate { principal: principal.clone(), policy: policy.clone() },
            );
        }
        self.diff.add("policies", differing(have, wanted), differing(wanted, have));
    }

    fn delete(&mut self) {
        self.diff.delete();
        self.push(false, AccessWrite::Delete { principal: self.wanted.principal.clone() });
    }

    fn push(&mut self, grants: bool, write: AccessWrite) {
        if grants { self.grants.push(write) } else { self.revocations.push(write) }
    }
}

/// The policies of `side` that `other` lacks or scopes otherwise, as a person reads them.
fn differing(side: &Policies, other: &Policies) -> Value {
    let scope = |namespaces: &BTreeSet<String>| {
        if namespaces.is_empty() { json!("cluster") } else { json!(namespaces) }
    };
    let differing = side.iter().filter(|(policy, namespaces)| other.get(*policy) != Some(namespaces));
    Value::Object(
        differing.map(|(policy, namespaces)| (policy_name(policy).to_owned(), scope(namespaces))).collect(),
    )
}

/// A misspelt policy must not leave an entry, or a whole cluster, half made.
fn check_policies_exist(writes: &[AccessWrite], offered: &BTreeSet<String>) -> Result<()> {
    for write in writes {
        if let AccessWrite::Associate { policy, .. } = write
            && !offered.contains(policy)
            && let Some(near) = nearest(policy_name(policy), offered.iter().map(|arn| policy_name(arn)))
        {
            let cause = format!("EKS has no access policy {}; the nearest is {near}", policy_name(policy));
            return Err(Error::new(Kind::NotFound, cause));
        }
    }
    Ok(())
}
