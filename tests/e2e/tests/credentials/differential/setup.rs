//! A user's files, variables and arguments, put together at random from pieces.
//!
//! Every setup has a loopback `AWS_ENDPOINT_URL` and a loopback metadata endpoint.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use converge_e2e::property::{Rng, pick};
use converge_e2e::{Value, json, merged};

use crate::credentials::ROLE;
use crate::credentials::sessions::*;

const PROFILES: [&str; 3] = ["default", "dev", "Acme Prod"];
/// Prints keys that are named for its arguments.
const HELPER: &str = r#"printf '{"Version": 1, "AccessKeyId": "PROCESS%s", "SecretAccessKey": "s",
"SessionToken": null, "Expiration": "2099-01-01T00:00:00+00:00"}' "$(printf '(%s)' "$@" | tr ' /' __)""#;

/// The stand-ins' addresses, and the paths of a bundle that holds their certificate and one that does not.
pub struct Servers {
    pub plain: String,
    pub secure: String,
    pub proxies: [String; 2],
    pub trusted: String,
    pub untrusted: String,
}

pub struct Setup {
    /// By their paths under the home folder.
    pub files: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
    pub args: Value,
}

type Settings = BTreeMap<&'static str, String>;

struct Builder<'a> {
    rng: &'a mut Rng,
    servers: &'a Servers,
    home: String,
    setup: Setup,
}

impl Setup {
    pub fn random(rng: &mut Rng, servers: &Servers, home: &Path) -> Self {
        let setup = Self { files: BTreeMap::new(), env: BTreeMap::new(), args: json!({}) };
        let mut builder = Builder { rng, servers, home: home.display().to_string(), setup };
        builder.network();
        builder.ambient_sources();
        builder.caches();
        builder.config_files();
        builder.choice_of_profile();
        builder.setup
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "arguments: {}\nvariables: {:?}", self.args, self.env)?;
        self.files.iter().try_for_each(|(path, text)| writeln!(out, "--- {path}\n{text}"))
    }
}

