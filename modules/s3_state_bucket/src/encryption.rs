//! Default encryption: what a bucket has, and what it should have.

use crate::xml::{self, Editable, Xml};

const SSE_S3: &str = "AES256";
const KMS: &str = "aws:kms";
const DUAL_LAYER_KMS: &str = "aws:kms:dsse";
/// The key that `aws:kms` uses when it names none.
const AWS_MANAGED_KEY: &str = "alias/aws/s3";

const DEFAULT: &str = "ApplyServerSideEncryptionByDefault";
const ALGORITHM: &str = "ApplyServerSideEncryptionByDefault/SSEAlgorithm";
const KEY: &str = "ApplyServerSideEncryptionByDefault/KMSMasterKeyID";
const BUCKET_KEY: &str = "BucketKeyEnabled";

/// The whole setting. What the arguments do not name, such as the blocked encryption types, is sent
/// back as it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Encryption(pub Xml);

impl Default for Encryption {
    fn default() -> Self {
        Self(xml::root("ServerSideEncryptionConfiguration"))
    }
}

impl Encryption {
    /// This setting with the arguments applied. It is unchanged when nothing needs to be written.
    pub fn with(&self, key: Option<&str>, bucket_key: Option<bool>) -> Self {
        let mut wanted = self.clone();
        if wanted.algorithm().is_none() {
            wanted.set(ALGORITHM, SSE_S3);
        }
        if let Some(key) = key
            && !wanted.key_in_use().is_some_and(|in_use| same_key(in_use, key))
        {
            wanted.set(KEY, key);
            if !wanted.uses_kms() {
                wanted.set(ALGORITHM, KMS);
            }
        }
        if let Some(on) = bucket_key
            && wanted.uses_kms()
            && wanted.bucket_key() != on
        {
            wanted.set(BUCKET_KEY, on);
        }
        wanted
    }

    pub fn algorithm(&self) -> Option<&str> {
        self.rule()?.value(ALGORITHM)
    }

    /// The KMS key as it was written.
    pub fn key(&self) -> Option<&str> {
        self.rule()?.value(KEY)
    }

    pub fn bucket_key(&self) -> bool {
        self.rule().is_some_and(|rule| rule.is_true(BUCKET_KEY))
    }

    pub fn uses_kms(&self) -> bool {
        self.algorithm().is_some_and(|algorithm| algorithm.starts_with(KMS))
    }

    pub fn is_dual_layer(&self) -> bool {
        self.algorithm() == Some(DUAL_LAYER_KMS)
    }

    /// The KMS key that new objects get.
    pub fn key_in_use(&self) -> Option<&str> {
        self.uses_kms().then(|| self.key().unwrap_or(AWS_MANAGED_KEY))
    }

    /// Where the rule that sets the default is, or else the first rule, which will get it.
    fn rule_index(&self) -> Option<usize> {
        let rules = &self.0.children;
        let with_default = rules.iter().position(|rule| rule.is("Rule") && rule.get(DEFAULT).is_some());
        with_default.or_else(|| rules.iter().position(|rule| rule.is("Rule")))
    }

    fn rule(&self) -> Option<&Xml> {
        self.0.children.get(self.rule_index()?)
    }

    fn set(&mut self, path: &str, value: impl ToString) {
        match self.rule_index() {
            Some(at) => self.0.children[at].set(path, value),
            None => self.0.set(&format!("Rule/{path}"), value),
        }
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
        ["arn", _, "kms", region, _] if !region.is_empty() => Some(region),
        _ => None,
    }
}
