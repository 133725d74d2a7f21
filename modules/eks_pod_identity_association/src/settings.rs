//! An association as EKS describes it.

use converge_common::tags::Tags;
use converge_common::{Fields, policy};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Association {
    /// A new association of the same service account has another.
    pub association_id: String,
    pub association_arn: String,
    pub owner_arn: Option<String>,
    #[serde(flatten)]
    pub settings: Settings,
    #[serde(default)]
    pub tags: Tags,
}

/// What an update can change. It is read from EKS's description and written under the arguments' names.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Settings {
    pub role_arn: String,
    #[serde(default, deserialize_with = "unless_empty")]
    pub target_role_arn: Option<String>,
    pub disable_session_tags: Option<bool>,
    /// JSON text.
    #[serde(default, deserialize_with = "unless_empty")]
    pub policy: Option<String>,
    /// No argument sets this one, and the SDK cannot send it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload_identity_config: Option<Fields>,
}

fn unless_empty<'de, D: Deserializer<'de>>(source: D) -> Result<Option<String>, D::Error> {
    Ok(Option::<String>::deserialize(source)?.filter(|text| !text.is_empty()))
}

impl Settings {
    /// The role whose credentials the pods end up with.
    pub fn role_of_pods(&self) -> &str {
        self.target_role_arn.as_deref().filter(|target| !target.is_empty()).unwrap_or(&self.role_arn)
    }

    /// Whether the session policy says the same as the JSON text `wanted`.
    pub fn has_policy(&self, wanted: &str) -> bool {
        let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
        let have = self.policy.as_deref().and_then(parse);
        have.zip(parse(wanted)).is_some_and(|(have, wanted)| policy::equivalent(&have, &wanted))
    }
}
