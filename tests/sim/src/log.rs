//! The records of requests received and of operations finished.

use std::fmt::{self, Display};

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::iam_policy::Permission;
use crate::timing::Op;
use crate::wire::{Request, Service};

/// One request, logged when it arrives and completed when it is answered.
#[derive(Clone, Debug, Serialize)]
pub struct Call {
    pub service: Service,
    /// AWS's name, such as `CreateCluster`. For [`Service::Kube`], a verb and a kind, such as `ListPods` or
    /// `EvictPod`; the path of a probe or a review; or `Connect` for a connection that was reset at once.
    pub operation: String,
    /// `CLUSTER`, `CLUSTER/CHILD`, `BUCKET`, `BUCKET/KEY`, the ARN of a tag call, SSM's names, or
    /// the name, id or ARN that another service's call is about; else empty.
    pub target: String,
    pub region: String,
    /// A service that speaks JSON: the body. S3: the body as text (null above 16 KiB). Otherwise null.
    pub body: Value,
    /// Query and form fields, a repeated one as a list. For [`Service::Kube`]: `connection`, a serial number.
    pub params: Map<String, Value>,
    /// All headers but the signature and the session token.
    pub headers: Map<String, Value>,
    pub access_key: Option<String>,
    /// Whether any `Authorization` header or signature came with it.
    pub has_credential: bool,
    /// What IAM must allow for it, its own action first, whether or not a policy is enforced.
    pub permissions: Vec<Permission>,
    /// False for StartInsightsRefresh and EC2's dry runs, which change no resource.
    pub is_write: bool,
    /// A write that was accepted and acted on, even if its reply was lost. False for a repeated client token.
    pub took_effect: bool,
    /// None while unanswered, and for good if the connection was dropped.
    pub status: Option<u16>,
    /// The size of the body of a reply that is no refusal.
    pub reply_bytes: usize,
    pub error_code: Option<String>,
    pub error_message: Option<String>,
    /// The body of EKS's reply, if it was no refusal. Otherwise empty.
    #[serde(skip)]
    pub reply: Bytes,
    /// The injected fault that hit it.
    pub fault: Option<String>,
    /// Seconds since the simulator started.
    pub started: f64,
    pub ended: Option<f64>,
}

impl Call {
    pub(crate) fn new(request: &Request, operation: &str, target: &str, started: f64) -> Self {
        let mut params = Map::new();
        for (name, _) in &request.query {
            let value = match &request.params(name)[..] {
                [one] => Value::from(*one),
                many => Value::from(many),
            };
            params.insert(name.clone(), value);
        }
        let secret = |name: &str| matches!(name, "authorization" | "x-amz-security-token");
        let headers = request.headers.iter().filter(|(name, _)| !secret(name.as_str()));
        let reads = ["Describe", "List", "Get", "Head", "Unknown", "StartInsightsRefresh"];
        Call {
            service: request.service,
            operation: operation.into(),
            target: target.into(),
            region: request.region.clone(),
            body: match request.service {
                Service::Eks
                | Service::Kube
                | Service::Ssm
                | Service::Sqs
                | Service::Events
                | Service::Logs => serde_json::from_slice(&request.body).unwrap_or_default(),
                Service::S3 if request.body.len() <= 16 << 10 => {
                    String::from_utf8_lossy(&request.body).into()
                }
                _ => Value::Null,
            },
            params,
            headers: headers
                .map(|(name, value)| (name.to_string(), value.to_str().unwrap_or("").into()))
                .collect(),
            access_key: request.access_key.clone(),
            has_credential: request.access_key.is_some() || request.headers.contains_key("authorization"),
            permissions: vec![],
            is_write: matches!(
                request.service,
                Service::Eks
                    | Service::S3
                    | Service::Iam
                    | Service::Ec2
                    | Service::Elb
                    | Service::Sqs
                    | Service::Events
                    | Service::Logs
            ) && !reads.iter().any(|verb| operation.starts_with(verb))
                && request.param("DryRun") != Some("true"),
            took_effect: false,
            status: None,
            reply_bytes: 0,
            error_code: None,
            error_message: None,
            reply: Bytes::new(),
            fault: None,
            started,
            ended: None,
        }
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:8.3} {} {} -> ", self.started, self.operation, self.target)?;
        match self.status {
            Some(status) => write!(f, "{status}")?,
            None => write!(f, "no answer")?,
        }
        [&self.error_code, &self.error_message, &self.fault]
            .into_iter()
            .flatten()
            .try_for_each(|text| write!(f, " {text}"))
    }
}

/// An asynchronous operation that has ended. Times are seconds since the simulator started.
#[derive(Clone, Debug, Serialize)]
pub struct Finished {
    pub op: Op,
    pub cluster: String,
    /// The cluster's or the child's name.
    pub name: String,
    pub started: f64,
    pub ended: f64,
    pub failed: bool,
}
