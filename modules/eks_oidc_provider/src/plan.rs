//! Decides what a provider needs.

use converge_common::aws::Query;
use converge_common::{Action, Effect, Error, Request, Result, State};
use converge_eks::{Pending, deletion};
use converge_iam::issuer::{self, AUDIENCE};
use converge_iam::{Issuer, call, tags};
use serde_json::json;

use crate::observed::Observed;
use crate::params::Spec;

pub type Plan = converge_common::Plan<Request<Query>, Pending>;
pub type Memory = converge_common::Memory<Request<Query>, Observed>;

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
    match (spec.state, &spec.cluster) {
        (State::Present, Some(cluster)) => present(spec, cluster, have, &mut plan)?,
        _ => absent(spec, have, memory, &mut plan),
    }
    Ok(plan)
}

/// A write to the provider `arn`, with the parameters that `complete` adds.
fn request(arn: &str, action: Action, complete: impl FnOnce(Query) -> Query) -> Request<Query> {
    let named = Some(arn).filter(|_| action.effect != Effect::Create);
    let body = complete(call(action.operation).optional("OpenIDConnectProviderArn", named));
    Request { action, target: arn.to_owned(), body, has_token: false }
}

fn present(spec: &Spec, cluster: &str, have: &Observed, plan: &mut Plan) -> Result<()> {
    let issuer = issuer::require(cluster, have.cluster.as_ref(), plan)?;
    let (arn, title) = (have.address.as_ref().map_or("", |at| &at.arn), format!("the {}", spec.title()));
    let Some(provider) = &have.provider else {
        let tags = spec.tags.for_creation()?;
        plan.diff
            .create(json!({"url": issuer.as_ref().map(Issuer::url), "client_ids": [AUDIENCE], "tags": tags}));
        let action = Action::new(Effect::Create, "CreateOpenIDConnectProvider", format!("create {title}"));
        // No thumbprint is sent: IAM fetches one itself, and uses it only for a CA that it does not trust.
        plan.write(request(arn, action, |query| {
            let query = query.param("Url", issuer.unwrap_or_else(Issuer::unknown).url());
            query.list("ClientIDList", [AUDIENCE]).tags("Tags", tags.unwrap_or_default())
        }));
        return Ok(());
    };
    let mut client_ids = provider.client_ids.clone();
    if client_ids.insert(AUDIENCE.to_owned()) {
        plan.diff.add("client_ids", &provider.client_ids, client_ids);
        let summary = format!("add client id {AUDIENCE} to {title}");
        let action = Action::new(Effect::Update, "AddClientIDToOpenIDConnectProvider", summary);
        plan.write(request(arn, action, |query| query.param("ClientID", AUDIENCE)));
    }
    for retag in tags::plan(&spec.tags, &provider.tags, &mut plan.diff)? {
        let action = retag.action(["TagOpenIDConnectProvider", "UntagOpenIDConnectProvider"], &title);
        plan.write(request(arn, action, |query| retag.added_to(query)));
    }
    Ok(())
}

fn absent(spec: &Spec, have: &Observed, memory: &Memory, plan: &mut Plan) {
    if have.address.is_none() {
        plan.warn(
            "no provider was looked for, since there is no cluster to give its issuer; if a deleted \
             cluster has left one, name it by `url`",
        );
    }
    let (Some(address), Some(incarnation)) = (&have.address, have.incarnation()) else { return };
    let title = format!("the {}", spec.title());
    if memory.observations().find_map(Observed::incarnation).is_some_and(|first| first != incarnation) {
        return deletion::spare_successor(title, plan);
    }
    plan.diff.delete();
    let action = Action::new(Effect::Delete, "DeleteOpenIDConnectProvider", format!("delete {title}"));
    plan.write(request(&address.arn, action, |query| query));
}
