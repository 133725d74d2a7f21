//! The fixed account and network. Every region has the same network, in its own zones.

pub const ACCOUNT: &str = "123456789012";
pub const OTHER_ACCOUNT: &str = "210987654321";
pub const REGION: &str = "us-east-1";

/// The key that the simulator hands out, and whose signatures it checks. It is [`USER_ARN`]'s, as is any key that
/// a test has not registered; those may sign with any secret.
pub const ACCESS_KEY: &str = "AKIASIMULATOR0000000";
pub const SECRET_KEY: &str = "simulator-secret-key-not-a-real-one";
pub const USER_ARN: &str = "arn:aws:iam::123456789012:user/simulator";

/// Any role is valid; these are the ones that the seeding shortcuts use.
pub const CLUSTER_ROLE: &str = "arn:aws:iam::123456789012:role/eks-cluster";
pub const POD_ROLE: &str = "arn:aws:iam::123456789012:role/eks-pods";
pub const NODE_ROLE: &str = "arn:aws:iam::123456789012:role/eks-nodes";
pub const KMS_KEY: &str = "arn:aws:kms:us-east-1:123456789012:key/11111111-2222-3333-4444-555555555555";

/// The Kubernetes version of a cluster that names none. 1.29 to 1.35 exist.
pub const DEFAULT_VERSION: &str = "1.34";

pub const VPC: &str = "vpc-0a000000000000001";
pub const SUBNET_A1: &str = "subnet-0a0000000000000a1";
pub const SUBNET_A2: &str = "subnet-0a0000000000000a2";
pub const SUBNET_B1: &str = "subnet-0a0000000000000b1";
pub const SUBNET_B2: &str = "subnet-0a0000000000000b2";
pub const SUBNET_C1: &str = "subnet-0a0000000000000c1";
pub const SUBNET_C2: &str = "subnet-0a0000000000000c2";
/// In zone a, with a route to the internet, so Fargate refuses it.
pub const SUBNET_PUBLIC: &str = "subnet-0a0000000000000f1";
/// In zone e, where EKS places no control plane.
pub const SUBNET_UNSUPPORTED: &str = "subnet-0a0000000000000e1";
/// The subnets of a seeded cluster.
pub const SUBNETS: [&str; 2] = [SUBNET_A1, SUBNET_B1];

pub const SG_DEFAULT: &str = "sg-0a000000000000000";
/// Named `control-plane`, like [`OTHER_SG_CONTROL_PLANE`].
pub const SG_CONTROL_PLANE: &str = "sg-0a000000000000001";
/// Named `nodes`, like [`OTHER_SG_NODES`].
pub const SG_NODES: &str = "sg-0a000000000000002";
/// Named `admin`; the other VPC has no such group.
pub const SG_ADMIN: &str = "sg-0a000000000000003";

pub const OTHER_VPC: &str = "vpc-0b000000000000002";
pub const OTHER_SUBNET_A: &str = "subnet-0b0000000000000a1";
pub const OTHER_SUBNET_B: &str = "subnet-0b0000000000000b1";
pub const OTHER_SG_DEFAULT: &str = "sg-0b000000000000000";
pub const OTHER_SG_CONTROL_PLANE: &str = "sg-0b000000000000001";
pub const OTHER_SG_NODES: &str = "sg-0b000000000000002";

/// Named `workers`: versions 1 (the default) to 3.
pub const TEMPLATE_WORKERS: &str = "lt-0a000000000000001";
/// Named `custom-ami`: versions 1 (the default) and 2, both with an AMI of their own.
pub const TEMPLATE_CUSTOM_AMI: &str = "lt-0a000000000000002";

/// The account's own AMIs, all for x86.
pub const AMI_AL2023: &str = "ami-0a000000000000001";
pub const AMI_AL2023_NEWER: &str = "ami-0a000000000000002";
pub const AMI_BOTTLEROCKET: &str = "ami-0a000000000000003";
pub const AMI_WINDOWS: &str = "ami-0a000000000000004";

/// The EC2 key pairs that exist from the start.
pub const KEY_PAIRS: [&str; 3] = ["admin", "dev", "ops"];

pub(crate) struct Subnet {
    pub id: &'static str,
    pub vpc: &'static str,
    pub zone: char,
    pub cidr: &'static str,
}

