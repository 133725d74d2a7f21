//! Objects, their versions, and emptying a bucket.

use converge_sim::encode;

use crate::http::{elements, send, try_send};
use crate::*;

fn sim_with_bucket() -> Sim {
    let sim = sim();
    sim.versioned_bucket("bkt");
    sim
}

fn delete_request<'a>(versions: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    let objects =
        versions.map(|(key, id)| format!("<Object><Key>{key}</Key><VersionId>{id}</VersionId></Object>"));
    format!("<Delete>{}</Delete>", objects.collect::<String>())
}

#[test]
fn a_lock_file_is_exclusive_and_its_marker_blocks_the_delete() {
    let sim = sim_with_bucket();
    let lock = || sim.try_s3("PUT", "/bkt/s.tflock", &[("if-none-match", "*")], "held");
    let id = lock().unwrap().header("x-amz-version-id").unwrap().to_owned();
    assert_refused(lock(), "PreconditionFailed", "");
    sim.delete_object("bkt", "s.tflock");
    assert_refused(sim.try_s3("GET", "/bkt/s.tflock", &[], ""), "NoSuchKey", "");
    sim.s3("DELETE", &format!("/bkt/s.tflock?versionId={id}"), "");
    assert_eq!(elements(&sim.s3("GET", "/bkt?list-type=2", "").text(), "KeyCount"), ["0"]);
    assert_refused(sim.try_s3("DELETE", "/bkt", &[], ""), "BucketNotEmpty", "");
    lock().unwrap();
}

#[test]
fn chunked_uploads_and_ranges() {
    let sim = sim_with_bucket();
    let streaming = "x-amz-content-sha256: STREAMING-UNSIGNED-PAYLOAD-TRAILER\r\n";
    let body = "2\r\nhe\r\n3\r\nllo\r\n0\r\nx-amz-checksum-crc32:NhCmhg==\r\n\r\n";
    assert_eq!(try_send(sim.url(), "s3", "PUT /bkt/k", streaming, body).unwrap().status, 200);
    let part = sim.try_s3("GET", "/bkt/k", &[("range", "bytes=1-99")], "").unwrap();
    assert_eq!(
        (part.status, part.text(), part.header("content-range")),
        (206, "ello".into(), Some("bytes 1-4/5"))
    );
    assert_refused(sim.try_s3("GET", "/bkt/k", &[("range", "bytes=5-")], ""), "InvalidRange", "");
    assert!(send(sim.url(), "s3", "HEAD /bkt/k", "").head.contains("content-length: 5"));
}

#[test]
fn listings_encode_keys_and_fold_folders() {
    let sim = sim_with_bucket();
    for key in ["a b+\u{1}", "env:/x/s", "env:/x/t", "env:/y/s"] {
        sim.put_object("bkt", key, "");
    }
    assert_eq!(
        elements(&sim.s3("GET", "/bkt?versions&encoding-type=url&max-keys=1", "").text(), "NextKeyMarker"),
        ["a+b%2B%01"]
    );
    assert!(roxmltree::Document::parse(&sim.s3("GET", "/bkt?versions", "").text()).is_err());
    let folders = sim.s3("GET", "/bkt?list-type=2&prefix=env:/&delimiter=/", "").text();
    assert_eq!(elements(&folders, "Prefix"), ["env:/", "env:/x/", "env:/y/"]);
    assert_refused(
        sim.try_s3("GET", "/bkt?versions&version-id-marker=null", &[], ""),
        "InvalidArgument",
        "key marker",
    );
}

#[test]
fn a_listing_continues_from_a_deleted_version() {
    let sim = sim();
    sim.create_bucket("bkt");
    sim.seed_versions("bkt", 5, 1, false);
    sim.versioned_bucket("bkt");
    sim.seed_versions("bkt", 15, 3, true);
    let (mut markers, mut latest) = (String::new(), 0);
    loop {
        let page = sim.s3("GET", &format!("/bkt?versions&max-keys=2{markers}"), "").text();
        latest += elements(&page, "IsLatest").iter().filter(|flag| *flag == "true").count();
        let (keys, ids) = (elements(&page, "Key"), elements(&page, "VersionId"));
        sim.s3("POST", "/bkt?delete", delete_request(keys.iter().zip(&ids)));
        let Some(key) = elements(&page, "NextKeyMarker").pop() else { break };
        markers = format!(
            "&key-marker={}&version-id-marker={}",
            encode(&key),
            elements(&page, "NextVersionIdMarker")[0]
        );
    }
    // Deleting a key's two newest versions made the third its latest.
    assert_eq!((sim.version_count("bkt"), latest), (0, 10));
}

#[test]
fn delete_objects_reports_each_failure_inside_a_200() {
    let sim = sim_with_bucket();
    let keys = ["free", "locked", "flaky"].map(String::from);
    let ids = keys.each_ref().map(|key| sim.put_object("bkt", key, ""));
    sim.lock_object("bkt", "locked");
    sim.fail_deletes("bkt", "flaky", "InternalError", 1);
    let delete =
        || elements(&sim.s3("POST", "/bkt?delete", delete_request(keys.iter().zip(&ids))).text(), "Code");
    assert_eq!(delete(), ["AccessDenied", "InternalError"]);
    assert_eq!(delete(), ["AccessDenied"]);
    assert_eq!(sim.version_count("bkt"), 1);
    assert_refused(sim.try_s3("POST", "/bkt?delete", &[], "<Delete/>"), "MalformedXML", "");
}
