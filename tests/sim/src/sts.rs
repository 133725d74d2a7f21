//! Who is calling, and STS.

use std::collections::HashMap;
use std::time::Duration;

use crate::iam_policy::Policy;
use crate::network::{ACCESS_KEY, ACCOUNT, SECRET_KEY, partition};
use crate::sigv4::Signature;
use crate::state::State;
use crate::wire::{Refusal, Reply, Request, Result, Service, element, require, timestamp};

pub(crate) const NAMESPACE: &str = "https://sts.amazonaws.com/doc/2011-06-15/";

#[derive(Clone)]
pub(crate) struct Caller {
    /// As GetCallerIdentity gives it.
    pub arn: String,
    /// The IAM user or role behind it, with its path.
    pub principal: String,
    pub account: String,
}

impl Caller {
    /// A role's ARN stands for a session of it. An assumed-role ARN stands for a role with no path.
    pub fn new(arn: &str, session: &str) -> Self {
        let (partition, account) = (arn_part(arn, 1), arn_part(arn, 4));
        let mut caller = Caller { arn: arn.into(), principal: arn.into(), account: account.into() };
        match arn_part(arn, 5).split('/').collect::<Vec<_>>()[..] {
            ["role", .., name] => {
                caller.arn = format!("arn:{partition}:sts::{account}:assumed-role/{name}/{session}")
            }
            ["assumed-role", name, _] => {
                caller.principal = format!("arn:{partition}:iam::{account}:role/{name}")
            }
            _ => {}
        }
        caller
    }
}

/// A field of an ARN: 1 is the partition, 2 the service, 4 the account, 5 the resource.
pub(crate) fn arn_part(arn: &str, index: usize) -> &str {
    arn.splitn(6, ':').nth(index).unwrap_or("")
}

/// Whether this is the ARN of an IAM `kind`, such as `role`.
pub(crate) fn is_iam(arn: &str, kind: &str) -> bool {
    let account = arn_part(arn, 4);
    arn.starts_with("arn:aws")
        && arn_part(arn, 2) == "iam"
        && account.len() == 12
        && account.bytes().all(|b| b.is_ascii_digit())
        && arn_part(arn, 5).split_once('/').is_some_and(|(found, name)| found == kind && !name.is_empty())
}

#[derive(Default)]
pub(crate) struct Key {
    pub caller: Option<Caller>,
    pub expires: Option<f64>,
    pub token: Option<String>,
    /// Signatures are checked only where this is known.
    pub secret: Option<String>,
    pub invalid: bool,
}

#[derive(Default)]
pub(crate) struct Identities {
    pub keys: HashMap<String, Key>,
    pub session_length: Option<Duration>,
    /// How many more calls fail to see each role.
    pub hidden_roles: HashMap<String, usize>,
    /// What every caller may do. With none, anything.
    pub policy: Option<Policy>,
}

impl Identities {
    pub fn new() -> Self {
        let key = Key { secret: Some(SECRET_KEY.into()), ..Key::default() };
        Identities { keys: [(ACCESS_KEY.into(), key)].into(), ..Identities::default() }
    }

    pub fn role_is_visible(&mut self, arn: &str) -> bool {
        let Some(calls) = self.hidden_roles.get_mut(arn).filter(|calls| **calls > 0) else { return true };
        *calls -= 1;
        false
    }
}

fn key_of<'a>(state: &'a State, request: &Request) -> Option<&'a Key> {
    state.identities.keys.get(request.access_key.as_ref()?)
}

/// Whose key a request names, before any check.
pub(crate) fn claimed_caller(state: &State, request: &Request) -> Caller {
    let user =
        || Caller::new(&format!("arn:{}:iam::{ACCOUNT}:user/simulator", partition(&request.region)), "");
    key_of(state, request).and_then(|key| key.caller.clone()).unwrap_or_else(user)
}

pub(crate) fn authenticate(state: &State, request: &Request) -> Result<Caller> {
    require!(
        request.access_key.is_some() || request.service == Service::Sts,
        |message| Refusal::new(403, "MissingAuthenticationTokenException", message),
        "Missing Authentication Token"
    );
    let key = key_of(state, request);
    if let Some(key) = key {
        check_key(state, request, key)?;
    }
    match key.and_then(|key| key.secret.as_ref()) {
        _ if request.direct => {}
        Some(secret) => {
            let signature = Signature::read(request)?;
            signature.check_time(state.epoch())?;
            signature.verify(secret)?;
        }
        // Scripts make up keys and signatures, dates included. Those meet the clock only once it is skewed.
        None if state.config.clock_skew != 0 => {
            Signature::read(request).map_or(Ok(()), |signature| signature.check_time(state.epoch()))?;
        }
        None => {}
    }
    Ok(claimed_caller(state, request))
}

