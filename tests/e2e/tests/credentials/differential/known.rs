//! Setups on which a module once differed from botocore. Random ones need not reach them.

use super::*;
use crate::credentials::sessions::{
    FUTURE, LOGIN, LOGIN_CACHE, SSO_CACHE, START_URL, login_token, sso_token,
};

/// The config file, the credentials file, variables, and a part of the signer. An empty part means a failure.
type Row = (String, String, Vec<(&'static str, String)>, &'static str);

fn sources(machine: &Machine) -> Vec<Row> {
    let process = |name: &str, expiry: &str| {
        let keys =
            json!({"Version": 1, "AccessKeyId": "PROCESS", "SecretAccessKey": "s", "Expiration": expiry});
        format!("credential_process = cat {}\n", machine.write(name, keys.to_string()).display())
    };
    let (plain, spaced) = (process("plain", FUTURE), process("spaced", "2099-01-01 00:00:00+00:00"));
    let start = format!("sso_start_url = {START_URL}\n");
    let sso = format!("sso_session = work\n[sso-session work]\n{start}sso_region = eu-north-1\n");
    let role = format!("role_arn = {ROLE}\nsource_profile = default\n");
    let token = machine.write("token", "a-jwt").display().to_string();
    let web = vec![("AWS_WEB_IDENTITY_TOKEN_FILE", token), ("AWS_ROLE_ARN", ROLE.to_owned())];
    let (keys, none) = (|| section("default", "KEYS"), String::new);
    let default = |settings: &str| format!("[default]\n{settings}");
    let quoted = section("profile 'Acme Prod'", "ACME");
    vec![
        (default(&sso), keys(), vec![], "(KEYS"),
        (default(&format!("{plain}{sso}")), none(), vec![], "(PROCESS"),
        (default(&role), none(), vec![], ""),
        (none(), keys(), web, "(AssumeRoleWithWebIdentity"),
        (default(&plain), keys(), vec![], "(KEYS"),
        (default(&format!("login_session = {LOGIN}\n")), keys(), vec![], "(KEYS"),
        ("[profile x]\n  a = 1\n  # b\n".to_owned(), keys().replace("aws_", "  aws_"), vec![], "(KEYS"),
        (quoted, none(), vec![("AWS_PROFILE", "Acme Prod".to_owned())], "(ACME"),
        (
            default(&format!("sso_account_id = 123456789012\nsso_role_name = R\n{start}{sso}")),
            none(),
            vec![],
            "(SSO",
        ),
        (default(&format!("{role}duration_seconds = 7200\n")), keys(), vec![], "7200"),
        (default(&spaced), none(), vec![], "(PROCESS"),
    ]
}

fn routes(machine: &Machine, servers: &Servers) -> Vec<Row> {
    let Servers { proxies: [a, b], trusted, .. } = servers;
    let ours = std::fs::read_to_string(trusted).unwrap();
    // Of two certificates with one subject, OpenSSL tries only the first.
    let mut other = CertificateParams::default();
    other.distinguished_name.push(rcgen::DnType::CommonName, "Another CA");
    let other = other.self_signed(&KeyPair::generate().unwrap()).unwrap().pem();
    let bundle =
        |name: &str, text: String| ("AWS_CA_BUNDLE", machine.write(name, text).display().to_string());
    let rows = [
        (
            vec![
                ("AWS_USE_FIPS_ENDPOINT", "true".to_owned()),
                ("AWS_USE_DUALSTACK_ENDPOINT", "true".to_owned()),
            ],
            "secure",
        ),
        (vec![("https_proxy", a.clone()), ("HTTPS_PROXY", String::new())], "proxy-a"),
        (vec![("https_proxy", a.clone()), ("HTTPS_PROXY", b.clone())], "proxy-a"),
        (vec![("ALL_PROXY", format!("socks5://{a}"))], "secure"),
        (vec![("https_proxy", format!("http://me:p@ss@{a}"))], "bWU6cEBzcw=="),
        (vec![("https_proxy", format!("http://me:p^w{{|}}@{a}/ "))], "bWU6cF53e3x9"),
        (vec![bundle("marked.pem", format!("\u{feff}{ours}{other}"))], "secure"),
        (vec![bundle("joined.pem", format!("{other}\u{feff}{ours}"))], "secure"),
        (vec![bundle("old.pem", ours.replace(" CERTIFICATE", " X509 CERTIFICATE"))], "secure"),
    ];
    rows.into_iter()
        .map(|(variables, part)| (String::new(), section("default", "KEYS"), variables, part))
        .collect()
}

#[test]
fn each_gives_botocores_identity_and_route() {
    let Some(python) = programs::python_with_boto() else { return };
    let machine = Machine::new();
    let (mut oracle, servers) = Oracle::start(&python, &machine);
    machine
        .write(machine.home().join(SSO_CACHE), sso_token("session", "2099-01-01T00:00:00+00:00").to_string());
    machine.write(machine.home().join(LOGIN_CACHE), login_token(FUTURE).to_string());
    let base = [
        ("HOME", machine.home().display().to_string()),
        ("PATH", "/usr/bin:/bin".to_owned()),
        ("BOTO_CONFIG", "~/none".to_owned()),
        ("AWS_MAX_ATTEMPTS", "1".to_owned()),
        ("AWS_REGION", "us-west-2".to_owned()),
        ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
        ("AWS_ENDPOINT_URL", format!("https://{}/all", servers.secure)),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", format!("http://{}/container", servers.plain)),
        ("REQUESTS_CA_BUNDLE", servers.trusted.clone()),
    ];
    for (config, credentials, variables, part) in [sources(&machine), routes(&machine, &servers)].concat() {
        machine.config(&config);
        machine.credentials(&credentials);
        let env =
            base.iter().cloned().chain(variables).map(|(name, value)| (name.to_owned(), value)).collect();
        let setup = Setup { files: Default::default(), env, args: json!({}) };
        let botocore = oracle.ask(&setup);
        let run = machine.task("eks_cluster", json!({}));
        let outcome = setup.env.iter().fold(run, |run, (name, value)| run.env(name, value)).run();
        let ours = signer(outcome.msg());
        assert_eq!(ours, signer(&botocore), "{botocore}\n{config}{setup}{outcome}");
        let ours = ours.unwrap_or_default();
        assert!(
            ours.contains(part) && ours.is_empty() == part.is_empty(),
            "{ours} for {part}\n{config}{setup}"
        );
    }
}
