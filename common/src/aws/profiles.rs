//! The AWS config and credentials files, read and merged as the AWS CLI does.

pub(super) mod ini;

use std::collections::BTreeMap;

pub(super) use self::ini::Section;
use crate::input::path::expand;
use crate::text::{nearest, quote};
use crate::{Error, Kind, Result};

type Sections = BTreeMap<String, Section>;

#[derive(Default)]
pub(super) struct Profiles {
    /// Each profile with the credentials file's settings laid over the config file's.
    pub merged: Sections,
    /// The two files apart. Keys are taken from one or the other, never mixed.
    pub in_config: Sections,
    pub in_credentials: Sections,
    pub sso_sessions: Sections,
    pub services: Sections,
}

impl Profiles {
    /// Without `needs_credentials`, a credentials file that cannot be read is passed over.
    pub fn load(needs_credentials: bool) -> Result<Self> {
        let path = |name, usual: &str| std::env::var(name).unwrap_or_else(|_| usual.to_owned());
        let config = read(&path("AWS_CONFIG_FILE", "~/.aws/config"))?;
        let credentials = read(&path("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"));
        Ok(Self::of(config, if needs_credentials { credentials? } else { credentials.unwrap_or_default() }))
    }

    pub fn of(config: Vec<(String, Section)>, credentials: Vec<(String, Section)>) -> Self {
        let mut profiles = Self { in_credentials: credentials.into_iter().collect(), ..Self::default() };
        for (header, section) in config {
            let (kind, name) = match ini::words(&header).as_deref() {
                _ if header == "default" => (&mut profiles.in_config, header),
                Some([_, name]) if header.starts_with("profile") => (&mut profiles.in_config, name.clone()),
                Some([_, name]) if header.starts_with("sso-session") => {
                    (&mut profiles.sso_sessions, name.clone())
                }
                Some([_, name]) if header.starts_with("services") => (&mut profiles.services, name.clone()),
                _ => continue,
            };
            kind.insert(name, section);
        }
        profiles.merged = profiles.in_config.clone();
        for (name, section) in &profiles.in_credentials {
            profiles.merged.entry(name.clone()).or_default().extend(section.clone());
        }
        profiles
    }

    /// The profile of this name, which must exist; or with no name, `default` if it does.
    pub fn select(&self, name: Option<&str>) -> Result<&Section> {
        static EMPTY: Section = Section::new();
        let Some(name) = name else { return Ok(self.merged.get("default").unwrap_or(&EMPTY)) };
        self.merged.get(name).ok_or_else(|| {
            let near = nearest(name, self.merged.keys().map(String::as_str));
            let hint = near.map(|near| format!("; the nearest is {}", quote(near))).unwrap_or_default();
            Error::new(Kind::Credentials, format!("the AWS profile {} does not exist{hint}", quote(name)))
        })
    }
}

/// A setting from its variable, or else from the profile. An empty one is not set.
pub(super) fn setting(variable: &str, profile: &Section, key: &str) -> Option<String> {
    super::env::variable(&[variable]).or_else(|| profile.get(key).filter(|value| !value.is_empty()).cloned())
}

/// The sections of a file. One that does not exist has none; one that cannot be read is an error,
/// because the next source of credentials is somebody else.
pub(super) fn read(shown: &str) -> Result<Vec<(String, Section)>> {
    let path = expand(shown);
    // A file in a folder that is closed to this user, as after `sudo`, is not this user's.
    if !path.is_file() {
        return Ok(Vec::new());
    }
    let text = crate::input::file::read_text(path).map_err(|error| error.to_string());
    text.and_then(|text| ini::parse(&text)).map_err(|why| {
        Error::new(Kind::Credentials, format!("the AWS config file {} cannot be read: {why}", quote(shown)))
    })
}
