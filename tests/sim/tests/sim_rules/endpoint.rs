//! A cluster's Kubernetes endpoint.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use converge_sim::network::{ACCOUNT, USER_ARN};
use converge_sim::{Answer, Op, Review, encode};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::json;

use crate::http::{Response, connect, exchange, send};
use crate::signer::Signer;
use crate::*;

/// Asks `cluster`'s endpoint, trusting only the CA of the cluster `trusted`.
pub fn ask(
    sim: &Sim,
    cluster: &str,
    trusted: &str,
    call: &str,
    headers: &str,
    body: &str,
) -> Option<Response> {
    let ca = BASE64_STANDARD
        .decode(sim.cluster(trusted).unwrap()["certificateAuthority"]["data"].as_str().unwrap());
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(&ca.unwrap()).unwrap()).unwrap();
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, which loopback does not need")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(config.with_root_certificates(roots).with_no_client_auth());
    let tls = ClientConnection::new(config, "127.0.0.1".try_into().unwrap()).unwrap();
    let stream = connect(sim.cluster(cluster).unwrap()["endpoint"].as_str().unwrap());
    exchange(StreamOwned::new(tls, stream), call, headers, body)
}

fn probe(sim: &Sim, cluster: &str, trusted: &str, path: &str, headers: &str) -> Option<u16> {
    Some(ask(sim, cluster, trusted, &format!("GET {path}"), headers, "")?.status)
}

/// The header that kubectl sends. The URL in it is only text: nobody is asked for it.
pub fn bearer(signer: &Signer, cluster: &str) -> String {
    let url = "https://sts.us-east-1.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15";
    let url = signer.presign(url, &[("x-k8s-aws-id", cluster)]);
    format!("authorization: Bearer k8s-aws-v1.{}\r\n", BASE64_URL_SAFE_NO_PAD.encode(url))
}

/// Whether `c` allows what is asked, such as `list pods web`. None for 401.
fn can(sim: &Sim, bearer: &str, asked: &str) -> Option<bool> {
    let words: Vec<_> = asked.split(' ').collect();
    let spec =
        json!({"resourceAttributes": {"verb": words[0], "resource": words[1], "namespace": words.get(2)}});
    let call = "POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    let response = ask(sim, "c", "c", call, bearer, &json!({"spec": spec}).to_string()).unwrap();
    assert!([201, 401].contains(&response.status), "{response:?}");
    response.json()["status"]["allowed"].as_bool()
}

#[test]
fn access_is_refused_then_denied_then_granted() {
    let sim = sim_with_cluster();
    let role = format!("arn:aws:iam::{ACCOUNT}:role/team/dev");
    sim.add_key("AKIADEV", &format!("arn:aws:sts::{ACCOUNT}:assumed-role/dev/ann"));
    let dev = bearer(&Signer { key: "AKIADEV", ..Signer::new("sts") }, "c");
    assert_eq!(can(&sim, &dev, "list pods dev-1"), None);
    for lag in [Op::AccessEntryLag, Op::AccessPolicyLag] {
        sim.set_duration(lag, std::time::Duration::ZERO);
        sim.hold(lag);
    }
    send(sim.url(), "eks", "POST /clusters/c/access-entries", &json!({"principalArn": role}).to_string());
    let view = json!({
        "policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy",
        "accessScope": {"type": "namespace", "namespaces": ["dev-*"]},
    });
    send(
        sim.url(),
        "eks",
        &format!("POST /clusters/c/access-entries/{}/access-policies", encode(&role)),
        &view.to_string(),
    );
    assert_eq!(can(&sim, &dev, "list pods dev-1"), None);
    sim.release(Op::AccessEntryLag);
    assert_eq!(can(&sim, &dev, "list pods dev-1"), Some(false));
    sim.release(Op::AccessPolicyLag);
    assert_eq!(can(&sim, &dev, "list pods dev-1"), Some(true));
    for beyond in ["list pods prod", "list pods", "list secrets dev-1", "delete pods dev-1", "* * dev-1"] {
        assert_eq!(can(&sim, &dev, beyond), Some(false), "{beyond}");
    }
    let me =
        ask(&sim, "c", "c", "POST /apis/authentication.k8s.io/v1/selfsubjectreviews", &dev, "{}").unwrap();
    assert_eq!(
        me.json()["status"]["userInfo"]["username"],
        format!("arn:aws:sts::{ACCOUNT}:assumed-role/dev/ann")
    );
}

