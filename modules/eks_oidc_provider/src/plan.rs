//! Decides what a provider needs.

use converge_common::aws::Query;
use converge_common::tags::{Tags, Wanted};
use converge_common::text::list;
use converge_common::{Action, Effect, Error, Request, Result, State, Stop, Wait};
use converge_eks::updates::History;
use converge_eks::{Cluster, Resource, deletion};
use converge_iam::issuer::{self, AUDIENCE};
use converge_iam::{Issuer, call, tags};
use serde_json::json;

use crate::observed::{CLUSTER_TAG, Observed, Provider};
use crate::params::Spec;

pub type Plan = converge_common::Plan<Request<Query>, Pending>;
pub type Memory = converge_common::Memory<Request<Query>, Observed>;

#[derive(Debug, PartialEq)]
pub struct NeedOwner;

/// Work in the cluster of this name, or else in that of `cluster_name`.
#[derive(Clone, Debug, PartialEq)]
pub struct Pending(pub Option<String>, pub converge_eks::Pending);

impl From<converge_eks::Pending> for Pending {
    fn from(pending: converge_eks::Pending) -> Self {
        Self(None, pending)
    }
}

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<NeedOwner>> {
    // A cluster that was made again has a new issuer, whose provider a stale `url` must not remove.
    if let (Some(given), Some(found)) = (&spec.issuer, have.issuer())
        && *given != found
    {
        let cause = format!(
            "`url` is {}, but the cluster's issuer is {}; to remove an earlier cluster's provider, give `url` alone",
            given.url(),
            found.url()
        );
        return Err(Error::refused(cause).into());
    }
    let mut plan = Plan::default();
    match (spec.state, &spec.cluster) {
        (State::Present, Some(cluster)) => present(spec, cluster, have, &mut plan)?,
        _ => absent(spec, have, memory, &mut plan)?,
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
    let (arn, title) = (have.arns.first().map_or("", String::as_str), format!("the {}", spec.title()));
    let Some(provider) = have.providers.first() else {
        let tags = tags::for_creation(&with_cluster_tag(spec, have, &Tags::new(), plan))?;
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
    let wanted = with_cluster_tag(spec, have, &provider.tags, plan);
    for retag in tags::plan(&wanted, &provider.tags, &mut plan.diff)? {
        let action = retag.action(["TagOpenIDConnectProvider", "UntagOpenIDConnectProvider"], &title);
        plan.write(request(arn, action, |query| retag.added_to(query)));
    }
    Ok(())
}

/// The task's tags and ours, which `purge_tags` therefore leaves.
fn with_cluster_tag(spec: &Spec, have: &Observed, old: &Tags, plan: &mut Plan) -> Wanted {
    let Some(cluster) = &have.cluster else { return spec.tags.clone() };
    let mut tags = spec.tags.tags.clone().unwrap_or_default();
    tags.insert(CLUSTER_TAG.to_owned(), cluster.arn.clone());
    let wanted = Wanted { tags: Some(tags), purge: spec.tags.purge && spec.tags.tags.is_some() };
    if wanted.change(old).is_err() {
        plan.warn(format!(
            "there is no room for the tag {CLUSTER_TAG}, so once the cluster is gone only `url` finds it"
        ));
        return spec.tags.clone();
    }
    wanted
}

fn absent(spec: &Spec, have: &Observed, memory: &Memory, plan: &mut Plan) -> Result<(), Stop<NeedOwner>> {
    if spec.cluster.is_none() && spec.issuer.is_none() {
        plan.warn("no provider was looked for; give `cluster_name`, or name it by `url`");
    } else if !have.untagged.is_empty() {
        plan.warn(format!(
            "no cluster here has the issuer {}, and no tag says whose that was, so each provider stays; \
             to remove one, name it by `url`",
            list(&have.untagged)
        ));
    }
    let mut urls = Vec::new();
    for Provider { arn, create_date, .. } in &have.providers {
        let url = Issuer::of_provider(arn).unwrap_or_else(Issuer::unknown).url();
        if memory.observations().find_map(|it| it.incarnation(arn)).is_some_and(|first| first != create_date)
        {
            deletion::spare_successor(format!("the {}", spec.title()), plan);
            continue;
        }
        if let Some((cluster, history)) = have.owner.require(NeedOwner)? {
            guard(cluster, history, plan)?;
        }
        let summary = format!("delete the OIDC provider {url}");
        plan.write(request(arn, Action::new(Effect::Delete, "DeleteOpenIDConnectProvider", summary), |it| {
            it
        }));
        plan.diff.delete();
        urls.push(url);
    }
    if !urls.is_empty() {
        plan.diff.add("url", list(urls), ());
    }
    Ok(())
}

/// A cluster's deletion protection covers its provider.
fn guard(cluster: &Cluster, history: &History, plan: &mut Plan) -> Result<()> {
    let name = &cluster.name;
    if let Some(wait) = protection_in_flight(cluster, history) {
        plan.wait(wait.map(|pending| Pending(Some(name.clone()), pending)));
    } else if cluster.deletion_protection {
        return Err(Error::refused(format!(
            "cluster {name} has deletion protection, and its pods need the provider; delete the cluster \
             first, or run eks_cluster with `deletion_protection: false`"
        )));
    }
    plan.diff.cost(format!("takes their roles from the pods of cluster {name} that use IRSA"));
    Ok(())
}

/// The wait for an update that may be turning the protection on or off.
pub fn protection_in_flight(cluster: &Cluster, history: &History) -> Option<Wait<converge_eks::Pending>> {
    let update = history.in_flight(&Resource::Cluster, &cluster.lifecycle)?;
    update.may_be(|kind| kind == "DeletionProtectionUpdate").then_some(update.wait)
}
