//! A role from IAM Identity Center, by the token that `aws sso login` cached.
//!
//! The calls are the SDK's. The cache is read here, because the SDK's provider refuses times that
//! the AWS CLI accepts, and takes its endpoints from its own reading of the config file.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_config::SdkConfig;
use aws_credential_types::Credentials;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::choice::Sso;
use super::documents::{self, Document, text};
use crate::aws::endpoints::{Endpoints, check_region};
use crate::aws::failure::SdkResultExt;
use crate::input::path::expand;
use crate::text::quote;
use crate::{Error, Kind, Result, retry, secrets};

/// A token with less time left than this is refreshed, as by the AWS CLI.
const REFRESH_WINDOW: Duration = Duration::from_secs(15 * 60);

pub(super) async fn credentials(sso: &Sso, base: &SdkConfig, endpoints: &Endpoints) -> Result<Credentials> {
    check_region(&sso.region)?;
    let log_in = format!("run `aws sso login --profile {}`", quote(&sso.profile));
    let oidc = endpoints.sdk_config(base, "SSO OIDC", &sso.region)?;
    let token = access_token(sso, &oidc)
        .await
        .map_err(|why| Error::new(Kind::Credentials, format!("{why}; {log_in}")))?;

    let client = aws_sdk_sso::Client::new(&endpoints.sdk_config(base, "SSO", &sso.region)?);
    let request =
        client.get_role_credentials().account_id(&sso.account).role_name(&sso.role).access_token(token);
    let reply = retry::read(|| async { request.clone().send().await.during("GetRoleCredentials") }).await;
    let reply = reply
        .map_err(|error| if error.is("UnauthorizedException") { error.with_hint(&log_in) } else { error })?;
    let keys = reply.role_credentials.and_then(|keys| {
        let expiry = UNIX_EPOCH.checked_add(Duration::from_millis(keys.expiration.try_into().ok()?));
        Some(Credentials::new(
            keys.access_key_id?,
            keys.secret_access_key?,
            keys.session_token,
            expiry,
            "SSO",
        ))
    });
    keys.ok_or_else(|| Error::new(Kind::Credentials, "GetRoleCredentials returned no keys"))
}

/// The cache's times were written by this machine's clock, so they are read by it too.
async fn access_token(sso: &Sso, oidc: &SdkConfig) -> Result<String, String> {
    let name = digest(&SHA1_FOR_LEGACY_USE_ONLY, sso.session.as_ref().unwrap_or(&sso.start_url).as_bytes());
    let path = expand(&format!("~/.aws/sso/cache/{}.json", hex::encode(name)));
    let mut cached = load(&path)?;
    let mut why_not = String::new();
    if sso.session.is_some() && !lasts(&cached, "expiresAt", REFRESH_WINDOW) {
        match refresh(&mut cached, oidc).await {
            Ok(true) => documents::save(&path, &cached),
            Ok(false) => {}
            Err(error) => {
                why_not = format!(" and was not refreshed ({error})");
                // Another run may have used the refresh token first, and saved what it got.
                cached = load(&path)?;
            }
        }
    }
    match text(&cached, "accessToken") {
        Some(token) if lasts(&cached, "expiresAt", Duration::ZERO) => Ok(token.to_owned()),
        _ => Err(format!("the SSO token has expired{why_not}")),
    }
}

fn load(path: &Path) -> Result<Document, String> {
    let cached = documents::read(path)
        .map_err(|why| format!("no SSO token can be read from {}: {why}", path.display()))?;
    register_secrets(&cached);
    Ok(cached)
}

fn register_secrets(cached: &Document) {
    ["accessToken", "refreshToken", "clientSecret"]
        .iter()
        .filter_map(|key| text(cached, key))
        .for_each(secrets::register);
}

fn lasts(cached: &Document, key: &str, at_least: Duration) -> bool {
    text(cached, key).and_then(documents::time).is_some_and(|end| end > SystemTime::now() + at_least)
}

/// Returns false if the cache does not hold what a refresh needs.
async fn refresh(cached: &mut Document, oidc: &SdkConfig) -> Result<bool> {
    let [Some(id), Some(secret), Some(token)] =
        ["clientId", "clientSecret", "refreshToken"].map(|key| text(cached, key))
    else {
        return Ok(false);
    };
    if !lasts(cached, "registrationExpiresAt", Duration::ZERO) {
        return Ok(false);
    }
    let request = aws_sdk_ssooidc::Client::new(oidc).create_token().grant_type("refresh_token");
    let request = request.client_id(id).client_secret(secret).refresh_token(token);
    let reply = retry::read(|| async { request.clone().send().await.during("CreateToken") }).await?;
    let Some(token) = reply.access_token else { return Ok(false) };
    let life = Duration::from_secs(reply.expires_in.try_into().unwrap_or_default());
    cached.insert("accessToken".into(), token.into());
    cached.insert("expiresAt".into(), documents::timestamp(SystemTime::now() + life));
    if let Some(token) = reply.refresh_token {
        cached.insert("refreshToken".into(), token.into());
    }
    register_secrets(cached);
    Ok(true)
}
