//! What a role can be for, and what the EKS user guide asks of each kind.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Cluster,
    AutoModeCluster,
    Node,
    AutoModeNode,
    Fargate,
    Irsa,
    PodIdentity,
}

impl Purpose {
    /// The names of the policies of AWS's that such a role needs.
    pub fn policies(self) -> &'static [&'static str] {
        match self {
            Self::Cluster => &["AmazonEKSClusterPolicy"],
            Self::AutoModeCluster => &[
                "AmazonEKSClusterPolicy",
                "AmazonEKSComputePolicy",
                "AmazonEKSBlockStoragePolicy",
                "AmazonEKSLoadBalancingPolicy",
                "AmazonEKSNetworkingPolicy",
            ],
            Self::Node => {
                &["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy"]
            }
            Self::AutoModeNode => &["AmazonEKSWorkerNodeMinimalPolicy", "AmazonEC2ContainerRegistryPullOnly"],
            Self::Fargate => &["AmazonEKSFargatePodExecutionRolePolicy"],
            Self::Irsa | Self::PodIdentity => &[],
        }
    }

    /// The names of the service that assumes such a role, the one that we write first. For `irsa` it
    /// is Pod Identity's, since a workload's role may be used either way.
    pub fn services(self, partition: &str) -> &'static [&'static str] {
        match (self, partition) {
            (Self::Cluster | Self::AutoModeCluster, _) => &["eks.amazonaws.com"],
            (Self::Fargate, _) => &["eks-fargate-pods.amazonaws.com"],
            (Self::Irsa | Self::PodIdentity, _) => &["pods.eks.amazonaws.com"],
            (Self::Node | Self::AutoModeNode, "aws-cn") => &["ec2.amazonaws.com.cn", "ec2.amazonaws.com"],
            (Self::Node | Self::AutoModeNode, "aws-iso") => &["ec2.c2s.ic.gov", "ec2.amazonaws.com"],
            (Self::Node | Self::AutoModeNode, "aws-iso-b") => &["ec2.sc2s.sgov.gov", "ec2.amazonaws.com"],
            (Self::Node | Self::AutoModeNode, _) => &["ec2.amazonaws.com"],
        }
    }

    /// What the trusted principal must be allowed to do.
    pub fn actions(self) -> &'static [&'static str] {
        match self {
            Self::AutoModeCluster | Self::PodIdentity => &["sts:AssumeRole", "sts:TagSession"],
            Self::Irsa => &["sts:AssumeRoleWithWebIdentity"],
            _ => &["sts:AssumeRole"],
        }
    }

    /// The role trusts one cluster at a time, each by a statement of its own.
    pub fn is_per_cluster(self) -> bool {
        matches!(self, Self::Fargate | Self::Irsa)
    }
}
