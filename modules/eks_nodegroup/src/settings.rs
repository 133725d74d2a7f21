//! A node group's settings: what a task wants, what EKS describes, and what a successor inherits.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::launch::{LaunchSettings, TemplateWrite};
use crate::policies::{NodeRepair, UpdateConfig, WarmPool};

/// The AMI type of a group whose launch template brings its own image.
pub const CUSTOM: &str = "CUSTOM";

pub type Labels = BTreeMap<String, String>;

/// In a spec, `None` leaves a setting unmanaged. In a description, it is one that is not set.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Settings {
    pub node_role: Option<String>,
    pub subnets: Option<BTreeSet<String>>,
    #[serde(default)]
    pub scaling_config: Scaling,
    pub update_config: Option<UpdateConfig>,
    pub labels: Option<Labels>,
    pub taints: Option<BTreeSet<Taint>>,
    pub version: Option<String>,
    pub release_version: Option<String>,
    #[serde(skip_serializing_if = "is_ours")]
    pub launch_template: Option<Template>,
    /// EKS does not describe these. They are read from the template.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub launch_settings: Option<LaunchSettings>,
    pub instance_types: Option<Vec<String>>,
    pub ami_type: Option<String>,
    pub capacity_type: Option<String>,
    pub disk_size: Option<i32>,
    pub remote_access: Option<RemoteAccess>,
    pub node_repair_config: Option<NodeRepair>,
    pub warm_pool_config: Option<WarmPool>,
}

/// As arguments, `launch_settings` stands for such a template, and excludes it.
fn is_ours(template: &Option<Template>) -> bool {
    template.as_ref().is_some_and(|it| it.origin != Origin::Named)
}

impl Settings {
    /// Whether a task with these settings names anything that a template of ours holds.
    pub fn names_launch_settings(&self) -> bool {
        self.launch_settings.is_some() || self.disk_size.is_some() || self.remote_access.is_some()
    }

    /// The AMI type that a create call names. EKS refuses one beside an AMI of the user's own.
    pub fn ami_type_to_send(&self) -> Option<&String> {
        self.ami_type.as_ref().filter(|_| self.launch_settings.as_ref().is_none_or(|it| it.ami_id.is_none()))
    }

    pub fn ami_type(&self) -> &str {
        self.ami_type.as_deref().unwrap_or_default()
    }

    /// How many nodes the group is meant to run now.
    pub fn nodes(&self) -> u32 {
        self.scaling_config.desired_size.unwrap_or_default().unsigned_abs()
    }

    pub fn has_own_ami(&self) -> bool {
        self.ami_type() == CUSTOM
    }

    /// Whether `wanted` is this group's launch template, in whichever version.
    pub fn uses(&self, wanted: &Template) -> bool {
        self.launch_template.as_ref().is_some_and(|have| {
            (wanted.id.is_none() || wanted.id == have.id)
                && (wanted.name.is_none() || wanted.name == have.name)
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Scaling {
    /// The fewest nodes.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub min_size: Option<i32>,
    /// The most nodes.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_size: Option<i32>,
    /// The number of nodes to run now. Leave it out if an autoscaler manages the group.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub desired_size: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct Taint {
    /// The taint's key.
    #[schemars(length(max = 63))]
    pub key: String,
    /// The taint's value.
    #[schemars(length(max = 63))]
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// What the taint does to pods that do not tolerate it.
    #[schemars(extend("enum" = ["NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE"]))]
    pub effect: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Template {
    /// The template's id. Give this or `name`; a group that has a template needs neither.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The template's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A number, or `$Latest` or `$Default`, which are looked up on every run. Omitted, a new group
    /// gets the default version and an existing one keeps its own.
    #[schemars(extend(
        "pattern" = "^([1-9][0-9]*|\\$Latest|\\$Default)$",
        "x-expects" = "a version number, $Latest or $Default"
    ))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip)]
    pub origin: Origin,
}

/// Where a reference to a template's version comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Origin {
    /// A task names it, or EKS describes it.
    #[default]
    Named,
    /// It was made from `launch_settings`.
    Ours,
    /// This write is still to make it.
    Planned(Box<TemplateWrite>),
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RemoteAccess {
    /// The name of an EC2 key pair.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ec2_ssh_key: Option<String>,
    /// The security groups that may connect. With a key and no groups, EKS opens the port to the internet.
    #[schemars(length(min = 1, max = 100), extend("x-aliases" = ["source_security_groups"], "x-keep-empty" = true))]
    #[serde(alias = "source_security_groups", skip_serializing_if = "Option::is_none")]
    pub source_sg: Option<Vec<String>>,
}

impl Scaling {
    /// The first two known sizes that are out of order, in words.
    pub fn disorder(self) -> Option<String> {
        let (least, most) = (("min_size", self.min_size), ("max_size", self.max_size));
        let desired = ("desired_size", self.desired_size);
        [(least, most), (least, desired), (desired, most)].into_iter().find_map(|((small, a), (large, b))| {
            let (a, b) = (a?, b?);
            (a > b).then(|| format!("`{small}` {a} above `{large}` {b}"))
        })
    }

