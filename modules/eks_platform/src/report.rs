//! The fields that are returned.

use converge_common::text::show;
use converge_common::{Fields, Module, Report, Result, Results, fields};
use converge_eks::{Eks, Resource};
use eks_iam_role::Purpose;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::document::{Document, List};

type ResultOf<M> = <M as Module>::Returns;

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The cluster, as eks_cluster returns it.
    cluster: Option<ResultOf<eks_cluster::EksCluster>>,
    /// The listed node groups, in the document's order, as eks_nodegroup returns them.
    nodegroups: Option<Vec<Fields>>,
    /// The listed Fargate profiles, as fargate_profile returns them.
    fargate_profiles: Option<Vec<Fields>>,
    /// The listed add-ons and then the supplied ones, as eks_addon returns them.
    addons: Option<Vec<Fields>>,
    /// The listed access entries, as eks_access_entry returns them.
    access_entries: Option<Vec<Fields>>,
    /// The listed service accounts, each with its role.
    service_accounts: Option<Vec<ServiceAccount>>,
    /// The listed associations, as eks_pod_identity_association returns them.
    pod_identity_associations: Option<Vec<Fields>>,
    /// The listed capabilities, as eks_capability returns them.
    capabilities: Option<Vec<Fields>>,
    /// The listed identity providers, as eks_identity_provider returns them.
    identity_providers: Option<Vec<Fields>>,
    /// What eks_karpenter returns, if the document has that section.
    karpenter: Option<Fields>,
    /// What s3_state_bucket returns, if the document has that section.
    state_bucket: Option<Fields>,
    /// What eks_kubeconfig returns, if the document has that section.
    kubeconfig: Option<Fields>,
    /// What eks_upgrade returns, if the run upgraded the cluster.
    upgrade: Option<Fields>,
    /// For each list that is given: what the cluster has beyond it, and what the platform made for an item that is
    /// no longer listed, by paths such as `nodegroups/old`. Any of it makes `converged` false. After `prune` it is empty.
    unlisted: Option<Vec<String>>,
    /// With `state: absent`: what stays.
    kept: Option<Kept>,
}

#[derive(Serialize, JsonSchema)]
pub struct ServiceAccount {
    /// Its namespace.
    namespace: String,
    /// Its name.
    name: String,
    /// `pod_identity` or `irsa`.
    identity: String,
    /// The ARN of its role, which is known before the role is made.
    role_arn: String,
}

impl ServiceAccount {
    pub fn new(id: &str, identity: Purpose, role_arn: String) -> Self {
        let (namespace, name) = id.split_once('/').unwrap_or_default();
        Self { namespace: namespace.to_owned(), name: name.to_owned(), identity: show(identity), role_arn }
    }
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Kept {
    /// The name of the document's state bucket.
    pub state_bucket: Option<String>,
    /// The name of the log group that holds the control plane's logs, if any were ever on.
    pub log_group: String,
    /// The cluster's volumes, as eks_cluster's `volumes_left`. Null if Kubernetes was not asked.
    pub volumes: Value,
    /// The URLs of the cluster's OIDC providers that the platform did not make.
    pub oidc_providers: Vec<String>,
    /// Whether what eks_karpenter set up as a task of its own stays.
    pub karpenter: bool,
}

/// `supplied` are the names of the supplied add-ons, and `last_of_cluster` the last part that reports the cluster.
pub fn gather(document: &Document, results: &Results, supplied: &[String], last_of_cluster: &str) -> Report {
    let mut report = Report::default();
    let cluster = results.take(last_of_cluster, "cluster", &mut report);
    report.fields.insert("cluster".to_owned(), json!(cluster));
    for list in List::ALL.into_iter().filter(|list| *list != List::ServiceAccounts) {
        let ids =
            document.items(list).map(|item| &item.id).chain(supplied.iter().filter(|_| list == List::Addons));
        let each = |(index, id): (usize, &String)| {
            results.take(&list.path(id), &format!("{}[{index}]", list.key()), &mut report).unwrap_or_default()
        };
        let all: Vec<Fields> = ids.enumerate().map(each).collect();
        report.fields.insert(list.key().to_owned(), json!(all));
    }
    for section in ["karpenter", "state_bucket", "kubeconfig", "upgrade"] {
        if let Some(fields) = results.take(section, section, &mut report).filter(|fields| !fields.is_empty())
        {
            report.fields.insert(section.to_owned(), fields.into());
        }
    }
    report
}

/// The parts that ran before an upgrade have reported the versions of that time.
pub async fn refresh_versions(eks: &Eks, cluster: &str, fields: &mut Fields) -> Result<()> {
    const MOVED: [&str; 6] =
        ["version", "platform_version", "release_version", "addon_version", "status", "modified_at"];
    let mut stale: Vec<(Resource, &mut Value)> = Vec::new();
    for (key, value) in fields.iter_mut() {
        let (name, resource): (_, fn(String) -> Resource) = match key.as_str() {
            "nodegroups" => ("nodegroup_name", Resource::Nodegroup),
            "addons" => ("addon_name", Resource::Addon),
            "cluster" => {
                stale.push((Resource::Cluster, value));
                continue;
            }
            _ => continue,
        };
        stale.extend(value.as_array_mut().into_iter().flatten().map(|it| (resource(show(&it[name])), it)));
    }
    let resources: Vec<Resource> = stale.iter().map(|(resource, _)| resource.clone()).collect();
    for (resource, now) in eks.describe_all::<Value>(cluster, resources).await? {
        let Some((_, reported)) = stale.iter_mut().find(|(it, _)| *it == resource) else { continue };
        for (name, value) in fields::of(now).into_iter().filter(|(name, _)| MOVED.contains(&name.as_str())) {
            reported[name] = value;
        }
    }
    Ok(())
}
