//! Finds credentials, keeps them, and renews them before they expire.

mod sources;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::timeout::TimeoutConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use futures_util::future::BoxFuture;
use tokio::sync::Mutex;

use self::sources::Sources;
use super::settings::Resolved;
use super::{clock, failure, http};
use crate::{Error, Kind, Result, secrets};

/// Long enough for a person to answer a `credential_process` that prompts.
const LOAD_LIMIT: Duration = Duration::from_secs(120);
/// Renewing this early covers a clock that runs behind AWS's.
const RENEW_MARGIN: Duration = Duration::from_secs(300);

/// Fetches the credentials of a role.
pub(super) type Assume = dyn Fn() -> BoxFuture<'static, Result<Credentials>> + Send + Sync;

/// The one source of credentials for every client and signer of a run.
#[derive(Clone)]
pub(super) struct Identity {
    keys: Option<Credentials>,
    sources: Arc<Sources>,
    role: Option<Arc<Assume>>,
    /// The lock makes parallel requests share one load.
    held: Arc<Mutex<Option<Held>>>,
}

/// Credentials, when to renew them, and the count of AWS's expiry errors when they were loaded.
type Held = (Credentials, Option<SystemTime>, u64);

impl Identity {
    pub fn new(resolved: &Resolved, region: &str, http: &http::Client, timeouts: &TimeoutConfig) -> Self {
        let sources = Sources {
            profile: resolved.profile.clone(),
            region: region.to_owned(),
            http: http.for_credentials(),
            timeouts: timeouts.clone(),
        };
        Self { keys: resolved.keys.clone(), sources: Arc::new(sources), role: None, held: Arc::default() }
    }

    pub fn assuming(&self, role: Arc<Assume>) -> Self {
        Self { role: Some(role), held: Arc::default(), ..self.clone() }
    }

    pub async fn load(&self) -> Result<Credentials> {
        let mut held = self.held.lock().await;
        let expiries = failure::expiries();
        held.take_if(|held| held.2 != expiries);
        if let Some((credentials, renew_at, _)) = &*held
            && renew_at.is_none_or(|at| clock::now() < at)
        {
            return Ok(credentials.clone());
        }
        let credentials = match (self.fetch().await.and_then(usable), held.take()) {
            (Ok(fresh), _) => fresh,
            // A source that is briefly down must not end a run whose credentials still work.
            (Err(_), Some((old, ..))) if old.expiry() > Some(clock::now()) => old,
            (Err(error), _) => return Err(error),
        };
        let renew_at = credentials.expiry().map(|expiry| {
            let life = expiry.duration_since(clock::now()).unwrap_or_default();
            expiry - RENEW_MARGIN.min(life / 2)
        });
        *held = Some((credentials.clone(), renew_at, expiries));
        Ok(credentials)
    }

    async fn fetch(&self) -> Result<Credentials> {
        if let Some(assume) = &self.role {
            return assume().await;
        }
        if let Some(keys) = &self.keys {
            return Ok(keys.clone());
        }
        let profile = self.sources.profile.as_ref();
        let whose = profile.map(|name| format!(" for the profile {name}")).unwrap_or_default();
        let cause = match tokio::time::timeout(LOAD_LIMIT, Box::pin(self.sources.search())).await {
            Ok(Ok(Some(credentials))) => return Ok(credentials),
            Ok(Ok(None)) => format!(
                "no AWS credentials were found{whose}; give `profile`, or `access_key` and `secret_key`, \
                 or set AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            ),
            Ok(Err(why)) => format!("the AWS credentials{whose} could not be loaded: {why}"),
            Err(_) => format!("the AWS credentials{whose} did not load within {} s", LOAD_LIMIT.as_secs()),
        };
        Err(Error::new(Kind::Credentials, cause))
    }
}

/// Whatever their source, keys go into headers, and the signer panics on what no header may hold.
fn usable(credentials: Credentials) -> Result<Credentials> {
    let (key, secret) = (credentials.access_key_id(), credentials.secret_access_key());
    let token = credentials.session_token().unwrap_or_default();
    secrets::register(secret);
    secrets::register(token);
    let cause = if key.is_empty() || secret.is_empty() {
        "the access key or its secret is empty"
    } else if !key.bytes().chain(token.bytes()).all(|byte| byte.is_ascii_graphic()) {
        "the access key or the session token holds a character that no AWS key has"
    } else {
        return Ok(credentials);
    };
    Err(Error::new(Kind::Credentials, cause))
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
