//! What shows in AWS that Karpenter runs nodes, or is set up to, and with which role.

use converge_common::aws::{Query, Service, Xml};
use converge_common::{Error, Kind, Result};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::access::{self, Availability};
use crate::uses::{Use, Via};
use crate::{Eks, FAN_OUT, ec2};

/// Marks all that eks_karpenter makes. Its value is the cluster's ARN.
pub const KARPENTER_TAG: &str = "converge:karpenter";
/// Each instance that Karpenter launches has one of these.
pub const KARPENTER_TAGS: [&str; 2] = ["karpenter.sh/nodepool", "karpenter.sh/provisioner-name"];

pub struct Instance {
    pub id: String,
    /// The ARN of its instance profile.
    pub profile: Option<String>,
    pub is_shutting_down: bool,
}

impl Eks {
    /// The instances that Karpenter has launched for the cluster, and that have not ended. Auto Mode's have
    /// the same tags, and are left out.
    pub async fn karpenter_instances(&self, cluster: &str) -> Result<Vec<Instance>> {
        let key = format!("kubernetes.io/cluster/{cluster}");
        let query = ec2::call("DescribeInstances").param("MaxResults", 50).filter("tag-key", [&key]);
        let is_karpenters = |item: &&Xml| {
            let has = |key: &str| item.items("tagSet").any(|tag| tag.text("key") == Some(key));
            has(&key)
                && KARPENTER_TAGS.into_iter().any(has)
                && item.text("operator/managed") != Some("true")
                && item.text("instanceState/name") != Some("terminated")
        };
        let read = |item: &Xml| {
            Ok(Instance {
                id: item.required("instanceId")?.to_owned(),
                profile: item.text("iamInstanceProfile/arn").map(str::to_owned),
                is_shutting_down: item.text("instanceState/name") == Some("shutting-down"),
            })
        };
        let pick = |page: Xml| {
            let all = page.items("reservationSet").flat_map(|reservation| reservation.items("instancesSet"));
            all.filter(is_karpenters).map(read).collect()
        };
        self.aws.list(&query, pick).await
    }

    /// The Karpenters of the region that have borrowed this role for their nodes, as their access entries show.
    /// `maker` is the role's own [`KARPENTER_TAG`].
    pub async fn borrowers_of(&self, role: &str, maker: Option<&String>) -> Result<Vec<Use>> {
        let lookups = stream::iter(self.cluster_names().await?).map(async |name| {
            let cluster = match Box::pin(self.find_parent(&name)).await {
                // A connected cluster has no entries.
                Err(error) if error.kind == Kind::Refused => None,
                found => found?,
            };
            if cluster.is_none_or(|it| Some(&it.arn) == maker || Availability::of(&it) != Availability::Now) {
                return Ok::<_, Error>(None);
            }
            let found = Box::pin(self.find_access_entry(&name, role, false)).await?;
            Ok(found.filter(|it| it.entry.tags.contains_key(KARPENTER_TAG)).map(|_| Use {
                used: role.to_owned(),
                via: Via::Karpenter,
                user: format!("Karpenter's access entry in cluster {name}"),
                cluster: name,
                path: access::path(role),
                ends_with: None,
            }))
        });
        let found: Vec<Option<Use>> = lookups.buffered(FAN_OUT).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// The live instances that Karpenter has launched for the cluster with this role. One whose instance
    /// profile EC2 does not show counts if the role is known to be Karpenter's.
    pub async fn karpenter_nodes(&self, cluster: &str, role: &str, is_karpenters: bool) -> Result<Vec<Use>> {
        let mut nodes = self.karpenter_instances(cluster).await?;
        nodes.retain(|node| !node.is_shutting_down);
        let profiles = match nodes.iter().any(|node| node.profile.is_some()) {
            true => Box::pin(self.instance_profiles_of(role)).await?,
            false => Vec::new(),
        };
        nodes.retain(|node| node.profile.as_ref().map_or(is_karpenters, |it| profiles.contains(it)));
        let as_use = |Instance { id, .. }| Use {
            used: role.to_owned(),
            via: Via::Karpenter,
            cluster: cluster.to_owned(),
            user: format!("Karpenter's instance {id}"),
            path: format!("instances/{id}"),
            ends_with: None,
        };
        Ok(nodes.into_iter().map(as_use).collect())
    }

    /// Their ARNs. A role that is gone has none.
    async fn instance_profiles_of(&self, role: &str) -> Result<Vec<String>> {
        let name = role.rsplit('/').next().unwrap_or_default();
        let query = Query::new(Service::IAM, "ListInstanceProfilesForRole").param("RoleName", name);
        let pick = |page: Xml| {
            page.items("InstanceProfiles").map(|it| it.required("Arn").map(str::to_owned)).collect()
        };
        match self.aws.list(&query, pick).await {
            Err(error) if error.is("NoSuchEntity") => Ok(Vec::new()),
            listed => listed,
        }
    }
}
