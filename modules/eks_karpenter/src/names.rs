//! The names, ARNs and tags of what is made for one cluster. They are stored in AWS, so they must not change.

use converge_common::aws::partition;
use converge_common::tags::{Tags, Wanted};
use converge_common::{Error, Plan, Result, State};
use ring::digest::{SHA256, digest};

use crate::params::Identity;

/// Marks all that the module makes. Its value is the cluster's ARN.
pub const OWNER_TAG: &str = converge_eks::karpenter::KARPENTER_TAG;
/// On the controller's role: the service account that it is bound to.
pub const NAMESPACE_TAG: &str = "converge:karpenter-namespace";
pub const SERVICE_ACCOUNT_TAG: &str = "converge:karpenter-service-account";

/// With the longest prefix and the digest, this fills the 64 characters of a role's name.
const MOST_OF_CLUSTER_NAME: usize = 34;

/// The names that need no account.
#[derive(Clone, Debug)]
pub struct Names {
    stem: String,
}

impl Names {
    /// IAM's names are global and ignore letter case, and a cluster's are neither. The digest keeps
    /// those clusters apart, and also long names that start alike.
    pub fn new(region: &str, cluster: &str) -> Self {
        let digest = digest(&SHA256, format!("{region}/{cluster}").as_bytes());
        Self { stem: format!("{cluster:.MOST_OF_CLUSTER_NAME$}-{}", hex::encode(&digest.as_ref()[..4])) }
    }

    pub fn controller_role(&self, identity: Identity) -> String {
        match identity {
            Identity::PodIdentity => format!("karpenter-controller-{}", self.stem),
            Identity::Irsa => format!("karpenter-irsa-{}", self.stem),
        }
    }

    pub fn node_role(&self) -> String {
        format!("karpenter-node-{}", self.stem)
    }

    pub fn queue(&self) -> String {
        format!("karpenter-{}", self.stem)
    }

    pub fn rule(&self, kind: &str) -> String {
        format!("karpenter-{kind}-{}", self.stem)
    }
}

/// The names that a cluster's controller role has with Pod Identity and with IRSA. It is removed last.
pub fn controller_roles(region: &str, cluster: &str) -> [String; 2] {
    [Identity::PodIdentity, Identity::Irsa]
        .map(|identity| Names::new(region, cluster).controller_role(identity))
}

/// One cluster, which need not exist.
#[derive(Clone, Debug)]
pub struct Site {
    pub cluster: String,
    pub region: String,
    pub account: String,
    pub names: Names,
}

impl Site {
    pub fn new(region: &str, account: &str, cluster: &str) -> Self {
        let names = Names::new(region, cluster);
        Self { cluster: cluster.into(), region: region.into(), account: account.into(), names }
    }

    pub fn partition(&self) -> &'static str {
        partition(&self.region)
    }

    pub fn arn(&self, service: &str, resource: &str) -> String {
        let region = if service == "iam" { "" } else { &self.region };
        format!("arn:{}:{service}:{region}:{}:{resource}", self.partition(), self.account)
    }

    pub fn cluster_arn(&self) -> String {
        self.arn("eks", &format!("cluster/{}", self.cluster))
    }

    /// The ARN of a role that the module makes.
    pub fn role_arn(&self, name: &str) -> String {
        self.arn("iam", &format!("role/{name}"))
    }

    pub fn queue_arn(&self) -> String {
        self.arn("sqs", &self.names.queue())
    }

    pub fn rule_arn(&self, kind: &str) -> String {
        self.arn("events", &format!("rule/{}", self.names.rule(kind)))
    }

    pub fn owns(&self, tags: &Tags) -> bool {
        tags.get(OWNER_TAG) == Some(&self.cluster_arn())
    }

    /// The task's tags, and the owner's.
    pub fn tags(&self, given: &Wanted) -> Wanted {
        let mut tags = given.tags.clone().unwrap_or_default();
        tags.insert(OWNER_TAG.into(), self.cluster_arn());
        Wanted { tags: Some(tags), purge: given.purge && given.tags.is_some() }
    }

    /// The plan for `what`, which has a name of ours and lacks our tag.
    pub fn leave_alone<W, P>(&self, what: &str, state: State) -> Result<Plan<W, P>> {
        let cause =
            format!("{what} lacks the tag {OWNER_TAG}={}, so it is somebody else's", self.cluster_arn());
        match state {
            State::Present => Err(Error::refused(format!("{cause}, and is left alone"))),
            State::Absent => Ok(Plan { warnings: vec![format!("{cause}, and stays")], ..Plan::default() }),
        }
    }
}

/// A role's name, from its name or its ARN.
pub fn role_name(role: &str) -> &str {
    role.rsplit('/').next().unwrap_or(role)
}
