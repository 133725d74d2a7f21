//! The queue through which the controller learns that an instance is about to go.

use std::convert::Infallible;

use converge_common::aws::{JsonCall, Service};
use converge_common::policy::{self, Document};
use converge_common::tags::{Tags, Wanted};
use converge_common::{Action, Effect, Error, Kind, Outcome, Request, Result, Retry, State};
use converge_eks::Eks;
use futures_util::future::try_join;
use serde_json::{Value, json};

use crate::names::Site;
use crate::rule::EVENTS;
use crate::simple::{Plan, Simple, request, retag};

/// Spot gives two minutes' notice, so an older message is of no use.
const RETENTION_SECONDS: &str = "300";

pub struct Queue<'a> {
    pub site: &'a Site,
    pub state: State,
    pub tags: Wanted,
}

#[derive(Clone, Debug, Default)]
pub struct Found {
    pub url: String,
    pub policy: Option<String>,
    pub is_encrypted: bool,
    pub tags: Tags,
}

/// SQS has an older and a newer code for each error, and emulators send either.
fn is_missing(error: &Error) -> bool {
    error.is("AWS.SimpleQueueService.NonExistentQueue") || error.is("QueueDoesNotExist")
}

fn classify(error: Error) -> Error {
    match error.code.as_deref().map(|code| code.trim_start_matches("AWS.SimpleQueueService.")) {
        _ if is_missing(&error) => error.with_kind(Kind::NotFound).with_retry(Retry::Lag),
        Some("QueueAlreadyExists" | "QueueNameExists") => error.with_retry(Retry::Lag),
        // The name of a deleted queue is free again after a minute.
        Some("QueueDeletedRecently") => error.with_retry(Retry::Propagation),
        _ => error,
    }
}

