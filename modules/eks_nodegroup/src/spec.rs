//! The arguments, checked against each other.

use std::collections::BTreeSet;

use aws_sdk_eks::types::{AmiTypes, CapacityTypes};
use converge_common::text::quote;
use converge_common::{Common, Error, Result, State};
use converge_eks::child::ChildSpec;
use converge_eks::creation::MissingArguments;
use converge_eks::names::as_set;

use crate::group::{Nodegroup, Options};
use crate::launch::LaunchSettings;
use crate::params::Params;
use crate::policies::{NodeRepair, UpdateConfig};
use crate::settings::{Settings, Taint};

const LONGEST_LABEL: usize = 63;
const MOST_LABELS: usize = 500;

impl Params {
    pub fn into_spec(self, common: &Common) -> Result<ChildSpec<Nodegroup>> {
        let latest_release =
            self.release_version.as_ref().is_some_and(|it| it.trim().eq_ignore_ascii_case("latest"));
        let settings = Settings {
            node_role: self.node_role.map(Into::into),
            subnets: self.subnets.map(as_set),
            scaling_config: self.scaling_config.unwrap_or_default(),
            update_config: unless_empty(self.update_config),
            labels: self.labels,
            taints: self.taints.map(BTreeSet::from_iter),
            version: self.version.as_ref().map(|version| version.floor().to_owned()),
            release_version: self.release_version.filter(|_| !latest_release),
            launch_template: unless_empty(self.launch_template),
            launch_settings: self
                .launch_settings
                .filter(|_| common.state == State::Present)
                .map(LaunchSettings::checked)
                .transpose()?,
            instance_types: self.instance_types.map(without_repeats),
            ami_type: self.ami_type.map(|text| respelt(text, AmiTypes::values())),
            capacity_type: self.capacity_type.map(|text| respelt(text, CapacityTypes::values())),
            disk_size: self.disk_size,
            remote_access: unless_empty(self.remote_access),
            node_repair_config: unless_empty(self.node_repair_config),
            warm_pool_config: unless_empty(self.warm_pool_config),
        };
        if common.state == State::Present {
            settings.check_exclusions()?;
            settings.check_labels_and_taints()?;
            if let Some(disorder) = settings.scaling_config.disorder() {
                return Err(Error::invalid(format!("`scaling_config` has {disorder}")));
            }
        }
        let Settings { node_role, subnets, .. } = &settings;
        let missing =
            MissingArguments::among(&[("node_role", node_role.is_some()), ("subnets", subnets.is_some())]);
        let options = Options {
            force: self.force,
            allow_downgrade: self.allow_downgrade,
            minimum_version: self.version.is_some_and(|version| version.is_minimum()),
            purge_launch_template: self.purge_launch_template,
            latest_release,
        };
        let spec = ChildSpec::new(self.cluster_name.into(), self.name, settings, options)
            .with_common(common)
            .with_pods(self.use_kubernetes.unwrap_or(true), self.force, common);
        Ok(ChildSpec { replace: self.replace.then_some(self.replace_strategy), missing, ..spec })
    }
}

impl Settings {
    fn check_exclusions(&self) -> Result<()> {
        let template = self.launch_template.as_ref();
        let repair = self.node_repair_config.as_ref();
        let both = |limit: Option<[Option<i32>; 2]>| matches!(limit, Some([Some(_), Some(_)]));
        let launch = self.launch_settings.as_ref();
        if let Some(access) = self.remote_access.as_ref().filter(|_| launch.is_some()) {
            access.check_fits_a_template()?;
        }
        let pairs = [
            ("launch_template", "launch_settings", template.is_some() && launch.is_some()),
            (
                "disk_size",
                "launch_settings.volume.size",
                both(Some([self.disk_size, launch.and_then(|it| it.volume.as_ref()?.size)])),
            ),
            (
                "remote_access",
                "launch_settings.template.key_name",
                self.remote_access.is_some() && launch.is_some_and(|it| it.key_name().is_some()),
            ),
            (
                "instance_types",
                "launch_settings.template.instance_type",
                self.instance_types.is_some() && launch.is_some_and(|it| it.instance_type().is_some()),
            ),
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
                both(self.update_config.as_ref().map(UpdateConfig::limit)),
            ),
            (
                "node_repair_config.max_unhealthy_node_threshold_count",
                "node_repair_config.max_unhealthy_node_threshold_percentage",
                both(repair.map(NodeRepair::threshold)),
            ),
            (
                "node_repair_config.max_parallel_nodes_repaired_count",
                "node_repair_config.max_parallel_nodes_repaired_percentage",
                both(repair.map(NodeRepair::parallelism)),
            ),
        ];
        match pairs.iter().find(|(.., both)| *both) {
            Some((one, other, _)) => Err(Error::invalid(format!("`{one}` and `{other}` exclude each other"))),
            None => Ok(()),
        }
    }

    fn check_labels_and_taints(&self) -> Result<()> {
        if self.labels.as_ref().is_some_and(|labels| labels.len() > MOST_LABELS) {
            return Err(Error::invalid(format!("`labels` must have at most {MOST_LABELS} labels")));
        }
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
