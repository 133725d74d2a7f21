//! The EKS client. The SDK builds, signs and sends each request; replies are read from their JSON,
//! which is what lets a result carry every field that AWS describes, present and future.

use std::cell::RefCell;
use std::ops::Deref;

use aws_sdk_eks::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_eks::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_eks::error::{BoxError, ProvideErrorMetadata, SdkError};
use converge_common::aws::{Aws, Pages, SdkResultExt};
use converge_common::{Error, Fields, Kind, Result, Retry, fields, retry};
use converge_kube::Kube;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::endpoint::Endpoint;
use crate::updates::KnownUpdates;

/// How many independent lookups are in flight at once: few round trips, yet inside EKS's rate limits.
pub const FAN_OUT: usize = 8;

/// What EKS says of a role or a principal that IAM has not shown it yet, by operation. A role that
/// really is wrong gets the same words, which is why the retry is short.
const NOT_YET_VISIBLE: &[(&str, &str)] = &[
    ("CreateCluster", "Error in role params"),
    ("CreateCluster", "Role could not be assumed"),
    ("CreateCluster", "doesn't have the Amazon EKS Managed Policies"),
    ("CreateCluster", "IAM role's policy must include"),
    ("CreateNodegroup", "were not found in the trust relationships"),
    ("CreateNodegroup", "doesn't have the Amazon EKS Managed Policies"),
    ("CreateFargateProfile", "Misconfigured PodExecutionRole Trust Policy"),
    ("CreateAddon", "Trust policy of the role provided is invalid"),
    ("UpdateAddon", "Trust policy of the role provided is invalid"),
    ("CreateCapability", "trust policy for the provided role is invalid"),
    ("UpdateCapability", "trust policy for the provided role is invalid"),
    ("CreateAccessEntry", "invalid principal"),
    ("AssociateAccessPolicy", "principalArn could not be found"),
    ("CreatePodIdentityAssociation", "Trust policy of the role provided is invalid"),
    ("UpdatePodIdentityAssociation", "Trust policy of the role provided is invalid"),
];
/// What EKS says of a write that someone else has just made, or made needless.
const ALREADY_SO: &[&str] = &[
    "already exists",
    "already in use",
    "already associated",
    "No changes needed",
    "already at the desired configuration",
    "Auto Mode is not enabled",
    "not associated with cluster",
];
const NOT_ACTIVE: &[&str] = &["not in Active State", "not in ACTIVE status"];

pub struct Eks {
    pub sdk: aws_sdk_eks::Client,
    pub aws: Aws,
    pub endpoint: String,
    pub(crate) known_updates: RefCell<KnownUpdates>,
    /// The Kubernetes client that was last asked for, with its cluster's name and endpoint.
    pub(crate) kube: RefCell<Option<(String, Endpoint, Kube)>>,
}

/// A described resource: the members that planning needs, and all of them for the result.
#[derive(Clone, Debug)]
pub struct Described<T> {
    pub value: T,
    pub fields: Fields,
}

impl<T> Described<T> {
    /// The fields for a result. `tags` is always there, though EKS may leave out an empty one.
    pub fn report(&self) -> Fields {
        let mut fields = self.fields.clone();
        fields.entry("tags").or_insert_with(|| Value::Object(Fields::new()));
        fields
    }
}

impl<T> Deref for Described<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Described<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        let whole = Value::deserialize(source)?;
        let value = T::deserialize(&whole).map_err(serde::de::Error::custom)?;
        Ok(Self { value, fields: fields::of(whole) })
    }
}

/// A call of the SDK's, as `send()` returns it.
pub trait Call: Future<Output = Result<Self::Reply, SdkError<Self::Failure>>> {
    type Reply;
    type Failure: ProvideErrorMetadata + std::error::Error + 'static;
}

impl<F, O, E> Call for F
where
    F: Future<Output = Result<O, SdkError<E>>>,
    E: ProvideErrorMetadata + std::error::Error + 'static,
{
    type Reply = O;
    type Failure = E;
}

impl Eks {
    pub fn new(aws: Aws) -> Result<Self> {
        let endpoint = aws.endpoint("EKS")?;
        let config =
            aws_sdk_eks::config::Builder::from(&aws.config_for("EKS")?).interceptor(KeepBody).build();
        Ok(Self {
            sdk: aws_sdk_eks::Client::from_conf(config),
            aws,
            endpoint,
            known_updates: RefCell::default(),
            kube: RefCell::default(),
        })
    }

    /// Sends a request that is safe to repeat, and returns its whole reply in snake_case.
    pub async fn read<T: DeserializeOwned, C: Call>(
        &self,
        operation: &str,
        send: impl Fn() -> C,
    ) -> Result<T> {
        let reply = retry::read(|| async {
            let reply = call(operation, send()).await?;
            if reply.is_object() {
                return Ok(reply);
            }
            let error = Error::new(Kind::Aws, format!("the reply to {operation} could not be read"));
            Err(error.with_operation(operation).with_retry(Retry::Unsure))
        });
        parse(operation, "content", reply.await?)
    }

