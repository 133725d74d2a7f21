//! Whether an entry still lets its principal in.
//!
//! An entry holds the unique id of its role or user, which EKS never shows. One that is made again under
//! the same name has another id, so all that tells is that it is younger than the entry.

use std::collections::BTreeMap;

use aws_sdk_eks::primitives::{DateTime, DateTimeFormat};
use converge_common::aws::{Query, Service};
use converge_common::{Error, Kind, Result};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::entry::{Found, is_service_linked};
use crate::names::account;
use crate::{Eks, FAN_OUT};

#[derive(Clone, Debug)]
pub enum Standing {
    /// The principal is the one that the entry was made for, or is one that we cannot look up at all,
    /// such as another account's.
    Live,
    /// The principal was deleted and made again. Only a new entry lets it in.
    Remade,
    /// The principal was deleted, so no entry can be made for it.
    Deleted,
    /// The caller may not read the principal.
    Hidden(Error),
}

impl Standing {
    pub fn is_dead(&self) -> bool {
        matches!(self, Self::Remade | Self::Deleted)
    }
}

impl Eks {
    /// Asks IAM about the principal of an entry, in one request at most.
    pub async fn standing(&self, principal: &str, found: &Found) -> Result<Standing> {
        let kind = match principal.splitn(6, ':').nth(5).and_then(|resource| resource.split_once('/')) {
            Some(("role", _)) => "Role",
            Some(("user", _)) => "User",
            _ => return Ok(Standing::Live),
        };
        if is_service_linked(principal) || account(principal) != account(&found.entry.access_entry_arn) {
            return Ok(Standing::Live);
        }
        let name = principal.rsplit('/').next().unwrap_or_default();
        let query = Query::new(Service::IAM, &format!("Get{kind}")).param(&format!("{kind}Name"), name);
        let reply = match self.aws.read(&query).await {
            Ok(reply) => reply,
            Err(error) if error.is("NoSuchEntity") => return Ok(Standing::Deleted),
            Err(error) if error.kind == Kind::AccessDenied => return Ok(Standing::Hidden(error)),
            Err(error) if error.is_unimplemented() => return Ok(Standing::Live),
            Err(error) => return Err(error),
        };
        let born = seconds(reply.required(&format!("{kind}/CreateDate"))?)?;
        let made = seconds(&found.entry.incarnation.0)?;
        // For a moment after a role's creation, IAM can give its id in place of its ARN.
        let arn = reply.required(&format!("{kind}/Arn"))?;
        let has_moved = arn.starts_with("arn:") && !arn.eq_ignore_ascii_case(principal);
        Ok(match (born > made, has_moved) {
            (false, _) => Standing::Live,
            (true, false) => Standing::Remade,
            (true, true) => Standing::Deleted,
        })
    }

    /// The standing of each of these entries, by principal.
    pub async fn standings<'a>(
        &self,
        entries: impl IntoIterator<Item = (&'a String, &'a Found)>,
    ) -> Result<BTreeMap<String, Standing>> {
        let lookups = stream::iter(entries).map(async |(principal, found)| {
            Ok::<_, Error>((principal.clone(), Box::pin(self.standing(principal, found)).await?))
        });
        lookups.buffered(FAN_OUT).try_collect().await
    }
}

/// IAM gives whole seconds, so times are compared in those.
fn seconds(time: &str) -> Result<i64> {
    let parsed = DateTime::from_str(time, DateTimeFormat::DateTimeWithOffset);
    parsed.map(|time| time.secs()).map_err(|_| Error::new(Kind::Aws, "a date of creation cannot be read"))
}
