//! The `aws-auth` ConfigMap: the rows that EKS writes, and whom its rows let in.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::api::Api;
use super::{items, members, text};
use crate::eks::{self, Cluster, Kind};
use crate::sts::{Caller, arn_part};

pub(super) const PATH: &str = "/api/v1/namespaces/kube-system/configmaps/aws-auth";

/// Replaces the ConfigMap's data, making it if need be.
pub(super) fn write(api: &mut dyn Api, data: &Value) {
    let map = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "aws-auth", "namespace": "kube-system"}, "data": data,
    });
    if api.call("PUT", PATH, &map).0 == 404 {
        api.call("POST", "/api/v1/namespaces/kube-system/configmaps", &map);
    }
}

fn rows(data: &Value, member: &str) -> Vec<Value> {
    serde_saphyr::from_str::<Value>(text(&data[member])).map(|rows| items(&rows).to_vec()).unwrap_or_default()
}

/// A row names a role without its path (user guide, "Grant IAM users access to Kubernetes with a ConfigMap").
fn without_path(principal: &str) -> String {
    if !arn_part(principal, 5).starts_with("role/") {
        return principal.into();
    }
    let name = eks::arn_segments(principal);
    let name = name.rsplit('/').next().unwrap_or("");
    format!("arn:{}:iam::{}:role/{name}", arn_part(principal, 1), arn_part(principal, 4))
}

/// The username and groups that the ConfigMap gives a caller. Keys and ARNs match in any case, and the last
/// duplicate wins (aws-iam-authenticator, `pkg/mapper/configmap/configmap.go`).
pub(super) fn identify(data: &Value, caller: &Caller) -> Option<(String, Vec<String>)> {
    let arn = without_path(&caller.principal);
    let (list, member) =
        if arn.contains(":role/") { ("mapRoles", "rolearn") } else { ("mapUsers", "userarn") };
    let in_lower_case =
        |row: Value| members(&row).map(|(key, value)| (key.to_lowercase(), value.clone())).collect();
    let all: Vec<Value> = rows(data, list).into_iter().map(in_lower_case).collect();
    let Some(row) = all.into_iter().rfind(|row| text(&row[member]).eq_ignore_ascii_case(&arn)) else {
        let is_listed =
            rows(data, "mapAccounts").iter().any(|it| it.to_string().trim_matches('"') == caller.account);
        return is_listed.then_some((arn, vec![]));
    };
    Some((text(&row["username"]).into(), items(&row["groups"]).iter().map(|it| text(it).into()).collect()))
}

/// The rows that EKS has added for the roles of node groups and Fargate profiles, by role. It takes one out with
/// the last user of its role (user guide, "Delete a managed node group from your cluster").
#[derive(Default)]
pub(super) struct OwnRows(BTreeMap<String, Value>);

impl OwnRows {
    pub fn sync(&mut self, cluster: &Cluster, api: &mut dyn Api) {
        if cluster.doc["accessConfig"]["authenticationMode"] == "API" {
            return;
        }
        let mut wanted = BTreeMap::new();
        let mut add = |role: &Value, username: &str, extra: Option<&str>| {
            let groups: Vec<_> = ["system:bootstrappers", "system:nodes"].into_iter().chain(extra).collect();
            let arn = without_path(text(role));
            wanted.insert(arn.clone(), json!({"groups": groups, "rolearn": arn, "username": username}));
        };
        for (_, group) in cluster.all(Kind::Nodegroup) {
            let extra = text(&group["amiType"]).starts_with("WINDOWS").then_some("eks:kube-proxy-windows");
            add(&group["nodeRole"], "system:node:{{EC2PrivateDNSName}}", extra);
        }
        for (_, profile) in cluster.all(Kind::Profile) {
            add(&profile["podExecutionRoleArn"], "system:node:{{SessionName}}", Some("system:node-proxier"));
        }
        if wanted == self.0 {
            return;
        }
        let mut data = api.find(PATH).map(|mut map| map["data"].take()).unwrap_or_default();
        let mut all = rows(&data, "mapRoles");
        all.retain(|row| {
            wanted.contains_key(text(&row["rolearn"])) || !self.0.contains_key(text(&row["rolearn"]))
        });
        for (arn, row) in &wanted {
            if !self.0.contains_key(arn) && all.iter().all(|other| other["rolearn"] != *arn) {
                all.push(row.clone());
            }
        }
        data["mapRoles"] = serde_saphyr::to_string(&all).unwrap_or_default().into();
        write(api, &data);
        self.0 = wanted;
    }
}
