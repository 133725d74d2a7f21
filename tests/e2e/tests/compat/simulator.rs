//! The simulator's documented options, output and `/_sim/` paths.

use std::io::{Read, Write};
use std::net::TcpStream;

use converge_e2e::network::*;
use converge_e2e::programs::Server;
use converge_e2e::{Outcome, Value, World, binary, json};

fn start(options: &[&str]) -> Server {
    let mut server = Server::spawn(&binary("converge-sim"), |command, port, _| {
        command.args(["--port", &port.to_string()]).args(options);
    });
    server.wait_until(|server| server.log().contains("# ready\n"));
    server
}

/// Runs a module with the variables that the program printed.
fn run(server: &Server, module: &str, args: Value) -> Outcome {
    let (world, log) = (World::new(), server.log());
    let exports = log.lines().filter_map(|line| line.strip_prefix("export ")?.split_once('='));
    let run =
        exports.fold(world.module(module), |run, (name, value)| run.env(name, value.trim_matches('\'')));
    run.args(args).run()
}

fn ask(server: &Server, method: &str, path: &str) -> Value {
    let mut stream = TcpStream::connect(("127.0.0.1", server.port())).unwrap();
    write!(stream, "{method} /_sim/{path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200"), "{method} {path}: {reply}");
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[track_caller]
fn assert_has(record: &Value, keys: &str) {
    keys.split(' ').for_each(|key| assert!(record.get(key).is_some(), "no {key} in {record}"));
}

#[test]
fn its_options_work_together() {
    let options = "--scale 0 --latency-ms 1 --rate-limit 1000 --tls ca.pem --log";
    let server = start(&options.split(' ').collect::<Vec<_>>());
    assert!(server.log().starts_with("unset "), "{}", server.log());
    assert!(server.log().contains(&format!("AWS_ENDPOINT_URL=https://127.0.0.1:{}\n", server.port())));
    assert!(server.home().join("ca.pem").is_file());
    run(&server, "s3_state_bucket", json!({"name": "acme-state"})).assert_changed();
    assert!(server.log().contains("CreateBucket acme-state"), "{}", server.log());
}

#[test]
fn its_own_paths_answer() {
    let server = start(&["--scale", "0.1"]);
    let cluster = json!({"name": "prod", "role_arn": CLUSTER_ROLE, "subnets": SUBNETS});
    run(&server, "eks_cluster", cluster).assert_changed();
    run(&server, "s3_state_bucket", json!({"name": "acme-state"})).assert_changed();
    ask(&server, "POST", "settle");
    ask(&server, "POST", "latency?ms=0");
    ask(&server, "POST", "seed-objects?bucket=acme-state&count=4&per-key=2&markers=true&region=us-east-1");
    run(&server, "s3_state_bucket", json!({"name": "acme-state", "state": "absent"})).failure("refused");

    let call = "service operation target is_write took_effect status error_code started ended";
    assert_has(&ask(&server, "GET", "calls")[0], call);
    assert_has(&ask(&server, "GET", "operations")[0], "op cluster name started ended failed");
    assert_has(&ask(&server, "GET", "state")["buckets"], "acme-state");
    for list in ["calls", "operations"] {
        ask(&server, "DELETE", list);
        assert_eq!(ask(&server, "GET", list), json!([]));
    }
}
