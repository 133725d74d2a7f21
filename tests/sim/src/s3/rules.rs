//! What S3 accepts for each of a bucket's simpler settings, and what it then returns.

use std::collections::{BTreeMap, HashSet};

use super::xml::{Node, document, malformed, schema};
use super::{Bucket, invalid_argument, refusal};
use crate::wire::{Result, element, require};

pub(super) fn versioning(bucket: &Bucket, body: &[u8]) -> Result<Option<String>> {
    let config = Node::body(body, "VersioningConfiguration", &["Status", "MfaDelete"])?;
    let status = config.text_at("Status");
    require!(
        status.is_some(),
        refusal(400, "IllegalVersioningConfigurationException"),
        "The Versioning element must be specified"
    );
    schema(matches!(status, Some("Enabled" | "Suspended")))?;
    let old = bucket.xml("versioning");
    require!(
        config.at("MfaDelete").is_none() && old.text_at("MfaDelete") != Some("Enabled"),
        refusal(403, "AccessDenied"),
        "Mfa Authentication must be used for this request"
    );
    require!(
        status == Some("Enabled") || !bucket.settings.contains_key("object-lock"),
        refusal(409, "InvalidBucketState"),
        "An Object Lock configuration is present on this bucket, so the versioning state cannot be changed."
    );
    let mfa = old.at("MfaDelete").map(Node::to_string).unwrap_or_default();
    Ok(Some(document("VersioningConfiguration", element("Status", status.unwrap_or("")) + &mfa)))
}

fn encryption_document(algorithm: &str, key: Option<&str>, bucket_key: bool, blocked: &str) -> String {
    let rule = format!(
        "<Rule><ApplyServerSideEncryptionByDefault>{}{}</ApplyServerSideEncryptionByDefault>{}\
         <BlockedEncryptionTypes>{}</BlockedEncryptionTypes></Rule>",
        element("SSEAlgorithm", algorithm),
        key.map(|key| element("KMSMasterKeyID", key)).unwrap_or_default(),
        element("BucketKeyEnabled", bucket_key),
        element("EncryptionType", blocked),
    );
    document("ServerSideEncryptionConfiguration", rule)
}

pub(super) fn default_encryption() -> String {
    encryption_document("AES256", None, false, "SSE-C")
}

pub(super) fn encryption(_: &Bucket, body: &[u8]) -> Result<Option<String>> {
    let config = Node::body(body, "ServerSideEncryptionConfiguration", &["Rule"])?;
    let [rule] = &config.children[..] else { return Err(malformed()) };
    rule.only(&["ApplyServerSideEncryptionByDefault", "BucketKeyEnabled", "BlockedEncryptionTypes"])?;
    let algorithm = rule.text_at("ApplyServerSideEncryptionByDefault/SSEAlgorithm").unwrap_or("");
    let key = rule.text_at("ApplyServerSideEncryptionByDefault/KMSMasterKeyID");
    schema(["AES256", "aws:kms", "aws:kms:dsse"].contains(&algorithm))?;
    require!(
        key.is_none() || algorithm != "AES256",
        invalid_argument,
        "a KMSMasterKeyID is not applicable if the default sse algorithm is not aws:kms or aws:kms:dsse"
    );
    // Whether a write without it keeps NONE is unknown, so the simulator takes the reading that loses it.
    let blocked = rule.text_at("BlockedEncryptionTypes/EncryptionType").unwrap_or("SSE-C");
    schema(["SSE-C", "NONE"].contains(&blocked))?;
    Ok(Some(encryption_document(algorithm, key, rule.flag("BucketKeyEnabled")?, blocked)))
}

const PUBLIC_FLAGS: [&str; 4] =
    ["BlockPublicAcls", "IgnorePublicAcls", "BlockPublicPolicy", "RestrictPublicBuckets"];

pub(super) fn public_access_document(flags: [bool; 4]) -> String {
    let content: String = PUBLIC_FLAGS.iter().zip(flags).map(|(name, on)| element(name, on)).collect();
    document("PublicAccessBlockConfiguration", content)
}

pub(super) fn public_access(_: &Bucket, body: &[u8]) -> Result<Option<String>> {
    let config = Node::body(body, "PublicAccessBlockConfiguration", &PUBLIC_FLAGS)?;
    let [a, b, c, d] = PUBLIC_FLAGS.map(|name| config.flag(name));
    Ok(Some(public_access_document([a?, b?, c?, d?])))
}

