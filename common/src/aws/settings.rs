//! The connection arguments, with amazon.aws's aliases, variables and precedence.

use std::collections::BTreeSet;

use aws_credential_types::Credentials;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::endpoints;
use super::env::variable;
use crate::text::quote;
use crate::{Error, Kind, Result};

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub(crate) struct Params {
    /// The AWS region. Otherwise `AWS_REGION`, `AWS_DEFAULT_REGION` or the profile's.
    #[schemars(extend("x-aliases" = ["aws_region", "ec2_region"]))]
    region: Option<String>,
    /// A profile in the AWS config files. Otherwise `AWS_PROFILE` or `AWS_DEFAULT_PROFILE`. It must
    /// exist, and cannot be combined with keys.
    #[schemars(extend("x-aliases" = ["aws_profile", "boto_profile"]))]
    profile: Option<String>,
    /// An access key id. Otherwise `AWS_ACCESS_KEY_ID`, `AWS_ACCESS_KEY` or the usual AWS chain.
    #[schemars(extend("x-aliases" = ["aws_access_key_id", "aws_access_key", "ec2_access_key"]))]
    access_key: Option<String>,
    /// The secret for `access_key`. Otherwise `AWS_SECRET_ACCESS_KEY` or `AWS_SECRET_KEY`.
    #[schemars(extend("x-secret" = true))]
    #[schemars(extend("x-aliases" = ["aws_secret_access_key", "aws_secret_key", "ec2_secret_key"]))]
    secret_key: Option<String>,
    /// The token of temporary keys. Otherwise `AWS_SESSION_TOKEN` or `AWS_SECURITY_TOKEN`.
    #[schemars(extend("x-secret" = true))]
    #[schemars(extend("x-aliases" = ["aws_session_token", "security_token", "aws_security_token", "access_token"]))]
    session_token: Option<String>,
    /// A URL to call in place of AWS. Otherwise `AWS_URL`, a service's own variable such as
    /// `AWS_ENDPOINT_URL_S3`, `AWS_ENDPOINT_URL` or the profile's.
    #[schemars(extend("x-aliases" = ["aws_endpoint_url", "ec2_url", "s3_url", "endpoint"]))]
    endpoint_url: Option<String>,
    /// A PEM file of the CA certificates to trust in place of the system's. Otherwise
    /// `AWS_CA_BUNDLE`, the profile's `ca_bundle` or `REQUESTS_CA_BUNDLE`.
    #[schemars(extend("x-format" = "path"))]
    aws_ca_bundle: Option<String>,
    /// Accepted so that existing playbooks run. Certificates are always verified.
    validate_certs: Option<bool>,
    /// Accepted so that existing playbooks run. These botocore settings have no effect.
    #[schemars(extend("x-secret" = true))]
    aws_config: Option<Map<String, Value>>,
    /// Accepted so that existing playbooks run. It has no effect; set `CONVERGE_LOG=debug` instead.
    debug_botocore_endpoint_logs: Option<bool>,
}

/// The connection arguments as they were given.
#[derive(Clone, Default)]
pub struct Settings {
    params: Params,
    blank: BTreeSet<String>,
}

/// The connection arguments with the environment applied.
pub(super) struct Resolved {
    pub region: Option<String>,
    pub keys: Option<Credentials>,
    /// The named profile. With keys, only its other settings apply.
    pub profile: Option<String>,
    /// It counts as an argument, as `AWS_PROFILE` does for amazon.aws unless `profile` is blank.
    pub is_explicit: bool,
    pub endpoint_url: Option<String>,
    pub ca_bundle: Option<String>,
}

const PROFILE: &[&str] = &["AWS_PROFILE", "AWS_DEFAULT_PROFILE"];
const ACCESS_KEY: &[&str] = &["AWS_ACCESS_KEY_ID", "AWS_ACCESS_KEY"];
const SECRET_KEY: &[&str] = &["AWS_SECRET_ACCESS_KEY", "AWS_SECRET_KEY"];
const SESSION_TOKEN: &[&str] = &["AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"];