    /// The sizes of an existing group once these are applied. A bound is never moved unasked.
    pub fn over(self, have: Self) -> Result<Self> {
        if self == Self::default() {
            return Ok(have);
        }
        let bounded = Self {
            min_size: self.min_size.or(have.min_size),
            max_size: self.max_size.or(have.max_size),
            ..self
        };
        match bounded.disorder() {
            Some(disorder) => Err(Error::refused(format!(
                "`scaling_config` would leave it with {disorder}; give both of them"
            ))),
            None => Ok(bounded.with_desired_near(have.desired_size)),
        }
    }

    /// The sizes of a new group: community.aws's 1, 2 and 1, moved to fit those that are given.
    pub fn for_creation(self) -> Self {
        let given = || [self.min_size, self.max_size, self.desired_size].into_iter().flatten();
        let min_size = self.min_size.or(Some(given().fold(1, i32::min)));
        let max_size = self.max_size.or(Some(given().fold(2, i32::max)));
        Self { min_size, max_size, ..self }.with_desired_near(Some(1))
    }

    fn with_desired_near(self, size: Option<i32>) -> Self {
        let fitted =
            size.map(|size| size.max(self.min_size.unwrap_or(0)).min(self.max_size.unwrap_or(i32::MAX)));
        Self { desired_size: self.desired_size.or(fitted), ..self }
    }
}

impl Template {
    /// The same template in another version, named once, as requests want it.
    pub fn at(&self, version: Option<String>) -> Self {
        let name = self.name.clone().filter(|_| self.id.is_none());
        Self { id: self.id.clone(), name, version, origin: Origin::Named }
    }

    /// The version is `$Latest` or `$Default`, which EKS describes as a number.
    pub fn floats(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.starts_with('$'))
    }
}

impl RemoteAccess {
    /// EKS makes the security group that lets `source_sg` in only for a group without a template.
    pub fn check_fits_a_template(&self) -> Result<()> {
        if self.source_sg.as_ref().is_none_or(Vec::is_empty) {
            return Ok(());
        }
        Err(Error::invalid(
            "a launch template cannot hold `remote_access.source_sg`; put a group that lets those in into \
             `launch_settings.security_groups`",
        ))
    }

    /// These members, and `old`'s where they are omitted.
    pub fn over(&self, old: &Self) -> Self {
        Self {
            ec2_ssh_key: self.ec2_ssh_key.clone().or_else(|| old.ec2_ssh_key.clone()),
            source_sg: self.source_sg.clone().or_else(|| old.source_sg.clone()),
        }
    }
}

impl Taint {
    /// Kubernetes lets one key appear once with each effect.
    pub fn identity(&self) -> (&str, &str) {
        (&self.key, &self.effect)
    }
}
