//! A profile's `credential_process`. The SDK's provider would run it through a shell, which gives
//! `$NAME` and `;` a meaning that they lack in the AWS CLI, and would read its output without a limit.

use std::io;
use std::process::Stdio;

use aws_credential_types::Credentials;
use futures_util::future::try_join;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use super::documents::{self, Document, text};
use crate::aws::profiles::ini;
use crate::secrets::without_keys;
use crate::text::quote;

const OUTPUT_LIMIT: u64 = 1 << 20;

pub(super) async fn run(command: &str) -> Result<Credentials, String> {
    let words = ini::words(command).ok_or("credential_process has a quote that is not closed")?;
    let (program, arguments) = words.split_first().ok_or("credential_process is empty")?;
    let mut command = Command::new(program);
    command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|error| {
        format!(
            "credential_process could not start {} (no shell expands `~` or variables in it): {error}",
            quote(program)
        )
    })?;
    let failed = |error: io::Error| format!("credential_process failed: {error}");
    let (output, complaint) =
        try_join(read(child.stdout.take()), read(child.stderr.take())).await.map_err(failed)?;
    let status = child.wait().await.map_err(failed)?;
    if !status.success() {
        let said = without_keys(String::from_utf8_lossy(&complaint).trim());
        return Err(format!("credential_process failed ({status}): {said}"));
    }
    let unusable = "credential_process did not print a JSON object with Version 1, AccessKeyId, SecretAccessKey \
                    and, if any, an Expiration in RFC 3339";
    Ok(parse(&output).ok_or(unusable)?)
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe
        && pipe.take(OUTPUT_LIMIT + 1).read_to_end(&mut bytes).await? as u64 > OUTPUT_LIMIT
    {
        return Err(io::Error::other("it printed more than 1 MiB"));
    }
    Ok(bytes)
}

fn parse(output: &[u8]) -> Option<Credentials> {
    let keys: Document = serde_json::from_slice(output).ok()?;
    if keys.get("Version")?.as_f64() != Some(1.0) {
        return None;
    }
    let expiry = match keys.get("Expiration").filter(|expiry| !expiry.is_null()) {
        Some(expiry) => Some(documents::time(expiry.as_str()?)?),
        None => None,
    };
    let token = text(&keys, "SessionToken").filter(|token| !token.is_empty()).map(str::to_owned);
    Some(Credentials::new(
        text(&keys, "AccessKeyId")?,
        text(&keys, "SecretAccessKey")?,
        token,
        expiry,
        "process",
    ))
}
