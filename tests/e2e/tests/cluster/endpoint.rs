use converge_e2e::{Answer, Call, Config, Service, World, json};

use super::*;

fn probes(calls: &[Call]) -> Vec<&Call> {
    calls.iter().filter(|call| call.service == Service::Kube).collect()
}

fn ready() -> Value {
    json!({"wait_for_endpoint": true, "wait": false})
}

#[test]
fn race_2_the_run_returns_when_the_api_server_is_ready() {
    use Answer::{Reset, Status};
    let world = World::new();
    let start = [Reset, Status(401), Status(403), Status(500), Status(200), Reset];
    world.script_endpoint("prod", &start);
    let run = world.converges(MODULE, creating(ready()));
    assert_eq!(run["endpoint_ready"], true);

    let probes = probes(&run.calls);
    assert!(probes.len() >= start.len() + 2, "it returned before the server stayed up\n{run}");
    let [.., before_last, last] = probes[..] else { unreachable!() };
    assert_eq!((before_last.status, last.status), (Some(200), Some(200)));
    assert_ne!(before_last.params["connection"], last.params["connection"]);
    assert!(probes.iter().all(|probe| !probe.has_credential));
}

#[test]
fn only_a_real_run_that_asks_probes() {
    let world = with_prod(json!({}));
    let plan = world.check(MODULE, editing(ready())).assert_unchanged();
    assert!(plan.converged() && plan["endpoint_ready"].is_null(), "{plan}");
    world.unchanged(MODULE, editing(json!({})));
    assert!(probes(&world.calls()).is_empty());
}

#[test]
fn healthz_stands_in_for_a_missing_readyz() {
    let world = with_prod(json!({}));
    world.remove_readyz("prod");
    let run = world.unchanged(MODULE, editing(ready()));
    assert_eq!(run.requests(), ["DescribeCluster", "/readyz", "/healthz", "/readyz", "/healthz"]);
}

#[test]
fn a_timeout_names_the_last_probe() {
    let world = with_prod(json!({}));
    world.script_endpoint("prod", &[Answer::Status(403); 50]);
    let args = editing(merged(ready(), json!({"wait_timeout": 1})));
    world.run(MODULE, args).failure("timeout").assert_msg("/readyz answered 403");
}

#[test]
fn a_probe_that_hangs_is_tried_again() {
    let world = with_prod(json!({}));
    world.script_endpoint("prod", &[Answer::Hang]);
    world.module(MODULE).args(editing(ready())).env("CONVERGE_REQUEST_TIMEOUT", "1").run().success();
}

#[test]
fn only_the_clusters_own_ca_is_trusted() {
    // The server's certificate is good under the bundle that the AWS calls use, and not under the cluster's CA.
    let mut world = World::with(Config { tls: true, ..Config::fast() });
    world.set_env("AWS_CA_BUNDLE", world.path("ca.pem"));
    world.set_env("SSL_CERT_FILE", world.path("ca.pem"));
    let stranger = World::with(Config { tls: true, ..Config::fast() });
    world.point_endpoint("prod", world.url(), stranger.ca_pem().unwrap());
    world.active_cluster("prod");
    let args = editing(merged(ready(), json!({"wait_timeout": 1})));
    world.run(MODULE, args).failure("timeout").assert_msg("not trusted");
}

#[test]
fn the_probe_honours_the_proxy_variables() {
    let world = with_prod(json!({}));
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let _running = world.module(MODULE).args(editing(ready())).env("HTTPS_PROXY", url).spawn();
    let mut request = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(proxy.accept().unwrap().0), &mut request)
        .unwrap();
    let endpoint = prod(&world)["endpoint"].as_str().unwrap().replace("https://", "");
    assert_eq!(request.trim_end(), format!("CONNECT {endpoint} HTTP/1.1"));
}
