//! The AMIs of managed node groups: their types, and the releases of each.

use std::collections::HashMap;

use crate::instance_types::{ARM, X86};

/// The AMI types of the EKS API reference, but for `CUSTOM`.
pub(crate) const TYPES: [&str; 22] = [
    "AL2_x86_64",
    "AL2_x86_64_GPU",
    "AL2_ARM_64",
    "AL2023_x86_64_STANDARD",
    "AL2023_ARM_64_STANDARD",
    "AL2023_x86_64_NEURON",
    "AL2023_x86_64_NVIDIA",
    "AL2023_ARM_64_NVIDIA",
    "BOTTLEROCKET_x86_64",
    "BOTTLEROCKET_ARM_64",
    "BOTTLEROCKET_x86_64_FIPS",
    "BOTTLEROCKET_ARM_64_FIPS",
    "BOTTLEROCKET_x86_64_NVIDIA",
    "BOTTLEROCKET_ARM_64_NVIDIA",
    "BOTTLEROCKET_x86_64_NVIDIA_FIPS",
    "BOTTLEROCKET_ARM_64_NVIDIA_FIPS",
    "WINDOWS_CORE_2019_x86_64",
    "WINDOWS_FULL_2019_x86_64",
    "WINDOWS_CORE_2022_x86_64",
    "WINDOWS_FULL_2022_x86_64",
    "WINDOWS_CORE_2025_x86_64",
    "WINDOWS_FULL_2025_x86_64",
];

pub(crate) fn architecture(ami_type: &str) -> &'static str {
    if ami_type.contains("ARM_64") { ARM } else { X86 }
}

/// Amazon Linux 2 ends at Kubernetes 1.32 (awslabs/amazon-eks-ami #2545).
pub(crate) fn exists_for(ami_type: &str, minor: u32) -> bool {
    !ami_type.starts_with("AL2_") || minor <= 32
}

fn numbers<const N: usize>(text: &str) -> Option<[u32; N]> {
    let number = |part: &str| part.parse().ok().filter(|_| part.bytes().all(|b| b.is_ascii_digit()));
    text.split('.').map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// A release's place in time, if it is written as this type's releases are for this Kubernetes version:
/// `1.33.2-20261201` for Amazon Linux, `1.49.0-713f44ce` for Bottlerocket, `1.33-2026.12.08` for Windows.
pub(crate) fn order(ami_type: &str, version: &str, release: &str) -> Option<[u32; 3]> {
    let (head, tail) = release.split_once('-')?;
    if ami_type.starts_with("BOTTLEROCKET") {
        // An Amazon Linux release has the same shape, but its second half is a date.
        let is_commit = tail.len() == 8
            && tail.bytes().all(|b| b.is_ascii_hexdigit())
            && !(tail.starts_with("20") && numbers::<1>(tail).is_some());
        return numbers(head).filter(|_| is_commit);
    }
    let date = if ami_type.starts_with("WINDOWS") {
        numbers(tail).filter(|_| head == version)?
    } else {
        numbers::<1>(head.strip_prefix(version)?.strip_prefix('.')?)?;
        let [date] = numbers(tail)?;
        [date / 10_000, date / 100 % 100, date % 100]
    };
    let [year, month, day] = date;
    ((2018..=9999).contains(&year) && (1..=12).contains(&month) && (1..=31).contains(&day)).then_some(date)
}

/// The releases that a test has published, by AMI type and Kubernetes version.
#[derive(Default)]
pub(crate) struct Releases(pub HashMap<(String, String), String>);

impl Releases {
    pub fn newest(&self, ami_type: &str, version: &str) -> String {
        match self.0.get(&(ami_type.into(), version.into())) {
            Some(published) => published.clone(),
            None if ami_type.starts_with("BOTTLEROCKET") => "1.52.0-b7ac6e1a".into(),
            None if ami_type.starts_with("WINDOWS") => format!("{version}-2026.12.01"),
            None => format!("{version}.2-20261201"),
        }
    }

    /// Whether nodes can be launched from a release. Every well-formed one up to the newest exists.
    pub fn can_launch(&self, ami_type: &str, version: &str, release: &str) -> bool {
        let newest = order(ami_type, version, &self.newest(ami_type, version));
        let (Some(asked), Some(newest)) = (order(ami_type, version, release), newest) else { return false };
        // Windows AMIs turn private after four months (user guide, "Windows AMI version information").
        // The newest release stands for today, so that the answer does not depend on the machine's date.
        let month = |[year, month, _]: [u32; 3]| year * 12 + month;
        let private =
            ami_type.starts_with("WINDOWS") && (month(asked) + 4, asked[2]) < (month(newest), newest[2]);
        asked <= newest && !private
    }
}
