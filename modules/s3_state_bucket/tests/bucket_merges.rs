//! The pure parts: the policy merge, the lifecycle merge, and telling live state from other objects.

use std::io::{Read, repeat};

use converge_common::Kind;
use s3_state_bucket::lifecycle::{self, Expiry, Lifecycle, RULE_ID};
use s3_state_bucket::policy::{self, Merged, SID};
use s3_state_bucket::state::{Reason, judge};
use s3_state_bucket::xml::Xml;
use serde_json::{Value, json};

const ARN: &str = "arn:aws:s3:::state";

/// Users' buckets hold this, so every later release must recognise it.
fn stored_statement() -> Value {
    json!({
        "Sid": "ConvergeDenyInsecureTransport", "Effect": "Deny", "Principal": "*", "Action": "s3:*",
        "Resource": [ARN, "arn:aws:s3:::state/*"], "Condition": {"Bool": {"aws:SecureTransport": "false"}},
    })
}

fn edited(sid: &str, edits: &Value) -> Value {
    let mut statement = stored_statement();
    statement["Sid"] = sid.into();
    statement.as_object_mut().unwrap().extend(edits.as_object().unwrap().clone());
    statement
}

fn merge(statements: Value, enforce: bool) -> Merged {
    policy::merge(Some(&json!({"Statement": statements}).to_string()), ARN, enforce).unwrap()
}

fn put(statements: Value) -> Merged {
    Merged::Put(json!({"Statement": statements}).to_string())
}

#[test]
fn a_new_policy_has_the_stored_format() {
    let expected = json!({"Version": "2012-10-17", "Statement": [stored_statement()]});
    assert_eq!(policy::merge(None, ARN, true).unwrap(), Merged::Put(expected.to_string()));
    assert_eq!(policy::merge(None, ARN, false).unwrap(), Merged::Unchanged);
}

#[test]
fn an_equivalent_statement_is_enough_under_any_sid() {
    for edits in [
        json!({}),
        json!({"Principal": {"AWS": "*"}}),
        json!({"Principal": {"AWS": ["*"]}, "Action": ["S3:*"]}),
        json!({"Action": "*", "Resource": "*"}),
        json!({"Resource": ["arn:aws:s3:::state/*", ARN]}),
        json!({"Resource": "arn:aws:s3:::state*"}),
        json!({"Condition": {"Bool": {"aws:securetransport": false}}}),
        json!({"Condition": {"BoolIfExists": {"aws:SecureTransport": ["False"]}}}),
        json!({"Condition": {"Bool": {"aws:SecureTransport": "false", "aws:PrincipalIsAWSService": "false"}}}),
        json!({"Condition": {"Bool": {"aws:SecureTransport": false}, "BoolIfExists": {"aws:PrincipalIsAWSService": false}}}),
    ] {
        for sid in [SID, "EnforcedTLS", ""] {
            assert_eq!(merge(json!([edited(sid, &edits)]), true), Merged::Unchanged, "{edits}");
            assert_eq!(merge(edited(sid, &edits), true), Merged::Unchanged, "{edits}, not in a list");
        }
    }
    let halves = [ARN, "arn:aws:s3:::state/*"].map(|resource| edited("", &json!({"Resource": resource})));
    assert_eq!(merge(json!(halves), true), Merged::Unchanged);
}

#[test]
fn a_weaker_statement_is_kept_if_it_is_anothers_and_mended_if_it_is_ours() {
    for edits in [
        json!({"Effect": "Allow"}),
        json!({"Resource": [ARN, "arn:aws:s3:::state/?"]}),
        json!({"Condition": {"Bool": {"aws:PrincipalIsAWSService": "false"}}}),
        json!({"Condition": {"Bool": {"aws:SecureTransport": "false", "aws:PrincipalIsAWSService": "true"}}}),
        json!({"Principal": {"AWS": "arn:aws:iam::123456789012:root"}}),
        json!({"Principal": {"Service": "*"}}),
        json!({"Action": "s3:GetObject"}),
        json!({"Resource": ARN}),
        json!({"Resource": "arn:aws:s3:::state/*"}),
        json!({"Resource": [ARN, "arn:aws:s3:::state/prod/*"]}),
        json!({"Resource": ["arn:aws-cn:s3:::state", "arn:aws-cn:s3:::state/*"]}),
        json!({"Condition": {"Bool": {"aws:SecureTransport": "true"}}}),
        json!({"Condition": {"Bool": {"aws:SecureTransport": "false", "aws:ViaAWSService": "false"}}}),
        json!({"Condition": {"Bool": {"aws:SecureTransport": "false"}, "Null": {"aws:SourceVpc": "true"}}}),
    ] {
        let theirs = edited("Theirs", &edits);
        assert_eq!(merge(json!([theirs]), true), put(json!([theirs, stored_statement()])), "{edits}");
        let mended = put(json!([stored_statement(), theirs]));
        assert_eq!(merge(json!([edited(SID, &edits), theirs]), true), mended, "{edits}");
    }
}

