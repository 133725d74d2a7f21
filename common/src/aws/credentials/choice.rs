//! Chooses the source of credentials that botocore would, without asking any of them.
//!
//! Only one source is ever tried. If it fails, so does the run, because the next is somebody else.

use aws_credential_types::Credentials;

use crate::aws::env::variable;
use crate::aws::profiles::{self, Profiles, Section};
use crate::input::path::expand;
use crate::text::{list, quote};

/// Why the settings name no usable source.
type Result<T> = std::result::Result<T, String>;

const KEY: &str = "aws_access_key_id";
const SECRET: &str = "aws_secret_access_key";
const TOKEN_FILE: &str = "web_identity_token_file";

/// A source, and the roles to assume from it, the last of which signs the run's requests.
pub(super) struct Choice {
    pub source: Source,
    pub roles: Vec<Role>,
}

pub(super) enum Source {
    Keys(Credentials),
    WebIdentity { token_file: String, role_arn: String, session_name: Option<String> },
    Sso(Sso),
    Login { profile: String, session: String },
    Process(String),
    Container,
    Instance,
}

pub(super) struct Role {
    pub arn: String,
    pub session_name: Option<String>,
    pub external_id: Option<String>,
    pub duration_seconds: Option<i64>,
}

pub(super) struct Sso {
    pub profile: String,
    /// `None` in the older form, whose token cannot be refreshed.
    pub session: Option<String>,
    pub start_url: String,
    pub region: String,
    pub account: String,
    pub role: String,
}

/// `is_explicit` says that the profile was asked for by name, which hides the web identity variables.
pub(super) fn choose(
    profiles: &Profiles,
    name: &str,
    profile: &Section,
    is_explicit: bool,
) -> Result<Choice> {
    if assumes_role(profile) {
        return role_chain(profiles, name, profile);
    }
    let source = match own_source(profiles, name, profile, !is_explicit)? {
        Some(source) => source,
        None => {
            check_names_no_source(profile)?;
            match boto2_keys()? {
                Some(keys) => keys,
                None if has_container() => Source::Container,
                None => Source::Instance,
            }
        }
    };
    Ok(Choice { source, roles: Vec::new() })
}

fn assumes_role(profile: &Section) -> bool {
    profile.contains_key("role_arn") && !profile.contains_key(TOKEN_FILE)
}

fn has_container() -> bool {
    variable(&["AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"]).is_some()
}

/// Follows `source_profile` from one role to the next, as far as a profile that has credentials.
fn role_chain<'a>(profiles: &'a Profiles, mut name: &'a str, mut profile: &'a Section) -> Result<Choice> {
    let (mut roles, mut visited) = (Vec::new(), vec![name]);
    let source = loop {
        roles.push(role(name, profile)?);
        let next = match (profile.get("source_profile"), profile.get("credential_source")) {
            (Some(next), None) => next.as_str(),
            (None, Some(source)) => break named_source(source)?,
            _ => {
                return Err(format!(
                    "{} has a role_arn, so it needs either source_profile or credential_source",
                    quote(name)
                ));
            }
        };
        profile = profiles
            .merged
            .get(next)
            .ok_or_else(|| format!("the source profile {next:.120} does not exist"))?;
        // A profile may be its own source if it has keys. A source's keys win over its own role.
        let has_keys = profile.contains_key(KEY) || profile.contains_key(SECRET);
        if visited.contains(&next) && !(next == name && has_keys) {
            return Err(format!("source_profile leads in a loop back to {}", quote(next)));
        }
        if has_keys || !assumes_role(profile) {
            let source = own_source(profiles, next, profile, false)?;
            break source.ok_or_else(|| format!("the source profile {next:.120} has no credentials"))?;
        }
        name = next;
        visited.push(next);
    };
    roles.reverse();
    Ok(Choice { source, roles })
}

fn role(name: &str, profile: &Section) -> Result<Role> {
    if profile.contains_key("mfa_serial") {
        return Err(format!(
            "{0} has an mfa_serial, and a module cannot ask for the code; export the keys that \
             `aws configure export-credentials --profile {0} --format env` prints, or use a credential_process",
            quote(name)
        ));
    }
    Ok(Role {
        arn: profile.get("role_arn").cloned().unwrap_or_default(),
        session_name: profile.get("role_session_name").cloned(),
        external_id: profile.get("external_id").cloned(),
        duration_seconds: profile.get("duration_seconds").and_then(|seconds| seconds.parse().ok()),
    })
}

fn named_source(source: &str) -> Result<Source> {
    let absent = |what| format!("credential_source is {source}, but {what}");
    match source {
        "Environment" => {
            let pair = variable(&["AWS_ACCESS_KEY_ID"]).zip(variable(&["AWS_SECRET_ACCESS_KEY"]));
            let (key, secret) =
                pair.ok_or_else(|| absent("AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are not both set"))?;
            Ok(keys(&key, &secret, variable(&["AWS_SECURITY_TOKEN", "AWS_SESSION_TOKEN"])))
        }
        "EcsContainer" if has_container() => Ok(Source::Container),
        "EcsContainer" => Err(absent("no variable names a container's credentials endpoint")),
        "Ec2InstanceMetadata" => Ok(Source::Instance),
        _ => Err(format!(
            "credential_source must be Environment, EcsContainer or Ec2InstanceMetadata, not {}",
            quote(source)
        )),
    }
}

