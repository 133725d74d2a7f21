//! The instance types on offer: EC2's common families, in the sizes that each comes in.

const BURSTABLE: &str = "nano micro small medium large xlarge 2xlarge";
const TO_16: &str = "large xlarge 2xlarge 4xlarge 8xlarge 12xlarge 16xlarge";
const TO_24: &str = "large xlarge 2xlarge 4xlarge 8xlarge 12xlarge 16xlarge 24xlarge";
const GRAVITON: &str = "medium large xlarge 2xlarge 4xlarge 8xlarge 12xlarge 16xlarge";

pub(crate) const X86: &str = "x86_64";
pub(crate) const ARM: &str = "arm64";

/// An architecture, families that have it, and their sizes (Amazon EC2 Instance Types guide).
const FAMILIES: [(&str, &str, &str); 15] = [
    (X86, "t2 t3 t3a", BURSTABLE),
    (X86, "m5 m5a m5ad m5d m5dn m5n m6a m6i m6id m6in m7a m7i m8i", TO_24),
    (X86, "r5 r5a r5b r5d r5n r6a r6i r6id r7a r7i r8i", TO_24),
    (X86, "c5a c5ad c6a c6i c6id c6in c7a c7i c8i i4i", TO_24),
    (X86, "c5 c5d", "large xlarge 2xlarge 4xlarge 9xlarge 12xlarge 18xlarge 24xlarge"),
    (X86, "m7i-flex c7i-flex", TO_16),
    (X86, "m4 c4 r4 i3", "large xlarge 2xlarge 4xlarge"),
    (X86, "g4dn g5 g6 g6e", "xlarge 2xlarge 4xlarge 8xlarge 12xlarge 16xlarge"),
    (X86, "inf2", "xlarge 8xlarge 24xlarge 48xlarge"),
    (X86, "trn1", "2xlarge 32xlarge"),
    (X86, "p4d", "24xlarge"),
    (X86, "p5", "4xlarge 48xlarge"),
    (ARM, "t4g", BURSTABLE),
    (ARM, "m6g m6gd m7g m7gd m8g c6g c6gd c6gn c7g c7gd c7gn c8g r6g r6gd r7g r7gd r8g", GRAVITON),
    (ARM, "g5g", "xlarge 2xlarge 4xlarge 8xlarge 16xlarge"),
];

/// Every instance type, with its architecture.
pub(crate) fn all() -> impl Iterator<Item = (String, &'static str)> {
    FAMILIES.into_iter().flat_map(|(architecture, families, sizes)| {
        families.split(' ').flat_map(move |family| {
            sizes.split(' ').map(move |size| (format!("{family}.{size}"), architecture))
        })
    })
}

/// The architecture of an instance type, if that is on offer.
pub(crate) fn architecture(name: &str) -> Option<&'static str> {
    let (family, size) = name.split_once('.')?;
    let has = |list: &str, word| list.split(' ').any(|item| item == word);
    FAMILIES.iter().find(|(_, families, sizes)| has(families, family) && has(sizes, size)).map(|row| row.0)
}
