//! Identity policies, evaluated as the IAM user guide's "Policy evaluation logic" says: a call needs an
//! Allow for each of its actions on its resource, and any Deny wins.

use std::fmt::{self, Display};

use serde::Serialize;
use serde_json::Value;

use crate::sts::Caller;
use crate::wire::{Refusal, Request, Result, Service};

/// An IAM action that a call needs, and on what.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Permission {
    /// Such as `eks:DescribeCluster`.
    pub action: String,
    /// An ARN, or `*` for an action that takes no resource.
    pub resource: String,
    /// For `iam:PassRole`, the values of `iam:PassedToService`.
    #[serde(skip)]
    passed_to: &'static [&'static str],
}

impl Permission {
    pub(crate) fn new(action: impl Into<String>, resource: impl Into<String>) -> Self {
        Permission { action: action.into(), resource: resource.into(), passed_to: &[] }
    }

    pub(crate) fn pass_role(role: &str, passed_to: &'static [&'static str]) -> Self {
        Permission { passed_to, ..Permission::new("iam:PassRole", role) }
    }

    /// How each service says that `caller` lacks this (IAM user guide, "Troubleshoot access denied error
    /// messages"; the services' lists of common errors).
    pub(crate) fn refusal(&self, service: Service, caller: &Caller, explicit: bool) -> Refusal {
        let Permission { action, resource, .. } = self;
        let cause = match explicit {
            true => "with an explicit deny in an identity-based policy".into(),
            false => format!("because no identity-based policy allows the {action} action"),
        };
        let why = format!(
            "User: {} is not authorized to perform: {action} on resource: {resource} {cause}",
            caller.arn
        );
        match service {
            Service::Eks => Refusal::new(403, "AccessDeniedException", why),
            Service::Ssm | Service::Events | Service::Logs => Refusal::new(400, "AccessDeniedException", why),
            Service::Ec2 => Refusal::new(
                403,
                "UnauthorizedOperation",
                format!("You are not authorized to perform this operation. {why}"),
            ),
            _ => Refusal::new(403, "AccessDenied", why),
        }
    }
}

impl Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.action, self.resource)
    }
}

/// Whether `text` fits a pattern in which `*` is any run of characters and `?` any one.
pub(crate) fn wildcard(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    // Where to go on from if the last `*` has to take one more character.
    let mut fallback = None;
    loop {
        let before = text.clone();
        match (pattern.next(), text.next()) {
            (Some('*'), _) => {
                text = before;
                fallback = Some((pattern.clone(), text.clone()));
            }
            (None, None) => return true,
            (Some(wanted), Some(found)) if wanted == found || wanted == '?' => {}
            _ => {
                let Some((after_star, rest)) = &mut fallback else { return false };
                if rest.next().is_none() {
                    return false;
                }
                (pattern, text) = (after_star.clone(), rest.clone());
            }
        }
    }
}

/// A member that may be one item or a list.
pub(crate) fn each(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// `Action` or `Resource`, or its `Not` form.
#[derive(Clone, Debug)]
struct Patterns {
    patterns: Vec<String>,
    negated: bool,
}

impl Patterns {
    fn parse(statement: &Value, name: &str) -> Result<Self, String> {
        let (given, negated) = match (statement.get(name), statement.get(format!("Not{name}"))) {
            (Some(given), None) => (given, false),
            (None, Some(given)) => (given, true),
            _ => return Err(format!("a statement needs either {name} or Not{name}")),
        };
        let pattern = |item: &Value| match (name, item.as_str()?) {
            (_, "*") => Some("*".into()),
            // Actions ignore letter case; resources do not.
            ("Action", action) => action.contains(':').then(|| action.to_lowercase()),
            (_, arn) => arn.starts_with("arn:").then(|| arn.into()),
        };
        let patterns =
            each(given).iter().map(pattern).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
        Ok(Patterns { patterns: patterns.ok_or(format!("{given} is not a valid {name}"))?, negated })
    }

    fn cover(&self, text: &str, caller: &Caller) -> Result<bool> {
        Ok(any_fits(self.patterns.iter().map(String::as_str), caller, |pattern| wildcard(pattern, text))?
            != self.negated)
    }
}

/// Whether any pattern fits once its variable is filled in. If the answer rests on a variable that the
/// simulator does not know, that is an error: taken as text, it would switch a Deny off.
fn any_fits<'a>(
    patterns: impl Iterator<Item = &'a str>,
    caller: &Caller,
    fits: impl Fn(&str) -> bool,
) -> Result<bool> {
    let mut outcome = Ok(false);
    for pattern in patterns {
        let pattern = pattern.replace("${aws:PrincipalAccount}", &caller.account);
        if pattern.contains("${") {
            let message = format!("The simulator cannot evaluate the policy variable in {pattern}");
            outcome = Err(Refusal::new(400, "UnknownOperationException", message).unknown());
        } else if fits(&pattern) {
            return Ok(true);
        }
    }
    outcome
}