#[test]
fn a_token_must_be_fresh_and_signed_for_this_cluster() {
    let sim = sim_with_cluster();
    assert!(sim.access_entry("c", USER_ARN).is_some());
    let signer = Signer::new("sts");
    let good = bearer(&signer, "c");
    assert_eq!(can(&sim, &good, "* *"), Some(true));
    for bad in [bearer(&signer, "other"), bearer(&Signer { secret: "wrong", ..signer }, "c"), String::new()] {
        assert_eq!(can(&sim, &bad, "* *"), None);
    }
    sim.script_reviews("c", &[Review::Denied, Review::Unauthorized]);
    assert_eq!([(); 3].map(|()| can(&sim, &good, "* *")), [Some(false), None, Some(true)]);
    sim.set_clock_skew(5 * 60);
    assert_eq!(can(&sim, &good, "* *"), Some(true));
    sim.set_clock_skew(16 * 60);
    assert_eq!(can(&sim, &good, "* *"), None);
}

#[test]
fn it_is_not_ready_when_the_cluster_turns_active() {
    let sim = sim();
    sim.set_duration(Op::EndpointStart, std::time::Duration::from_secs(3600));
    sim.eks("POST", "/clusters", sim.cluster_request("c", NONE));
    sim.finish(Op::ClusterCreate);
    assert_eq!(probe(&sim, "c", "c", "/readyz", ""), None);
    sim.finish(Op::EndpointStart);
    assert_eq!(probe(&sim, "c", "c", "/readyz", ""), Some(200));
    assert_eq!(probe(&sim, "c", "c", "/version", "authorization: Bearer x\r\n"), Some(401));
    let log: Vec<_> = sim.calls().into_iter().map(|call| (call.operation, call.has_credential)).collect();
    assert_eq!(log, [("Connect".into(), false), ("/readyz".into(), false), ("/version".into(), true)]);
}

#[test]
fn it_has_its_own_authority_and_follows_a_script() {
    let sim = sim_with_cluster();
    sim.active_cluster("other");
    assert_eq!(probe(&sim, "c", "other", "/readyz", ""), None);
    sim.remove_readyz("c");
    sim.script_endpoint("c", &[Answer::Status(403), Answer::Reset]);
    let answers = ["/readyz", "/healthz", "/healthz", "/healthz"].map(|path| probe(&sim, "c", "c", path, ""));
    assert_eq!(answers, [Some(404), Some(403), None, Some(200)]);
}

#[test]
fn an_entry_does_not_let_in_a_later_role_of_the_same_name() {
    let sim = sim_with_cluster();
    let trust = json!({"Statement": [{"Effect": "Allow", "Principal": {"AWS": ACCOUNT}, "Action": "sts:AssumeRole"}]});
    let role = sim.create_role("dev", &trust);
    sim.add_key("AKIADEV", &format!("arn:aws:sts::{ACCOUNT}:assumed-role/dev/ann"));
    let dev = bearer(&Signer { key: "AKIADEV", ..Signer::new("sts") }, "c");
    sim.add_access_entry("c", &role, &["AmazonEKSViewPolicy"], json!({}));
    assert_eq!(can(&sim, &dev, "list pods web"), Some(true));
    sim.delete_role("dev");
    sim.create_role("dev", &trust);
    assert_eq!(can(&sim, &dev, "list pods web"), None);
}
