//! S3: addressing, routing, and the checks that come before any call on a bucket.

mod bucket;
mod lifecycle;
mod listing;
mod objects;
mod payload;
mod permissions;
mod policy;
mod rules;
mod settings;
mod store;
mod xml;

use std::net::Ipv4Addr;

pub(crate) use permissions::permissions;
pub(crate) use rules::tagging_document;
use store::Version;
pub(crate) use store::{Bucket, S3, bucket_key};

use crate::state::State;
use crate::sts::Caller;
use crate::timing::Op;
use crate::wire::{Refusal, Reply, Request, Result, decode, require};

/// Builds S3's refusals for `require!`.
fn refusal(status: u16, code: &str) -> impl Fn(String) -> Refusal {
    move |message| Refusal::new(status, code, message)
}

fn invalid_argument(message: String) -> Refusal {
    Refusal::new(400, "InvalidArgument", message)
}

fn invalid_request(message: String) -> Refusal {
    Refusal::new(400, "InvalidRequest", message)
}

fn not_implemented() -> Refusal {
    Refusal::new(
        501,
        "NotImplemented",
        "A header or query you provided implies functionality that is not implemented",
    )
    .unknown()
}

fn aborted() -> Refusal {
    let message = "A conflicting conditional operation is currently in progress against this resource. Please try again.";
    Refusal::new(409, "OperationAborted", message)
}

/// One call being handled.
struct Cx<'a> {
    state: &'a mut State,
    request: &'a Request,
    caller: &'a Caller,
    name: String,
    /// The bucket's place in the store.
    id: String,
    /// The object's key, or empty.
    key: String,
    stale: bool,
}

type Handler = fn(&mut Cx) -> Result<Reply>;

/// The bucket and the key, from the host or the path.
fn address(request: &Request) -> (String, String) {
    let host = request.header("host").unwrap_or("").split(':').next().unwrap_or("");
    let hosted =
        host.rfind(".s3.").or(host.rfind(".s3-")).map(|end| &host[..end]).or(host.strip_suffix(".localhost"));
    let path = request.path.strip_prefix('/').unwrap_or("");
    let (bucket, key) = match hosted.filter(|name| *name != "s3" && host.parse::<Ipv4Addr>().is_err()) {
        Some(bucket) => (bucket, path),
        None => path.split_once('/').unwrap_or((path, "")),
    };
    (decode(bucket), decode(key))
}

fn route(request: &Request, bucket: &str, key: &str) -> Option<(&'static str, Handler)> {
    const OPTIONS: &str = "x-id versionId prefix delimiter encoding-type max-keys key-marker version-id-marker \
                           continuation-token start-after fetch-owner max-buckets bucket-region";
    let mut names = request.query.iter().map(|(name, _)| name.as_str());
    let is_option =
        |name: &str| name.starts_with("X-Amz-") || OPTIONS.split_whitespace().any(|option| option == name);
    let resource = names.find(|name| !is_option(name)).unwrap_or("");
    let method = request.method.as_str();
    if request.header("x-amz-copy-source").is_some() {
        return None;
    }
    let found: (_, Handler) = match (method, bucket.is_empty(), key.is_empty(), resource) {
        ("GET", true, _, "") => ("ListBuckets", bucket::list),
        (_, true, _, _) => return None,
        ("PUT", _, false, "") => ("PutObject", objects::put),
        ("GET", _, false, "") => ("GetObject", objects::get),
        ("HEAD", _, false, "") => ("HeadObject", objects::get),
        ("DELETE", _, false, "") => ("DeleteObject", objects::delete),
        (_, _, false, _) => return None,
        ("PUT", _, _, "") => ("CreateBucket", bucket::create),
        ("HEAD", _, _, "") => ("HeadBucket", bucket::head),
        ("DELETE", _, _, "") => ("DeleteBucket", bucket::delete),
        ("GET", _, _, "location") => ("GetBucketLocation", bucket::location),
        ("GET", _, _, "acl") => ("GetBucketAcl", bucket::acl),
        ("GET", _, _, "list-type") => ("ListObjectsV2", listing::objects),
        ("GET", _, _, "versions") => ("ListObjectVersions", listing::versions),
        ("POST", _, _, "delete") => ("DeleteObjects", objects::delete_many),
        _ => return settings::route(method, resource),
    };
    Some(found)
}

pub(crate) fn identify(request: &Request) -> (String, String) {
    let (bucket, key) = address(request);
    let operation = route(request, &bucket, &key).map_or("Unknown", |(name, _)| name);
    (operation.into(), if key.is_empty() { bucket } else { format!("{bucket}/{key}") })
}

