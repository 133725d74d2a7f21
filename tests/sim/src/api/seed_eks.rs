//! Seeding and inspecting EKS in process: the same strict handlers, with no log, faults or latency.

use http::HeaderMap;
use serde_json::{Value, json};

use super::Sim;
use crate::eks::{self, Cluster, Kind};
use crate::network::{ACCOUNT, CLUSTER_ROLE, NODE_ROLE, POD_ROLE, SUBNETS, partition};
use crate::state::State;
use crate::wire::{Refusal, Service, encode};

/// Lays `extra` over `base`, object by object. A null removes the member.
pub(super) fn overlay(mut base: Value, extra: Value) -> Value {
    match (&mut base, extra) {
        (_, Value::Null) => {}
        (Value::Object(members), Value::Object(extra)) => {
            for (name, value) in extra {
                let old = members.remove(&name).unwrap_or_default();
                if !value.is_null() {
                    members.insert(name, overlay(old, value));
                }
            }
        }
        (_, extra) => return extra,
    }
    base
}

/// Any EKS call.
impl Sim {
    /// Makes a call as AWS's REST API spells it. An operation that it starts takes its usual time.
    /// Put ARNs in the path through [`encode`]; give `json!(null)` for no body.
    pub fn try_eks(&self, method: &str, uri: &str, body: Value) -> Result<Value, Refusal> {
        self.call_eks(&mut self.state(), method, uri, body)
    }

    /// [`Sim::try_eks`] for a call that must succeed.
    #[track_caller]
    pub fn eks(&self, method: &str, uri: &str, body: Value) -> Value {
        accepted(method, uri, self.try_eks(method, uri, body))
    }

    /// [`Sim::eks`], ending at once whatever the call starts, and nothing else.
    #[track_caller]
    pub fn eks_now(&self, method: &str, uri: &str, body: Value) -> Value {
        let mut state = self.state();
        let earlier: Vec<_> =
            state.jobs.iter().map(|job| (job.op, job.cluster.clone(), job.name.clone())).collect();
        let result = self.call_eks(&mut state, method, uri, body);
        let finished = state.finished.len();
        state.finish_all(|job| !earlier.contains(&(job.op, job.cluster.clone(), job.name.clone())));
        state.finished.truncate(finished);
        state.eks.history.clear();
        accepted(method, uri, result)
    }

    fn call_eks(&self, state: &mut State, method: &str, uri: &str, body: Value) -> Result<Value, Refusal> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let reply =
            state.handle(&self.request(Service::Eks, method, uri, HeaderMap::new(), body.into()), false)?;
        Ok(serde_json::from_slice(&reply.body).unwrap_or_default())
    }
}

#[track_caller]
fn accepted(method: &str, uri: &str, result: Result<Value, Refusal>) -> Value {
    match result {
        Ok(value) => value,
        Err(refusal) => panic!("the simulator refused {method} {uri}: {refusal}"),
    }
}

/// Shortcuts. Each returns the resource as Describe gives it. `extra` is laid over the body of the create
/// call, in AWS's spelling: `json!({"version": "1.33"})`, or `json!({})`.
impl Sim {
    /// An `ACTIVE` cluster with a ready endpoint: [`CLUSTER_ROLE`], [`SUBNETS`], the default version,
    /// `API_AND_CONFIG_MAP`, and the caller as its admin.
    #[track_caller]
    pub fn active_cluster(&self, name: &str) -> Value {
        self.active_cluster_with(name, json!({}))
    }

    #[track_caller]
    pub fn active_cluster_with(&self, name: &str, extra: Value) -> Value {
        self.eks_now("POST", "/clusters", self.cluster_request(name, extra));
        self.cluster(name).unwrap_or_default()
    }

    /// The body that [`Sim::active_cluster_with`] sends. Post it with [`Sim::eks`] for a `CREATING` cluster.
    pub fn cluster_request(&self, name: &str, extra: Value) -> Value {
        let body = json!({
            "name": name,
            "roleArn": self.local(CLUSTER_ROLE),
            "resourcesVpcConfig": {"subnetIds": SUBNETS},
            "accessConfig": {"authenticationMode": "API_AND_CONFIG_MAP"},
        });
        overlay(body, extra)
    }

