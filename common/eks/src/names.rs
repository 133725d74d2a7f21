//! Argument types that several modules have, each with its rule in its schema.

use std::collections::BTreeSet;
use std::ops::Deref;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! checked_text {
    ($name:ident, $pattern:literal, $expects:literal $(, $key:literal = $value:literal)?) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
        #[schemars(extend("pattern" = $pattern, "x-expects" = $expects $(, $key = $value)?))]
        pub struct $name(pub String);

        impl Deref for $name {
            type Target = String;
            fn deref(&self) -> &String {
                &self.0
            }
        }

        impl From<$name> for String {
            fn from(text: $name) -> Self {
                text.0
            }
        }
    };
}

checked_text!(
    ClusterName,
    "^[0-9A-Za-z][A-Za-z0-9_-]*$",
    "letters, digits, - and _, starting with a letter or a digit",
    "maxLength" = 100
);
checked_text!(RoleArn, "^arn:aws[a-z-]*:iam::[0-9]{12}:role/[!-~]+$", "the ARN of an IAM role");
checked_text!(SubnetId, "^subnet-[0-9A-Za-z-]+$", "a subnet id such as subnet-0a1b2c3d");
checked_text!(
    KubernetesVersion,
    "^( *>= *)?1\\.[1-9][0-9]{1,2} *$",
    "a Kubernetes minor version such as \"1.33\", or a minimum such as \">=1.33\"",
    "x-format" = "kubernetes-version"
);

impl KubernetesVersion {
    /// The version itself, or the lowest one that meets a minimum: `1.33` for `>=1.33`.
    pub fn floor(&self) -> &str {
        self.0.trim_start_matches(['>', '=', ' ']).trim_end()
    }

    /// Whether any newer version will do as well.
    pub fn is_minimum(&self) -> bool {
        self.0.contains(">=")
    }
}

/// How far Kubernetes lets nodes trail their control plane.
pub const MOST_MINORS_BEHIND: u32 = 3;

/// The minor number of a version such as `1.33`, by which versions compare.
pub fn minor(version: &str) -> Option<u32> {
    version.strip_prefix("1.")?.parse().ok()
}

/// The account id in an ARN.
pub fn account(arn: &str) -> Option<&str> {
    arn.split(':').nth(4)
}

/// A list argument whose order and repeats mean nothing.
pub fn as_set<T: Into<String>>(items: Vec<T>) -> BTreeSet<String> {
    items.into_iter().map(Into::into).collect()
}

/// A list that compares as a set, and is sent to AWS in the order that the user wrote.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Unordered<T>(Vec<T>);

impl<T> Default for Unordered<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Ord + Clone> Unordered<T> {
    pub fn new<U: Into<T>>(items: impl IntoIterator<Item = U>) -> Self {
        let mut seen = BTreeSet::new();
        Self(items.into_iter().map(Into::into).filter(|item: &T| seen.insert(item.clone())).collect())
    }

    pub fn to_set(&self) -> BTreeSet<T> {
        self.0.iter().cloned().collect()
    }
}

impl<T: Ord + Clone> PartialEq for Unordered<T> {
    fn eq(&self, other: &Self) -> bool {
        self.to_set() == other.to_set()
    }
}

impl<T> Deref for Unordered<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0
    }
}
