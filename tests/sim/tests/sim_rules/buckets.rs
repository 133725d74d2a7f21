//! Buckets and their settings.

use std::time::Duration;

use converge_sim::Op;
use converge_sim::network::OTHER_ACCOUNT;
use serde_json::json;

use crate::http::{elements, send, try_send};
use crate::*;

const ENABLED: &str = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>";
const HOUR: Duration = Duration::from_secs(3600);

fn sim_with_bucket() -> Sim {
    let sim = sim();
    sim.create_bucket("bkt");
    sim
}

#[track_caller]
fn refuses_setting(sim: &Sim, setting: &str, body: impl ToString, code: &str) {
    let before = sim.snapshot();
    assert_refused(sim.try_s3("PUT", &format!("/bkt/?{setting}"), &[], body.to_string()), code, "");
    assert_eq!(sim.snapshot(), before);
}

fn tagging(key: &str, value: &str) -> String {
    format!("<Tagging><TagSet><Tag><Key>{key}</Key><Value>{value}</Value></Tag></TagSet></Tagging>")
}

#[test]
fn creating_depends_on_name_region_and_owner() {
    let sim = sim_with_bucket();
    let europe = sim.in_region("eu-west-1");
    let config = |content: &str| format!("<CreateBucketConfiguration>{content}</CreateBucketConfiguration>");
    for name in ["ab", "Upper", "a..b", "10.0.0.1", "xn--a", "a-s3alias"] {
        assert_refused(sim.try_s3("PUT", &format!("/{name}"), &[], ""), "InvalidBucketName", "");
    }
    let constrained = config("<LocationConstraint>us-east-1</LocationConstraint>");
    assert_refused(sim.try_s3("PUT", "/new", &[], constrained), "InvalidLocationConstraint", "");
    assert_refused(europe.try_s3("PUT", "/new", &[], ""), "IllegalLocationConstraintException", "");
    assert_eq!(sim.s3("PUT", "/bkt", "").status, 200);
    let tagged = config("<Tags><Tag><Key>k</Key><Value/></Tag></Tags>");
    assert_refused(sim.try_s3("PUT", "/bkt", &[], tagged), "BucketAlreadyOwnedByYou", "");
    sim.foreign_bucket("theirs");
    assert_refused(sim.try_s3("PUT", "/theirs", &[], ""), "BucketAlreadyExists", "");
    assert_refused(
        sim.try_s3("HEAD", "/bkt", &[("x-amz-expected-bucket-owner", OTHER_ACCOUNT)], ""),
        "AccessDenied",
        "",
    );

    europe.create_bucket("far");
    let moved = send(sim.url(), "s3", "HEAD /far/", "");
    assert_eq!((moved.status, moved.body.as_str()), (301, ""));
    assert!(moved.head.contains("x-amz-bucket-region: eu-west-1") && !moved.head.contains("location:"));
    assert_refused(sim.in_region("cn-north-1").try_s3("HEAD", "/bkt", &[], ""), "NoSuchBucket", "");
    let hosted = try_send(sim.url(), "s3", "HEAD /", "host: bkt.s3.us-east-1.amazonaws.com\r\n", "");
    assert_eq!(hosted.unwrap().status, 200);
}

#[test]
fn a_bad_setting_is_refused() {
    let sim = sim_with_bucket();
    refuses_setting(&sim, "versioning", ENABLED.replace("Enabled", "enabled"), "MalformedXML");
    refuses_setting(
        &sim,
        "versioning",
        "<VersioningConfiguration/>",
        "IllegalVersioningConfigurationException",
    );
    let keyed = "<ServerSideEncryptionConfiguration><Rule><ApplyServerSideEncryptionByDefault><SSEAlgorithm>AES256\
                 </SSEAlgorithm><KMSMasterKeyID>k</KMSMasterKeyID></ApplyServerSideEncryptionByDefault></Rule>\
                 </ServerSideEncryptionConfiguration>";
    refuses_setting(&sim, "encryption", keyed, "InvalidArgument");
    sim.add_acl_grant("bkt");
    let enforced = "<OwnershipControls><Rule><ObjectOwnership>BucketOwnerEnforced</ObjectOwnership></Rule></OwnershipControls>";
    refuses_setting(&sim, "ownershipControls", enforced, "InvalidBucketAclWithObjectOwnership");
    refuses_setting(&sim, "tagging", tagging("k", "a,b"), "InvalidTag");
    refuses_setting(&sim, "tagging", tagging("aws:new", ""), "InvalidTag");
    sim.add_bucket_system_tag("bkt", "aws:stack", "s");
    refuses_setting(&sim, "tagging", tagging("k", "v"), "InvalidTag");
    sim.enable_abac("bkt");
    refuses_setting(&sim, "tagging", tagging("aws:stack", "s"), "BadRequest");
    refuses_setting(&sim, "website", "", "NotImplemented");
    sim.be_compatible_store();
    refuses_setting(&sim, "ownershipControls", enforced, "NotImplemented");
}

