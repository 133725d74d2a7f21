//! The parts that let the roles into the cluster: the controller's association, and the nodes' access entry.
//!
//! Either may have been made by somebody else. It is then used if it fits, and never changed or deleted.

use converge_common::tags::Wanted;
use converge_common::{Common, Error, Kind, Part, Plan, Reconciler, Report, Result, State, Stop, fields};
use converge_eks::Eks;
use converge_eks::access::{self, Standing, same_identity};
use eks_access_entry::EntryReconciler;
use eks_pod_identity_association::AssociationReconciler;
use serde_json::json;

use crate::names::Site;
use crate::params::Identity;
use crate::replanned::{self, Replanned};
use crate::roles::params;
use crate::survey::ServiceAccount;

/// The field of an association's result that says that it has yet to be deleted, as in a plan.
pub const GOES: &str = "goes";
const LINUX: &str = "EC2_LINUX";
const WINDOWS: &str = "EC2_WINDOWS";

pub fn association_path(ServiceAccount { namespace, name }: &ServiceAccount) -> String {
    format!("pod_identity_associations/{namespace}/{name}")
}

pub fn association<'a>(
    eks: &'a Eks,
    site: &'a Site,
    account: &ServiceAccount,
    state: State,
    tags: Wanted,
) -> Result<Part<'a>> {
    let role = site.role_arn(&site.names.controller_role(Identity::PodIdentity));
    let arguments = json!({
        "cluster_name": site.cluster, "namespace": account.namespace, "service_account": account.name, "role_arn": role,
    });
    let spec = eks_pod_identity_association::Spec::new(
        params(arguments)?,
        &Common { state, tags, ..Common::default() },
    )?;
    Ok(Part::new(association_path(account), async move |run, _| {
        let reconciler = AssociationReconciler(eks);
        let wanted = replanned::Wanted::<AssociationReconciler> {
            spec: &spec,
            planner: &|spec, have, memory| match &have.association {
                Some(theirs) if !site.owns(&theirs.tags) => {
                    let their_role = theirs.settings.role_of_pods();
                    if state == State::Absent || same_identity(their_role, &role) {
                        return Ok(Plan::default());
                    }
                    let cause = format!(
                        "{} get {their_role} by an association that this module did not make; delete that with \
                         eks_pod_identity_association first, or choose another `service_account`",
                        spec.pods()
                    );
                    Err(Error::refused(cause).into())
                }
                _ => AssociationReconciler::plan(spec, have, memory),
            },
        };
        let end = run.converge(&Replanned(&reconciler), &wanted).await?;
        let goes = state == State::Absent && end.remaining.writes().next().is_some();
        Ok(fields::of(json!({GOES: goes})).into())
    }))
}

pub fn entry<'a>(
    eks: &'a Eks,
    site: &'a Site,
    role: &str,
    state: State,
    tags: Wanted,
    force: bool,
) -> Result<Part<'a>> {
    let is_own_role = role == site.role_arn(&site.names.node_role());
    let arguments = json!({"cluster_name": site.cluster, "principal_arn": role, "type": LINUX, "force": force && is_own_role});
    let spec = eks_access_entry::Spec::new(params(arguments)?, &Common { state, tags, ..Common::default() })?;
    Ok(Part::new(access::path(role), async move |run, _| {
        let wanted = replanned::Wanted::<EntryReconciler> {
            spec: &spec,
            planner: &|spec, have, memory| {
                let mut have = have.clone();
                // Our role is made again before the entry's turn.
                for standing in have.access.standings.values_mut() {
                    if is_own_role && state == State::Present && matches!(standing, Standing::Deleted) {
                        *standing = Standing::Remade;
                    }
                }
                let found = have.access.found.get(&spec.entry.principal).map(|found| &found.entry);
                match (state, found.filter(|entry| !site.owns(&entry.tags))) {
                    (State::Absent, Some(_)) => Ok(Plan::default()),
                    (State::Present, Some(theirs)) => {
                        EntryReconciler::plan(&as_found(spec, &theirs.kind)?, &have, memory)
                    }
                    (State::Present, None) => EntryReconciler::plan(spec, &have, memory),
                    (State::Absent, None) => match EntryReconciler::plan(spec, &have, memory) {
                        // A node group has come to rely on the entry. If the role is ours, its own part is refused.
                        Err(Stop::Fails(error)) if error.kind == Kind::Refused => {
                            let reason = error.cause.split(';').next().unwrap_or_default();
                            Ok(Plan { warnings: vec![format!("{reason}, so it stays")], ..Plan::default() })
                        }
                        // The guards have shown that no nodes have our role.
                        Ok(plan) if is_own_role => Ok(Plan { warnings: Vec::new(), ..plan }),
                        planned => planned,
                    },
                }
            },
        };
        run.converge(&Replanned(&EntryReconciler(eks)), &wanted).await?;
        Ok(Report::default())
    }))
}

/// Wants somebody else's entry as it is, if nodes can join by it.
fn as_found(spec: &eks_access_entry::Spec, kind: &str) -> Result<eks_access_entry::Spec> {
    if kind != LINUX && kind != WINDOWS {
        return Err(Error::refused(format!(
            "{} has an access entry of type {kind}, and Karpenter's nodes need {LINUX} or {WINDOWS}; choose another \
             `node_role`",
            spec.entry.principal
        )));
    }
    let mut spec = spec.clone();
    (spec.entry.kind, spec.entry.tags) = (Some(kind.to_owned()), Wanted::default());
    Ok(spec)
}
