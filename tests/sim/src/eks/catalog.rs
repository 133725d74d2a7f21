//! The add-ons on offer: their versions and what their configuration may hold.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use serde_json::{Map, Value, json};

use super::versions::{self, SUPPORTED};
use super::{Cx, invalid};
use crate::network::partition;
use crate::wire::{Result, require};

pub(super) struct Offer {
    pub name: &'static str,
    /// Runs a deployment, so it is degraded without nodes. A daemon set is content with none.
    pub needs_nodes: bool,
    /// Newest first, each with the minors that it suits. As text they sort differently. `{}` stands for the
    /// cluster's minor and the three before it, as far as kube-proxy may trail.
    versions: &'static [(&'static str, RangeInclusive<u32>)],
    /// Newest first, each with the first minor whose default it is.
    defaults: &'static [(&'static str, u32)],
    /// The top-level keys of its configuration, besides [`COMMON_KEYS`].
    keys: &'static str,
}

const COMMON_KEYS: &str = "affinity nodeSelector podAnnotations podLabels resources tolerations";

static OFFERS: [Offer; 6] = [
    Offer {
        name: "aws-ebs-csi-driver",
        needs_nodes: true,
        versions: &[
            ("v1.52.1-eksbuild.1", SUPPORTED),
            ("v1.51.0-eksbuild.1", SUPPORTED),
            ("v1.48.0-eksbuild.2", SUPPORTED),
            ("v1.44.0-eksbuild.1", 29..=33),
            ("v1.35.0-eksbuild.1", 29..=31),
        ],
        defaults: &[("v1.51.0-eksbuild.1", 33), ("v1.44.0-eksbuild.1", 31), ("v1.35.0-eksbuild.1", 29)],
        keys: "controller defaultStorageClass node sidecars",
    },
    Offer {
        name: "coredns",
        needs_nodes: true,
        versions: &[
            ("v1.13.1-eksbuild.1", 35..=35),
            ("v1.12.4-eksbuild.10", SUPPORTED),
            ("v1.12.4-eksbuild.2", SUPPORTED),
            ("v1.11.4-eksbuild.2", 29..=33),
            ("v1.11.3-eksbuild.1", 29..=32),
            ("v1.11.1-eksbuild.4", 29..=31),
            ("v1.9.3-eksbuild.1", SUPPORTED),
        ],
        defaults: &[
            ("v1.13.1-eksbuild.1", 35),
            ("v1.12.4-eksbuild.2", 33),
            ("v1.11.4-eksbuild.2", 32),
            ("v1.11.3-eksbuild.1", 31),
            ("v1.11.1-eksbuild.4", 29),
        ],
        keys: "autoScaling computeType corefile podDisruptionBudget replicaCount topologySpreadConstraints",
    },
    Offer {
        name: "eks-pod-identity-agent",
        needs_nodes: false,
        versions: &[
            ("v1.3.10-eksbuild.1", SUPPORTED),
            ("v1.3.9-eksbuild.3", SUPPORTED),
            ("v1.2.0-eksbuild.1", SUPPORTED),
        ],
        defaults: &[("v1.3.9-eksbuild.3", 29)],
        keys: "agent daemonsets env",
    },
    Offer {
        name: "kube-proxy",
        needs_nodes: false,
        versions: &[
            ("v1.{}.1-eksbuild.2", SUPPORTED),
            ("v1.{}.0-eksbuild.4", SUPPORTED),
            ("v1.{}.0-eksbuild.2", SUPPORTED),
        ],
        defaults: &[("v1.{}.0-eksbuild.4", 29)],
        keys: "conntrack ipvs mode",
    },
    Offer {
        name: "metrics-server",
        needs_nodes: true,
        versions: &[
            ("v0.8.0-eksbuild.3", SUPPORTED),
            ("v0.8.0-eksbuild.1", SUPPORTED),
            ("v0.7.2-eksbuild.1", SUPPORTED),
        ],
        defaults: &[("v0.8.0-eksbuild.1", 32), ("v0.7.2-eksbuild.1", 29)],
        keys: "addonResizer hostNetwork replicas",
    },
    Offer {
        name: "vpc-cni",
        needs_nodes: false,
        versions: &[
            ("v1.21.1-eksbuild.1", SUPPORTED),
            ("v1.20.4-eksbuild.2", SUPPORTED),
            ("v1.19.6-eksbuild.7", SUPPORTED),
            ("v1.18.6-eksbuild.1", 29..=32),
            ("v1.17.1-eksbuild.1", 29..=31),
            ("v1.16.4-eksbuild.2", 29..=30),
        ],
        defaults: &[
            ("v1.21.1-eksbuild.1", 35),
            ("v1.20.4-eksbuild.2", 33),
            ("v1.19.6-eksbuild.7", 32),
            ("v1.18.6-eksbuild.1", 31),
            ("v1.17.1-eksbuild.1", 30),
            ("v1.16.4-eksbuild.2", 29),
        ],
        keys: "enableNetworkPolicy enableWindowsIpam eniConfig env init nodeAgent",
    },
];

pub(super) fn offer(name: &str) -> Result<&'static Offer> {
    OFFERS
        .iter()
        .find(|offer| offer.name == name)
        .ok_or_else(|| invalid(format!("Addon {name} specified is not supported")))
}

/// The minor of an add-on's own version: 19 for `v1.19.6-eksbuild.7`.
pub(super) fn minor_of(version: &str) -> Option<u32> {
    version.split('.').nth(1)?.parse().ok()
}

