//! The security groups that `launch_settings` names: their ids, and whether nodes can have them.

use converge_common::text::quote;
use converge_common::{Error, Kind};
use converge_eks::child::Need::Own;

use super::facts::Need;
use super::settings::LaunchSettings;
use crate::facts::Need::Launch as OfLaunch;
use crate::group::{Cx, Plan, Planned};

fn vpc<'a>(cx: &Cx<'a>) -> Planned<Option<&'a String>> {
    Ok(cx.cluster()?.and_then(|cluster| cluster.resources_vpc_config.vpc_id.as_ref()))
}

fn no_such_group(group: &str, vpc: &str) -> Error {
    Error::new(Kind::NotFound, format!("the cluster's VPC {vpc} has no security group {}", quote(group)))
}

/// Puts ids in the place of names. The groups of those names were read with the template.
pub fn resolve_names(cx: &Cx<'_>, settings: &mut LaunchSettings, plan: &mut Plan) -> Planned<()> {
    let Some(vpc) = vpc(cx)? else { return Ok(()) };
    let groups = settings.security_groups.get_or_insert_default();
    for name in groups.iter_mut().filter(|it| !it.starts_with("sg-")) {
        let need = Need::Template { versions: Vec::new(), group_names: vec![name.clone()] };
        let found = cx.have.facts.launch.groups_by_name.require(Own(OfLaunch(need)))?;
        match found.iter().find(|group| group.name == *name && group.vpc == *vpc) {
            Some(group) => name.clone_from(&group.id),
            None => drop(plan.missing.get_or_insert(no_such_group(name, vpc))),
        }
    }
    groups.sort();
    groups.dedup();
    Ok(())
}

pub fn check(cx: &Cx<'_>, new: &LaunchSettings, plan: &mut Plan) -> Planned<()> {
    let ids: Vec<String> =
        new.security_groups.iter().flatten().filter(|it| it.starts_with("sg-")).cloned().collect();
    let Some(vpc) = vpc(cx)?.filter(|_| !ids.is_empty()) else { return Ok(()) };
    let (fact, need) = (&cx.have.facts.launch.groups_by_id, OfLaunch(Need::GroupsById(ids.clone())));
    let check = ("ec2", "`launch_settings.security_groups`");
    let Some(found) = cx.fact_for_check(fact, need, check, plan)? else { return Ok(()) };
    let cluster_tag = format!("kubernetes.io/cluster/{}", cx.spec.cluster);
    for id in &ids {
        match found.iter().find(|group| group.id == *id) {
            None => drop(plan.missing.get_or_insert(no_such_group(id, vpc))),
            // An earlier task may still make a group, but cannot move one to another VPC.
            Some(group) if group.vpc != *vpc => return Err(no_such_group(id, vpc).into()),
            Some(group) if group.tag_keys.contains(&cluster_tag) => plan.warn(format!(
                "{id} has the tag {cluster_tag}, like the cluster's own group, and load balancers cannot reach \
                 nodes that have two such groups"
            )),
            Some(_) => {}
        }
    }
    Ok(())
}
