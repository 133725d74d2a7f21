//! Signatures and the clock.

use converge_sim::encode;
use converge_sim::network::USER_ARN;

use crate::http::{connect, elements, exchange, send};
use crate::signer::{HOST, Signer};
use crate::*;

/// Each service's answer to a harmless call: its error as `CODE: MESSAGE`, or nothing.
fn errors(sim: &Sim, signer: Signer) -> [String; 4] {
    let entry = format!("GET /clusters/c/access-entries/{}/access-policies?maxResults=5", encode(USER_ARN));
    [
        ("eks", entry.as_str(), ""),
        ("s3", "PUT /bkt/a%20b//../%C3%A9%2B?x-id=PutObject", "body"),
        ("ec2", "POST /", "Action=DescribeSubnets&Version=1"),
        ("sts", "GET /?Version=1&Action=GetCallerIdentity", ""),
    ]
    .map(|(service, call, body)| {
        Signer { service, ..signer }.send(sim, call, body);
        let call = sim.calls().pop().unwrap();
        call.error_code.map(|code| format!("{code}: {}", call.error_message.unwrap())).unwrap_or_default()
    })
}

#[track_caller]
fn assert_start(errors: [String; 4], starts: [&str; 4]) {
    assert!(errors.iter().zip(starts).all(|(error, start)| error.starts_with(start)), "{errors:?}");
}

fn world() -> Sim {
    let sim = sim_with_cluster();
    sim.create_bucket("bkt");
    sim
}

#[test]
fn only_known_keys_are_checked() {
    let (sim, signer) = (world(), Signer::new(""));
    let mismatch = [
        "InvalidSignatureException: The request",
        "SignatureDoesNotMatch",
        "AuthFailure",
        "SignatureDoesNotMatch",
    ];
    assert_eq!(errors(&sim, signer), [""; 4]);
    assert_start(errors(&sim, Signer { secret: "wrong", ..signer }), mismatch);
    let mine = Signer { key: "AKIAMINE", ..signer };
    assert_eq!(errors(&sim, Signer { ahead: -86_400, ..mine }), [""; 4]);
    sim.set_secret("AKIAMINE", "mine");
    assert_start(errors(&sim, mine), mismatch);
    assert_eq!(errors(&sim, Signer { secret: "mine", ..mine }), [""; 4]);
}

#[test]
fn a_signature_covers_the_whole_request() {
    let sim = world();
    let sent = |call, headers: &str, body| exchange(connect(sim.url()), call, headers, body).unwrap();
    let eks = Signer::new("eks").headers("POST /clusters/c/insights", "{}");
    assert_eq!(sent("POST /clusters/c/insights", &eks, "{}").status, 200);
    for (call, body) in [
        ("POST /clusters/d/insights", "{}"),
        ("POST /clusters/c/insights?maxResults=1", "{}"),
        ("POST /clusters/c/insights", "{ }"),
    ] {
        assert_eq!(sent(call, &eks, body).status, 403, "{call}");
    }
    let s3 = Signer::new("s3").headers("PUT /bkt/k", "one");
    let code = |headers: &str, body| elements(&sent("PUT /bkt/k", headers, body).body, "Code").concat();
    assert_eq!(code(&s3, "two"), "XAmzContentSHA256Mismatch");
    assert_eq!(code(&format!("{s3}x-amz-meta-a: b\r\n"), "one"), "AccessDenied");
    assert_eq!(code(&s3.replace("x-amz-content-sha256: ", "other: "), "one"), "InvalidRequest");
    assert_eq!(code(&s3.replace("x-amz-date: ", "other: "), "one"), "AuthorizationHeaderMalformed");
}

#[test]
fn each_service_refuses_a_wrong_clock_in_its_own_words() {
    let (sim, signer) = (world(), Signer::new(""));
    for (skew, text) in [(1200, "Signature expired"), (-1200, "Signature not yet current")] {
        sim.set_clock_skew(skew);
        let (eks, sts) =
            (format!("InvalidSignatureException: {text}"), format!("SignatureDoesNotMatch: {text}"));
        for key in [signer.key, "AKIAMADEUP"] {
            assert_start(
                errors(&sim, Signer { key, ..signer }),
                [&eks, "RequestTimeTooSkewed", "RequestExpired", &sts],
            );
        }
        assert_eq!(errors(&sim, Signer { ahead: skew, ..signer }), [""; 4]);
        let head = send(sim.url(), "eks", "GET /clusters", "").head;
        let date = head.lines().find_map(|line| line.strip_prefix("date: ")).unwrap();
        let told = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).unwrap();
        assert!((told.as_second() - jiff::Timestamp::now().as_second() - skew).abs() < 120, "{date}");
    }
}

#[test]
fn a_presigned_s3_url_is_checked_and_expires() {
    let sim = world();
    sim.s3("PUT", "/bkt/k", "text");
    let url = Signer::new("s3").presign(&format!("http://{HOST}/bkt/k?x-id=GetObject"), &[]);
    let get = |url: &str| {
        let call = format!("GET {}", url.split_once(HOST).unwrap().1);
        exchange(connect(sim.url()), &call, &format!("host: {HOST}\r\n"), "").unwrap().body
    };
    assert_eq!(get(&url), "text");
    assert_eq!(elements(&get(&url.replace("/k?", "/j?")), "Code"), ["SignatureDoesNotMatch"]);
    sim.set_clock_skew(120);
    assert_eq!(elements(&get(&url), "Message"), ["Request has expired"]);
}