impl Offer {
    fn default_version(&self, minor: u32) -> String {
        let found = self.defaults.iter().find(|(_, first)| minor >= *first);
        found.map(|(version, _)| version.replace("{}", &minor.to_string())).unwrap_or_default()
    }

    fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.keys.split(' ').chain(COMMON_KEYS.split(' '))
    }

    pub fn check_configuration(&self, text: &str) -> Result<()> {
        if text.trim().is_empty() {
            return Ok(());
        }
        let refuse =
            |why: String| invalid(format!("ConfigurationValue provided in request is not supported: {why}"));
        let parsed =
            serde_json::from_str::<Map<String, Value>>(text).or_else(|_| serde_saphyr::from_str(text));
        for key in parsed.map_err(|_| refuse("it is not a JSON or YAML object".into()))?.keys() {
            require!(
                self.keys().any(|known| known == key),
                refuse,
                "Json schema validation failed with error: [$.{key}: is not defined in the schema and the schema \
                 does not allow additional properties]"
            );
        }
        Ok(())
    }
}

/// What is on offer for each Kubernetes version.
#[derive(Default)]
pub(crate) struct Catalog {
    /// The add-ons that a test has taken away, each with a Kubernetes version.
    pub withdrawn: HashSet<(String, String)>,
}

impl Catalog {
    pub(super) fn versions(&self, offer: &Offer, minor: u32) -> Vec<String> {
        let mut all = vec![];
        if self.withdrawn.contains(&(offer.name.into(), format!("1.{minor}"))) {
            return all;
        }
        // Recordings of ListInsights show a cluster's own kube-proxy as compatible with the next minor.
        for own in (minor - 3..=minor).rev() {
            let suiting = offer.versions.iter().filter(|(version, minors)| {
                minors.contains(&minor) && (own == minor || version.contains("{}"))
            });
            all.extend(suiting.map(|(version, _)| version.replace("{}", &own.to_string())));
        }
        all
    }

    /// The version asked for, if it suits the cluster's, or else the default one.
    pub(super) fn version(&self, offer: &Offer, kubernetes: &str, asked: &Value) -> Result<String> {
        let minor = versions::supported_minor(kubernetes)?;
        let version = asked.as_str().map_or_else(|| offer.default_version(minor), String::from);
        require!(
            self.versions(offer, minor).contains(&version),
            invalid,
            "Addon version specified is not supported"
        );
        Ok(version)
    }

    /// Each version with the Kubernetes versions that it suits, of those asked about.
    fn describe_versions(&self, offer: &Offer, kubernetes: Option<&str>) -> Vec<Value> {
        let mut all: Vec<(String, Vec<Value>)> = vec![];
        for minor in SUPPORTED
            .rev()
            .filter(|minor| kubernetes.is_none_or(|asked| versions::minor(asked) == Some(*minor)))
        {
            let default = offer.default_version(minor);
            for version in self.versions(offer, minor) {
                let suits = json!({"clusterVersion": format!("1.{minor}"), "platformVersions": ["*"], "defaultVersion": version == default});
                match all.iter_mut().find(|(known, _)| *known == version) {
                    Some((_, list)) => list.push(suits),
                    None => all.push((version, vec![suits])),
                }
            }
        }
        let describe = |(version, suits)| {
            json!({
                "addonVersion": version,
                "architecture": ["amd64", "arm64"],
                "compatibilities": suits,
                "requiresConfiguration": false,
            })
        };
        all.into_iter().map(describe).collect()
    }
}

pub(super) fn describe_versions(cx: &mut Cx) -> Result<Value> {
    let named =
        OFFERS.iter().filter(|offer| cx.request.param("addonName").is_none_or(|name| name == offer.name));
    let items = named.filter_map(|offer| {
        let versions = cx.state.eks.catalog.describe_versions(offer, cx.request.param("kubernetesVersion"));
        let item = json!({
            "addonName": offer.name,
            "addonVersions": versions,
            "publisher": "eks",
            "owner": "aws",
            "defaultNamespace": "kube-system",
        });
        (!versions.is_empty()).then(|| (offer.name.into(), item))
    });
    cx.page("addons", items.collect())
}

pub(super) fn describe_configuration(cx: &mut Cx) -> Result<Value> {
    let offer = offer(cx.request.param("addonName").unwrap_or(""))?;
    let version = cx.request.param("addonVersion").unwrap_or("");
    require!(
        cx.state
            .eks
            .catalog
            .describe_versions(offer, None)
            .iter()
            .any(|known| known["addonVersion"] == version),
        invalid,
        "Addon version specified is not supported"
    );
    let properties: Value = offer.keys().map(|key| (key, json!({}))).collect();
    let schema = json!({"type": "object", "additionalProperties": false, "properties": properties});
    // EKS user guide, "Retrieve IAM information about an Amazon EKS add-on", and the add-ons' own pages.
    let recommended = match offer.name {
        "aws-ebs-csi-driver" => Some(("ebs-csi-controller-sa", "service-role/AmazonEBSCSIDriverPolicy")),
        "vpc-cni" => Some(("aws-node", "AmazonEKS_CNI_Policy")),
        _ => None,
    };
    let identities = recommended.map(|(account, policy)| {
        let policy = format!("arn:{}:iam::aws:policy/{policy}", partition(&cx.request.region));
        json!([{"serviceAccount": account, "recommendedManagedPolicies": [policy]}])
    });
    Ok(json!({
        "addonName": offer.name,
        "addonVersion": version,
        "configurationSchema": schema.to_string(),
        "podIdentityConfiguration": identities,
    }))
}
