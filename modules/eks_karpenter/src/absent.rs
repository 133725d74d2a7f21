//! The parts that remove what the module made. They are found by our tag, whatever the other arguments say.

use std::collections::BTreeSet;

use converge_common::tags::Wanted;
use converge_common::{Graph, Kind, Part, Report, Result, Run, State};
use converge_eks::uses::Via;
use converge_eks::{Eks, FAN_OUT};
use futures_util::future::try_join;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::discovery::{self, Discovery};
use crate::names::Site;
use crate::params::{Identity, Params};
use crate::profiles::{self, Profiles};
use crate::queue::Queue;
use crate::rule::{EVENTS, Rule};
use crate::simple::Simple;
use crate::survey::{ServiceAccount, Survey};
use crate::{binding, instances, roles};

pub async fn converge(
    params: &Params,
    survey: &Survey,
    eks: &Eks,
    run: &Run<'_>,
    in_platform: bool,
) -> Result<Report> {
    let site = &survey.site;
    // A cluster takes its associations and entries with it.
    let (accounts, entries) = match &survey.cluster {
        Some(cluster) if survey.is_live() && cluster.authentication_mode() != "CONFIG_MAP" => {
            try_join(Box::pin(bound_accounts(eks, survey)), Box::pin(own_entries(eks, site))).await?
        }
        _ => Default::default(),
    };
    let mut parts = nodes(eks, survey, &entries, in_platform && !survey.is_live(), params.force)?;
    parts.extend(discovery_tags(eks, site));
    parts.extend(interruptions(eks, site));
    // The controller's role is the record that Karpenter was set up here, so it goes last.
    let rest: Vec<String> = parts.iter().map(|part| part.name().to_owned()).collect();
    parts.extend(controller(eks, survey, &accounts, params.force)?.into_iter().map(|part| part.after(&rest)));

    let graph = Graph::plan(run, parts).await?;
    // Where somebody else set Karpenter up, there is nothing to remove and so nothing to refuse.
    if !params.force && graph.names().any(|part| !graph.effects(part).is_empty()) {
        instances::guard(eks, survey, run).await?;
    }
    graph.carry_out(run).await?;
    Ok(Report::default())
}

/// The service accounts that have the controller's role by an association, or are on record as having it.
async fn bound_accounts(eks: &Eks, survey: &Survey) -> Result<BTreeSet<ServiceAccount>> {
    let site = &survey.site;
    let role = site.role_arn(&site.names.controller_role(Identity::PodIdentity));
    let uses = eks.uses_in(&site.cluster, &[Via::PodIdentity]).await?;
    let bound = uses.iter().filter(|it| it.is_of(&role)).filter_map(|it| {
        let (namespace, name) = it.path.split_once('/')?.1.split_once('/')?;
        Some(ServiceAccount { namespace: namespace.to_owned(), name: name.to_owned() })
    });
    Ok(bound.chain(survey.own_controllers().filter_map(|it| it.service_account())).collect())
}

/// The roles whose entries have our tag. An earlier `node_role` may be among them.
async fn own_entries(eks: &Eks, site: &Site) -> Result<Vec<String>> {
    let principals = match eks.principals(&site.cluster).await {
        Err(error) if error.kind == Kind::NotFound => return Ok(Vec::new()),
        listed => listed?,
    };
    let lookups = stream::iter(principals.into_iter().filter(|it| it.contains(":role/"))).map(async |role| {
        let found = Box::pin(eks.find_access_entry(&site.cluster, &role, false)).await;
        found.map(|found| found.is_some_and(|it| site.owns(&it.entry.tags)).then_some(role))
    });
    let found: Vec<Option<String>> = lookups.buffered(FAN_OUT).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

fn controller<'a>(
    eks: &'a Eks,
    survey: &'a Survey,
    accounts: &BTreeSet<ServiceAccount>,
    force: bool,
) -> Result<Vec<Part<'a>>> {
    let site = &survey.site;
    let unbind = |account| binding::association(eks, site, account, State::Absent, Wanted::default());
    let mut parts = accounts.iter().map(unbind).collect::<Result<Vec<_>>>()?;
    let paths: Vec<String> = accounts.iter().map(binding::association_path).collect();
    for controller in &survey.controllers {
        parts.push(roles::absent(eks, site, roles::controller(site, controller.identity), &paths, force)?);
    }
    Ok(parts)
}

fn nodes<'a>(
    eks: &'a Eks,
    survey: &'a Survey,
    entries: &[String],
    all_profiles: bool,
    force: bool,
) -> Result<Vec<Part<'a>>> {
    let site = &survey.site;
    let remove = |role: &String| binding::entry(eks, site, role, State::Absent, Wanted::default(), force);
    let mut parts = entries.iter().map(remove).collect::<Result<Vec<_>>>()?;
    if survey.node_role.is_some() {
        let entries: Vec<String> = parts.iter().map(|part| part.name().to_owned()).collect();
        parts.push(
            roles::absent(eks, site, roles::node(site), &[], force)?.after(entries).using(profiles::PART),
        );
    }
    if all_profiles || survey.node_role.as_ref().is_some_and(|role| site.owns(&role.tags)) {
        parts.push(Profiles { site, holding: (!all_profiles).then(|| site.names.node_role()) }.part(eks));
    }
    Ok(parts)
}

fn discovery_tags<'a>(eks: &'a Eks, site: &'a Site) -> [Part<'a>; 2] {
    [discovery::SUBNETS, discovery::GROUPS]
        .map(|of| Discovery { site, of, wanted: BTreeSet::new() }.part(eks))
}

fn interruptions<'a>(eks: &'a Eks, site: &'a Site) -> Vec<Part<'a>> {
    let (state, tags) = (State::Absent, Wanted::default);
    let mut parts = Vec::from(EVENTS.map(|event| Rule { site, event, state, tags: tags() }.part(eks)));
    let rules: Vec<String> = parts.iter().map(|part| part.name().to_owned()).collect();
    parts.push(Queue { site, state, tags: tags() }.part(eks).after(rules));
    parts
}
