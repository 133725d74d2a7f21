//! The trust of a pod execution role in the Fargate profiles of one cluster.

use std::collections::BTreeSet;

use converge_common::{Error, Result, policy};
use serde_json::{Value, json};

use super::service;
use super::statement::{Site, edited_too_far, has_only_principal, is_among, lets_in_more, passing, title};
use crate::purpose::Purpose::Fargate;

/// What one Allow for Fargate means for the cluster's profiles.
struct Grant {
    /// It names the cluster's profiles, or some of them, and not just a wider pattern.
    names_cluster: bool,
    /// It names a profile of another cluster, or a wider pattern.
    names_others: bool,
    /// All of the cluster's profiles pass its tests of the source ARN.
    covers_cluster: bool,
    /// No other cluster's profile passes them.
    is_confined: bool,
    has_further_conditions: bool,
}

/// What the ARNs of the cluster's profiles start with.
fn prefix(site: Site<'_>) -> String {
    site.eks_arn(&format!("fargateprofile/{}/", site.cluster))
}

fn statement(site: Site<'_>) -> Value {
    let mut statement = service::statement(site, Fargate);
    statement["Condition"] = json!({"ArnLike": {"aws:SourceArn": format!("{}*", prefix(site))}});
    statement
}

fn grant_of(site: Site<'_>, statement: &Value) -> Option<Grant> {
    if !site.allows_service(Fargate, statement) || !policy::covers_action(statement, "sts:AssumeRole") {
        return None;
    }
    let mut tests: Vec<BTreeSet<String>> = Vec::new();
    let mut has_further_conditions = false;
    for condition in policy::conditions(statement) {
        match (condition.key.as_str(), passing(&condition)) {
            ("aws:sourcearn", Some(patterns)) => tests.push(patterns),
            // The source ARN holds the account too, so this takes nothing away.
            ("aws:sourceaccount", Some(accounts)) if accounts.contains(site.account) => {}
            _ => has_further_conditions = true,
        }
    }
    let prefix = prefix(site);
    let is_inside = |pattern: &String| pattern.starts_with(&prefix);
    Some(Grant {
        names_cluster: tests.iter().flatten().any(is_inside),
        names_others: !tests.iter().flatten().all(is_inside),
        covers_cluster: tests.iter().all(|test| is_among(&format!("{prefix}*"), test)),
        is_confined: tests.iter().any(|test| !test.is_empty() && test.iter().all(is_inside)),
        has_further_conditions,
    })
}

pub fn grant(site: Site<'_>, have: &[Value], warnings: &mut Vec<String>) -> Result<Vec<Value>> {
    let mut is_granted = false;
    for statement in have.iter().filter(|it| !site.is_of_another_task(Fargate, it)) {
        let Some(grant) = grant_of(site, statement) else { continue };
        if !grant.is_confined {
            let whose = if grant.names_others { "other clusters" } else { "every cluster" };
            warnings.push(lets_in_more(statement, &format!("the Fargate profiles of {whose}")));
        }
        // Ours beside a statement that limits the cluster's profiles would cancel its limits.
        let reaches_cluster = grant.names_cluster || grant.covers_cluster;
        let is_limit = reaches_cluster && (grant.has_further_conditions || !grant.covers_cluster);
        if is_limit {
            warnings.push(format!(
                "{} trusts the cluster's profiles only under conditions; they stay, and were not checked",
                title(statement)
            ));
        }
        is_granted |=
            is_limit || grant.names_cluster || (reaches_cluster && site.is_ours(Fargate, statement));
    }
    if is_granted {
        return Ok(have.to_vec());
    }
    match have.iter().find(|it| site.is_ours(Fargate, it)) {
        Some(edited) => Err(edited_too_far(edited)),
        None => Ok([have, &[statement(site)]].concat()),
    }
}

/// Takes out every Allow that is for the cluster's profiles alone.
pub fn revoke(site: Site<'_>, have: &[Value], warnings: &mut Vec<String>) -> Result<Vec<Value>> {
    let ours = statement(site);
    let mut kept = Vec::new();
    for statement in have {
        let grant = grant_of(site, statement);
        let is_for_fargate_alone = has_only_principal(statement, &ours["Principal"]);
        if site.is_ours(Fargate, statement) {
            if !is_for_fargate_alone || grant.is_some_and(|grant| grant.names_others) {
                return Err(Error::refused(format!(
                    "{} has been edited to trust more than cluster {}; move the rest to a statement of its own",
                    title(statement),
                    site.cluster
                )));
            }
            continue;
        }
        match grant {
            Some(grant) if grant.is_confined && is_for_fargate_alone => continue,
            Some(grant) if grant.names_cluster || grant.covers_cluster => warnings.push(format!(
                "{} stays, since it is not for cluster {} alone, and still trusts that cluster's profiles",
                title(statement),
                site.cluster
            )),
            _ => {}
        }
        kept.push(statement.clone());
    }
    Ok(kept)
}
