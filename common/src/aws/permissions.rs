//! The IAM permissions that a module needs, and the policy that `--iam-policy` prints.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

/// In characters. A role's inline policies may have 10,240.
const LARGEST_MANAGED_POLICY: usize = 6144;

/// One statement of a module's policy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Permission {
    usage: Usage,
    /// What the actions are for, in CamelCase. The docs spell it out as words.
    sid: &'static str,
    actions: &'static [&'static str],
    resources: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Usage {
    Read,
    Write,
    AskedByAws,
}

type Names = &'static [&'static str];

impl Permission {
    /// Calls that check mode makes too.
    pub const fn read(sid: &'static str, actions: Names, resources: Names) -> Self {
        Self { usage: Usage::Read, sid, actions, resources }
    }

    /// Calls that only a real run makes.
    pub const fn write(sid: &'static str, actions: Names, resources: Names) -> Self {
        Self { usage: Usage::Write, sid, actions, resources }
    }

    /// What the module never calls, but AWS asks of the caller of a write, such as `iam:PassRole`.
    /// The statement's Sid starts with `AskedByAws`.
    pub const fn asked_by_aws(sid: &'static str, actions: Names, resources: Names) -> Self {
        Self { usage: Usage::AskedByAws, sid, actions, resources }
    }
}

/// A module's permissions, as [`crate::Module::PERMISSIONS`] holds them.
pub type Groups = &'static [&'static [Permission]];

/// The permissions of a module that runs others: `joined_permissions!(Other::PERMISSIONS, &[OWN])`.
#[macro_export]
macro_rules! joined_permissions {
    ($($groups:expr),+ $(,)?) => {{
        const EACH: &[$crate::permissions::Groups] = &[$($groups),+];
        const ALL: $crate::permissions::Groups = &$crate::permissions::join::<{ 0 $(+ $groups.len())+ }>(EACH);
        ALL
    }};
}

#[doc(hidden)]
pub const fn join<const TOTAL: usize>(each: &[Groups]) -> [&'static [Permission]; TOTAL] {
    let mut all: [&[Permission]; TOTAL] = [&[]; TOTAL];
    let (mut filled, mut module) = (0, 0);
    while module < each.len() {
        let mut group = 0;
        while group < each[module].len() {
            all[filled] = each[module][group];
            (filled, group) = (filled + 1, group + 1);
        }
        module += 1;
    }
    all
}

/// The policy that allows `groups`, or with `read_only` just what check mode needs of them.
pub(crate) fn policy(groups: &[&[Permission]], read_only: bool) -> Value {
    let mut statements = Vec::new();
    for Permission { usage, sid, actions, resources } in groups.iter().copied().flatten() {
        let sid = if *usage == Usage::AskedByAws { format!("AskedByAws{sid}") } else { (*sid).to_owned() };
        let statement = json!({"Sid": sid, "Effect": "Allow", "Action": actions, "Resource": resources});
        if (*usage == Usage::Read || !read_only) && !statements.contains(&statement) {
            statements.push(statement);
        }
    }
    let document = |statements: &[Value]| json!({"Version": "2012-10-17", "Statement": statements});
    let mut sids = BTreeSet::new();
    // IAM wants each Sid once, and two modules may have chosen the same.
    let is_valid = statements.iter().all(|statement| sids.insert(statement["Sid"].as_str()));
    if is_valid && document(&statements).to_string().len() <= LARGEST_MANAGED_POLICY {
        return document(&statements);
    }
    let all = groups.iter().copied().flatten();
    document(&merged(all.filter(|permission| permission.usage == Usage::Read || !read_only)))
}

/// The same grants in the fewest words: each action once, beside those that have the same resources.
fn merged<'a>(permissions: impl Iterator<Item = &'a Permission>) -> Vec<Value> {
    let mut by_action: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for Permission { actions, resources, .. } in permissions {
        actions.iter().for_each(|action| by_action.entry(action).or_default().extend(*resources));
    }
    let mut by_resources: BTreeMap<BTreeSet<&str>, Vec<&str>> = BTreeMap::new();
    for (action, resources) in by_action {
        let resources = if resources.contains("*") { BTreeSet::from(["*"]) } else { resources };
        by_resources.entry(resources).or_default().push(action);
    }
    let statement = |(number, (resources, actions)): (usize, (BTreeSet<&str>, Vec<&str>))| json!({"Sid": format!("Merged{number}"), "Effect": "Allow", "Action": actions, "Resource": resources});
    (1..).zip(by_resources).map(statement).collect()
}
