//! An add-on's settings and its update.

use std::collections::BTreeSet;

use aws_sdk_eks::types::ResolveConflicts;
use converge_common::{Action, Effect, Fact, Write};
use converge_eks::Resource;
use converge_eks::child::{ChildTypes, Context, InPlaceUpdate, PlanOf};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::associations::{Association, Listed};
use crate::catalogue::Catalogue;
use crate::configuration::Configuration;

/// Add-ons, as a kind of resource for [`converge_eks::child::ChildReconciler`].
pub struct Addon;

pub(crate) type Cx<'a> = Context<'a, Addon>;
pub(crate) type Plan = PlanOf<Addon>;

impl ChildTypes for Addon {
    const HAS_UPDATES: bool = true;
    const HAS_STAND_IN: bool = false;
    const HEALS: bool = true;
    const CREATE: &'static str = "CreateAddon";
    type Settings = Settings;
    type Options = Options;
    type Update = Update;
    type Facts = Facts;
    type Need = Need;

    fn resource(name: String) -> Resource {
        Resource::Addon(name)
    }
}

#[derive(Clone, Default)]
pub struct Facts {
    pub catalogue: Fact<Catalogue>,
    /// The associations that the add-on owns.
    pub owned: Fact<BTreeSet<Association>>,
    /// All the cluster's associations.
    pub listed: Fact<Vec<Listed>>,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    Catalogue,
    Owned { arns: BTreeSet<String> },
    Listed,
}

/// In a spec, `None` leaves a setting unmanaged.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Settings {
    /// In a spec, it can also be `default`, `latest` or a minimum.
    #[serde(rename(deserialize = "addon_version"))]
    pub version: Option<String>,
    #[serde(rename(deserialize = "configuration_values"))]
    pub configuration: Option<Configuration>,
    pub service_account_role_arn: Option<String>,
    pub namespace_config: Option<NamespaceConfig>,
    /// A description never has these. [`crate::read_associations`] finds them by their ARNs.
    #[serde(skip_deserializing)]
    pub pod_identity_associations: Option<BTreeSet<Association>>,
    /// The associations that the add-on owns, as EKS describes them.
    #[serde(default, skip_serializing, rename(deserialize = "pod_identity_associations"))]
    pub association_arns: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct NamespaceConfig {
    /// The Kubernetes namespace.
    #[schemars(length(max = 63), extend(
        "pattern" = "^[a-z0-9]([a-z0-9-]*[a-z0-9])?$",
        "x-expects" = "lower-case letters, digits and -, starting and ending with a letter or a digit"
    ))]
    pub namespace: Option<String>,
}

impl Settings {
    pub fn namespace(&self) -> Option<&str> {
        self.namespace_config.as_ref()?.namespace.as_deref()
    }

    /// These settings, and `old`'s where they are omitted. EKS describes one that is not set as empty.
    pub fn over(&self, old: &Self) -> Self {
        let kept = |text: &Option<String>| text.clone().filter(|text| !text.is_empty());
        let configuration = old.configuration.as_ref().filter(|configuration| !configuration.text.is_empty());
        Self {
            version: self.version.clone().or_else(|| kept(&old.version)),
            configuration: self.configuration.as_ref().or(configuration).cloned(),
            service_account_role_arn: self
                .service_account_role_arn
                .clone()
                .or_else(|| kept(&old.service_account_role_arn)),
            namespace_config: self.namespace_config.clone().or_else(|| old.namespace_config.clone()),
            pod_identity_associations: self.pod_identity_associations.clone(),
            association_arns: BTreeSet::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub conflicts: Option<Conflicts>,

    /// The add-on is to have no service account role.
    pub purge_role: bool,
    pub allow_downgrade: bool,
    /// The task waits for its update to end.
    pub waits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Conflicts {
    None,
    Overwrite,
    Preserve,
    OverwriteOnCreate,
}

impl Conflicts {
    /// Whether a creation takes over a copy that is in the cluster.
    pub fn takes_over(self) -> bool {
        matches!(self, Self::Overwrite | Self::OverwriteOnCreate)
    }

    /// What EKS is told in a create call.
    pub fn on_create(self) -> ResolveConflicts {
        if self.takes_over() { ResolveConflicts::Overwrite } else { self.on_update() }
    }

    /// What EKS is told in an update call.
    pub fn on_update(self) -> ResolveConflicts {
        match self {
            Self::None => ResolveConflicts::None,
            Self::Overwrite => ResolveConflicts::Overwrite,
            Self::Preserve | Self::OverwriteOnCreate => ResolveConflicts::Preserve,
        }
    }
}

/// One UpdateAddon call.
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub name: String,
    /// The version that the task asks for, if it asks for one, or a step on the way there.
    pub target: Option<String>,
    /// It repeats the values that stay, because EKS takes an omitted role to mean none. Omitted
    /// associations stay, so those are here only if they change.
    pub settings: Settings,
}

impl Write for Update {
    type Key = Option<String>;

    fn key(&self) -> Option<String> {
        self.target.clone()
    }

    fn action(&self) -> Action {
        let version =
            self.target.as_ref().map(|version| format!(", with version {version}")).unwrap_or_default();
        Action::new(Effect::Update, "UpdateAddon", format!("update add-on {}{version}", self.name))
    }
}

impl InPlaceUpdate for Update {
    fn kind(&self) -> &'static str {
        "AddonUpdate"
    }

    fn name(&self) -> &str {
        &self.name
    }
}
