//! The simulator as a program.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::http::{connect, elements, exchange, send};
use crate::signer::Signer;

const PROGRAM: &str = env!("CARGO_BIN_EXE_converge-sim");

struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn it_prints_its_environment_and_takes_seeds() {
    let mut child = KilledOnDrop(Command::new(PROGRAM).stdout(Stdio::piped()).spawn().unwrap());
    let lines = BufReader::new(child.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let lines: Vec<_> = lines.take_while(|line| line != "# ready").collect();
    let url = lines.iter().find_map(|line| line.strip_prefix("export AWS_ENDPOINT_URL=")).unwrap();
    assert!(url.starts_with("http://127.0.0.1:") && lines[0].starts_with("unset AWS_PROFILE"));
    for service in "EKS S3 EC2 STS SSM IAM ELASTIC_LOAD_BALANCING ELASTIC_LOAD_BALANCING_V2".split(' ') {
        assert!(lines[0].split(' ').any(|name| name == format!("AWS_ENDPOINT_URL_{service}")), "{service}");
    }

    let admin = |call| exchange(connect(url), call, "", "").unwrap();
    assert_eq!(admin("POST /_sim/seed-objects?bucket=bkt&count=3").status, 400);
    send(url, "s3", "PUT /bkt/", "");
    assert_eq!(admin("POST /_sim/seed-objects?bucket=bkt&count=3").status, 200);
    assert_eq!(elements(&send(url, "s3", "GET /bkt/?versions", "").body, "VersionId"), ["null"; 3]);
    let calls = admin("GET /_sim/calls").json();
    let operations: Vec<_> = calls.as_array().unwrap().iter().map(|call| &call["operation"]).collect();
    assert_eq!(operations, ["CreateBucket", "ListObjectVersions"]);
}

#[test]
fn it_takes_a_policy_a_key_a_skew_and_a_key_pair() {
    let file = format!("{}/policy-{}.json", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let policy = r#"{"Statement": {"Effect": "Allow", "Action": "ec2:*", "Resource": "*"}}"#;
    std::fs::write(&file, format!("\u{feff}{policy}")).unwrap();
    let options = [
        "--iam-policy",
        &file,
        "--key=AKIAMINE:secret",
        "--clock-skew",
        "-1200",
        "--key-pair=mine",
        "--rule=nodes-may-trail=on",
    ];
    let mut child = KilledOnDrop(Command::new(PROGRAM).args(options).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(child.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let url =
        &lines.find_map(|line| Some(line.strip_prefix("export AWS_ENDPOINT_URL=")?.to_owned())).unwrap();
    std::fs::remove_file(file).unwrap();

    assert_eq!(send(url, "eks", "GET /clusters", "").status, 403);
    let call = "GET /?Action=DescribeKeyPairs&Version=1&KeyName.1=mine";
    let mine = Signer { key: "AKIAMINE", secret: "secret", ahead: -1200, ..Signer::new("ec2") };
    let status = |signer: Signer| exchange(connect(url), call, &signer.headers(call, ""), "").unwrap().status;
    assert_eq!(
        [mine, Signer { ahead: 0, ..mine }, Signer { secret: "other", ..mine }].map(status),
        [200, 400, 401]
    );
}

#[test]
fn a_bad_option_is_refused() {
    for option in [
        "--scale=-1",
        "--scale=NaN",
        "--port=x",
        "--colour",
        "--rule=x=on",
        "--rule=insights-block",
        "--key=A",
        "--key=A:",
        "--clock-skew=-2000000000",
        "--clock-skew=soon",
        "--iam-policy=Cargo.toml",
    ] {
        let output = Command::new(PROGRAM).arg(option).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{option}");
    }
}
