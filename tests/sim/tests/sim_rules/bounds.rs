//! Denials, and the faults that test a client's bounds.

use std::io::{Read, Write};

use converge_sim::Fault;

use crate::http::{MADE_UP_KEY, connect, elements, send, signature};
use crate::*;

#[test]
fn each_service_denies_in_its_own_words() {
    let sim = sim_with_cluster();
    sim.inject(Fault::Deny.on_any().always());
    send(sim.url(), "eks", "DELETE /clusters/c", "");
    send(sim.url(), "s3", "PUT /bkt", "");
    send(sim.url(), "ec2", "POST /", "Action=DescribeSubnets");
    send(sim.url(), "sts", "POST /", "Action=AssumeRole");
    let codes: Vec<_> = sim.calls().into_iter().map(|call| call.error_code.unwrap()).collect();
    assert_eq!(codes, ["AccessDeniedException", "AccessDenied", "UnauthorizedOperation", "AccessDenied"]);
    assert!(sim.calls()[0].error_message.as_ref().unwrap().contains("perform: eks:DeleteCluster"));
    assert_eq!(sim.cluster("c").unwrap()["status"], "ACTIVE");
}

#[test]
fn a_body_can_be_endless_or_trickle() {
    for (fault, length, part) in [
        (Fault::EndlessBody, 8 << 20, r#"{"clusters":[]"#),
        (Fault::TrickleBody, 12, "1\r\n{\r\n1\r\n\"\r\n"),
    ] {
        let sim = sim();
        sim.inject(fault.on_any());
        let mut stream = connect(sim.url());
        write!(
            stream,
            "GET /clusters HTTP/1.1\r\nconnection: close\r\n{}\r\n",
            signature(MADE_UP_KEY, "eks")
        )
        .unwrap();
        let (mut head, mut body) = (vec![], vec![0; length]);
        while !head.ends_with(b"\r\n\r\n") {
            stream.read_exact(&mut body[..1]).unwrap();
            head.push(body[0]);
        }
        stream.read_exact(&mut body).unwrap();
        assert!(String::from_utf8(body).unwrap().contains(part));
    }
}

#[test]
fn paging_tokens_can_cycle() {
    let sim = sim_with_cluster();
    sim.create_bucket("bkt");
    sim.inject(Fault::TokenCycle.on_any().always());
    for (service, call, parameter, member) in [
        ("eks", "GET /clusters?maxResults=5", "nextToken", ""),
        ("ec2", "GET /?Action=DescribeSubnets&Version=1&MaxResults=5", "NextToken", "nextToken"),
        ("s3", "GET /bkt?list-type=2", "continuation-token", "NextContinuationToken"),
        ("s3", "GET /bkt?versions", "key-marker", "NextKeyMarker"),
    ] {
        let mut tokens: Vec<String> = vec![];
        for _ in 0..3 {
            let after = tokens.last().map(|token| format!("&{parameter}={token}")).unwrap_or_default();
            let page = send(sim.url(), service, &format!("{call}{after}"), "");
            assert!(service != "s3" || elements(&page.body, "IsTruncated") == ["true"]);
            tokens.push(match service {
                "eks" => page.json()["nextToken"].as_str().unwrap().into(),
                _ => elements(&page.body, member).concat(),
            });
        }
        assert_eq!(tokens, ["cycle-a", "cycle-b", "cycle-a"], "{call}");
    }
}
