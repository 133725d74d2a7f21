//! Creating, finding and deleting buckets.

use std::net::Ipv4Addr;

use super::xml::{Node, document};
use super::{Bucket, Cx, aborted, refusal, rules};
use crate::network::partition;
use crate::timing::Op;
use crate::wire::{Refusal, Reply, Result, element, require, timestamp};

fn check_name(cx: &Cx, region: &str) -> Result<()> {
    let name = &cx.name;
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let valid = (3..=63).contains(&name.len())
        && name.chars().all(|c| plain(c) || c == '.' || c == '-')
        && name.starts_with(plain)
        && name.ends_with(plain)
        && !name.contains("..")
        && name.parse::<Ipv4Addr>().is_err()
        && !["xn--", "sthree-", "amzn-s3-demo-"].iter().any(|prefix| name.starts_with(prefix))
        && !["-s3alias", "--ol-s3", ".mrap", "--x-s3", "--table-s3"]
            .iter()
            .any(|suffix| name.ends_with(suffix));
    require!(valid, refusal(400, "InvalidBucketName"), "The specified bucket is not valid.");
    let suffix = format!("-{}-{region}-an", cx.caller.account);
    let fits = match cx.request.header("x-amz-bucket-namespace") {
        Some("account-regional") => name.ends_with(&suffix),
        _ => !name.ends_with(&suffix),
    };
    require!(
        fits,
        refusal(400, "InvalidBucketNamespace"),
        "A name ends in {suffix} if, and only if, the bucket is in the account-regional namespace."
    );
    Ok(())
}

/// The region that a new bucket goes to.
fn placement(endpoint: &str, constraint: &str) -> Result<String> {
    if endpoint != "us-east-1" {
        require!(
            constraint == endpoint,
            refusal(400, "IllegalLocationConstraintException"),
            "The {} location constraint is incompatible for the region specific endpoint this request was sent to.",
            if constraint.is_empty() { "unspecified" } else { constraint }
        );
        return Ok(endpoint.into());
    }
    let is_region = constraint.split('-').count() == 3 && constraint.ends_with(|c: char| c.is_ascii_digit());
    match constraint {
        "" => Ok(endpoint.into()),
        "EU" => Ok("eu-west-1".into()),
        other if is_region && other != endpoint && partition(other) == "aws" => Ok(other.into()),
        _ => Err(Refusal::new(
            400,
            "InvalidLocationConstraint",
            "The specified location-constraint is not valid",
        )),
    }
}

fn apply_defaults(cx: &Cx, bucket: &mut Bucket) -> Result<()> {
    if !cx.state.s3.compatible {
        let ownership = cx.request.header("x-amz-object-ownership").unwrap_or("BucketOwnerEnforced");
        bucket.set("publicAccessBlock", Some(rules::public_access_document([true; 4])));
        bucket.set("ownershipControls", Some(rules::ownership_document(ownership)?));
        bucket.set("encryption", Some(rules::default_encryption()));
    }
    if cx.request.header("x-amz-bucket-object-lock-enabled").is_some_and(|on| on.eq_ignore_ascii_case("true"))
    {
        bucket.set(
            "object-lock",
            Some(document("ObjectLockConfiguration", element("ObjectLockEnabled", "Enabled"))),
        );
        bucket.set("versioning", Some(document("VersioningConfiguration", element("Status", "Enabled"))));
    }
    Ok(())
}

