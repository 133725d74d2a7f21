//! From any starting state and any valid arguments, a run fails before its first write or converges,
//! and what belongs to others survives.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use converge_e2e::network::{ACCOUNT, KMS_KEY, OTHER_ACCOUNT};
use converge_e2e::property::{Rng, fails_or_converges, for_seeds, maybe, pick, subset};
use converge_e2e::{Value, World, json};

use crate::bucket::fixtures::*;

/// How many cases converged, since a module that refuses everything also keeps the property.
#[derive(Default)]
struct Tally {
    cases: AtomicU32,
    converged: AtomicU32,
}

impl Tally {
    fn count(&self, converged: bool) {
        self.cases.fetch_add(1, Relaxed);
        self.converged.fetch_add(converged.into(), Relaxed);
    }

    #[track_caller]
    fn assert_at_least(self, percent: u32) {
        let (cases, converged) = (self.cases.into_inner(), self.converged.into_inner());
        // One case is a seed that is being repeated.
        assert!(cases == 1 || converged * 100 >= cases * percent, "only {converged} of {cases} converged");
    }
}

fn seed_settings(world: &World, rng: &mut Rng) {
    pick(rng, &[converge_e2e::Sim::create_bucket, converge_e2e::Sim::old_bucket])(world, NAME);
    if let Some(status) = maybe(rng, &["Enabled", "Suspended"]) {
        let document =
            format!("<VersioningConfiguration><Status>{status}</Status></VersioningConfiguration>");
        set(world, "versioning", &document);
    }
    if let Some(key) = maybe(rng, &[None, Some(KMS_KEY), Some("alias/theirs")]) {
        set_encryption(world, "aws:kms", key, pick(rng, &["", "<BucketKeyEnabled>true</BucketKeyEnabled>"]));
    }
    set_tags(world, &subset(rng, &[("Team", "old"), ("Stale", "x")]));
    if rng.bool() {
        world.add_bucket_system_tag(NAME, "aws:cloudformation:stack-name", "state");
    }
    let mut ours = tls_statement(SID, ARN);
    ours["Action"] = pick(rng, &["s3:*", "s3:GetObject"]).into();
    let statements = subset(rng, &[ours, tls_statement("Theirs", ARN), reader_statement("Readers")]);
    if !statements.is_empty() {
        set_policy(world, statements.into());
    }
    let (all, logs) = pick(
        rng,
        &[("<Filter/>", "<Filter><Prefix>l/</Prefix></Filter>"), ("<Prefix/>", "<Prefix>l/</Prefix>")],
    );
    let ours = rule(RULE, pick(rng, &[all, logs]), 30);
    let rules = subset(rng, &[ours, rule("logs", logs, 7)]);
    if !rules.is_empty() {
        set_rules(world, &rules.concat());
    }
}

/// The statements, the rules' scopes and actions, and the tags that no argument may touch.
fn others(world: &World) -> Value {
    let statements: Vec<Value> = statements(world).into_iter().filter(|s| s["Sid"] != SID).collect();
    let scope = |rule: &Value| rule.get("Prefix").unwrap_or(&rule["Filter"]["Prefix"]).clone();
    let rules = rules(world).into_iter().filter(|rule| rule["ID"] != RULE);
    let rules: Vec<Value> =
        rules.map(|rule| json!([scope(&rule), rule["NoncurrentVersionExpiration"]])).collect();
    json!([statements, rules, stored(world)["tags"]["aws:cloudformation:stack-name"]])
}

