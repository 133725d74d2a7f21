//! CloudWatch Logs' groups and their retention. Constraints are from the CloudWatch Logs API reference, under each
//! call's name.

use serde::Serialize;
use serde_json::{Value, json};

use super::{Api, Cx, text};
use crate::state::State;
use crate::sts::arn_part;
use crate::timing::Op;
use crate::wire::{Refusal, Result, require};

pub(super) static API: Api = Api {
    name: "logs",
    target: "Logs_20140328",
    content_type: "application/x-amz-json-1.1",
    routes: &[
        ("CreateLogGroup", "logGroupName", create),
        ("DescribeLogGroups", "logGroupNamePrefix nextToken", describe),
        ("PutRetentionPolicy", "logGroupName retentionInDays", put_retention),
        ("DeleteRetentionPolicy", "logGroupName", delete_retention),
    ],
    subject: |input| text(&input["logGroupName"]),
    arn_prefix: "log-group:",
    tags_on_create: ("tags", "TagResource"),
};

const DAYS: [u64; 22] =
    [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653];

#[derive(Clone, Default, Serialize)]
pub(crate) struct Group {
    /// With none, events never expire.
    retention_in_days: Option<u64>,
}

/// EKS makes a cluster's group once a log is on, also while it creates the cluster (terraform-aws-eks #2764).
pub(crate) fn start_logging(state: &mut State, cluster_arn: &str, logging: &Value) {
    let is_on = |it: &Value| it["enabled"] == true && !super::items(&it["types"]).is_empty();
    if super::items(&logging["clusterLogging"]).iter().any(is_on) {
        let [partition, region, account, resource] = [1, 3, 4, 5].map(|index| arn_part(cluster_arn, index));
        let name = resource.trim_start_matches("cluster/");
        let arn = format!("arn:{partition}:logs:{region}:{account}:log-group:/aws/eks/{name}/cluster");
        state.json.log_groups.entry(arn).or_default();
    }
}

fn invalid(message: String) -> Refusal {
    Refusal::new(400, "InvalidParameterException", message)
}

fn group<'a>(cx: &'a mut Cx) -> Result<&'a mut Group> {
    let is_hidden = cx.lags(Op::LogGroupUnseen);
    let found = cx.state.json.log_groups.get_mut(cx.arn).filter(|_| !is_hidden);
    found.ok_or_else(|| {
        Refusal::new(400, "ResourceNotFoundException", "The specified log group does not exist.")
    })
}

fn create(cx: &mut Cx) -> Result<Value> {
    let name = text(&cx.input["logGroupName"]);
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-/.#".contains(c));
    require!(
        is_plain && (1..=512).contains(&name.len()) && !name.starts_with("aws/"),
        invalid,
        "Invalid log group name"
    );
    require!(
        cx.state.json.log_groups.insert(cx.arn.into(), Group::default()).is_none(),
        |message| Refusal::new(400, "ResourceAlreadyExistsException", message),
        "The specified log group already exists"
    );
    cx.open_spell(Op::LogGroupUnseen);
    Ok(Value::Null)
}

/// An account's policy shows in place of a group's own retention, which can still be set.
fn describe(cx: &mut Cx) -> Result<Value> {
    let (prefix, after) = (text(&cx.input["logGroupNamePrefix"]), text(&cx.input["nextToken"]));
    let mut found = vec![];
    for (arn, group) in cx.state.json.log_groups.clone() {
        let name = arn.strip_prefix(cx.arn).filter(|name| name.starts_with(prefix) && *name > after);
        let Some(name) =
            name.filter(|_| cx.request.direct || cx.state.spell(Op::LogGroupUnseen, &arn).is_none())
        else {
            continue;
        };
        let mut shown =
            json!({"logGroupName": name, "arn": format!("{arn}:*"), "logGroupArn": arn, "storedBytes": 0});
        if let Some(days) = cx.state.json.account_retention.or(group.retention_in_days) {
            shown["retentionInDays"] = days.into();
        }
        if cx.state.json.account_retention.is_some() {
            shown["retentionPolicyName"] = "account-wide".into();
        }
        found.push(shown);
    }
    let size = cx.state.page_size.min(50);
    let mut page = json!({"logGroups": found[..size.min(found.len())]});
    if found.len() > size {
        page["nextToken"] = found[size - 1]["logGroupName"].clone();
    }
    Ok(page)
}

fn put_retention(cx: &mut Cx) -> Result<Value> {
    let days = cx.input["retentionInDays"].as_u64().filter(|days| DAYS.contains(days));
    require!(days.is_some(), invalid, "Invalid retention value. Valid values are: {DAYS:?}");
    group(cx)?.retention_in_days = days;
    Ok(Value::Null)
}

fn delete_retention(cx: &mut Cx) -> Result<Value> {
    group(cx)?.retention_in_days = None;
    Ok(Value::Null)
}
