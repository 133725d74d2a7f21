//! The EventBridge rules that send news of instances to the queue.

use std::collections::BTreeMap;
use std::convert::Infallible;

use converge_common::aws::{JsonCall, Service};
use converge_common::policy::items;
use converge_common::tags::{Tags, Wanted};
use converge_common::text::count;
use converge_common::{Action, Effect, Error, Kind, Outcome, Request, Result, Retry, State};
use converge_eks::Eks;
use futures_util::future::try_join3;
use serde_json::{Value, json};

use crate::names::Site;
use crate::simple::{Plan, Simple, request, retag};

/// The id of our target in each rule.
const TARGET: &str = "karpenter-queue";

#[derive(Clone, Copy)]
pub struct Event {
    /// Its word in the rule's name.
    pub kind: &'static str,
    source: &'static str,
    detail_type: &'static str,
}

const fn of_ec2(kind: &'static str, detail_type: &'static str) -> Event {
    Event { kind, source: "aws.ec2", detail_type }
}

pub const EVENTS: [Event; 5] = [
    Event { kind: "health", source: "aws.health", detail_type: "AWS Health Event" },
    of_ec2("spot", "EC2 Spot Instance Interruption Warning"),
    of_ec2("rebalance", "EC2 Instance Rebalance Recommendation"),
    of_ec2("state", "EC2 Instance State-change Notification"),
    of_ec2("capacity", "EC2 Capacity Reservation Instance Interruption Warning"),
];

impl Event {
    pub fn pattern(self) -> Value {
        json!({"source": [self.source], "detail-type": [self.detail_type]})
    }
}

pub struct Rule<'a> {
    pub site: &'a Site,
    pub event: Event,
    pub state: State,
    pub tags: Wanted,
}

#[derive(Clone, Debug, Default)]
pub struct Found {
    pub pattern: Value,
    pub is_enabled: bool,
    pub description: Option<String>,
    pub tags: Tags,
    /// Each target's ARN, by its id.
    pub targets: BTreeMap<String, String>,
}

fn tag_list(tags: &Tags) -> Vec<Value> {
    tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect()
}

fn pairs(list: &Value, key: &str, value: &str) -> Vec<(String, String)> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    items(list).iter().map(|item| (text(&item[key]), text(&item[value]))).collect()
}

fn classify(error: Error) -> Error {
    match error.code.as_deref() {
        Some("ResourceNotFoundException") => error.with_kind(Kind::NotFound).with_retry(Retry::Lag),
        Some("ValidationException") if error.says("has targets") => error.with_retry(Retry::Lag),
        Some("ConcurrentModificationException") => error.with_retry(Retry::Propagation),
        _ => error,
    }
}

impl Rule<'_> {
    pub fn name(&self) -> String {
        self.site.names.rule(self.event.kind)
    }

    fn make(&self, found: Option<&Found>, plan: &mut Plan<Value>) -> Result<()> {
        let (name, pattern, queue) = (self.name(), self.event.pattern(), self.site.queue_arn());
        let mut rule = json!({"Name": name, "EventPattern": pattern.to_string(), "State": "ENABLED"});
        match found {
            None => {
                let tags = self.tags.for_creation()?.unwrap_or_default();
                plan.diff.create(json!({"event_pattern": pattern, "tags": tags}));
                rule["Tags"] = tag_list(&tags).into();
                rule["Description"] = format!("For Karpenter in EKS cluster {}", self.site.cluster).into();
                plan.write(request(
                    Action::new(Effect::Create, "PutRule", format!("create rule {name}")),
                    "",
                    rule,
                ));
            }
            Some(found) if found.pattern != pattern || !found.is_enabled => {
                plan.diff.add("event_pattern", &found.pattern, &pattern);
                plan.diff.add("enabled", found.is_enabled, true);
                // PutRule clears what it is not given.
                if let Some(description) = &found.description {
                    rule["Description"] = description.as_str().into();
                }
                plan.write(request(
                    Action::new(Effect::Update, "PutRule", format!("restore rule {name}")),
                    "",
                    rule,
                ));
            }
            Some(_) => {}
        }
        let target = found.and_then(|found| found.targets.get(TARGET));
        if target != Some(&queue) {
            plan.diff.add("target", target, &queue);
            let action = Action::new(
                Effect::Update,
                "PutTargets",
                format!("send the events of rule {name} to the queue"),
            );
            plan.write(request(action, "", json!({"Rule": name, "Targets": [{"Id": TARGET, "Arn": queue}]})));
        }
        if let Some(found) = found {
            let (change, arn) = (self.tags.change(&found.tags)?, self.site.rule_arn(self.event.kind));
            change.record(&found.tags, &mut plan.diff);
            let remove = ("UntagResource", json!({"ResourceARN": arn, "TagKeys": change.remove}));
            let set = ("TagResource", json!({"ResourceARN": arn, "Tags": tag_list(&change.set)}));
            retag(&change, &format!("rule {name}"), [remove, set], plan);
        }
        Ok(())
    }

    fn remove(&self, found: &Found, plan: &mut Plan<Value>) {
        let name = self.name();
        if let Some(target) = found.targets.get(TARGET) {
            plan.diff.add("target", target, ());
            let action =
                Action::new(Effect::Delete, "RemoveTargets", format!("take the queue from rule {name}"));
            plan.write(request(action, "", json!({"Rule": name, "Ids": [TARGET]})));
        }
        match found.targets.keys().filter(|id| *id != TARGET).count() {
            0 => {
                plan.diff.delete();
                let action = Action::new(Effect::Delete, "DeleteRule", format!("delete rule {name}"));
                plan.write(request(action, "", json!({"Name": name})));
            }
            others => plan.warn(format!(
                "rule {name} stays, since it has {} of somebody else's",
                count(others, "target")
            )),
        }
    }
}

