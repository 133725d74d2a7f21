//! What EC2 knows of a node group's launch template, and of all else that its settings name,
//! what SSM knows of its AMI, and which Kubernetes versions EKS offers.

use std::collections::BTreeMap;

use converge_common::aws::Aws;
use converge_common::{Error, Fact, Kind, Result};
use converge_eks::child::ChildSpec;
use converge_eks::ec2::{self, Subnet};
use converge_eks::{Eks, versions};

use crate::group::Nodegroup;
use crate::settings::Template;
use crate::{launch, releases};

/// An answer of EC2's. `Err` says that what was asked for does not exist.
pub type Lookup<T> = Fact<Result<T>>;

#[derive(Clone, Default)]
pub struct Facts {
    templates: Vec<(Template, Lookup<TemplateVersion>)>,
    pub subnets: Fact<Vec<Subnet>>,
    /// Each instance type with its architecture.
    pub instance_types: Lookup<Vec<[String; 2]>>,
    pub key_pair: Lookup<()>,
    pub security_groups: Lookup<()>,
    pub newest_release: Fact<String>,
    pub versions: Fact<BTreeMap<String, bool>>,
    pub launch: launch::Facts,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    Template(Template),
    Subnets(Vec<String>),
    InstanceTypes(Vec<String>),
    KeyPair(String),
    SecurityGroups(Vec<String>),
    /// By the name of its SSM parameter.
    NewestRelease(String),
    Versions,
    Launch(launch::Need),
}

#[derive(Clone, Debug)]
pub struct TemplateVersion {
    pub number: String,
    pub sets_image: bool,
    pub sets_instance_type: bool,
    /// Something that it sets and that EKS allows in no node group's template.
    pub forbidden: Option<&'static str>,
}

impl Facts {
    pub fn template(&self, template: &Template) -> &Lookup<TemplateVersion> {
        static NOT_READ: Lookup<TemplateVersion> = Fact::NotRead;
        self.templates.iter().find(|(asked, _)| asked == template).map_or(&NOT_READ, |(_, answer)| answer)
    }

    pub async fn read(&mut self, eks: &Eks, spec: &ChildSpec<Nodegroup>, need: &Need) -> Result<()> {
        let aws = &eks.aws;
        match need {
            Need::Launch(need) => Box::pin(self.launch.read(eks, &spec.cluster, &spec.name, need)).await?,
            Need::Template(template) => {
                let answer = lookup(template_version(aws, template).await, "InvalidLaunchTemplate")?;
                self.templates.push((template.clone(), answer));
            }
            Need::Subnets(ids) => self.subnets = Fact::from_lookup(ec2::subnets(aws, ids).await)?,
            Need::InstanceTypes(names) => {
                let members = ["instanceType", "processorInfo/supportedArchitectures/item"];
                let query = ec2::call("DescribeInstanceTypes").list("InstanceType", names);
                let rows = ec2::describe(aws, &query, "instanceTypeSet", members).await;
                self.instance_types = lookup(rows, "InvalidInstanceType")?;
            }
            Need::KeyPair(name) => {
                let query = ec2::call("DescribeKeyPairs").list("KeyName", [name]);
                let rows = ec2::describe(aws, &query, "keySet", []).await;
                self.key_pair = lookup(rows.map(drop), "InvalidKeyPair")?;
            }
            Need::SecurityGroups(ids) => {
                let query = ec2::call("DescribeSecurityGroups").list("GroupId", ids);
                let rows = ec2::describe(aws, &query, "securityGroupInfo", []).await;
                self.security_groups = lookup(rows.map(drop), "InvalidGroup")?;
            }
            Need::NewestRelease(name) => self.newest_release = Fact::Known(releases::read(aws, name).await?),
            Need::Versions => {
                self.versions = Fact::from_optional_lookup(Box::pin(versions::offered(eks)).await)?
            }
        }
        Ok(())
    }
}

/// These calls fail on a name that does not exist, with a code that starts with `not_found`.
fn lookup<T>(answer: Result<T>, not_found: &str) -> Result<Lookup<T>> {
    match answer {
        Err(error)
            if error.kind == Kind::NotFound
                || error.code.as_ref().is_some_and(|code| code.starts_with(not_found)) =>
        {
            Ok(Fact::Known(Err(error.with_kind(Kind::NotFound))))
        }
        answer => Fact::from_lookup(answer.map(Ok)),
    }
}

async fn template_version(aws: &Aws, template: &Template) -> Result<TemplateVersion> {
    let version = template.version.as_deref().unwrap_or("$Default");
    let query = ec2::call("DescribeLaunchTemplateVersions").list("LaunchTemplateVersion", [version]);
    let query = match &template.id {
        Some(id) => query.param("LaunchTemplateId", id),
        None => query.optional("LaunchTemplateName", template.name.as_ref()),
    };
    let members = [
        "versionNumber",
        "launchTemplateData/imageId",
        "launchTemplateData/instanceType",
        "launchTemplateData/iamInstanceProfile/arn",
        "launchTemplateData/iamInstanceProfile/name",
        "launchTemplateData/networkInterfaceSet/item/subnetId",
        "launchTemplateData/instanceMarketOptions/marketType",
        "launchTemplateData/hibernationOptions/configured",
    ];
    let rows = ec2::describe(aws, &query, "launchTemplateVersionSet", members).await?;
    let Some([number, image, instance_type, profile_arn, profile, subnet, market, hibernates]) =
        rows.into_iter().next()
    else {
        return Err(Error::new(Kind::NotFound, format!("its launch template has no version {version}")));
    };
    let forbidden = [
        ("an instance profile", !profile_arn.is_empty() || !profile.is_empty()),
        ("a subnet", !subnet.is_empty()),
        ("Spot options", market == "spot"),
        ("hibernation", hibernates == "true"),
    ];
    Ok(TemplateVersion {
        number,
        sets_image: !image.is_empty(),
        sets_instance_type: !instance_type.is_empty(),
        forbidden: forbidden.into_iter().find(|(_, is_set)| *is_set).map(|(what, _)| what),
    })
}
