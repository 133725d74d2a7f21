//! The connection to AWS: region, credentials, endpoints and HTTP, with the SDK's surprises removed.

mod credentials;
mod failure;
pub mod http;
mod roots;
mod settings;
mod signed;
mod tls;

use std::time::Duration;

use aws_config::identity::IdentityCache;
use aws_config::profile::ProfileSet;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_types::os_shim_internal::{Env, Fs};
use aws_types::service_config::ServiceConfigKey;

pub use failure::{SdkResultExt, refusal, sdk_error};
pub(crate) use settings::Params;
pub use settings::Settings;
use settings::{Resolved, variable};

use crate::text::{nearest, quote};
use crate::{Error, Kind, Result};

/// A configured connection. Clients made from [`Aws::config`] make one attempt per call: reads are
/// retried by [`crate::retry::read`], and writes by the engine, which must see each lost reply.
#[derive(Clone)]
pub struct Aws {
    config: SdkConfig,
    identity: credentials::Identity,
    http: http::Client,
    region: String,
    profile: Option<String>,
}

impl Aws {
    /// Resolves the configuration and loads credentials, so that a fault in either has its own message.
    pub async fn connect(settings: &Settings) -> Result<Self> {
        let aws = Self::configure(settings).await?;
        aws.credentials().await?;
        Ok(aws)
    }

    /// Resolves the configuration and makes no request.
    pub async fn configure(settings: &Settings) -> Result<Self> {
        let resolved = settings.resolve()?;
        let profiles = load_profiles(&resolved).await?;
        let from_profile =
            |key: &str| profiles.as_ref()?.get(key).filter(|v| !v.is_empty()).map(str::to_owned);

        let region = resolved.region.clone().or_else(|| from_profile("region")).ok_or_else(|| {
            Error::invalid(
                "no AWS region is set; give `region`, set AWS_REGION, or put one in the AWS profile",
            )
        })?;
        // The region becomes part of a host name.
        if region.len() > 63 || !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
            return Err(Error::invalid(format!(
                "the region {} is not a name like eu-west-1",
                quote(&region)
            )));
        }
        let http = match resolved.ca_bundle.clone().or_else(|| from_profile("ca_bundle")) {
            Some(path) => http::Client::with_bundle(&path)?,
            None => http::Client::with_system_roots(),
        };
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(request_timeout()?).build();
        let identity = credentials::Identity::new(&resolved, &region, &http, &timeouts);

        // An explicit retry setting also keeps the loader from parsing AWS_RETRY_MODE and
        // AWS_MAX_ATTEMPTS, where it panics on values that boto3 accepts.
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .region(Region::new(region.clone()))
            .http_client(http.for_services())
            .credentials_provider(identity.clone())
            .identity_cache(IdentityCache::no_cache())
            .retry_config(RetryConfig::disabled())
            .stalled_stream_protection(StalledStreamProtectionConfig::enabled().upload_enabled(false).build())
            .timeout_config(timeouts);
        if let Some(profile) = &resolved.config_profile {
            loader = loader.profile_name(profile);
        }
        if let Some(url) = &resolved.endpoint_url {
            loader = loader.endpoint_url(url);
        }
        Ok(Self { config: loader.load().await, identity, http, region, profile: resolved.profile })
    }

    pub fn config(&self) -> &SdkConfig {
        &self.config
    }

    pub fn region(&self) -> &str {
        &self.region
    }

    /// The profile that the credentials come from, if one was named.
    pub fn profile(&self) -> Option<&str> {
        self.profile.as_deref()
    }

    pub async fn credentials(&self) -> Result<Credentials> {
        self.identity.load().await
    }

    /// The endpoint that replaces AWS's own for a service (`EKS`, `S3`, `EC2`, `STS`), if any.
    /// A module asks for it before it makes that service's client, so that a bad URL is refused.
    pub fn custom_endpoint(&self, service: &str) -> Result<Option<String>> {
        let general = self.config.endpoint_url().map(str::to_owned);
        let key =
            ServiceConfigKey::builder().service_id(service).env("AWS_ENDPOINT_URL").profile("endpoint_url");
        let own = match (self.config.get_origin("endpoint_url").is_client_config(), key.build()) {
            (false, Ok(key)) => self.config.service_config().and_then(|config| config.load_config(key)),
            _ => None,
        };
        let url = own.or(general).filter(|url| !url.is_empty());
        url.as_deref().map(settings::check_endpoint).transpose()?;
        Ok(url)
    }

    /// The URL of a service whose host is `SERVICE.REGION.DOMAIN`, or of what replaces it.
    pub fn endpoint(&self, service: &str) -> Result<String> {
        let url = self.custom_endpoint(service)?.unwrap_or_else(|| self.standard_endpoint(service));
        Ok(url.trim_end_matches('/').to_owned())
    }

    /// AWS's own URL for such a service, whatever replaces it here.
    pub fn standard_endpoint(&self, service: &str) -> String {
        format!("https://{}.{}.{}", service.to_lowercase(), self.region, realm(&self.region).1)
    }
}

