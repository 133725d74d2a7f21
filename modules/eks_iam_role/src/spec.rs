//! The arguments, checked against each other.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::policy::{self, Document};
use converge_common::text::{quote, show};
use converge_common::{Common, Error, Result, State, tags};
use serde_json::Value;

use crate::params::{HostedZone, InlinePolicy, Params, ServiceAccount};
use crate::presets::Preset;
use crate::purpose::{CNI_POLICY, Purpose};
use crate::quotas::{self, MOST_INLINE_CHARACTERS};

/// `None` leaves a setting unmanaged.
#[derive(Clone, Debug)]
pub struct Spec {
    pub state: State,
    pub name: String,
    pub purpose: Purpose,
    /// Always there for a purpose that is per cluster.
    pub cluster: Option<String>,
    /// The service accounts as tokens name them: `system:serviceaccount:NAMESPACE:NAME`.
    pub subjects: Option<BTreeSet<String>>,
    /// ARNs and names, as they were given.
    pub managed: BTreeSet<String>,
    pub inline: BTreeMap<String, Value>,
    pub presets: Option<BTreeSet<Preset>>,
    /// Their ids, or `*`.
    pub hosted_zones: Option<BTreeSet<String>>,
    pub purge_policies: bool,
    pub purge_trust: bool,
    pub cni_policy: Option<bool>,
    pub force: bool,
    pub path: Option<String>,
    pub description: Option<String>,
    pub boundary: Option<String>,
    pub max_session_duration: Option<u32>,
    pub tags: tags::Wanted,
    /// For a module that makes a role for its own use: the tag that says so. The role is created with it,
    /// and one of the same name without it is never changed or deleted.
    pub owner: Option<(String, String)>,
}

impl Spec {
    pub fn new(params: Params, common: &Common) -> Result<Self> {
        let purpose = params.purpose;
        if purpose.is_per_cluster() && params.cluster_name.is_none() {
            return Err(Error::invalid(format!("the purpose {} needs `cluster_name`", show(purpose))));
        }
        if purpose != Purpose::Irsa && params.service_accounts.is_some() {
            return Err(Error::invalid(format!(
                "`service_accounts` is for the purpose irsa, and would not narrow the trust of {}",
                show(purpose)
            )));
        }
        let needs_subjects = purpose == Purpose::Irsa && common.state == State::Present && params.purge_trust;
        if needs_subjects && params.service_accounts.is_none() {
            return Err(Error::invalid(
                "`purge_trust` needs `service_accounts`, with those that are to stay",
            ));
        }
        if purpose != Purpose::Node && params.cni_policy.is_some() {
            return Err(Error::invalid("`cni_policy` is for the purpose node"));
        }
        let mut managed = params.managed_policies.iter().flatten();
        if params.cni_policy == Some(false) && managed.any(|it| it.0.rsplit('/').next() == Some(CNI_POLICY)) {
            return Err(Error::invalid(format!(
                "`cni_policy` is false, but `managed_policies` has {CNI_POLICY}"
            )));
        }
        check_presets(&params, common.state)?;
        distinct_ignoring_case("tags", common.tags.tags.iter().flat_map(|tags| tags.keys()))?;
        let inline = inline_policies(params.inline_policies.unwrap_or_default())?;
        let subject = |it: ServiceAccount| format!("system:serviceaccount:{}:{}", it.namespace, it.name);
        let zone_id = |zone: HostedZone| zone.0.rsplit('/').next().unwrap_or_default().to_owned();
        Ok(Self {
            state: common.state,
            name: params.name,
            purpose,
            cluster: params.cluster_name.map(Into::into),
            subjects: params.service_accounts.map(|all| all.into_iter().map(subject).collect()),
            managed: params.managed_policies.into_iter().flatten().map(|policy| policy.0).collect(),
            inline,
            presets: params.presets.map(BTreeSet::from_iter),
            hosted_zones: params.hosted_zones.map(|all| all.into_iter().map(zone_id).collect()),
            purge_policies: params.purge_policies,
            purge_trust: params.purge_trust,
            cni_policy: params.cni_policy,
            force: params.force,
            path: params.path,
            description: params.description,
            boundary: params.permissions_boundary,
            max_session_duration: params.max_session_duration,
            tags: common.tags.clone(),
            owner: None,
        })
    }

    pub fn cluster_name(&self) -> &str {
        self.cluster.as_deref().unwrap_or_default()
    }

    pub fn has_preset(&self, preset: Preset) -> bool {
        self.presets.as_ref().is_some_and(|all| all.contains(&preset))
    }
}

