//! The arguments, checked against each other.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::policy::{self, Document};
use converge_common::text::{quote, show};
use converge_common::{Common, Error, Result, State, tags};
use serde_json::Value;

use crate::params::{Params, ServiceAccount};
use crate::purpose::Purpose;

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
    pub purge_policies: bool,
    pub path: Option<String>,
    pub description: Option<String>,
    pub boundary: Option<String>,
    pub max_session_duration: Option<u32>,
    pub tags: tags::Wanted,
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
        let inline = params.inline_policies.unwrap_or_default();
        distinct_ignoring_case("inline_policies", inline.keys())?;
        distinct_ignoring_case("tags", common.tags.tags.iter().flat_map(|tags| tags.keys()))?;
        let inline =
            inline.into_iter().map(|(name, given)| Ok((name.clone(), inline_policy(&name, given.0)?)));
        let subject = |it: ServiceAccount| format!("system:serviceaccount:{}:{}", it.namespace, it.name);
        Ok(Self {
            state: common.state,
            name: params.name,
            purpose,
            cluster: params.cluster_name.map(Into::into),
            subjects: params.service_accounts.map(|all| all.into_iter().map(subject).collect()),
            managed: params.managed_policies.into_iter().flatten().map(|policy| policy.0).collect(),
            inline: inline.collect::<Result<_>>()?,
            purge_policies: params.purge_policies,
            path: params.path,
            description: params.description,
            boundary: params.permissions_boundary,
            max_session_duration: params.max_session_duration,
            tags: common.tags.clone(),
        })
    }

    pub fn cluster_name(&self) -> &str {
        self.cluster.as_deref().unwrap_or_default()
    }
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
