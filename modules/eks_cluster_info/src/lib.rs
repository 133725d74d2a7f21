//! `eks_cluster_info`: describes one EKS cluster, or all of a region's. It only reads.

use std::collections::BTreeSet;

use converge_common::permissions::Permission;
use converge_common::tags::Tags;
use converge_common::{Fields, Module, Result, Run, fields};
use converge_eks::names::ClusterName;
use converge_eks::permissions::DESCRIBE_CLUSTER;
use converge_eks::{Described, Eks, FAN_OUT, Resource};
use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

/// Describe one EKS cluster, or every cluster in the region.
///
/// It changes nothing and waits for nothing. A cluster is listed whatever its status. One that does
/// not exist gives an empty list and a warning, so a playbook can ask before it creates.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"name": "prod"}, {"region": "eu-west-1"}]))]
pub struct Params {
    /// The cluster to describe. Omitted, all are described.
    #[schemars(extend("x-aliases" = ["cluster_name"]))]
    name: Option<ClusterName>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The clusters, sorted by name. Each has all that EKS describes, as eks_cluster returns it.
    clusters: Vec<Cluster>,
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
struct Cluster {
    /// The cluster's name.
    name: String,
    /// The cluster's ARN.
    arn: Option<String>,
    /// `CREATING`, `ACTIVE`, `UPDATING`, `DELETING`, `FAILED` or `PENDING`.
    status: Option<String>,
    /// The Kubernetes version.
    version: Option<String>,
    /// The URL of the Kubernetes API server, once there is one.
    endpoint: Option<String>,
    /// Its `data` is the endpoint's CA certificate: PEM, in base64.
    certificate_authority: Option<Fields>,
    /// The cluster's IAM role.
    role_arn: Option<String>,
    /// The VPC, subnets, security groups and endpoint access.
    resources_vpc_config: Option<Fields>,
    /// The cluster's tags.
    tags: Tags,
    /// When the cluster was created, in ISO 8601.
    created_at: Option<String>,
}

pub struct ClusterInfo;

impl Module for ClusterInfo {
    const NAME: &'static str = "eks_cluster_info";
    const IGNORES: &'static [&'static str] = &["state", "tags", "purge_tags", "wait", "wait_timeout"];
    const PERMISSIONS: &'static [&'static [Permission]] =
        &[DESCRIBE_CLUSTER, &[Permission::read("ListClusters", &["eks:ListClusters"], &["*"])]];
    type Params = Params;
    type Returns = Returns;

    async fn run(Params { name }: Params, run: &Run<'_>) -> Result<Fields> {
        let name: Option<String> = name.map(Into::into);
        run.set_subject(
            name.as_ref()
                .map_or("The region's EKS clusters".to_owned(), |name| format!("EKS cluster {name}")),
        );
        let eks = Eks::new(run.connect().await?)?;

        let send = |token| eks.sdk.list_clusters().set_next_token(token).send();
        let names = match &name {
            Some(name) => vec![name.clone()],
            None => eks.list("ListClusters", "clusters", send).await?,
        };
        // A name can be on two pages if the list changes between them, or be gone by its turn.
        let names = BTreeSet::from_iter(names);
        let describe = |name| Box::pin(eks.describe::<Described<IgnoredAny>>(name, &Resource::Cluster));
        let found: Vec<_> = stream::iter(names.iter().map(String::as_str))
            .map(describe)
            .buffered(FAN_OUT)
            .try_collect()
            .await?;
        let clusters: Vec<Fields> = found.iter().flatten().map(Described::report).collect();
        if let Some(name) = name.filter(|_| clusters.is_empty()) {
            run.warn(format!("cluster {name} does not exist"));
        }
        Ok(fields::of(json!({"clusters": clusters})))
    }
}