pub(super) fn ownership_document(ownership: &str) -> Result<String> {
    schema(["BucketOwnerEnforced", "BucketOwnerPreferred", "ObjectWriter"].contains(&ownership))?;
    Ok(document("OwnershipControls", format!("<Rule>{}</Rule>", element("ObjectOwnership", ownership))))
}

pub(super) fn ownership(bucket: &Bucket, body: &[u8]) -> Result<Option<String>> {
    let config = Node::body(body, "OwnershipControls", &["Rule"])?;
    schema(config.children.len() == 1)?;
    let ownership = config.text_at("Rule/ObjectOwnership").unwrap_or("");
    require!(
        ownership != "BucketOwnerEnforced" || !bucket.has_other_grantees,
        refusal(400, "InvalidBucketAclWithObjectOwnership"),
        "Bucket cannot have ACLs set with ObjectOwnership's BucketOwnerEnforced setting"
    );
    ownership_document(ownership).map(Some)
}

pub(super) fn abac(_: &Bucket, body: &[u8]) -> Result<Option<String>> {
    let config = Node::body(body, "AbacStatus", &["Status"])?;
    let status = config.text_at("Status").unwrap_or("");
    schema(["Enabled", "Disabled"].contains(&status))?;
    Ok(Some(document("AbacStatus", element("Status", status))))
}

pub(super) fn require_no_abac(bucket: &Bucket) -> Result<()> {
    require!(
        bucket.xml("abac").text_at("Status") != Some("Enabled"),
        refusal(400, "BadRequest"),
        "This S3 general purpose bucket has attribute-based access control (ABAC) enabled. To add tags to this \
         bucket, initiate a TagResource request. To delete tags from this bucket, initiate an UntagResource request."
    );
    Ok(())
}

pub(super) fn tag_pairs(set: Option<&Node>) -> Vec<(String, String)> {
    let pair =
        |tag: &Node| (tag.text_at("Key").unwrap_or("").into(), tag.text_at("Value").unwrap_or("").into());
    set.iter().flat_map(|set| set.all("Tag")).map(pair).collect()
}

pub(super) fn has_duplicate(tags: &[(String, String)]) -> bool {
    tags.iter().map(|(key, _)| key).collect::<HashSet<_>>().len() < tags.len()
}

pub(super) fn check_tags(tags: &[(String, String)], old: &BTreeMap<String, String>) -> Result<()> {
    let invalid = refusal(400, "InvalidTag");
    let fits = |text: &str, longest: usize| {
        text.chars().count() <= longest
            && text.chars().all(|c| c.is_alphanumeric() || " _.:/=+-@".contains(c))
    };
    require!(!has_duplicate(tags), invalid, "Cannot provide multiple Tags with the same key");
    let (system, own): (Vec<_>, Vec<_>) = tags.iter().partition(|(key, _)| key.starts_with("aws:"));
    require!(own.len() <= 50, refusal(400, "BadRequest"), "Bucket tag count cannot be greater than 50");
    for (key, value) in own {
        require!(!key.is_empty() && fits(key, 128), invalid, "The TagKey you have provided is invalid");
        require!(fits(value, 256), invalid, "The TagValue you have provided is invalid");
    }
    require!(
        system.iter().all(|(key, value)| old.get(key) == Some(value)),
        invalid,
        "System tags cannot be added/updated by requester"
    );
    require!(
        system.len() == old.keys().filter(|key| key.starts_with("aws:")).count(),
        invalid,
        "System tags cannot be removed by requester"
    );
    Ok(())
}

/// Tags come back in an order of S3's own. No tags is no document.
pub(crate) fn tagging_document(mut tags: Vec<(String, String)>) -> Option<String> {
    tags.sort_by(|a, b| b.cmp(a));
    let all = tags
        .iter()
        .map(|(key, value)| format!("<Tag>{}{}</Tag>", element("Key", key), element("Value", value)));
    (!tags.is_empty()).then(|| document("Tagging", format!("<TagSet>{}</TagSet>", all.collect::<String>())))
}

pub(super) fn tagging(bucket: &Bucket, body: &[u8]) -> Result<Option<String>> {
    require_no_abac(bucket)?;
    let config = Node::body(body, "Tagging", &["TagSet"])?;
    let tags = tag_pairs(Some(config.at("TagSet").ok_or_else(malformed)?));
    check_tags(&tags, &bucket.tags())?;
    Ok(tagging_document(tags))
}
