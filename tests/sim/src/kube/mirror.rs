//! Keeps what EKS puts inside a cluster in step with its API: nodes, rows of `aws-auth` and Auto Mode's pools.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use super::api::Api;
use super::aws_auth::OwnRows;
use super::route::{collection_of, path_of};
use super::{items, members, nodes, objects, text};
use crate::eks::{Cluster, Kind};

const NODES: &str = "/api/v1/nodes";

/// A node as it was last written, and the roll or the group that launched it.
struct Launched {
    node: Value,
    launch: String,
}

#[derive(Default)]
pub(super) struct Mirror {
    /// Whether nodes join while their group is being created or rolled, and not all at once when that ends.
    joins_early: bool,
    seen: Option<Arc<Cluster>>,
    serials: HashMap<(String, usize), usize>,
    nodes: BTreeMap<String, Launched>,
    rows: OwnRows,
    pools: Vec<Value>,
}

/// A group's rolls with this status, oldest first.
pub(super) fn rolls<'a>(cluster: &'a Cluster, group: &str, status: &str) -> Vec<&'a Value> {
    let owner = format!("{}/{group}", Kind::Nodegroup.path());
    let is_it =
        |it: &&Value| it["_owner"] == owner && it["type"] == "VersionUpdate" && it["status"] == status;
    cluster.updates.iter().filter(is_it).collect()
}

impl Mirror {
    pub fn joining_early() -> Self {
        Mirror { joins_early: true, ..Mirror::default() }
    }

    pub fn sync(&mut self, cluster: &Arc<Cluster>, api: &mut dyn Api) {
        if self.seen.as_ref().is_some_and(|seen| Arc::ptr_eq(seen, cluster)) {
            return;
        }
        self.seen = Some(cluster.clone());
        self.rows.sync(cluster, api);
        self.sync_nodes(cluster, api);
        self.sync_pools(&cluster.doc["computeConfig"], api);
    }

    /// The nodes of a group that this roll did not launch.
    pub fn older_than(&self, group: &str, roll: &str) -> Vec<String> {
        let is_old =
            |it: &Launched| it.node["metadata"]["labels"][nodes::GROUP_LABEL] == group && it.launch != roll;
        self.nodes.iter().filter(|(_, it)| is_old(it)).map(|(name, _)| name.clone()).collect()
    }

    /// Lets a node that was ended from outside be launched again, if its group still wants it.
    pub fn forget(&mut self, node: &str) {
        self.nodes.remove(node);
    }

    fn wanted(&mut self, cluster: &Cluster) -> BTreeMap<String, Launched> {
        let mut wanted = BTreeMap::new();
        for (name, group) in cluster.all(Kind::Nodegroup) {
            // A delete ends the nodes together, whatever the budgets say (aws/containers-roadmap #1636).
            match text(&group["status"]) {
                "ACTIVE" | "UPDATING" | "DEGRADED" => {}
                "CREATING" if self.joins_early => {}
                _ => continue,
            }
            let last =
                rolls(cluster, name, "Successful").pop().map_or(&group["nodegroupArn"], |it| &it["id"]);
            let mut launches = vec![(text(last), text(&group["version"]))];
            if self.joins_early {
                launches.extend(rolls(cluster, name, "InProgress").into_iter().map(|roll| {
                    let version = items(&roll["params"]).iter().find(|param| param["type"] == "Version");
                    (text(&roll["id"]), text(version.map_or(&group["version"], |param| &param["value"])))
                }));
            }
            for (launch, version) in launches {
                for index in 0..group["scalingConfig"]["desiredSize"].as_u64().unwrap_or(0) as usize {
                    let next = self.serials.len();
                    let name = nodes::name(*self.serials.entry((launch.into(), index)).or_insert(next));
                    let node = nodes::of_group(&name, group, index, version);
                    wanted.insert(name, Launched { node, launch: launch.into() });
                }
            }
        }
        wanted
    }

    fn sync_nodes(&mut self, cluster: &Cluster, api: &mut dyn Api) {
        let wanted = self.wanted(cluster);
        for (name, Launched { node, .. }) in &wanted {
            match self.nodes.get(name) {
                None => drop(api.call("POST", NODES, node)),
                Some(old) if old.node != *node => update(api, &old.node, node),
                Some(_) => {}
            }
        }
        let ended: Vec<_> = self.nodes.keys().filter(|name| !wanted.contains_key(*name)).collect();
        // All go before any pod does, so that no replacement lands on one of them.
        ended.iter().for_each(|name| drop(api.call("DELETE", &format!("{NODES}/{name}"), &Value::Null)));
        for name in ended {
            for pod in api.list(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{name}")) {
                api.kill(&pod);
            }
        }
        self.nodes = wanted;
    }

    /// Auto Mode has Karpenter's kind of pool, with a node class of its own (user guide, "Create a Node Pool for EKS
    /// Auto Mode").
    fn sync_pools(&mut self, compute: &Value, api: &mut dyn Api) {
        if compute["enabled"] == true {
            let definition = objects::definition("karpenter.sh/v1", "NodePool", false);
            api.call("POST", &collection_of(&definition), &definition);
        }
        let names = items(&compute["nodePools"]).iter().filter(|_| compute["enabled"] == true);
        let wanted: Vec<_> = names.map(|name| objects::node_pool(text(name), "eks.amazonaws.com")).collect();
        for pool in wanted.iter().filter(|pool| !self.pools.contains(pool)) {
            api.call("POST", &collection_of(pool), pool);
        }
        for pool in self.pools.iter().filter(|pool| !wanted.contains(pool)) {
            api.call("DELETE", &path_of(pool), &Value::Null);
        }
        self.pools = wanted;
    }
}

/// A change of a group's labels or taints reaches its running nodes. What others put on them stays.
fn update(api: &mut dyn Api, old: &Value, new: &Value) {
    let path = path_of(new);
    let Some(present) = api.find(&path) else { return };
    let mut labels = new["metadata"]["labels"].clone();
    for (key, _) in members(&old["metadata"]["labels"]) {
        labels[key] = new["metadata"]["labels"][key].clone();
    }
    let [present, old_taints, new_taints] = [&present, old, new].map(|node| items(&node["spec"]["taints"]));
    let taints: Vec<_> = present.iter().filter(|it| !old_taints.contains(it)).chain(new_taints).collect();
    api.call("PATCH", &path, &json!({"metadata": {"labels": labels}, "spec": {"taints": taints}}));
    if old["status"] != new["status"] {
        api.call("PATCH", &format!("{path}/status"), &json!({"status": new["status"]}));
    }
}
