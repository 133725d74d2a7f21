//! SQS's standard queues, without their messages. Rules and lags are from the SQS API reference, under each
//! call's name.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::{Api, Cx, items, text};
use crate::query::Tags;
use crate::timing::Op;
use crate::wire::{Refusal, Reply, Result, require};

pub(super) static API: Api = Api {
    name: "sqs",
    target: "AmazonSQS",
    content_type: "application/x-amz-json-1.0",
    routes: &[
        ("CreateQueue", "QueueName Attributes tags", create),
        ("GetQueueUrl", "QueueName", get_url),
        ("GetQueueAttributes", "QueueUrl AttributeNames", get_attributes),
        ("SetQueueAttributes", "QueueUrl Attributes", set_attributes),
        ("ListQueueTags", "QueueUrl", list_tags),
        ("TagQueue", "QueueUrl Tags", tag),
        ("UntagQueue", "QueueUrl TagKeys", untag),
        ("DeleteQueue", "QueueUrl", delete),
    ],
    subject,
    arn_prefix: "",
    tags_on_create: ("tags", "TagQueue"),
};

type Attributes = BTreeMap<String, String>;

#[derive(Clone, Serialize)]
pub(crate) struct Queue {
    attributes: Attributes,
    /// What reads still give for a while after a change.
    #[serde(skip)]
    earlier: Attributes,
    tags: Tags,
}

const MISSING: &str = "AWS.SimpleQueueService.NonExistentQueue";
const DELETED_RECENTLY: &str = "AWS.SimpleQueueService.QueueDeletedRecently";

/// The body names the error's shape, and a header holds the code that SQS had before it spoke JSON (Smithy's
/// `awsQueryCompatible` trait).
pub(crate) fn render(refusal: &Refusal) -> Reply {
    let shape = match refusal.code.as_str() {
        MISSING => "QueueDoesNotExist",
        DELETED_RECENTLY => "QueueDeletedRecently",
        "QueueAlreadyExists" => "QueueNameExists",
        code => code,
    };
    let body = json!({"__type": format!("com.amazonaws.sqs#{shape}"), "message": refusal.message});
    let side = if refusal.status < 500 { "Sender" } else { "Receiver" };
    Reply::new(200, API.content_type, body.to_string())
        .with("x-amzn-query-error", format!("{};{side}", refusal.code))
}

fn subject(input: &Value) -> &str {
    input["QueueName"].as_str().or(text(&input["QueueUrl"]).rsplit('/').next()).unwrap_or("")
}

fn invalid(message: String) -> Refusal {
    Refusal::new(400, "InvalidParameterValue", message)
}

fn missing() -> Refusal {
    Refusal::new(400, MISSING, "The specified queue does not exist.")
}

fn url(cx: &Cx) -> String {
    format!("https://sqs.{}.amazonaws.com/{}/{}", cx.request.region, cx.caller.account, subject(cx.input))
}

/// The queue that a write names.
fn queue<'a>(cx: &'a mut Cx) -> Result<&'a mut Queue> {
    let is_elsewhere = cx.input["QueueUrl"].as_str().is_some_and(|given| given != url(cx));
    if is_elsewhere || cx.lags(Op::QueueUnseen) {
        return Err(missing());
    }
    cx.state.json.queues.get_mut(cx.arn).ok_or_else(missing)
}

/// The queue that a read finds, which may be one that was just deleted.
fn seen(cx: &mut Cx) -> Result<Queue> {
    match queue(cx).map(|queue| queue.clone()) {
        Err(_) if cx.lags(Op::QueueLingers) => {
            cx.state.json.deleted_queues.get(cx.arn).cloned().ok_or_else(missing)
        }
        found => found,
    }
}

fn apply(given: &Value, attributes: &mut Attributes) -> Result<()> {
    for (name, value) in given.as_object().into_iter().flatten() {
        let within = |least: u32, most| text(value).parse::<u32>().is_ok_and(|n| (least..=most).contains(&n));
        let policy = || serde_json::from_str::<Value>(text(value)).unwrap_or_default();
        let fits = match name.as_str() {
            "MessageRetentionPeriod" => within(60, 1_209_600),
            "VisibilityTimeout" => within(0, 43_200),
            "SqsManagedSseEnabled" => matches!(text(value), "true" | "false"),
            "KmsMasterKeyId" => value.is_string(),
            "Policy" => value == "" || policy().get("Statement").is_some(),
            _ => return Err(invalid(format!("The simulator does not know the attribute {name}")).unknown()),
        };
        require!(
            fits,
            |why| Refusal::new(400, "InvalidAttributeValue", why),
            "Invalid value for the parameter {name}."
        );
        attributes.insert(name.clone(), text(value).into());
    }
    attributes.retain(|_, value| !value.is_empty());
    // A queue has one kind of encryption at most.
    if attributes.contains_key("KmsMasterKeyId") {
        require!(
            given["SqsManagedSseEnabled"] != "true",
            invalid,
            "You can use one type of server-side encryption (SSE) at one time."
        );
        attributes.insert("SqsManagedSseEnabled".into(), "false".into());
    }
    Ok(())
}

