//! What IAM stores.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use crate::query::Tags;
use crate::sts::arn_part;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Role {
    pub name: String,
    pub path: String,
    pub arn: String,
    pub id: String,
    pub created_at: f64,
    pub trust: Value,
    /// What other services still see for a moment after the trust policy has changed.
    #[serde(skip)]
    pub earlier_trust: Value,
    pub description: Option<String>,
    pub max_session_duration: u32,
    pub boundary: Option<String>,
    pub tags: Tags,
    pub attached: BTreeSet<String>,
    /// Documents by name, as they were sent.
    pub inline: BTreeMap<String, String>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Provider {
    pub arn: String,
    /// Without the scheme.
    pub url: String,
    pub created_at: f64,
    pub client_ids: BTreeSet<String>,
    pub thumbprints: Vec<String>,
    pub tags: Tags,
}

/// An instance profile that was made through the API.
#[derive(Clone, Serialize)]
pub(crate) struct Profile {
    pub arn: String,
    pub path: String,
    pub tags: Tags,
}

/// Roles and providers are by ARN.
#[derive(Clone, Default)]
pub(crate) struct Iam {
    pub roles: BTreeMap<String, Role>,
    /// The ARNs of roles that were deleted and not made again.
    pub deleted_roles: BTreeSet<String>,
    /// When each role that has been deleted was last deleted, by ARN.
    pub deleted_at: BTreeMap<String, f64>,
    /// The instance profiles of EKS's whose role has been taken out.
    pub emptied_profiles: BTreeSet<String>,
    pub providers: BTreeMap<String, Provider>,
    /// The ARNs of the managed policies that a test has added.
    pub policies: BTreeSet<String>,
    /// The documents of those that a test has given one. Any other only allows.
    pub policy_documents: BTreeMap<String, Value>,
    /// The ARN of the role in each instance profile, by the profile's name.
    pub instance_profiles: BTreeMap<String, String>,
    /// By name.
    pub profiles: BTreeMap<String, Profile>,
}

impl Iam {
    /// Names are unique in an account whatever their letter case and path (IAM API reference, CreateRole).
    pub fn role_named(&self, account: &str, name: &str) -> Option<&Role> {
        self.roles
            .values()
            .find(|role| arn_part(&role.arn, 4) == account && role.name.eq_ignore_ascii_case(name))
    }
}
