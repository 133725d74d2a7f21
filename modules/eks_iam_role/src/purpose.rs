//! What a role can be for, and what the EKS user guide asks of each kind.

use converge_eks::uses::Via;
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
    Capability,
}

pub const CNI_POLICY: &str = "AmazonEKS_CNI_Policy";
/// Auto Mode needs either of these. The first is the narrower, and the second beside it would undo that.
pub const BLOCK_STORAGE_POLICIES: [&str; 2] =
    ["AmazonEKSBlockStoragePolicyV2", "AmazonEKSBlockStoragePolicy"];

impl Purpose {
    /// The names of the policies of AWS's that every such role needs.
    pub fn policies(self) -> &'static [&'static str] {
        match self {
            Self::Cluster => &["AmazonEKSClusterPolicy"],
            Self::AutoModeCluster => &[
                "AmazonEKSClusterPolicy",
                "AmazonEKSComputePolicy",
                "AmazonEKSLoadBalancingPolicy",
                "AmazonEKSNetworkingPolicy",
            ],
            Self::Node => &["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly"],
            Self::AutoModeNode => &["AmazonEKSWorkerNodeMinimalPolicy", "AmazonEC2ContainerRegistryPullOnly"],
            Self::Fargate => &["AmazonEKSFargatePodExecutionRolePolicy"],
            Self::Irsa | Self::PodIdentity | Self::Capability => &[],
        }
    }

    /// The names of the service that assumes such a role, the one that we write first. For `irsa` it
    /// is Pod Identity's, since a workload's role may be used either way.
    pub fn services(self, partition: &str) -> &'static [&'static str] {
        match (self, partition) {
            (Self::Cluster | Self::AutoModeCluster, _) => &["eks.amazonaws.com"],
            (Self::Capability, _) => &["capabilities.eks.amazonaws.com"],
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
            Self::AutoModeCluster | Self::PodIdentity | Self::Capability => {
                &["sts:AssumeRole", "sts:TagSession"]
            }
            Self::Irsa => &["sts:AssumeRoleWithWebIdentity"],
            _ => &["sts:AssumeRole"],
        }
    }

    /// The users that depend on this purpose's trust.
    pub fn ways(self) -> &'static [Via] {
        match self {
            Self::Cluster | Self::AutoModeCluster => &[Via::ControlPlane],
            Self::Node | Self::AutoModeNode => &[Via::Nodegroup, Via::AutoMode],
            Self::Fargate => &[Via::FargateProfile],
            Self::Irsa => &[Via::Addon],
            Self::PodIdentity => &[Via::PodIdentity],
            Self::Capability => &[Via::Capability],
        }
    }

    /// The role trusts one cluster at a time, each by a statement of its own.
    pub fn is_per_cluster(self) -> bool {
        matches!(self, Self::Fargate | Self::Irsa)
    }
}
