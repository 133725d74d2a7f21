//! Where credentials come from when no keys are given, in order. A source that is set up and fails
//! ends the search, because the next one is somebody else.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{BehaviorVersion, Region};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{self, ProvideCredentials};
use aws_smithy_async::rt::sleep::TokioSleep;
use aws_smithy_http_client::Connector;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_types::error::ErrorMetadata;
use regex_lite::Regex;

use crate::aws::env::variable;
use crate::aws::failure::describe;
use crate::aws::http::{SMALL_REPLY_LIMIT, bounded};
use crate::secrets;
use crate::text::quote;

const CONTAINER_URL: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";

/// Nothing if the source is not set up; else its credentials, or why it failed.
type Found = Result<Option<Credentials>, String>;

#[derive(Clone)]
pub(super) struct Sources {
    pub profile: Option<String>,
    pub region: String,
    pub http: SharedHttpClient,
    pub timeouts: TimeoutConfig,
}

impl Sources {
    /// Every search starts afresh, so it sees keys that a login tool has written since the last one.
    pub async fn search(&self) -> Found {
        // The SDK's three attempts are too few for a crowd of runs that assume a role together.
        let retries = RetryConfig::standard().with_max_attempts(8).with_max_backoff(Duration::from_secs(4));
        let config = ProviderConfig::without_region()
            .with_region(Some(Region::new(self.region.clone())))
            .with_behavior_version(Some(BehaviorVersion::latest()))
            .with_timeout_config(self.timeouts.clone())
            .with_retry_config(retries)
            .with_http_client(sparing_local_services(self.http.clone()));
        let mut found = profile(&config, self.profile.as_deref().unwrap_or("default")).await?;
        if found.is_none() {
            found = web_identity(&config).await?;
        }
        if found.is_none() {
            found = container(&config).await?;
        }
        if found.is_none() {
            let instance = ImdsCredentialsProvider::builder().configure(&config).build();
            found = outcome(instance.provide_credentials().await)
                .map_err(|why| format!("the instance's role failed: {why}"))?;
        }
        Ok(found)
    }
}

fn outcome(result: provider::Result) -> Found {
    match result {
        Ok(credentials) => Ok(Some(credentials)),
        Err(CredentialsError::CredentialsNotLoaded(_)) => Ok(None),
        Err(error) => Err(aws_words(&error).unwrap_or_else(|| describe(&error))),
    }
}

/// The code and message of a refusal, which the SDK's own text reduces to "unhandled error".
fn aws_words(error: &(dyn Error + 'static)) -> Option<String> {
    let mut causes = std::iter::successors(Some(error), |error| (*error).source());
    let refusal = causes.find_map(|cause| cause.downcast_ref::<ErrorMetadata>())?;
    Some(format!("{}: {}", refusal.code()?, refusal.message()?))
}

async fn profile(config: &ProviderConfig, name: &str) -> Found {
    let provider = ProfileFileCredentialsProvider::builder().configure(config).profile_name(name).build();
    let result = provider.provide_credentials().await;
    let why = result.as_ref().err().map(|error| describe(error)).unwrap_or_default();
    // The SDK takes a misspelt `source_profile` for "no credentials here".
    if why.contains("could not find source profile") && !why.contains("the root profile") {
        return Err(why);
    }
    outcome(result).map_err(|why| {
        if let Some((_, complaint)) = why.split_once("external process exited with code ") {
            let (status, said) = complaint.split_once(". Stderr:").unwrap_or((complaint, ""));
            format!("credential_process failed ({status}): {}", without_keys(said.trim()))
        } else if why.contains("from external process, could not") || why.contains("could not decode output")
        {
            // The SDK would quote a part of the output.
            "credential_process did not print a JSON object with Version 1, AccessKeyId, SecretAccessKey \
             and, if any, an Expiration in RFC 3339"
                .to_owned()
        } else if why.contains("sts:AssumeRole on") || why.contains("MultiFactorAuthentication") {
            format!("its role was refused, as one that needs MFA always is: {why}")
        } else {
            why
        }
    })
}

/// What a program said, cut short and without anything shaped like a secret key or a token.
fn without_keys(said: &str) -> String {
    let said: String = said.chars().take(1000).collect();
    Regex::new("[A-Za-z0-9/+=_-]{40,}")
        .map(|key| key.replace_all(&said, "********").into())
        .unwrap_or_default()
}

async fn web_identity(config: &ProviderConfig) -> Found {
    let Some(file) = variable(&["AWS_WEB_IDENTITY_TOKEN_FILE"]) else { return Ok(None) };
    if variable(&["AWS_ROLE_ARN"]).is_none() {
        return Err("AWS_WEB_IDENTITY_TOKEN_FILE is set without AWS_ROLE_ARN".to_owned());
    }
    secrets::register(std::fs::read_to_string(&file).unwrap_or_default().trim());
    let provider = WebIdentityTokenCredentialsProvider::builder().configure(config).build();
    outcome(provider.provide_credentials().await)
        .map_err(|why| format!("the web identity in {} failed: {why}", quote(&file)))
}

async fn container(config: &ProviderConfig) -> Found {
    if variable(&["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", CONTAINER_URL]).is_none() {
        return Ok(None);
    }
    secrets::register(&variable(&["AWS_CONTAINER_AUTHORIZATION_TOKEN"]).unwrap_or_default());
    let provider = EcsCredentialsProvider::builder().configure(config).build();
    outcome(provider.provide_credentials().await)
        .map_err(|why| format!("the container's credentials endpoint failed: {}", without_keys(&why)))
}

/// A proxy cannot reach this machine's own credential services, and must not be sent their tokens.
fn sparing_local_services(usual: SharedHttpClient) -> SharedHttpClient {
    http_client_fn(move |settings, components| {
        let direct = Connector::builder().sleep_impl(TokioSleep::new()).connector_settings(settings.clone());
        SharedHttpConnector::new(Routes {
            direct: direct.proxy_config(ProxyConfig::disabled()).build_http(),
            usual: usual.http_connector(settings, components),
        })
    })
}

#[derive(Debug)]
struct Routes {
    direct: Connector,
    usual: SharedHttpConnector,
}

impl HttpConnector for Routes {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        match is_local_service(request.uri(), variable(&[CONTAINER_URL]).as_deref()) {
            true => {
                let reply = self.direct.call(request);
                HttpConnectorFuture::new(async move { Ok(bounded(reply.await?, SMALL_REPLY_LIMIT)) })
            }
            false => self.usual.call(request),
        }
    }
}

fn is_local_service(url: &str, container_url: Option<&str>) -> bool {
    let authority = |url: &str| {
        url.parse::<http::Uri>().ok().filter(|uri| uri.scheme_str() == Some("http"))?.into_parts().authority
    };
    let Some(target) = authority(url) else { return false };
    match target.host().trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) if address.is_link_local() => true,
        Ok(IpAddr::V6(address)) if address.segments()[..2] == [0xfd00, 0xec2] => true,
        _ => container_url.and_then(authority) == Some(target),
    }
}

#[cfg(test)]
mod tests {
    use super::is_local_service;

    #[test]
    fn only_this_machines_credential_services_go_around_the_proxy() {
        let container = Some("http://localhost:911/keys");
        for url in ["http://169.254.0.1/", "http://[fd00:ec2::1]/keys", "http://localhost:911/keys"] {
            assert!(is_local_service(url, container), "{url}");
        }
        for url in ["http://localhost:912/", "https://localhost:911/keys", "http://sts.example/", "nothing"] {
            assert!(!is_local_service(url, container), "{url}");
        }
    }
}
