//! Decides what a provider needs.

use converge_common::{Error, Result, State};
use converge_eks::{Pending, deletion};
use converge_iam::issuer::{self, AUDIENCE};
use converge_iam::{Issuer, tags};
use serde_json::json;

use crate::observed::{Address, Observed};
use crate::params::Spec;
use crate::write::{Change, ProviderWrite};

pub type Plan = converge_common::Plan<ProviderWrite, Pending>;
pub type Memory = converge_common::Memory<ProviderWrite, Observed>;

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan> {
    // A cluster that was made again has a new issuer, whose provider a stale `url` must not remove.
    if let (Some(given), Some(found)) = (&spec.issuer, &have.address)
        && *given != found.issuer
    {
        return Err(Error::refused(format!(
            "`url` is {}, but the cluster's issuer is {}; to remove an earlier cluster's provider, give `url` alone",
            given.url(),
            found.issuer.url()
        )));
    }
    let mut plan = Plan::default();
    let changes = match (spec.state, &spec.cluster) {
        (State::Present, Some(cluster)) => present(spec, cluster, have, &mut plan)?,
        _ => Vec::from_iter(absent(spec, have, memory, &mut plan)),
    };
    let address = have.address.clone().unwrap_or(Address { issuer: Issuer::unknown(), arn: String::new() });
    for change in changes {
        plan.write(ProviderWrite { title: spec.title(), address: address.clone(), change });
    }
    Ok(plan)
}

fn present(spec: &Spec, cluster: &str, have: &Observed, plan: &mut Plan) -> Result<Vec<Change>> {
    let issuer = issuer::require(cluster, have.cluster.as_ref(), plan)?;
    let Some(provider) = &have.provider else {
        let (url, tags) = (issuer.map(|issuer| issuer.url()), spec.tags.for_creation()?);
        plan.diff.create(json!({"url": url, "client_ids": [AUDIENCE], "tags": tags}));
        return Ok(vec![Change::Create(tags.unwrap_or_default())]);
    };
    let (mut changes, mut client_ids) = (Vec::new(), provider.client_ids.clone());
    if client_ids.insert(AUDIENCE.to_owned()) {
        plan.diff.add("client_ids", &provider.client_ids, client_ids);
        changes.push(Change::AddAudience);
    }
    changes.extend(tags::plan(&spec.tags, &provider.tags, &mut plan.diff)?.into_iter().map(Change::Retag));
    Ok(changes)
}

fn absent(spec: &Spec, have: &Observed, memory: &Memory, plan: &mut Plan) -> Option<Change> {
    if have.address.is_none() {
        plan.warn(
            "no provider was looked for, since there is no cluster to give its issuer; if a deleted \
             cluster has left one, name it by `url`",
        );
    }
    let incarnation = have.incarnation()?;
    if memory.observations().find_map(Observed::incarnation).is_some_and(|first| first != incarnation) {
        deletion::spare_successor(format!("the {}", spec.title()), plan);
        return None;
    }
    plan.diff.delete();
    Some(Change::Delete { incarnation: incarnation.clone() })
}
