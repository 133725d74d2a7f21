//! What EC2 knows of a node group's launch template, and of all else that its arguments name.

use converge_common::aws::Aws;
use converge_common::retry::unless_refused;
use converge_common::{Error, Kind, Result};
use converge_eks::{Cluster, ec2};

use crate::creation::Creation;
use crate::params::Template;

#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// The wanted version of the launch template, if it was looked up.
    pub template: Option<TemplateVersion>,
    /// Something that the arguments name and that does not exist.
    pub missing: Option<Error>,
}

#[derive(Clone, Debug)]
pub struct TemplateVersion {
    pub number: String,
    pub sets_image: bool,
    pub sets_instance_type: bool,
}

impl Findings {
    pub async fn of_template(aws: &Aws, template: &Template) -> Result<Self> {
        let version = template.version.as_deref().unwrap_or("$Default");
        let mut query = vec![("LaunchTemplateVersion.1".to_owned(), version.to_owned())];
        match (&template.id, &template.name) {
            (Some(id), _) => query.push(("LaunchTemplateId".to_owned(), id.clone())),
            (None, Some(name)) => query.push(("LaunchTemplateName".to_owned(), name.clone())),
            (None, None) => return Ok(Self::default()),
        }
        let members = ["versionNumber", "launchTemplateData/imageId", "launchTemplateData/instanceType"];
        let rows =
            ec2::describe(aws, "DescribeLaunchTemplateVersions", &query, "launchTemplateVersionSet", members);
        let missing = |error| Ok(Self { template: None, missing: Some(error) });
        match rows.await.map(|rows| rows.into_iter().next()) {
            Ok(Some([number, image, instance_type])) => {
                let (sets_image, sets_instance_type) = (!image.is_empty(), !instance_type.is_empty());
                Ok(Self {
                    template: Some(TemplateVersion { number, sets_image, sets_instance_type }),
                    missing: None,
                })
            }
            Ok(None) => {
                missing(Error::new(Kind::NotFound, format!("its launch template has no version {version}")))
            }
            Err(error)
                if error.code.as_ref().is_some_and(|code| code.starts_with("InvalidLaunchTemplate")) =>
            {
                missing(error.with_kind(Kind::NotFound))
            }
            Err(error) => Err(error),
        }
    }
}

/// Looks for what EKS would refuse only once the old group is gone, and returns whatever does not
/// exist. A lookup that IAM denies finds nothing.
pub async fn vet_successor(aws: &Aws, new: &Creation, cluster: Option<&Cluster>) -> Result<Option<Error>> {
    let access = new.remote_access.clone().unwrap_or_default();
    let key = access.ec2_ssh_key.as_slice();
    let (subnets, types, key, groups) = tokio::join!(
        check_subnets(aws, new, cluster),
        INSTANCE_TYPES.find(
            aws,
            new.instance_types.as_deref().unwrap_or_default(),
            ["instanceType", ARCHITECTURE]
        ),
        KEY_PAIRS.find(aws, key, []),
        GROUPS.find(aws, access.source_sg.as_deref().unwrap_or_default(), []),
    );
    if let (Some(ami_type), Ok(types)) = (&new.ami_type, &types) {
        let suits = |architecture: &str| architecture.starts_with("arm") == ami_type.contains("ARM");
        if let Some([name, architecture]) = types.iter().find(|[_, kind]| !kind.is_empty() && !suits(kind)) {
            return Err(Error::refused(format!(
                "it was not deleted; {name} is {architecture} and cannot run {ami_type}, so give both \
                 `instance_types` and `ami_type`"
            )));
        }
    }
    match subnets.and(types).and(key).and(groups) {
        Err(error) if error.kind == Kind::NotFound => Ok(Some(error)),
        other => other.map(|_| None),
    }
}

async fn check_subnets(aws: &Aws, new: &Creation, cluster: Option<&Cluster>) -> Result<()> {
    let Some(cluster) = cluster else { return Ok(()) };
    match ec2::lacking_subnets(aws, &Vec::from_iter(new.subnets.iter().cloned()), cluster).await? {
        Some(cause) => Err(Error::new(Kind::NotFound, cause)),
        None => Ok(()),
    }
}

/// A Describe call that takes names, and fails on one that does not exist.
struct Register {
    action: &'static str,
    parameter: &'static str,
    set: &'static str,
    /// How the code of that failure starts.
    code: &'static str,
}

const ARCHITECTURE: &str = "processorInfo/supportedArchitectures/item";
const INSTANCE_TYPES: Register = Register {
    action: "DescribeInstanceTypes",
    parameter: "InstanceType",
    set: "instanceTypeSet",
    code: "InvalidInstanceType",
};
const KEY_PAIRS: Register =
    Register { action: "DescribeKeyPairs", parameter: "KeyName", set: "keySet", code: "InvalidKeyPair" };
const GROUPS: Register = Register {
    action: "DescribeSecurityGroups",
    parameter: "GroupId",
    set: "securityGroupInfo",
    code: "InvalidGroup",
};

impl Register {
    /// These members of each. A name that does not exist is a [`Kind::NotFound`] error.
    async fn find<const N: usize>(
        &self,
        aws: &Aws,
        names: &[String],
        members: [&str; N],
    ) -> Result<Vec<[String; N]>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let query: Vec<_> =
            (1..).zip(names).map(|(at, name)| (format!("{}.{at}", self.parameter), name.clone())).collect();
        match ec2::describe(aws, self.action, &query, self.set, members).await {
            Err(error) if error.code.as_ref().is_some_and(|code| code.starts_with(self.code)) => {
                Err(error.with_kind(Kind::NotFound))
            }
            other => Ok(unless_refused(other)?.unwrap_or_default()),
        }
    }
}
