//! Credentials, proxies, certificates and endpoints as people have them, against stand-ins on loopback.

mod certificates;
mod clock;
mod differential;
mod endpoints;
mod expiry;
mod process;
mod profiles;
mod proxy;
mod sessions;
mod stand_ins;
mod workloads;

use std::collections::BTreeSet;
use std::ops::Deref;

use converge_e2e::{Config, Outcome, Run, Value, World, json, merged};

/// One of each SDK: they share the connection, but each makes its own client.
const MODULES: [&str; 2] = ["eks_cluster", "s3_state_bucket"];
const ROLE: &str = "arn:aws:iam::123456789012:role/deploy";
/// As long as a real one.
const SECRET: &str = "tOpSeCrEt0123456789/abcdefghij+klmnopqrs";

/// A user's machine: it has the usual files under `~/.aws`, and no keys in its environment.
struct Machine(World);

impl Deref for Machine {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Machine {
    fn new() -> Self {
        Self(World::new())
    }

    /// Its AWS speaks HTTPS, under the CA in `ca.pem`.
    fn with_tls() -> Self {
        Self(World::with(Config { tls: true, ..Config::fast() }))
    }

    fn set_env(&mut self, name: &str, value: &str) {
        self.0.set_env(name, value);
    }

    fn config(&self, text: impl AsRef<[u8]>) {
        self.write("home/.aws/config", text);
    }

    fn credentials(&self, text: impl AsRef<[u8]>) {
        self.write("home/.aws/credentials", text);
    }

    /// A run that, with no more arguments than these, only reads.
    fn task(&self, module: &str, extra: Value) -> Run {
        let run = self.module(module).args(merged(json!({"name": "prod", "state": "absent"}), extra));
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"]
            .iter()
            .fold(run, |run, name| run.env_remove(name))
    }

    /// Runs each module with these arguments and variables, and with every log turned on.
    fn each(&self, extra: Value, variables: &[(&str, &str)]) -> [Outcome; 2] {
        MODULES.map(|module| {
            let run = self.task(module, extra.clone()).env("CONVERGE_LOG", "trace").allow_stderr();
            let outcome = variables.iter().fold(run, |run, (name, value)| run.env(name, value)).run();
            assert_hidden(&outcome, &SECRET[..9]);
            outcome
        })
    }

    /// Each module succeeds, and signs with this key alone.
    #[track_caller]
    fn signs_as(&self, key: &str, extra: Value, variables: &[(&str, &str)]) {
        for outcome in self.each(extra, variables) {
            assert_eq!(signers(&outcome.clone().success()), [key], "{outcome}");
        }
    }

    /// Each module fails like this, having sent nothing to the service.
    #[track_caller]
    fn fails(&self, kind: &str, said: &str, extra: Value, variables: &[(&str, &str)]) {
        for outcome in self.each(extra, variables) {
            let outcome = outcome.failure(kind).assert_msg(said);
            assert!(signers(&outcome).is_empty() && !outcome.changed(), "{outcome}");
        }
    }
}

/// The keys that signed the requests, those that fetched credentials aside.
fn signers(outcome: &Outcome) -> Vec<String> {
    let work = outcome.calls.iter().filter(|call| !call.operation.starts_with("AssumeRole"));
    work.filter_map(|call| call.access_key.clone()).collect::<BTreeSet<_>>().into_iter().collect()
}

#[track_caller]
fn assert_hidden(outcome: &Outcome, secret: &str) {
    assert!(
        !outcome.stdout.contains(secret) && !outcome.stderr.contains(secret),
        "{secret} leaked\n{outcome}"
    );
}

/// A section of the credentials file.
fn section(name: &str, key: &str) -> String {
    format!("[{name}]\naws_access_key_id = {key}\naws_secret_access_key = {SECRET}\n")
}

fn keys(key: &str) -> Value {
    json!({"access_key": key, "secret_key": SECRET})
}
