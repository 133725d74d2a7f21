//! An add-on's settings and its update.

use converge_common::{Action, Fact, Write};
use converge_eks::Resource;
use converge_eks::child::{ChildTypes, InPlaceUpdate};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::catalogue::Catalogue;
use crate::configuration::Configuration;

/// Add-ons, as a kind of resource for [`converge_eks::child::ChildReconciler`].
pub struct Addon;

impl ChildTypes for Addon {
    const HAS_UPDATES: bool = true;
    const HAS_STAND_IN: bool = false;
    type Settings = Settings;
    type Options = Options;
    type Update = Update;
    type Facts = Fact<Catalogue>;
    type Need = NeedCatalogue;

    fn resource(name: String) -> Resource {
        Resource::Addon(name)
    }
}

#[derive(Debug, PartialEq)]
pub struct NeedCatalogue;

/// In a spec, `None` leaves a setting unmanaged.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Settings {
    /// In a spec, it can also be `default` or `latest`.
    #[serde(rename(deserialize = "addon_version"))]
    pub version: Option<String>,
    #[serde(rename(deserialize = "configuration_values"))]
    pub configuration: Option<Configuration>,
    pub service_account_role_arn: Option<String>,
    pub namespace_config: Option<NamespaceConfig>,
    /// The ARNs of the associations that the add-on owns.
    #[serde(default, skip_serializing)]
    pub pod_identity_associations: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct NamespaceConfig {
    pub namespace: Option<String>,
}

impl Settings {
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
            ..old.clone()
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub conflicts: Option<Conflicts>,
    pub preserve: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Conflicts {
    None,
    Overwrite,
    Preserve,
}

/// One UpdateAddon call.
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub name: String,
    /// The version that the task asks for, if it asks for one.
    pub target: Option<String>,
    /// It repeats the values that stay, because EKS takes an omitted role to mean none.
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
        Action::new("UpdateAddon", format!("update add-on {}{version}", self.name))
    }
}

impl InPlaceUpdate for Update {
    fn kind(&self) -> &'static str {
        "AddonUpdate"
    }
}
