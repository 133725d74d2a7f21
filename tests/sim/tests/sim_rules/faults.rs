//! Injected faults, paging and the call log, over the wire.

use std::thread;

use converge_sim::Fault;
use serde_json::json;

use crate::http::{send, try_send};
use crate::*;

#[test]
fn each_fault_acts_or_not_and_answers_or_not() {
    for (fault, status, acts) in [
        (Fault::Throttle, Some(429), false),
        (Fault::ServerError, Some(500), false),
        (Fault::ServerErrorAfter, Some(500), true),
        (Fault::error(403, "AccessDeniedException", "no"), Some(403), false),
        (Fault::Drop, None, false),
        (Fault::DropReply, None, true),
        (Fault::ProxyHtml(404), Some(404), false),
        (Fault::StaleRead, Some(200), true),
    ] {
        let sim = sim();
        sim.inject(fault.clone().on("CreateCluster"));
        let response =
            try_send(sim.url(), "eks", "POST /clusters", "", &sim.cluster_request("c", NONE).to_string());
        assert_eq!(response.as_ref().map(|response| response.status), status, "{fault:?}");
        assert!(
            response
                .is_none_or(|response| response.head.contains("x-amz") != (fault == Fault::ProxyHtml(404)))
        );
        assert_eq!(sim.cluster("c").is_some(), acts, "{fault:?}");
        let call = &sim.calls()[0];
        assert_eq!(
            (call.target.as_str(), call.is_write, call.took_effect, call.status),
            ("c", true, acts, status)
        );
    }
}

#[test]
fn a_rule_counts_matching_requests() {
    let sim = sim_with_cluster();
    let injected = sim.inject(Fault::Throttle.on("DescribeCluster").nth(2).times(2));
    let calls = ["GET /clusters/c", "GET /clusters", "GET /clusters/c", "GET /clusters/c", "GET /clusters/c"];
    assert_eq!(calls.map(|call| send(sim.url(), "eks", call, "").status), [200, 200, 429, 429, 200]);
    assert_eq!(injected.hits(), 2);
    sim.set_rate_limit(0.0, 2);
    assert_eq!([(); 3].map(|()| send(sim.url(), "eks", "GET /clusters", "").status), [200, 200, 429]);
}

#[test]
fn a_hang_lasts_until_it_is_released_or_cleared() {
    for (fault, acts_first, released) in
        [(Fault::Hang, false, true), (Fault::Hang, false, false), (Fault::HangAfter, true, true)]
    {
        let sim = sim_with_cluster();
        let deleting = || sim.cluster("c").unwrap()["status"] == "DELETING";
        let hang = sim.inject(fault.on_any());
        let url = sim.url().to_owned();
        let caller = thread::spawn(move || try_send(&url, "eks", "DELETE /clusters/c", "", ""));
        hang.wait_for_hit();
        assert_eq!((deleting(), sim.calls()[0].status), (acts_first, None));
        if released {
            hang.release()
        } else {
            sim.clear_faults()
        }
        assert_eq!((caller.join().unwrap().is_some(), deleting()), (released, released));
    }
}

#[test]
fn a_stale_read_sees_its_own_resource_one_change_ago() {
    let sim = sim_with_cluster();
    sim.inject(Fault::StaleRead.on_any().always());
    let profile = || send(sim.url(), "eks", "GET /clusters/c/fargate-profiles/p", "");
    sim.eks("POST", "/clusters/c/fargate-profiles", sim.fargate_profile_request("p", NONE));
    assert_eq!(profile().status, 404);
    sim.finish(converge_sim::Op::FargateCreate);
    sim.eks("POST", "/clusters/c/updates", json!({"version": "1.35"}));
    assert_eq!(profile().json()["fargateProfile"]["status"], "CREATING");
    sim.settle();
    assert_eq!(profile().json()["fargateProfile"]["status"], "ACTIVE");

    sim.create_bucket("bkt");
    send(sim.url(), "s3", "DELETE /bkt/?publicAccessBlock", "");
    assert_eq!(sim.bucket("bkt").unwrap()["publicAccessBlock"], NONE);
    assert_eq!(send(sim.url(), "s3", "GET /bkt/?publicAccessBlock", "").status, 200);
}

#[test]
fn pages_can_be_short_or_empty() {
    let sim = sim();
    for name in ["a", "b", "c"] {
        sim.active_cluster(name);
    }
    sim.set_page_size(2);
    sim.set_empty_pages(true);
    let (mut pages, mut call) = (vec![], "GET /clusters".to_owned());
    loop {
        let page = send(sim.url(), "eks", &call, "").json();
        pages.push(page["clusters"].clone());
        let Some(token) = page["nextToken"].as_str() else { break };
        call = format!("GET /clusters?nextToken={token}");
    }
    assert_eq!(json!(pages), json!([[], ["a", "b"], [], ["c"]]));
}
