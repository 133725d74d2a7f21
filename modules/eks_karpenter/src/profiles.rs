//! The instance profiles that the controller makes. Only it removes them, and one that is left blocks the
//! delete of the role in it.

use std::convert::Infallible;

use converge_common::aws::Xml;
use converge_common::tags::Tags;
use converge_common::{Action, Effect, Outcome, Request, Result};
use converge_eks::{Eks, FAN_OUT};
use converge_iam::{Iam, call, tags};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::names::Site;
use crate::simple::{Plan, Simple, request};

pub const PART: &str = "instance_profiles";

pub struct Profiles<'a> {
    pub site: &'a Site,
    /// Only the profiles with this role go, and empty ones, which a killed run can leave. `None` is all.
    pub holding: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    pub role: Option<String>,
    pub tags: Tags,
}

impl Profiles<'_> {
    /// IAM is global, so the region tells the cluster from one of the same name elsewhere.
    fn is_of_cluster(&self, Profile { tags, .. }: &Profile) -> bool {
        tags.get(&format!("kubernetes.io/cluster/{}", self.site.cluster)).is_some_and(|it| it == "owned")
            && tags.get("topology.kubernetes.io/region") == Some(&self.site.region)
            && tags.contains_key("karpenter.k8s.aws/ec2nodeclass")
    }
}

impl Simple for Profiles<'_> {
    type Observed = Vec<Profile>;
    /// The role to take out, for RemoveRoleFromInstanceProfile.
    type Body = Option<String>;

    fn path(&self) -> String {
        PART.to_owned()
    }

    /// A listing has no tags, so each profile that is named as Karpenter names this cluster's is read.
    async fn observe(&self, eks: &Eks) -> Result<Vec<Profile>> {
        let (iam, start) = (Iam(&eks.aws), format!("{}_", self.site.cluster));
        let list = call("ListInstanceProfiles").param("MaxItems", 200);
        let mut names = iam.list(&list, "InstanceProfiles", "InstanceProfileName").await?.unwrap_or_default();
        names.retain(|name| name.starts_with(&start));
        let lookups = stream::iter(names).map(async |name| {
            let found = iam.find(&call("GetInstanceProfile").param("InstanceProfileName", &name)).await?;
            let read = |profile: &Xml| {
                let role = profile.items("Roles").find_map(|role| role.text("RoleName")).map(str::to_owned);
                tags::read(profile).map(|tags| Profile { name, role, tags })
            };
            found.as_ref().and_then(|reply| reply.get("InstanceProfile")).map(read).transpose()
        });
        let found: Vec<Option<Profile>> = lookups.buffered(FAN_OUT).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    fn plan(&self, have: &Vec<Profile>) -> Result<Plan<Self::Body>> {
        let (mut plan, mut going) = (Plan::default(), Vec::new());
        for Profile { name, role, .. } in have.iter().filter(|profile| self.is_of_cluster(profile)) {
            if let Some(role) = role {
                if self.holding.as_ref().is_some_and(|ours| ours != role) {
                    continue;
                }
                let summary = format!("take role {role} out of Karpenter's instance profile {name}");
                let action = Action::new(Effect::Delete, "RemoveRoleFromInstanceProfile", summary);
                plan.write(request(action, name, Some(role.clone())));
            }
            let summary = format!("delete Karpenter's instance profile {name}");
            plan.write(request(Action::new(Effect::Delete, "DeleteInstanceProfile", summary), name, None));
            going.push(name);
        }
        plan.diff.add(PART, (!going.is_empty()).then_some(going), ());
        Ok(plan)
    }

    async fn apply(&self, eks: &Eks, write: &Request<Self::Body>) -> Result<Outcome<Infallible>> {
        let query = call(write.action.operation).param("InstanceProfileName", &write.target);
        Iam(&eks.aws).write(&query.optional("RoleName", write.body.as_ref())).await?;
        Ok(Outcome::Done)
    }
}
