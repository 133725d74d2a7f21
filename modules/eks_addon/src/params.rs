//! The arguments, and the fields that are returned.

use std::collections::BTreeSet;

use converge_common::tags::Tags;
use converge_common::{Common, Error, Result, State};
use converge_eks::child::ChildSpec;
use converge_eks::names::{ClusterName, RoleArn};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::associations::Association;
use crate::configuration::Configuration;
use crate::settings::{Addon, Conflicts, NamespaceConfig, Options, Settings};

/// Install, update or remove an add-on of an EKS cluster.
///
/// An add-on whose pods have no nodes to run on is `DEGRADED` and recovers once there are some. It
/// is reported with its health issues and never created again for that; `wait` waits for `ACTIVE`.
/// A run that has something to change waits while the cluster is being created or updated.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {
        "name": "coredns", "cluster_name": "prod", "version": "default", "configuration": {"replicaCount": 3},
        "resolve_conflicts": "OVERWRITE", "wait": true
    },
    {"name": "coredns", "cluster_name": "prod", "state": "absent", "preserve": true}
]))]
pub struct Params {
    /// The add-on's name, such as `coredns` or `vpc-cni`.
    #[schemars(extend(
        "pattern" = "^[0-9A-Za-z][A-Za-z0-9_.-]*$",
        "x-expects" = "letters, digits, dots, - and _, starting with a letter or a digit"
    ))]
    name: String,
    /// The cluster that the add-on is in.
    cluster_name: ClusterName,
    /// An exact version such as `v1.11.4-eksbuild.2`, a minimum such as `>=v1.11`, or `default` or
    /// `latest`, which are looked up on every run for the cluster's Kubernetes version. Omitted, a new
    /// add-on gets the default and an existing one keeps its version. `vpc-cni` gets there one of its
    /// minors at a time.
    #[schemars(extend("pattern" = "^(>= *v?[0-9][!-~]*|[!-=?-~][!-~]*)$", "x-expects" = "a version, a minimum such as >=v1.11, `default` or `latest`"))]
    version: Option<String>,
    /// Let `version` be lower than the installed one. Without it, `default` and `latest` leave a newer
    /// one as it is, and a lower exact version is refused.
    #[serde(default)]
    allow_downgrade: bool,
    /// The add-on's whole configuration: an object, or JSON or YAML text. It is compared by
    /// meaning, so layout and the order of keys never count. `{}` returns to the defaults. Results
    /// mask its secrets, and a mask that is given back leaves its secret as it is.
    #[schemars(extend("type" = ["object", "string", "null"]))]
    configuration: Option<Value>,
    /// The IAM role for the add-on's service account, through the cluster's OIDC provider.
    service_account_role_arn: Option<RoleArn>,
    /// Take the service account's role away, so that the add-on's pods use a pod identity
    /// association or the nodes' role. It excludes `service_account_role_arn`.
    #[serde(default)]
    purge_service_account_role: bool,
    /// The exact set of pod identity associations that the add-on owns; `[]` deletes them. They need
    /// the add-on `eks-pod-identity-agent`, or Auto Mode.
    #[schemars(length(max = 100))]
    pod_identity_associations: Option<Vec<Association>>,
    /// Where the add-on is installed, instead of its default namespace. It cannot change later.
    namespace_config: Option<NamespaceConfig>,
    /// What a create or an update does with fields that were changed inside the cluster: `NONE`
    /// fails, which is EKS's default, `OVERWRITE` takes them over and `PRESERVE` keeps them.
    /// `OVERWRITE_ON_CREATE` is `OVERWRITE` to create and `PRESERVE` to update. It is no change by itself.
    resolve_conflicts: Option<Conflicts>,
    /// With `state: absent`, leave the software running in the cluster, no longer managed by EKS.
    #[serde(default)]
    preserve: bool,
}

impl Params {
    pub fn into_spec(self, common: &Common) -> Result<ChildSpec<Addon>> {
        let settings = Settings {
            version: self.version,
            configuration: self.configuration.map(Configuration::from_argument).transpose()?,
            service_account_role_arn: self.service_account_role_arn.map(Into::into),
            namespace_config: self.namespace_config.filter(|config| config.namespace.is_some()),
            pod_identity_associations: self.pod_identity_associations.map(BTreeSet::from_iter),
            ..Settings::default()
        };
        let purge_role = self.purge_service_account_role;
        if common.state == State::Present {
            check_roles(&settings, purge_role)?;
        }
        let options = Options {
            conflicts: self.resolve_conflicts,
            purge_role,
            allow_downgrade: self.allow_downgrade,
            waits: common.wait,
        };
        let spec = ChildSpec::new(self.cluster_name.into(), self.name, settings, options).with_common(common);
        // A failed installation is removed without touching what runs in the cluster.
        Ok(ChildSpec { preserve: self.preserve || common.state == State::Present, ..spec })
    }
}

fn check_roles(settings: &Settings, purge_role: bool) -> Result<()> {
    if purge_role && settings.service_account_role_arn.is_some() {
        return Err(Error::invalid(
            "`service_account_role_arn` and `purge_service_account_role` exclude each other",
        ));
    }
    let mut seen = BTreeSet::new();
    let mut accounts = settings.pod_identity_associations.iter().flatten().map(|it| &it.service_account);
    match accounts.find(|account| !seen.insert(*account)) {
        Some(account) => {
            Err(Error::invalid(format!("`pod_identity_associations` gives {account} two roles")))
        }
        None => Ok(()),
    }
}

#[derive(JsonSchema)]
#[allow(dead_code, reason = "it only documents the result")]
pub struct Returns {
    /// The add-on's name.
    addon_name: Option<String>,
    /// The add-on's ARN.
    addon_arn: Option<String>,
    /// The installed version.
    addon_version: Option<String>,
    /// The cluster's name.
    cluster_name: Option<String>,
    /// The configuration, as the text that EKS holds. If that has secrets, it is JSON with masks in their place.
    configuration_values: Option<String>,
    /// The IAM role of the add-on's service account.
    service_account_role_arn: Option<String>,
    /// The ARNs of the pod identity associations that the add-on owns.
    pod_identity_associations: Option<Vec<String>>,
    /// Its `namespace` is where the add-on is installed.
    namespace_config: Option<converge_common::Fields>,
    /// `CREATING`, `ACTIVE`, `UPDATING`, `DEGRADED` or `DELETING`.
    status: Option<String>,
    /// `issues`, a list of `code`, `message` and `resource_ids`.
    health: Option<converge_common::Fields>,
    /// The add-on's tags.
    tags: Option<Tags>,
    /// When the add-on was created, in ISO 8601.
    created_at: Option<String>,
    /// When it last changed, in ISO 8601.
    modified_at: Option<String>,
}
