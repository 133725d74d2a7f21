//! What lies in the VPC, whoever's it is.

use std::fmt;

use converge_common::tags::Tags;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Instance,
    LoadBalancer,
    TargetGroup,
    NetworkInterface,
    SecurityGroup,
}

impl Kind {
    /// The name in a plan of the one with this id.
    pub fn path(self, id: &str) -> String {
        format!("{}s/{id}", self.noun().replace(' ', "_"))
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Instance => "instance",
            Self::LoadBalancer => "load balancer",
            Self::TargetGroup => "target group",
            Self::NetworkInterface => "network interface",
            Self::SecurityGroup => "security group",
        }
    }
}

/// One incarnation of one resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    pub kind: Kind,
    /// EC2's id, the name of a classic load balancer, or else the ARN.
    pub id: String,
    /// When a classic load balancer was made. It is the only kind whose id a successor can have.
    pub created: Option<String>,
}

impl Target {
    pub fn new(kind: Kind, id: &str) -> Self {
        Self { kind, id: id.to_owned(), created: None }
    }

    pub fn is_classic(&self) -> bool {
        self.created.is_some()
    }

    /// How a load balancer's interfaces name it in their descriptions: `NAME` for a classic one, and else
    /// as in `app/NAME/ID`.
    pub fn label(&self) -> &str {
        self.id.split_once(":loadbalancer/").map_or(&self.id, |(_, label)| label)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}", self.kind.noun(), self.id)
    }
}

/// Each list is in the order of its ids, but for the load balancers, of which the classic ones come first.
#[derive(Clone, Debug, Default)]
pub struct Inventory {
    /// The account that the VPC belongs to, or `None` if there is no such VPC.
    pub vpc_owner: Option<String>,
    /// All but those that are terminated.
    pub instances: Vec<Instance>,
    pub balancers: Vec<Balancer>,
    pub target_groups: Vec<TargetGroup>,
    /// An observation keeps only those that may bear on the cluster.
    pub interfaces: Vec<Interface>,
    pub groups: Vec<Group>,
}

impl Inventory {
    /// Whether `target` is there, and not on its way out.
    pub fn holds(&self, target: &Target) -> bool {
        match target.kind {
            Kind::Instance => self.instance(&target.id).is_some_and(|one| !one.is_shutting_down),
            Kind::LoadBalancer => self.balancers.iter().any(|one| one.target == *target),
            Kind::TargetGroup => find(&self.target_groups, &target.id, |one| &one.target).is_some(),
            Kind::NetworkInterface => find(&self.interfaces, &target.id, |one| &one.target).is_some(),
            Kind::SecurityGroup => self.group(&target.id).is_some(),
        }
    }

    pub fn instance(&self, id: &str) -> Option<&Instance> {
        find(&self.instances, id, |one| &one.target)
    }

    pub fn group(&self, id: &str) -> Option<&Group> {
        find(&self.groups, id, |one| &one.target)
    }

    pub fn groups_of<'a>(&'a self, interface: &'a Interface) -> impl Iterator<Item = &'a Group> {
        interface.groups.iter().filter_map(|id| self.group(id))
    }
}

fn find<'a, T>(sorted: &'a [T], id: &str, target: impl Fn(&T) -> &Target) -> Option<&'a T> {
    sorted.binary_search_by(|one| target(one).id.as_str().cmp(id)).ok().map(|at| &sorted[at])
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub target: Target,
    pub tags: Tags,
    pub is_shutting_down: bool,
    /// One of AWS's services operates it, as Auto Mode does its nodes.
    pub is_managed: bool,
}

#[derive(Clone, Debug)]
pub struct Balancer {
    pub target: Target,
    /// Empty until they are read, which takes a call of its own.
    pub tags: Tags,
    /// It is of a type that Kubernetes' controllers make: classic, application or network.
    pub is_usual_type: bool,
    pub groups: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct TargetGroup {
    pub target: Target,
    /// Empty until they are read, which takes a call of its own.
    pub tags: Tags,
    /// The ARNs of the load balancers that forward to it.
    pub balancers: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Interface {
    pub target: Target,
    pub tags: Tags,
    pub description: String,
    pub account: String,
    pub groups: Vec<String>,
    pub holder: Holder,
}

/// An interface that uses a security group. A group can be associated with further VPCs, and used there.
#[derive(Clone, Debug)]
pub struct GroupUse {
    pub group: String,
    pub interface: String,
    pub vpc: String,
}

/// Another VPC in which a security group may be used. EC2 deletes no group that has one.
#[derive(Clone, Debug)]
pub struct Association {
    pub group: String,
    pub vpc: String,
}

/// What keeps an interface from being deleted.
#[derive(Clone, Debug, PartialEq)]
pub enum Holder {
    Nothing,
    Detaching,
    /// It is detached, but one of AWS's services manages it.
    Service,
    /// An instance of the same account. `deletes_it` says whether the interface ends with it.
    Instance {
        id: String,
        deletes_it: bool,
    },
    /// A load balancer, by its [`Target::label`].
    Balancer(String),
    /// Another of AWS's services or another account, or a status that we do not know.
    Other,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub target: Target,
    pub tags: Tags,
    pub name: String,
    pub account: String,
    /// Those of its rules whose peer is a security group.
    pub rules: Vec<Rule>,
}

/// A rule's direction, traffic and peer, which together identify it within its group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    pub egress: bool,
    pub protocol: String,
    pub from_port: Option<String>,
    pub to_port: Option<String>,
    pub peer: String,
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.protocol.as_str(), &self.from_port, &self.to_port) {
            ("-1", ..) => write!(out, "all traffic"),
            (protocol, Some(from), Some(to)) if from == to => write!(out, "{protocol} {from}"),
            (protocol, Some(from), Some(to)) => write!(out, "{protocol} {from} to {to}"),
            (protocol, ..) => write!(out, "protocol {protocol}"),
        }
    }
}