    /// Reads one `member` of a reply. `None` is EKS saying that it does not exist.
    pub async fn find<T: DeserializeOwned, C: Call>(
        &self,
        operation: &str,
        member: &str,
        send: impl Fn() -> C,
    ) -> Result<Option<T>> {
        match self.read(operation, send).await {
            Err(error) if error.kind == Kind::NotFound => Ok(None),
            reply => take(operation, &mut reply?, member).map(Some),
        }
    }

    /// Reads the list `member` through every page. `send` is given the page's token. A missing
    /// parent is a [`Kind::NotFound`] error.
    pub async fn list<T: DeserializeOwned, C: Call>(
        &self,
        operation: &str,
        member: &str,
        send: impl Fn(Option<String>) -> C,
    ) -> Result<Vec<T>> {
        let (mut items, mut pages, mut token) = (Vec::new(), Pages::new(operation), None);
        loop {
            let mut page = self.read(operation, || send(token.clone())).await?;
            items.extend(take::<Option<Vec<T>>>(operation, &mut page, member)?.unwrap_or_default());
            token = pages.next(take(operation, &mut page, "next_token")?)?;
            if token.is_none() {
                return Ok(items);
            }
        }
    }

    /// Sends a write once and returns its reply in snake_case. A refusal that a fresh plan may get
    /// past is marked for the engine to retry.
    pub async fn write(&self, operation: &str, request: impl Call) -> Result<Value> {
        call(operation, request).await.map_err(|error| {
            let says_any = |parts: &[&str]| parts.iter().any(|part| error.says(part));
            let role_lags = NOT_YET_VISIBLE.iter().any(|(call, part)| *call == operation && error.says(part))
                || (error.is("InvalidParameterException")
                    && error.says("role")
                    && error.says("does not exist"));
            let retry = if error.retry != Retry::Never {
                error.retry
            } else if role_lags {
                Retry::Propagation
            } else if says_any(ALREADY_SO) || error.kind == Kind::NotFound {
                Retry::Lag
            } else if error.is("ResourceInUseException") || says_any(NOT_ACTIVE) {
                Retry::Conflict
            } else {
                Retry::Never
            };
            error.with_retry(retry)
        })
    }
}

tokio::task_local! {
    static BODY: RefCell<Option<Value>>;
}

#[derive(Debug)]
struct KeepBody;

impl Intercept for KeepBody {
    fn name(&self) -> &'static str {
        "KeepBody"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let body = context.response().body().bytes().and_then(|bytes| serde_json::from_slice(bytes).ok());
        let _ = BODY.try_with(|kept| kept.replace(body));
        Ok(())
    }
}

async fn call(operation: &str, request: impl Call) -> Result<Value> {
    // The SDK's futures are tens of kilobytes, and would be copied into every caller's.
    let request = Box::pin(request);
    let exchange = async { (request.await.map(drop).during(operation), BODY.with(RefCell::take)) };
    let (outcome, body) = BODY.scope(RefCell::new(None), exchange).await;
    let body = fields::from_wire(body.unwrap_or_default());
    match outcome {
        Ok(()) => Ok(body),
        Err(error) => Err(refine(error, &body)),
    }
}

fn refine(error: Error, body: &Value) -> Error {
    let missing = error.is("ResourceNotFoundException")
        || error.is("NotFoundException")
        || (error.is("ClientException") && error.says("No cluster found"));
    match body["valid_zones"].as_array() {
        _ if missing => error.with_kind(Kind::NotFound),
        Some(zones) if !zones.is_empty() => {
            let zones = converge_common::text::list(zones.iter().filter_map(Value::as_str));
            error.with_hint(&format!("choose `subnets` in {zones}"))
        }
        _ => error,
    }
}

fn take<T: DeserializeOwned>(operation: &str, reply: &mut Fields, member: &str) -> Result<T> {
    parse(operation, &format!("`{member}`"), reply.remove(member).unwrap_or_default())
}

/// A whole reply that lacks something would lack it the next time too, so this is never retried.
pub(crate) fn parse<T: DeserializeOwned>(operation: &str, what: &str, value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|why| {
        Error::new(Kind::Aws, format!("the reply to {operation} has no usable {what}: {why}"))
            .with_operation(operation)
    })
}

/// A member of a request. The SDK's builder fails only if the code has left a required field out.
pub fn built<T>(outcome: Result<T, aws_sdk_eks::error::BuildError>) -> Result<T> {
    outcome.map_err(|why| Error::internal(why.to_string()))
}
