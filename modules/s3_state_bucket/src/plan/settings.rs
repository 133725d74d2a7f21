//! The plans to create a bucket and to change its settings.

use converge_common::text::{count, quote};
use converge_common::{Diff, Error, Result, State, Stop, tags};

use crate::bucket::{Bucket, Setting};
use crate::lifecycle::Expiry;
use crate::observed::{Found, Need, Observed};
use crate::params::Spec;
use crate::policy::{self, Merged};
use crate::write::{Plan, Request, Write};
use crate::{encryption, lifecycle, report};

/// The settings of the bucket that is to be created, if one is.
pub fn expected(spec: &Spec, have: &Observed) -> Option<Bucket> {
    if spec.state == State::Absent || !matches!(have.found, Found::Nothing) {
        return None;
    }
    Planner::for_settings(spec, have, &Bucket::default()).ok().map(|planner| planner.bucket)
}

/// Assumes no defaults, since other stores lack AWS's. The bucket is read and planned afresh once
/// it exists.
pub fn create(spec: &Spec, have: &Observed) -> Result<Plan, Stop<Need>> {
    // CreateBucket is the one call that takes no expected owner, so the wrong credentials would
    // leave a stray bucket.
    if let Some(owner) = &spec.owner {
        let caller = have.caller.require(Need::Caller)?;
        if caller != owner {
            return Err(Error::refused(format!(
                "it would be created in account {caller}, and `expected_bucket_owner` is {owner}; \
                 use that account's credentials"
            ))
            .into());
        }
    }
    let Planner { plan: settings, bucket, .. } = Planner::for_settings(spec, have, &Bucket::default())?;
    let mut plan = Plan { warnings: settings.warnings, ..Plan::default() };
    let summary = format!("create the bucket in {}", have.store.region);
    plan.write(Write::new(Request::Create(spec.tags.for_creation()?), summary));
    plan.steps.extend(settings.steps);
    plan.diff.create(report::promised(spec, &have.store, &bucket));
    Ok(plan)
}

pub fn update(spec: &Spec, have: &Observed, before: &Bucket) -> Result<Plan> {
    let Planner { mut plan, bucket: after, .. } = Planner::for_settings(spec, have, before)?;
    let (old, new) =
        (report::settings(spec, &have.store, before), report::settings(spec, &have.store, &after));
    for (name, value) in &old {
        if name != "tags" {
            plan.diff.add(name, value, new.get(name));
        }
    }
    if before.tags != after.tags {
        spec.tags.change(&before.tags)?.record(&before.tags, &mut plan.diff);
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
    if old.get("enforce_tls") != new.get("enforce_tls") {
        let is_on = new.get("enforce_tls").is_some_and(|on| on == true);
        plan.diff.cost(if is_on {
            "shuts out clients that use no TLS"
        } else {
            "lets in clients that use no TLS"
        });
    }
    note_costs(before, &after, &mut plan.diff);
    Ok(plan)
}

/// What an existing bucket's users, or its history, can lose by the change.
fn note_costs(before: &Bucket, after: &Bucket, diff: &mut Diff) {
    if after.blocks_public_access() && !before.blocks_public_access() {
        diff.cost("ends any public access");
    }
    if after.is_owner_enforced() && !before.is_owner_enforced() {
        diff.cost("ends any access that an object's ACL grants");
    }
    if let Some(key) =
        after.encryption.key_in_use().filter(|key| Some(*key) != before.encryption.key_in_use())
    {
        diff.cost(format!("shuts out clients that may not use the key {key}"));
    }
    let expires_more =
        |new: &Expiry| before.lifecycle.expiry().is_none_or(|old| new.days < old.days || new.kept < old.kept);
    if let Some(Expiry { days, kept }) = after.lifecycle.expiry().filter(expires_more) {
        let age = count(days.unsigned_abs() as usize, "day");
        let spared =
            kept.map(|kept| format!(", but for the newest {kept} of each object")).unwrap_or_default();
        diff.cost(format!("deletes for good the versions that were replaced over {age} ago{spared}"));
    }
}

/// Plans one setting after another, and keeps the bucket as those writes will leave it.
struct Planner<'a> {
    spec: &'a Spec,
    have: &'a Observed,
    bucket: Bucket,
    plan: Plan,
}

impl<'a> Planner<'a> {
    /// The bucket is closed before anything else is done to it. The policy comes last, because on a
    /// plain HTTP endpoint it can shut out every later request.
    fn for_settings(spec: &'a Spec, have: &'a Observed, bucket: &Bucket) -> Result<Self> {
        let mut planner = Self { spec, have, bucket: bucket.clone(), plan: Plan::default() };
        if spec.block_public_access && !bucket.blocks_public_access() {
            planner.write(
                Request::BlockPublicAccess(bucket.with_public_access_blocked()),
                "block all public access",
            )?;
        }
        if !bucket.is_owner_enforced() {
            let request = Request::EnforceOwnership(bucket.with_owner_enforced());
            planner.write(request, "make the bucket's owner own every object")?;
        }
        planner.encryption()?;
        if !bucket.versioning {
            planner.write(Request::EnableVersioning, "enable versioning")?;
        }
        planner.tags()?;
        planner.lifecycle()?;
        planner.bucket.lifecycle.check_keeps_state()?;
        planner.policy()?;
        Ok(planner)
    }

