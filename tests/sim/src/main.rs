//! The simulator as a program: prints the environment that points AWS clients at it, then serves until killed.

use std::error::Error;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs, thread};

use converge_sim::network::REGION;
use converge_sim::{Config, Policy, Sim};
use lexopt::prelude::*;

const HELP: &str = "\
A strict simulator of EKS, S3, IAM, EC2, ELB, STS, SSM, SQS, EventBridge and CloudWatch Logs on 127.0.0.1.
Prints shell lines that point AWS clients at it, then `# ready`, and serves until it is killed.

Usage: converge-sim [OPTIONS]

  --port N         the port; a free one by default
  --region NAME    the region to export, us-east-1 by default; us-gov-west-1 plays GovCloud
  --scale X        multiply AWS's durations by X; at the default of 0.01 a cluster takes 5.4 seconds
  --latency-ms N   delay every call by N milliseconds
  --rate-limit N   throttle calls beyond N a second
  --tls CA_FILE    serve HTTPS, and write the private CA's certificate to CA_FILE
  --key-pair NAME  add an EC2 key pair; may be repeated
  --rule NAME=on|off
                   choose a reading of a rule on which AWS's sources disagree; may be repeated:
                   nodes-may-trail (off), nodegroup-rollback (on), degraded-updates (on),
                   insights-block (off), vpc-cni-steps (on), skew-by-uri (off)
  --key ID:SECRET  check this key's signatures too, not only those of the keys issued; may be repeated
  --clock-skew N   set the simulator's clock N seconds ahead; negative for behind
  --iam-policy FILE
                   allow callers only what this IAM policy does; may be repeated
  --log            print each call on standard error
  -h, --help       print this
";

/// Variables that would give a client another identity or another endpoint.
const UNSET: &str = "AWS_PROFILE AWS_DEFAULT_PROFILE AWS_SESSION_TOKEN AWS_SECURITY_TOKEN AWS_ACCESS_KEY \
    AWS_SECRET_KEY AWS_CA_BUNDLE AWS_URL AWS_ROLE_ARN AWS_WEB_IDENTITY_TOKEN_FILE \
    AWS_CONTAINER_CREDENTIALS_FULL_URI AWS_CONTAINER_CREDENTIALS_RELATIVE_URI AWS_IGNORE_CONFIGURED_ENDPOINT_URLS \
    AWS_USE_FIPS_ENDPOINT AWS_USE_DUALSTACK_ENDPOINT AWS_ENDPOINT_URL_EKS AWS_ENDPOINT_URL_S3 AWS_ENDPOINT_URL_EC2 \
    AWS_ENDPOINT_URL_STS AWS_ENDPOINT_URL_SSM AWS_ENDPOINT_URL_SQS AWS_ENDPOINT_URL_EVENTBRIDGE \
    AWS_ENDPOINT_URL_CLOUDWATCH_LOGS AWS_ENDPOINT_URL_IAM AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING \
    AWS_ENDPOINT_URL_ELASTIC_LOAD_BALANCING_V2 EC2_URL EC2_REGION EC2_ACCESS_KEY EC2_SECRET_KEY EC2_SECURITY_TOKEN S3_URL";

struct Options {
    config: Config,
    region: String,
    ca_file: Option<PathBuf>,
    rate_limit: Option<u32>,
    key_pairs: Vec<String>,
    /// Each access key with its secret.
    keys: Vec<(String, String)>,
    policy: Option<Policy>,
}

fn read_json(file: &Path) -> Result<serde_json::Value, String> {
    let problem = |error: &dyn Error| format!("cannot read {}: {error}", file.display());
    let text = fs::read_to_string(file).map_err(|error| problem(&error))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| problem(&error))
}

