//! The access entry that grants what a row does, and no more.

use std::collections::BTreeSet;

use converge_common::text::quote;
use converge_eks::access::{EntrySpec, Policies, is_service_linked, same_identity};
use converge_eks::names::account;

use super::Row;

pub const ADMIN_POLICY: &str = "AmazonEKSClusterAdminPolicy";
const RESERVED_USERNAMES: [&str; 5] = ["system:", "eks:", "aws:", "amazon:", "iam:"];
const GROUPS_OF_ALL_NODES: [&str; 2] = ["system:bootstrappers", "system:nodes"];

/// Each type of node entry with the username and the groups that EKS gives it, beside those that all nodes have.
const NODE_TYPES: [(&str, &str, &[&str]); 4] = [
    ("EC2_LINUX", "system:node:{{EC2PrivateDNSName}}", &[]),
    ("EC2_WINDOWS", "system:node:{{EC2PrivateDNSName}}", &["eks:kube-proxy-windows"]),
    ("FARGATE_LINUX", "system:node:{{SessionName}}", &["system:node-proxier"]),
    ("HYBRID_LINUX", "system:node:{{SessionName}}", &[]),
];

/// Whether some type of node entry has this group.
pub fn is_group_of_nodes(group: &str) -> bool {
    group == "system:authenticated"
        || GROUPS_OF_ALL_NODES.contains(&group)
        || NODE_TYPES.iter().any(|(_, _, groups)| groups.contains(&group))
}

/// The policy of a cluster admin, over the whole cluster.
pub fn admin_policy(principal: &str) -> Policies {
    let partition = principal.split(':').nth(1).unwrap_or("aws");
    [(format!("arn:{partition}:eks::aws:cluster-access-policy/{ADMIN_POLICY}"), BTreeSet::new())].into()
}

/// The entry for a row whose principal IAM knows as `principal`, or why there can be none. An admin may do
/// anything under any name, so a name or a group that EKS would refuse is left out of an admin's entry.
pub fn entry_for(row: &Row, principal: &str, cluster_arn: &str) -> Result<EntrySpec, String> {
    if !same_identity(principal, &row.arn) {
        return Err(format!("IAM knows it as {principal}, so the row matches nobody"));
    }
    if is_service_linked(principal) {
        return Err("only EKS can give a service-linked role an entry".to_owned());
    }
    let fill_in = |template: &str| template.replace("{{AccountID}}", account(principal).unwrap_or_default());
    let mut groups: BTreeSet<String> = row.groups.iter().map(|group| fill_in(group)).collect();
    groups.remove("system:authenticated");
    let mut entry = EntrySpec { principal: principal.to_owned(), ..EntrySpec::default() };
    if groups.contains("system:nodes") && !row.is_admin() {
        entry.kind = Some(node_type(row, &groups, principal, cluster_arn)?.to_owned());
        return Ok(entry);
    }

    let username = fill_in(&row.username);
    let is_refused =
        |group: &String| group.is_empty() || group.starts_with("system:") || group.contains("{{");
    let takes_name = takes_username(&username, principal);
    if row.is_admin() {
        groups.retain(|group| !is_refused(group));
        entry.policies = Some(admin_policy(principal));
    } else if let Some(group) = groups.iter().find(|group| is_refused(group)) {
        return Err(format!("an entry cannot have the group {}", quote(group)));
    } else if !takes_name {
        return Err(format!("an entry cannot have the username {}", quote(&username)));
    }
    entry.username = Some(username).filter(|username| takes_name && !username.is_empty());
    entry.groups = Some(groups);
    Ok(entry)
}

fn node_type(
    row: &Row,
    groups: &BTreeSet<String>,
    principal: &str,
    cluster_arn: &str,
) -> Result<&'static str, String> {
    if !principal.contains(":role/") || account(principal) != account(cluster_arn) {
        return Err("a node's entry must be for a role of the cluster's account".to_owned());
    }
    let is_usual = |group: &&str| GROUPS_OF_ALL_NODES.contains(group);
    let extra: Vec<&str> = groups.iter().map(String::as_str).filter(|group| !is_usual(group)).collect();
    let found = NODE_TYPES.iter().find(|(_, username, groups)| row.username == *username && extra == *groups);
    found
        .map(|(kind, ..)| *kind)
        .ok_or_else(|| "no type of node entry has its username and groups".to_owned())
}

/// EKS knows two templates, which are for roles, and wants a colon before them.
fn takes_username(username: &str, principal: &str) -> bool {
    let is_reserved = RESERVED_USERNAMES.iter().any(|reserved| username.starts_with(reserved));
    let Some((before, _)) = username.split_once("{{") else { return !is_reserved };
    let rest = username.replace("{{SessionName}}", "").replace("{{SessionNameRaw}}", "");
    !is_reserved && before.contains(':') && !rest.contains("{{") && principal.contains(":role/")
}
