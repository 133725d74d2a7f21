//! Details that recordings of AWS show.

use std::collections::HashSet;

use converge_sim::network::*;
use serde_json::json;

use crate::http::elements;
use crate::*;

const CONFIG: &str = "/clusters/c/update-config";

#[test]
fn every_incarnation_has_its_own_time_and_arn() {
    let sim = sim_with_cluster();
    let (mut times, mut arns) = (HashSet::new(), HashSet::new());
    for _ in 0..50 {
        let entry = sim.add_access_entry("c", NODE_ROLE, &[], NONE);
        assert!(
            times.insert(entry["createdAt"].to_string()) && arns.insert(entry["accessEntryArn"].to_string())
        );
        sim.eks("DELETE", &format!("/clusters/c/access-entries/{}", converge_sim::encode(NODE_ROLE)), NONE);
    }
    // These two are made by one call.
    let born: Vec<_> =
        sim.access_entries("c").iter().map(|arn| sim.access_entry("c", arn).unwrap()).collect();
    assert_ne!(born[0]["createdAt"], born[1]["createdAt"]);
}

#[test]
fn a_bucket_that_is_made_again_has_a_later_creation_date() {
    let sim = sim();
    let dates = [(); 3].map(|()| {
        sim.create_bucket("bkt");
        let listed = sim.s3("GET", "/", "").text();
        sim.s3("DELETE", "/bkt", "");
        elements(&listed, "CreationDate").concat()
    });
    assert!(dates.is_sorted_by(|a, b| a < b), "{dates:?}");
}

#[test]
fn an_update_lists_its_parameters_as_text() {
    let sim = sim_with_cluster();
    sim.active_nodegroup("c", "n", NONE);
    let params = |uri, body| sim.eks_now("POST", uri, body)["update"]["params"].take();
    assert_eq!(
        params(CONFIG, json!({"accessConfig": {"authenticationMode": "API"}})),
        json!([{"type": "AuthenticationMode", "value": "\"API\""}])
    );
    assert_eq!(
        params(CONFIG, json!({"deletionProtection": true})),
        json!([{"type": "DeletionProtection", "value": "true"}])
    );
    let change =
        json!({"labels": {"addOrUpdateLabels": {"a": "b"}}, "updateConfig": {"updateStrategy": "MINIMAL"}});
    assert_eq!(
        params("/clusters/c/node-groups/n/update-config", change),
        json!([{"type": "LabelsToAdd", "value": r#"{"a":"b"}"#}, {"type": "UpdateStrategy", "value": "MINIMAL"}])
    );
}

#[test]
fn a_cluster_shows_its_protection_and_wants_a_key_by_arn() {
    let sim = sim_with_cluster();
    assert_eq!(sim.cluster("c").unwrap()["deletionProtection"], false);
    let alias = json!({"encryptionConfig": [{"provider": {"keyArn": "alias/eks"}}]});
    refuses(&sim, "POST /clusters", sim.cluster_request("d", alias), INVALID, "keyArn for encryptionConfig");
}

#[test]
fn a_private_ipv6_cluster_opens_to_both_families() {
    let sim = sim();
    let private = json!({"endpointPublicAccess": false, "endpointPrivateAccess": true});
    sim.active_cluster_with(
        "c",
        json!({"kubernetesNetworkConfig": {"ipFamily": "ipv6"}, "resourcesVpcConfig": private}),
    );
    sim.eks_now("POST", CONFIG, json!({"resourcesVpcConfig": {"endpointPublicAccess": true}}));
    assert_eq!(
        sim.cluster("c").unwrap()["resourcesVpcConfig"]["publicAccessCidrs"],
        json!(["0.0.0.0/0", "::/0"])
    );
}

#[test]
fn a_version_has_dates_that_agree_with_its_status() {
    let now = jiff::Timestamp::now().as_second();
    let listed = sim().eks("GET", "/cluster-versions?includeAll=true", NONE);
    for version in listed["clusterVersions"].as_array().unwrap() {
        let past = |member: &str| version[member].as_i64().unwrap() < now;
        let status = match (past("endOfStandardSupportDate"), past("endOfExtendedSupportDate")) {
            (false, _) => "STANDARD_SUPPORT",
            (true, false) => "EXTENDED_SUPPORT",
            (true, true) => "UNSUPPORTED",
        };
        assert_eq!([&version["status"], &version["versionStatus"]], [status; 2]);
    }
}

#[test]
fn a_lifecycle_rule_has_midnights_and_distinct_tags() {
    let sim = sim();
    sim.create_bucket("bkt");
    let put = |filter: &str, time: &str| {
        let rule = format!(
            "<Status>Enabled</Status><Filter>{filter}</Filter><Expiration><Date>2030-01-01T{time}Z</Date></Expiration>"
        );
        sim.try_s3(
            "PUT",
            "/bkt?lifecycle",
            &[],
            format!("<LifecycleConfiguration><Rule>{rule}</Rule></LifecycleConfiguration>"),
        )
    };
    assert_refused(put("", "10:00:00"), "InvalidArgument", "midnight");
    let twice = format!("<And>{}</And>", "<Tag><Key>k</Key><Value>v</Value></Tag>".repeat(2));
    assert_refused(put(&twice, "00:00:00"), "InvalidRequest", "Duplicate Tag Keys");
    put("", "00:00:00.000").unwrap();
}

#[test]
fn deleting_an_unknown_version_in_a_batch_is_no_such_version() {
    let sim = sim();
    sim.create_bucket("bkt");
    let batch = "<Delete><Object><Key>k</Key><VersionId>unknown</VersionId></Object></Delete>";
    let reply = sim.try_s3("POST", "/bkt?delete", &[], batch).unwrap();
    assert_eq!(elements(&reply.text(), "Code"), ["NoSuchVersion"]);
}
