//! The token of `wait_for_access` goes to the cluster's endpoint, and to no other server and no log.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use converge_e2e::programs::{self, Server};
use converge_e2e::{Service, Signal};

use crate::kubeconfig::*;

const TOKEN_PREFIX: &str = "k8s-aws-v1.";

#[test]
fn a_redirect_is_not_followed_and_an_echo_is_not_logged() {
    let Some(python) = programs::python_with_boto() else { return };
    let world = world();
    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let pem = world.write("server.pem", identity.cert.pem() + &identity.signing_key.serialize_pem());
    let mut server = Server::spawn(&python, |command, port, _| {
        command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kubeconfig/redirect.py"));
        command.arg(port.to_string()).arg(pem).arg(format!("https://{}/", elsewhere.local_addr().unwrap()));
    });
    server.wait_until(|server| server.log().contains("listening"));
    world.point_endpoint("prod", &format!("https://127.0.0.1:{}", server.port()), &identity.cert.pem());

    for (module, args) in waiting_tasks() {
        let seen = server.log().len();
        let mut running =
            world.module(module).args(args).diff().env("CONVERGE_LOG", "trace").allow_stderr().spawn();
        server.wait_until(|server| {
            server.log()[seen..].matches(TOKEN_PREFIX).count() > 5 || !running.is_running()
        });
        running.signal(Signal::TERM);
        let run = running.wait().failure("interrupted");
        assert!(run.stderr.contains("Kubernetes answered 307"), "{run}");
        for secret in [TOKEN_PREFIX, "X-Amz-Signature"] {
            assert!(!run.stdout.contains(secret) && !run.stderr.contains(secret), "{run}");
        }
    }
    assert!(!text(default_path(&world)).contains(TOKEN_PREFIX));
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err(), "a redirect was followed");
}

/// Serves one client of a proxy that tunnels to `endpoint`, and notes every byte that the client sends.
fn tunnel(client: TcpStream, endpoint: &str, sent: &Mutex<Vec<u8>>) -> io::Result<()> {
    let (mut from_client, mut to_client) = (BufReader::new(client.try_clone()?), client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && from_client.read_line(&mut head)? > 0 {}
    sent.lock().unwrap().extend(head.bytes());
    let mut upstream = TcpStream::connect(endpoint)?;
    to_client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut replies = upstream.try_clone()?;
    thread::spawn(move || io::copy(&mut replies, &mut to_client));
    let mut buffer = [0; 8192];
    while let count @ 1.. = from_client.read(&mut buffer)? {
        sent.lock().unwrap().extend(&buffer[..count]);
        upstream.write_all(&buffer[..count])?;
    }
    upstream.shutdown(Shutdown::Both)
}

#[test]
fn a_proxy_sees_only_a_tunnel() {
    let world = world();
    let endpoint = world.cluster("prod").unwrap()["endpoint"].as_str().unwrap().replace("https://", "");
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, sent) = (format!("http://{}", proxy.local_addr().unwrap()), Arc::new(Mutex::new(Vec::new())));
    let (target, record) = (endpoint.clone(), sent.clone());
    thread::spawn(move || {
        for client in proxy.incoming().flatten() {
            let (target, record) = (target.clone(), record.clone());
            thread::spawn(move || tunnel(client, &target, &record));
        }
    });
    for (module, args) in waiting_tasks() {
        let run = world.module(module).args(args).env("HTTPS_PROXY", &url).run().success();
        let sent = String::from_utf8_lossy(&std::mem::take(&mut *sent.lock().unwrap())).into_owned();
        let probes = run.calls.iter().filter(|call| call.service == Service::Kube).count();
        assert_eq!((sent.matches(&format!("CONNECT {endpoint} ")).count(), probes), (4, 4), "{run}");
        assert!(!sent.contains(TOKEN_PREFIX) && !sent.to_lowercase().contains("authorization"));
    }
}

#[test]
fn an_endpoint_without_tls_or_with_another_ca_gets_no_token() {
    let (world, other) = (world(), world());
    let [url, plain] =
        [other.cluster("prod").unwrap()["endpoint"].as_str().unwrap(), other.url()].map(str::to_owned);
    let ca = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap().cert.pem();
    for (url, kind, says) in [(url, "timeout", "not trusted"), (plain, "aws", "not an https:// URL")] {
        world.point_endpoint("prod", &url, &ca);
        for (module, args) in waiting_tasks() {
            world.run(module, merged(args, json!({"wait_timeout": 1}))).failure(kind).assert_msg(says);
        }
    }
    assert!(other.calls().is_empty());
}
