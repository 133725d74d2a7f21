//! A Fargate profile's settings, and the facts that planning one needs.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use converge_common::Fact;
use converge_eks::Resource;
use converge_eks::child::ChildTypes;
use converge_eks::ec2::Subnet;
use converge_eks::names::Unordered;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Fargate profiles, as a kind of resource for [`converge_eks::child::ChildReconciler`].
pub struct Profile;

impl ChildTypes for Profile {
    const HAS_UPDATES: bool = false;
    const HAS_STAND_IN: bool = true;
    const CREATE: &'static str = "CreateFargateProfile";
    type Settings = Settings;
    type Options = ();
    type Update = Infallible;
    type Facts = Facts;
    type Need = Need;

    fn resource(name: String) -> Resource {
        Resource::FargateProfile(name)
    }
}

/// In a spec, `None` leaves a setting unmanaged.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Settings {
    #[serde(rename(deserialize = "pod_execution_role_arn"))]
    pub role_arn: Option<String>,
    pub subnets: Option<Unordered<String>>,
    pub selectors: Option<Unordered<Selector>>,
}

impl Settings {
    /// The namespaces that the selectors name.
    pub fn namespaces(&self) -> BTreeSet<&str> {
        self.selectors.as_deref().unwrap_or_default().iter().map(|it| it.namespace.as_str()).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct Selector {
    /// The pods' namespace. `*` and `?` are wildcards.
    #[schemars(length(max = 253))]
    pub namespace: String,
    /// Labels that a pod must all have.
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

/// What EC2 says of a new profile's subnets.
#[derive(Clone, Default)]
pub struct Facts {
    pub subnets: Fact<Vec<Subnet>>,
    pub public_subnets: Fact<Vec<String>>,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    Subnets(Vec<String>),
    PublicSubnets { vpc: String, ids: Vec<String> },
}
