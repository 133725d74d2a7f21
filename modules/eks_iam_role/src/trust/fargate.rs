//! The trust of a pod execution role in the Fargate profiles of one cluster.

use converge_common::policy;
use serde_json::{Value, json};

use super::service;
use super::statement::{Site, title};
use crate::purpose::Purpose::Fargate;

fn statement(site: Site<'_>, operator: &str) -> Value {
    let mut statement = service::statement(site, Fargate);
    let profiles = site.eks_arn(&format!("fargateprofile/{}/*", site.cluster));
    statement["Condition"] = json!({operator: {"aws:SourceArn": profiles}});
    statement
}

/// All three operators take `*` as a wildcard.
fn grants_the_same(site: Site<'_>, other: &Value) -> bool {
    let operators = ["ArnLike", "ArnEquals", "StringLike"];
    operators.iter().any(|operator| policy::same_effect(other, &statement(site, operator)))
}

pub fn grant(site: Site<'_>, have: &[Value], warnings: &mut Vec<String>) -> Vec<Value> {
    let mut kept = have.to_vec();
    kept.retain(|it| !site.is_ours(Fargate, it) || grants_the_same(site, it));
    if !kept.iter().any(|it| grants_the_same(site, it)) {
        kept.push(statement(site, "ArnLike"));
    }
    warn_of_open_trust(site, &kept, warnings);
    kept
}

pub fn revoke(site: Site<'_>, have: &[Value], warnings: &mut Vec<String>) -> Vec<Value> {
    let mut kept = have.to_vec();
    kept.retain(|it| !site.is_ours(Fargate, it) && !grants_the_same(site, it));
    warn_of_open_trust(site, &kept, warnings);
    kept
}

fn warn_of_open_trust(site: Site<'_>, statements: &[Value], warnings: &mut Vec<String>) {
    let is_open = |it: &&Value| site.allows_service(Fargate, it) && policy::conditions(it).is_empty();
    let warning = |it| format!("{} stays, and trusts the Fargate profiles of every cluster", title(it));
    warnings.extend(statements.iter().filter(is_open).map(warning));
}
