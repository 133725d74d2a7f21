//! The arguments, checked against each other.

use std::collections::BTreeSet;

use aws_sdk_eks::types::{AmiTypes, CapacityTypes};
use converge_common::text::quote;
use converge_common::{Common, Error, Result, State, tags};
use converge_eks::Resource;
use converge_eks::names::as_set;

use crate::params::{Labels, Params, RemoteAccess, Scaling, Taint, Template, UpdateLimit};

const LONGEST_LABEL: usize = 63;

/// `None` leaves a setting unmanaged.
#[derive(Clone, Debug)]
pub struct Want {
    pub state: State,
    pub name: String,
    pub cluster: String,
    pub role: Option<String>,
    pub subnets: Option<BTreeSet<String>>,
    pub scaling: Scaling,
    pub update_limit: Option<UpdateLimit>,
    pub labels: Option<Labels>,
    pub taints: Option<BTreeSet<Taint>>,
    pub version: Option<String>,
    pub release: Option<String>,
    pub template: Option<Template>,
    pub instance_types: Option<Vec<String>>,
    pub ami_type: Option<String>,
    pub capacity_type: Option<String>,
    pub disk_size: Option<i32>,
    pub remote_access: Option<RemoteAccess>,
    pub tags: tags::Wanted,
    pub force: bool,
    pub allow_downgrade: bool,
    pub replace: bool,
    pub wait: bool,
}

impl Want {
    pub fn new(params: Params, common: &Common) -> Result<Self> {
        let want = Self {
            state: common.state,
            name: params.name,
            cluster: params.cluster_name.into(),
            role: params.node_role.map(Into::into),
            subnets: params.subnets.map(as_set),
            scaling: params.scaling_config.unwrap_or_default(),
            update_limit: unless_empty(params.update_config),
            labels: params.labels,
            taints: params.taints.map(BTreeSet::from_iter),
            version: params.version.map(Into::into),
            release: params.release_version,
            template: unless_empty(params.launch_template),
            instance_types: params.instance_types.map(without_repeats),
            ami_type: params.ami_type.map(|text| respelt(text, AmiTypes::values())),
            capacity_type: params.capacity_type.map(|text| respelt(text, CapacityTypes::values())),
            disk_size: params.disk_size,
            remote_access: unless_empty(params.remote_access),
            tags: common.tags.clone(),
            force: params.force,
            allow_downgrade: params.allow_downgrade,
            replace: params.replace,
            wait: common.wait,
        };
        if want.state == State::Present {
            want.check_exclusions()?;
            want.check_labels_and_taints()?;
            if let Some(disorder) = want.scaling.disorder() {
                return Err(Error::invalid(format!("`scaling_config` has {disorder}")));
            }
        }
        Ok(want)
    }

    pub fn resource(&self) -> Resource {
        Resource::Nodegroup(self.name.clone())
    }

    fn check_exclusions(&self) -> Result<()> {
        let (template, limit) = (self.template.as_ref(), self.update_limit.unwrap_or_default());
        let pairs = [
            ("launch_template", "disk_size", template.is_some() && self.disk_size.is_some()),
            ("launch_template", "remote_access", template.is_some() && self.remote_access.is_some()),
            (
                "launch_template.id",
                "launch_template.name",
                template.is_some_and(|template| template.id.is_some() && template.name.is_some()),
            ),
            (
                "update_config.max_unavailable",
                "update_config.max_unavailable_percentage",
                limit.max_unavailable.is_some() && limit.max_unavailable_percentage.is_some(),
            ),
        ];
        match pairs.iter().find(|(.., both)| *both) {
            Some((one, other, _)) => Err(Error::invalid(format!("`{one}` and `{other}` exclude each other"))),
            None => Ok(()),
        }
    }

    fn check_labels_and_taints(&self) -> Result<()> {
        let too_long = |text: &str| text.chars().count() > LONGEST_LABEL;
        let mut labels = self.labels.iter().flatten();
        if let Some((key, _)) = labels.find(|(key, value)| key.is_empty() || too_long(key) || too_long(value))
        {
            return Err(Error::invalid(format!(
                "the label {} in `labels` needs a key, and a key and a value of at most {LONGEST_LABEL} characters",
                quote(key)
            )));
        }
        let mut seen = BTreeSet::new();
        match self.taints.iter().flatten().find(|taint| !seen.insert(taint.identity())) {
            Some(Taint { key, effect, .. }) => {
                Err(Error::invalid(format!("`taints` gives {} with {effect} two values", quote(key))))
            }
            None => Ok(()),
        }
    }
}

/// An object with no member given says nothing.
fn unless_empty<T: Default + PartialEq>(object: Option<T>) -> Option<T> {
    object.filter(|object| *object != T::default())
}

fn without_repeats(mut items: Vec<String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    items.retain(|item| seen.insert(item.clone()));
    items
}

/// EKS's spelling of a value that the SDK knows. Any other is EKS's to judge, since the list grows.
fn respelt(text: String, known: &[&str]) -> String {
    known
        .iter()
        .find(|known| known.eq_ignore_ascii_case(text.trim()))
        .map_or(text, |known| (*known).to_owned())
}
