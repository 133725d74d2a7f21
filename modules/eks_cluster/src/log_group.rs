//! The log group of the control plane, and how long it keeps events.
//!
//! EKS makes the group when it first logs, with no retention. Making it first covers the first event too.

use converge_common::aws::{Aws, JsonCall, Service};
use converge_common::text::count;
use converge_common::{Action, Effect, Error, Kind, Result, Retry};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::plan::Plan;
use crate::write::ClusterWrite;

/// The periods that CloudWatch Logs takes, after 0, which stands for ever.
const DAYS: [u32; 23] = [
    0, 1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288,
    3653,
];
/// The group's name in a plan.
const PATH: &str = "log_group";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogGroup {
    pub retention_in_days: u32,
    /// An account's policy, which overrides the group's own retention.
    retention_policy_name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LogWrite {
    Create,
    Retain(u32),
}

pub fn checked_days(days: u32) -> Result<u32> {
    if DAYS.contains(&days) {
        return Ok(days);
    }
    let choices = DAYS.map(|days| days.to_string()).join(", ");
    Err(Error::invalid(format!("`log_retention_days` must be one of {choices}, not {days}"))
        .at("log_retention_days"))
}

fn name(cluster: &str) -> String {
    format!("/aws/eks/{cluster}/cluster")
}

pub async fn find(aws: &Aws, cluster: &str) -> Result<Option<LogGroup>> {
    let name = name(cluster);
    let call = JsonCall::new(Service::LOGS, "DescribeLogGroups", json!({"logGroupNamePrefix": name}));
    let pick = |page: Value| {
        let groups = page["logGroups"].as_array().into_iter().flatten();
        let own = groups.filter(|group| group["logGroupName"] == name).map(LogGroup::deserialize);
        let unreadable = |why| Error::new(Kind::Aws, format!("{name} cannot be read: {why}"));
        own.collect::<Result<Vec<_>, _>>().map_err(unreadable)
    };
    Ok(aws.list(&call, pick).await?.pop())
}

fn period(days: u32) -> String {
    if days == 0 { "ever".to_owned() } else { count(days as usize, "day") }
}

/// The writes that give the group this retention, if the task manages it.
pub fn writes(wanted: Option<u32>, have: Option<&LogGroup>, plan: &mut Plan) -> Vec<ClusterWrite> {
    let days = have.map(|group| group.retention_in_days);
    let Some(wanted) = wanted.filter(|wanted| Some(*wanted) != days) else { return Vec::new() };
    if let Some(LogGroup { retention_in_days, retention_policy_name: Some(policy) }) = have {
        let period = period(*retention_in_days);
        plan.warn(format!(
            "the account's policy {policy} keeps its logs for {period}, whatever `log_retention_days` says"
        ));
        plan.unconverged = true;
        return Vec::new();
    }
    plan.diff.add("log_retention_days", days, wanted);
    plan.diff.leave_to_others("log_retention_days");
    let own = plan.diff.of(PATH);
    own.add("retention_days", days, wanted);
    if wanted != 0 && days.is_some_and(|days| days == 0 || days > wanted) {
        own.cost(format!("erases the events that are older than {}", period(wanted)));
    }
    let create = days.is_none().then_some(LogWrite::Create);
    let retain = (days.unwrap_or(0) != wanted).then_some(LogWrite::Retain(wanted));
    create.into_iter().chain(retain).map(ClusterWrite::Logs).collect()
}

impl LogWrite {
    pub fn action(self) -> Action {
        let keep = |days| format!("keep the control plane's logs for {}", period(days));
        let action = match self {
            Self::Create => {
                Action::new(Effect::Create, "CreateLogGroup", "create the control plane's log group")
            }
            Self::Retain(0) => Action::new(Effect::Update, "DeleteRetentionPolicy", keep(0)),
            Self::Retain(days) => Action::new(Effect::Update, "PutRetentionPolicy", keep(days)),
        };
        action.on(PATH)
    }

    pub async fn send(self, aws: &Aws, cluster: &str) -> Result<()> {
        let mut input = json!({"logGroupName": name(cluster)});
        if let Self::Retain(days @ 1..) = self {
            input["retentionInDays"] = days.into();
        }
        let sent = aws.write(&JsonCall::new(Service::LOGS, self.action().operation, input)).await;
        sent.map(drop).map_err(|error| match error.code.as_deref() {
            // EKS may have just made the group, or a new one may not show yet.
            Some("ResourceAlreadyExistsException" | "ResourceNotFoundException") => {
                error.with_retry(Retry::Lag)
            }
            Some("OperationAbortedException") => error.with_retry(Retry::Propagation),
            _ => error,
        })
    }
}
