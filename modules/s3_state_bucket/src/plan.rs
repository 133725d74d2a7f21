//! From what was observed to the writes, in the order in which they are made.

use std::convert::Infallible;

use converge_common::text::quote;
use converge_common::{Error, Result, State, tags};

use crate::bucket::{Bucket, Found, OWNER_ENFORCED, Observed, Setting};
use crate::encryption::{self, Encryption};
use crate::params::Want;
use crate::policy::{self, Merged};
use crate::write::{Request, Write};
use crate::{lifecycle, report};

type Plan = converge_common::Plan<Write, Infallible>;

pub fn plan(want: &Want, have: &Observed) -> Result<Plan> {
    let mut plan = Plan::default();
    match &have.found {
        Found::Nothing { .. } if want.state == State::Absent => return Ok(plan),
        Found::Nothing { caller } => return create(want, have, caller.as_deref()),
        Found::Settings(bucket) => return update(want, have, bucket),
        Found::LiveState(blockers) => return Err(blockers.refusal()),
        Found::Objects { key, .. } if !want.force => {
            return Err(Error::refused(format!(
                "it still holds objects, old versions or delete markers, such as {}; \
                 set `force: true` to delete them with it",
                quote(key)
            )));
        }
        Found::Objects { clearance, .. } => {
            plan.write(Write::new(
                Request::Empty(*clearance),
                "delete every object version and delete marker",
            ));
        }
        Found::Empty => {}
    }
    plan.write(Write::new(Request::Delete, "delete the bucket"));
    plan.diff.delete();
    Ok(plan)
}

/// The settings of the bucket that is to be created, if one is.
pub fn expected(want: &Want, have: &Observed) -> Option<Bucket> {
    if want.state == State::Absent || !matches!(have.found, Found::Nothing { .. }) {
        return None;
    }
    Planner::raise(want, have, &Bucket::default()).ok().map(|planner| planner.bucket)
}

/// Assumes no defaults, since other stores lack AWS's. The bucket is read and planned afresh once
/// it exists.
fn create(want: &Want, have: &Observed, caller: Option<&str>) -> Result<Plan> {
    if let Some((owner, caller)) = want.owner.as_deref().zip(caller).filter(|(owner, caller)| owner != caller)
    {
        return Err(Error::refused(format!(
            "it would be created in account {caller}, and `expected_bucket_owner` is {owner}; \
             use that account's credentials"
        )));
    }
    let Planner { plan: settings, bucket, .. } = Planner::raise(want, have, &Bucket::default())?;
    let mut plan = Plan { warnings: settings.warnings, ..Plan::default() };
    let summary = format!("create the bucket in {}", have.store.region);
    plan.write(Write::new(Request::Create(want.tags.for_creation()), summary));
    plan.steps.extend(settings.steps);
    plan.diff.create(report::promised(want, &have.store, &bucket));
    Ok(plan)
}

fn update(want: &Want, have: &Observed, before: &Bucket) -> Result<Plan> {
    let Planner { mut plan, bucket: after, .. } = Planner::raise(want, have, before)?;
    let (old, new) =
        (report::settings(want, &have.store, before), report::settings(want, &have.store, &after));
    for (name, value) in &old {
        if name != "tags" {
            plan.diff.add(name, value, new.get(name));
        }
    }
    if before.tags != after.tags {
        want.tags.change(&before.tags)?.record(&before.tags, &mut plan.diff);
    }
    // Mending our own rule or statement may change none of the values above.
    if before.lifecycle != after.lifecycle && before.lifecycle.expiry() == after.lifecycle.expiry() {
        let now = after.lifecycle.ours().map(|_| "as the module writes it");
        plan.diff.add("lifecycle_rule", "edited", now);
    }
    if old.get("enforce_tls") == new.get("enforce_tls") {
        let statement = |bucket: &Bucket| policy::ours(bucket.policy.as_deref());
        plan.diff.add("policy_statement", statement(before), statement(&after));
    }
    Ok(plan)
}

/// Plans one setting after another, and keeps the bucket as those writes will leave it.
struct Planner<'a> {
    want: &'a Want,
    have: &'a Observed,
    bucket: Bucket,
    plan: Plan,
}

impl<'a> Planner<'a> {
    /// The bucket is closed before anything else is done to it. The policy comes last, because on a
    /// plain HTTP endpoint it can shut out every later request.
    fn raise(want: &'a Want, have: &'a Observed, bucket: &Bucket) -> Result<Self> {
        let mut planner = Self { want, have, bucket: bucket.clone(), plan: Plan::default() };
        if want.block_public_access && !bucket.public_access_block {
            planner.write(Request::BlockPublicAccess, "block all public access")?;
        }
        if bucket.ownership.as_deref() != Some(OWNER_ENFORCED) {
            planner.write(Request::EnforceOwnership, "make the bucket's owner own every object")?;
        }
        planner.encryption()?;
        if !bucket.versioning {
            planner.write(Request::EnableVersioning, "enable versioning")?;
        }
        planner.tags()?;
        planner.lifecycle()?;
        planner.policy()?;
        Ok(planner)
    }