/// The first source that the profile itself sets up, in botocore's order.
fn own_source(
    profiles: &Profiles,
    name: &str,
    profile: &Section,
    with_variables: bool,
) -> Result<Option<Source>> {
    let web = |name, key| variable(&[name]).filter(|_| with_variables).or_else(|| profile.get(key).cloned());
    if let Some(token_file) = web("AWS_WEB_IDENTITY_TOKEN_FILE", TOKEN_FILE).filter(|file| !file.is_empty()) {
        let role_arn = web("AWS_ROLE_ARN", "role_arn").filter(|arn| !arn.is_empty());
        let role_arn = role_arn.ok_or("a web identity token file is set without AWS_ROLE_ARN or role_arn")?;
        let session_name = web("AWS_ROLE_SESSION_NAME", "role_session_name");
        return Ok(Some(Source::WebIdentity { token_file, role_arn, session_name }));
    }
    if profile.contains_key("sso_account_id") || profile.contains_key("sso_role_name") {
        return sso(profiles, name, profile).map(|sso| Some(Source::Sso(sso)));
    }
    if let Some(keys) = keys_in(profiles.in_credentials.get(name))? {
        return Ok(Some(keys));
    }
    if let Some(session) = profile.get("login_session") {
        return Ok(Some(Source::Login { profile: name.to_owned(), session: session.clone() }));
    }
    if let Some(command) = profile.get("credential_process") {
        return Ok(Some(Source::Process(command.clone())));
    }
    keys_in(profiles.in_config.get(name))
}

/// botocore passes over half a source, and signs as the machine. That is seldom who was meant.
fn check_names_no_source(profile: &Section) -> Result<()> {
    let halves = [
        (SECRET, KEY),
        ("source_profile", "role_arn"),
        ("credential_source", "role_arn"),
        ("sso_session", "sso_account_id and sso_role_name"),
        ("sso_start_url", "sso_account_id and sso_role_name"),
        (TOKEN_FILE, "a value"),
    ];
    match halves.iter().find(|(key, _)| profile.contains_key(*key)) {
        Some((key, lacks)) => Err(format!("the profile has {key} without {lacks}; complete it or remove it")),
        None => Ok(()),
    }
}

fn sso(profiles: &Profiles, name: &str, profile: &Section) -> Result<Sso> {
    let session_name = profile.get("sso_session");
    let mut settings = profile.clone();
    if let Some(session_name) = session_name {
        let shown = quote(session_name);
        let session = profiles.sso_sessions.get(session_name);
        let session = session.ok_or_else(|| format!("the sso-session {shown} does not exist"))?;
        if let Some((key, _)) =
            session.iter().find(|(key, value)| profile.get(*key).is_some_and(|own| own != *value))
        {
            return Err(format!("{key} differs between the profile and the sso-session {shown}"));
        }
        if !session.contains_key("sso_start_url") || !session.contains_key("sso_region") {
            return Err(format!("the sso-session {shown} needs both sso_start_url and sso_region"));
        }
        settings.extend(session.clone());
    }
    let needed = ["sso_start_url", "sso_region", "sso_account_id", "sso_role_name"];
    let [Some(start_url), Some(region), Some(account), Some(role)] =
        needed.map(|key| settings.get(key).cloned())
    else {
        let missing = list(needed.iter().filter(|key| !settings.contains_key(**key)));
        return Err(format!("{} uses SSO, and lacks {missing}", quote(name)));
    };
    Ok(Sso { profile: name.to_owned(), session: session_name.cloned(), start_url, region, account, role })
}

fn keys(key: &str, secret: &str, token: Option<String>) -> Source {
    Source::Keys(Credentials::new(key, secret, token.filter(|token| !token.is_empty()), None, "keys"))
}

fn keys_in(section: Option<&Section>) -> Result<Option<Source>> {
    let Some((section, key)) = section.and_then(|section| Some((section, section.get(KEY)?))) else {
        return Ok(None);
    };
    let secret =
        section.get(SECRET).ok_or_else(|| format!("{KEY} has no {SECRET} beside it in the same file"))?;
    let token = section.get("aws_security_token").or_else(|| section.get("aws_session_token"));
    Ok(Some(keys(key, secret, token.cloned())))
}

/// The files of the first EC2 tools and of boto 2, which botocore still reads before it asks the machine.
fn boto2_keys() -> Result<Option<Source>> {
    if let Some(file) = variable(&["AWS_CREDENTIAL_FILE"]) {
        let unreadable = |why: String| format!("AWS_CREDENTIAL_FILE {} cannot be used: {why}", quote(&file));
        let text =
            crate::input::file::read_text(expand(&file)).map_err(|error| unreadable(error.to_string()))?;
        let pairs = || text.lines().rev().filter_map(|line| line.split_once('='));
        let find = |wanted| pairs().find(|(name, _)| name.trim() == wanted).map(|(_, value)| value.trim());
        if let Some(key) = find("AWSAccessKeyId") {
            let secret =
                find("AWSSecretKey").ok_or_else(|| unreadable("it has no AWSSecretKey".to_owned()))?;
            return Ok(Some(keys(key, secret, None)));
        }
    }
    let files = std::env::var("BOTO_CONFIG")
        .map_or(vec!["/etc/boto.cfg".into(), "~/.boto".into()], |file| vec![file]);
    for file in files {
        let sections = profiles::read(&file).map_err(|error| error.to_string())?;
        let section = sections.iter().find(|(name, _)| name == "Credentials").map(|(_, section)| section);
        if let Some(keys) = keys_in(section)? {
            return Ok(Some(keys));
        }
    }
    Ok(None)
}
