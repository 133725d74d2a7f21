//! Checking a request's Signature Version 4, and the time at which it was signed.
//!
//! The algorithm is that of the IAM user guide, "Create a signed AWS API request". S3's additions are in its
//! API reference, "Authenticating requests". It is written out here, and not taken from the SDK's crate, so
//! that the simulator is a second opinion on the clients that use that crate.

use jiff::civil::DateTime;
use jiff::tz::Offset;
use ring::digest::{SHA256, digest};
use ring::hmac;

use crate::wire::{Refusal, Request, Result, Service, decode, encode, require, timestamp};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const CONTENT_HASH: &str = "x-amz-content-sha256";
const UNSIGNED: &str = "UNSIGNED-PAYLOAD";
const TIME_FORMAT: &str = "%Y%m%dT%H%M%SZ";

/// The parts of a signature, from the `Authorization` header or from the query of a presigned URL.
pub(crate) struct Signature<'a> {
    request: &'a Request,
    presigned: bool,
    /// `DATE/REGION/SERVICE/aws4_request`.
    scope: &'a str,
    signed_headers: &'a str,
    value: &'a str,
    time: &'a str,
    epoch: i64,
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

impl<'a> Signature<'a> {
    pub fn read(request: &'a Request) -> Result<Self> {
        let header = request.header("authorization");
        let incomplete = |what: &str| {
            let message = format!("The request's authorization requires a valid '{what}' parameter.");
            match (request.service, header) {
                (Service::S3, Some(_)) => Refusal::new(400, "AuthorizationHeaderMalformed", message),
                (Service::S3, None) => Refusal::new(400, "AuthorizationQueryParametersError", message),
                (Service::Ec2 | Service::Sts | Service::Iam | Service::Elb, _) => {
                    Refusal::new(400, "IncompleteSignature", message)
                }
                _ => Refusal::new(400, "IncompleteSignatureException", message),
            }
        };
        let part = |name: &str| {
            let found = match header {
                Some(header) if name == "Algorithm" => header.split(' ').next(),
                Some(_) if name == "Date" => request.header("x-amz-date"),
                Some(header) => {
                    header.split([' ', ',']).find_map(|part| part.strip_prefix(name)?.strip_prefix('='))
                }
                None => request.param(&format!("X-Amz-{name}")),
            };
            found.ok_or_else(|| incomplete(name))
        };
        if part("Algorithm")? != ALGORITHM {
            return Err(incomplete("Algorithm"));
        }
        let time = part("Date")?;
        let signed_at = DateTime::strptime(TIME_FORMAT, time).and_then(|time| Offset::UTC.to_timestamp(time));
        Ok(Signature {
            request,
            presigned: header.is_none(),
            scope: part("Credential")?.split_once('/').map_or("", |(_, scope)| scope),
            signed_headers: part("SignedHeaders")?,
            value: part("Signature")?,
            time,
            epoch: signed_at.map_err(|_| incomplete("X-Amz-Date"))?.as_second(),
        })
    }

    /// How the service refuses a signature. EC2 never says why.
    fn refusal(&self, message: String) -> Refusal {
        match self.request.service {
            Service::Ec2 => Refusal::new(
                401,
                "AuthFailure",
                "AWS was not able to validate the provided access credentials",
            ),
            Service::Eks => Refusal::new(403, "InvalidSignatureException", message),
            Service::Ssm | Service::Events | Service::Logs => {
                Refusal::new(400, "InvalidSignatureException", message)
            }
            _ => Refusal::new(403, "SignatureDoesNotMatch", message),
        }
    }

    /// Refuses a request that was signed too long before or after `now`. The codes are in each service's list
    /// of errors; the texts are those that the AWS SDK for Java parses to correct its clock.
    pub fn check_time(&self, now: f64) -> Result<()> {
        let (service, age) = (self.request.service, now as i64 - self.epoch);
        let minutes = if matches!(service, Service::Eks | Service::Ssm | Service::Events | Service::Logs) {
            5
        } else {
            15
        };
        let window = minutes * 60;
        // Only S3 honours X-Amz-Expires, which is why an EKS token lasts 15 minutes whatever it says.
        if service == Service::S3 && self.presigned {
            let lifetime =
                self.request.param("X-Amz-Expires").and_then(|text| text.parse().ok()).unwrap_or(-1);
            require!(
                (0..=604_800).contains(&lifetime),
                |message| Refusal::new(400, "AuthorizationQueryParametersError", message),
                "X-Amz-Expires must be less than a week (in seconds) that is 604800"
            );
            let denied = |message| Refusal::new(403, "AccessDenied", message);
            require!(age <= lifetime, denied, "Request has expired");
            require!(age >= -window, denied, "Request is not valid yet");
            return Ok(());
        }
        if age.abs() <= window {
            return Ok(());
        }
        let at = |offset: i64| timestamp(now + offset as f64).strftime(TIME_FORMAT);
        Err(match service {
            Service::S3 => Refusal::new(
                403,
                "RequestTimeTooSkewed",
                "The difference between the request time and the current time is too large.",
            )
            .detail("RequestTime", self.time)
            .detail("ServerTime", timestamp(now).to_string())
            .detail("MaxAllowedSkewMilliseconds", "900000"),
            Service::Ec2 => Refusal::new(400, "RequestExpired", "Request has expired."),
            _ if age > 0 => self.refusal(format!(
                "Signature expired: {} is now earlier than {} ({} - {minutes} min.)",
                self.time,
                at(-window),
                at(0)
            )),
            _ => self.refusal(format!(
                "Signature not yet current: {} is still later than {} ({} + {minutes} min.)",
                self.time,
                at(window),
                at(0)
            )),
        })
    }

