//! Decides what an identity provider needs.

use converge_common::tags::Tags;
use converge_common::text::list;
use converge_common::{
    Action, Effect, Error, Fact, Request, Result, State, Stop, Timeout, Wait, Write, fields, secrets,
};
use converge_eks::access::{ADMIN_POLICY, Access};
use converge_eks::creation::MissingArguments;
use converge_eks::tags::{self, TagWrite};
use converge_eks::updates::History;
use converge_eks::{Cluster, Described, Resource, Status, cluster, deletion};
use serde_json::json;

use crate::params::{Provider, Spec};

pub type Plan = converge_common::Plan<Request<Edit>, Pending>;
pub type Memory = converge_common::Memory<Request<Edit>, Observed>;

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    Associate(Tags),
    Disassociate,
    Tags(TagWrite),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pending {
    Cluster(converge_eks::Pending),
    /// The provider with this ARN leaving this status.
    Leaves(String, Status),
}

impl From<converge_eks::Pending> for Pending {
    fn from(pending: converge_eks::Pending) -> Self {
        Self::Cluster(pending)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub provider: Option<Described<Provider>>,
    pub cluster: Fact<Option<Described<Cluster>>>,
    /// The cluster's updates.
    pub history: Fact<History>,
    /// The names of all the cluster's providers.
    pub names: Fact<Vec<String>>,
    /// Only its admins are read.
    pub access: Access,
}

#[derive(Debug, PartialEq)]
pub enum Need {
    Cluster,
    History,
    Names,
    Admins,
}

impl Observed {
    pub fn arn(&self) -> Option<&String> {
        self.provider.as_ref().map(|provider| &provider.arn)
    }
}

fn request(target: &str, action: Action, body: Edit) -> Request<Edit> {
    Request { action, target: target.to_owned(), has_token: !matches!(body, Edit::Tags(_)), body }
}

pub fn plan(spec: &Spec, have: &Observed, memory: &Memory) -> Result<Plan, Stop<Need>> {
    let (mut plan, title) = (Plan::default(), spec.title());
    let Some(found) = have.provider.as_deref() else {
        if spec.state == State::Present {
            associate(spec, have, &mut plan)?;
        }
        return Ok(plan);
    };
    if spec.state == State::Absent
        && memory.observations().find_map(Observed::arn).is_some_and(|first| *first != found.arn)
    {
        deletion::spare_successor(title, &mut plan);
        return Ok(plan);
    }
    if found.status != Status::Active {
        let pending = Pending::Leaves(found.arn.clone(), found.status.clone());
        plan.wait(Wait::new(Timeout::Update, format!("{title} to finish {}", found.status), pending));
    }
    match (spec.state, found.status == Status::Deleting) {
        (State::Present, true) => associate(spec, have, &mut plan)?,
        (State::Present, false) => {
            require_same_settings(spec, found)?;
            for write in tags::plan(&spec.tags, &found.arn, title, &found.tags, &mut plan.diff)? {
                plan.write(request(&found.arn, write.action(), Edit::Tags(write)));
            }
        }
        (State::Absent, true) => {}
        (State::Absent, false) => {
            require_an_admin(spec, have)?;
            let issuer = found.settings.issuer_url.as_deref().unwrap_or_default();
            plan.diff.delete();
            plan.diff.add("issuer_url", issuer, ());
            plan.diff.cost(format!("shuts out everyone who signs in through {issuer}"));
            let action =
                Action::new(Effect::Delete, "DisassociateIdentityProviderConfig", format!("remove {title}"));
            update_cluster(have, request(&found.arn, action, Edit::Disassociate), &mut plan)?;
        }
    }
    Ok(plan)
}

/// The provider's users may be the cluster's only admins. One without access entries always has its creator.
fn require_an_admin(spec: &Spec, have: &Observed) -> Result<(), Stop<Need>> {
    let cluster = have.cluster.require(Need::Cluster)?.as_ref();
    let is_at_risk =
        cluster.is_some_and(|it| it.authentication_mode() != "CONFIG_MAP" && !it.lifecycle.is_deleting());
    if spec.force || !is_at_risk || !have.access.admins.require(Need::Admins)?.is_empty() {
        return Ok(());
    }
    let cause = format!(
        "no live access entry has {ADMIN_POLICY}, so its users may be the cluster's last admins; grant that with \
         eks_access_entry first, or set `force: true`"
    );
    Err(Error::refused(cause).lacking(ADMIN_POLICY).into())
}

fn associate(spec: &Spec, have: &Observed, plan: &mut Plan) -> Result<(), Stop<Need>> {
    let (settings, cluster) = (&spec.settings, have.cluster.require(Need::Cluster)?.as_ref());
    cluster::require(&spec.cluster, cluster.map(|it| &it.value), plan)?;
    let needed = [("issuer_url", settings.issuer_url.is_some()), ("client_id", settings.client_id.is_some())];
    if let Some(missing) = MissingArguments::among(&needed) {
        return Ok(missing.instead_of_creation(spec.title(), plan)?);
    }
    secrets::unmask("required_claims", &json!(settings.required_claims).to_string(), None)?;
    let own_issuer = cluster.and_then(|it| it.fields.get("identity")?["oidc"]["issuer"].as_str());
    if own_issuer == settings.issuer_url.as_deref().map(|url| url.trim_end_matches('/')) {
        let cause = "`issuer_url` is the cluster's own issuer; to give pods IAM roles, use eks_oidc_provider";
        return Err(Error::refused(cause).into());
    }
    if plan.missing.is_none() {
        let names = have.names.if_permitted(Need::Names, "eks", "other providers", &mut plan.warnings)?;
        let others: Vec<_> = names.into_iter().flatten().filter(|name| **name != spec.name).collect();
        // EKS has documented a limit of one. It may have lifted that since, so it decides.
        if !others.is_empty() {
            plan.warn(format!(
                "the cluster has the identity provider {}, and EKS may allow no other",
                list(others)
            ));
        }
    }
    let tags = spec.tags.for_creation()?;
    plan.diff.create(settings);
    plan.diff.create(json!({"tags": tags}));
    let action =
        Action::new(Effect::Create, "AssociateIdentityProviderConfig", format!("add {}", spec.title()));
    update_cluster(have, request("", action, Edit::Associate(tags.unwrap_or_default())), plan)
}

/// Adds a write that is an update of the cluster, of which EKS runs one at a time. The update's type has
/// the name of its call.
fn update_cluster(have: &Observed, write: Request<Edit>, plan: &mut Plan) -> Result<(), Stop<Need>> {
    if let Some(cluster) = have.cluster.require(Need::Cluster)?.as_ref().filter(|_| plan.missing.is_none()) {
        if cluster.lifecycle.is_deleting() {
            // Its providers go with it.
            plan.diff = Default::default();
            plan.wait(Resource::Cluster.until_deleted(&cluster.lifecycle.incarnation));
            return Ok(());
        }
        let history = match write.body {
            Edit::Disassociate => have.history.require(Need::History)?,
            _ => History::of(&have.history, Need::History, &mut plan.warnings)?,
        };
        if let Some(work) = history.in_flight(&Resource::Cluster, &cluster.lifecycle) {
            plan.wait(work.wait);
        }
        history.warn_of_earlier_failure(write.action.operation, plan);
    }
    plan.write(write);
    Ok(())
}

fn require_same_settings(spec: &Spec, found: &Provider) -> Result<()> {
    let mut have = fields::of(json!({"username_claim": "sub", "required_claims": {}}));
    have.extend(fields::of(json!(found.settings)));
    for (name, want) in fields::of(json!(spec.settings)) {
        let have = have.get(&name).cloned().unwrap_or_default();
        let mut masked = have.clone();
        secrets::mask_urls_in(&mut masked);
        if want != have && want != masked {
            let remedy =
                "remove it with `state: absent` and add it again; its users cannot sign in meanwhile";
            return Err(Error::immutable(&name, have, want, remedy));
        }
    }
    Ok(())
}
