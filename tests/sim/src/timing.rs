//! Everything that takes time, and how long it takes on AWS.

use std::time::Duration;

use serde::Serialize;

/// Something that takes time. Each lasts its realistic length times the scale, unless
/// [`Sim::set_duration`](crate::Sim::set_duration) gives it a length of its own.
///
/// Those down to `EndpointStart` are operations, which can be held and made to fail. The rest are spells
/// of eventual consistency, and most have no length until a test gives them one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Op {
    /// 9 minutes. Fails as `FAILED`.
    ClusterCreate,
    /// 6 minutes. A failure leaves the cluster `FAILED`.
    ClusterDelete,
    /// Any update of a cluster but its version: 3 minutes. Fails as a `Failed` update, the cluster `ACTIVE`.
    ClusterUpdate,
    /// One minor version: 12 minutes. Fails like `ClusterUpdate`.
    ClusterUpgrade,
    /// 2 minutes. Fails as `CREATE_FAILED`.
    FargateCreate,
    /// 3 minutes. Fails as `DELETE_FAILED`.
    FargateDelete,
    /// 3 minutes. Fails as `CREATE_FAILED`.
    NodegroupCreate,
    /// UpdateNodegroupConfig: 30 seconds. Fails as a `Failed` update.
    NodegroupUpdate,
    /// UpdateNodegroupVersion: 10 minutes. Fails with `PodEvictionFailure`, which `force` overrides.
    NodegroupRoll,
    /// 4 minutes. Fails as `DELETE_FAILED`.
    NodegroupDelete,
    /// 45 seconds. Fails as `CREATE_FAILED` with `ConfigurationConflict`.
    AddonCreate,
    /// 45 seconds. Fails as a `Failed` update, the add-on `UPDATE_FAILED`.
    AddonUpdate,
    /// 20 seconds. Fails as `DELETE_FAILED`.
    AddonDelete,
    /// 2 minutes. Fails as `CREATE_FAILED`.
    CapabilityCreate,
    /// 1 minute. Fails as a `Failed` update.
    CapabilityUpdate,
    /// 1 minute. Fails as `DELETE_FAILED`.
    CapabilityDelete,
    /// Adding or removing an identity provider: 15 minutes. Fails as a `Failed` update, which changes nothing.
    IdentityProviderUpdate,
    /// 30 seconds. Fails as `FAILED`, leaving the insights as they were.
    InsightsRefresh,
    /// From the end of an Auto Mode cluster until its instance profile is gone: 1 minute.
    InstanceProfileDelete,
    /// From the delete of a load balancer until its network interfaces are gone: 1 minute.
    LoadBalancerRelease,
    /// From `shutting-down` to `terminated`: 1 minute.
    InstanceTerminate,
    /// From `ACTIVE` until the Kubernetes endpoint is ready: 45 seconds, a third each of reset connections,
    /// 403 and 500. After a failure it never gets ready.
    EndpointStart,
    /// From an update call until the resource says `UPDATING`: 2 seconds.
    StatusLag,
    /// DescribeCluster does not find a new cluster.
    ClusterUnseen,
    /// CreateCluster finds the name of a deleted cluster still taken.
    ClusterNameTaken,
    /// A new cluster has no insights, and the calls of their refresh answer 404.
    InsightsUnready,
    /// EKS's own refresh of the insights runs, which only the refusal of another shows.
    ScheduledRefresh,
    /// After a refresh, ListInsights still gives what the one before it found.
    InsightsLag,
    /// DescribeUpdate does not find a new update.
    UpdateUnseen,
    /// AssociateAccessPolicy does not find a new access entry.
    AccessEntryUnseen,
    /// The Kubernetes endpoint answers 401 to the principal of a new access entry: 5 seconds.
    AccessEntryLag,
    /// After that long again, a policy that was just associated still grants nothing: 5 seconds.
    AccessPolicyLag,
    /// Other services do not find a new role, or see a role's earlier trust policy: 10 seconds.
    RoleLag,
    /// IAM itself does not find a new role.
    RoleUnseen,
    /// GetRole gives a new role's id in place of its ARN.
    RoleArnLag,
    /// DeleteRole still finds a policy that was detached.
    RoleDetachLag,
    /// IAM does not find a new OIDC provider.
    ProviderUnseen,
    /// DeleteTargetGroup still finds the listener of a deleted load balancer: 10 seconds.
    TargetGroupRelease,
    /// DeleteSecurityGroup still finds an interface that is gone.
    GroupRelease,
    /// EKS does not find a new launch template, or a new version of one.
    TemplateUnseen,
    /// A write to a bucket's settings is in flight, and any other gets `OperationAborted`: 0.1 seconds.
    BucketWrite,
    /// Writes still get `OperationAborted` after the last one was answered.
    BucketConflict,
    /// Every other call on a new bucket, starting with the first, gets `NoSuchBucket`.
    BucketUnseen,
    /// Reads of a setting alternate after a write, starting with the old value.
    BucketFlicker,
    /// HeadBucket still finds a deleted bucket.
    BucketLingers,
    /// CreateBucket gets `OperationAborted` for the name of a deleted bucket.
    BucketNameTaken,
    /// SQS does not find a new queue: 1 second.
    QueueUnseen,
    /// GetQueueAttributes still gives what a queue had before SetQueueAttributes.
    QueueAttributeLag,
    /// Reads still find a deleted queue.
    QueueLingers,
    /// CreateQueue gets `QueueDeletedRecently` for the name of a deleted queue: 1 minute.
    QueueNameTaken,
    /// EventBridge does not find a new rule.
    RuleUnseen,
    /// CloudWatch Logs does not find a new log group.
    LogGroupUnseen,
}

