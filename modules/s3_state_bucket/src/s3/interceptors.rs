//! Changes to the SDK's requests and replies, for what its typed calls cannot do.

use std::sync::{Arc, OnceLock};

use aws_sdk_s3::config::interceptors::{
    AfterDeserializationInterceptorContextRef, BeforeTransmitInterceptorContextMut,
};
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

type Outgoing<'a> = BeforeTransmitInterceptorContextMut<'a>;
type Outcome = Result<(), BoxError>;

/// Adds `Content-MD5` to writes. The SDK sends only a CRC32, which some other stores do not accept
/// as the checksum that these calls require.
#[derive(Debug)]
pub struct ContentMd5;

impl Intercept for ContentMd5 {
    fn name(&self) -> &'static str {
        "ContentMd5"
    }

    fn modify_before_signing(
        &self,
        context: &mut Outgoing,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Outcome {
        let request = context.request_mut();
        if let Some(body) = request.body().bytes().filter(|body| !body.is_empty()) {
            let digest = BASE64_STANDARD.encode(Md5::digest(body));
            request.headers_mut().insert("content-md5", digest);
        }
        Ok(())
    }
}

/// Sends this XML as the request's body. It is put in before any checksum is computed.
#[derive(Debug)]
pub struct XmlBody(pub String);

impl Intercept for XmlBody {
    fn name(&self) -> &'static str {
        "XmlBody"
    }

    fn modify_before_retry_loop(
        &self,
        context: &mut Outgoing,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Outcome {
        let request = context.request_mut();
        request.headers_mut().insert("content-length", self.0.len().to_string());
        *request.body_mut() = self.0.as_str().into();
        Ok(())
    }
}

/// Keeps a reply's body as it came. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct KeepBody(Arc<OnceLock<Vec<u8>>>);

impl KeepBody {
    pub fn bytes(&self) -> &[u8] {
        self.0.get().map_or(&[], Vec::as_slice)
    }
}

impl Intercept for KeepBody {
    fn name(&self) -> &'static str {
        "KeepBody"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Outcome {
        self.0.get_or_init(|| context.response().body().bytes().unwrap_or_default().to_vec());
        Ok(())
    }
}

/// The SDK takes a key that is all white space for a missing one. A request for such a key is built
/// with a placeholder, which this replaces in the URL.
#[derive(Debug)]
pub struct BlankKey(Option<String>);

impl BlankKey {
    const PLACEHOLDER: &str = "blank";

    /// The key to give to the SDK, and the interceptor for that request.
    pub fn around(key: &str) -> (&str, Self) {
        if key.trim().is_empty() {
            (Self::PLACEHOLDER, Self(Some(key.to_owned())))
        } else {
            (key, Self(None))
        }
    }
}

impl Intercept for BlankKey {
    fn name(&self) -> &'static str {
        "BlankKey"
    }

    fn modify_before_signing(
        &self,
        context: &mut Outgoing,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Outcome {
        let Some(key) = &self.0 else { return Ok(()) };
        let request = context.request_mut();
        let (path, query) = request.uri().split_once('?').unwrap_or((request.uri(), ""));
        let bucket = path.strip_suffix(Self::PLACEHOLDER).ok_or("the URL does not end in the key")?;
        let url = format!("{bucket}{}?{query}", utf8_percent_encode(key, NON_ALPHANUMERIC));
        Ok(request.set_uri(url)?)
    }
}
