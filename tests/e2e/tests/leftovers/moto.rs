//! A second opinion on the wire formats of EC2 and load balancing. boto3 seeds and inspects moto.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use converge_e2e::network::REGION;
use converge_e2e::programs;

use crate::leftovers::*;

#[test]
fn moto_is_left_with_the_bystanders_alone() {
    let Some(python) = programs::python_with_boto() else { return };
    let Some(server) = programs::moto() else { return };
    let mut world = World::new();
    world.set_env("AWS_ENDPOINT_URL", server.url());
    world.set_env("AWS_DEFAULT_REGION", REGION);
    let mut front = world.command(&python);
    front
        .args(["-c", include_str!("moto_front.py")])
        .arg(server.url())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut front = front.spawn().unwrap();
    let url = BufReader::new(front.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    world.set_env("AWS_ENDPOINT_URL_EC2", url);
    let boto = |args: &[&str]| -> Value {
        let output =
            world.command(&python).args(["-c", include_str!("moto_vpc.py")]).args(args).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    };
    let seeded = boto(&["seed"]);
    let vpc = seeded["vpc"].as_str().unwrap();

    let args = task_with(json!({"vpc_id": vpc, "kinds": EVERY_KIND, "wait_timeout": 20}));
    let run = world.converges(MODULE, args).assert_warning("protected from deletion");
    let mut gone = deleted(&run, "id");
    gone.sort_unstable();
    assert_eq!(json!(gone), seeded["going"], "{run}");
    assert_eq!(boto(&["list", vpc]), seeded["staying"], "{run}");
    front.wait().unwrap();
}
