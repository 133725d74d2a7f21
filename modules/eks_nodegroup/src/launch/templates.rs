//! Our templates in EC2: their names, their tag, and how they are read.

use converge_common::aws::{Aws, Xml};
use converge_common::{Error, Kind, Result};
use converge_eks::ec2;
use serde_json::Value;

use super::members;

/// Marks a template as ours, in users' accounts, so it can never change. Its value is `CLUSTER/GROUP`. A
/// template belongs to one account and region, where a cluster's name is unique.
pub const OWNER_TAG: &str = "converge:launch-template-for";
/// Starts the description of each version, and the AMI type follows. EKS shows only `CUSTOM` for a user's own AMI.
pub const DESCRIPTION: &str = "converge:ami-type=";
pub const LATEST: &str = "$Latest";
const PREFIX: &str = "converge/";
const LONGEST_NAME: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub struct Described {
    pub id: String,
    pub name: String,
    /// The value of [`OWNER_TAG`].
    pub owner: Option<String>,
    pub latest: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub template_id: String,
    pub number: u64,
    /// `None` for a version that someone else has made.
    pub ami_type: Option<String>,
    pub data: Value,
    /// The members of its data that this release does not know.
    pub unknown: Vec<String>,
}

pub fn owner(cluster: &str, group: &str) -> String {
    format!("{cluster}/{group}")
}

/// A later run finds the template by this name, so the rule can never change. A name that is too long is cut,
/// and a hash keeps it apart from others that start alike.
pub fn name(cluster: &str, group: &str) -> String {
    let name = format!("{PREFIX}{}", owner(cluster, group));
    if name.len() <= LONGEST_NAME {
        return name;
    }
    format!("{name:.111}.{:.16}", digest(&name))
}

/// SHA-256, in hex.
pub fn digest(text: &str) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, text.as_bytes()))
}

/// The template of this name, whoever made it.
pub async fn find(aws: &Aws, name: &str) -> Result<Option<Described>> {
    Ok(list(aws, "launch-template-name", name).await?.into_iter().find(|found| found.name == name))
}

/// Our templates for the groups of a cluster.
pub async fn of_cluster(aws: &Aws, cluster: &str) -> Result<Vec<Described>> {
    let mut all = list(aws, &format!("tag:{OWNER_TAG}"), &owner(cluster, "*")).await?;
    // A person's copy of a template can have its tags.
    all.retain(|found| {
        let group = found.owner.as_ref().and_then(|it| it.strip_prefix(&owner(cluster, "")));
        group.is_some_and(|group| found.name == name(cluster, group))
    });
    all.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(all)
}

async fn list(aws: &Aws, filter: &str, value: &str) -> Result<Vec<Described>> {
    let read = |item: &Xml| {
        let tag = item.items("tagSet").find(|tag| tag.text("key") == Some(OWNER_TAG));
        Ok(Described {
            id: item.required("launchTemplateId")?.to_owned(),
            name: item.required("launchTemplateName")?.to_owned(),
            owner: tag.and_then(|tag| tag.text("value")).map(str::to_owned),
            latest: number(item, "latestVersionNumber")?,
        })
    };
    let query = ec2::call("DescribeLaunchTemplates").filter(filter, [value]).param("MaxResults", 200);
    aws.list(&query, |page| page.items("launchTemplates").map(read).collect()).await
}

/// One version, by its number or as [`LATEST`].
pub async fn find_version(aws: &Aws, name: &str, version: &str) -> Result<Option<Version>> {
    let read = |item: &Xml| {
        let mut unknown = Vec::new();
        let none = Xml::default();
        let data = members::from_reply(item.get("launchTemplateData").unwrap_or(&none), "", &mut unknown);
        let description = item.text("versionDescription").unwrap_or_default();
        Ok(Version {
            template_id: item.required("launchTemplateId")?.to_owned(),
            number: number(item, "versionNumber")?,
            ami_type: description.strip_prefix(DESCRIPTION).map(str::to_owned),
            data: members::normalized(&data).map_err(|error| {
                error.within("its launch template could not be read").with_kind(Kind::Aws)
            })?,
            unknown,
        })
    };
    let query = ec2::call("DescribeLaunchTemplateVersions")
        .param("LaunchTemplateName", name)
        .list("LaunchTemplateVersion", [version]);
    match aws.list(&query, |page| page.items("launchTemplateVersionSet").map(read).collect()).await {
        Err(error) if is_missing(&error) => Ok(None),
        found => Ok(found?.into_iter().next()),
    }
}

pub fn is_missing(error: &Error) -> bool {
    error
        .code
        .as_ref()
        .is_some_and(|code| code.starts_with("InvalidLaunchTemplate") && code.contains("NotFound"))
}

fn number(item: &Xml, member: &str) -> Result<u64> {
    item.required(member)?.parse().map_err(|_| Error::new(Kind::Aws, format!("AWS's {member} is no number")))
}
