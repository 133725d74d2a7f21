//! The tags, names and paths by which a later run knows what the platform made. They are stored in
//! users' accounts, so none of them can ever change.

use converge_common::aws::partition;
use converge_common::tags::Tags;
use converge_eks::names::account;

/// On all that the platform made. Its value is `REGION/CLUSTER`.
pub const PLATFORM_TAG: &str = "converge:platform";
/// On a cluster that the platform made: who created it, as [`identity`] spells that.
pub const CREATOR_TAG: &str = "converge:creator";
/// On a cluster for as long as its upgrade is unfinished: the version that it had before.
pub const UPGRADE_TAG: &str = "converge:upgrading-from";

/// Where a platform is.
#[derive(Clone, Debug)]
pub struct Site {
    pub region: String,
    pub account: String,
    pub cluster: String,
}

impl Site {
    /// The value of [`PLATFORM_TAG`].
    pub fn mark(&self) -> String {
        format!("{}/{}", self.region, self.cluster)
    }

    pub fn has_marked(&self, tags: &Tags) -> bool {
        tags.get(PLATFORM_TAG) == Some(&self.mark())
    }

    /// IAM's names are global, ignore letter case and have at most 64 characters. So the readable part
    /// is cut short, and a hash of the role's path and of what it is `for` keeps the name apart.
    pub fn role_name(&self, path: &str, is_for: &str) -> String {
        let digest = ring::digest::digest(&ring::digest::SHA256, format!("{path}{is_for}").as_bytes());
        format!(
            "{:.20}-{:.32}-{}",
            self.cluster,
            is_for.replace('/', "-"),
            hex::encode(&digest.as_ref()[..5])
        )
    }

    pub fn role_arn(&self, path: &str, name: &str) -> String {
        format!("arn:{}:iam::{}:role{path}{name}", partition(&self.region), self.account)
    }
}

/// What the paths of a platform's roles start with.
pub fn role_folder(region: &str, cluster: &str) -> String {
    format!("/converge/{region}/{cluster}/")
}

/// A user or a role as `ACCOUNT/user/NAME` or `ACCOUNT/role/NAME`, which is the same for all of a role's
/// sessions, and has only characters that a tag may have.
pub fn identity(arn: &str) -> String {
    let steps: Vec<&str> = arn.splitn(6, ':').nth(5).unwrap_or_default().split('/').collect();
    let who = match steps[..] {
        ["assumed-role", role, ..] => format!("role/{role}"),
        [kind, .., name] => format!("{kind}/{name}"),
        _ => steps.concat(),
    };
    format!("{}/{who}", account(arn).unwrap_or_default()).to_lowercase().replace(',', ":")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_identity_is_the_same_for_a_role_and_its_sessions() {
        for (arn, expected) in [
            ("arn:aws:iam::111122223333:role/sso/eu/Admin", "111122223333/role/admin"),
            ("arn:aws:sts::111122223333:assumed-role/Admin/ann", "111122223333/role/admin"),
            ("arn:aws:iam::111122223333:user/ops/a,b", "111122223333/user/a:b"),
            ("arn:aws:iam::111122223333:root", "111122223333/root"),
        ] {
            assert_eq!(identity(arn), expected);
        }
    }
}
