//! Whether a cluster works, and whether anything in it has gone down, as its users would judge.

use std::collections::BTreeMap;

use converge_e2e::Value;

use crate::sweep::state::{PROVIDER, State};

pub const CLUSTER: &str = "prod/cluster";
pub const GROUPS: &str = "prod/node-groups/";
const ADMIN: &str = "AmazonEKSClusterAdminPolicy";

/// Whether a resource is there and is not on its way out.
pub fn lives(resource: &Value) -> bool {
    !resource.is_null() && resource["status"] != "DELETING"
}

/// Whether a node group has nodes that run pods.
pub fn serves(group: &Value) -> bool {
    group["status"] == "ACTIVE" || group["status"] == "UPDATING"
}

/// The resources whose names start like this.
pub fn all_of<'a>(state: &'a State, start: &'a str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    state.names().filter(move |name| name.starts_with(start)).map(|name| (name, state.get(name)))
}

/// Something in `prod` that works only while it can assume a role.
pub struct Use<'a> {
    pub user: &'a str,
    pub arn: &'a str,
    /// The role's name in [`State`].
    pub role: String,
    /// Whom the role must trust.
    trusts: &'a str,
    /// Nodes and Fargate pods join the cluster through their role's access entry.
    joins: bool,
}

/// Every use of a role by something that lives on.
pub fn uses(state: &State) -> Vec<Use<'_>> {
    let issuer = state.get(CLUSTER)["identity"]["oidc"]["issuer"].as_str().unwrap_or_default();
    let kinds = [
        (CLUSTER, "roleArn", "eks.amazonaws.com", false),
        (GROUPS, "nodeRole", "ec2.amazonaws.com", true),
        ("prod/fargate-profiles/", "podExecutionRoleArn", "eks-fargate-pods.amazonaws.com", true),
        ("prod/addons/", "serviceAccountRoleArn", issuer.trim_start_matches("https://"), false),
        ("prod/pod-identity-associations/", "roleArn", "pods.eks.amazonaws.com", false),
    ];
    let mut found = Vec::new();
    for (start, member, trusts, joins) in kinds.into_iter().filter(|_| lives(state.get(CLUSTER))) {
        for (user, resource) in all_of(state, start).filter(|(_, resource)| lives(resource)) {
            let Some(arn) = resource[member].as_str() else { continue };
            let role = format!("role/{}", arn.rsplit('/').next().unwrap());
            found.push(Use { user, arn, role, trusts, joins });
        }
    }
    found
}

/// The first thing in `prod` that lives on but can no longer work, in words.
pub fn broken(state: &State) -> Option<String> {
    let lacks = |it: &Use| {
        let role = state.get(&it.role);
        if role.is_null() {
            Some("its role")
        } else if !role["trust"].to_string().contains(it.trusts) {
            Some("its role's trust")
        } else if it.joins && state.get(&format!("prod/access-entries/{}", it.arn)).is_null() {
            Some("its role's access entry")
        } else if it.user.starts_with("prod/addons/") && state.get(PROVIDER).is_null() {
            Some("the OIDC provider")
        } else {
            None
        }
    };
    let has_an_admin =
        all_of(state, "prod/access-entries/").any(|(_, entry)| entry.to_string().contains(ADMIN));
    if lives(state.get(CLUSTER)) && !has_an_admin {
        return Some("the cluster has no admin".into());
    }
    uses(state).iter().find_map(|it| Some(format!("{} has lost {}", it.user, lacks(it)?)))
}

/// The numbers in a version or an AMI release, which compare as those do.
fn numbers(version: &Value) -> Option<Vec<u64>> {
    let parts = version.as_str()?.split(|letter: char| !letter.is_ascii_digit());
    Some(parts.filter_map(|part| part.parse().ok()).collect())
}

/// The highest version that has been seen of the control plane, of each add-on and of each pool of nodes.
/// A node group and its stand-in are one pool, since the same pods run on both.
#[derive(Default)]
pub struct Versions(BTreeMap<String, Vec<u64>>);

impl Versions {
    /// Takes in a later state, and says what in it is lower than it has been.
    pub fn fall_in(&mut self, state: &State) -> Option<String> {
        let mut now = BTreeMap::new();
        for (start, member) in
            [(CLUSTER, "version"), ("prod/addons/", "addonVersion"), (GROUPS, "releaseVersion")]
        {
            for (name, resource) in all_of(state, start).filter(|it| start != GROUPS || serves(it.1)) {
                let pool = now.entry(name.trim_end_matches("-stand-in").to_owned()).or_insert(Vec::new());
                *pool = numbers(&resource[member]).unwrap_or_default().max(pool.clone());
            }
        }
        let fall = now.iter().find_map(|(name, version)| {
            let before = self.0.get(name).filter(|before| *before > version)?;
            Some(format!("{name} has gone down from {before:?} to {version:?}"))
        });
        self.0.extend(now);
        fall
    }
}
