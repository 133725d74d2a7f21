//! The calls to STS, and what their results mean.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;

use super::query::Query;
use super::service::Service;
use super::xml::Xml;
use crate::{Error, Kind, Result};

/// Who signs a run's requests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// For a role, `arn:aws:sts::ACCOUNT:assumed-role/ROLE/SESSION`.
    pub arn: String,
    pub account: String,
}

impl Caller {
    pub(super) fn of(result: &Xml) -> Result<Self> {
        Ok(Self { arn: result.required("Arn")?.to_owned(), account: result.required("Account")?.to_owned() })
    }
}

pub(super) fn get_caller_identity() -> Query {
    Query::new(Service::STS, "GetCallerIdentity")
}

pub(super) fn assume_role(arn: &str, session_name: &str) -> Query {
    Query::new(Service::STS, "AssumeRole").param("RoleArn", arn).param("RoleSessionName", session_name)
}

pub(super) fn assume_role_with_web_identity(arn: &str, session_name: &str, token: &str) -> Query {
    let query = Query::new(Service::STS, "AssumeRoleWithWebIdentity").param("RoleArn", arn);
    query.param("RoleSessionName", session_name).param("WebIdentityToken", token)
}

/// The keys in the result of a call that assumes a role.
pub(super) fn credentials(result: &Xml) -> Result<Credentials> {
    let member = |name| result.required(&format!("Credentials/{name}"));
    let expiry = DateTime::from_str(member("Expiration")?, Format::DateTimeWithOffset).ok();
    let expiry = expiry.and_then(|expiry| SystemTime::try_from(expiry).ok());
    let expiry = expiry.ok_or_else(|| Error::new(Kind::Aws, "STS gave keys whose expiry is not a time"))?;
    let token = member("SessionToken")?.to_owned();
    Ok(Credentials::new(member("AccessKeyId")?, member("SecretAccessKey")?, Some(token), Some(expiry), "STS"))
}
