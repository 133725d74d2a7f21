//! The bearer token that a cluster's Kubernetes endpoint takes.
//!
//! It is a presigned request for STS's GetCallerIdentity, which the cluster sends to learn who is
//! calling. Making one is only signing, so it needs no network once there are keys.

use std::time::Duration;

use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use converge_common::aws::Aws;
use converge_common::{Error, Result};

/// The AWS CLI's, so that a username made from the session's name stays what it was.
const SESSION_NAME: &str = "EKSGetTokenAuth";

/// Who signs a token: `aws` itself, or the role that it assumes.
pub async fn signer(aws: Aws, role_arn: Option<&str>) -> Result<Aws> {
    match role_arn {
        Some(role) => aws.assume_role(role, SESSION_NAME).await,
        None => Ok(aws),
    }
}

/// A new token for `cluster`. It is a credential: keep it out of messages and logs.
pub async fn sign(aws: &Aws, cluster: &str) -> Result<String> {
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

pub fn unsignable(error: impl std::fmt::Display) -> Error {
    Error::internal(format!("the token could not be made: {error}"))
}
