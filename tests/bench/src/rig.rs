//! A simulator, and both sides' modules as commands that reach it.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use xtask::simulator::Simulator;
use xtask::workspace::output;

pub const VPC: &str = "vpc-0a000000000000001";
pub const SUBNETS: [&str; 2] = ["subnet-0a0000000000000a1", "subnet-0a0000000000000b1"];

/// Where systems keep their CA certificates.
const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

pub struct Programs {
    pub binaries: PathBuf,
    /// A Python with Ansible, its AWS collections and boto3.
    pub python: PathBuf,
}

pub fn role(name: &str) -> String {
    format!("arn:aws:iam::123456789012:role/{name}")
}

/// Arguments that both sides take for a cluster. community.aws's default node image needs 1.32.
pub fn cluster(name: &str) -> Value {
    json!({
        "name": name, "version": "1.32", "role_arn": role("eks-cluster"), "subnets": SUBNETS,
        "security_groups": ["sg-0a000000000000001"], "wait": true,
    })
}

pub struct Rig<'a> {
    pub programs: &'a Programs,
    pub simulator: Simulator,
    /// With TLS: the system's certificates and the simulator's, so that loading them costs what it
    /// does against AWS.
    bundle: Option<PathBuf>,
}

impl<'a> Rig<'a> {
    pub fn new(programs: &'a Programs, scale: f64) -> Result<Self> {
        let simulator = Simulator::start(&programs.binaries, &["--scale", &scale.to_string()])?;
        Ok(Self { programs, simulator, bundle: None })
    }

    pub fn with_tls(programs: &'a Programs, scale: f64) -> Result<Self> {
        let simulator =
            Simulator::start(&programs.binaries, &["--scale", &scale.to_string(), "--tls", "ca.pem"])?;
        let system = SYSTEM_BUNDLES.iter().find_map(|path| fs::read_to_string(path).ok());
        let system = system.context("this system's CA certificates were not found")?;
        let bundle = simulator.scratch().join("bundle.pem");
        fs::write(&bundle, system + "\n" + &fs::read_to_string(simulator.scratch().join("ca.pem"))?)?;
        Ok(Self { programs, simulator, bundle: Some(bundle) })
    }

    /// Our module, with its arguments in a file.
    pub fn ours(&self, module: &str, arguments: &Value) -> Result<Command> {
        let mut command = self.simulator.command(self.programs.binaries.join(module));
        if let Some(bundle) = &self.bundle {
            command.env_remove("AWS_CA_BUNDLE").env_remove("SSL_CERT_DIR").env("SSL_CERT_FILE", bundle);
        }
        command.arg(self.file(arguments)?);
        Ok(command)
    }

    /// The peer's module, such as `community.aws.eks_cluster`, run by itself and not through Ansible.
    pub fn peers(&self, module: &str, arguments: &Value) -> Result<Command> {
        let (collection, name) = module.rsplit_once('.').context("a module's name has a collection")?;
        let mut command = self.simulator.command(&self.programs.python);
        command.args(["-m", &format!("ansible_collections.{collection}.plugins.modules.{name}")]);
        if let Some(bundle) = &self.bundle {
            command.env("AWS_CA_BUNDLE", bundle);
        }
        command.arg(self.file(&json!({"ANSIBLE_MODULE_ARGS": arguments}))?);
        Ok(command)
    }

    /// Runs our module to set something up.
    pub fn prepare(&self, module: &str, arguments: &Value) -> Result<()> {
        output(&mut self.ours(module, arguments)?).map(drop)
    }

    /// A new file in the simulator's folder that holds `content`.
    pub fn file(&self, content: &Value) -> Result<PathBuf> {
        let (mut file, path) = tempfile::NamedTempFile::new_in(self.simulator.scratch())?.keep()?;
        file.write_all(content.to_string().as_bytes())?;
        Ok(path)
    }

    /// Calls one of the simulator's `/_sim/` paths. It needs a rig without TLS.
    pub fn control(&self, method: &str, path: &str) -> Result<Value> {
        self.call(method, &format!("/_sim/{path}"), &json!({}))
    }

    /// How many requests the simulator has had since its list of calls was last emptied.
    pub fn requests(&self) -> Result<f64> {
        Ok(self.control("GET", "calls")?.as_array().map_or(0, Vec::len) as f64)
    }

    /// Calls a `/_sim/` path or one of EKS's. The simulator asks for no signature from a key it does not know.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        let body = body.to_string();
        let request = format!(
            "{method} {path} HTTP/1.0\r\nHost: 127.0.0.1\r\nContent-Length: {}\r\n\
             Authorization: AWS4-HMAC-SHA256 Credential=BENCH/20200101/us-east-1/eks/aws4_request\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(self.simulator.url().trim_start_matches("http://"))?;
        stream.write_all(request.as_bytes())?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply)?;
        let (head, body) = reply.split_once("\r\n\r\n").context("the simulator's reply has no body")?;
        ensure!(head.contains(" 200 "), "the simulator refused {path}: {body}");
        Ok(serde_json::from_str(body)?)
    }

    /// The start and the end of each operation that has ended, on the simulator's clock, in order of start.
    pub fn operations(&self) -> Result<Vec<(f64, f64)>> {
        let ended = self.control("GET", "operations")?;
        let span = |operation: &Value| operation["started"].as_f64().zip(operation["ended"].as_f64());
        let mut spans: Vec<_> = ended.as_array().into_iter().flatten().filter_map(span).collect();
        spans.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(spans)
    }
}
