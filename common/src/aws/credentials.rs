//! Finds credentials, keeps them, and renews them before they expire.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider, future};
use tokio::sync::Mutex;

use super::settings::Resolved;
use super::{failure, http};
use crate::{Error, Kind, Result, secrets};

/// Long enough for a person to answer a `credential_process` that prompts.
const LOAD_LIMIT: Duration = Duration::from_secs(120);
/// Renewing this early covers a clock that runs behind AWS's.
const RENEW_MARGIN: Duration = Duration::from_secs(300);

static REJECTED_AS_EXPIRED: AtomicBool = AtomicBool::new(false);

/// AWS says that the credentials have expired, whatever their own expiry says.
pub(super) fn expire() {
    REJECTED_AS_EXPIRED.store(true, Relaxed);
}

/// The one source of credentials for every client and signer of a run.
#[derive(Clone)]
pub(super) struct Identity {
    source: SharedCredentialsProvider,
    profile: Option<String>,
    /// The lock makes parallel requests share one load.
    held: Arc<Mutex<Option<Held>>>,
}

/// Credentials, and when to renew them.
type Held = (Credentials, Option<SystemTime>);

impl Identity {
    pub fn new(resolved: &Resolved, region: &str, http: &http::Client, timeouts: &TimeoutConfig) -> Self {
        let source = match &resolved.keys {
            Some(keys) => SharedCredentialsProvider::new(keys.clone()),
            None => {
                let config = ProviderConfig::without_region()
                    .with_region(Some(Region::new(region.to_owned())))
                    .with_behavior_version(Some(BehaviorVersion::latest()))
                    .with_timeout_config(timeouts.clone())
                    .with_http_client(http.for_credentials());
                SharedCredentialsProvider::new(chain(&config, resolved.profile.as_deref()))
            }
        };
        Self { source, profile: resolved.profile.clone(), held: Arc::default() }
    }

    pub async fn load(&self) -> Result<Credentials> {
        let mut held = self.held.lock().await;
        if REJECTED_AS_EXPIRED.swap(false, Relaxed) {
            *held = None;
        }
        if let Some((credentials, renew_at)) = &*held
            && renew_at.is_none_or(|at| SystemTime::now() < at)
        {
            return Ok(credentials.clone());
        }
        let credentials = match (self.fetch().await, held.take()) {
            (Ok(fresh), _) => fresh,
            // A source that is briefly down must not end a run whose credentials still work.
            (Err(_), Some((old, _))) if old.expiry() > Some(SystemTime::now()) => old,
            (Err(error), _) => return Err(error),
        };
        secrets::register(credentials.secret_access_key());
        secrets::register(credentials.session_token().unwrap_or_default());
        let renew_at = credentials.expiry().map(|expiry| {
            let life = expiry.duration_since(SystemTime::now()).unwrap_or_default();
            expiry - RENEW_MARGIN.min(life / 2)
        });
        *held = Some((credentials.clone(), renew_at));
        Ok(credentials)
    }

    async fn fetch(&self) -> Result<Credentials> {
        let whose = self.profile.as_ref().map(|name| format!(" for the profile {name}")).unwrap_or_default();
        let cause = match tokio::time::timeout(LOAD_LIMIT, self.source.provide_credentials()).await {
            Ok(Ok(credentials)) => return Ok(credentials),
            Ok(Err(CredentialsError::CredentialsNotLoaded(_))) => format!(
                "no AWS credentials were found{whose}; give `profile`, or `access_key` and `secret_key`, \
                 or set AWS_PROFILE or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            ),
            Ok(Err(error)) => {
                format!("the AWS credentials{whose} could not be loaded: {}", failure::describe(&error))
            }
            Err(_) => format!("the AWS credentials{whose} did not load within {} s", LOAD_LIMIT.as_secs()),
        };
        Err(Error::new(Kind::Credentials, cause))
    }
}

/// The SDK's own chain without the environment, whose keys `Settings` has already weighed.
fn chain(config: &ProviderConfig, profile: Option<&str>) -> CredentialsProviderChain {
    let profile = Profile(
        ProfileFileCredentialsProvider::builder()
            .configure(config)
            .profile_name(profile.unwrap_or("default"))
            .build(),
    );
    CredentialsProviderChain::first_try("Profile", profile)
        .or_else("WebIdentityToken", WebIdentityTokenCredentialsProvider::builder().configure(config).build())
        .or_else("EcsContainer", EcsCredentialsProvider::builder().configure(config).build())
        .or_else("Ec2InstanceMetadata", ImdsCredentialsProvider::builder().configure(config).build())
}

/// The SDK takes a misspelt `source_profile` for "no credentials here" and lets the chain go on to
/// another identity. This makes it an error.
#[derive(Debug)]
struct Profile(ProfileFileCredentialsProvider);

impl ProvideCredentials for Profile {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.0.provide_credentials().await.map_err(|error| match failure::describe(&error) {
                why if why.contains("could not find source profile") && !why.contains("the root profile") => {
                    CredentialsError::invalid_configuration(why)
                }
                _ => error,
            })
        })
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
