//! `token`: the credential that kubectl presents to an EKS cluster.

use std::ffi::OsString;
use std::time::{Duration, SystemTime};

use aws_smithy_types::DateTime;
use aws_smithy_types::date_time::Format;
use converge_common::aws::{self, Aws, Settings};
use converge_common::text::quote;
use converge_common::{Error, Result};
use converge_eks::token::{sign, signer, unsignable};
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
    let aws = signer(Aws::connect(&settings).await?, role_arn.as_deref()).await?;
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

/// kubectl says which version its kubeconfig names, and takes no other.
fn api_version() -> &'static str {
    let info = std::env::var("KUBERNETES_EXEC_INFO").unwrap_or_default();
    let info: Value = serde_json::from_str(&info).unwrap_or_default();
    if info["apiVersion"] == EXEC_V1 { EXEC_V1 } else { EXEC_BETA }
}
