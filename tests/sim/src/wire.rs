//! Requests, replies and errors, in the shapes that the services share.

use std::fmt::{self, Display};
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use crate::body::Flow;

/// Who a call went to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Service {
    Eks,
    S3,
    Ec2,
    Sts,
    Ssm,
    Sqs,
    /// EventBridge.
    Events,
    /// CloudWatch Logs.
    Logs,
    Iam,
    /// Both versions of Elastic Load Balancing, which share a name in signatures.
    Elb,
    /// A cluster's Kubernetes endpoint.
    Kube,
    /// An unsigned request, or one signed for a service that is not simulated.
    Unknown,
}

#[derive(Clone)]
pub(crate) struct Request {
    pub service: Service,
    pub region: String,
    pub access_key: Option<String>,
    pub method: String,
    /// Still percent-encoded.
    pub path: String,
    /// Still percent-encoded.
    pub raw_query: String,
    /// The query string, followed by the form fields of a call in the query protocol.
    pub query: Vec<(String, String)>,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// A seeding call: it needs no checksum, and neither meets nor causes eventual consistency.
    pub direct: bool,
}

impl Request {
    /// Reads a request off the wire, routing it by the scope of its signature.
    pub fn parse(method: &str, uri: &str, headers: HeaderMap, body: Bytes) -> Self {
        let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
        let mut request = Request {
            service: Service::Unknown,
            region: crate::network::REGION.into(),
            access_key: None,
            method: method.into(),
            path: path.into(),
            raw_query: query.into(),
            query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            headers,
            body,
            direct: false,
        };
        let signed = request.header("authorization").and_then(|h| h.split("Credential=").nth(1));
        let scope = signed.or(request.param("X-Amz-Credential")).unwrap_or("").to_owned();
        if let [key, _date, region, service, ..] = scope.split('/').collect::<Vec<_>>()[..] {
            request.access_key = Some(key.into());
            request.region = region.into();
            request.service = match service {
                "eks" => Service::Eks,
                "s3" => Service::S3,
                "ec2" => Service::Ec2,
                "sts" => Service::Sts,
                "ssm" => Service::Ssm,
                "sqs" => Service::Sqs,
                "events" => Service::Events,
                "logs" => Service::Logs,
                "iam" => Service::Iam,
                "elasticloadbalancing" => Service::Elb,
                _ => Service::Unknown,
            };
        }
        if !matches!(request.service, Service::Eks | Service::S3) && !request.body.starts_with(b"{") {
            request.query.extend(form_urlencoded::parse(&request.body).into_owned());
        }
        if request.access_key.is_none() && request.param("Action") == Some("AssumeRoleWithWebIdentity") {
            request.service = Service::Sts;
        }
        request
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).and_then(|value| value.to_str().ok())
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.params(name).into_iter().next()
    }

    pub fn params(&self, name: &str) -> Vec<&str> {
        self.query.iter().filter(|(key, _)| key == name).map(|(_, value)| value.as_str()).collect()
    }
}

/// A successful answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
    /// How long the service is at work before it answers.
    pub(crate) delay: Duration,
    /// A write that was answered without being acted on, such as a repeated client token.
    pub(crate) inert: bool,
    pub(crate) flow: Flow,
}

impl Reply {
    pub(crate) fn empty(status: u16) -> Self {
        Reply { status, ..Reply::default() }
    }

    pub(crate) fn new(status: u16, content_type: &str, body: impl Into<Bytes>) -> Self {
        Reply { body: body.into(), ..Reply::empty(status) }.with("content-type", content_type)
    }

    pub(crate) fn json(value: &Value) -> Self {
        Reply::new(200, "application/json", value.to_string())
    }

