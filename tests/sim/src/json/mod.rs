//! The services that speak AWS's JSON protocols and hold state. Each is one [`Api`]: a table of its calls.

pub(crate) mod events;
pub(crate) mod logs;
pub(crate) mod sqs;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::iam_policy::Permission;
use crate::network::partition;
use crate::query;
use crate::state::State;
use crate::sts::Caller;
use crate::timing::Op;
use crate::wire::{Refusal, Reply, Request, Result, Service, require};

/// What the services store, by ARN.
#[derive(Clone, Default)]
pub(crate) struct Stores {
    pub queues: BTreeMap<String, sqs::Queue>,
    /// The queue that was last deleted under each ARN, which reads find for a while.
    pub deleted_queues: BTreeMap<String, sqs::Queue>,
    pub rules: BTreeMap<String, events::Rule>,
    pub log_groups: BTreeMap<String, logs::Group>,
    /// The days of an account's policy that overrides every log group's retention.
    pub account_retention: Option<u64>,
}

impl Stores {
    pub fn snapshot(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("queues", json!(self.queues)),
            ("rules", json!(self.rules)),
            ("logGroups", json!(self.log_groups)),
        ]
    }
}

fn api(service: Service) -> Option<&'static Api> {
    match service {
        Service::Sqs => Some(&sqs::API),
        Service::Events => Some(&events::API),
        Service::Logs => Some(&logs::API),
        _ => None,
    }
}

/// An action, the members of its input with spaces between them, and its handler.
/// A handler answers null where AWS sends no body.
type Route = (&'static str, &'static str, fn(&mut Cx) -> Result<Value>);

struct Api {
    /// The service's name in ARNs and in IAM actions.
    name: &'static str,
    /// What comes before the action in `X-Amz-Target`.
    target: &'static str,
    content_type: &'static str,
    routes: &'static [Route],
    /// The name of what an input is about.
    subject: fn(&Value) -> &str,
    /// What comes before that name in its ARN.
    arn_prefix: &'static str,
    /// The member that holds a new resource's tags, and the further action that it needs.
    tags_on_create: (&'static str, &'static str),
}

impl Api {
    fn arn(&self, request: &Request, caller: &Caller, input: &Value) -> String {
        let Api { name, arn_prefix, .. } = self;
        let (region, subject) = (&request.region, (self.subject)(input));
        format!("arn:{}:{name}:{region}:{}:{arn_prefix}{subject}", partition(region), caller.account)
    }
}

/// One call being handled.
struct Cx<'a> {
    state: &'a mut State,
    request: &'a Request,
    caller: &'a Caller,
    input: &'a Value,
    /// The ARN of what the call is about.
    arn: &'a str,
}

impl Cx<'_> {
    /// Whether the call meets a spell of eventual consistency on its resource.
    fn lags(&mut self, op: Op) -> bool {
        !self.request.direct && self.state.spell(op, self.arn).is_some()
    }

    fn open_spell(&mut self, op: Op) {
        if !self.request.direct {
            self.state.open_spell(op, self.arn);
        }
    }
}

/// The `X-Amz-Target` of a call.
pub(crate) fn target_header(service: Service, action: &str) -> String {
    format!("{}.{action}", api(service).map_or("", |api| api.target))
}

/// The service, the action and the input.
fn read(request: &Request) -> Option<(&'static Api, &str, Value)> {
    let api = api(request.service)?;
    let action = request.header("x-amz-target")?.strip_prefix(api.target)?.strip_prefix('.')?;
    Some((api, action, serde_json::from_slice(&request.body).unwrap_or_default()))
}

pub(crate) fn identify(request: &Request) -> (String, String) {
    match read(request) {
        Some((api, action, input)) => (action.into(), (api.subject)(&input).into()),
        None => ("Unknown".into(), String::new()),
    }
}

/// Resources are as in the service authorization reference. Tags on a create need the tagging action too.
pub(crate) fn permissions(request: &Request, caller: &Caller) -> Vec<Permission> {
    let Some((api, action, input)) = read(request) else { return vec![] };
    let (tags, tagging) = api.tags_on_create;
    let resource = api.arn(request, caller, &input);
    let actions = [Some(action), (input.get(tags).is_some() && action != tagging).then_some(tagging)];
    actions.into_iter().flatten().map(|it| Permission::new(format!("{}:{it}", api.name), &resource)).collect()
}

pub(crate) fn handle(state: &mut State, request: &Request, caller: &Caller, stale: bool) -> Result<Reply> {
    let unknown = |what: String| {
        Refusal::new(400, "UnknownOperationException", format!("The simulator does not know {what}"))
            .unknown()
    };
    let (api, action, input) = read(request).ok_or_else(|| unknown("this service or target".into()))?;
    let route = api.routes.iter().find(|route| route.0 == action);
    let (_, members, handler) = route.ok_or_else(|| unknown(action.into()))?;
    let content_type = request.header("content-type").unwrap_or("");
    require!(request.direct || content_type == api.content_type, unknown, "the content type {content_type}");
    let malformed = || Refusal::new(400, "SerializationException", "The body is not a JSON object");
    for name in input.as_object().ok_or_else(malformed)?.keys() {
        require!(members.split(' ').any(|known| known == name), unknown, "the member {name} of {action}");
    }
    let arn = api.arn(request, caller, &input);
    let run = |state: &mut State| handler(&mut Cx { state, request, caller, input: &input, arn: &arn });
    let answer = if query::is_read(action) {
        let past = if stale { state.json_history.clone() } else { vec![] };
        query::earlier_answer(state, |state| &mut state.json, past, run)?
    } else {
        let before = state.json.clone();
        let answer = run(state).inspect_err(|_| state.json = before.clone())?;
        query::remember(&mut state.json_history, before);
        answer
    };
    Ok(Reply::new(200, api.content_type, if answer.is_null() { String::new() } else { answer.to_string() }))
}

/// The items of a member that is a list.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}
