//! What a node group is created with: the arguments, over what it inherits when it is a replacement.

use std::collections::BTreeSet;

use aws_sdk_eks::types::{AmiTypes, CapacityTypes};
use converge_common::tags::Tags;
use converge_common::text::quote;
use converge_common::{Error, Result, fields};
use converge_eks::Cluster;
use converge_eks::lifecycle::Lacking;
use converge_eks::names::minor;
use serde::Serialize;
use serde_json::{Value, json};

use crate::group::{CUSTOM, Group, Observed, UpdateConfig};
use crate::params::{Labels, RemoteAccess, Scaling, Taint, Template};
use crate::roll;
use crate::want::Want;

/// EKS has no Amazon Linux 2 AMI for a later Kubernetes version.
const LAST_AL2_MINOR: u32 = 32;

/// Under the arguments' names.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Creation {
    pub name: String,
    pub node_role: String,
    pub subnets: BTreeSet<String>,
    pub scaling_config: Scaling,
    pub update_config: Option<UpdateConfig>,
    pub labels: Option<Labels>,
    pub taints: Option<BTreeSet<Taint>>,
    pub version: Option<String>,
    pub release_version: Option<String>,
    pub launch_template: Option<Template>,
    pub instance_types: Option<Vec<String>>,
    pub ami_type: Option<String>,
    pub capacity_type: Option<String>,
    pub disk_size: Option<i32>,
    pub remote_access: Option<RemoteAccess>,
    pub node_repair_config: Option<Value>,
    pub warm_pool_config: Option<Value>,
    pub tags: Option<Tags>,
}

/// The role and the subnets, or else which of them is missing.
pub fn essentials(want: &Want) -> Result<(String, BTreeSet<String>), Lacking> {
    let given = [("node_role", want.role.is_some()), ("subnets", want.subnets.is_some())];
    want.role.clone().zip(want.subnets.clone()).ok_or_else(|| Lacking::among(&given))
}

/// The launch template that the group is to have, given the one that `old` has.
pub fn template(want: &Want, old: Option<&Group>) -> Option<Template> {
    let inherited = old.and_then(|old| old.launch_template.as_ref());
    match (&want.template, inherited) {
        (Some(wanted), Some(inherited)) if old.is_some_and(|old| old.uses(wanted)) => {
            Some(inherited.at(wanted.version.clone().or_else(|| inherited.version.clone())))
        }
        (Some(wanted), _) => Some(wanted.clone()),
        (None, _) if want.disk_size.is_some() || want.remote_access.is_some() => None,
        (None, inherited) => inherited.map(|inherited| inherited.at(inherited.version.clone())),
    }
}

impl Creation {
    pub fn new(
        want: &Want,
        (node_role, subnets): (String, BTreeSet<String>),
        have: &Observed,
        old: Option<&Group>,
    ) -> Result<Self> {
        let mut creation = Self {
            name: want.name.clone(),
            node_role,
            subnets,
            scaling_config: want.scaling.for_creation(),
            update_config: want.update_limit.map(|limit| UpdateConfig { limit, update_strategy: None }),
            labels: want.labels.clone(),
            taints: want.taints.clone(),
            version: None,
            release_version: want.release.clone(),
            launch_template: template(want, old),
            instance_types: want.instance_types.clone(),
            ami_type: want.ami_type.clone(),
            capacity_type: want.capacity_type.clone(),
            disk_size: want.disk_size,
            remote_access: want.remote_access.clone(),
            node_repair_config: None,
            warm_pool_config: None,
            tags: want.tags.for_creation(),
        };
        if let Some(old) = old {
            creation.inherit(want, have, old)?;
        }
        creation.version = roll::kubernetes_version(want, creation.ami_type.as_deref().unwrap_or_default())?;
        creation.check(have)?;
        // EKS works this type out from the template, and refuses to be told.
        creation.ami_type.take_if(|ami_type| ami_type == CUSTOM);
        Ok(creation)
    }

    /// The settings as JSON, without those that are left to EKS.
    pub fn show(&self) -> String {
        let mut settings = fields::of(json!(self));
        settings.retain(|_, value| !value.is_null());
        Value::Object(settings).to_string()
    }

