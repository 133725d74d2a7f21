//! The pod identity associations that an add-on owns. EKS describes only their ARNs with the add-on.

use std::collections::BTreeSet;

use converge_common::{Kind, Result};
use converge_eks::names::RoleArn;
use converge_eks::{Eks, FAN_OUT};
use futures_util::{StreamExt, TryStreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct Association {
    /// One of the add-on's service accounts, such as `aws-node`.
    #[schemars(length(max = 253), extend(
        "pattern" = "^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$",
        "x-expects" = "lower-case letters, digits, - and dots, starting and ending with a letter or a digit"
    ))]
    pub service_account: String,
    /// The role that its pods get. It must trust `pods.eks.amazonaws.com`.
    pub role_arn: RoleArn,
}

/// Any association of the cluster, as a listing shows it.
#[derive(Clone, Debug, Deserialize)]
pub struct Listed {
    pub owner_arn: Option<String>,
    pub namespace: String,
    pub service_account: String,
}

/// Describes those of these associations that still exist.
pub async fn read_associations(
    eks: &Eks,
    cluster: &str,
    arns: &BTreeSet<String>,
) -> Result<BTreeSet<Association>> {
    let describe = |arn: &String| {
        let id = arn.rsplit('/').next().unwrap_or(arn);
        let request = eks.sdk.describe_pod_identity_association().cluster_name(cluster).association_id(id);
        Box::pin(eks.find("DescribePodIdentityAssociation", "association", move || request.clone().send()))
    };
    let found: Vec<Option<Association>> =
        stream::iter(arns).map(describe).buffered(FAN_OUT).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

/// A cluster that does not exist has none.
pub async fn list(eks: &Eks, cluster: &str) -> Result<Vec<Listed>> {
    let request = eks.sdk.list_pod_identity_associations().cluster_name(cluster);
    let send = |token| request.clone().set_next_token(token).send();
    match eks.list("ListPodIdentityAssociations", "associations", send).await {
        Err(error) if error.kind == Kind::NotFound => Ok(Vec::new()),
        listed => listed,
    }
}
