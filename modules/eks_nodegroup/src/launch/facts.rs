//! What EC2 knows of a group's own template, and of the security groups and AMIs that its settings name.

use std::collections::BTreeMap;

use converge_common::aws::{Aws, Xml};
use converge_common::{Error, Fact, Kind, Result, Retry};
use converge_eks::uses::{Use, Via};
use converge_eks::{Eks, ec2};
use futures_util::future::{try_join, try_join_all};

use super::templates::{self, Described, LATEST, Version};

#[derive(Clone, Default)]
pub struct Facts {
    pub(super) own: Fact<Own>,
    pub(super) groups_by_name: Fact<Vec<Group>>,
    pub(super) groups_by_id: Fact<Vec<Group>>,
    pub(super) images: Fact<Vec<Image>>,
    pub(super) users: Fact<Vec<Use>>,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    /// The group's template with these versions, and in the same round trip the security groups of these names.
    Template {
        versions: Vec<String>,
        group_names: Vec<String>,
    },
    GroupsById(Vec<String>),
    Images(Vec<String>),
    /// The node groups that use the template with this id.
    Users(String),
}

impl Need {
    pub fn template_alone() -> Self {
        Self::Template { versions: Vec::new(), group_names: Vec::new() }
    }
}

/// Whatever has the name of a group's template.
#[derive(Clone, Default)]
pub struct Own {
    pub template: Option<Described>,
    /// It has our tag for this group.
    pub is_ours: bool,
    /// Each version that was asked for.
    pub versions: BTreeMap<String, Option<Version>>,
}

#[derive(Clone)]
pub struct Group {
    pub id: String,
    pub name: String,
    pub vpc: String,
    pub tag_keys: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Image {
    pub id: String,
    pub name: String,
    pub is_available: bool,
    pub architecture: String,
    pub is_windows: bool,
    /// In ISO 8601, so it sorts as text.
    pub created: String,
    /// The size in GiB of each device's snapshot.
    pub disks: BTreeMap<String, i64>,
}

impl Own {
    pub async fn read(aws: &Aws, cluster: &str, group: &str, versions: &[String]) -> Result<Self> {
        let name = templates::name(cluster, group);
        let each = versions.iter().map(|version| templates::find_version(aws, &name, version));
        let (template, found) = try_join(Box::pin(templates::find(aws, &name)), try_join_all(each)).await?;
        let own = Self {
            is_ours: template.as_ref().is_some_and(|it| it.owner == Some(templates::owner(cluster, group))),
            versions: versions.iter().cloned().zip(found).collect(),
            template,
        };
        let id = own.template.as_ref().map(|it| &it.id);
        let latest = own.versions.get(LATEST).map(|it| it.as_ref().map(|it| it.number));
        if own.versions.values().flatten().any(|it| Some(&it.template_id) != id)
            || latest.is_some_and(|latest| latest < own.template.as_ref().map(|it| it.latest))
        {
            let cause = format!("EC2's answers about launch template {name} disagree");
            return Err(Error::new(Kind::Aws, cause).with_retry(Retry::Lag));
        }
        Ok(own)
    }

    pub fn ours(&self) -> Option<&Described> {
        self.template.as_ref().filter(|_| self.is_ours)
    }

    /// The version of this number, if it was read under any name.
    pub fn version(&self, number: &str) -> Option<&Version> {
        self.versions.values().flatten().find(|it| it.number.to_string() == number)
    }
}

impl Facts {
    pub async fn read(&mut self, eks: &Eks, cluster: &str, group: &str, need: &Need) -> Result<()> {
        let aws = &eks.aws;
        match need {
            Need::Template { versions, group_names } => {
                let own =
                    async { Fact::from_optional_lookup(Own::read(aws, cluster, group, versions).await) };
                let named = async { Fact::from_lookup(groups(aws, "group-name", group_names).await) };
                (self.own, self.groups_by_name) = try_join(own, named).await?;
            }
            Need::GroupsById(ids) => {
                self.groups_by_id = Fact::from_lookup(groups(aws, "group-id", ids).await)?
            }
            Need::Images(ids) => self.images = Fact::from_lookup(images(aws, ids).await)?,
            Need::Users(id) => {
                self.users = Fact::from_lookup(Box::pin(eks.uses_of(id, &[Via::LaunchTemplate])).await)?;
            }
        }
        Ok(())
    }
}

fn text(item: &Xml, member: &str) -> String {
    item.text(member).unwrap_or_default().to_owned()
}

async fn groups(aws: &Aws, filter: &str, values: &[String]) -> Result<Vec<Group>> {
    if values.is_empty() {
        return Ok(Vec::new());
    }
    let read = |item: &Xml| Group {
        id: text(item, "groupId"),
        name: text(item, "groupName"),
        vpc: text(item, "vpcId"),
        tag_keys: item.items("tagSet").map(|tag| text(tag, "key")).collect(),
    };
    let literal = |value: &String| value.replace('\\', "\\\\").replace('*', "\\*").replace('?', "\\?");
    let query = ec2::call("DescribeSecurityGroups").filter(filter, values.iter().map(literal));
    aws.list(&query, |page| Ok(page.items("securityGroupInfo").map(read).collect())).await
}

async fn images(aws: &Aws, ids: &[String]) -> Result<Vec<Image>> {
    let disk = |it: &Xml| (text(it, "deviceName"), text(it, "ebs/volumeSize").parse().unwrap_or_default());
    let read = |item: &Xml| Image {
        id: text(item, "imageId"),
        name: text(item, "name"),
        is_available: item.text("imageState") == Some("available"),
        architecture: text(item, "architecture"),
        is_windows: text(item, "platform").eq_ignore_ascii_case("windows"),
        created: text(item, "creationDate"),
        disks: item.items("blockDeviceMapping").map(disk).collect(),
    };
    let query = ec2::call("DescribeImages").filter("image-id", ids).param("IncludeDeprecated", true);
    aws.list(&query, |page| Ok(page.items("imagesSet").map(read).collect())).await
}
