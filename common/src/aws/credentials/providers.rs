//! The SDK's providers for `aws login`, containers and instances, each set up as botocore's would be.

use std::time::Duration;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::login::LoginCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, imds};
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_smithy_runtime_api::client::http::SharedHttpClient;
use ring::digest::{SHA256, digest};
use serde_json::Value;

use super::documents::{self, text};
use super::expiry::with_plain_expiry;
use crate::aws::endpoints::{self, Endpoints};
use crate::aws::env::{request_timeout, variable};
use crate::aws::failure::{describe, find};
use crate::aws::http::Client;
use crate::aws::profiles::{Section, setting};
use crate::input::path::expand;
use crate::secrets::{self, without_keys};
use crate::text::quote;

fn config(http: SharedHttpClient) -> ProviderConfig {
    // The SDK's three attempts are too few for a crowd of runs that start together.
    let retries = RetryConfig::standard().with_max_attempts(8).with_max_backoff(Duration::from_secs(4));
    let mut timeouts = TimeoutConfig::builder();
    timeouts.set_operation_attempt_timeout(request_timeout().ok());
    ProviderConfig::without_region()
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_timeout_config(timeouts.build())
        .with_retry_config(retries)
        .with_http_client(http)
}

fn login_config(http: &Client, region: &str, endpoints: &Endpoints, is_custom: bool) -> ProviderConfig {
    let variant = endpoints.variant(is_custom);
    config(http.for_services())
        .with_region(Some(Region::new(region.to_owned())))
        .with_use_fips(Some(variant.fips))
        .with_use_dual_stack(Some(variant.dual_stack))
}

pub(super) async fn login(
    profile: &str,
    session: &str,
    http: &Client,
    endpoints: &Endpoints,
) -> Result<Credentials, String> {
    let failed = |why: String| {
        format!(
            "the login session cannot be used: {}; run `aws login --profile {}`",
            without_keys(&why),
            quote(profile)
        )
    };
    let folder =
        variable(&["AWS_LOGIN_CACHE_DIRECTORY"]).map_or_else(|| expand("~/.aws/login/cache"), Into::into);
    let path = folder.join(format!("{}.json", hex::encode(digest(&SHA256, session.as_bytes()))));
    let before = documents::read(&path).map_err(failed)?;
    secrets::register(text(&before, "refreshToken").unwrap_or_default());

    let mut plain = before.clone();
    if let Some(Value::Object(keys)) = plain.get_mut("accessToken")
        && documents::make_plain(keys, "expiresAt")
    {
        documents::save(&path, &plain);
    }

    let region =
        text(&before, "signInRegion").filter(|region| !region.is_empty()).unwrap_or(&endpoints.region);
    endpoints::check_region(region).map_err(|error| failed(error.to_string()))?;
    let config = login_config(http, region, endpoints, endpoints::from_variables("Signin").is_some());
    let keys =
        LoginCredentialsProvider::builder(session).configure(&config).build().provide_credentials().await;

    // The SDK saves a refreshed token without the members that it does not know, such as the region.
    if let Ok(after) = documents::read(&path)
        && before.keys().any(|key| !after.contains_key(key))
    {
        documents::save(&path, &before.into_iter().chain(after).collect());
    }
    keys.map_err(|error| failed(describe(&error)))
}

pub(super) async fn container(http: &Client) -> Result<Credentials, String> {
    secrets::register(&variable(&["AWS_CONTAINER_AUTHORIZATION_TOKEN"]).unwrap_or_default());
    let provider = EcsCredentialsProvider::builder()
        .configure(&config(with_plain_expiry(http.for_this_machine())))
        .build();
    let failed =
        |error| format!("the container's credentials endpoint failed: {}", without_keys(&describe(&error)));
    provider.provide_credentials().await.map_err(failed)
}

/// `None` if this is no instance, or one without a role.
pub(super) async fn instance(http: &Client, profile: &Section) -> Result<Option<Credentials>, String> {
    let config = config(with_plain_expiry(http.for_this_machine()));
    let provider =
        ImdsCredentialsProvider::builder().configure(&config).imds_client(imds_client(&config, profile)?);
    match provider.build().provide_credentials().await {
        Ok(keys) => Ok(Some(keys)),
        Err(CredentialsError::CredentialsNotLoaded(_)) => Ok(None),
        Err(error) if matches!(find(&error), Some(imds::client::error::ImdsError::FailedToLoadToken(_))) => {
            Err("the instance metadata service gave no IMDSv2 token, and IMDSv1 is not used; enable IMDSv2, \
             or give other credentials"
                .to_owned())
        }
        Err(error) => Err(format!("the instance's role failed: {}", without_keys(&describe(&error)))),
    }
}

/// The endpoint is always given, or the SDK would read the config file in its own way to find one.
fn imds_client(config: &ProviderConfig, profile: &Section) -> Result<imds::Client, String> {
    let mode =
        setting("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", profile, "ec2_metadata_service_endpoint_mode");
    let usual = match mode.map(|mode| mode.to_lowercase()).as_deref() {
        None | Some("ipv4") => "http://169.254.169.254",
        Some("ipv6") => "http://[fd00:ec2::254]",
        Some(other) => {
            return Err(format!("the metadata endpoint mode must be IPv4 or IPv6, not {}", quote(other)));
        }
    };
    let url = setting("AWS_EC2_METADATA_SERVICE_ENDPOINT", profile, "ec2_metadata_service_endpoint");
    let url = url.as_deref().unwrap_or(usual);
    endpoints::check_url(url).map_err(|error| error.to_string())?;
    let mut client =
        imds::Client::builder().configure(config).endpoint(url).map_err(|error| error.to_string())?;
    let number = |name, key| setting(name, profile, key)?.parse::<u32>().ok().filter(|number| *number > 0);
    if let Some(seconds) = number("AWS_METADATA_SERVICE_TIMEOUT", "metadata_service_timeout") {
        let limit = Duration::from_secs(seconds.into());
        client = client.connect_timeout(limit).read_timeout(limit);
    }
    if let Some(attempts) = number("AWS_METADATA_SERVICE_NUM_ATTEMPTS", "metadata_service_num_attempts") {
        client = client.max_attempts(attempts);
    }
    Ok(client.build())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aws::profiles::Profiles;

    #[test]
    fn fips_and_dual_stack_reach_a_login_unless_its_endpoint_is_custom() {
        let profile =
            ["use_fips_endpoint", "use_dualstack_endpoint"].map(|key| (key.to_owned(), "true".to_owned()));
        let endpoints = Endpoints::new("us-east-2", None, &profile.into(), &Profiles::default()).unwrap();
        for is_custom in [false, true] {
            // The SDK shows these settings in no other way.
            let shown = format!(
                "{:?}",
                login_config(&Client::with_system_roots(), "us-east-2", &endpoints, is_custom)
            );
            for setting in ["use_fips", "use_dual_stack"] {
                assert!(shown.contains(&format!("{setting}: Some({})", !is_custom)), "{shown}");
            }
        }
    }
}
