//! The limits on a kubeconfig, which keep a run within 64 MiB.

use std::ops::Add;

use super::node::Node;

/// Enough for some 800 clusters as the AWS CLI writes them.
pub const MOST_BYTES: usize = 2 << 20;
/// Parsed, a value of two bytes takes a hundred, so values are counted too. A cluster has about 45.
const MOST_VALUES: usize = 40_000;

#[derive(Clone, Copy, Default)]
pub struct Weight {
    pub bytes: usize,
    pub values: usize,
}

impl Weight {
    pub fn of(node: &Node) -> Self {
        let members = node.members().iter().flat_map(|(key, value)| [key, value]);
        node.items().iter().chain(members).map(Self::of).fold(Self::of_own(node), Add::add)
    }

    /// Without the items or members.
    pub fn of_own(node: &Node) -> Self {
        let tag = if let Node::Tagged(tag, _) = node { tag.len() } else { 0 };
        Self { bytes: tag + node.text().map_or(0, str::len), values: 1 }
    }

    /// The limit that it passes, if any.
    pub fn excess(self) -> Option<&'static str> {
        if self.bytes > MOST_BYTES {
            Some("over 2 MiB")
        } else {
            (self.values > MOST_VALUES).then_some("over 40,000 values")
        }
    }
}

impl Add for Weight {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes + other.bytes, values: self.values + other.values }
    }
}
