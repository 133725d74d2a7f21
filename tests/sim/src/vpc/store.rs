//! The stored resources. Their JSON is both what seeding takes and what a snapshot shows.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::ec2::templates::Template;
use crate::network::{OTHER_VPC, VPC};
use crate::query::Tags;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resource {
    /// EC2's id, the name of a classic load balancer, or the ARN of another one or of a target group.
    #[serde(default)]
    pub id: String,
    #[serde(default = "first_vpc")]
    pub vpc: String,
    #[serde(default)]
    pub tags: Tags,
    #[serde(flatten)]
    pub kind: Kind,
}

fn first_vpc() -> String {
    VPC.into()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Kind {
    SecurityGroup {
        name: String,
    },
    Rule(Rule),
    /// Lets a security group of another VPC be used in this one.
    GroupAssociation {
        group: String,
    },
    NetworkInterface {
        #[serde(default)]
        description: String,
        #[serde(default)]
        groups: Vec<String>,
        /// An instance's id, or any name for a service that manages the interface.
        attached_to: Option<String>,
        /// It is detached, and not deleted, when its instance ends.
        #[serde(default)]
        outlives_holder: bool,
        /// A service operates it, and lists leave it out unless they are asked for such resources.
        #[serde(default)]
        managed: bool,
    },
    Instance {
        /// The ARN of its instance profile.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        profile: Option<String>,
        #[serde(default)]
        state: InstanceState,
        #[serde(default)]
        groups: Vec<String>,
        #[serde(default)]
        protected: bool,
    },
    LoadBalancer(Balancer),
    TargetGroup {
        name: String,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum InstanceState {
    #[default]
    Running,
    ShuttingDown,
    Terminated,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    /// The group that holds it.
    pub group: String,
    /// A group's id, or a CIDR block.
    pub peer: String,
    #[serde(default)]
    pub egress: bool,
    /// A TCP port. Without one, the rule is for all traffic.
    pub port: Option<u16>,
    #[serde(default)]
    pub description: String,
}

impl Rule {
    pub fn open(group: &str, peer: &str) -> Self {
        Rule { group: group.into(), peer: peer.into(), egress: false, port: None, description: String::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Balancer {
    pub name: String,
    pub r#type: BalancerType,
    #[serde(default)]
    pub groups: Vec<String>,
    #[serde(default)]
    pub target_groups: Vec<String>,
    #[serde(default)]
    pub protected: bool,
    /// A VPC endpoint service leads to it.
    #[serde(default)]
    pub endpoint_service: bool,
    #[serde(default)]
    pub created: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BalancerType {
    Classic,
    Application,
    Network,
    Gateway,
}

impl Balancer {
    pub fn is_classic(&self) -> bool {
        self.r#type == BalancerType::Classic
    }
}

impl Resource {
    pub fn new(id: &str, vpc: &str, kind: Kind) -> Self {
        Resource { id: id.into(), vpc: vpc.into(), tags: Tags::new(), kind }
    }

    pub fn is_group(&self, id: &str) -> bool {
        self.id == id && matches!(self.kind, Kind::SecurityGroup { .. })
    }

    pub fn rule(&self) -> Option<&Rule> {
        if let Kind::Rule(rule) = &self.kind { Some(rule) } else { None }
    }

    pub fn balancer(&self) -> Option<&Balancer> {
        if let Kind::LoadBalancer(balancer) = &self.kind { Some(balancer) } else { None }
    }

    /// Whether it keeps `group` from being deleted: an interface that uses it, an association, or a rule that
    /// names it in another group of the same VPC (EC2 API reference, DeleteSecurityGroup).
    pub fn depends_on(&self, group: &Resource) -> bool {
        match &self.kind {
            Kind::NetworkInterface { groups, .. } => groups.contains(&group.id),
            Kind::GroupAssociation { group: id } => *id == group.id,
            Kind::Rule(rule) => rule.peer == group.id && rule.group != group.id && self.vpc == group.vpc,
            _ => false,
        }
    }
}

/// One region's changes to the fixed network.
#[derive(Clone, Default)]
pub(crate) struct Network {
    pub resources: BTreeMap<String, Resource>,
    /// The ids of the fixed VPCs, groups and rules that were deleted.
    pub deleted: BTreeSet<String>,
    /// The tags of what is not stored, such as the fixed subnets and groups, once they have been changed.
    pub tags: BTreeMap<String, Tags>,
    /// The launch templates that were made, by name.
    pub templates: BTreeMap<String, Template>,
    /// How many ids have been made up.
    pub serial: u64,
}

impl Network {
    pub fn has_vpc(&self, id: &str) -> bool {
        [VPC, OTHER_VPC].contains(&id) && !self.deleted.contains(id)
    }

    pub fn remove(&mut self, id: &str) {
        if self.resources.remove(id).is_none() {
            self.deleted.insert(id.into());
        }
    }

    pub fn remove_rules_of(&mut self, group: &str) {
        self.resources.retain(|_, resource| resource.rule().is_none_or(|rule| rule.group != group));
    }
}

#[derive(Clone, Default)]
pub(crate) struct Networks(BTreeMap<String, Network>);

impl Networks {
    pub fn of(&self, region: &str) -> &Network {
        static UNTOUCHED: Network = Network {
            resources: BTreeMap::new(),
            deleted: BTreeSet::new(),
            tags: BTreeMap::new(),
            templates: BTreeMap::new(),
            serial: 0,
        };
        self.0.get(region).unwrap_or(&UNTOUCHED)
    }

    pub fn of_mut(&mut self, region: &str) -> &mut Network {
        self.0.entry(region.into()).or_default()
    }

    pub fn snapshot(&self) -> Value {
        let mut all = json!({});
        for (region, network) in &self.0 {
            for (id, resource) in &network.resources {
                all[format!("{region}/{id}")] = json!(resource);
            }
            for (name, template) in &network.templates {
                all[format!("{region}/{name}")] = json!(template);
                all[format!("{region}/{name}")]["kind"] = "launch_template".into();
            }
            for (id, tags) in &network.tags {
                all[format!("{region}/{id}")] = json!({"kind": "tagged", "tags": tags});
            }
            for id in &network.deleted {
                all[format!("{region}/{id}")] = json!({"kind": "deleted"});
            }
        }
        all
    }
}
