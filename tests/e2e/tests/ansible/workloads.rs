//! The teardown example against a real kube-apiserver: load balancers go while access still works.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use converge_e2e::programs::KubeApiserver;
use converge_e2e::{Sim, Value, json, network};

use crate::ansible::controller::{Controller, assert_shows, changed_tasks, example, fail, succeed};

#[test]
fn teardown_removes_load_balancers_before_access() {
    let Some(ansible) = Controller::new("ansible-newest") else { return };
    let webhook = json!({
        "clusters": [{"name": "eks", "cluster": {"server": start_authenticator(ansible.sim.clone())}}],
        "contexts": [{"name": "eks", "context": {"cluster": "eks"}}],
        "current-context": "eks",
    });
    let webhook = ansible.write("webhook.json", webhook.to_string());
    let Some(apiserver) = KubeApiserver::start(&[
        &format!("--authentication-token-webhook-config-file={}", webhook.display()),
        "--authentication-token-webhook-cache-ttl=0",
    ]) else {
        return;
    };
    ansible.active_cluster("platform");
    ansible.active_nodegroup("platform", "system", json!({}));
    ansible.point_endpoint("platform", &apiserver.url(), apiserver.ca_pem());

    let admin = |words: &str| succeed(apiserver.admin_kubectl().args(words.split(' ')));
    for namespace in ["web", "shop"] {
        admin(&format!("create namespace {namespace}"));
        admin(&format!("create service loadbalancer front --tcp=80 --namespace={namespace}"));
    }
    admin("create service clusterip inner --tcp=80 --namespace=web");
    let services = |namespace: &str| admin(&format!("get services --namespace={namespace} --output=name"));

    let variables = json!({"output_dir": ansible.path("out")});
    let protect = |on: bool| {
        ansible.eks_now("POST", "/clusters/platform/update-config", json!({"deletionProtection": on}))
    };
    protect(true);
    assert_shows(&fail(&mut ansible.playbook(example("teardown.yml"), &variables)), "deletion protection");
    assert_eq!(services("shop"), "service/front\n");
    protect(false);

    let teardown = || succeed(&mut ansible.playbook(example("teardown.yml"), &variables));
    teardown();
    assert_eq!([services("web"), services("shop")], ["service/inner\n", ""]);
    assert_eq!(ansible.cluster("platform"), None);
    assert_eq!(changed_tasks(&teardown()), 0);
}

/// A token webhook that lets an EKS token in for as long as the simulated cluster has its nodes and
/// its creator's access entry. Returns its URL.
fn start_authenticator(sim: Sim) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| drop(review(&sim, stream))));
    url
}

fn review(sim: &Sim, stream: TcpStream) -> std::io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let headers = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = headers.filter_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).last();
    let mut review: Value = serde_json::from_reader(reader.take(length.unwrap_or(0)))?;
    let authenticated =
        review["spec"]["token"].as_str().is_some_and(|token| token.starts_with("k8s-aws-v1."))
            && sim.nodegroup("platform", "system").is_some_and(|group| group["status"] == "ACTIVE")
            && sim.access_entry("platform", network::USER_ARN).is_some();
    let user = json!({"username": network::USER_ARN, "groups": ["system:masters"]});
    review["status"] = json!({"authenticated": authenticated, "user": user});
    write!(&stream, "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n{review}")
}