pub(super) fn create(cx: &mut Cx) -> Result<Reply> {
    let config = match &cx.request.body[..] {
        [] => Node::default(),
        body => Node::body(body, "CreateBucketConfiguration", &["LocationConstraint", "Tags"])?,
    };
    let region = placement(&cx.request.region, config.text_at("LocationConstraint").unwrap_or(""))?;
    check_name(cx, &region)?;
    let tags = rules::tag_pairs(config.at("Tags").filter(|_| !cx.state.s3.compatible));
    require!(
        tags.is_empty() || !cx.state.s3.deny_tags_on_create,
        refusal(403, "AccessDenied"),
        "User: {} is not authorized to perform: s3:TagResource",
        cx.caller.arn
    );
    require!(
        !rules::has_duplicate(&tags),
        refusal(500, "InternalError"),
        "We encountered an internal error. Please try again."
    );
    rules::check_tags(&tags, &Default::default())?;
    let created = Reply::empty(200).with("location", format!("/{}", cx.name));

    if let Ok(bucket) = cx.bucket() {
        require!(
            bucket.owner == cx.caller.account,
            refusal(409, "BucketAlreadyExists"),
            "The requested bucket name is not available. The bucket namespace is shared by all users of the system. \
             Please select a different name and try again."
        );
        let succeeds = bucket.region == "us-east-1"
            && region == "us-east-1"
            && tags.is_empty()
            && !cx.state.s3.compatible;
        cx.require_quiet()?;
        require!(
            succeeds,
            refusal(409, "BucketAlreadyOwnedByYou"),
            "Your previous request to create the named bucket succeeded and you already own it."
        );
        // All that this legacy success does is to reset the ACL.
        let had_grants = std::mem::take(&mut cx.bucket_mut()?.has_other_grantees);
        return Ok(Reply { inert: !had_grants, ..created });
    }
    if cx.spell(Op::BucketNameTaken, "").is_some() {
        return Err(aborted());
    }
    // CreationDate has whole seconds, and is all that tells a bucket from an earlier one of its name. Here a
    // name is free again far sooner than on AWS, so a successor gets the next second at least.
    let earliest = cx.state.s3.last_created.get(&cx.id).map_or(0.0, |last| last.floor() + 1.0);
    let mut bucket = Bucket::new(&cx.name, &cx.caller.account, &region, cx.state.epoch().max(earliest));
    cx.state.s3.last_created.insert(cx.id.clone(), bucket.created);
    bucket.is_new = !cx.request.direct;
    apply_defaults(cx, &mut bucket)?;
    bucket.set("tagging", rules::tagging_document(tags));
    cx.state.s3.buckets.insert(cx.id.clone(), bucket);
    cx.open_spell(Op::BucketUnseen, "");
    Ok(cx.busy(created))
}

pub(super) fn head(cx: &mut Cx) -> Result<Reply> {
    let bucket = cx.bucket()?;
    if cx.stale && bucket.is_new {
        return Err(cx.no_bucket());
    }
    let arn = format!("arn:{}:s3:::{}", partition(&bucket.region), bucket.name);
    Ok(Reply::empty(200).with("x-amz-bucket-region", &bucket.region).with("x-amz-bucket-arn", arn))
}

pub(super) fn delete(cx: &mut Cx) -> Result<Reply> {
    cx.require_quiet()?;
    require!(
        cx.bucket()?.versions.is_empty(),
        refusal(409, "BucketNotEmpty"),
        "The bucket you tried to delete is not empty. You must delete all versions in the bucket."
    );
    if let Some(mut bucket) = cx.state.s3.buckets.remove(&cx.id) {
        bucket.is_new = false;
        bucket.previous.clear();
        cx.state.s3.deleted.insert(cx.id.clone(), bucket);
    }
    cx.open_spell(Op::BucketLingers, "");
    cx.open_spell(Op::BucketNameTaken, "");
    Ok(Reply::empty(204))
}

pub(super) fn location(cx: &mut Cx) -> Result<Reply> {
    let constraint = match cx.bucket()?.region.as_str() {
        "us-east-1" => "",
        "eu-west-1" => "EU",
        other => other,
    };
    Ok(Reply::xml(document("LocationConstraint", constraint)))
}

fn canonical_id(account: &str) -> String {
    element("ID", format!("{account:0>64}"))
}

pub(super) fn acl(cx: &mut Cx) -> Result<Reply> {
    let grant = |account: &str, permission: &str| {
        format!(
            "<Grant><Grantee xmlns:xsi=\"http://www.w3.org/2001/XMLSchema-instance\" xsi:type=\"CanonicalUser\">{}\
             </Grantee><Permission>{permission}</Permission></Grant>",
            canonical_id(account)
        )
    };
    let bucket = cx.bucket()?;
    let others =
        if bucket.has_other_grantees { grant(crate::network::OTHER_ACCOUNT, "READ") } else { String::new() };
    let (owner, own) = (canonical_id(&bucket.owner), grant(&bucket.owner, "FULL_CONTROL"));
    let content = format!("<Owner>{owner}</Owner><AccessControlList>{own}{others}</AccessControlList>");
    Ok(Reply::xml(document("AccessControlPolicy", content)))
}

pub(super) fn list(cx: &mut Cx) -> Result<Reply> {
    let request = cx.request;
    let listed = cx.state.s3.buckets.values().filter(|bucket| {
        bucket.owner == cx.caller.account
            && partition(&bucket.region) == partition(&request.region)
            && bucket.name.starts_with(request.param("prefix").unwrap_or(""))
            && request.param("bucket-region").is_none_or(|region| region == bucket.region)
    });
    let mut buckets = String::new();
    for bucket in listed {
        let (name, created) =
            (element("Name", &bucket.name), element("CreationDate", timestamp(bucket.created)));
        buckets += &format!("<Bucket>{name}{created}{}</Bucket>", element("BucketRegion", &bucket.region));
    }
    let content = format!("<Owner>{}</Owner><Buckets>{buckets}</Buckets>", canonical_id(&cx.caller.account));
    Ok(Reply::xml(document("ListAllMyBucketsResult", content)))
}
