//! Random setups go to real botocore and to a module. Both must sign as the same identity, got by the
//! same route, or both must fail. `docs/reference/credentials.md` lists the exceptions.

mod known;
mod setup;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::sync::Mutex;

use converge_e2e::{programs, property};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

use self::setup::{Servers, Setup};
use super::*;

const CASES: u64 = 300;

/// One Python process, which also runs the stand-ins. It ends when its input is closed.
struct Oracle {
    process: Child,
    output: BufReader<ChildStdout>,
}

impl Oracle {
    fn start(python: &Path, machine: &Machine) -> (Self, Servers) {
        let (certificate, key) = self_signed();
        let identity = machine.write("server.pem", format!("{certificate}{key}"));
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/credentials/differential/oracle.py");
        let mut command = programs::isolated(python, &machine.home());
        command.arg("-B").arg(script).arg(identity).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut oracle = Self { output: BufReader::new(process.stdout.take().unwrap()), process };
        let [plain, secure, a, b] = serde_json::from_value::<[u16; 4]>(oracle.read())
            .unwrap()
            .map(|port| format!("127.0.0.1:{port}"));
        let trusted = machine.write("trusted.pem", certificate).display().to_string();
        let untrusted = machine.write("untrusted.pem", self_signed().0).display().to_string();
        (oracle, Servers { plain, secure, proxies: [a, b], trusted, untrusted })
    }

    fn read(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the oracle's answer")
    }

    fn ask(&mut self, setup: &Setup) -> String {
        writeln!(self.process.stdin.as_ref().unwrap(), "{}", json!({"args": setup.args, "env": setup.env}))
            .unwrap();
        self.read().as_str().unwrap().to_owned()
    }
}

impl Drop for Oracle {
    fn drop(&mut self) {
        self.process.wait().unwrap();
    }
}

/// A server's certificate and key as `openssl req -x509` makes them: it is marked as a CA.
fn self_signed() -> (String, String) {
    let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let key = KeyPair::generate().unwrap();
    (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
}

fn signer(said: &str) -> Option<String> {
    said.split_once("signed as ").map(|(_, backwards)| backwards.chars().rev().collect())
}

/// The exceptions that these setups can reach.
fn is_documented(botocore: &str, ours: &str, setup: &Setup) -> bool {
    let is_a_fallback = ["(CONTAINER", "(INSTANCE", "(BOTO"]
        .iter()
        .any(|key| signer(botocore).is_some_and(|signer| signer.starts_with(key)));
    let half_a_source = is_a_fallback && ours.contains("complete it or remove it");
    let needless_file = botocore.starts_with("ConfigParseError")
        && botocore.ends_with("credentials")
        && setup.env.contains_key("AWS_ACCESS_KEY_ID")
        && signer(ours).is_some_and(|signer| signer.starts_with("(VARIABLE"));
    let needless_session = botocore.contains("configured to use the SSO token provider")
        && signer(ours).is_some_and(|signer| !signer.starts_with("(SSO"));
    half_a_source || needless_file || needless_session
}

#[test]
fn a_module_signs_as_botocore_does() {
    let Some(python) = programs::python_with_boto() else { return };
    let machine = Machine::new();
    let (oracle, servers) = Oracle::start(&python, &machine);
    let (oracle, agreed) = (Mutex::new(oracle), Mutex::new(Vec::new()));
    property::for_seeds(CASES, |rng| {
        let home = machine.path(format!("homes/{}", rng.get_seed()));
        let setup = Setup::random(rng, &servers, &home);
        // Each side gets fresh files, since a refresh rewrites a token's cache.
        let write = || setup.files.iter().for_each(|(path, text)| drop(machine.write(home.join(path), text)));
        write();
        let botocore = oracle.lock().unwrap().ask(&setup);
        write();
        let run = machine
            .task("eks_cluster", setup.args.clone())
            .env_remove("AWS_REGION")
            .env_remove("AWS_DEFAULT_REGION");
        let outcome = setup.env.iter().fold(run, |run, (name, value)| run.env(name, value)).run();
        let ours = outcome.msg();
        assert_ne!(outcome.error_kind(), "internal", "{outcome}");
        if signer(&botocore) == signer(ours) {
            agreed.lock().unwrap().push(signer(ours).unwrap_or("failure".to_owned()));
        } else {
            assert!(
                is_documented(&botocore, ours, &setup),
                "botocore: {:?} {botocore}\nours: {:?} {ours}\n{setup}",
                signer(&botocore),
                signer(ours)
            );
        }
    });

    // Agreement means little unless the setups reach every source and route.
    let agreed = agreed.into_inner().unwrap();
    if agreed.len() as u64 > CASES / 2 {
        let count = |part: &str| agreed.iter().filter(|signer| signer.contains(part)).count();
        assert!(count("failure") < agreed.len() / 2, "{} setups fail", count("failure"));
        let parts = "(VARIABLE (CREDENTIALS (CONFIG (PROCESS (LOGIN (SSO refreshed (CONTAINER (INSTANCE (BOTO \
                     (AssumeRole( (AssumeRoleWithWebIdentity DurationSeconds ExternalId secure proxy-a proxy-b Basic";
        for part in parts.split(' ') {
            assert!(count(part) > 0, "no setup signs with {part}");
        }
    }
}