impl Queue<'_> {
    fn title(&self) -> String {
        format!("queue {}", self.site.names.queue())
    }

    /// A message makes Karpenter end a node, so only our own rules may send one.
    pub fn statements(&self) -> [Value; 2] {
        let (queue, rules) = (self.site.queue_arn(), EVENTS.map(|event| self.site.rule_arn(event.kind)));
        [
            json!({
                "Sid": "ConvergeKarpenterRules", "Effect": "Allow", "Principal": {"Service": "events.amazonaws.com"},
                "Action": "sqs:SendMessage", "Resource": queue, "Condition": {"ArnEquals": {"aws:SourceArn": rules}},
            }),
            json!({
                "Sid": "ConvergeKarpenterOnlyTls", "Effect": "Deny", "Principal": "*",
                "Action": "sqs:*", "Resource": queue, "Condition": {"Bool": {"aws:SecureTransport": "false"}},
            }),
        ]
    }

    /// The policy with our statements in it and everybody else's as they are, unless it has ours already.
    fn mended_policy(&self, stored: Option<&str>, plan: &mut Plan<Value>) -> Result<Option<String>> {
        let mut document = stored.map(Document::parse).transpose()?.unwrap_or_default();
        let before = document.statements.clone();
        for ours in self.statements() {
            match document.statements.iter_mut().find(|it| policy::sid(it) == policy::sid(&ours)) {
                Some(there) if policy::same_effect(there, &ours) => {}
                Some(there) => *there = ours,
                None => document.statements.push(ours),
            }
        }
        if document.statements == before {
            return Ok(None);
        }
        plan.diff.add("policy", stored.map(|_| before), &document.statements);
        document.render().map(Some)
    }

    fn create(&self, plan: &mut Plan<Value>) -> Result<()> {
        let (name, tags) = (self.site.names.queue(), self.tags.for_creation()?);
        plan.diff.create(json!({"retention_seconds": RETENTION_SECONDS, "encrypted": true, "tags": tags}));
        let attributes = json!({
            "MessageRetentionPeriod": RETENTION_SECONDS,
            "SqsManagedSseEnabled": "true",
            "Policy": self.mended_policy(None, plan)?,
        });
        let action = Action::new(Effect::Create, "CreateQueue", format!("create {}", self.title()));
        plan.write(request(action, "", json!({"QueueName": name, "Attributes": attributes, "tags": tags})));
        Ok(())
    }

    /// A retention or a key that somebody has chosen since stays.
    fn update(&self, found: &Found, plan: &mut Plan<Value>) -> Result<()> {
        let (title, url, mut attributes) = (self.title(), &found.url, Tags::new());
        if let Some(policy) = self.mended_policy(found.policy.as_deref(), plan)? {
            attributes.insert("Policy".into(), policy);
        }
        if !found.is_encrypted {
            plan.diff.add("encrypted", false, true);
            attributes.insert("SqsManagedSseEnabled".into(), "true".into());
        }
        if !attributes.is_empty() {
            let action =
                Action::new(Effect::Update, "SetQueueAttributes", format!("restore the settings of {title}"));
            plan.write(request(action, "", json!({"QueueUrl": url, "Attributes": attributes})));
        }
        let change = self.tags.change(&found.tags)?;
        change.record(&found.tags, &mut plan.diff);
        let remove = ("UntagQueue", json!({"QueueUrl": url, "TagKeys": change.remove}));
        retag(&change, &title, [remove, ("TagQueue", json!({"QueueUrl": url, "Tags": change.set}))], plan);
        Ok(())
    }

    async fn read(&self, eks: &Eks) -> Result<Found> {
        let read = async |action, input| eks.aws.read(&JsonCall::new(Service::SQS, action, input)).await;
        let named = read("GetQueueUrl", json!({"QueueName": self.site.names.queue()})).await?;
        let url = named["QueueUrl"].as_str();
        let url = url.ok_or_else(|| Error::new(Kind::Aws, "the reply to GetQueueUrl has no `QueueUrl`"))?;
        let (described, listed) = try_join(
            read("GetQueueAttributes", json!({"QueueUrl": url, "AttributeNames": ["All"]})),
            read("ListQueueTags", json!({"QueueUrl": url})),
        )
        .await?;
        let attribute = |name: &str| described["Attributes"][name].as_str().filter(|text| !text.is_empty());
        Ok(Found {
            url: url.to_owned(),
            policy: attribute("Policy").map(str::to_owned),
            is_encrypted: attribute("SqsManagedSseEnabled") == Some("true")
                || attribute("KmsMasterKeyId").is_some(),
            tags: serde_json::from_value(listed["Tags"].clone()).unwrap_or_default(),
        })
    }
}

impl Simple for Queue<'_> {
    type Observed = Option<Found>;
    type Body = Value;

    fn path(&self) -> String {
        format!("queues/{}", self.site.names.queue())
    }

    async fn observe(&self, eks: &Eks) -> Result<Option<Found>> {
        match self.read(eks).await {
            Err(error) if is_missing(&error) => Ok(None),
            found => found.map(Some),
        }
    }

    fn plan(&self, have: &Option<Found>) -> Result<Plan<Value>> {
        let mut plan = Plan::default();
        match (self.state, have) {
            (_, Some(found)) if !self.site.owns(&found.tags) => {
                return self.site.leave_alone(&self.title(), self.state);
            }
            (State::Present, None) => self.create(&mut plan)?,
            (State::Present, Some(found)) => self.update(found, &mut plan)?,
            (State::Absent, None) => {}
            (State::Absent, Some(found)) => {
                plan.diff.delete();
                let action = Action::new(Effect::Delete, "DeleteQueue", format!("delete {}", self.title()));
                plan.write(request(action, "", json!({"QueueUrl": found.url})));
            }
        }
        Ok(plan)
    }

    async fn apply(&self, eks: &Eks, write: &Request<Value>) -> Result<Outcome<Infallible>> {
        let call = JsonCall::new(Service::SQS, write.action.operation, write.body.clone());
        eks.aws.write(&call).await.map_err(classify)?;
        Ok(Outcome::Done)
    }
}