    fn encryption(&mut self) -> Result<()> {
        let (key, bucket_key) = (self.want.kms_key_id.as_deref(), self.want.bucket_key_enabled);
        let wanted = Encryption::wanted(self.bucket.encryption.as_ref(), key, bucket_key);
        if bucket_key == Some(true) && !wanted.uses_kms() {
            self.plan.warn("`bucket_key_enabled` has no effect without a KMS key");
        }
        let region = &self.have.store.region;
        if let Some(other) = key.and_then(encryption::region_of).filter(|other| other != region) {
            self.plan.warn(format!(
                "`kms_key_id` names a key in {other}; S3 accepts that, but uploads need a key in {region}"
            ));
        }
        if self.bucket.encryption.as_ref() == Some(&wanted) {
            return Ok(());
        }
        let mut summary = match key {
            Some(key) => format!("encrypt new objects with the KMS key {key}"),
            None => "set default encryption".to_owned(),
        };
        if let Some(on) = bucket_key.filter(|_| wanted.uses_kms()) {
            summary += if on { ", bucket key on" } else { ", bucket key off" };
        }
        self.write(Request::Encrypt(wanted), summary)
    }

    fn tags(&mut self) -> Result<()> {
        let change = self.want.tags.change(&self.bucket.tags)?;
        if change.is_empty() {
            return Ok(());
        }
        let summary = match (self.want.tags.for_creation(), self.want.tags.purge) {
            (None, _) => "remove the tags".to_owned(),
            (Some(tags), true) => format!("set the {} and remove any others", tags::naming(tags.keys())),
            (Some(tags), false) => format!("set the {}", tags::naming(tags.keys())),
        };
        // A write replaces the whole set, and S3 refuses one that leaves out its own `aws:` tags.
        let all = change.applied_to(&self.bucket.tags);
        self.write(if all.is_empty() { Request::DeleteTags } else { Request::PutTags(all) }, summary)
    }

    fn lifecycle(&mut self) -> Result<()> {
        let Some(expiry) = self.want.expiry else { return Ok(()) };
        let Some(merged) = lifecycle::merge(&self.bucket.lifecycle, expiry)? else { return Ok(()) };
        let after = format!("after {} day{}", expiry.days, if expiry.days == 1 { "" } else { "s" });
        let summary = match (expiry.days, expiry.kept) {
            (0, _) => format!("remove the rule {}", lifecycle::RULE_ID),
            (_, None | Some(0)) => format!("expire old versions {after}"),
            (_, Some(kept)) => format!("expire old versions {after}, keeping the newest {kept}"),
        };
        match merged.rules.is_empty() {
            true => self.write(Request::DeleteLifecycle, summary),
            false => self.write(Request::PutLifecycle(merged), summary),
        }
    }

    fn policy(&mut self) -> Result<()> {
        let (want, store) = (self.want, &self.have.store);
        let request =
            match policy::merge(self.bucket.policy.as_deref(), &store.arn(&want.name), want.enforce_tls)? {
                Merged::Unchanged => return Ok(()),
                Merged::Put(document) => Request::PutPolicy(document),
                Merged::Delete => Request::DeletePolicy,
            };
        if want.enforce_tls && store.plain_http && want.skip_unsupported {
            self.plan.warn("`enforce_tls` is skipped: it would lock out this plain http:// endpoint");
            return Ok(());
        }
        if let Request::PutPolicy(document) = &request
            && self.bucket.public_access_block
            && let Some(sid) = policy::public_statement(document)
        {
            let which = if sid.is_empty() {
                "a statement".to_owned()
            } else {
                format!("the statement {}", quote(&sid))
            };
            return Err(Error::refused(format!(
                "{which} makes its policy public, and with public access blocked S3 refuses to store that \
                 policy again for `enforce_tls`; remove that statement"
            )));
        }
        if !want.enforce_tls {
            return self.write(request, format!("remove the statement {}", policy::SID));
        }
        if store.plain_http {
            self.plan.warn(
                "the endpoint is plain http://, so a store that enforces the TLS statement will refuse \
                 further requests there; `skip_unsupported: true` leaves the statement off",
            );
        }
        self.write(request, format!("deny requests without TLS, by the statement {}", policy::SID))
    }

    /// Plans a write, unless the store is known not to implement its setting.
    fn write(&mut self, request: Request, summary: impl Into<String>) -> Result<()> {
        let write = Write::new(request, summary);
        if let Some((setting, answer)) = write.setting().and_then(|s| self.have.unsupported.get_key_value(&s))
        {
            let lacks = format!("the store does not support {}", setting.words());
            let remedy = match setting {
                Setting::Versioning => "state is not safe without it, so it is never skipped",
                _ if !self.want.skip_unsupported => "set `skip_unsupported: true` to go on without",
                _ => {
                    self.plan.warn(format!("{lacks}, so this is skipped: {}", write.summary));
                    return Ok(());
                }
            };
            return Err(answer.clone().within(&format!("{lacks} ({remedy})")));
        }
        let bucket = &mut self.bucket;
        match &write.request {
            Request::BlockPublicAccess => bucket.public_access_block = true,
            Request::EnforceOwnership => bucket.ownership = Some(OWNER_ENFORCED.to_owned()),
            Request::Encrypt(encryption) => bucket.encryption = Some(encryption.clone()),
            Request::EnableVersioning => bucket.versioning = true,
            Request::PutTags(tags) => bucket.tags = tags.clone(),
            Request::DeleteTags => bucket.tags.clear(),
            Request::PutLifecycle(lifecycle) => bucket.lifecycle = lifecycle.clone(),
            Request::DeleteLifecycle => bucket.lifecycle.rules.clear(),
            Request::PutPolicy(document) => bucket.policy = Some(document.clone()),
            Request::DeletePolicy => bucket.policy = None,
            Request::Create(_) | Request::Empty(_) | Request::Delete => {}
        }
        self.plan.write(write);
        Ok(())
    }
}
