//! `token`: the credential that kubectl presents to an EKS cluster.
//!
//! It is a presigned request for STS's GetCallerIdentity, which the cluster sends to learn who is
//! calling. Making one is only signing, so it needs no network once there are keys,
//! unless it is to assume a role.

use std::ffi::OsString;
use std::time::{Duration, SystemTime};

use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings};
use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use converge_common::aws::{self, Aws, Settings};
use converge_common::text::quote;
use converge_common::{Error, Result};
use lexopt::prelude::*;
use serde_json::{Value, json};

use crate::merge::{EXEC_BETA, EXEC_V1};

const USAGE: &str = "\
Usage: eks_kubeconfig token --cluster-name NAME [--region REGION] [--profile PROFILE] [--role-arn ARN]

Prints an ExecCredential with which kubectl logs in to an EKS cluster.
Exit status: 0 success, 1 failure, 2 invalid input.
";
/// A cluster takes a token for 15 minutes. The last one allows for clocks that differ.
const LIFE: Duration = Duration::from_secs(14 * 60);
/// The AWS CLI's, so that a username made from the session's name stays what it was.
const SESSION_NAME: &str = "EKSGetTokenAuth";

struct Flags {
    cluster: String,
    role_arn: Option<String>,
    settings: Settings,
}

/// What the subcommand prints, given the words that follow `token`.
pub async fn output(arguments: Vec<OsString>) -> Result<String> {
    let wrong = |error| Error::invalid(format!("{error}; see token --help"));
    let Some(Flags { cluster, role_arn, settings }) = read_flags(arguments).map_err(wrong)? else {
        return Ok(USAGE.to_owned());
    };
    let mut aws = Aws::connect(&settings).await?;
    if let Some(role) = &role_arn {
        aws = aws.assume_role(role, SESSION_NAME).await?;
    }
    let token = sign(&aws, &cluster).await?;

    // kubectl keeps the token until this time, and it is worth nothing once its keys have expired.
    // Their expiry is by AWS's clock, and kubectl goes by this machine's.
    let left = |expiry: SystemTime| expiry.duration_since(aws::now()).unwrap_or_default().min(LIFE);
    let life = aws.credentials().await?.expiry().map_or(LIFE, left);
    let end = SystemTime::now() + life;
    let end = DateTime::from_secs(DateTime::from(end).secs()).fmt(Format::DateTime).map_err(unsignable)?;
    let credential = json!({
        "kind": "ExecCredential",
        "apiVersion": api_version(),
        "spec": {},
        "status": {"expirationTimestamp": end, "token": token},
    });
    Ok(format!("{credential}\n"))
}

/// `None` asks for help.
fn read_flags(arguments: Vec<OsString>) -> Result<Option<Flags>, lexopt::Error> {
    let (mut cluster, mut region, mut profile, mut role_arn) = (None, None, None, None);
    let mut parser = lexopt::Parser::from_args(arguments);
    while let Some(argument) = parser.next()? {
        let slot = match argument {
            Long("cluster-name") => &mut cluster,
            Long("region") => &mut region,
            Long("profile") => &mut profile,
            Long("role-arn") => &mut role_arn,
            Long("help") | Short('h') => return Ok(None),
            other => return Err(other.unexpected()),
        };
        *slot = Some(parser.value()?.string()?).filter(|value| !value.is_empty());
    }
    let cluster = cluster.ok_or("--cluster-name is required")?;
    if !cluster.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
        return Err(
            format!("--cluster-name must be letters, digits, - and _, not {}", quote(&cluster)).into()
        );
    }
    Ok(Some(Flags { cluster, role_arn, settings: Settings::from_flags(region, profile) }))
}

async fn sign(aws: &Aws, cluster: &str) -> Result<String> {
    // The cluster makes this call, not we, and it accepts no host but AWS's own.
    let url = format!("{}/?Action=GetCallerIdentity&Version=2011-06-15", aws.standard_endpoint("STS"));
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(Duration::from_secs(60));
    // Signing the cluster's name makes the token useless in any other cluster.
    let signable =
        SignableRequest::new("GET", &url, [("x-k8s-aws-id", cluster)].into_iter(), SignableBody::Bytes(&[]));
    let mut request = http::Request::get(&url).body(()).map_err(unsignable)?;
    aws.sign("STS", settings, signable.map_err(unsignable)?, &mut request).await?;
    Ok(format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(request.uri().to_string())))
}

/// kubectl says which version its kubeconfig names, and takes no other.
fn api_version() -> &'static str {
    let info = std::env::var("KUBERNETES_EXEC_INFO").unwrap_or_default();
    let info: Value = serde_json::from_str(&info).unwrap_or_default();
    if info["apiVersion"] == EXEC_V1 { EXEC_V1 } else { EXEC_BETA }
}

fn unsignable(error: impl std::fmt::Display) -> Error {
    Error::internal(format!("the token could not be made: {error}"))
}