    /// An `ACTIVE` profile: [`POD_ROLE`], the cluster's subnets, and one selector for the namespace `name`.
    #[track_caller]
    pub fn active_fargate_profile(&self, cluster: &str, name: &str, extra: Value) -> Value {
        let body = self.fargate_profile_request(name, extra);
        self.eks_now("POST", &format!("/clusters/{cluster}/fargate-profiles"), body);
        self.fargate_profile(cluster, name).unwrap_or_default()
    }

    /// The body that [`Sim::active_fargate_profile`] sends.
    pub fn fargate_profile_request(&self, name: &str, extra: Value) -> Value {
        let role = self.local(POD_ROLE);
        overlay(
            json!({"fargateProfileName": name, "podExecutionRoleArn": role, "selectors": [{"namespace": name}]}),
            extra,
        )
    }

    /// An `ACTIVE` node group: [`NODE_ROLE`], [`SUBNETS`] and EKS's defaults.
    #[track_caller]
    pub fn active_nodegroup(&self, cluster: &str, name: &str, extra: Value) -> Value {
        let body = json!({"nodegroupName": name, "nodeRole": self.local(NODE_ROLE), "subnets": SUBNETS});
        self.eks_now("POST", &format!("/clusters/{cluster}/node-groups"), overlay(body, extra));
        self.nodegroup(cluster, name).unwrap_or_default()
    }

    /// An installed add-on. One that runs a deployment is `DEGRADED` while the cluster has no nodes.
    #[track_caller]
    pub fn active_addon(&self, cluster: &str, name: &str, extra: Value) -> Value {
        self.eks_now(
            "POST",
            &format!("/clusters/{cluster}/addons"),
            overlay(json!({"addonName": name}), extra),
        );
        self.addon(cluster, name).unwrap_or_default()
    }

    /// An `ACTIVE` capability, which blocks the cluster's delete.
    #[track_caller]
    pub fn active_capability(&self, cluster: &str, name: &str) -> Value {
        let role = self.local(POD_ROLE);
        let body = json!({"capabilityName": name, "type": "ACK", "roleArn": role, "deletePropagationPolicy": "RETAIN"});
        self.eks_now("POST", &format!("/clusters/{cluster}/capabilities"), body);
        self.child(cluster, Kind::Capability, name).unwrap_or_default()
    }

    /// An access entry with cluster-wide policies, by name: `&["AmazonEKSViewPolicy"]`.
    #[track_caller]
    pub fn add_access_entry(&self, cluster: &str, principal: &str, policies: &[&str], extra: Value) -> Value {
        let entries = format!("/clusters/{cluster}/access-entries");
        self.eks_now("POST", &entries, overlay(json!({"principalArn": principal}), extra));
        for policy in policies {
            let arn = eks::policy_arn(partition(&self.region), policy);
            let body = json!({"policyArn": arn, "accessScope": {"type": "cluster"}});
            self.eks_now("POST", &format!("{entries}/{}/access-policies", encode(principal)), body);
        }
        self.access_entry(cluster, principal).unwrap_or_default()
    }

    /// One of the ARNs in [`network`](crate::network), in this region's partition.
    pub fn local(&self, arn: &str) -> String {
        arn.replacen("aws", partition(&self.region), 1)
    }
}

/// Looking at one resource, as Describe gives it.
impl Sim {
    pub fn cluster(&self, name: &str) -> Option<Value> {
        Some(self.try_eks("GET", &format!("/clusters/{}", encode(name)), Value::Null).ok()?["cluster"].take())
    }

    pub fn fargate_profile(&self, cluster: &str, name: &str) -> Option<Value> {
        self.child(cluster, Kind::Profile, name)
    }

    pub fn nodegroup(&self, cluster: &str, name: &str) -> Option<Value> {
        self.child(cluster, Kind::Nodegroup, name)
    }

    pub fn addon(&self, cluster: &str, name: &str) -> Option<Value> {
        self.child(cluster, Kind::Addon, name)
    }

