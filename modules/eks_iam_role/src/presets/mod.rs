//! The permissions of well-known controllers.
//!
//! Two things here are a stored format, which a later release must still know: the names of the inline
//! policies, and the tags that say which of AWS's policies a preset attached.

mod controllers;
mod load_balancer;

use std::collections::BTreeSet;

use converge_common::text::show;
use ring::digest::{SHA256, digest};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::purpose::CNI_POLICY;

/// The start of the key of each tag that claims a managed policy for a preset.
pub const CLAIM: &str = "converge:preset:";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Preset {
    LoadBalancerController,
    ClusterAutoscaler,
    ExternalDns,
    CertManager,
    EbsCsi,
    EfsCsi,
    VpcCni,
    VpcCniIpv6,
}

/// What a preset's policy is narrowed to.
pub struct Scope<'a> {
    pub partition: &'a str,
    pub region: &'a str,
    pub cluster: &'a str,
    /// The ids of hosted zones, or `*`.
    pub zones: &'a BTreeSet<String>,
}

pub enum Policy {
    /// One of AWS's, by its path and name.
    Managed(&'static str),
    /// Its name, or the start of that, and what makes its statements.
    Inline(&'static str, fn(&Scope<'_>) -> Vec<Value>),
}

impl Preset {
    pub const ALL: [Self; 8] = [
        Self::LoadBalancerController,
        Self::ClusterAutoscaler,
        Self::ExternalDns,
        Self::CertManager,
        Self::EbsCsi,
        Self::EfsCsi,
        Self::VpcCni,
        Self::VpcCniIpv6,
    ];

    pub(crate) fn policy(self) -> Policy {
        match self {
            Self::LoadBalancerController => {
                Policy::Inline("ConvergeLoadBalancerController", load_balancer::statements)
            }
            Self::ClusterAutoscaler => Policy::Inline("ConvergeClusterAutoscaler", controllers::autoscaler),
            Self::ExternalDns => Policy::Inline("ConvergeExternalDns", controllers::external_dns),
            Self::CertManager => Policy::Inline("ConvergeCertManager", controllers::cert_manager),
            Self::EbsCsi => Policy::Managed("service-role/AmazonEBSCSIDriverPolicy"),
            Self::EfsCsi => Policy::Managed("service-role/AmazonEFSCSIDriverPolicy"),
            Self::VpcCni => Policy::Managed(CNI_POLICY),
            Self::VpcCniIpv6 => Policy::Inline("ConvergeVpcCniIpv6", controllers::ipv6_cni),
        }
    }

    /// Its policy names the cluster, so a role that clusters share has one for each.
    pub fn is_per_cluster(self) -> bool {
        matches!(self, Self::LoadBalancerController | Self::ClusterAutoscaler)
    }

    pub fn uses_zones(self) -> bool {
        matches!(self, Self::ExternalDns | Self::CertManager)
    }

    /// The name of its inline policy, if it has one.
    pub(crate) fn inline_name(self, region: &str, cluster: &str) -> Option<String> {
        let Policy::Inline(stem, _) = self.policy() else { return None };
        if !self.is_per_cluster() {
            return Some(stem.to_owned());
        }
        let hash = digest(&SHA256, format!("{region}/{cluster}").as_bytes());
        Some(format!("{stem}-{}", hex::encode(&hash.as_ref()[..8])))
    }

    /// The preset whose inline policy has this name, for any cluster.
    pub(crate) fn of_inline(name: &str) -> Option<Self> {
        let (start, hash) = name.split_once('-').map_or((name, None), |(start, hash)| (start, Some(hash)));
        Self::ALL.into_iter().find(|preset| {
            matches!(preset.policy(), Policy::Inline(stem, _) if stem.eq_ignore_ascii_case(start))
                && hash.map(str::len) == preset.is_per_cluster().then_some(16)
        })
    }

    /// The key of the tag that says that this preset attached its managed policy.
    pub(crate) fn claim(self) -> String {
        format!("{CLAIM}{}", show(self))
    }
}

/// A statement that allows the `actions` of one service, which are separated by spaces.
fn allow(sid: &str, service: &str, actions: &str, resources: impl Serialize) -> Value {
    allow_all(sid, &[(service, actions)], resources)
}

fn allow_all(sid: &str, actions: &[(&str, &str)], resources: impl Serialize) -> Value {
    let actions: Vec<String> = actions
        .iter()
        .flat_map(|(service, names)| names.split_whitespace().map(move |name| format!("{service}:{name}")))
        .collect();
    json!({"Sid": sid, "Effect": "Allow", "Action": actions, "Resource": resources})
}

fn when(condition: Value, mut statement: Value) -> Value {
    statement["Condition"] = condition;
    statement
}

impl Scope<'_> {
    /// An ARN in the role's region.
    fn arn(&self, service: &str, resource: &str) -> String {
        format!("arn:{}:{service}:{}:*:{resource}", self.partition, self.region)
    }
}
