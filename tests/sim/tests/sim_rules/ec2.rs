//! EC2's lookups, and calls that the simulator does not know.

use crate::http::{Response, elements, send};
use crate::*;

fn ec2(sim: &Sim, action: &str) -> Response {
    send(sim.url(), "ec2", "POST /", &format!("Version=2016-11-15&Action={action}"))
}

#[test]
fn instance_types_have_architectures() {
    let sim = sim();
    let found = ec2(&sim, "DescribeInstanceTypes&InstanceType.1=m7g.large&InstanceType.2=t3.medium").body;
    assert_eq!(elements(&found, "instanceType"), ["m7g.large", "t3.medium"]);
    assert_eq!(elements(&found, "item"), ["", "arm64", "", "x86_64"]);
    let missing = ec2(&sim, "DescribeInstanceTypes&InstanceType.1=m7g.large&InstanceType.2=m7g.huge").body;
    assert_eq!(elements(&missing, "Code"), ["InvalidInstanceType"]);
    assert!(missing.contains("[m7g.huge]"), "{missing}");
}

#[test]
fn a_key_pair_exists_or_not() {
    let sim = sim();
    assert_eq!(elements(&ec2(&sim, "DescribeKeyPairs&KeyName.1=ops").body, "keyName"), ["ops"]);
    let mine = || ec2(&sim, "DescribeKeyPairs&KeyName.1=mine");
    assert_eq!(elements(&mine().body, "Code"), ["InvalidKeyPair.NotFound"]);
    sim.add_key_pair("mine");
    assert_eq!(mine().status, 200);
}

#[test]
fn unknown_calls_are_told_apart_from_refusals() {
    let sim = sim_with_cluster();
    sim.create_bucket("bkt");
    ec2(&sim, "DescribeKeyPairs&KeyName.1=mine");
    send(sim.url(), "eks", "GET /clusters/none", "");
    sim.set_unsupported(&["encryption"]);
    assert_eq!(send(sim.url(), "s3", "GET /bkt?encryption", "").status, 501);
    assert!(sim.try_eks("GET", "/seeding", NONE).is_err());
    assert_eq!(sim.unknown_calls(), [""; 0]);

    ec2(&sim, "RunInstances");
    send(sim.url(), "eks", "GET /eks-anywhere-subscriptions", "");
    send(sim.url(), "eks", "POST /clusters/c/updates", r#"{"colour": "red"}"#);
    send(sim.url(), "s3", "GET /bkt?torrent", "");
    send(sim.url(), "sts", "POST /", "Action=GetSessionToken");
    send(sim.url(), "sns", "POST /", "Action=ListTopics");
    sim.clear_calls();
    let named = ["RunInstances", "eks-anywhere", "colour", "/bkt", "GetSessionToken", "ListTopics"];
    let unknown = sim.take_unknown_calls();
    assert_eq!(unknown.len(), named.len());
    assert!(unknown.iter().zip(named).all(|(call, name)| call.contains(name)), "{unknown:?}");
    assert!(sim.unknown_calls().is_empty());
}
