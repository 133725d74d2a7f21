//! `eks_cluster_info`: describes one EKS cluster, or all of a region's. It only reads.

use std::collections::BTreeSet;
use std::convert::Infallible;

use converge_common::tags::Tags;
use converge_common::{Applied, Attempt, Common, Fields, Module, Plan, Progress, Result, aws, fields};
use converge_eks::names::ClusterName;
use converge_eks::{Eks, FAN_OUT};
use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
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

pub struct ClusterInfo {
    eks: Eks,
}

impl Module for ClusterInfo {
    const NAME: &'static str = "eks_cluster_info";
    const IGNORES: &'static [&'static str] = &["state", "tags", "purge_tags", "wait", "wait_timeout"];
    type Params = Params;
    type Returns = Returns;
    type Want = Option<String>;
    type Observed = Vec<Fields>;
    type Write = Infallible;
    type Pending = Infallible;

    fn want(params: Params, _: &Common) -> Result<Option<String>> {
        Ok(params.name.map(Into::into))
    }

    fn subject(name: &Option<String>) -> String {
        match name {
            Some(name) => format!("EKS cluster {name}"),
            None => "The region's EKS clusters".to_owned(),
        }
    }

    async fn connect(_: &Option<String>, settings: &aws::Settings) -> Result<Self> {
        Ok(Self { eks: Eks::connect(settings).await? })
    }

    async fn observe(&mut self, name: &Option<String>) -> Result<Vec<Fields>> {
        let eks = &self.eks;
        let send = |token| eks.sdk.list_clusters().set_next_token(token).send();
        let names = match name {
            Some(name) => vec![name.clone()],
            None => eks.list("ListClusters", "clusters", send).await?,
        };
        // A name can be on two pages if the list changes between them, or be gone by its turn.
        let names = BTreeSet::from_iter(names);
        let lookups = stream::iter(&names).map(|name| eks.find_cluster(name));
        let found: Vec<_> = lookups.buffered(FAN_OUT).try_collect().await?;
        Ok(found.into_iter().flatten().map(|cluster| cluster.report()).collect())
    }

    fn plan(name: &Option<String>, clusters: &Vec<Fields>) -> Result<Plan<Infallible, Infallible>> {
        let mut plan = Plan::default();
        if let Some(name) = name.as_ref().filter(|_| clusters.is_empty()) {
            plan.warn(format!("cluster {name} does not exist"));
        }
        Ok(plan)
    }

    async fn apply(
        &mut self,
        _: &Option<String>,
        write: &Infallible,
        _: &Attempt<'_>,
    ) -> Result<Applied<Infallible>> {
        match *write {}
    }

    async fn poll(&mut self, _: &Option<String>, pending: &Infallible) -> Result<Progress> {
        match *pending {}
    }

    fn report(&self, _: &Option<String>, clusters: &Vec<Fields>) -> Fields {
        fields::of(json!({"clusters": clusters}))
    }
}
