//! The trust of a role in service accounts of one cluster, through that cluster's OIDC provider.

use std::collections::BTreeSet;

use converge_common::policy::{self, Condition};
use converge_common::{Error, Result};
use converge_iam::Issuer;
use converge_iam::issuer::AUDIENCE;
use serde_json::{Value, json};

use super::admitted;
use super::statement::{
    Site, allows_an_eks_issuer, edited_too_far, has_only_principal, is_allow, is_among, is_pattern,
    lets_in_more, one_or_many, passing, title,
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
    /// It is only for tokens of another audience than the one that EKS gives to pods.
    is_for_another_audience: bool,
    /// It has no other principal, action, condition or member, so our statement can say all that it says.
    is_plain: bool,
}

impl Grant {
    fn lets_in(&self, subject: &str) -> bool {
        !self.is_for_another_audience && self.subject_tests.iter().all(|test| is_among(subject, test))
    }

    /// It is for none but these service accounts.
    fn is_within(&self, subjects: &BTreeSet<String>) -> bool {
        self.subject_tests.iter().any(|test| test.iter().all(|it| is_among(it, subjects)))
    }
}

impl Provider<'_> {
    fn arn(&self) -> String {
        self.issuer.provider_arn(self.site.partition, self.site.account)
    }

    fn statement(&self, subjects: &BTreeSet<String>) -> Value {
        let mut statement = json!({
            "Sid": self.site.sid(Irsa),
            "Effect": "Allow",
            "Principal": {"Federated": self.arn()},
            "Action": ACTION,
            "Condition": {"StringEquals": {self.issuer.key("aud"): AUDIENCE}},
        });
        self.add_subject_test(&mut statement, subjects);
        statement
    }

    fn add_subject_test(&self, statement: &mut Value, subjects: &BTreeSet<String>) {
        let operator = if subjects.iter().any(|it| is_pattern(it)) { "StringLike" } else { "StringEquals" };
        statement["Condition"][operator][self.issuer.key("sub")] =
            one_or_many(subjects.iter().map(String::as_str));
    }

    /// Our statement, naming this issuer where it named that of an earlier cluster of the same name.
    fn reissued(&self, ours: &Value) -> Value {
        let first = policy::principals(ours, "Federated").pop_first().filter(|_| !self.is_named_by(ours));
        let Some(earlier) = first.as_deref().and_then(Issuer::of_provider) else { return ours.clone() };
        let [earlier, now] = [&earlier, self.issuer].map(|issuer| issuer.url().replace("https://", ""));
        serde_json::from_str(&ours.to_string().replace(&earlier, &now)).unwrap_or_else(|_| ours.clone())
    }

    /// Our statement for exactly `subjects`, with whatever others have added to it.
    fn amended(&self, ours: &Value, subjects: &BTreeSet<String>) -> Result<Value> {
        let grant = self.grant_of(ours).filter(|grant| !grant.is_for_another_audience);
        let Some(grant) = grant else { return Err(edited_too_far(ours)) };
        let tests_audience = |it: &Condition| it.key == self.issuer.key("aud").to_lowercase();
        let tests_audience = policy::conditions(ours).iter().any(tests_audience);
        if tests_audience && grant.is_within(subjects) && subjects.iter().all(|it| grant.lets_in(it)) {
            return Ok(ours.clone());
        }
        // Of two tests of the subject, there is no telling which is ours.
        let mut conditions = ours["Condition"].as_object().cloned().unwrap_or_default();
        if grant.subject_tests.len() > 1 || !conditions.values().all(Value::is_object) {
            return Err(edited_too_far(ours));
        }
        let subject = self.issuer.key("sub").to_lowercase();
        conditions.retain(|operator, tests| {
            let test =
                Condition { operator: operator.clone(), key: subject.clone(), values: BTreeSet::new() };
            if let Some(tests) = tests.as_object_mut().filter(|_| passing(&test).is_some()) {
                tests.retain(|key, _| key.to_lowercase() != subject);
            }
            *tests != json!({})
        });
        let mut amended = ours.clone();
        amended["Condition"] = conditions.into();
        if !tests_audience {
            amended["Condition"]["StringEquals"][self.issuer.key("aud")] = AUDIENCE.into();
        }
        self.add_subject_test(&mut amended, subjects);
        Ok(amended)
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
        let mut grant = Grant { subject_tests: Vec::new(), is_for_another_audience: false, is_plain };
        let [subject, audience] = ["sub", "aud"].map(|claim| self.issuer.key(claim).to_lowercase());
        for condition in policy::conditions(statement) {
            match passing(&condition) {
                Some(values) if condition.key == subject => grant.subject_tests.push(values),
                Some(values) if condition.key == audience && values.iter().eq([AUDIENCE]) => {}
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

    /// Lets in `wanted`. Our statement lets in nobody else, and those of others stay.
    pub fn grant(
        &self,
        wanted: &BTreeSet<String>,
        have: &[Value],
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Value>> {
        let mut lacking = wanted.clone();
        let theirs = |it: &&Value| !self.site.is_ours(Irsa, it) && !self.site.is_of_another_task(Irsa, it);
        for statement in have.iter().filter(theirs) {
            let grant = self.grant_of(statement);
            let is_wider = match &grant {
                Some(grant) => !grant.is_for_another_audience && !grant.is_within(wanted),
                None => allows_an_eks_issuer(statement) && !self.is_named_by(statement),
            };
            if is_wider {
                warnings.push(lets_in_more(statement, &admitted::naming(std::slice::from_ref(statement))));
            }
            // Ours would cancel a statement's conditions. A wider one without any may be another team's,
            // so the task's service accounts do not rest on it.
            let Some(grant) = grant.filter(|grant| !is_wider || !grant.is_plain) else { continue };
            if !grant.is_plain && wanted.iter().any(|it| grant.lets_in(it)) {
                warnings.push(format!(
                    "{} counts towards `service_accounts`; its other parts stay, and were not checked",
                    title(statement)
                ));
            }
            lacking.retain(|subject| !grant.lets_in(subject));
        }

        let mut statements = have.to_vec();
        let Some(place) = have.iter().position(|it| self.site.is_ours(Irsa, it)) else {
            statements.extend((!lacking.is_empty()).then(|| self.statement(&lacking)));
            return Ok(statements);
        };
        let ours = self.reissued(&have[place]);
        // A service account that ours lets in already stays there, whatever others have added since.
        if let Some(grant) = self.grant_of(&ours) {
            lacking.extend(wanted.iter().filter(|it| grant.lets_in(it)).cloned());
        }
        if lacking.is_empty() {
            statements.remove(place);
        } else {
            statements[place] = self.amended(&ours, &lacking)?;
        }
        Ok(statements)
    }

    /// Takes out the Allows that are for none but the service accounts that the task has `named`.
    pub fn revoke(&self, named: &BTreeSet<String>, have: &[Value], warnings: &mut Vec<String>) -> Vec<Value> {
        let is_the_tasks = |statement: &Value| {
            let grant = self.grant_of(statement);
            grant.is_some_and(|grant| grant.is_within(named) && !grant.is_for_another_audience)
                && has_only_principal(statement, &json!({"Federated": self.arn()}))
        };
        let kept: Vec<Value> = have.iter().filter(|it| !is_the_tasks(it)).cloned().collect();
        for statement in kept.iter().filter(|it| self.is_named_by(it)) {
            warnings.push(format!(
                "{} stays, and still lets in {}; to remove it, list those in `service_accounts`, or set `purge_trust: true`",
                title(statement),
                admitted::naming(std::slice::from_ref(statement))
            ));
        }
        kept
    }

    /// Takes out every Allow that names the provider.
    pub fn revoke_all(&self, have: &[Value]) -> Result<Vec<Value>> {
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
