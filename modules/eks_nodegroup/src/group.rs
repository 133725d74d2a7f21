//! A node group as EKS describes it, and all else that planning looks at.

use std::collections::BTreeSet;

use converge_common::tags::Tags;
use converge_common::{Diff, Watch};
use converge_eks::updates::History;
use converge_eks::{Cluster, Described, Pending, Standing};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ec2::Findings;
use crate::params::{Labels, RemoteAccess, Scaling, Taint, Template, UpdateLimit};
use crate::want::Want;

/// The AMI type of a group whose launch template brings its own image.
pub const CUSTOM: &str = "CUSTOM";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Group {
    pub nodegroup_arn: String,
    #[serde(flatten)]
    pub standing: Standing,
    pub version: String,
    pub release_version: String,
    pub node_role: String,
    pub subnets: BTreeSet<String>,
    pub instance_types: Vec<String>,
    pub ami_type: String,
    pub capacity_type: String,
    pub disk_size: Option<i32>,
    pub remote_access: Option<RemoteAccess>,
    pub launch_template: Option<Template>,
    pub scaling_config: Scaling,
    pub update_config: UpdateConfig,
    pub labels: Labels,
    pub taints: BTreeSet<Taint>,
    /// No argument sets these two. They are read so that a replacement keeps them.
    pub node_repair_config: Option<Value>,
    pub warm_pool_config: Option<Value>,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct UpdateConfig {
    #[serde(flatten)]
    pub limit: UpdateLimit,
    /// No argument sets it, but it travels with the limit and must not be lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_strategy: Option<String>,
}

/// All but `group` is read only when it can matter, which keeps a no-op to one request.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub group: Option<Described<Group>>,
    /// With `replace`, the group as this run last saw it, which its successor inherits from.
    pub predecessor: Option<Group>,
    /// This run has set the desired size. An autoscaler may move it again before the run ends.
    pub resized: bool,
    pub cluster: Option<Cluster>,
    pub cluster_upgrade: Option<Watch<Pending>>,
    pub history: History,
    pub ec2: Findings,
}

impl Observed {
    pub fn living(&self) -> Option<&Group> {
        self.group.as_deref().filter(|group| !group.standing.is_deleting())
    }
}

impl Group {
    /// Whether only a new group can be what is wanted.
    pub fn is_unfit(&self, want: &Want) -> bool {
        self.standing.has_failed() || self.fixed_differences(want) != Diff::default()
    }

    /// The wanted settings that differ and that EKS cannot change in place.
    pub fn fixed_differences(&self, want: &Want) -> Diff {
        let set = |items: &Vec<String>| items.iter().cloned().collect::<BTreeSet<_>>();
        let mut diff = Diff::default();
        diff.manage("node_role", &self.node_role, want.role.as_ref());
        diff.manage("subnets", &self.subnets, want.subnets.as_ref());
        if let Some(template) = want.template.as_ref().filter(|template| !self.uses(template)) {
            diff.add("launch_template", &self.launch_template, template);
        }
        diff.manage(
            "instance_types",
            &set(&self.instance_types),
            want.instance_types.as_ref().map(set).as_ref(),
        );
        // A value that is newer than the SDK has not been respelt.
        for (name, have, wanted) in [
            ("ami_type", &self.ami_type, &want.ami_type),
            ("capacity_type", &self.capacity_type, &want.capacity_type),
        ] {
            diff.manage(name, have, wanted.as_ref().filter(|wanted| !wanted.eq_ignore_ascii_case(have)));
        }
        if want.disk_size.is_some() {
            diff.add("disk_size", self.disk_size, want.disk_size);
        }
        if let Some(wanted) = &want.remote_access {
            let have = self.remote_access.clone().unwrap_or_default();
            let sense =
                |access: &RemoteAccess| (access.ec2_ssh_key.clone(), access.source_sg.as_ref().map(set));
            let wanted = wanted.over(&have);
            if sense(&wanted) != sense(&have) {
                diff.add("remote_access", &self.remote_access, wanted);
            }
        }
        diff
    }

    /// Whether `wanted` is this group's launch template, in whichever version.
    pub fn uses(&self, wanted: &Template) -> bool {
        self.launch_template.as_ref().is_some_and(|have| {
            (wanted.id.is_none() || wanted.id == have.id)
                && (wanted.name.is_none() || wanted.name == have.name)
        })
    }
}

impl Template {
    /// The same template in another version, named once, as requests want it.
    pub fn at(&self, version: Option<String>) -> Self {
        Self { id: self.id.clone(), name: self.name.clone().filter(|_| self.id.is_none()), version }
    }

    /// The version is `$Latest` or `$Default`, which EKS describes as a number.
    pub fn floats(&self) -> bool {
        self.version.as_ref().is_some_and(|version| version.starts_with('$'))
    }
}

impl RemoteAccess {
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
