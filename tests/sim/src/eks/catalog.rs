//! The add-ons on offer: their versions and what their configuration may hold.

use serde_json::{Map, Value, json};

use super::versions::{self, SUPPORTED};
use super::{Cx, invalid};
use crate::wire::{Result, require};

pub(super) struct Offer {
    pub name: &'static str,
    /// Runs a deployment, so it is degraded without nodes. A daemon set is content with none.
    pub needs_nodes: bool,
    /// Latest, default and oldest. `{}` stands for the cluster's minor. As text they sort differently.
    versions: [&'static str; 3],
    /// The top-level keys of its configuration, besides [`COMMON_KEYS`].
    keys: &'static str,
}

const COMMON_KEYS: &str = "affinity nodeSelector podAnnotations podLabels resources tolerations";

const OFFERS: [Offer; 6] = [
    Offer {
        name: "aws-ebs-csi-driver",
        needs_nodes: true,
        versions: ["v1.52.1-eksbuild.1", "v1.51.0-eksbuild.1", "v1.48.0-eksbuild.2"],
        keys: "controller defaultStorageClass node sidecars",
    },
    Offer {
        name: "coredns",
        needs_nodes: true,
        versions: ["v1.12.4-eksbuild.10", "v1.12.4-eksbuild.2", "v1.9.3-eksbuild.1"],
        keys: "autoScaling computeType corefile podDisruptionBudget replicaCount topologySpreadConstraints",
    },
    Offer {
        name: "eks-pod-identity-agent",
        needs_nodes: false,
        versions: ["v1.3.10-eksbuild.1", "v1.3.9-eksbuild.3", "v1.2.0-eksbuild.1"],
        keys: "agent daemonsets env",
    },
    Offer {
        name: "kube-proxy",
        needs_nodes: false,
        versions: ["v1.{}.1-eksbuild.2", "v1.{}.0-eksbuild.4", "v1.{}.0-eksbuild.2"],
        keys: "conntrack ipvs mode",
    },
    Offer {
        name: "metrics-server",
        needs_nodes: true,
        versions: ["v0.8.0-eksbuild.3", "v0.8.0-eksbuild.1", "v0.7.2-eksbuild.1"],
        keys: "addonResizer hostNetwork replicas",
    },
    Offer {
        name: "vpc-cni",
        needs_nodes: false,
        versions: ["v1.21.1-eksbuild.1", "v1.20.4-eksbuild.2", "v1.19.6-eksbuild.7"],
        keys: "enableNetworkPolicy enableWindowsIpam eniConfig env init nodeAgent",
    },
];

pub(super) fn offer(name: &str) -> Result<&'static Offer> {
    OFFERS
        .iter()
        .find(|offer| offer.name == name)
        .ok_or_else(|| invalid(format!("Addon {name} specified is not supported")))
}

impl Offer {
    fn versions_for(&self, minor: u32) -> [String; 3] {
        self.versions.map(|version| version.replace("{}", &minor.to_string()))
    }

    /// The version asked for, if it suits the cluster's, or else the default one.
    pub fn version(&self, kubernetes: &str, asked: &Value) -> Result<String> {
        let all = self.versions_for(versions::supported_minor(kubernetes)?);
        let version = asked.as_str().unwrap_or(&all[1]);
        require!(
            all.iter().any(|known| known == version),
            invalid,
            "Addon version specified is not supported"
        );
        Ok(version.into())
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

    /// Each version with the Kubernetes versions that it suits, of those asked about.
    fn describe_versions(&self, kubernetes: Option<&str>) -> Vec<Value> {
        let mut all: Vec<(String, Vec<Value>)> = vec![];
        for minor in SUPPORTED
            .rev()
            .filter(|minor| kubernetes.is_none_or(|asked| versions::minor(asked) == Some(*minor)))
        {
            for (rank, version) in self.versions_for(minor).into_iter().enumerate() {
                let suits = json!({"clusterVersion": format!("1.{minor}"), "platformVersions": ["*"], "defaultVersion": rank == 1});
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
        let versions = offer.describe_versions(cx.request.param("kubernetesVersion"));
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
        offer.describe_versions(None).iter().any(|known| known["addonVersion"] == version),
        invalid,
        "Addon version specified is not supported"
    );
    let properties: Value = offer.keys().map(|key| (key, json!({}))).collect();
    let schema = json!({"type": "object", "additionalProperties": false, "properties": properties});
    Ok(json!({"addonName": offer.name, "addonVersion": version, "configurationSchema": schema.to_string()}))
}