/// Refuses a key that is invalid or has expired, or that comes without its session token.
fn check_key(state: &State, request: &Request, key: &Key) -> Result<()> {
    let token = request.header("x-amz-security-token").or(request.param("X-Amz-Security-Token"));
    if key.invalid || (key.token.is_some() && key.token.as_deref() != token && !request.direct) {
        let invalid = "The security token included in the request is invalid.";
        return Err(match request.service {
            Service::S3 => Refusal::new(
                403,
                "InvalidAccessKeyId",
                "The AWS Access Key Id you provided does not exist in our records.",
            ),
            Service::Ec2 => Refusal::new(
                401,
                "AuthFailure",
                "AWS was not able to validate the provided access credentials",
            ),
            Service::Sts | Service::Iam | Service::Elb => Refusal::new(403, "InvalidClientTokenId", invalid),
            Service::Ssm | Service::Events | Service::Logs => {
                Refusal::new(400, "UnrecognizedClientException", invalid)
            }
            _ => Refusal::new(403, "UnrecognizedClientException", invalid),
        });
    }
    if key.expires.is_some_and(|end| state.now >= end) {
        let expired = "The security token included in the request is expired";
        return Err(match request.service {
            Service::S3 => Refusal::new(400, "ExpiredToken", "The provided token has expired."),
            Service::Ec2 => Refusal::new(400, "RequestExpired", "Request has expired."),
            Service::Sts | Service::Iam | Service::Elb => Refusal::new(403, "ExpiredToken", expired),
            Service::Ssm | Service::Events | Service::Logs => {
                Refusal::new(400, "ExpiredTokenException", expired)
            }
            _ => Refusal::new(403, "ExpiredTokenException", expired),
        });
    }
    Ok(())
}

pub(crate) fn handle(state: &mut State, request: &Request, caller: &Caller) -> Result<Reply> {
    let action = request.param("Action").unwrap_or("");
    let result = match action {
        "GetCallerIdentity" => {
            element("Arn", &caller.arn)
                + &element("UserId", "AIDASIMULATOR00000000")
                + &element("Account", &caller.account)
        }
        "AssumeRole" => assume(state, request, caller)?,
        "AssumeRoleWithWebIdentity" => {
            let token = request.param("WebIdentityToken").unwrap_or("");
            require!(token.len() >= 4, invalid, "Value at 'webIdentityToken' must have length of at least 4");
            assume(state, request, caller)?
        }
        _ => {
            return Err(
                Refusal::new(400, "InvalidAction", format!("Could not find operation {action}")).unknown()
            );
        }
    };
    Ok(Reply::xml(format!(
        "<{action}Response xmlns=\"{NAMESPACE}\"><{action}Result>{result}</{action}Result>\
         <ResponseMetadata><RequestId>{}</RequestId></ResponseMetadata></{action}Response>",
        state.uuid()
    )))
}

fn invalid(message: String) -> Refusal {
    Refusal::new(400, "ValidationError", message)
}

fn assume(state: &mut State, request: &Request, caller: &Caller) -> Result<String> {
    let role = request.param("RoleArn").unwrap_or("");
    let session = request.param("RoleSessionName").unwrap_or("");
    let seconds: u64 = request.param("DurationSeconds").map_or(3600, |text| text.parse().unwrap_or(0));
    require!(is_iam(role, "role"), invalid, "{role} is invalid");
    require!(
        (2..=64).contains(&session.len()),
        invalid,
        "Value at 'roleSessionName' must have length 2 to 64"
    );
    require!((900..=43_200).contains(&seconds), invalid, "Value at 'durationSeconds' must be 900 to 43200");
    require!(
        state.identities.role_is_visible(role),
        |message| Refusal::new(403, "AccessDenied", message),
        "User: {} is not authorized to perform: sts:AssumeRole on resource: {role}",
        caller.arn
    );
    let length = state.identities.session_length.unwrap_or(Duration::from_secs(seconds)).as_secs_f64();
    let (id, secret, token) = (format!("ASIA{}", state.hex(16).to_uppercase()), state.hex(40), state.hex(64));
    let assumed = Caller::new(role, session);
    let result = format!(
        "<Credentials>{}{}{}{}</Credentials><AssumedRoleUser>{}{}</AssumedRoleUser>",
        element("AccessKeyId", &id),
        element("SecretAccessKey", &secret),
        element("SessionToken", &token),
        element("Expiration", timestamp(state.epoch() + length)),
        element("Arn", &assumed.arn),
        element("AssumedRoleId", format!("AROASIMULATOR00000000:{session}")),
    );
    let key = Key {
        caller: Some(assumed),
        expires: Some(state.now + length),
        token: Some(token),
        secret: Some(secret),
        invalid: false,
    };
    state.identities.keys.insert(id, key);
    Ok(result)
}