impl Settings {
    pub(crate) fn new(params: Params, blank: BTreeSet<String>, warnings: &mut Vec<String>) -> Self {
        let mut warn = |warning: &str| warnings.push(warning.to_owned());
        if params.validate_certs == Some(false) {
            warn(
                "`validate_certs: false` has no effect: certificates are always verified; see `aws_ca_bundle`",
            );
        }
        if params.aws_config.as_ref().is_some_and(|config| !config.is_empty()) {
            warn("`aws_config` has no effect: it holds settings for botocore, which is not used");
        }
        if params.debug_botocore_endpoint_logs == Some(true) {
            warn("`debug_botocore_endpoint_logs` has no effect; set CONVERGE_LOG=debug instead");
        }
        Self { params, blank }
    }

    /// For a command that takes `--region` and `--profile` rather than JSON. As in the AWS CLI, a
    /// profile given so wins over keys in the environment, and those win over `AWS_PROFILE`.
    pub fn from_flags(region: Option<String>, profile: Option<String>) -> Self {
        let blank = ["profile", "access_key", "secret_key", "session_token"].map(str::to_owned).into();
        Self { params: Params { region, profile, ..Params::default() }, blank }
    }

    /// As [`Settings::from_flags`], but with the endpoint and the CA bundle of these settings.
    pub fn with_profile(&self, region: &str, profile: &str) -> Self {
        let mut other = Self::from_flags(Some(region.to_owned()), Some(profile.to_owned()));
        other.params.endpoint_url.clone_from(&self.params.endpoint_url);
        other.params.aws_ca_bundle.clone_from(&self.params.aws_ca_bundle);
        other
    }

    /// The same settings, for another region.
    pub fn in_region(&self, region: &str) -> Self {
        let mut other = self.clone();
        other.params.region = Some(region.to_owned());
        other
    }

    pub(super) fn resolve(&self) -> Result<Resolved> {
        let params = &self.params;
        // An argument given as null or "" keeps its variables out of the conflict check, which is
        // how a task chooses between a profile and keys when the environment has both.
        let chosen = |name: &str, given: &Option<String>, variables: &[&str]| {
            given.clone().or_else(|| variable(variables).filter(|_| !self.blank.contains(name)))
        };
        let profile = chosen("profile", &params.profile, PROFILE);
        let has_key = chosen("access_key", &params.access_key, ACCESS_KEY).is_some()
            || chosen("secret_key", &params.secret_key, SECRET_KEY).is_some()
            || chosen("session_token", &params.session_token, SESSION_TOKEN).is_some();
        if let Some(profile) = profile.as_deref().filter(|_| has_key) {
            return Err(Error::invalid(format!(
                "both the profile {} and access keys are set, as arguments or in the environment; \
                 remove one, or give `profile: \"\"` to use the keys",
                quote(profile)
            )));
        }
        let keys = if profile.is_some() { None } else { self.keys()? };
        let endpoint_url = chosen("endpoint_url", &params.endpoint_url, &["AWS_URL"]);
        endpoint_url.as_deref().map(endpoints::check_url).transpose()?;
        Ok(Resolved {
            region: params.region.clone().or_else(|| variable(&["AWS_REGION", "AWS_DEFAULT_REGION"])),
            is_explicit: profile.is_some(),
            profile: profile.or_else(|| variable(PROFILE)),
            keys,
            endpoint_url,
            ca_bundle: params.aws_ca_bundle.clone().or_else(|| variable(&["AWS_CA_BUNDLE"])),
        })
    }

    fn keys(&self) -> Result<Option<Credentials>> {
        let params = &self.params;
        let ambient_key = variable(ACCESS_KEY);
        let key = params.access_key.clone().or_else(|| ambient_key.clone());
        // The environment's secret and token are of no use with another access key.
        let ambient = |names| variable(names).filter(|_| ambient_key.is_none() || ambient_key == key);
        let secret = params.secret_key.clone().or_else(|| ambient(SECRET_KEY));
        let token = params.session_token.clone().or_else(|| ambient(SESSION_TOKEN));
        let half = |cause: &str| Err(Error::new(Kind::Credentials, cause));
        match (key, secret) {
            (Some(key), Some(secret)) => {
                // Pasted keys often end in a line break, which no header may hold.
                let token = token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
                Ok(Some(Credentials::new(key.trim(), secret.trim(), token, None, "keys")))
            }
            (Some(_), None) => half("an access key is set without its `secret_key` or AWS_SECRET_ACCESS_KEY"),
            (None, Some(_)) => half("a secret key is set without its `access_key` or AWS_ACCESS_KEY_ID"),
            (None, None) if params.session_token.is_some() => half("`session_token` is set without its keys"),
            (None, None) => Ok(None),
        }
    }
}
