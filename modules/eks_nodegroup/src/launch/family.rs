//! What differs between the families of EKS's AMIs.

use converge_common::text::quote;
use converge_common::{Error, Result};

/// What EKS chooses for a group that names no AMI type.
pub const DEFAULT_AMI_TYPE: &str = "AL2023_x86_64_STANDARD";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Al2,
    Al2023,
    Bottlerocket,
    Windows,
}

impl Family {
    pub fn of(ami_type: &str) -> Result<Self> {
        match ami_type.to_uppercase().split('_').next() {
            Some("AL2") => Ok(Self::Al2),
            Some("AL2023") => Ok(Self::Al2023),
            Some("BOTTLEROCKET") => Ok(Self::Bottlerocket),
            Some("WINDOWS") => Ok(Self::Windows),
            _ => Err(Error::refused(format!(
                "`launch_settings` needs an `ami_type` of AL2023, Bottlerocket or Windows, not {}; with `ami_id`, \
                 give the type that the AMI was built from",
                quote(ami_type)
            ))),
        }
    }

    /// The AMI's disks.
    pub fn devices(self) -> &'static [&'static str] {
        match self {
            Self::Al2 | Self::Al2023 => &["/dev/xvda"],
            Self::Bottlerocket => &["/dev/xvda", "/dev/xvdb"],
            Self::Windows => &["/dev/sda1"],
        }
    }

    /// The disk that holds images and containers.
    pub fn containers_device(self) -> &'static str {
        self.devices().last().copied().unwrap_or_default()
    }

    /// The size in GiB that EKS gives that disk.
    pub fn default_size(self) -> i32 {
        if self == Self::Windows { 50 } else { 20 }
    }
}
