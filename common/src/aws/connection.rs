//! A run's connection to AWS: set up from the arguments, the variables and the profile, then used for calls.

use std::sync::Arc;

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sigv4::http_request::{SignableRequest, SigningSettings};
use aws_smithy_async::rt::sleep::TokioSleep;
use tokio::sync::OnceCell;

use super::call::Call;
use super::clock;
use super::credentials::{Identity, Sources, Supply};
use super::endpoints::Endpoints;
use super::env::{request_timeout, variable};
use super::http::Client;
use super::pages::Pages;
use super::partitions::{self, Variant};
use super::profiles::Profiles;
use super::settings::Settings;
use super::signed;
use super::sts::{self, Caller};
use crate::{Error, Result, retry};

/// A configured connection. Clients made from [`Aws::config_for`] make one attempt per call: reads are
/// retried by [`crate::retry::read`], and writes by the engine, which must see each lost reply.
#[derive(Clone)]
pub struct Aws {
    config: SdkConfig,
    identity: Identity,
    http: Client,
    endpoints: Arc<Endpoints>,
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
        let profiles = Profiles::load(resolved.keys.is_none() || resolved.profile.is_some())?;
        let profile = profiles.select(resolved.profile.as_deref())?;
        let from_profile = |key: &str| profile.get(key).filter(|value| !value.is_empty()).cloned();

        // The AWS CLI takes a comment after a value for a part of it. After a region it can be nothing else.
        let profile_region = || Some(from_profile("region")?.split(['#', ';']).next()?.trim().to_owned());
        let region = resolved.region.or_else(profile_region).ok_or_else(|| {
            Error::invalid(
                "no AWS region is set; give `region`, set AWS_REGION, or put one in the AWS profile",
            )
        })?;
        let endpoints = Endpoints::new(&region, resolved.endpoint_url, profile, &profiles)?;
        let bundle = resolved.ca_bundle.or_else(|| from_profile("ca_bundle"));
        let http = match bundle.or_else(|| variable(&["REQUESTS_CA_BUNDLE"])) {
            Some(path) => Client::with_bundle(&path)?,
            None => Client::with_system_roots(),
        };
        let sdk = sdk_config(&http)?;
        let profile = resolved.profile.filter(|_| resolved.keys.is_none());
        let identity = Identity::new(match resolved.keys {
            Some(keys) => Supply::Keys(keys),
            None => Supply::Sources(Box::new(Sources {
                profile: profile.clone(),
                is_explicit: resolved.is_explicit,
                http: http.clone(),
                endpoints: endpoints.for_credentials(),
                sdk: sdk.clone(),
            })),
        });
        let config =
            sdk.into_builder().credentials_provider(SharedCredentialsProvider::new(identity.clone())).build();
        Ok(Self { config, identity, http, endpoints: Arc::new(endpoints), profile, caller: Arc::default() })
    }

    /// The settings for the SDK of one service (`EKS`, `S3`), with its own endpoint.
    pub fn config_for(&self, service: &str) -> Result<SdkConfig> {
        self.endpoints.sdk_config(&self.config, service, self.region())
    }

    pub fn region(&self) -> &str {
        &self.endpoints.region
    }

    /// The same connection and credentials, aimed at another region.
    pub fn in_region(&self, region: &str) -> Result<Self> {
        Ok(Self { endpoints: Arc::new(self.endpoints.in_region(region)?), ..self.clone() })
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
        self.endpoints.custom(service)
    }

    /// The URL of a service whose host is `SERVICE.REGION.DOMAIN`, or of what replaces it.
    pub fn endpoint(&self, service: &str) -> Result<String> {
        let url = self.custom_endpoint(service)?.unwrap_or_else(|| self.standard_endpoint(service));
        Ok(url.trim_end_matches('/').to_owned())
    }

    /// AWS's own URL for such a service, whatever replaces it here.
    pub fn standard_endpoint(&self, service: &str) -> String {
        partitions::url(&service.to_lowercase(), self.region(), Variant::default())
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
        let identity = Identity::new(Supply::Role(Box::new(move || {
            let (base, query) = (base.clone(), query.clone());
            Box::pin(async move { sts::credentials(&base.read(&query).await?) })
        })));
        identity.load().await?;
        let provider = SharedCredentialsProvider::new(identity.clone());
        let config = self.config.to_builder().credentials_provider(provider).build();
        Ok(Self { config, identity, caller: Arc::default(), ..self.clone() })
    }

    /// A call that is safe to repeat, retried as [`retry::read`] does.
    pub async fn read<C: Call>(&self, call: &C) -> Result<C::Output> {
        retry::read(|| self.write(call)).await
    }

    /// What `pick` takes from each page of a list. Only one page is in memory at a time.
    pub async fn list<C: Call, T>(
        &self,
        call: &C,
        mut pick: impl FnMut(C::Output) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let (mut pages, mut items, mut next) = (Pages::new(call.target().1), Vec::new(), call.clone());
        loop {
            let page = self.read(&next).await?;
            let token = pages.next(call.next_token(&page))?;
            items.extend(pick(page)?);
            let Some(token) = token else { return Ok(items) };
            next = call.clone().with_token(token);
        }
    }

    /// A call that is sent once. The engine decides whether to send it again.
    pub async fn write<C: Call>(&self, call: &C) -> Result<C::Output> {
        let credentials = Some(self.credentials().await?);
        Box::pin(signed::send(&self.http, &self.endpoints, credentials, call)).await
    }

    /// Signs `signable` for a service in this region and applies the signature to `request`.
    pub async fn sign<B>(
        &self,
        service: &str,
        settings: SigningSettings,
        signable: SignableRequest<'_>,
        request: &mut http::Request<B>,
    ) -> Result<()> {
        signed::sign(
            self.credentials().await?,
            (&service.to_lowercase(), self.region()),
            settings,
            signable,
            request,
        )
    }
}

/// What every SDK client shares. The SDK's own loader is not used: it would read the config files
/// again, by other rules than the AWS CLI's.
fn sdk_config(http: &Client) -> Result<SdkConfig> {
    Ok(SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .http_client(http.for_services())
        .sleep_impl(TokioSleep::new())
        .identity_cache(IdentityCache::no_cache())
        .retry_config(RetryConfig::disabled())
        .stalled_stream_protection(StalledStreamProtectionConfig::enabled().upload_enabled(false).build())
        // Each client would otherwise correct its own clock, and learn nothing from the others.
        .time_source(clock::AwsClock)
        .disable_clock_skew_correction(true)
        .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(request_timeout()?).build())
        .build())
}
