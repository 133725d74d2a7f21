//! The connection to AWS: region, credentials, endpoints and HTTP, with the SDK's surprises removed.

mod clock;
mod credentials;
mod env;
mod failure;
pub mod http;
mod json;
mod pages;
mod partitions;
mod query;
mod roots;
mod service;
mod settings;
mod signed;
mod sts;
mod tls;
mod xml;

use std::sync::Arc;

use aws_config::identity::IdentityCache;
use aws_config::profile::ProfileSet;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableRequest, SigningSettings};
use aws_types::os_shim_internal::{Env, Fs};
use aws_types::service_config::ServiceConfigKey;
use serde_json::Value;
use tokio::sync::OnceCell;

pub use clock::now;
pub use env::request_timeout;
pub use failure::{SdkResultExt, refusal, sdk_error};
pub use pages::Pages;
use partitions::Variant;
pub use partitions::partition;
pub use query::Query;
pub use service::Service;
pub(crate) use settings::Params;
use settings::Resolved;
pub use settings::Settings;
use signed::Channel;
pub use sts::Caller;
pub use xml::Xml;

use crate::text::{nearest, quote};
use crate::{Error, Kind, Result, retry};

/// A configured connection. Clients made from [`Aws::config`] make one attempt per call: reads are
/// retried by [`crate::retry::read`], and writes by the engine, which must see each lost reply.
#[derive(Clone)]
pub struct Aws {
    config: SdkConfig,
    identity: credentials::Identity,
    http: http::Client,
    region: String,
    profile: Option<String>,
    caller: Arc<OnceCell<Result<Caller>>>,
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
            .time_source(clock::AwsClock)
            .disable_clock_skew_correction(true)
            .timeout_config(timeouts);
        if let Some(profile) = &resolved.config_profile {
            loader = loader.profile_name(profile);
        }
        if let Some(url) = &resolved.endpoint_url {
            loader = loader.endpoint_url(url);
        }
        Ok(Self {
            config: loader.load().await,
            identity,
            http,
            region,
            profile: resolved.profile,
            caller: Arc::default(),
        })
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
        partitions::url(&service.to_lowercase(), &self.region, Variant::default())
    }

    /// Who the credentials belong to. STS is asked once in a run, unless it could not be reached.
    pub async fn caller(&self) -> Result<Caller> {
        let ask = async || match Box::pin(self.read(&sts::get_caller_identity())).await {
            Err(error) if error.retry.is_transient() => Err(error),
            answer => Ok(answer.and_then(|result| Caller::of(&result))),
        };
        self.caller.get_or_try_init(ask).await?.clone()
    }

    /// The same connection, as a role that this identity assumes now and whenever its keys run out.
    pub async fn assume_role(&self, arn: &str, session_name: &str) -> Result<Self> {
        let (base, query) = (self.clone(), sts::assume_role(arn, session_name));
        let identity = self.identity.assuming(Arc::new(move || {
            let (base, query) = (base.clone(), query.clone());
            Box::pin(async move { sts::credentials(&base.read(&query).await?) })
        }));
        identity.load().await?;
        let provider = aws_credential_types::provider::SharedCredentialsProvider::new(identity.clone());
        let config = self.config.to_builder().credentials_provider(provider).build();
        Ok(Self { config, identity, caller: Arc::default(), ..self.clone() })
    }

    /// A call that is safe to repeat, retried as [`retry::read`] does.
    pub async fn read(&self, query: &Query) -> Result<Xml> {
        retry::read(|| self.write(query)).await
    }

    /// Every page of a list.
    pub async fn read_pages(&self, query: &Query) -> Result<Vec<Xml>> {
        let (parameter, member) = query.paging();
        let (mut pages, mut results, mut token) = (Pages::new(&query.action), Vec::new(), None);
        loop {
            let page = self.read(&query.clone().optional(parameter, token)).await?;
            let is_last = page.text("IsTruncated") == Some("false");
            token = pages.next(page.text(member).filter(|_| !is_last).map(str::to_owned))?;
            results.push(page);
            if token.is_none() {
                return Ok(results);
            }
        }
    }

    /// A call that is sent once. The engine decides whether to send it again.
    pub async fn write(&self, query: &Query) -> Result<Xml> {
        Box::pin(async { self.channel(query.service).await?.query(query).await }).await
    }

    /// [`Aws::read`] for a service that speaks JSON.
    pub async fn read_json(&self, service: Service, action: &str, input: &Value) -> Result<Value> {
        retry::read(|| self.write_json(service, action, input)).await
    }

    /// [`Aws::write`] for a service that speaks JSON.
    pub async fn write_json(&self, service: Service, action: &str, input: &Value) -> Result<Value> {
        Box::pin(async { self.channel(service).await?.json(action, input).await }).await
    }

    async fn channel(&self, service: Service) -> Result<Channel<'_>> {
        let variant = Variant {
            fips: self.config.use_fips().unwrap_or_default(),
            dual_stack: self.config.use_dual_stack().unwrap_or_default(),
        };
        let url = self
            .custom_endpoint(service.id)?
            .unwrap_or_else(|| partitions::url(service.name, &self.region, variant));
        let signing_region = partitions::signing_region(service.name, &self.region);
        Ok(Channel {
            http: &self.http,
            service,
            url,
            signing_region,
            credentials: Some(self.credentials().await?),
        })
    }

    /// Signs `signable` for a service in this region and applies the signature to `request`.
    pub async fn sign<B>(
        &self,
        service: &str,
        settings: SigningSettings,
        signable: SignableRequest<'_>,
        request: &mut ::http::Request<B>,
    ) -> Result<()> {
        signed::sign(
            self.credentials().await?,
            (&service.to_lowercase(), &self.region),
            settings,
            signable,
            request,
        )
    }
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