/// None if the help was asked for.
fn options() -> Result<Option<Options>, lexopt::Error> {
    let mut config = Config { scale: 0.01, ..Config::default() };
    let mut region = REGION.to_owned();
    let (mut ca_file, mut rate_limit) = (None, None);
    let (mut key_pairs, mut keys, mut policies) = (vec![], vec![], vec![]);
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("port") => config.port = parser.value()?.parse()?,
            Long("region") => region = parser.value()?.string()?,
            Long("scale") => config.scale = parser.value()?.parse()?,
            Long("latency-ms") => config.latency = Duration::from_millis(parser.value()?.parse()?),
            Long("rate-limit") => rate_limit = Some(parser.value()?.parse()?),
            Long("tls") => ca_file = Some(parser.value()?.into()),
            Long("key-pair") => key_pairs.push(parser.value()?.string()?),
            Long("rule") => config.rules.set(&parser.value()?.string()?)?,
            Long("key") => {
                let key = parser.value()?.string()?;
                let (id, secret) = key
                    .split_once(':')
                    .filter(|(id, secret)| !id.is_empty() && !secret.is_empty())
                    .ok_or("--key takes ID:SECRET")?;
                keys.push((id.into(), secret.into()));
            }
            Long("clock-skew") => config.clock_skew = parser.value()?.parse::<i32>()?.into(),
            Long("iam-policy") => policies.push(read_json(parser.value()?.as_ref())?),
            Long("log") => config.log = true,
            Short('h') | Long("help") => return Ok(None),
            _ => return Err(argument.unexpected()),
        }
    }
    if !(0.0..=1000.0).contains(&config.scale) {
        return Err("--scale must be between 0 and 1000".into());
    }
    if config.clock_skew.abs() > 365 * 86_400 {
        return Err("--clock-skew is in seconds, and may be a year at most".into());
    }
    config.tls = ca_file.is_some();
    let policy = (!policies.is_empty()).then(|| Policy::parse(&policies.into())).transpose();
    let policy = policy.map_err(|problem| format!("--iam-policy: {problem}"))?;
    Ok(Some(Options { config, region, ca_file, rate_limit, key_pairs, keys, policy }))
}

/// A word that a shell reads back as it is.
fn quoted(word: &str) -> String {
    let plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:,".contains(c));
    if plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

fn exports(sim: &Sim, region: &str, ca_file: Option<&Path>) -> String {
    let mut variables = sim.in_region(region).env();
    // boto3 reads only this one.
    variables.push(("AWS_DEFAULT_REGION", region.into()));
    variables.extend(ca_file.map(|file| ("AWS_CA_BUNDLE", file.display().to_string())));
    for name in ["no_proxy", "NO_PROXY"] {
        let others = env::var("no_proxy").or(env::var("NO_PROXY")).unwrap_or_default();
        variables.push((name, format!("127.0.0.1,{others}").trim_end_matches(',').into()));
    }
    variables.iter().map(|(name, value)| format!("export {name}={}\n", quoted(value))).collect()
}

fn serve(options: Options) -> Result<(), Box<dyn Error>> {
    let port = options.config.port;
    let sim = Sim::start(options.config).map_err(|error| format!("cannot listen on port {port}: {error}"))?;
    if let Some(rate) = options.rate_limit {
        sim.set_rate_limit(rate.into(), rate);
    }
    options.key_pairs.iter().for_each(|name| sim.add_key_pair(name));
    options.keys.iter().for_each(|(id, secret)| sim.set_secret(id, secret));
    sim.enforce(options.policy);
    let ca_file = options.ca_file.map(path::absolute).transpose()?;
    if let (Some(file), Some(ca)) = (&ca_file, sim.ca_pem()) {
        fs::write(file, ca).map_err(|error| format!("cannot write {}: {error}", file.display()))?;
    }
    println!("unset {UNSET}\n{}# ready", exports(&sim, &options.region, ca_file.as_deref()));
    loop {
        thread::park();
    }
}

fn main() -> ExitCode {
    let (error, status) = match options().map(|options| options.map(serve)) {
        Err(error) => (error.into(), 2),
        Ok(Some(Err(error))) => (error, 1),
        Ok(Some(Ok(()))) => return ExitCode::SUCCESS,
        Ok(None) => {
            print!("{HELP}");
            return ExitCode::SUCCESS;
        }
    };
    eprintln!("converge-sim: {error}");
    ExitCode::from(status)
}
