//! Tags on any EKS resource.

use serde_json::{Map, Value, json};

use super::{Cx, Json, invalid};
use crate::sts::arn_part;
use crate::wire::{Refusal, Result, require};

fn bad_request(message: String) -> Refusal {
    Refusal::new(400, "BadRequestException", message)
}

fn is_reserved(key: &str) -> bool {
    key.to_lowercase().starts_with("aws:")
}

fn check(tags: &Map<String, Value>, refuse: fn(String) -> Refusal) -> Result<()> {
    require!(tags.len() <= 50, refuse, "The resultant tag set must not have more than 50 user tags.");
    for (key, value) in tags {
        require!(
            (1..=128).contains(&key.chars().count()),
            refuse,
            "Tag keys must be 1 to 128 characters long."
        );
        require!(
            value.is_string() && value.text().chars().count() <= 256,
            refuse,
            "Tag values must be strings of at most 256 characters."
        );
        require!(!is_reserved(key), refuse, "Tag keys starting with 'aws:' are reserved: {key}");
    }
    Ok(())
}

/// The tags of a create call.
pub(super) fn initial(body: &Value) -> Result<Value> {
    let Some(tags) = body["tags"].as_object() else { return Ok(json!({})) };
    check(tags, invalid)?;
    Ok(body["tags"].clone())
}

fn stored<'a>(cx: &'a mut Cx) -> Result<&'a mut Map<String, Value>> {
    let arn = &cx.path[0];
    require!(
        arn.starts_with("arn:") && arn_part(arn, 2) == "eks",
        bad_request,
        "Invalid resource ARN: {arn}"
    );
    let ours = arn_part(arn, 3) == cx.request.region && arn_part(arn, 4) == cx.caller.account;
    let tags = cx.state.eks.by_arn(arn).filter(|_| ours).and_then(|doc| doc["tags"].as_object_mut());
    tags.ok_or_else(|| Refusal::new(404, "NotFoundException", format!("Resource was not found: {arn}")))
}

pub(super) fn list(cx: &mut Cx) -> Result<Value> {
    Ok(json!({"tags": stored(cx)?}))
}

pub(super) fn tag(cx: &mut Cx) -> Result<Value> {
    let new = cx.body["tags"].as_object().cloned().unwrap_or_default();
    require!(!new.is_empty(), bad_request, "Tags must have at least one entry.");
    check(&new, bad_request)?;
    let tags = stored(cx)?;
    tags.extend(new);
    require!(
        tags.keys().filter(|key| !is_reserved(key)).count() <= 50,
        bad_request,
        "The resultant tag set must not have more than 50 user tags."
    );
    Ok(json!({}))
}

pub(super) fn untag(cx: &mut Cx) -> Result<Value> {
    let keys = cx.request.params("tagKeys");
    require!((1..=50).contains(&keys.len()), bad_request, "tagKeys must have 1 to 50 entries.");
    require!(!keys.iter().any(|key| is_reserved(key)), bad_request, "System tags cannot be removed.");
    stored(cx)?.retain(|key, _| !keys.contains(&key.as_str()));
    Ok(json!({}))
}