    fn encryption(&mut self) -> Result<()> {
        let (key, bucket_key) = (self.spec.kms_key_id.as_deref(), self.spec.bucket_key_enabled);
        let wanted = self.bucket.encryption.with(key, bucket_key);
        if bucket_key == Some(true) && !wanted.uses_kms() {
            self.plan.warn("`bucket_key_enabled` has no effect without a KMS key");
        }
        let region = &self.have.store.region;
        // S3 would store such a key, and then refuse every upload.
        let in_use = wanted.key_in_use().and_then(encryption::region_of);
        if let Some(other) = in_use.filter(|other| other != region) {
            return Err(Error::refused(format!(
                "its KMS key would be one of {other}, with which no state can be stored; set `kms_key_id` to a key in {region}"
            )));
        }
        if self.bucket.encryption == wanted {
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
        let change = self.spec.tags.change(&self.bucket.tags)?;
        if change.is_empty() {
            return Ok(());
        }
        let summary =
            match (self.spec.tags.tags.as_ref().filter(|tags| !tags.is_empty()), self.spec.tags.purge) {
                (None, _) => "remove the tags".to_owned(),
                (Some(tags), true) => format!("set the {} and remove any others", tags::naming(tags.keys())),
                (Some(tags), false) => format!("set the {}", tags::naming(tags.keys())),
            };
        // A write replaces the whole set, and S3 refuses one that leaves out its own `aws:` tags.
        let all = change.applied_to(&self.bucket.tags);
        self.write(if all.is_empty() { Request::DeleteTags } else { Request::PutTags(all) }, summary)
    }

    fn lifecycle(&mut self) -> Result<()> {
        let Some(expiry) = self.spec.expiry else { return Ok(()) };
        let Some(merged) = lifecycle::merge(&self.bucket.lifecycle, expiry)? else { return Ok(()) };
        let after = format!("after {} day{}", expiry.days, if expiry.days == 1 { "" } else { "s" });
        let summary = match (expiry.days, expiry.kept) {
            (0, _) => format!("remove the rule {}", lifecycle::RULE_ID),
            (_, None | Some(0)) => format!("expire old versions {after}"),
            (_, Some(kept)) => format!("expire old versions {after}, keeping the newest {kept}"),
        };
        let is_empty = merged.rules().next().is_none();
        match is_empty {
            true => self.write(Request::DeleteLifecycle, summary),
            false => self.write(Request::PutLifecycle(merged), summary),
        }
    }

    fn policy(&mut self) -> Result<()> {
        let (spec, store) = (self.spec, &self.have.store);
        let (document, arn) = (self.bucket.policy.as_deref(), store.arn(&spec.name));
        if spec.enforce_tls.is_none() && store.plain_http {
            if !policy::enforces_tls(document, &arn) {
                self.plan.warn(
                    "TLS is not enforced, since that would lock out this plain http:// endpoint; set `enforce_tls` to decide",
                );
            }
            return Ok(());
        }
        let enforce_tls = spec.enforce_tls != Some(false);
        let request = match policy::merge(document, &arn, enforce_tls)? {
            Merged::Unchanged => return Ok(()),
            Merged::Put(document) => Request::PutPolicy(document),
            Merged::Delete => Request::DeletePolicy,
        };
        if enforce_tls && store.plain_http && spec.skip_unsupported {
            self.plan.warn("`enforce_tls` is skipped: it would lock out this plain http:// endpoint");
            return Ok(());
        }
        if let Request::PutPolicy(document) = &request
            && self.bucket.blocks_public_access()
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
        if !enforce_tls {
            return self.write(request, format!("remove the statement {}", policy::SID));
        }
        if store.plain_http {
            self.plan.warn(
                "the endpoint is plain http://, so a store that enforces the TLS statement will refuse \
                 further requests there",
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
                _ if !self.spec.skip_unsupported => "set `skip_unsupported: true` to go on without",
                _ => {
                    self.plan.warn(format!("{lacks}, so this is skipped: {}", write.summary));
                    return Ok(());
                }
            };
            return Err(answer.clone().within(&format!("{lacks} ({remedy})")));
        }
        let bucket = &mut self.bucket;
        match &write.request {
            Request::BlockPublicAccess(block) => bucket.public_access_block = block.clone(),
            Request::EnforceOwnership(ownership) => bucket.ownership = ownership.clone(),
            Request::Encrypt(encryption) => bucket.encryption = encryption.clone(),
            Request::EnableVersioning => bucket.versioning = true,
            Request::PutTags(tags) => bucket.tags = tags.clone(),
            Request::DeleteTags => bucket.tags.clear(),
            Request::PutLifecycle(lifecycle) => bucket.lifecycle = lifecycle.clone(),
            Request::DeleteLifecycle => bucket.reset(Setting::Lifecycle),
            Request::PutPolicy(document) => bucket.policy = Some(document.clone()),
            Request::DeletePolicy => bucket.policy = None,
            Request::Create(_) | Request::Empty(..) | Request::Delete(_) => {}
        }
        self.plan.write(write);
        Ok(())
    }
}