pub(crate) fn handle(state: &mut State, request: &Request, caller: &Caller, stale: bool) -> Result<Reply> {
    let (name, key) = address(request);
    let (operation, handler) = route(request, &name, &key).ok_or_else(not_implemented)?;
    let id = bucket_key(&request.region, &name);
    let stale = stale && matches!(request.method.as_str(), "GET" | "HEAD");
    let mut cx = Cx { state, request, caller, name, id, key, stale };
    let result = match operation {
        "CreateBucket" | "ListBuckets" => Ok(()),
        _ => cx.admit(operation),
    };
    let result = result.and_then(|()| cx.authorize(operation)).and_then(|()| handler(&mut cx));
    result.map_err(|mut refusal| {
        if let Ok(bucket) = cx.bucket()
            && (refusal.status == 301 || (operation == "HeadBucket" && refusal.status == 403))
        {
            refusal.headers.push(("x-amz-bucket-region".into(), bucket.region.clone()));
        }
        refusal
    })
}

impl Cx<'_> {
    fn no_bucket(&self) -> Refusal {
        Refusal::new(404, "NoSuchBucket", "The specified bucket does not exist")
            .detail("BucketName", self.name.as_str())
    }

    /// The bucket, or to a stale read the one that was just deleted.
    fn bucket(&self) -> Result<&Bucket> {
        let s3 = &self.state.s3;
        s3.buckets
            .get(&self.id)
            .or(s3.deleted.get(&self.id).filter(|_| self.stale))
            .ok_or_else(|| self.no_bucket())
    }

    fn bucket_mut(&mut self) -> Result<&mut Bucket> {
        let missing = self.no_bucket();
        self.state.s3.buckets.get_mut(&self.id).ok_or(missing)
    }

    /// While a spell of eventual consistency lasts, how many calls have met it.
    fn spell(&mut self, op: Op, setting: &str) -> Option<u32> {
        if self.request.direct { None } else { self.state.spell(op, &format!("{}?{setting}", self.id)) }
    }

    fn open_spell(&mut self, op: Op, setting: &str) {
        if !self.request.direct {
            self.state.open_spell(op, &format!("{}?{setting}", self.id));
        }
    }

    /// Refuses a write while another is in flight, or has only just ended.
    fn require_quiet(&mut self) -> Result<()> {
        self.spell(Op::BucketConflict, "").map_or(Ok(()), |_| Err(aborted()))
    }

    /// Makes a write take its time, during which no other is accepted.
    fn busy(&mut self, reply: Reply) -> Reply {
        if self.request.direct {
            return reply;
        }
        let delay = self.state.duration(Op::BucketWrite);
        self.state.open_spell_after(Op::BucketConflict, &format!("{}?", self.id), delay);
        Reply { delay, ..reply }
    }

    fn authorize(&self, operation: &str) -> Result<()> {
        // It answers 200, with an error for each key that is denied.
        if operation == "DeleteObjects" {
            return Ok(());
        }
        self.state.authorize(self.request, self.caller, || self.state.permissions(self.request, self.caller))
    }

    /// Refuses unless the caller may do an action on the bucket, or on `/KEY` in it.
    fn require_action(&self, action: &str, path: &str) -> Result<()> {
        let needed = || vec![permissions::on(self.request, action, &format!("{}{path}", self.name))];
        self.state.authorize(self.request, self.caller, needed)
    }

    /// Existence, region and ownership, in the order that S3 tells them.
    fn admit(&mut self, operation: &str) -> Result<()> {
        let expected = self.request.header("x-amz-expected-bucket-owner");
        require!(
            expected.is_none_or(|id| id.len() == 12 && id.bytes().all(|b| b.is_ascii_digit())),
            refusal(400, "InvalidBucketOwnerAWSAccountID"),
            "The value of the expected bucket owner parameter must be an AWS Account ID... [{}]",
            expected.unwrap_or("")
        );
        self.stale |= operation == "HeadBucket"
            && self.bucket().is_err()
            && self.spell(Op::BucketLingers, "").is_some();
        self.bucket()?;
        if self.spell(Op::BucketUnseen, "").is_some_and(|met| met % 2 == 1) {
            return Err(self.no_bucket());
        }
        let bucket = self.bucket()?;
        if bucket.region != self.request.region && operation != "GetBucketLocation" {
            let message = "The bucket you are attempting to access must be addressed using the specified endpoint. \
                           Please send all future requests to this endpoint.";
            let endpoint = format!("{}.s3.{}.amazonaws.com", self.name, bucket.region);
            return Err(Refusal::new(301, "PermanentRedirect", message).detail("Endpoint", endpoint));
        }
        require!(
            (bucket.owner == self.caller.account || bucket.lets_others_in)
                && expected.is_none_or(|id| id == bucket.owner),
            refusal(403, "AccessDenied"),
            "Access Denied"
        );
        // Whatever is granted, only the owner's account has the policy (S3 API reference, GetBucketPolicy).
        require!(
            bucket.owner == self.caller.account || !operation.ends_with("BucketPolicy"),
            refusal(405, "MethodNotAllowed"),
            "The specified method is not allowed against this resource."
        );
        Ok(())
    }
}
