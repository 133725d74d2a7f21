//! Default encryption: what a bucket has, and what it should have.

use aws_sdk_s3::types::BlockedEncryptionTypes;

const SSE_S3: &str = "AES256";
const KMS: &str = "aws:kms";
const DUAL_LAYER_KMS: &str = "aws:kms:dsse";
/// The key that `aws:kms` uses when it names none.
const AWS_MANAGED_KEY: &str = "alias/aws/s3";

#[derive(Clone, PartialEq)]
pub struct Encryption {
    pub algorithm: String,
    pub key: Option<String>,
    pub bucket_key: bool,
    /// Not managed. S3 adds it by itself, and it is sent back as it was read.
    pub blocked: Option<BlockedEncryptionTypes>,
}

impl Encryption {
    /// `have` with the arguments applied. It equals `have` when nothing needs to be written.
    pub fn wanted(have: Option<&Self>, key: Option<&str>, bucket_key: Option<bool>) -> Self {
        let default = || Self { algorithm: SSE_S3.to_owned(), key: None, bucket_key: false, blocked: None };
        let mut wanted = have.cloned().unwrap_or_else(default);
        if let Some(key) = key
            && !wanted.key_in_use().is_some_and(|in_use| same_key(in_use, key))
        {
            wanted.key = Some(key.to_owned());
            if !wanted.uses_kms() {
                wanted.algorithm = KMS.to_owned();
            }
        }
        if let Some(bucket_key) = bucket_key.filter(|_| wanted.uses_kms()) {
            wanted.bucket_key = bucket_key;
        }
        wanted
    }

    pub fn uses_kms(&self) -> bool {
        self.algorithm.starts_with(KMS)
    }

    pub fn is_dual_layer(&self) -> bool {
        self.algorithm == DUAL_LAYER_KMS
    }

    /// The KMS key that new objects get.
    pub fn key_in_use(&self) -> Option<&str> {
        self.uses_kms().then(|| self.key.as_deref().unwrap_or(AWS_MANAGED_KEY))
    }
}

/// S3 keeps a key as it was written, so one key can be spelt as its id or as its ARN. An alias is
/// resolved in each uploader's account, so it compares only as text.
fn same_key(a: &str, b: &str) -> bool {
    let is_arn_of = |arn: &str, id: &str| {
        arn.starts_with("arn:") && arn.split_once(":key/").is_some_and(|(_, tail)| tail == id)
    };
    a == b || is_arn_of(a, b) || is_arn_of(b, a)
}

/// The region in a key's or an alias's ARN.
pub fn region_of(key: &str) -> Option<&str> {
    match key.splitn(5, ':').collect::<Vec<_>>()[..] {
        ["arn", _, "kms", region, _] => Some(region),
        _ => None,
    }
}