fn add_tags(given: &Value, tags: &mut Tags) -> Result<()> {
    for (key, value) in given.as_object().into_iter().flatten() {
        let fits = (1..=128).contains(&key.chars().count()) && text(value).chars().count() <= 256;
        require!(fits && !key.starts_with("aws:"), invalid, "Invalid tag {key}");
        tags.insert(key.clone(), text(value).into());
    }
    require!(tags.len() <= 50, invalid, "Too many tags added for queue.");
    Ok(())
}

fn create(cx: &mut Cx) -> Result<Value> {
    let name = subject(cx.input);
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    require!(
        is_plain && (1..=80).contains(&name.len()),
        invalid,
        "Can only include alphanumeric characters, hyphens, or underscores. 1 to 80 in length"
    );
    require!(
        !cx.lags(Op::QueueNameTaken),
        |why| Refusal::new(400, DELETED_RECENTLY, why),
        "You must wait 60 seconds after deleting a queue before you can create another with the same name."
    );
    let defaults = [
        ("QueueArn", cx.arn),
        ("MessageRetentionPeriod", "345600"),
        ("VisibilityTimeout", "30"),
        ("SqsManagedSseEnabled", "true"),
    ];
    let existing = cx.state.json.queues.get(cx.arn).map(|queue| queue.attributes.clone());
    let mut attributes =
        existing.clone().unwrap_or(defaults.map(|(name, it)| (name.into(), it.into())).into());
    apply(&cx.input["Attributes"], &mut attributes)?;
    if let Some(existing) = existing {
        require!(
            existing == attributes,
            |why| Refusal::new(400, "QueueAlreadyExists", why),
            "A queue already exists with the same name and a different value for an attribute"
        );
    } else {
        let mut queue = Queue { earlier: attributes.clone(), attributes, tags: Tags::new() };
        add_tags(&cx.input["tags"], &mut queue.tags)?;
        cx.state.json.queues.insert(cx.arn.into(), queue);
        cx.open_spell(Op::QueueUnseen);
    }
    Ok(json!({"QueueUrl": url(cx)}))
}

fn get_url(cx: &mut Cx) -> Result<Value> {
    seen(cx)?;
    Ok(json!({"QueueUrl": url(cx)}))
}

fn get_attributes(cx: &mut Cx) -> Result<Value> {
    let queue = seen(cx)?;
    let mut attributes = if cx.lags(Op::QueueAttributeLag) { queue.earlier } else { queue.attributes };
    let asked = items(&cx.input["AttributeNames"]);
    attributes.retain(|name, _| asked.iter().any(|it| it == "All" || it == name));
    Ok(if attributes.is_empty() { json!({}) } else { json!({"Attributes": attributes}) })
}

fn set_attributes(cx: &mut Cx) -> Result<Value> {
    let (input, queue) = (cx.input, queue(cx)?);
    queue.earlier = queue.attributes.clone();
    apply(&input["Attributes"], &mut queue.attributes)?;
    cx.open_spell(Op::QueueAttributeLag);
    Ok(Value::Null)
}

fn list_tags(cx: &mut Cx) -> Result<Value> {
    let tags = seen(cx)?.tags;
    Ok(if tags.is_empty() { json!({}) } else { json!({"Tags": tags}) })
}

fn tag(cx: &mut Cx) -> Result<Value> {
    let input = cx.input;
    add_tags(&input["Tags"], &mut queue(cx)?.tags)?;
    Ok(Value::Null)
}

fn untag(cx: &mut Cx) -> Result<Value> {
    let keys = items(&cx.input["TagKeys"]);
    queue(cx)?.tags.retain(|key, _| !keys.iter().any(|it| it == key));
    Ok(Value::Null)
}

fn delete(cx: &mut Cx) -> Result<Value> {
    let queue = queue(cx)?.clone();
    cx.state.json.queues.remove(cx.arn);
    cx.state.json.deleted_queues.insert(cx.arn.into(), queue);
    cx.open_spell(Op::QueueLingers);
    cx.open_spell(Op::QueueNameTaken);
    Ok(Value::Null)
}
