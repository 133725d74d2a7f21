//! Reads the ConfigMap's three strings as aws-iam-authenticator does.

use std::collections::{BTreeMap, BTreeSet};

use converge_common::text::{quote, show};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AwsAuth {
    /// One for each ARN. Where the ConfigMap repeats an ARN, only its last row counts.
    pub rows: Vec<Row>,
    /// What may let somebody in and that no access entry can stand for, each with the reason.
    pub others: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    pub arn: String,
    pub username: String,
    pub groups: BTreeSet<String>,
}

impl AwsAuth {
    pub fn parse(data: &BTreeMap<String, String>) -> Self {
        let (mut rows, mut others) = (BTreeMap::new(), Vec::new());
        // A row in `mapRoles` counts before one for the same ARN in `mapUsers`.
        for (list, key) in
            [("mapUsers", Some("userarn")), ("mapRoles", Some("rolearn")), ("mapAccounts", None)]
        {
            let Some(items) = items(data.get(list).map_or("", String::as_str)) else {
                others.push(format!("{list} (it is not a list in YAML or JSON)"));
                continue;
            };
            for (index, item) in items.iter().enumerate() {
                match key.map(|key| row(item, key)) {
                    Some(Some(row)) => drop(rows.insert(row.arn.to_lowercase(), row)),
                    Some(None) => others.push(format!("row {} of {list} (it cannot be read)", index + 1)),
                    None => {
                        let account = quote(&show(item));
                        others.push(format!(
                            "account {account} in mapAccounts (an entry is for one principal)"
                        ));
                    }
                }
            }
        }
        Self { rows: rows.into_values().collect(), others }
    }
}

/// A list may be blank, or only a pair of quote marks.
fn items(text: &str) -> Option<Vec<Value>> {
    if text.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#')) {
        return Some(Vec::new());
    }
    // Aliases let a few lines stand for gigabytes, hence the budget.
    let budget = serde_saphyr::budget! { max_nodes: 200_000, max_total_scalar_bytes: 4 << 20 };
    let options = serde_saphyr::options! { with_snippet: false, budget: budget };
    match serde_saphyr::from_str_with_options(text, options).ok()? {
        Value::Array(items) => Some(items),
        Value::Null => Some(Vec::new()),
        Value::String(text) if text.trim().is_empty() => Some(Vec::new()),
        _ => None,
    }
}

fn row(item: &Value, key: &str) -> Option<Row> {
    // Go matches keys in any letter case, and `roleARN` is common.
    let member = |name: &str| {
        let members = item.as_object().into_iter().flatten();
        members.rev().find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or(&Value::Null, |(_, value)| value)
    };
    Some(Row {
        arn: member(key).as_str().filter(|arn| !arn.is_empty())?.to_owned(),
        username: serde_json::from_value::<Option<_>>(member("username").clone()).ok()?.unwrap_or_default(),
        groups: serde_json::from_value::<Option<_>>(member("groups").clone()).ok()?.unwrap_or_default(),
    })
}

impl Row {
    /// Why the row matches no caller, if its ARN shows that. An entry for it would grant new access.
    pub fn flaw(&self) -> Option<&'static str> {
        let parts: Vec<&str> = self.arn.splitn(6, ':').collect();
        let ["arn", _, "iam", "", account, resource] = parts[..] else { return Some(NO_PRINCIPAL) };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c);
        let is_name = |name: &str| (1..=64).contains(&name.len()) && name.chars().all(is_plain);
        if account.len() != 12 || !account.bytes().all(|digit| digit.is_ascii_digit()) {
            return Some(NO_PRINCIPAL);
        }
        match resource.split('/').collect::<Vec<_>>()[..] {
            ["root"] => None,
            ["role", name] | ["user", .., name] if is_name(name) => None,
            ["role", _, _, ..] => Some("a role's ARN with a path matches nobody there"),
            _ => Some(NO_PRINCIPAL),
        }
    }

    pub fn is_admin(&self) -> bool {
        self.groups.contains("system:masters")
    }
}

const NO_PRINCIPAL: &str = "it is not the ARN of an IAM role or user";