pub(crate) const ALL_SUBNETS: [Subnet; 10] = [
    Subnet { id: SUBNET_A1, vpc: VPC, zone: 'a', cidr: "10.0.1.0/24" },
    Subnet { id: SUBNET_A2, vpc: VPC, zone: 'a', cidr: "10.0.2.0/24" },
    Subnet { id: SUBNET_B1, vpc: VPC, zone: 'b', cidr: "10.0.3.0/24" },
    Subnet { id: SUBNET_B2, vpc: VPC, zone: 'b', cidr: "10.0.4.0/24" },
    Subnet { id: SUBNET_C1, vpc: VPC, zone: 'c', cidr: "10.0.5.0/24" },
    Subnet { id: SUBNET_C2, vpc: VPC, zone: 'c', cidr: "10.0.6.0/24" },
    Subnet { id: SUBNET_PUBLIC, vpc: VPC, zone: 'a', cidr: "10.0.7.0/24" },
    Subnet { id: SUBNET_UNSUPPORTED, vpc: VPC, zone: 'e', cidr: "10.0.8.0/24" },
    Subnet { id: OTHER_SUBNET_A, vpc: OTHER_VPC, zone: 'a', cidr: "10.1.1.0/24" },
    Subnet { id: OTHER_SUBNET_B, vpc: OTHER_VPC, zone: 'b', cidr: "10.1.2.0/24" },
];

pub(crate) struct Group {
    pub id: &'static str,
    pub vpc: &'static str,
    pub name: &'static str,
}

// The other VPC's groups come first, so that a lookup by name alone finds the wrong one.
pub(crate) const ALL_GROUPS: [Group; 7] = [
    Group { id: OTHER_SG_DEFAULT, vpc: OTHER_VPC, name: "default" },
    Group { id: OTHER_SG_CONTROL_PLANE, vpc: OTHER_VPC, name: "control-plane" },
    Group { id: OTHER_SG_NODES, vpc: OTHER_VPC, name: "nodes" },
    Group { id: SG_DEFAULT, vpc: VPC, name: "default" },
    Group { id: SG_CONTROL_PLANE, vpc: VPC, name: "control-plane" },
    Group { id: SG_NODES, vpc: VPC, name: "nodes" },
    Group { id: SG_ADMIN, vpc: VPC, name: "admin" },
];

pub(crate) struct Template {
    pub id: &'static str,
    pub name: &'static str,
    pub latest: u32,
    pub image: Option<&'static str>,
}

pub(crate) const ALL_TEMPLATES: [Template; 2] = [
    Template { id: TEMPLATE_WORKERS, name: "workers", latest: 3, image: None },
    Template { id: TEMPLATE_CUSTOM_AMI, name: "custom-ami", latest: 2, image: Some(AMI_AL2023) },
];

pub(crate) struct Image {
    pub id: &'static str,
    pub name: &'static str,
    pub created: &'static str,
    /// Each device with the size of its snapshot in GiB, the root first.
    pub disks: &'static [(&'static str, u32)],
}

pub(crate) const ALL_IMAGES: [Image; 4] = [
    Image { id: AMI_AL2023, name: "nodes-2026-01", created: "2026-01-01", disks: &[("/dev/xvda", 20)] },
    Image { id: AMI_AL2023_NEWER, name: "nodes-2026-06", created: "2026-06-01", disks: &[("/dev/xvda", 20)] },
    Image {
        id: AMI_BOTTLEROCKET,
        name: "bottlerocket-aws-k8s-1.34-x86_64",
        created: "2026-01-01",
        disks: &[("/dev/xvda", 2), ("/dev/xvdb", 20)],
    },
    Image { id: AMI_WINDOWS, name: "windows-nodes", created: "2026-01-01", disks: &[("/dev/sda1", 50)] },
];

pub(crate) fn vpc_cidr(vpc: &str) -> &'static str {
    if vpc == VPC { "10.0.0.0/16" } else { "10.1.0.0/16" }
}

/// The regions that the account has enabled, as seen from `region`: that one, and a few more of its partition.
pub(crate) fn enabled_regions(region: &str) -> Vec<&str> {
    let others = [REGION, "eu-west-1", "us-west-2", "us-gov-east-1", "us-gov-west-1"];
    let others = others.into_iter().filter(|other| *other != region && partition(other) == partition(region));
    others.chain([region]).collect()
}

/// The partition that a region belongs to, as it stands in ARNs.
pub fn partition(region: &str) -> &'static str {
    const PREFIXES: [(&str, &str); 7] = [
        ("cn-", "aws-cn"),
        ("us-gov-", "aws-us-gov"),
        ("eusc-", "aws-eusc"),
        ("us-iso-", "aws-iso"),
        ("us-isob-", "aws-iso-b"),
        ("eu-isoe-", "aws-iso-e"),
        ("us-isof-", "aws-iso-f"),
    ];
    PREFIXES.iter().find(|(prefix, _)| region.starts_with(prefix)).map_or("aws", |(_, name)| name)
}