#[test]
fn turning_tls_off_removes_only_our_statement() {
    let theirs = edited("Theirs", &json!({}));
    assert_eq!(merge(json!([theirs]), false), Merged::Unchanged);
    assert_eq!(merge(json!([stored_statement(), theirs]), false), put(json!([theirs])));
    assert_eq!(merge(json!([stored_statement()]), false), Merged::Delete);
}

#[test]
fn a_policy_that_is_full_or_unreadable_is_never_replaced() {
    let full = json!({"Statement": [{"Sid": "x".repeat(20_400)}]}).to_string();
    assert_eq!(policy::merge(Some(&full), ARN, true).unwrap_err().kind, Kind::Refused);
    for text in ["{", "[]", r#"{"Statement": 7}"#] {
        assert_eq!(policy::merge(Some(text), ARN, true).unwrap_err().kind, Kind::Aws, "{text}");
    }
}

/// `rest` is the rule's scope and any other action.
fn rule(id: &str, rest: &str, days: i32, kept: Option<i32>) -> String {
    let kept = kept.map(|kept| format!("<NewerNoncurrentVersions>{kept}</NewerNoncurrentVersions>"));
    format!(
        "<Rule><ID>{id}</ID>{rest}<Status>Enabled</Status><NoncurrentVersionExpiration>\
         <NoncurrentDays>{days}</NoncurrentDays>{}</NoncurrentVersionExpiration></Rule>",
        kept.unwrap_or_default()
    )
}

fn under(prefix: &str) -> String {
    format!("<Filter><Prefix>{prefix}</Prefix></Filter>")
}

fn rules(rules: impl IntoIterator<Item = String>) -> Lifecycle {
    let mut lifecycle = Lifecycle::default();
    lifecycle.document.children.extend(rules.into_iter().map(|rule| Xml::parse(&rule).unwrap()));
    lifecycle
}

fn expire(have: &Lifecycle, days: i32, kept: Option<i32>) -> Option<Lifecycle> {
    lifecycle::merge(have, Expiry { days, kept }).unwrap()
}

#[test]
fn every_spelling_of_the_whole_bucket_is_the_same_rule() {
    for scope in [&under(""), "<Filter/>", "<Prefix/>"] {
        assert_eq!(expire(&rules([rule("converge-expire-old-versions", scope, 30, None)]), 30, None), None);
    }
}

#[test]
fn our_rule_is_mended_when_it_does_anything_else() {
    let ours = |rest: &str| rule(RULE_ID, rest, 30, None);
    for have in [
        ours(&under("")).replace("Enabled", "Disabled"),
        ours(&under("prod/")),
        ours("<Filter><Future>1</Future></Filter>"),
        ours("<Filter/><Expiration><Days>7</Days></Expiration>"),
    ] {
        assert_eq!(expire(&rules([have]), 30, None), Some(rules([ours(&under(""))])));
    }
}

#[test]
fn the_number_kept_stays_unless_it_is_given() {
    let ours = |days, kept| rules([rule(RULE_ID, &under(""), days, kept)]);
    assert_eq!(expire(&ours(30, Some(5)), 30, None), None);
    assert_eq!(expire(&ours(30, Some(5)), 60, None), Some(ours(60, Some(5))));
    assert_eq!(expire(&ours(30, Some(5)), 30, Some(0)), Some(ours(30, None)));
    assert_eq!(expire(&ours(30, Some(5)), 0, None), Some(Lifecycle::default()));
    assert_eq!(expire(&Lifecycle::default(), 0, None), None);
}

