//! The query protocol of IAM and ELB: numbered form fields in, XML out.

use std::collections::BTreeMap;

use crate::state::State;
use crate::wire::{Refusal, Reply, Request, Result, element, require};

pub(crate) type Tags = BTreeMap<String, String>;

pub(crate) fn action(request: &Request) -> &str {
    request.param("Action").unwrap_or("")
}

pub(crate) fn is_read(action: &str) -> bool {
    ["Describe", "Get", "List"].iter().any(|verb| action.starts_with(verb))
}

pub(crate) fn validation(message: String) -> Refusal {
    Refusal::new(400, "ValidationError", message)
}

pub(crate) fn unknown_action(request: &Request) -> Refusal {
    let version = request.param("Version").unwrap_or("NO_VERSION_SPECIFIED");
    let message = format!("Could not find operation {} for version {version}", action(request));
    Refusal::new(400, "InvalidAction", message).unknown()
}

/// Refuses a parameter that is not among the space-separated `known`.
pub(crate) fn check_parameters(request: &Request, known: &str) -> Result<()> {
    for (name, _) in &request.query {
        let member = name.split('.').next().unwrap_or("");
        require!(
            matches!(member, "Action" | "Version") || known.split(' ').any(|known| known == member),
            |message| validation(message).unknown(),
            "The simulator does not know the parameter {name}"
        );
    }
    Ok(())
}

pub(crate) fn required<'a>(request: &'a Request, name: &str) -> Result<&'a str> {
    request.param(name).ok_or_else(|| {
        validation(format!(
            "1 validation error detected: Value null at '{name}' failed to satisfy constraint: Member must not be null"
        ))
    })
}

/// The values of `PREFIX.1`, `PREFIX.2` and so on.
pub(crate) fn numbered<'a>(request: &'a Request, prefix: &str) -> Vec<&'a str> {
    (1..).map_while(|n| request.param(&format!("{prefix}.{n}"))).collect()
}

/// A list of structures, each already XML.
pub(crate) fn list(name: &str, members: impl IntoIterator<Item = String>) -> String {
    let members: String = members.into_iter().map(|member| format!("<member>{member}</member>")).collect();
    format!("<{name}>{members}</{name}>")
}

pub(crate) fn texts<'a>(name: &str, texts: impl IntoIterator<Item = &'a String>) -> String {
    format!("<{name}>{}</{name}>", texts.into_iter().map(|text| element("member", text)).collect::<String>())
}

pub(crate) fn tag_members(tags: &Tags) -> Vec<String> {
    tags.iter().map(|(key, value)| element("Key", key) + &element("Value", value)).collect()
}

/// The reply to an action, with its result if it has one.
pub(crate) fn reply(state: &mut State, request: &Request, namespace: &str, result: Option<String>) -> Reply {
    let action = action(request);
    let result = result.map(|xml| format!("<{action}Result>{xml}</{action}Result>")).unwrap_or_default();
    Reply::xml(format!(
        "<{action}Response xmlns=\"{namespace}\">{result}\
         <ResponseMetadata><RequestId>{}</RequestId></ResponseMetadata></{action}Response>",
        state.uuid()
    ))
}

/// The last answer to a read that differs from the present one. `store` picks the service's state, and `past`
/// holds it as it was before each write.
pub(crate) fn earlier_answer<S: Clone, T: PartialEq>(
    state: &mut State,
    store: fn(&mut State) -> &mut S,
    past: Vec<S>,
    read: impl Fn(&mut State) -> T,
) -> T {
    let present = read(state);
    for earlier in past.into_iter().rev() {
        let kept = std::mem::replace(store(state), earlier);
        let answer = read(state);
        *store(state) = kept;
        if answer != present {
            return answer;
        }
    }
    present
}

/// Adds a state to those that stale reads can see.
pub(crate) fn remember<S>(past: &mut Vec<S>, before: S) {
    if past.len() == 32 {
        past.remove(0);
    }
    past.push(before);
}
