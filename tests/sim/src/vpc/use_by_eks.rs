//! What EKS itself keeps in a cluster's VPC.

use serde_json::Value;

use super::{Kind, Resource, change, contents};
use crate::state::State;
use crate::sts::arn_part;

/// The cluster security group, with its name and tags (EKS user guide, "View Amazon EKS security group
/// requirements for clusters"). A cluster has it once it is active.
fn group(cluster: &Value) -> Option<Resource> {
    let (name, network) = (cluster["name"].as_str()?, &cluster["resourcesVpcConfig"]);
    let id = network["clusterSecurityGroupId"].as_str()?;
    let title = format!("eks-cluster-sg-{name}-{}", crc32fast::hash(id.as_bytes()));
    let mut group =
        Resource::new(id, network["vpcId"].as_str()?, Kind::SecurityGroup { name: title.clone() });
    group.tags.extend([
        ("Name".into(), title),
        (format!("kubernetes.io/cluster/{name}"), "owned".into()),
        ("aws:eks:cluster-name".into(), name.into()),
    ]);
    Some(group)
}

/// Each cluster's group, and its interface (EKS user guide, "View Amazon EKS networking requirements").
pub(super) fn held(state: &State, region: &str) -> Vec<Resource> {
    let mut all = vec![];
    for (arn, cluster) in state.eks.clusters.iter().filter(|(arn, _)| arn_part(arn, 3) == region) {
        let group = group(&cluster.doc);
        let interface = Kind::NetworkInterface {
            description: format!("Amazon EKS {}", cluster.doc["name"].as_str().unwrap_or("")),
            groups: group.iter().map(|group| group.id.clone()).collect(),
            attached_to: Some("eks".into()),
            outlives_holder: false,
            managed: false,
        };
        let id = format!("eni-0e{:015x}", crc32fast::hash(arn.as_bytes()));
        all.push(Resource::new(
            &id,
            cluster.doc["resourcesVpcConfig"]["vpcId"].as_str().unwrap_or(""),
            interface,
        ));
        all.extend(group);
    }
    all
}

/// EKS leaves the cluster security group behind if anything depends on it (aws/aws-k8s-tester issue 416).
pub(crate) fn cluster_deleted(state: &mut State, cluster: &Value) {
    let Some(group) = group(cluster) else { return };
    let region = arn_part(cluster["arn"].as_str().unwrap_or(""), 3);
    let tags = change(state, region).tags.remove(&group.id).unwrap_or(group.tags);
    let group = Resource { tags, ..group };
    if contents(state, region).iter().any(|other| other.depends_on(&group)) {
        change(state, region).resources.insert(group.id.clone(), group);
    } else {
        change(state, region).remove_rules_of(&group.id);
    }
}
