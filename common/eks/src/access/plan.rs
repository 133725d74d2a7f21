//! The writes that bring access entries to what is wanted: every grant, then every revocation.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::tags::Tags;
use converge_common::text::{list, nearest};
use converge_common::{Diff, Error, Kind, State, Stop, Wait};
use serde_json::{Value, json};

use super::entry::{
    Access, Found, Need, Policies, STANDARD, generated_username, is_service_linked, policy_name,
};
use super::spec::EntrySpec;
use super::standing::Standing;
use super::write::{AccessWrite, Edit};
use super::{costs, guard};
use crate::{Pending, tags};

#[derive(Clone, Debug, Default)]
pub struct Changes {
    /// The deletions of nodes that must end before the writes.
    pub waits: Vec<Wait<Pending>>,
    pub writes: Vec<AccessWrite>,
    /// What differs and what that costs, by principal.
    pub diffs: BTreeMap<String, Diff>,
    pub warnings: Vec<String>,
    /// A wanted entry lets nobody in, and no write can change that.
    pub unconverged: bool,
}

pub fn plan(specs: &[EntrySpec], have: &Access) -> Result<Changes, Stop<Need>> {
    let mut changes = Changes::default();
    for spec in specs {
        let (principal, writes_before) = (&spec.principal, changes.writes.len());
        let (found, standing) = (have.found.get(principal), have.standings.get(principal));
        let replaces = spec.state == State::Present && matches!(standing, Some(Standing::Remade));
        let mut planner =
            EntryPlanner { spec, queue: &have.queue, replaces, changes: &mut changes, diff: Diff::default() };
        match (spec.state, found) {
            (State::Present, None) => planner.create(spec.tags.for_creation()?),
            (State::Present, Some(found)) if replaces => planner.remake(found)?,
            (State::Present, Some(found)) => planner.update(found)?,
            (State::Absent, Some(found)) => planner.delete(found),
            (State::Absent, None) => {}
        }
        let mut diff = planner.diff;
        changes.unconverged |= spec.state == State::Present && have.is_deleted(principal);
        let standing = standing.filter(|it| spec.state == State::Present || !it.is_dead());
        changes.warnings.extend(standing.and_then(|standing| doubt(principal, standing)));
        let writes = &changes.writes[writes_before..];
        if writes.is_empty() {
            continue;
        }
        if is_service_linked(principal) {
            let cause = format!("only EKS can change the entry of {principal}, a service-linked role");
            return Err(Error::refused(cause).into());
        }
        if !spec.force && found.is_some_and(|found| writes.iter().any(|it| guard::shuts_out_users(it, found)))
        {
            changes.waits.extend(guard::check_users(spec, have)?);
        }
        let live = found.filter(|_| !have.is_dead(principal));
        writes.iter().filter_map(|write| costs::of(write, live)).for_each(|cost| diff.cost(cost));
        changes.diffs.insert(principal.clone(), diff);
    }
    changes.writes.sort_by_key(|write| write.revocation.is_some());
    check_policies_exist(&mut changes, have)?;
    guard::check_admins(specs, have)?;
    changes.warnings.extend(have.hidden_admin.as_ref().map(skipped));
    Ok(changes)
}

/// The warning for an entry that is left as it is, though it may let nobody in.
fn doubt(principal: &str, standing: &Standing) -> Option<String> {
    match standing {
        Standing::Live | Standing::Remade => None,
        Standing::Deleted => {
            Some(format!("the entry of {principal} lets nobody in, since IAM has no such principal"))
        }
        Standing::Hidden(denial) => Some(skipped(denial)),
    }
}

fn skipped(denial: &Error) -> String {
    let operation = denial.operation.as_deref().unwrap_or("GetRole");
    format!("the check for dead entries was skipped, since iam:{operation} is denied")
}

/// Plans one entry's share of the changes.
struct EntryPlanner<'a> {
    spec: &'a EntrySpec,
    queue: &'a str,
    replaces: bool,
    changes: &'a mut Changes,
    diff: Diff,
}