impl Op {
    pub(crate) fn realistic(self) -> Duration {
        Duration::from_secs_f64(match self {
            Op::IdentityProviderUpdate => 900.0,
            Op::ClusterUpgrade => 720.0,
            Op::NodegroupRoll => 600.0,
            Op::ClusterCreate => 540.0,
            Op::ClusterDelete => 360.0,
            Op::NodegroupDelete => 240.0,
            Op::ClusterUpdate | Op::FargateDelete | Op::NodegroupCreate => 180.0,
            Op::FargateCreate | Op::CapabilityCreate => 120.0,
            Op::CapabilityUpdate | Op::CapabilityDelete | Op::InstanceProfileDelete => 60.0,
            Op::LoadBalancerRelease | Op::InstanceTerminate => 60.0,
            Op::AddonCreate | Op::AddonUpdate | Op::EndpointStart => 45.0,
            Op::NodegroupUpdate | Op::InsightsRefresh => 30.0,
            Op::AddonDelete => 20.0,
            Op::AccessEntryLag | Op::AccessPolicyLag => 5.0,
            Op::RoleLag | Op::TargetGroupRelease => 10.0,
            Op::QueueNameTaken => 60.0,
            Op::QueueUnseen => 1.0,
            Op::StatusLag => 2.0,
            Op::BucketWrite => 0.1,
            _ => 0.0,
        })
    }

    /// The reason that a failure gives when the test names none.
    pub(crate) fn usual_failure(self) -> (&'static str, &'static str) {
        match self {
            Op::NodegroupRoll => {
                ("PodEvictionFailure", "Reached max retries while trying to evict pods from nodes")
            }
            Op::NodegroupCreate => ("NodeCreationFailure", "Instances failed to join the kubernetes cluster"),
            Op::AddonCreate | Op::AddonUpdate => (
                "ConfigurationConflict",
                "Conflicts found when trying to apply. Will not continue due to resolve conflicts mode.",
            ),
            Op::ClusterUpdate | Op::ClusterUpgrade | Op::NodegroupUpdate => {
                ("InsufficientFreeAddresses", "One or more of the subnets has no free IP addresses")
            }
            _ => ("InternalFailure", "The operation failed because of an internal error"),
        }
    }
}
