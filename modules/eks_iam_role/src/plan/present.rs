//! Creating a role, and bringing an existing one to the arguments.

use converge_common::policy::Document;
use converge_common::{Error, Kind, Result, Stop, secrets};
use converge_eks::creation::MissingArguments;
use converge_iam::tags::Retag;
use converge_iam::{Issuer, issuer};
use serde_json::{Value, json};

use super::types::{Memory, Plan, refuse_unrelated, set_trust, site, trust_text};
use super::{policies, presets, tags};
use crate::observed::{Need, ONE_HOUR, Observed, Role, Settings};
use crate::purpose::Purpose;
use crate::spec::Spec;
use crate::trust::{self, fargate, irsa, service};
use crate::write::Change;

pub fn create(spec: &Spec, have: &Observed, plan: &mut Plan) -> Result<Vec<Change>, Stop<Need>> {
    let statements = statements(spec, have, &[], plan)?;
    let has_subjects = spec.purpose != Purpose::Irsa || spec.subjects.is_some();
    if let Some(missing) = MissingArguments::among(&[("service_accounts", has_subjects)]) {
        missing.instead_of_creation(format!("role {}", spec.name), plan)?;
        return Ok(Vec::new());
    }
    let presets = presets::plan(spec, have, &Memory::default(), &mut plan.warnings);
    let tags = tags::for_creation(spec, &presets)?;
    plan.diff.create(json!({
        "trust_statements": statements, "path": spec.path, "description": spec.description,
        "permissions_boundary": spec.boundary, "max_session_duration": spec.max_session_duration,
        "tags": (!tags.is_empty()).then_some(&tags),
    }));
    let mut trust = Document::default();
    trust.statements = statements;
    let mut changes = vec![Change::Create {
        path: spec.path.clone().unwrap_or_else(|| "/".to_owned()),
        trust: trust_text(have, &[], &trust, plan)?,
        settings: settings(spec, &Settings { description: None, max_session_duration: ONE_HOUR })?,
        boundary: spec.boundary.clone(),
        tags,
    }];
    changes.extend(policies::changes(&presets, have, plan)?);
    Ok(changes)
}

/// A first boundary and the trust policy come first, so that a new policy never reaches a principal, or
/// goes past a limit, that the same task takes away. An old boundary holds until the policies are done.
pub fn update(
    spec: &Spec,
    have: &Observed,
    role: &Role,
    memory: &Memory,
    plan: &mut Plan,
) -> Result<Vec<Change>, Stop<Need>> {
    let old = &role.trust.document.statements;
    // An owner's tag has identified the role, also one that a removal has left with only others' trust.
    if spec.owner.is_none() && !trust::is_of_kind(site(spec, have)?, spec.purpose, old) {
        return Err(refuse_unrelated(spec).into());
    }
    if let Some(path) = spec.path.as_ref().filter(|path| **path != role.path) {
        return Err(
            Error::immutable("path", &role.path, path, "delete the role, or choose another name").into()
        );
    }
    let mut boundary = spec.boundary.clone().filter(|_| spec.boundary != role.boundary).map(Change::Boundary);
    if boundary.is_some() {
        plan.diff.add("permissions_boundary", &role.boundary, &spec.boundary);
    }
    let mut changes = Vec::from_iter(boundary.take_if(|_| role.boundary.is_none()));
    let statements = statements(spec, have, old, plan)?;
    if spec.purpose == Purpose::Irsa && spec.subjects.is_none() {
        require_some_service_account(spec, have, old, plan)?;
    }
    changes.extend(set_trust(have, role, statements, plan)?);
    let presets = presets::plan(spec, have, memory, &mut plan.warnings);
    if !presets.new_claims.is_empty() {
        changes.push(Change::Claims(Retag::Set(presets.new_claims.clone())));
    }
    changes.extend(policies::changes(&presets, have, plan)?);
    if !presets.ended_claims.is_empty() {
        changes.push(Change::Claims(Retag::Remove(presets.ended_claims.clone())));
    }
    changes.extend(boundary);

    let (old, new) = (&role.settings, settings(spec, &role.settings)?);
    if new != *old {
        plan.diff.add("description", &old.description, &new.description);
        plan.diff.add("max_session_duration", old.max_session_duration, new.max_session_duration);
        changes.push(Change::Update(new));
    }
    let retags = tags::changes(spec, role, &presets, plan)?;
    changes.extend(retags.into_iter().map(Change::Retag));
    Ok(changes)
}

/// The trust statements that should stand in place of `old`.
fn statements(
    spec: &Spec,
    have: &Observed,
    old: &[Value],
    plan: &mut Plan,
) -> Result<Vec<Value>, Stop<Need>> {
    let (site, purpose) = (site(spec, have)?, spec.purpose);
    let issuer = match purpose {
        Purpose::Irsa => issuer::require(site.cluster, have.cluster()?, plan)?,
        _ => None,
    };
    let provider = irsa::Provider { site, issuer: &issuer.unwrap_or_else(Issuer::unknown) };
    let grant = |old: &[Value], warnings: &mut Vec<String>| match (purpose, &spec.subjects) {
        (Purpose::Irsa, Some(subjects)) => provider.grant(subjects, old, warnings),
        (Purpose::Irsa, None) => Ok(old.to_vec()),
        (Purpose::Fargate, _) => fargate::grant(site, old, warnings),
        _ => service::grant(site, purpose, old, warnings),
    };
    let kept = match spec.purge_trust {
        true => trust::purge(site, purpose, &grant(&[], &mut Vec::new())?, old),
        false => old.to_vec(),
    };
    let statements = grant(&kept, &mut plan.warnings)?;
    trust::warn_of_other_principals(site, purpose, &statements, &mut plan.warnings);
    Ok(statements)
}

/// Without `service_accounts` the trust policy is left as it is, so it must let the cluster in already.
fn require_some_service_account(
    spec: &Spec,
    have: &Observed,
    statements: &[Value],
    plan: &mut Plan,
) -> Result<(), Stop<Need>> {
    let Some(issuer) = have.cluster()?.and_then(Issuer::of) else { return Ok(()) };
    let provider = irsa::Provider { site: site(spec, have)?, issuer: &issuer };
    if !statements.iter().any(|statement| provider.is_named_by(statement)) {
        let cause =
            format!("it does not trust cluster {}, and that needs `service_accounts`", spec.cluster_name());
        plan.missing.get_or_insert(Error::new(Kind::NotFound, cause));
    }
    Ok(())
}

fn settings(spec: &Spec, old: &Settings) -> Result<Settings> {
    let there = old.description.as_deref();
    let given = spec.description.as_deref().map(|given| secrets::unmask("description", given, there));
    Ok(Settings {
        description: given.transpose()?.or(there).map(str::to_owned),
        max_session_duration: spec.max_session_duration.unwrap_or(old.max_session_duration),
    })
}