impl EntryPlanner<'_> {
    fn create(&mut self, tags: Option<Tags>) {
        let EntrySpec { kind, username, groups, .. } = self.spec;
        self.diff
            .create(json!({"type": kind, "username": username, "kubernetes_groups": groups, "tags": tags}));
        let (groups, tags) = (groups.clone().unwrap_or_default(), tags.unwrap_or_default());
        self.push(Edit::Create { kind: kind.clone(), username: username.clone(), groups, tags }, false);
        self.policies(&Policies::new());
    }

    /// Makes a dead entry anew. The new principal may be somebody else, so it inherits no grant, and
    /// none is dropped unless the task says so.
    fn remake(&mut self, found: &Found) -> Result<(), Stop<Need>> {
        self.check_type(found)?;
        let (spec, entry) = (self.spec, &found.entry);
        let (principal, is_standard) = (&spec.principal, entry.kind == STANDARD);
        let policies = found.policies.require(Need::PoliciesOf(principal.clone()))?;
        let is_named = !entry.username.is_empty() && entry.username != generated_username(principal);
        let unstated = [
            ("`type`", !is_standard && spec.kind.is_none()),
            ("`username`", is_standard && is_named && spec.username.is_none()),
            (
                "`kubernetes_groups`",
                is_standard && !entry.kubernetes_groups.is_empty() && spec.groups.is_none(),
            ),
            ("`policies`", !policies.is_empty() && spec.policies.is_none()),
        ];
        let unstated: Vec<_> =
            unstated.into_iter().filter_map(|(name, is_lost)| is_lost.then_some(name)).collect();
        if !unstated.is_empty() {
            let cause = format!(
                "{principal} was made again after its entry, which is therefore dead; a new entry would lose \
                 what the task does not state, so give {}, or remove the entry",
                list(unstated)
            );
            return Err(Error::refused(cause).into());
        }
        self.push(Edit::Delete(entry.incarnation.clone()), false);
        let tags = spec.tags.over(&entry.tags)?;
        self.create(Some(tags.clone()));

        // The diff compares the two entries, where a creation's would list every value as new.
        self.diff = Diff::default();
        self.diff.add_forcing("principal", "an earlier one of this name", principal);
        self.diff.manage("username", &entry.username, spec.username.as_ref());
        self.diff.manage(
            "kubernetes_groups",
            &entry.kubernetes_groups,
            spec.groups.as_ref().filter(|_| is_standard),
        );
        let wanted = spec.policies.as_ref().unwrap_or(policies);
        self.diff.add("policies", differing(policies, wanted), differing(wanted, policies));
        self.diff.add("tags", converge_common::tags::editable(&entry.tags), tags);
        Ok(())
    }

    fn check_type(&self, Found { entry, .. }: &Found) -> Result<(), Stop<Need>> {
        let spec = self.spec;
        let remedy = format!("delete the entry of {} first", spec.principal);
        if let Some(kind) = spec.kind.as_ref().filter(|kind| **kind != entry.kind) {
            return Err(Error::immutable("type", &entry.kind, kind, &remedy).into());
        }
        if let Some(name) = spec.argument_invalid_for(&entry.kind) {
            let cause = format!("`{name}` cannot be set on an entry of type {}; {remedy}", entry.kind);
            return Err(Error::new(Kind::Immutable, cause).into());
        }
        Ok(())
    }

    fn update(&mut self, found: &Found) -> Result<(), Stop<Need>> {
        self.check_type(found)?;
        let (spec, entry) = (self.spec, &found.entry);
        let principal = &spec.principal;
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

    fn delete(&mut self, Found { entry, policies }: &Found) {
        // EKS cannot list self-managed nodes, so every entry that is meant for nodes gets the warning.
        if entry.kind != STANDARD {
            self.changes.warnings.push(format!(
                "{} has an entry for nodes ({}); any nodes that use this role will drop out of the cluster",
                self.spec.principal, entry.kind
            ));
        }
        self.diff.delete();
        if let Some(policies) = policies.known().filter(|policies| !policies.is_empty()) {
            self.diff.add("policies", differing(policies, &Policies::new()), ());
        }
        self.push(Edit::Delete(entry.incarnation.clone()), true);
    }

    fn push(&mut self, edit: Edit, revokes: bool) {
        let revocation = revokes.then(|| self.queue.to_owned());
        let (principal, replaces) = (self.spec.principal.clone(), self.replaces);
        self.changes.writes.push(AccessWrite { principal, edit, revocation, replaces });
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