#[derive(Clone, Debug)]
struct Statement {
    allows: bool,
    actions: Patterns,
    resources: Patterns,
    /// Each operator with one key and its values.
    conditions: Vec<(String, String, Value)>,
}

impl Statement {
    fn parse(statement: &Value) -> Result<Self, String> {
        const MEMBERS: [&str; 7] =
            ["Sid", "Effect", "Action", "NotAction", "Resource", "NotResource", "Condition"];
        let members =
            statement.as_object().ok_or("a policy needs a Statement: an object, or a list of them")?;
        if let Some(name) = members.keys().find(|name| !MEMBERS.contains(&name.as_str())) {
            return Err(format!("a statement of an identity policy has no member {name}"));
        }
        let allows = match statement["Effect"].as_str() {
            Some("Allow") => true,
            Some("Deny") => false,
            _ => return Err("a statement's Effect must be Allow or Deny".into()),
        };
        let mut conditions = vec![];
        if let Some(block) = statement.get("Condition") {
            for (operator, keys) in block.as_object().ok_or("a Condition must be an object")? {
                let keys = keys.as_object().ok_or(format!("{operator} must be an object"))?;
                conditions
                    .extend(keys.iter().map(|(key, values)| (operator.clone(), key.clone(), values.clone())));
            }
        }
        let (actions, resources) =
            (Patterns::parse(statement, "Action")?, Patterns::parse(statement, "Resource")?);
        Ok(Statement { allows, actions, resources, conditions })
    }

    /// A condition that the simulator cannot evaluate is an error, since a guess could go either way.
    fn conditions_hold(&self, request: &Request, caller: &Caller, needed: &Permission) -> Result<bool> {
        for (operator, key, values) in &self.conditions {
            let unknown = || {
                let message =
                    format!("The simulator cannot evaluate the condition {operator} on {key} for {needed}");
                Refusal::new(400, "UnknownOperationException", message).unknown()
            };
            let found = match key.to_lowercase().as_str() {
                "iam:passedtoservice" => needed.passed_to.to_vec(),
                "aws:requestedregion" => vec![request.region.as_str()],
                "aws:principalaccount" => vec![caller.account.as_str()],
                "aws:principalarn" => vec![caller.principal.as_str()],
                _ => return Err(unknown()),
            };
            let base = operator.trim_end_matches("IfExists");
            let fits: fn(&str, &str) -> bool = match base.replace("Not", "").as_str() {
                "StringEquals" => |wanted, found| wanted == found,
                "StringLike" | "ArnLike" | "ArnEquals" => wildcard,
                _ => return Err(unknown()),
            };
            // An account id may be written as a number.
            let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            let wanted: Vec<String> = each(values).iter().map(text).collect();
            let wanted = wanted.iter().map(String::as_str);
            let matched = any_fits(wanted, caller, |wanted| found.iter().any(|found| fits(wanted, found)))?;
            if matched == base.contains("Not") && !(found.is_empty() && base != operator) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The statements of all the policies that callers have.
#[derive(Clone, Debug)]
pub struct Policy(Vec<Statement>);

impl Policy {
    /// Reads a policy document, or a list of them that apply together.
    pub fn parse(documents: &Value) -> Result<Self, String> {
        let statements = each(documents).iter().flat_map(|document| each(&document["Statement"]));
        statements.map(Statement::parse).collect::<Result<_, _>>().map(Policy)
    }

    pub(crate) fn authorize(&self, request: &Request, caller: &Caller, needed: &Permission) -> Result<()> {
        let action = needed.action.to_lowercase();
        let mut allowed = false;
        for statement in &self.0 {
            if statement.actions.cover(&action, caller)?
                && statement.resources.cover(&needed.resource, caller)?
                && statement.conditions_hold(request, caller, needed)?
            {
                if !statement.allows {
                    return Err(needed.refusal(request.service, caller, true));
                }
                allowed = true;
            }
        }
        if allowed { Ok(()) } else { Err(needed.refusal(request.service, caller, false)) }
    }
}
