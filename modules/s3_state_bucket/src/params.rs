//! The module's arguments, and the checks that need no request.

use converge_common::secrets::MASK;
use converge_common::text::quote;
use converge_common::{Common, Error, Result, State, tags};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::lifecycle::Expiry;

/// Keep an S3 bucket fit to hold Terraform or OpenTofu state.
///
/// Versioning, default encryption and bucket-owner-enforced ownership are always enforced, and so
/// are the public access block and TLS-only access unless they are turned off. Settings are written
/// one at a time and read back, so `wait` changes nothing.
///
/// An existing bucket is adopted: other policy statements, other lifecycle rules, its KMS key and
/// its `aws:` tags are kept. The result's `backend` is ready for `-backend-config`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [
    {"name": "acme-tofu-state", "region": "eu-west-1", "noncurrent_version_days": 90, "tags": {"Team": "platform"}},
    {
        "name": "acme-tofu-state",
        "region": "eu-west-1",
        "expected_bucket_owner": "123456789012",
        "kms_key_id": "arn:aws:kms:eu-west-1:123456789012:key/0b7e4c1a-52d9-4f36-8a70-c3d1e9f25b48",
        "bucket_key_enabled": true,
        "noncurrent_version_days": 30,
        "noncurrent_versions_kept": 10
    },
    {"name": "acme-tofu-state", "region": "eu-west-1", "state": "absent", "force": true}
]))]
pub struct Params {
    /// The bucket's name. One of the form `PREFIX-ACCOUNT-REGION-an` is created in the account's
    /// regional namespace.
    #[schemars(
        length(min = 3, max = 63),
        pattern(r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"),
        extend("x-expects" = "lower-case letters, digits, dots and hyphens, with a letter or digit at each end")
    )]
    name: String,
    /// Turn on all four public access block settings. `false` leaves them as they are.
    #[serde(default = "yes")]
    block_public_access: bool,
    /// Deny requests without TLS, by the policy statement `ConvergeDenyInsecureTransport` unless an
    /// equivalent one exists. `false` removes only that statement. Other statements are always kept.
    /// Omitted, it is `true`, except on a plain `http://` endpoint, where the policy is left as it is.
    enforce_tls: Option<bool>,
    /// An existing symmetric KMS key for default encryption: an ARN, which is best, an id or an
    /// alias. It must be in the bucket's region. Omitted, a new bucket gets SSE-S3 and an existing one keeps its key.
    #[schemars(
        length(max = 2048),
        pattern(r"^[!-~]+$"),
        extend("x-aliases" = ["encryption_key_id"], "x-expects" = "a KMS key's ARN, id or alias")
    )]
    kms_key_id: Option<String>,
    /// Use an S3 bucket key, which makes fewer calls to KMS. It has no effect without a KMS key.
    bucket_key_enabled: Option<bool>,
    /// Delete a version for good this many days after a newer one replaced it, by the lifecycle rule
    /// `converge-expire-old-versions`. This also applies to existing history. 0 removes that rule.
    /// Other rules are always kept.
    #[schemars(range(min = 0, max = 2_147_483_647))]
    noncurrent_version_days: Option<i32>,
    /// Keep this many of the newest old versions of each object, whatever their age. 0 keeps none
    /// past its days. Needs `noncurrent_version_days`.
    #[schemars(range(min = 0, max = 100))]
    noncurrent_versions_kept: Option<i32>,
    /// The account that must own the bucket, which S3 checks. Omitted, it is the caller's account.
    #[schemars(pattern(r"^[0-9]{12}$"), extend("x-expects" = "an account id of 12 digits (quote it in YAML)"))]
    expected_bucket_owner: Option<String>,
    /// For S3-compatible stores: warn about a setting that the store does not implement instead of
    /// failing, and leave the TLS statement off a plain `http://` endpoint. Versioning is never skipped.
    #[serde(default)]
    skip_unsupported: bool,
    /// With `absent`, first delete every object version and delete marker. It is refused, and deletes
    /// nothing, while the bucket holds a lock, or a state that lists a resource or an output or cannot be read,
    /// even behind a delete marker.
    #[serde(default)]
    force: bool,
    /// With `force`, delete locks and live state too. The resources in that state are left unmanaged.
    #[serde(default)]
    discard_state: bool,
}

fn yes() -> bool {
    true
}

/// The arguments, checked.
pub struct Spec {
    pub name: String,
    pub state: State,
    pub block_public_access: bool,
    pub enforce_tls: Option<bool>,
    pub kms_key_id: Option<String>,
    pub bucket_key_enabled: Option<bool>,
    pub expiry: Option<Expiry>,
    pub tags: tags::Wanted,
    pub owner: Option<String>,
    pub skip_unsupported: bool,
    pub force: bool,
    pub discard_state: bool,
}

impl Spec {
    pub fn new(params: Params, common: &Common) -> Result<Self> {
        check_name(&params.name)?;
        check_tags(&common.tags)?;
        let kept = params.noncurrent_versions_kept;
        if kept.is_some() && params.noncurrent_version_days.is_none() {
            return Err(Error::invalid("`noncurrent_versions_kept` needs `noncurrent_version_days`"));
        }
        Ok(Self {
            name: params.name,
            state: common.state,
            block_public_access: params.block_public_access,
            enforce_tls: params.enforce_tls,
            kms_key_id: params.kms_key_id,
            bucket_key_enabled: params.bucket_key_enabled,
            expiry: params.noncurrent_version_days.map(|days| Expiry { days, kept }),
            tags: common.tags.clone(),
            owner: params.expected_bucket_owner,
            skip_unsupported: params.skip_unsupported,
            force: params.force,
            discard_state: params.discard_state,
        })
    }
}

/// The naming rules that the schema's pattern does not express. Some of the reserved forms would
/// make the SDK address an access point or a directory bucket instead.
fn check_name(name: &str) -> Result<()> {
    const PREFIXES: [&str; 3] = ["xn--", "sthree-", "amzn-s3-demo-"];
    const SUFFIXES: [&str; 7] =
        ["-s3alias", "--ol-s3", "--op-s3", ".mrap", "--x-s3", "--xa-s3", "--table-s3"];
    let is_number = |part: &str| part.len() <= 3 && part.bytes().all(|byte| byte.is_ascii_digit());
    let fault = if name.contains("..") {
        "have two dots in a row".to_owned()
    } else if name.split('.').count() == 4 && name.split('.').all(is_number) {
        "look like an IP address".to_owned()
    } else if let Some(prefix) = PREFIXES.iter().find(|prefix| name.starts_with(**prefix)) {
        format!("start with {prefix}, which S3 reserves")
    } else if let Some(suffix) = SUFFIXES.iter().find(|suffix| name.ends_with(**suffix)) {
        format!("end with {suffix}, which S3 reserves")
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("`name` ({}) must not {fault}", quote(name))))
}

/// S3 takes fewer characters in a tag than other services, and would say so only after other writes.
fn check_tags(wanted: &tags::Wanted) -> Result<()> {
    let allowed =
        |c: char| c.is_alphanumeric() || (c.is_whitespace() && !c.is_control()) || "_.:/=+-@".contains(c);
    for (key, value) in wanted.tags.iter().flatten() {
        // A result masks the password of a URL, and that value may be given back.
        let value = value.replace(&format!("{MASK}@"), "");
        if let Some(bad) = key.chars().chain(value.chars()).find(|c| !allowed(*c)) {
            return Err(Error::invalid(format!(
                "the tag {} in `tags` holds {bad:?}, and S3 allows only letters, digits, spaces and _ . : / = + - @",
                quote(key)
            )));
        }
    }
    Ok(())
}