    pub fn access_entry(&self, cluster: &str, principal: &str) -> Option<Value> {
        self.child(cluster, Kind::Entry, principal)
    }

    /// The principals of all the cluster's access entries, sorted.
    #[track_caller]
    pub fn access_entries(&self, cluster: &str) -> Vec<String> {
        self.inspect(cluster, |cluster| cluster.all(Kind::Entry).map(|(name, _)| name.clone()).collect())
    }

    /// An entry's `associatedAccessPolicies`, sorted by ARN; none if there is no such entry.
    #[track_caller]
    pub fn access_policies(&self, cluster: &str, principal: &str) -> Vec<Value> {
        self.inspect(cluster, |cluster| {
            cluster.find(Kind::Entry, principal).map(eks::policies).unwrap_or_default()
        })
    }

    /// All the cluster's pod identity associations.
    #[track_caller]
    pub fn pod_identity_associations(&self, cluster: &str) -> Vec<Value> {
        self.inspect(cluster, |cluster| {
            cluster.all(Kind::Association).map(|(_, doc)| eks::public(doc)).collect()
        })
    }

    /// The updates of a cluster and its children, oldest first.
    #[track_caller]
    pub fn updates(&self, cluster: &str) -> Vec<Value> {
        self.inspect(cluster, |cluster| cluster.updates.iter().map(eks::public).collect())
    }

    fn child(&self, cluster: &str, kind: Kind, name: &str) -> Option<Value> {
        let uri = format!("/clusters/{}/{}/{}", encode(cluster), kind.path(), encode(name));
        Some(self.try_eks("GET", &uri, Value::Null).ok()?[kind.member()].take())
    }

    #[track_caller]
    pub(crate) fn cluster_arn(&self, name: &str) -> String {
        let Some(cluster) = self.cluster(name) else { panic!("the simulator has no cluster {name}") };
        cluster["arn"].as_str().unwrap_or("").into()
    }

    #[track_caller]
    fn inspect<T>(&self, cluster: &str, look: impl FnOnce(&Cluster) -> T) -> T {
        let arn = self.cluster_arn(cluster);
        look(&self.state().eks.clusters[&arn])
    }
}

/// What only AWS can do.
impl Sim {
    /// Edits the stored description of any EKS resource, by its ARN, with no check: a status such as
    /// `DEGRADED`, `health`, an autoscaler's `desiredSize`, an association's `ownerArn`.
    #[track_caller]
    pub fn edit(&self, arn: &str, change: impl FnOnce(&mut Value)) {
        let mut state = self.state();
        let Some(doc) = state.eks.by_arn(arn) else { panic!("the simulator has no resource {arn}") };
        change(doc);
    }

    /// A cluster that runs elsewhere and is registered with EKS Connector. It is described with no role, version or
    /// network (aws-cli, `examples/eks/register-cluster.rst`).
    pub fn connected_cluster(&self, name: &str) {
        let arn = format!("arn:{}:eks:{}:{ACCOUNT}:cluster/{name}", partition(&self.region), self.region);
        let mut state = self.state();
        let doc = json!({
            "name": name, "arn": arn, "createdAt": state.creation_time(), "status": "ACTIVE", "tags": {},
            "connectorConfig": {"provider": "OTHER", "roleArn": self.local(POD_ROLE)},
        });
        state.eks.clusters.insert(arn, Cluster::new(doc).into());
    }

    /// Tags an EKS resource with no check, as CloudFormation does with its `aws:` tags.
    #[track_caller]
    pub fn add_system_tag(&self, arn: &str, key: &str, value: &str) {
        self.edit(arn, |doc| doc["tags"][key] = value.into());
    }

    /// Starts an update of EKS's own, which blocks others but leaves the status `ACTIVE`, and returns its id.
    /// It is an [`Op::ClusterUpdate`](crate::Op::ClusterUpdate), so hold that first to keep it running.
    #[track_caller]
    pub fn start_own_update(&self, cluster: &str) -> String {
        let arn = self.cluster_arn(cluster);
        eks::start_own_update(&mut self.state(), &arn, cluster)
    }
}