#[test]
fn any_bucket_converges_to_any_arguments() {
    let tally = Tally::default();
    for_seeds(40, |rng| {
        let (world, existing) = (World::new(), rng.u8(..5) > 0);
        if existing {
            seed_settings(&world, rng);
        }
        let old_tags = world.bucket(NAME).map_or(json!({}), |bucket| bucket["tags"].clone());
        let before = existing.then(|| (others(&world), encryption(&world)));
        let days = maybe(rng, &[0, 30, 90]);
        let wanted = args(json!({
            "block_public_access": maybe(rng, &[true, false]), "enforce_tls": rng.bool(),
            "kms_key_id": maybe(rng, &[KMS_KEY, "alias/ours"]), "bucket_key_enabled": maybe(rng, &[true, false]),
            "noncurrent_version_days": days, "noncurrent_versions_kept": days.and(maybe(rng, &[0, 5])),
            "tags": maybe(rng, &[json!({}), json!({"Team": "new"})]), "purge_tags": maybe(rng, &[true, false]),
            "expected_bucket_owner": maybe(rng, &[ACCOUNT, ACCOUNT, ACCOUNT, OTHER_ACCOUNT]),
        }));
        let real = fails_or_converges(&world, MODULE, &wanted, existing);
        assert_eq!(real.failed(), wanted["expected_bucket_owner"] == OTHER_ACCOUNT, "{real}");
        tally.count(!real.failed());
        if real.failed() {
            return;
        }

        let bucket = stored(&world);
        assert_eq!(bucket["versioning"]["Status"], "Enabled");
        assert_eq!(items(&bucket["ownershipControls"]["Rule"])[0]["ObjectOwnership"], "BucketOwnerEnforced");
        assert!(
            wanted["block_public_access"] == false
                || bucket["publicAccessBlock"]["IgnorePublicAcls"] == "true"
        );
        let mut tags = old_tags.as_object().unwrap().clone();
        if let Some(given) = wanted["tags"].as_object() {
            tags.retain(|key, _| wanted["purge_tags"] != true || key.starts_with("aws:"));
            tags.extend(given.clone());
        }
        assert_eq!(bucket["tags"], Value::Object(tags));
        let denies = |s: &Value| s["Effect"] == "Deny" && s["Action"] == "s3:*";
        match wanted["enforce_tls"] == false {
            true => assert!(!sids(&world).contains(&json!(SID))),
            false => assert!(statements(&world).iter().any(denies)),
        }
        if let Some(days) = days {
            let ours = rules(&world).into_iter().find(|rule| rule["ID"] == RULE).unwrap_or_default();
            assert_eq!(
                ours["NoncurrentVersionExpiration"]["NoncurrentDays"],
                json!((days > 0).then(|| days.to_string()))
            );
            let kept = (days > 0 && wanted["noncurrent_versions_kept"] == 5).then_some("5");
            assert_eq!(ours["NoncurrentVersionExpiration"]["NewerNoncurrentVersions"], json!(kept));
        }
        let key = |rule: &Value| rule["ApplyServerSideEncryptionByDefault"]["KMSMasterKeyID"].clone();
        let old_key = before.as_ref().map(|(_, encryption)| key(encryption)).unwrap_or_default();
        assert_eq!(key(&encryption(&world)), wanted["kms_key_id"].as_str().map_or(old_key, Value::from));
        if let Some(on) = wanted["bucket_key_enabled"].as_bool().filter(|_| real["encryption"] == "aws:kms") {
            assert_eq!(encryption(&world)["BucketKeyEnabled"], on.to_string());
        }
        if let Some((theirs, _)) = before {
            assert_eq!(others(&world), theirs);
        }
    });
    tally.assert_at_least(75);
}

#[test]
fn any_contents_are_deleted_whole_or_not_at_all() {
    let tally = Tally::default();
    for_seeds(30, |rng| {
        let world = with_bucket();
        let keys = ["a.tfstate", "a.tfstate.tflock", "b"];
        let mut newest_is_live = std::collections::BTreeMap::new();
        for _ in 0..rng.u8(..8) {
            match (pick(rng, &keys), maybe(rng, &[LIVE_STATE, EMPTY_STATE, EMPTY_STATE])) {
                (key, Some(body)) => {
                    world.put_object(NAME, key, body);
                    newest_is_live.insert(key, body == LIVE_STATE);
                }
                (key, None) => world.delete_object(NAME, key),
            }
        }
        world.set_page_size(rng.usize(1..5));
        let is_live = |key: &&str| {
            if key.ends_with("lock") {
                world.object(NAME, key).is_some()
            } else {
                newest_is_live.get(key) == Some(&true)
            }
        };
        let (force, discard) = (rng.u8(..4) > 0, rng.u8(..4) == 0);
        let goes = world.version_count(NAME) == 0 || (force && (discard || !keys.iter().any(is_live)));

        let wanted = args(json!({"state": "absent", "force": force, "discard_state": discard}));
        let plan = world.check(MODULE, &wanted);
        // One action stands for all the batches, so the actions are compared here.
        let real = fails_or_converges(&world, MODULE, &wanted, false);
        assert_eq!(plan.operations(), real.operations());
        assert_eq!((!real.failed(), world.bucket(NAME).is_none()), (goes, goes), "{real}");
        tally.count(goes);
    });
    tally.assert_at_least(40);
}