    pub(crate) fn xml(document: impl Display) -> Self {
        Reply::new(200, "application/xml", format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{document}"))
    }

    pub(crate) fn with(mut self, name: &str, value: impl Display) -> Self {
        self.headers.push((name.into(), value.to_string()));
        self
    }

    /// The value of a header, by its lower-case name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The body as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

/// An error that a service answers with.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub status: u16,
    pub code: String,
    pub message: String,
    pub headers: Vec<(String, String)>,
    /// Further members of the error's body.
    pub(crate) details: Vec<(&'static str, Value)>,
    /// The simulator does not know the call or a part of it, so AWS might have answered otherwise.
    pub(crate) unknown: bool,
}

pub(crate) type Result<T, E = Refusal> = std::result::Result<T, E>;

impl Refusal {
    pub(crate) fn new(status: u16, code: &str, message: impl Into<String>) -> Self {
        Refusal {
            status,
            code: code.into(),
            message: message.into(),
            headers: vec![],
            details: vec![],
            unknown: false,
        }
    }

    pub(crate) fn unknown(self) -> Self {
        Refusal { unknown: true, ..self }
    }

    pub(crate) fn detail(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.details.push((name, value.into()));
        self
    }

    /// The error as `service` writes it.
    pub(crate) fn render(&self, service: Service, request_id: &str) -> Reply {
        let text = element("Code", &self.code) + &element("Message", &self.message);
        let mut reply = match service {
            Service::S3 => {
                let details: String = self
                    .details
                    .iter()
                    .map(|(name, value)| element(name, value.as_str().unwrap_or("")))
                    .collect();
                Reply::xml(format!(
                    "<Error>{text}{details}<RequestId>{request_id}</RequestId><HostId>simulator</HostId></Error>"
                ))
            }
            Service::Ec2 => Reply::xml(format!(
                "<Response><Errors><Error>{text}</Error></Errors><RequestID>{request_id}</RequestID></Response>"
            )),
            Service::Sts | Service::Iam | Service::Elb => Reply::xml(format!(
                "<ErrorResponse xmlns=\"{}\"><Error><Type>Sender</Type>{text}</Error>\
                 <RequestId>{request_id}</RequestId></ErrorResponse>",
                match service {
                    Service::Iam => crate::iam::NAMESPACE,
                    Service::Elb => crate::elb::NAMESPACE,
                    _ => crate::sts::NAMESPACE,
                }
            )),
            Service::Sqs => crate::json::sqs::render(self),
            Service::Ssm | Service::Events | Service::Logs => {
                let body = json!({"__type": self.code, "message": self.message});
                Reply::new(200, "application/x-amz-json-1.1", body.to_string())
            }
            Service::Eks | Service::Kube | Service::Unknown => {
                let mut body = json!({"message": self.message});
                for (name, value) in &self.details {
                    body[*name] = value.clone();
                }
                Reply::json(&body).with("x-amzn-errortype", &self.code)
            }
        };
        reply.status = self.status;
        reply.headers.extend(self.headers.iter().cloned());
        reply
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.status, self.code, self.message)
    }
}

impl std::error::Error for Refusal {}

/// Refuses unless the condition holds: `require!(ok, invalid, "Subnet {id} is public")`.
macro_rules! require {
    ($condition:expr, $refusal:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($refusal(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// One XML element that holds text.
pub(crate) fn element(name: &str, text: impl Display) -> String {
    let mut out = format!("<{name}>");
    for c in text.to_string().chars() {
        match c {
            '&' => out.push_str("&amp;"),
            '<' => out.push_str("&lt;"),
            '>' => out.push_str("&gt;"),
            '"' => out.push_str("&quot;"),
            // S3 writes these references even where XML 1.0 forbids them, and parsers then fail.
            c if c < ' ' => out.push_str(&format!("&#x{:x};", c as u32)),
            c => out.push(c),
        }
    }
    out + "</" + name + ">"
}

/// Percent-encodes an ARN or a key for use as one segment of a path.
pub fn encode(segment: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(segment, RESERVED).to_string()
}

pub(crate) fn decode(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into_owned()
}

pub(crate) fn timestamp(epoch: f64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(epoch as i64).unwrap_or_default()
}

/// A time as `Date` and `Last-Modified` headers write it.
pub(crate) fn http_date(epoch: f64) -> String {
    timestamp(epoch).strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
}
