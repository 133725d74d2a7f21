//! The schemas of the document's parts, which are taken from their modules' own.

use std::borrow::Cow;
use std::marker::PhantomData;

use converge_common::{Fields, Module, fields, input};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};

/// The shared arguments that a part may have for itself. The rest are the whole task's.
const SHARED_WITH_PARTS: [&str; 3] = ["tags", "purge_tags", "wait_timeout"];

/// A module that can be a part.
pub trait Nested: Module {
    /// Its arguments that the platform decides, beside `cluster_name`.
    const WITHHELD: &[&str] = &[];
}

impl Nested for eks_access_entry::AccessEntry {}
impl Nested for eks_addon::EksAddon {
    const WITHHELD: &[&str] = &["preserve"];
}
impl Nested for eks_capability::EksCapability {}
impl Nested for eks_cluster::EksCluster {
    const WITHHELD: &[&str] =
        &["name", "version", "subnets", "access_entries", "purge_access_entries", "cascade"];
}
impl Nested for eks_iam_role::IamRole {}
impl Nested for eks_identity_provider::IdentityProvider {}
impl Nested for eks_karpenter::Karpenter {
    const WITHHELD: &[&str] = &["force"];
}
impl Nested for eks_kubeconfig::Kubeconfig {
    const WITHHELD: &[&str] = &["name"];
}
impl Nested for eks_nodegroup::EksNodegroup {}
impl Nested for eks_pod_identity_association::PodIdentityAssociation {}
impl Nested for eks_upgrade::EksUpgrade {
    const WITHHELD: &[&str] = &["name", "version", "wait_timeout"];
}
impl Nested for fargate_profile::FargateProfile {}
impl Nested for s3_state_bucket::StateBucket {
    const WITHHELD: &[&str] = &["force", "discard_state"];
}

/// Stands for the arguments of `M` in a schema.
pub struct ArgumentsOf<M>(PhantomData<M>);

impl<M: Nested> JsonSchema for ArgumentsOf<M> {
    fn schema_name() -> Cow<'static, str> {
        M::NAME.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let (properties, required) = arguments::<M>();
        object(properties, &required)
    }
}

/// The arguments that a part of `M`'s may have, and the names of those that it must.
fn arguments<M: Nested>() -> (Fields, Vec<Value>) {
    #[derive(JsonSchema)]
    struct OnlyShared {}
    let shared = input::schema::<OnlyShared>(M::SIGNATURE);
    let mut schema = input::schema::<M::Params>(M::SIGNATURE);
    let mut properties = fields::of(schema["properties"].take());
    properties.retain(|name, _| {
        let name = name.as_str();
        let is_the_tasks = shared["properties"].get(name).is_some() && !SHARED_WITH_PARTS.contains(&name);
        !is_the_tasks && name != "cluster_name" && !M::WITHHELD.contains(&name) && !M::IGNORES.contains(&name)
    });
    if let Some(tags) = properties.get_mut("tags") {
        tags["description"] = "Its own tags, beside the platform's.".into();
    }
    let is_left = |name: &&Value| name.as_str().is_some_and(|name| properties.contains_key(name));
    let required = schema["required"].as_array().into_iter().flatten().filter(is_left).cloned().collect();
    (properties, required)
}

fn object(properties: Fields, required: &[Value]) -> Schema {
    let mut schema = fields::of(json!({"type": "object", "properties": properties}));
    if !required.is_empty() {
        schema.insert("required".to_owned(), required.into());
    }
    schema.into()
}

/// Stands for an item of `service_accounts` in a schema.
pub struct ServiceAccount;

impl ServiceAccount {
    /// Its arguments that are eks_iam_role's.
    pub const OF_ITS_ROLE: [&str; 8] = [
        "presets",
        "hosted_zones",
        "managed_policies",
        "inline_policies",
        "purge_policies",
        "permissions_boundary",
        "tags",
        "purge_tags",
    ];
}

impl JsonSchema for ServiceAccount {
    fn schema_name() -> Cow<'static, str> {
        "ServiceAccount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let (binding, _) = arguments::<eks_pod_identity_association::PodIdentityAssociation>();
        let (mut role, _) = arguments::<eks_iam_role::IamRole>();
        let mut properties = fields::of(json!({
            "namespace": binding.get("namespace"),
            "name": binding.get("service_account"),
            "identity": {
                "description": "How its pods get the role: by default `pod_identity`, or `irsa` where a Fargate \
                    profile selects the namespace. With `irsa`, annotate the service account with the result's `role_arn`.",
                "type": ["string", "null"],
                "enum": ["pod_identity", "irsa", null],
            },
        }));
        properties.extend(Self::OF_ITS_ROLE.iter().filter_map(|name| role.remove_entry(*name)));
        object(properties, &["namespace".into(), "name".into()])
    }
}
