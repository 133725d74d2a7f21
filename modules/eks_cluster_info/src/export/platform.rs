//! The export as one document for eks_platform, made of the same arguments as the tasks.

use converge_common::Fields;
use converge_eks::{Cluster, Resource};
use serde_json::Value;

use crate::contents::Contents;

/// The cluster's arguments that stand at the top of a document. Its `tags` do not, since every part would get them.
const AT_THE_TOP: [&str; 3] = ["name", "version", "subnets"];

/// The lists of a document. Each is given even when empty, so that an addition shows as `unlisted`.
const LISTS: [&str; 5] =
    ["nodegroups", "fargate_profiles", "addons", "access_entries", "pod_identity_associations"];

/// Puts a task's arguments under the key `section`. The cluster's come first.
pub fn add(document: &mut Fields, section: &str, mut arguments: Fields) {
    arguments.shift_remove("cluster_name");
    arguments.shift_remove("wait");
    if section == "cluster" {
        document.extend(AT_THE_TOP.iter().filter_map(|name| arguments.shift_remove_entry(*name)));
        // Stated as false, it would let an old export lift, and destroy past, protection that was turned on since.
        arguments.retain(|name, value| name != "deletion_protection" || *value != false);
        let has_entries = arguments.get("authentication_mode").is_some_and(|mode| mode != "CONFIG_MAP");
        document.insert(section.to_owned(), arguments.into());
        let lists = LISTS.iter().filter(|list| has_entries || **list != "access_entries");
        document.extend(lists.map(|list| ((*list).to_owned(), Value::Array(Vec::new()))));
    } else if section == "karpenter" {
        document.insert(section.to_owned(), arguments.into());
    } else if let Value::Array(items) = document.entry(section).or_insert(Value::Array(Vec::new())) {
        items.push(arguments.into());
    }
}

/// eks_platform supplies these add-ons to a cluster that it has made, unless the document says that others look after them.
pub fn decline_missing_addons(document: &mut Fields, cluster: &Cluster, contents: &Contents) {
    if !cluster.tags.contains_key("converge:platform") || cluster.compute_config.enabled {
        return;
    }
    let agent = (!contents.associations.is_empty()).then_some("eks-pod-identity-agent");
    let supplied = ["vpc-cni", "kube-proxy", "coredns"].into_iter().chain(agent);
    let missing: Vec<_> = supplied
        .map(|name| Resource::Addon(name.to_owned()))
        .filter(|addon| contents.addons.iter().all(|(there, _)| there != addon))
        .map(|addon| addon.path())
        .collect();
    if !missing.is_empty() {
        document.insert("unmanaged".to_owned(), missing.into());
    }
}