impl Builder<'_> {
    fn one_in(&mut self, odds: u8) -> bool {
        self.rng.u8(..odds) == 0
    }

    fn pick(&mut self, choices: &[&str]) -> String {
        pick(self.rng, choices).to_owned()
    }

    fn set(&mut self, name: &str, value: impl Into<String>) {
        self.setup.env.insert(name.to_owned(), value.into());
    }

    /// One time in `odds`, sets a variable to one of the choices.
    fn vary(&mut self, odds: u8, name: &str, choices: &[&str]) {
        if self.one_in(odds) {
            let value = self.pick(choices);
            self.set(name, value);
        }
    }

    fn file(&mut self, path: &str, text: impl ToString) -> String {
        self.setup.files.insert(path.to_owned(), text.to_string());
        format!("{}/{path}", self.home)
    }

    fn network(&mut self) {
        let Servers { plain, secure, proxies: [a, b], trusted, untrusted } = self.servers;
        self.set("HOME", self.home.clone());
        self.set("PATH", "/usr/bin:/bin");
        self.set("AWS_MAX_ATTEMPTS", "1");
        // So that no setup has to read the system's certificates.
        self.set("REQUESTS_CA_BUNDLE", trusted);
        self.vary(20, "REQUESTS_CA_BUNDLE", &[untrusted]);
        self.vary(6, "AWS_CA_BUNDLE", &[trusted, trusted, untrusted]);
        let base = if self.one_in(3) { format!("https://{secure}") } else { format!("http://{plain}") };
        self.set("AWS_ENDPOINT_URL", format!("{base}/all"));
        for service in ["EKS", "STS", "SSO", "SSO_OIDC"] {
            self.vary(5, &format!("AWS_ENDPOINT_URL_{service}"), &[&format!("{base}/{service}")]);
        }
        if self.one_in(8) {
            self.setup.args["endpoint_url"] = format!("{base}/argument").into();
        }
        self.vary(6, "AWS_USE_FIPS_ENDPOINT", &["true", "TRUE", "no"]);
        self.vary(6, "AWS_USE_DUALSTACK_ENDPOINT", &["true", "false"]);
        self.vary(2, "AWS_REGION", &["us-west-2"]);
        self.vary(2, "AWS_DEFAULT_REGION", &["ap-south-1"]);
        if self.one_in(2) {
            let (url, login) = (format!("http://{a}"), format!("http://me:p%40ss@{b}/"));
            for name in ["http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY"] {
                self.vary(2, name, &[&url, &login, b, ""]);
            }
            self.vary(3, "ALL_PROXY", &[&url, &format!("socks5://{a}")]);
            for name in ["no_proxy", "NO_PROXY"] {
                self.vary(
                    4,
                    name,
                    &["*", "", "corp.example, 127.0.0.1", "corp.example,*", plain, "127.0.0.1:1"],
                );
            }
        }
    }

    fn ambient_sources(&mut self) {
        let plain = &self.servers.plain;
        self.set("AWS_EC2_METADATA_SERVICE_ENDPOINT", format!("http://{plain}"));
        // A loaded machine can miss the default of one second.
        self.set("AWS_METADATA_SERVICE_TIMEOUT", "30");
        self.vary(1, "AWS_EC2_METADATA_DISABLED", &["false", "false", "true"]);
        self.vary(2, "AWS_CONTAINER_CREDENTIALS_FULL_URI", &[&format!("http://{plain}/container")]);
        self.vary(3, "AWS_CONTAINER_AUTHORIZATION_TOKEN", &["from-variable"]);
        let pod = self.file("pod-token", "from-file");
        self.vary(4, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", &[&pod]);
        if self.one_in(6) {
            self.set("AWS_ACCESS_KEY_ID", "VARIABLE");
            self.set("AWS_SECRET_ACCESS_KEY", "s");
            self.vary(2, "AWS_SESSION_TOKEN", &["variable-token"]);
        }
        if self.one_in(5) {
            let token = self.file("variable-token", "variable-jwt\n");
            self.set("AWS_WEB_IDENTITY_TOKEN_FILE", token);
            if !self.one_in(6) {
                self.set("AWS_ROLE_ARN", format!("{ROLE}-variable"));
            }
            self.vary(2, "AWS_ROLE_SESSION_NAME", &["variable-session"]);
        }
        let boto = self.file(".boto", "[Credentials]\naws_access_key_id = BOTO\naws_secret_access_key = s\n");
        self.set("BOTO_CONFIG", "~/none");
        self.vary(10, "BOTO_CONFIG", &[&boto]);
        let tools = self.file("ec2-keys", "AWSAccessKeyId=BOTO-EC2\nAWSSecretKey = s\n");
        self.vary(15, "AWS_CREDENTIAL_FILE", &[&tools]);
    }

    fn caches(&mut self) {
        for (cache, token) in [(SSO_CACHE, "session"), (LEGACY_SSO_CACHE, "legacy")] {
            let expiry =
                self.pick(&[FUTURE, "2099-01-01T00:00:00+00:00", "2099-01-01T00:00:00UTC", PAST, PAST]);
            let registration = self.pick(&[FUTURE, FUTURE, "2099-01-01T00:00:00+00:00", PAST]);
            if !self.one_in(10) {
                self.file(
                    cache,
                    merged(sso_token(token, &expiry), json!({"registrationExpiresAt": registration})),
                );
            }
        }
        if !self.one_in(10) {
            self.file(LOGIN_CACHE, login_token(FUTURE));
        }
    }

    fn choice_of_profile(&mut self) {
        self.vary(4, "AWS_PROFILE", &PROFILES);
        self.vary(10, "AWS_DEFAULT_PROFILE", &PROFILES);
        if self.one_in(3) {
            self.setup.args["profile"] = self.pick(&PROFILES).into();
            if self.one_in(2) {
                let blank = json!({"access_key": "", "secret_key": "", "session_token": ""});
                self.setup.args = merged(&self.setup.args, blank);
            }
        }
    }

    fn config_files(&mut self) {
        let (mut config, mut credentials) = (Vec::new(), Vec::new());
        for name in PROFILES {
            let mut settings = Settings::new();
            if !self.one_in(8) {
                settings.insert("region", self.pick(&["eu-west-3", "cn-north-1", "us-gov-west-1"]));
            }
            for _ in 0..pick(self.rng, &[0, 1, 1, 1, 2, 2]) {
                settings.extend(self.source(name));
            }
            if self.one_in(10) {
                settings.insert("ca_bundle", self.pick(&[&self.servers.trusted, &self.servers.untrusted]));
            }
            let header = match name {
                "default" => self.pick(&["default", "default", "default", "profile default"]),
                "dev" => self.pick(&["profile dev", "profile dev", "profile   dev ", "profile \"dev\""]),
                _ => self.pick(&["profile 'Acme Prod'", "profile \"Acme Prod\"", "profile Acme\\ Prod"]),
            };
            if self.one_in(25) {
                config
                    .push((self.pick(&["dev", "profile Acme Prod", "Default", "profile default"]), settings));
            } else if self.one_in(12) {
                credentials.push((name.to_owned(), settings));
                continue;
            } else {
                config.push((header, settings));
            }
            if self.one_in(3) {
                credentials.push((name.to_owned(), self.keys("CREDENTIALS", name)));
            }
        }
        if !self.one_in(15) {
            config.push(("sso-session work".to_owned(), portal()));
        }
        if self.one_in(15) {
            let shared = [("external_id", "inherited".to_owned()), ("region", "sa-east-1".to_owned())];
            config.push(("DEFAULT".to_owned(), shared.into()));
        }
        for (variable, name, sections) in [
            ("AWS_CONFIG_FILE", "config", config),
            ("AWS_SHARED_CREDENTIALS_FILE", "credentials", credentials),
        ] {
            let text = self.written(sections);
            if self.one_in(6) {
                let path = self.file(name, text);
                self.vary(1, variable, &[&path, &format!("~/{name}"), &format!("${{HOME}}/{name}")]);
            } else {
                self.file(&format!(".aws/{name}"), text);
                self.vary(30, variable, &["", "~/none"]);
            }
        }
    }

    fn keys(&mut self, file: &str, name: &str) -> Settings {
        let key = format!("{file}-{}", name.replace(' ', "-"));
        let mut keys =
            Settings::from([("aws_access_key_id", key), ("aws_secret_access_key", "s=#;:%".to_owned())]);
        for token in ["aws_session_token", "aws_security_token"] {
            if self.one_in(4) {
                keys.insert(token, self.pick(&[token, token, ""]));
            }
        }
        keys
    }

    /// The settings of one source of credentials, now and then with one left out.
    fn source(&mut self, name: &str) -> Settings {
        let role = if self.one_in(20) { format!("{ROLE}-denied") } else { format!("{ROLE}-{}", name.len()) };
        let sso_role =
            [("sso_account_id", "123456789012".to_owned()), ("sso_role_name", format!("R{}", name.len()))];
        let session = ("sso_session", "work".to_owned());
        let mut settings: Settings = match self.rng.u8(..13) {
            0 => self.keys("CONFIG", name),
            1..=3 => [("role_arn", role), ("source_profile", self.pick(&PROFILES))].into(),
            4 => {
                let source =
                    self.pick(&["Environment", "EcsContainer", "Ec2InstanceMetadata", "ecscontainer"]);
                [("role_arn", role), ("credential_source", source)].into()
            }
            5 => [("role_arn", role), ("web_identity_token_file", self.file("profile-token", "profile-jwt"))]
                .into(),
            6 | 7 => {
                let helper = self.file("my tools/keys.sh", HELPER);
                let words =
                    self.pick(&["", "--role 'a b'", "$HOME ~ *", "a # b; c", "a\\ b \"c\\$\"", "it's"]);
                [("credential_process", format!("sh \"{helper}\" {words}"))].into()
            }
            8 => sso_role.into_iter().chain([session]).collect(),
            9 => sso_role.into_iter().chain(portal()).collect(),
            10 => {
                let url = self.pick(&[START_URL, START_URL, "https://other.example/"]);
                sso_role.into_iter().chain([session, ("sso_start_url", url)]).collect()
            }
            11 => [session].into(),
            _ => [("login_session", LOGIN.to_owned())].into(),
        };
        if settings.contains_key("role_arn") {
            for (key, choices) in [
                ("external_id", ["a&b=c", "id # kept"]),
                ("role_session_name", ["me@work", "ci"]),
                ("duration_seconds", ["7200", "2h"]),
            ] {
                if self.one_in(3) {
                    settings.insert(key, self.pick(&choices));
                }
            }
        }
        if self.one_in(12) {
            let keys: Vec<_> = settings.keys().copied().collect();
            settings.remove(pick(self.rng, &keys));
        }
        settings
    }

    /// A file as `aws configure` writes it, or as a person does.
    fn written(&mut self, mut sections: Vec<(String, Settings)>) -> String {
        self.rng.shuffle(&mut sections);
        let by_hand = self.rng.bool();
        let mut lines = Vec::new();
        for (header, settings) in sections {
            let [remark, indent, equals] = [["", " # ours", "  "], ["", "  ", "\t"], [" = ", "=", ": "]]
                .map(|ways| if by_hand { self.pick(&ways) } else { ways[0].to_owned() });
            lines.push(format!("[{header}]{remark}"));
            for (key, value) in settings {
                let key = if by_hand && self.one_in(8) { key.to_uppercase() } else { key.to_owned() };
                lines.push(format!("{indent}{key}{equals}{value}"));
                if by_hand && self.one_in(4) {
                    lines.push(self.pick(&["", "  ", "# café", "    ; role_arn = old", "\t# [old]"]));
                }
            }
            if self.one_in(6) {
                lines.push(format!(
                    "{indent}s3 =\n{indent}    max_concurrent_requests = 4\n{indent}    region = none"
                ));
            }
        }
        if by_hand && self.one_in(15) {
            let slip = self.pick(&["stray words", "[dev", "output = json\noutput = text", "[x]\n[x]", "= 1"]);
            lines.insert(self.rng.usize(..=lines.len()), slip);
        }
        let text = lines.join("\n") + &self.pick(&["\n", ""]);
        let text = if self.one_in(5) { text.replace('\n', "\r\n") } else { text };
        if self.one_in(80) { format!("\u{feff}{text}") } else { text }
    }
}

fn portal() -> Settings {
    [("sso_start_url", START_URL.to_owned()), ("sso_region", "eu-north-1".to_owned())].into()
}
