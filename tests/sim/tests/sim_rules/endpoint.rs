//! A cluster's Kubernetes endpoint.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use converge_sim::{Answer, Op};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use crate::http::{connect, exchange};
use crate::*;

/// Asks `cluster`'s endpoint, trusting only the CA of the cluster `trusted`.
fn probe(sim: &Sim, cluster: &str, trusted: &str, path: &str, headers: &str) -> Option<u16> {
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
    Some(exchange(StreamOwned::new(tls, stream), &format!("GET {path}"), headers, "")?.status)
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
