//! What `presets` adds to a role's policies, and what it takes away.
//!
//! An inline policy is ours by its name. One of AWS's policies could have been attached by anybody, so
//! it is ours only while a tag of the role claims it. The tag is set before the policy is attached, and
//! removed after it is detached, so that the next run can finish a killed one.

use std::collections::BTreeSet;

use converge_common::policy;
use converge_common::tags::Tags;
use serde_json::{Value, json};

use super::types::Memory;
use crate::observed::{Observed, aws_policy};
use crate::presets::{Policy, Preset, Scope};
use crate::spec::Spec;

pub struct Presets {
    /// The task, with the presets' policies among its own.
    pub spec: Spec,
    /// The ARNs and the inline policies' names of the presets that are no longer listed.
    pub dropped: BTreeSet<String>,
    pub new_claims: Tags,
    pub ended_claims: Vec<String>,
}

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory, warnings: &mut Vec<String>) -> Presets {
    let mut all = Presets {
        spec: spec.clone(),
        dropped: BTreeSet::new(),
        new_claims: Tags::new(),
        ended_claims: Vec::new(),
    };
    if spec.presets.is_none() && !spec.purge_policies {
        return all;
    }
    let (partition, region, cluster) = (have.partition(), have.region.as_str(), spec.cluster_name());
    for preset in Preset::ALL {
        let is_wanted = spec.has_preset(preset);
        match preset.policy() {
            Policy::Managed(name) => {
                let (arn, claim) = (aws_policy(partition, name), preset.claim());
                let claims =
                    |seen: &Observed| seen.role.as_ref().is_some_and(|role| role.tags.contains_key(&claim));
                let is_claimed = claims(have);
                // A read that lags can still show the policy once its tag is gone.
                let was_claimed = memory.observations().any(|then| then.id() == have.id() && claims(then));
                if is_wanted {
                    if !is_claimed && !have.attached.contains(&arn) {
                        all.new_claims.insert(claim, name.to_owned());
                    }
                    all.spec.managed.insert(arn);
                } else if is_claimed || was_claimed {
                    all.dropped.insert(arn);
                    all.ended_claims.extend(is_claimed.then_some(claim));
                }
            }
            Policy::Inline(_, statements) => {
                let name = preset.inline_name(region, cluster).unwrap_or_default();
                if is_wanted {
                    let scope = Scope { partition, region, cluster, zones: &zones(spec, have, preset) };
                    let document = json!({"Version": "2012-10-17", "Statement": statements(&scope)});
                    all.spec.inline.insert(name, document);
                } else {
                    all.dropped.insert(name);
                }
            }
        }
    }
    let is_for_another_cluster = |name: &&String| {
        Preset::of_inline(name).is_some_and(Preset::is_per_cluster)
            && !all.spec.inline.contains_key(*name)
            && !all.dropped.contains(*name)
    };
    for name in have.inline.keys().filter(is_for_another_cluster).filter(|_| !spec.purge_policies) {
        warnings.push(format!(
            "inline policy {name} stays, since it is a preset for another cluster; `purge_policies: true` removes it"
        ));
    }
    all
}

/// Omitted, `hosted_zones` stay as they are in the preset's policy, or else in that of the other one.
fn zones(spec: &Spec, have: &Observed, preset: Preset) -> BTreeSet<String> {
    let stored = |preset: Preset| {
        let document = have.inline.get(&preset.inline_name(&have.region, spec.cluster_name())?)?;
        let edits = |it: &&Value| {
            it["Effect"] == "Allow" && policy::covers_action(it, "route53:ChangeResourceRecordSets")
        };
        let arns = policy::items(&document["Statement"]).iter().filter(edits);
        let arns = arns.flat_map(|it| policy::texts(&it["Resource"]));
        let ids: BTreeSet<String> =
            arns.filter_map(|arn| Some(arn.split_once(":hostedzone/")?.1.to_owned())).collect();
        (!ids.is_empty()).then_some(ids)
    };
    let kept = || [preset, Preset::ExternalDns, Preset::CertManager].into_iter().find_map(stored);
    spec.hosted_zones.clone().or_else(kept).unwrap_or_else(|| ["*".to_owned()].into())
}

/// The inline policies that are narrowed to the task's cluster.
pub fn of_cluster(spec: &Spec, have: &Observed) -> Vec<String> {
    let per_cluster = Preset::ALL.into_iter().filter(|preset| preset.is_per_cluster());
    let names = per_cluster.filter_map(|preset| preset.inline_name(&have.region, spec.cluster_name()));
    names.filter(|name| have.inline.contains_key(name)).collect()
}