#[test]
fn a_bad_lifecycle_is_refused() {
    let sim = sim_with_bucket();
    let rule = |id: &str, rest: &str| format!("<Rule><ID>{id}</ID><Status>Enabled</Status>{rest}</Rule>");
    let expire = |days: u32| format!("<Expiration><Days>{days}</Days></Expiration>");
    let good = rule("a", &format!("<Filter/>{}", expire(1)));
    for (rules, code) in [
        (String::new(), "MalformedXML"),
        (rule("a", &expire(1)), "MalformedXML"),
        (rule("a", "<Filter/><Expiration/>"), "MalformedXML"),
        (rule("a", &format!("<Filter/>{}", expire(0))), "InvalidArgument"),
        (good.repeat(2), "InvalidArgument"),
        (good.clone() + &rule("b", &format!("<Prefix>x</Prefix>{}", expire(1))), "InvalidRequest"),
    ] {
        refuses_setting(
            &sim,
            "lifecycle",
            format!("<LifecycleConfiguration>{rules}</LifecycleConfiguration>"),
            code,
        );
    }
    sim.s3("PUT", "/bkt?lifecycle", format!("<LifecycleConfiguration>{good}</LifecycleConfiguration>"));
    assert_eq!(sim.bucket("bkt").unwrap()["lifecycle"]["Rule"][0]["Expiration"]["Days"], "1");
}

#[test]
fn a_policy_is_checked_and_rewritten() {
    let sim = sim_with_bucket();
    let policy = |member: &str, value: Value| {
        let mut statement = json!({
            "Effect": "Allow",
            "Principal": {"AWS": [OTHER_ACCOUNT]},
            "Action": ["s3:GetObject", "s3:PutObject"],
            "Resource": ["arn:aws:s3:::bkt/*"],
            "Condition": {"Bool": {"aws:SecureTransport": true}},
        });
        statement[member] = value;
        json!({"Version": "2012-10-17", "Statement": [statement]})
    };
    refuses_setting(&sim, "policy", format!(" {}", policy("Sid", json!("a"))), "MalformedPolicy");
    refuses_setting(&sim, "policy", json!({"Statement": []}), "MalformedPolicy");
    refuses_setting(&sim, "policy", policy("Resource", json!("arn:aws-cn:s3:::bkt")), "MalformedPolicy");
    refuses_setting(&sim, "policy", policy("Principal", json!({"AWS": "AROADELETED"})), "MalformedPolicy");
    refuses_setting(&sim, "policy", policy("Principal", json!("*")), "AccessDenied");
    sim.s3("PUT", "/bkt?policy", policy("Sid", json!("a")).to_string());
    let stored = json!([{
        "Sid": "a",
        "Effect": "Allow",
        "Principal": {"AWS": "arn:aws:iam::210987654321:root"},
        "Action": ["s3:PutObject", "s3:GetObject"],
        "Resource": "arn:aws:s3:::bkt/*",
        "Condition": {"Bool": {"aws:SecureTransport": "true"}},
    }]);
    assert_eq!(sim.bucket("bkt").unwrap()["policy"]["Statement"], stored);
}

#[test]
fn writes_need_a_checksum_conflict_and_flicker() {
    let sim = sim_with_bucket();
    sim.set_duration(Op::BucketWrite, Duration::ZERO);
    sim.set_duration(Op::BucketConflict, HOUR);
    sim.set_duration(Op::BucketFlicker, HOUR);
    let put = |headers: &str| try_send(sim.url(), "s3", "PUT /bkt/?versioning", headers, ENABLED).unwrap();
    assert_eq!(elements(&put("").body, "Code"), ["InvalidRequest"]);
    assert_eq!(elements(&put("x-amz-checksum-crc32: AAAAAA==\r\n").body, "Code"), ["BadDigest"]);
    assert_eq!(put("x-amz-checksum-crc32c: AAAAAA==\r\n").status, 200);
    assert_eq!(
        elements(&send(sim.url(), "s3", "DELETE /bkt/?policy", "").body, "Code"),
        ["OperationAborted"]
    );
    let enabled = || send(sim.url(), "s3", "GET /bkt/?versioning", "").body.contains("Enabled");
    assert_eq!([enabled(), enabled(), enabled(), enabled()], [false, true, false, true]);
    sim.settle();
    assert!(enabled());
    assert_eq!(send(sim.url(), "s3", "DELETE /bkt/?policy", "").status, 204);
}

#[test]
fn a_write_in_flight_aborts_another() {
    let sim = sim_with_bucket();
    sim.set_duration(Op::BucketWrite, HOUR);
    let url = sim.url().to_owned();
    std::thread::spawn(move || try_send(&url, "s3", "DELETE /bkt/?policy", "", ""));
    sim.wait_until("the first write", || !sim.writes().is_empty());
    assert_eq!(send(sim.url(), "s3", "DELETE /bkt/?lifecycle", "").status, 409);
}

#[test]
fn a_new_bucket_comes_and_goes_and_a_deleted_one_lingers() {
    let sim = sim();
    for op in [Op::BucketUnseen, Op::BucketLingers, Op::BucketNameTaken] {
        sim.set_duration(op, HOUR);
    }
    let status = |call| send(sim.url(), "s3", call, "").status;
    assert_eq!(["PUT /bkt/", "HEAD /bkt/", "HEAD /bkt/", "HEAD /bkt/"].map(status), [200, 404, 200, 404]);
    sim.settle();
    assert_eq!(
        ["DELETE /bkt/", "HEAD /bkt/", "GET /bkt/?versioning", "PUT /bkt/"].map(status),
        [204, 200, 404, 409]
    );
}