#[test]
fn a_legacy_prefix_moves_into_a_filter_and_never_widens() {
    for prefix in ["logs/", " "] {
        let have = rules([rule("logs", &format!("<Prefix>{prefix}</Prefix>"), 1, None)]);
        let moved = rule("logs", "", 1, None).replace("</Rule>", &(under(prefix) + "</Rule>"));
        assert_eq!(expire(&have, 30, None), Some(rules([moved, rule(RULE_ID, &under(""), 30, None)])));
    }
}

#[test]
fn members_that_we_do_not_know_stay() {
    let theirs =
        rule("theirs", "<Filter><Future>a</Future></Filter><Archive><After>3</After></Archive>", 1, None);
    let with = |days| rules([theirs.clone(), rule(RULE_ID, &(under("") + "<Note>x</Note>"), days, None)]);
    assert_eq!(expire(&with(30), 30, None), None);
    assert_eq!(expire(&with(30), 60, None), Some(with(60)));
}

#[test]
fn a_full_lifecycle_configuration_is_refused() {
    let full = rules((0..1000).map(|n| rule(&n.to_string(), &under(""), 1, None)));
    assert_eq!(lifecycle::merge(&full, Expiry { days: 1, kept: None }).unwrap_err().kind, Kind::Refused);
}

#[test]
fn a_state_is_known_by_its_key_or_its_members() {
    use Reason::{Encrypted, Malformed, Outputs, Resources};
    // The body, then the verdict under a `.tfstate` key and under any other.
    for (body, named, other) in [
        (r#"{"lineage": "a", "resources": []}"#, None, None),
        (r#"{"lineage": "a", "resources": null, "outputs": {}, "other": {"resources": [1]}}"#, None, None),
        (r#"{"outputs": {"id": {}}, "lineage": "a", "resources": []}"#, Some(Outputs), Some(Outputs)),
        (r#"{"lineage": "a", "modules": [{"outputs": {"id": {}}}]}"#, Some(Outputs), Some(Outputs)),
        (r#"{"lineage": "a", "outputs": {"id": {}}, "resources": [{}]}"#, Some(Resources), Some(Resources)),
        (r#"{"outputs": {"id": {}}}"#, Some(Outputs), None),
        (r#"{"lineage": "a", "resources": [{}]}"#, Some(Resources), Some(Resources)),
        (r#"{"resources": [{}], "lineage": "a"}"#, Some(Resources), Some(Resources)),
        ("\u{feff}{\"lineage\": \"a\", \"resources\": [{}]}", Some(Resources), Some(Resources)),
        (r#"{"lineage": "a", "modules": [{"resources": {}}]}"#, None, None),
        (
            r#"{"lineage": "a", "modules": [{}, {"resources": {"a.b": {}}}]}"#,
            Some(Resources),
            Some(Resources),
        ),
        (r#"{"serial": 1, "encrypted_data": "AA=="}"#, Some(Encrypted), Some(Encrypted)),
        (r#"{"lineage": "a", "resources": ["#, Some(Malformed), Some(Malformed)),
        (r#"{"lineage": "a", "resources": []} x"#, Some(Malformed), Some(Malformed)),
        (r#"{"resources": "gone", "lineage": "a"}"#, Some(Malformed), Some(Malformed)),
        (r#"{"resources": [{}]}"#, Some(Resources), None),
        (r#"{"data": {"lineage": "a", "resources": [{}]}}"#, Some(Malformed), None),
        ("[]", Some(Malformed), None),
        ("lineage", Some(Malformed), None),
        ("", Some(Malformed), None),
    ] {
        assert_eq!(judge("env:/a/x.tfstate", body.as_bytes()), named, "{body}");
        assert_eq!(judge("notes", body.as_bytes()), other, "{body}");
    }
}

#[test]
fn an_object_is_read_no_further_than_the_answer_needs() {
    for (start, verdict) in
        [("PK", None), (r#"{"lineage": "a", "resources": [{}, ""#, Some(Reason::Resources))]
    {
        let mut rest = repeat(b'x').take(1_000_000);
        assert_eq!(judge("state", start.as_bytes().chain(&mut rest)), verdict);
        assert!(rest.limit() > 900_000, "{start}");
    }
}
