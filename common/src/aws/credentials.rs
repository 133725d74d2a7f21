//! Finds credentials, keeps them, and renews them before they expire.

mod choice;
mod documents;
mod expiry;
mod process;
mod providers;
mod sources;
mod sso;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use futures_util::future::BoxFuture;
use tokio::sync::Mutex;

pub(super) use self::sources::Sources;
use self::sources::usable;
use super::{clock, failure};
use crate::{Error, Kind, Result};

/// Long enough for a person to answer a `credential_process` that prompts.
const LOAD_LIMIT: Duration = Duration::from_secs(120);
/// Renewing this early leaves time to try again, and covers a request that is slow to arrive.
const RENEW_MARGIN: Duration = Duration::from_secs(300);

/// Fetches the credentials of a role.
pub(super) type Assume = dyn Fn() -> BoxFuture<'static, Result<Credentials>> + Send + Sync;

/// Where an identity's credentials come from.
pub(super) enum Supply {
    Keys(Credentials),
    Sources(Box<Sources>),
    Role(Box<Assume>),
}

/// The one source of credentials for every client and signer of a run.
#[derive(Clone)]
pub(super) struct Identity {
    supply: Arc<Supply>,
    /// The lock makes parallel requests share one load.
    held: Arc<Mutex<Option<Held>>>,
}

/// Credentials, when to renew them, and the count of AWS's expiry errors when they were loaded.
type Held = (Credentials, Option<SystemTime>, u64);

impl Identity {
    pub fn new(supply: Supply) -> Self {
        Self { supply: Arc::new(supply), held: Arc::default() }
    }

    pub async fn load(&self) -> Result<Credentials> {
        let mut held = self.held.lock().await;
        held.take_if(|held| held.2 != failure::expiries());
        if let Some((credentials, renew_at, _)) = &*held
            && renew_at.is_none_or(|at| clock::now() < at)
        {
            return Ok(credentials.clone());
        }
        let check = |keys| usable(keys).map_err(|cause| Error::new(Kind::Credentials, cause));
        let credentials = match (self.fetch().await.and_then(check), held.take()) {
            (Ok(fresh), _) => fresh,
            // A source that is briefly down must not end a run whose credentials still work.
            (Err(_), Some((old, ..))) if old.expiry() > Some(clock::now()) => old,
            (Err(error), _) => return Err(error),
        };
        let renew_at = credentials.expiry().map(|expiry| {
            let life = expiry.duration_since(clock::now()).unwrap_or_default();
            expiry - RENEW_MARGIN.min(life / 2)
        });
        *held = Some((credentials.clone(), renew_at, failure::expiries()));
        Ok(credentials)
    }

    async fn fetch(&self) -> Result<Credentials> {
        let sources = match &*self.supply {
            Supply::Keys(keys) => return Ok(keys.clone()),
            Supply::Role(assume) => return assume().await,
            Supply::Sources(sources) => sources,
        };
        let profile = sources.profile.as_ref();
        let whose = profile.map(|name| format!(" for the profile {name}")).unwrap_or_default();
        let cause = match tokio::time::timeout(LOAD_LIMIT, Box::pin(sources.fetch())).await {
            Ok(Ok(Some(credentials))) => return Ok(credentials),
            Ok(Ok(None)) => format!(
                "no AWS credentials were found{whose}; give `profile`, or `access_key` and `secret_key`, \
                 or set AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY (an instance's role needs \
                 IMDSv2, and from a container a hop limit of 2)"
            ),
            Ok(Err(why)) => format!("the AWS credentials{whose} could not be loaded: {why}"),
            Err(_) => format!("the AWS credentials{whose} did not load within {} s", LOAD_LIMIT.as_secs()),
        };
        Err(Error::new(Kind::Credentials, cause))
    }
}

impl ProvideCredentials for Identity {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async { self.load().await.map_err(CredentialsError::provider_error) })
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Identity")
    }
}