fn check_presets(params: &Params, state: State) -> Result<()> {
    let presets = params.presets.as_deref().unwrap_or_default();
    let runs_pods = matches!(params.purpose, Purpose::Irsa | Purpose::PodIdentity | Purpose::Node);
    let needs_cluster =
        presets.iter().find(|preset| preset.is_per_cluster() && params.cluster_name.is_none());
    let mut inline = params.inline_policies.iter().flat_map(BTreeMap::keys);
    let taken = inline.find(|name| params.presets.is_some() && Preset::of_inline(name).is_some());
    let fault = if !presets.is_empty() && !runs_pods {
        "`presets` is for the purposes irsa, pod_identity and node".to_owned()
    } else if let Some(preset) = needs_cluster.filter(|_| state == State::Present) {
        format!("the preset {} needs `cluster_name`, which it is narrowed to", show(preset))
    } else if params.hosted_zones.is_some() && !presets.iter().any(|preset| preset.uses_zones()) {
        "`hosted_zones` needs external_dns or cert_manager in `presets`".to_owned()
    } else if params.cni_policy == Some(false) && presets.contains(&Preset::VpcCni) {
        "`cni_policy` is false, but `presets` has vpc_cni".to_owned()
    } else if let Some(name) = taken {
        format!("the name {} in `inline_policies` belongs to a preset; choose another", quote(name))
    } else {
        return Ok(());
    };
    Err(Error::invalid(fault))
}

fn distinct_ignoring_case<'a>(argument: &str, mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = BTreeSet::new();
    match names.find(|name| !seen.insert(name.to_lowercase())) {
        Some(name) => Err(Error::invalid(format!(
            "`{argument}` has {} twice, since IAM ignores letter case there",
            quote(name)
        ))),
        None => Ok(()),
    }
}

/// Each policy is measured before it is parsed, so that no input takes much memory.
fn inline_policies(given: BTreeMap<String, InlinePolicy>) -> Result<BTreeMap<String, Value>> {
    /// One character can be written as an escape of this many.
    const LONGEST_ESCAPE: usize = 6;
    distinct_ignoring_case("inline_policies", given.keys())?;
    let too_large = || {
        Error::invalid(format!(
            "`inline_policies` have more than the {MOST_INLINE_CHARACTERS} characters that IAM allows a role; \
             move some to a managed policy"
        ))
    };
    let (mut policies, mut total) = (BTreeMap::new(), 0);
    for (name, InlinePolicy(given)) in given {
        if given.as_str().is_some_and(|text| quotas::size(text) > MOST_INLINE_CHARACTERS * LONGEST_ESCAPE) {
            return Err(too_large());
        }
        let document = inline_policy(&name, given)?;
        total += quotas::size(&document.to_string());
        if total > MOST_INLINE_CHARACTERS {
            return Err(too_large());
        }
        policies.insert(name, document);
    }
    Ok(policies)
}

const STATEMENT_MEMBERS: &[&str] =
    &["Sid", "Effect", "Action", "NotAction", "Resource", "NotResource", "Condition"];

/// The first member that is not among `known`, in quotes.
fn unknown_member(object: &Value, known: &[&str]) -> Option<String> {
    object.as_object()?.keys().find(|name| !known.contains(&name.as_str())).map(|name| quote(name))
}

/// Checks what IAM would refuse only after the role has been created.
fn inline_policy(name: &str, given: Value) -> Result<Value> {
    let invalid =
        |why: &str| Error::invalid(format!("the policy {} in `inline_policies` {why}", quote(name)));
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_+=,.@-".contains(letter);
    if !(1..=128).contains(&name.len()) || !name.chars().all(is_plain) {
        return Err(invalid("needs a name of 1 to 128 letters, digits and _+=,.@-"));
    }
    let document = match given {
        Value::String(text) => {
            let parsed =
                serde_json::from_str(&text).map_err(|why| invalid(&format!("is not JSON: {why}")))?;
            if Document::parse(&text).is_ok_and(|document| document.render().is_err()) {
                return Err(invalid(
                    "has a member twice, or a number that needs quotes to keep its spelling",
                ));
            }
            parsed
        }
        object => object,
    };
    let statements = policy::items(&document["Statement"]);
    if statements.is_empty() {
        return Err(invalid("has no `Statement`"));
    }
    if let Some(member) = unknown_member(&document, &["Version", "Id", "Statement"]) {
        return Err(invalid(&format!("has the unknown member {member}")));
    }
    if document.get("Version").is_some_and(|version| version != "2012-10-17" && version != "2008-10-17") {
        return Err(invalid("needs a `Version` of 2012-10-17, which names the policy language"));
    }
    let mut sids = BTreeSet::new();
    for (number, statement) in (1..).zip(statements) {
        let is_bad_sid =
            |sid: &str| !sid.chars().all(|it| it.is_ascii_alphanumeric()) || !sids.insert(sid.to_owned());
        let has = |member: &str| {
            [member, &format!("Not{member}")].iter().any(|key| !policy::items(&statement[*key]).is_empty())
        };
        let fault = if statement["Effect"] != "Allow" && statement["Effect"] != "Deny" {
            "needs an `Effect` of Allow or Deny"
        } else if has("Principal") {
            "must not have a `Principal`"
        } else if !has("Action") {
            "needs an `Action`"
        } else if !has("Resource") {
            "needs a `Resource`"
        } else if policy::sid(statement).is_some_and(is_bad_sid) {
            "needs a unique `Sid` of letters and digits"
        } else if let Some(member) = unknown_member(statement, STATEMENT_MEMBERS) {
            return Err(invalid(&format!("has the unknown member {member} in statement {number}")));
        } else {
            continue;
        };
        return Err(invalid(&format!("{fault} in statement {number}")));
    }
    Ok(document)
}
