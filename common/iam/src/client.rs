//! Calls to IAM, and what its errors mean for a retry.

use converge_common::aws::{Aws, Query, Service, Xml};
use converge_common::{Error, Kind, Result, Retry};

pub fn call(action: &str) -> Query {
    Query::new(Service::IAM, action)
}

#[derive(Clone, Copy)]
pub struct Iam<'a>(pub &'a Aws);

impl Iam<'_> {
    /// `None` is IAM saying that what the call names does not exist.
    pub async fn find(self, query: &Query) -> Result<Option<Xml>> {
        unless_missing(self.0.read(query).await)
    }

    /// The text of `member` in each item of `list`, through every page. An empty `member` is the item
    /// itself. `None` is IAM saying that the list's owner does not exist.
    pub async fn list(self, query: &Query, list: &str, member: &str) -> Result<Option<Vec<String>>> {
        let pick =
            |page: Xml| page.items(list).map(|item| item.required(member).map(str::to_owned)).collect();
        unless_missing(self.0.list(query, pick).await)
    }

    /// Sends a write once. A refusal that IAM's lag or another writer can explain is marked for the
    /// engine to retry.
    pub async fn write(self, query: &Query) -> Result<()> {
        self.0.write(query).await.map(drop).map_err(classify)
    }
}

fn unless_missing<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.is("NoSuchEntity") => Ok(None),
        answer => answer.map(Some),
    }
}

fn classify(error: Error) -> Error {
    match error.code.as_deref() {
        // A policy that does not exist has the same code as a role that IAM does not show yet.
        Some("NoSuchEntity") if error.says("not attachable") => error.with_kind(Kind::NotFound),
        Some("NoSuchEntity") => error.with_kind(Kind::NotFound).with_retry(Retry::Lag),
        Some("EntityAlreadyExists" | "DeleteConflict") => error.with_retry(Retry::Lag),
        Some("ConcurrentModification") => error.with_retry(Retry::Propagation),
        // IAM could not fetch the issuer's certificate, and has made nothing.
        Some("OpenIdIdpCommunicationError") => error.with_retry(Retry::Unsent),
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use converge_common::aws::refusal;

    use super::*;

    #[test]
    fn only_what_lag_or_a_rival_explains_is_retried() {
        for (status, code, message, retry) in [
            (404, "NoSuchEntity", "The role with name a cannot be found.", Retry::Lag),
            (404, "NoSuchEntity", "Policy a does not exist or is not attachable.", Retry::Never),
            (409, "DeleteConflict", "must detach all policies first", Retry::Lag),
            (409, "ConcurrentModification", "", Retry::Propagation),
            (409, "LimitExceeded", "Cannot exceed quota for PoliciesPerRole: 10", Retry::Never),
            (400, "MalformedPolicyDocument", "", Retry::Never),
        ] {
            assert_eq!(classify(refusal("Put", status, Some(code), Some(message))).retry, retry, "{message}");
        }
    }
}
