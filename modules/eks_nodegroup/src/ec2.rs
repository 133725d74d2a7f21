//! What EC2 knows of a node group's launch template, and of all else that its arguments name.

use converge_common::aws::Aws;
use converge_common::text::list;
use converge_common::{Error, Kind, Result};
use converge_eks::{Cluster, ec2, or_unknown};

use crate::params::Template;
use crate::want::Want;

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

/// Looks for a typo that EKS would find only once the old group is gone. A lookup that IAM denies
/// finds none.
pub async fn missing_for_successor(aws: &Aws, want: &Want, cluster: Option<&Cluster>) -> Option<Error> {
    let access = want.remote_access.clone().unwrap_or_default();
    let (subnets, types, key, groups) = tokio::join!(
        missing_subnets(aws, want, cluster),
        INSTANCE_TYPES.missing(aws, "instance_types", want.instance_types.as_deref()),
        KEY_PAIRS.missing(
            aws,
            "remote_access.ec2_ssh_key",
            access.ec2_ssh_key.as_ref().map(std::slice::from_ref)
        ),
        GROUPS.missing(aws, "remote_access.source_sg", access.source_sg.as_deref()),
    );
    Some(Error::new(Kind::NotFound, subnets.or(types).or(key).or(groups)?))
}

async fn missing_subnets(aws: &Aws, want: &Want, cluster: Option<&Cluster>) -> Option<String> {
    let (wanted, vpc) = (want.subnets.as_ref()?, cluster?.resources_vpc_config.vpc_id.as_ref()?);
    let found = or_unknown(ec2::subnets(aws, wanted).await)?;
    let usable = |id: &String| found.iter().any(|subnet| subnet.id == *id && subnet.vpc == *vpc);
    let missing: Vec<_> = wanted.iter().filter(|id| !usable(id)).collect();
    (!missing.is_empty()).then(|| format!("the cluster's VPC {vpc} has no {}", list(missing)))
}

/// A Describe call that takes names, and fails on one that does not exist.
struct Register {
    action: &'static str,
    parameter: &'static str,
    /// How the code of that failure starts.
    code: &'static str,
}

const INSTANCE_TYPES: Register =
    Register { action: "DescribeInstanceTypes", parameter: "InstanceType", code: "InvalidInstanceType" };
const KEY_PAIRS: Register =
    Register { action: "DescribeKeyPairs", parameter: "KeyName", code: "InvalidKeyPair" };
const GROUPS: Register =
    Register { action: "DescribeSecurityGroups", parameter: "GroupId", code: "InvalidGroup" };

impl Register {
    async fn missing(&self, aws: &Aws, argument: &str, names: Option<&[String]>) -> Option<String> {
        let query: Vec<_> =
            (1..).zip(names?).map(|(at, name)| (format!("{}.{at}", self.parameter), name.clone())).collect();
        let error = ec2::describe(aws, self.action, &query, "", []).await.err()?;
        let reason = error.message.as_deref().unwrap_or_default();
        let unknown = error.code.as_ref().is_some_and(|code| code.starts_with(self.code));
        unknown.then(|| format!("EC2 does not know `{argument}`: {reason}"))
    }
}
