//! The writes that bring access entries to what is wanted: every grant, then every revocation.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::text::nearest;
use converge_common::{Diff, Error, Kind, State, Stop};
use serde_json::{Value, json};

use super::entry::{Access, Found, Need, Policies, STANDARD, is_service_linked, policy_name};
use super::guard;
use super::spec::EntrySpec;
use super::write::{AccessWrite, Edit};
use crate::tags;

#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub writes: Vec<AccessWrite>,
    /// What differs, by principal.
    pub diffs: BTreeMap<String, Diff>,
    pub warnings: Vec<String>,
}

pub fn plan(specs: &[EntrySpec], have: &Access) -> Result<Changes, Stop<Need>> {
    let mut changes = Changes::default();
    for spec in specs {
        let mut planner =
            EntryPlanner { spec, queue: &have.queue, changes: &mut changes, diff: Diff::default() };
        let writes_before = planner.changes.writes.len();
        match (spec.state, have.found.get(&spec.principal)) {
            (State::Present, None) => planner.create()?,
            (State::Present, Some(found)) => planner.update(found)?,
            (State::Absent, Some(found)) => planner.delete(found),
            (State::Absent, None) => {}
        }
        let (principal, diff) = (&spec.principal, planner.diff);
        if changes.writes.len() > writes_before {
            if is_service_linked(principal) {
                let cause = format!("only EKS can change the entry of {principal}, a service-linked role");
                return Err(Error::refused(cause).into());
            }
            changes.diffs.insert(principal.clone(), diff);
        }
    }
    changes.writes.sort_by_key(|write| write.revocation.is_some());
    check_policies_exist(&mut changes, have)?;
    guard::check(specs, have)?;
    Ok(changes)
}

/// Plans one entry's share of the changes.
struct EntryPlanner<'a> {
    spec: &'a EntrySpec,
    queue: &'a str,
    changes: &'a mut Changes,
    diff: Diff,
}

impl EntryPlanner<'_> {
    fn create(&mut self) -> Result<(), Error> {
        let EntrySpec { kind, username, groups, .. } = self.spec;
        let tags = self.spec.tags.for_creation()?;
        self.diff
            .create(json!({"type": kind, "username": username, "kubernetes_groups": groups, "tags": tags}));
        let (groups, tags) = (groups.clone().unwrap_or_default(), tags.unwrap_or_default());
        self.push(Edit::Create { kind: kind.clone(), username: username.clone(), groups, tags }, false);
        self.policies(&Policies::new());
        Ok(())
    }

    fn update(&mut self, found: &Found) -> Result<(), Stop<Need>> {
        let (spec, entry) = (self.spec, &found.entry);
        let principal = &spec.principal;
        let remedy = format!("delete the entry of {principal} first");
        if let Some(kind) = spec.kind.as_ref().filter(|kind| **kind != entry.kind) {
            return Err(Error::immutable("type", &entry.kind, kind, &remedy).into());
        }
        if let Some(name) = spec.argument_invalid_for(&entry.kind) {
            let cause = format!("`{name}` cannot be set on an entry of type {}; {remedy}", entry.kind);
            return Err(Error::new(Kind::Immutable, cause).into());
        }

        // EKS fills in a node entry's username and groups itself.
        if entry.kind == STANDARD {
            let username = spec.username.as_ref().unwrap_or(&entry.username);
            let groups = spec.groups.as_ref().unwrap_or(&entry.kubernetes_groups);
            self.diff.add("username", &entry.username, username);
            self.diff.add("kubernetes_groups", &entry.kubernetes_groups, groups);
            if *username != entry.username || *groups != entry.kubernetes_groups {
                let revokes = *username != entry.username || !groups.is_superset(&entry.kubernetes_groups);
                self.push(Edit::Update { username: username.clone(), groups: groups.clone() }, revokes);
            }
        }
        if spec.policies.is_some() {
            self.policies(found.policies.require(Need::PoliciesOf(principal.clone()))?);
        }

        let of = format!("the access entry of {principal}");
        for write in tags::plan(&spec.tags, &entry.access_entry_arn, of, &entry.tags, &mut self.diff)? {
            self.push(Edit::Tags(write), false);
        }
        Ok(())
    }

    fn policies(&mut self, have: &Policies) {
        let Some(wanted) = &self.spec.policies else { return };
        let unwanted: BTreeSet<String> =
            have.keys().filter(|policy| !wanted.contains_key(*policy)).cloned().collect();
        for (policy, namespaces) in
            wanted.iter().filter(|(policy, namespaces)| have.get(*policy) != Some(namespaces))
        {
            // Associating again replaces the scope, so a narrower one takes something away.
            let narrows = |old: &BTreeSet<String>| {
                !namespaces.is_empty() && (old.is_empty() || !namespaces.is_superset(old))
            };
            let edit = Edit::Associate {
                policy: policy.clone(),
                namespaces: namespaces.clone(),
                displaces: unwanted.clone(),
            };
            self.push(edit, have.get(policy).is_some_and(narrows));
        }
        for policy in unwanted {
            self.push(Edit::Disassociate { policy }, true);
        }
        self.diff.add("policies", differing(have, wanted), differing(wanted, have));
    }

    fn delete(&mut self, Found { entry, .. }: &Found) {
        // EKS cannot list self-managed nodes, so every entry that is meant for nodes gets the warning.
        if entry.kind != STANDARD {
            self.changes.warnings.push(format!(
                "{} has an entry for nodes ({}); any nodes that use this role will drop out of the cluster",
                self.spec.principal, entry.kind
            ));
        }
        self.diff.delete();
        self.push(Edit::Delete(entry.incarnation.clone()), true);
    }

    fn push(&mut self, edit: Edit, revokes: bool) {
        let revocation = revokes.then(|| self.queue.to_owned());
        self.changes.writes.push(AccessWrite { principal: self.spec.principal.clone(), edit, revocation });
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
fn check_policies_exist(changes: &mut Changes, have: &Access) -> Result<(), Stop<Need>> {
    for write in &changes.writes {
        let Edit::Associate { policy, .. } = &write.edit else { continue };
        let held = have.found.get(&write.principal).and_then(|found| found.policies.known());
        if held.is_some_and(|held| held.contains_key(policy)) {
            continue;
        }
        let check = "the access policies' names";
        let Some(offered) =
            have.offered.if_permitted(Need::Catalogue, "eks", check, &mut changes.warnings)?
        else {
            break;
        };
        if !offered.is_empty() && !offered.contains(policy) {
            let name = policy_name(policy);
            let near = nearest(name, offered.iter().map(|arn| policy_name(arn)));
            let hint = near.map(|near| format!("; the nearest is {near}")).unwrap_or_default();
            return Err(Error::new(Kind::NotFound, format!("EKS has no access policy {name}{hint}")).into());
        }
    }
    Ok(())
}
