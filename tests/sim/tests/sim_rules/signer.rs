//! Signing with the AWS SDK's own signer, which shares no code with the simulator's check.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SignatureLocation,
    SigningInstructions, SigningSettings, UriPathNormalizationMode, sign,
};
use aws_sigv4::sign::v4;
use converge_sim::network::{ACCESS_KEY, REGION, SECRET_KEY};
use converge_sim::{Sim, encode};

use crate::http::{Response, connect, exchange};

pub const HOST: &str = "127.0.0.1";

#[derive(Clone, Copy)]
pub struct Signer<'a> {
    pub service: &'a str,
    pub key: &'a str,
    pub secret: &'a str,
    pub token: Option<&'a str>,
    /// Seconds by which the signer's clock is ahead.
    pub ahead: i64,
}

impl<'a> Signer<'a> {
    pub fn new(service: &'a str) -> Self {
        Signer { service, key: ACCESS_KEY, secret: SECRET_KEY, token: None, ahead: 0 }
    }

    fn sign(&self, request: SignableRequest, mut settings: SigningSettings) -> SigningInstructions {
        if self.service == "s3" {
            settings.percent_encoding_mode = PercentEncodingMode::Single;
            settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        }
        let identity =
            Credentials::new(self.key, self.secret, self.token.map(String::from), None, "test").into();
        let offset = Duration::from_secs(self.ahead.unsigned_abs());
        let time = if self.ahead < 0 { SystemTime::now() - offset } else { SystemTime::now() + offset };
        let params = v4::SigningParams::builder().identity(&identity).region(REGION).name(self.service);
        sign(request, &params.time(time).settings(settings).build().unwrap().into()).unwrap().into_parts().0
    }

    /// The header lines for a call such as `GET /clusters`.
    pub fn headers(&self, call: &str, body: &str) -> String {
        let (method, uri) = call.split_once(' ').unwrap();
        let request = SignableRequest::new(
            method,
            format!("http://{HOST}{uri}"),
            [].into_iter(),
            SignableBody::Bytes(body.as_bytes()),
        );
        let signed = self.sign(request.unwrap(), SigningSettings::default());
        signed.headers().chain([("host", HOST)]).map(|(name, value)| format!("{name}: {value}\r\n")).collect()
    }

    pub fn send(&self, sim: &Sim, call: &str, body: &str) -> Response {
        exchange(connect(sim.url()), call, &self.headers(call, body), body).unwrap()
    }

    /// A URL that has a query, signed for a GET in the next minute.
    pub fn presign(&self, url: &str, headers: &[(&str, &str)]) -> String {
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(Duration::from_secs(60));
        let body =
            if self.service == "s3" { SignableBody::UnsignedPayload } else { SignableBody::Bytes(b"") };
        let signed =
            self.sign(SignableRequest::new("GET", url, headers.iter().copied(), body).unwrap(), settings);
        signed
            .params()
            .iter()
            .fold(url.into(), |url, (name, value)| format!("{url}&{name}={}", encode(value)))
    }
}
