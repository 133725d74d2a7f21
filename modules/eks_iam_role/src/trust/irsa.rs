//! The trust of a role in service accounts of one cluster, through that cluster's OIDC provider.

use std::collections::BTreeSet;

use converge_common::policy;
use converge_common::{Error, Result};
use converge_iam::Issuer;
use converge_iam::issuer::AUDIENCE;
use serde_json::{Value, json};

use super::statement::{
    Site, has_only_principal, is_allow, is_among, is_pattern, one_or_many, passing, rewritten, title,
};
use crate::purpose::Purpose::Irsa;

const ACTION: &str = "sts:AssumeRoleWithWebIdentity";

pub struct Provider<'a> {
    pub site: Site<'a>,
    pub issuer: &'a Issuer,
}

/// What one Allow that names the provider lets its tokens do.
struct Grant {
    /// Each test of the token's subject, as the patterns that pass it. With none, every service account does.
    subject_tests: Vec<BTreeSet<String>>,
    checks_audience: bool,
    /// It is only for tokens of another audience than the one that EKS gives to pods.
    is_for_another_audience: bool,
    /// It has no other principal, action, condition or member, so our statement can say all that it says.
    is_plain: bool,
}

impl Provider<'_> {
    fn arn(&self) -> String {
        self.issuer.provider_arn(self.site.partition, self.site.account)
    }

    fn statement(&self, subjects: &BTreeSet<String>) -> Value {
        let operator = if subjects.iter().any(|it| is_pattern(it)) { "StringLike" } else { "StringEquals" };
        let mut condition = json!({"StringEquals": {self.issuer.key("aud"): AUDIENCE}});
        condition[operator][self.issuer.key("sub")] = one_or_many(subjects.iter().map(String::as_str));
        json!({
            "Sid": self.site.sid(Irsa),
            "Effect": "Allow",
            "Principal": {"Federated": self.arn()},
            "Action": ACTION,
            "Condition": condition,
        })
    }

    pub fn is_named_by(&self, statement: &Value) -> bool {
        is_allow(statement) && policy::principals(statement, "Federated").contains(&self.arn())
    }

    fn grant_of(&self, statement: &Value) -> Option<Grant> {
        let may_assume = match statement.get("NotAction") {
            Some(excepted) => !policy::covers_action(&json!({"Action": excepted}), ACTION),
            None => policy::covers_action(statement, ACTION),
        };
        if !self.is_named_by(statement) || !may_assume {
            return None;
        }
        let mut unconditional = statement.clone();
        unconditional["Condition"] = Value::Null;
        let bare = json!({"Effect": "Allow", "Principal": {"Federated": self.arn()}, "Action": ACTION});
        let is_plain = policy::same_effect(&unconditional, &bare);
        let mut grant = Grant {
            subject_tests: Vec::new(),
            checks_audience: false,
            is_for_another_audience: false,
            is_plain,
        };
        let [subject, audience] = ["sub", "aud"].map(|claim| self.issuer.key(claim).to_lowercase());
        for condition in policy::conditions(statement) {
            match passing(&condition) {
                Some(values) if condition.key == subject => grant.subject_tests.push(values),
                Some(values) if condition.key == audience && values.iter().eq([AUDIENCE]) => {
                    grant.checks_audience = true;
                }
                Some(values) if condition.key == audience => {
                    let may_pass = |value: &String| value.contains('$') || policy::matches(value, AUDIENCE);
                    grant.is_for_another_audience |= !values.iter().any(may_pass);
                    grant.is_plain = false;
                }
                _ => grant.is_plain = false,
            }
        }
        Some(grant)
    }

    /// Those of `wanted` that none of these statements lets in.
    fn lacking(&self, wanted: &BTreeSet<String>, statements: &[Value]) -> BTreeSet<String> {
        let grants = statements.iter().filter_map(|it| self.grant_of(it));
        let grants: Vec<Grant> = grants.filter(|grant| !grant.is_for_another_audience).collect();
        let lets_in =
            |grant: &Grant, subject: &str| grant.subject_tests.iter().all(|test| is_among(subject, test));
        wanted.iter().filter(|it| !grants.iter().any(|grant| lets_in(grant, it))).cloned().collect()
    }

    /// Lets in exactly `wanted`, counting every Allow that names the provider.
    pub fn grant(
        &self,
        wanted: &BTreeSet<String>,
        have: &[Value],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Value>> {
        let mut kept = Vec::new();
        for statement in have {
            let is_ours = self.site.is_ours(Irsa, statement);
            let Some(grant) = self.grant_of(statement) else {
                // Ours names another issuer if the cluster has been made again.
                kept.extend((!is_ours).then(|| statement.clone()));
                continue;
            };
            let is_within = grant.subject_tests.iter().any(|test| test.iter().all(|it| is_among(it, wanted)));
            if is_ours && !(grant.is_plain && grant.checks_audience) {
                warnings.push(rewritten(statement));
                continue;
            }
            if is_within {
                if !grant.is_plain && !grant.is_for_another_audience {
                    warnings.push(format!(
                        "{} counts towards `service_accounts`; its other parts stay, and were not checked",
                        title(statement)
                    ));
                }
                kept.push(statement.clone());
            } else if !grant.is_plain {
                return Err(Error::refused(format!(
                    "{} lets in more than `service_accounts`, and has other principals, actions or conditions \
                     that replacing it would lose; narrow or remove it",
                    title(statement)
                )));
            }
        }
        if !self.lacking(wanted, &kept).is_empty() {
            // What others' statements let in is left to them, so that ours cancels none of their conditions.
            kept.retain(|it| !self.site.is_ours(Irsa, it));
            kept.push(self.statement(&self.lacking(wanted, &kept)));
        }
        Ok(kept)
    }

    /// Takes out every Allow that names the provider.
    pub fn revoke(&self, have: &[Value]) -> Result<Vec<Value>> {
        let (named, kept): (Vec<_>, Vec<_>) = have.iter().cloned().partition(|it| self.is_named_by(it));
        match named.iter().find(|it| !has_only_principal(it, &json!({"Federated": self.arn()}))) {
            Some(shared) => Err(Error::refused(format!(
                "{} names other principals beside the cluster's issuer; take the issuer out of it",
                title(shared)
            ))),
            None => Ok(kept),
        }
    }
}

/// Takes out our statement, which needs no live cluster.
pub fn revoke_ours(site: Site<'_>, have: &[Value]) -> Result<Vec<Value>> {
    let (ours, kept): (Vec<_>, Vec<_>) = have.iter().cloned().partition(|it| site.is_ours(Irsa, it));
    let has_one_issuer = |statement: &Value| {
        let first = policy::principals(statement, "Federated").pop_first();
        has_only_principal(statement, &json!({"Federated": first}))
    };
    match ours.iter().find(|it| !has_one_issuer(it)) {
        Some(edited) => Err(Error::refused(format!(
            "{} has been edited to trust further principals; move them to a statement of their own",
            title(edited)
        ))),
        None => Ok(kept),
    }
}
