//! Fetches credentials from the chosen source, and assumes the chosen roles with them.

use std::time::UNIX_EPOCH;

use aws_config::SdkConfig;
use aws_credential_types::Credentials;

use super::choice::{self, Source};
use super::{process, providers, sso};
use crate::aws::endpoints::Endpoints;
use crate::aws::http::Client;
use crate::aws::profiles::Profiles;
use crate::aws::query::Query;
use crate::aws::{clock, signed, sts};
use crate::text::quote;
use crate::{retry, secrets};

/// What fetching credentials needs, when no keys were given.
pub(in crate::aws) struct Sources {
    pub profile: Option<String>,
    /// The profile was asked for as an argument, and not merely left in the environment.
    pub is_explicit: bool,
    pub http: Client,
    pub endpoints: Endpoints,
    pub sdk: SdkConfig,
}

impl Sources {
    /// `None` if nothing is set up. The files are read afresh each time, so that keys are seen that
    /// a login tool has written since.
    pub(super) async fn fetch(&self) -> Result<Option<Credentials>, String> {
        let profiles = Profiles::load(true).map_err(|error| error.to_string())?;
        let profile = profiles.select(self.profile.as_deref()).map_err(|error| error.to_string())?;
        let name = self.profile.as_deref().unwrap_or("default");
        let choice = choice::choose(&profiles, name, profile, self.is_explicit)?;
        let mut keys = match choice.source {
            Source::Keys(keys) => keys,
            Source::Process(command) => process::run(&command).await?,
            Source::Sso(sso) => {
                sso::credentials(&sso, &self.sdk, &self.endpoints).await.map_err(|error| error.to_string())?
            }
            Source::Login { profile, session } => {
                providers::login(&profile, &session, &self.http, &self.endpoints).await?
            }
            Source::Container => providers::container(&self.http).await?,
            Source::Instance => match providers::instance(&self.http, profile).await? {
                Some(keys) => keys,
                None if choice.roles.is_empty() => return Ok(None),
                None => {
                    return Err(
                        "credential_source is Ec2InstanceMetadata, but no instance role was found".into()
                    );
                }
            },
            Source::WebIdentity { token_file, role_arn, session_name } => {
                let failed =
                    |why: String| format!("the web identity in {} failed: {why}", quote(&token_file));
                let token =
                    crate::input::file::read_text(&token_file).map_err(|error| failed(error.to_string()))?;
                secrets::register(token.trim());
                let query =
                    sts::assume_role_with_web_identity(&role_arn, &or_generated(session_name), &token);
                self.ask_sts(&query, None).await.map_err(failed)?
            }
        };
        for role in choice.roles {
            let query = sts::assume_role(&role.arn, &or_generated(role.session_name))
                .optional("ExternalId", role.external_id)
                .optional("DurationSeconds", role.duration_seconds);
            keys = self.ask_sts(&query, Some(usable(keys)?)).await?;
        }
        Ok(Some(keys))
    }

    async fn ask_sts(&self, query: &Query, keys: Option<Credentials>) -> Result<Credentials, String> {
        let reply = retry::read(|| signed::send(&self.http, &self.endpoints, keys.clone(), query)).await;
        reply.and_then(|reply| sts::credentials(&reply)).map_err(|error| error.to_string())
    }
}

fn or_generated(session_name: Option<String>) -> String {
    let seconds = clock::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    session_name.unwrap_or_else(|| format!("converge-{seconds}"))
}

/// Whatever their source, keys go into headers, and the signer panics on what no header may hold.
pub(super) fn usable(credentials: Credentials) -> Result<Credentials, &'static str> {
    let (key, secret) = (credentials.access_key_id(), credentials.secret_access_key());
    let token = credentials.session_token().unwrap_or_default();
    secrets::register(secret);
    secrets::register(token);
    if key.is_empty() || secret.is_empty() {
        Err("the access key or its secret is empty")
    } else if !key.bytes().chain(token.bytes()).all(|byte| byte.is_ascii_graphic()) {
        Err("the access key or the session token holds a character that no AWS key has")
    } else {
        Ok(credentials)
    }
}