impl Simple for Rule<'_> {
    type Observed = Option<Found>;
    type Body = Value;

    fn path(&self) -> String {
        format!("rules/{}", self.name())
    }

    async fn observe(&self, eks: &Eks) -> Result<Option<Found>> {
        let call = |action, input| JsonCall::new(Service::EVENTS, action, input);
        let describe = call("DescribeRule", json!({"Name": self.name()}));
        let list_tags =
            call("ListTagsForResource", json!({"ResourceARN": self.site.rule_arn(self.event.kind)}));
        let list_targets = call("ListTargetsByRule", json!({"Rule": self.name()}));
        let targets = eks.aws.list(&list_targets, |page| Ok(pairs(&page["Targets"], "Id", "Arn")));
        let (rule, tags, targets) =
            match try_join3(eks.aws.read(&describe), eks.aws.read(&list_tags), targets).await {
                Err(error) if error.is("ResourceNotFoundException") => return Ok(None),
                answers => answers?,
            };
        Ok(Some(Found {
            pattern: serde_json::from_str(rule["EventPattern"].as_str().unwrap_or_default())
                .unwrap_or_default(),
            is_enabled: rule["State"] != "DISABLED",
            description: rule["Description"].as_str().map(str::to_owned),
            tags: Tags::from_iter(pairs(&tags["Tags"], "Key", "Value")),
            targets: BTreeMap::from_iter(targets),
        }))
    }

    fn plan(&self, have: &Option<Found>) -> Result<Plan<Value>> {
        let mut plan = Plan::default();
        match (self.state, have) {
            (_, Some(found)) if !self.site.owns(&found.tags) => {
                return self.site.leave_alone(&format!("rule {}", self.name()), self.state);
            }
            (State::Present, found) => self.make(found.as_ref(), &mut plan)?,
            (State::Absent, Some(found)) => self.remove(found, &mut plan),
            (State::Absent, None) => {}
        }
        Ok(plan)
    }

    async fn apply(&self, eks: &Eks, write: &Request<Value>) -> Result<Outcome<Infallible>> {
        let operation = write.action.operation;
        let reply = eks.aws.write(&JsonCall::new(Service::EVENTS, operation, write.body.clone())).await;
        // The calls on targets report a target's failure inside a success.
        if let Some(failure) = items(&reply.map_err(classify)?["FailedEntries"]).first() {
            let code = failure["ErrorCode"].as_str().unwrap_or("an error with no code");
            let mut error = Error::new(Kind::Aws, format!("{operation} failed with {code}"));
            error.code = Some(code.to_owned());
            let error = error
                .with_operation(operation)
                .with_message(failure["ErrorMessage"].as_str().unwrap_or_default());
            return Err(classify(error));
        }
        Ok(if operation == "PutRule" { Outcome::ReadBack } else { Outcome::Done })
    }
}