/// The partition of a region, as ARNs spell it.
pub fn partition(region: &str) -> &'static str {
    realm(region).0
}

/// A region's partition and DNS domain.
fn realm(region: &str) -> (&'static str, &'static str) {
    const BY_PREFIX: [(&str, &str, &str); 7] = [
        ("cn-", "aws-cn", "amazonaws.com.cn"),
        ("us-gov-", "aws-us-gov", "amazonaws.com"),
        ("eusc-", "aws-eusc", "amazonaws.eu"),
        ("us-iso-", "aws-iso", "c2s.ic.gov"),
        ("us-isob-", "aws-iso-b", "sc2s.sgov.gov"),
        ("eu-isoe-", "aws-iso-e", "cloud.adc-e.uk"),
        ("us-isof-", "aws-iso-f", "csp.hci.ic.gov"),
    ];
    let special = BY_PREFIX.iter().find(|(prefix, ..)| region.starts_with(prefix));
    special.map_or(("aws", "amazonaws.com"), |(_, partition, domain)| (partition, domain))
}

/// How long one attempt at a request may take. The SDK has no limit of its own.
pub fn request_timeout() -> Result<Duration> {
    let Some(setting) = variable(&["CONVERGE_REQUEST_TIMEOUT"]) else { return Ok(Duration::from_secs(15)) };
    let seconds = setting.trim().parse::<f64>().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 86_400.0);
    seconds.map(Duration::from_secs_f64).ok_or_else(|| {
        Error::invalid(format!(
            "CONVERGE_REQUEST_TIMEOUT must be a number of seconds, not {}",
            quote(&setting)
        ))
    })
}

/// Reads the AWS config files. Left to itself, the SDK passes over a profile that it cannot find or
/// parse and goes on to the instance's role, which is somebody else.
async fn load_profiles(resolved: &Resolved) -> Result<Option<ProfileSet>> {
    let name = resolved.config_profile.clone();
    let selected = Some(name.clone().unwrap_or_else(|| "default".to_owned()).into());
    let profiles =
        match aws_config::profile::load(&Fs::real(), &Env::real(), &Default::default(), selected).await {
            Ok(profiles) => profiles,
            Err(_) if name.is_none() && resolved.keys.is_some() => return Ok(None),
            Err(error) => {
                let cause = format!("the AWS config files cannot be read: {}", failure::describe(&error));
                return Err(Error::new(Kind::Credentials, cause));
            }
        };
    match name {
        Some(name) if name != "default" && profiles.get_profile(&name).is_none() => {
            let hint =
                nearest(&name, profiles.profiles()).map(|near| format!("; the nearest is {}", quote(near)));
            let cause =
                format!("the AWS profile {} does not exist{}", quote(&name), hint.unwrap_or_default());
            Err(Error::new(Kind::Credentials, cause))
        }
        _ => Ok(Some(profiles)),
    }
}