    fn inherit(&mut self, want: &Want, have: &Observed, old: &Group) -> Result<()> {
        fn fill<T: Clone + Default + PartialEq>(slot: &mut Option<T>, old: &T) {
            if slot.is_none() && *old != T::default() {
                *slot = Some(old.clone());
            }
        }
        self.scaling_config = want.scaling.over(old.scaling_config)?;
        fill(&mut self.update_config, &old.update_config);
        if let Some(config) = &mut self.update_config {
            config.update_strategy.clone_from(&old.update_config.update_strategy);
        }
        fill(&mut self.labels, &old.labels);
        fill(&mut self.taints, &old.taints);
        fill(&mut self.capacity_type, &old.capacity_type);
        self.node_repair_config.clone_from(&old.node_repair_config);
        self.warm_pool_config.clone_from(&old.warm_pool_config);
        self.tags = Some(want.tags.over(&old.tags)).filter(|tags| !tags.is_empty());

        // What a template sets cannot be given beside it. One that cannot be read may set anything,
        // unless the old group had it too.
        let (sets_image, sets_type) = match (&self.launch_template, &have.ec2.template) {
            (None, _) => (false, false),
            (Some(_), Some(found)) => (found.sets_image, found.sets_instance_type),
            (Some(template), None) => (!old.uses(template), !old.uses(template)),
        };
        if self.launch_template.is_none() {
            self.disk_size = self.disk_size.or(old.disk_size);
            if let Some(access) = &old.remote_access {
                self.remote_access = Some(self.remote_access.take().unwrap_or_default().over(access));
            }
        }
        if !sets_type {
            fill(&mut self.instance_types, &old.instance_types);
        }
        if !sets_image && old.ami_type != CUSTOM {
            fill(&mut self.ami_type, &old.ami_type);
            let same_version = have.cluster.as_ref().is_some_and(|cluster| cluster.version == old.version)
                && want.version.as_ref().is_none_or(|version| *version == old.version);
            if same_version && self.ami_type.as_ref() == Some(&old.ami_type) {
                fill(&mut self.release_version, &old.release_version);
            }
        }
        Ok(())
    }

    /// Refuses what EKS is sure to refuse.
    fn check(&self, have: &Observed) -> Result<()> {
        let (template, found) = (self.launch_template.as_ref(), have.ec2.template.as_ref());
        let custom = self.ami_type.as_deref() == Some(CUSTOM);
        let chooses_image =
            self.version.is_some() || self.release_version.is_some() || (self.ami_type.is_some() && !custom);
        if chooses_image && (custom || found.is_some_and(|found| found.sets_image)) {
            return Err(roll::own_image());
        }
        let cause = if template.is_some_and(|template| template.id.is_none() && template.name.is_none()) {
            "creating it needs `launch_template.id` or `launch_template.name`"
        } else if custom && (template.is_none() || found.is_some_and(|found| !found.sets_image)) {
            "`ami_type: CUSTOM` needs a `launch_template` that names an AMI"
        } else if self.instance_types.is_some() && found.is_some_and(|found| found.sets_instance_type) {
            "its launch template sets the instance type, so `instance_types` cannot be given"
        } else if self.remote_access.as_ref().is_some_and(|access| access.ec2_ssh_key.is_none()) {
            "`remote_access.source_sg` needs `remote_access.ec2_ssh_key`"
        } else {
            return Ok(());
        };
        Err(Error::refused(cause))
    }

    /// Doubts that a plain creation leaves to EKS, but that must not come up after `old` is gone.
    pub fn check_as_successor(&self, old: &Group, cluster: Option<&Cluster>) -> Result<()> {
        let kinds = [
            ("ami_type", &self.ami_type, &old.ami_type, AmiTypes::values()),
            ("capacity_type", &self.capacity_type, &old.capacity_type, CapacityTypes::values()),
        ];
        for (name, new, old, known) in kinds {
            if let Some(new) =
                new.as_deref().filter(|new| !new.eq_ignore_ascii_case(old) && !known.contains(new))
            {
                return Err(Error::refused(format!(
                    "`{name}` {} is unknown to this release and may be a typo; if it is right, delete the group \
                     with `state: absent` first",
                    quote(new)
                )));
            }
        }
        let Some(cluster) = cluster else { return Ok(()) };
        let account = |arn: &str| arn.split(':').nth(4).map(str::to_owned);
        if account(&self.node_role) != account(&cluster.arn) {
            return Err(Error::refused("`node_role` is not in the cluster's account"));
        }
        let al2 = self.ami_type.as_ref().filter(|ami_type| ami_type.starts_with("AL2_"));
        match al2.filter(|_| minor(&cluster.version) > Some(LAST_AL2_MINOR)) {
            Some(al2) => Err(Error::refused(format!(
                "EKS has no {al2} AMI for Kubernetes {}; give another `ami_type`",
                cluster.version
            ))),
            None => Ok(()),
        }
    }
}