    pub fn verify(&self, secret: &str) -> Result<()> {
        let to_sign = format!(
            "{ALGORITHM}\n{}\n{}\n{}",
            self.time,
            self.scope,
            sha256(self.canonical_request()?.as_bytes())
        );
        let mut key = format!("AWS4{secret}").into_bytes();
        for part in self.scope.split('/').chain([to_sign.as_str()]) {
            key = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().into();
        }
        let well_scoped =
            self.scope.split('/').next() == self.time.get(..8) && self.scope.ends_with("/aws4_request");
        let advice = match self.request.service {
            Service::S3 => "Check your key and signing method.",
            _ => {
                "Check your AWS Secret Access Key and signing method. Consult the service documentation for details."
            }
        };
        require!(
            hex::encode(key) == self.value && well_scoped && self.signs("host"),
            |message| self.refusal(message),
            "The request signature we calculated does not match the signature you provided. {advice}"
        );
        if self.request.service == Service::S3 { self.check_s3_coverage() } else { Ok(()) }
    }

    fn signs(&self, header: &str) -> bool {
        self.signed_headers.split(';').any(|name| name == header)
    }

    /// S3 wants every `x-amz-` header signed, and a body that has the hash that was signed.
    fn check_s3_coverage(&self) -> Result<()> {
        let mut names = self.request.headers.keys().map(|name| name.as_str());
        if let Some(name) =
            names.find(|name| name.starts_with("x-amz-") && *name != CONTENT_HASH && !self.signs(name))
        {
            let message = "There were headers present in the request which were not signed";
            return Err(Refusal::new(403, "AccessDenied", message).detail("HeadersNotSigned", name));
        }
        let claimed = self.request.header(CONTENT_HASH).unwrap_or(UNSIGNED);
        require!(
            claimed == UNSIGNED || claimed.starts_with("STREAMING-") || claimed == sha256(&self.request.body),
            |message| Refusal::new(400, "XAmzContentSHA256Mismatch", message),
            "The provided 'x-amz-content-sha256' header does not match what was computed."
        );
        Ok(())
    }

    fn canonical_request(&self) -> Result<String> {
        let request = self.request;
        let mut query: Vec<_> = form_urlencoded::parse(request.raw_query.as_bytes())
            .filter(|(name, _)| name != "X-Amz-Signature")
            .map(|(name, value)| (encode(&name), encode(&value)))
            .collect();
        query.sort();
        let query: Vec<_> = query.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let mut headers = String::new();
        for name in self.signed_headers.split(';') {
            let values = request.headers.get_all(name).iter().map(|value| {
                String::from_utf8_lossy(value.as_bytes())
                    .split_ascii_whitespace()
                    .collect::<Vec<_>>()
                    .join(" ")
            });
            headers += &format!("{name}:{}\n", values.collect::<Vec<_>>().join(","));
        }
        let payload = match (request.service, request.header(CONTENT_HASH)) {
            (Service::S3, _) if self.presigned => UNSIGNED.into(),
            (Service::S3, Some(claimed)) => claimed.into(),
            (Service::S3, None) => {
                let message = format!("Missing required header for this request: {CONTENT_HASH}");
                return Err(Refusal::new(400, "InvalidRequest", message));
            }
            _ => sha256(&request.body),
        };
        let (method, path, query) = (&request.method, canonical_path(request), query.join("&"));
        Ok(format!("{method}\n{path}\n{query}\n{headers}\n{}\n{payload}", self.signed_headers))
    }
}

/// S3 signs a path as it is, encoded once. Other services normalise it, and encode it a second time.
fn canonical_path(request: &Request) -> String {
    let segments = request.path.split('/');
    if request.service == Service::S3 {
        return segments.map(|segment| encode(&decode(segment))).collect::<Vec<_>>().join("/");
    }
    let mut kept = vec![];
    for segment in segments {
        match segment {
            "" | "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(encode(segment)),
        }
    }
    let slash = if request.path.ends_with('/') && !kept.is_empty() { "/" } else { "" };
    format!("/{}{slash}", kept.join("/"))
}
