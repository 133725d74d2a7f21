//! Tells Terraform and OpenTofu state that is still in use from everything else. An object is read
//! as a stream, and no further than the answer needs.

use std::fmt;
use std::io::{BufRead, BufReader, Read};

use converge_common::Error;
use converge_common::text::{list, quote};
use serde::Deserialize;
use serde::de::{self, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::abridged::Abridged;

/// Why an object must not be deleted.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Lock,
    Resources,
    /// Other configurations may read them, through `terraform_remote_state`.
    Outputs,
    Encrypted,
    Malformed,
    /// S3 would not hand it over, with this code, so it may be anything.
    Withheld(String),
    /// It is behind a delete marker, and its newest version must be kept for this reason.
    Deleted(Box<Reason>),
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Lock => write!(out, "is a held lock"),
            Self::Resources => write!(out, "is a state that lists resources"),
            Self::Outputs => write!(out, "is a state that lists outputs"),
            Self::Encrypted => write!(out, "is an encrypted state, which cannot be read"),
            Self::Malformed => write!(out, "is a state that cannot be read"),
            Self::Withheld(code) => write!(out, "cannot be read ({code}), so it may be a state"),
            Self::Deleted(reason) => write!(out, "is behind a delete marker and {reason}"),
        }
    }
}

/// The objects that stand in the way of `force`, by key.
#[derive(Clone, Default)]
pub struct Blockers(pub(crate) Vec<(String, Reason)>);

impl Blockers {
    /// How many keys a message names.
    const NAMED: usize = 20;

    /// Looking further would not change the message.
    pub(crate) fn is_full(&self) -> bool {
        self.0.len() > Self::NAMED
    }

    pub(crate) fn refusal(&self) -> Error {
        let named = self.0.iter().take(Self::NAMED).map(|(key, reason)| format!("{} {reason}", quote(key)));
        let found = list(named.chain(self.is_full().then(|| "there are more".to_owned())));
        Error::refused(format!(
            "`force` does not delete state that may be in use, and {found}; destroy the resources and \
             release the locks first, or set `discard_state: true`"
        ))
    }
}

pub fn is_lock(key: &str) -> bool {
    key.ends_with(".tflock")
}

pub fn is_named_as_state(key: &str) -> bool {
    key.ends_with(".tfstate")
}

/// Why the current object at `key`, which holds `body`, must be kept, if it must.
pub fn judge(key: &str, body: impl Read) -> Option<Reason> {
    const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
    let mut body = BufReader::new(body);
    if body.fill_buf().is_ok_and(|start| start.starts_with(BYTE_ORDER_MARK)) {
        body.consume(BYTE_ORDER_MARK.len());
    }
    let mut seen = Seen { is_state: is_named_as_state(key), ..Seen::default() };
    let mut json = serde_json::Deserializer::from_reader(Abridged::new(body));
    let whole = json.deserialize_map(&mut seen).and_then(|()| json.end()).is_ok();
    match seen {
        Seen { is_state: false, .. } => None,
        Seen { encrypted: true, .. } => Some(Reason::Encrypted),
        Seen { resources: true, .. } => Some(Reason::Resources),
        Seen { outputs: true, .. } => Some(Reason::Outputs),
        Seen { known_format: true, odd: false, .. } if whole => None,
        _ => Some(Reason::Malformed),
    }
}

/// What the top-level object has shown so far. It outlives a parse error.
#[derive(Default)]
struct Seen {
    is_state: bool,
    /// It has one of a state's members, so the lack of resources means something.
    known_format: bool,
    /// A member has a type that no state gives it.
    odd: bool,
    encrypted: bool,
    resources: bool,
    outputs: bool,
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
enum Member {
    Lineage,
    EncryptedData,
    Resources,
    Outputs,
    /// Before Terraform 0.12, each module had its own `resources` and `outputs`.
    Modules,
    #[serde(other)]
    Other,
}

impl<'de> Visitor<'de> for &mut Seen {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while let Some(member) = members.next_key()? {
            self.known_format |= !matches!(member, Member::Outputs | Member::Other);
            self.is_state |= matches!(member, Member::Lineage | Member::EncryptedData);
            self.encrypted |= matches!(member, Member::EncryptedData);
            self.stop_if_decided()?;
            match member {
                Member::Resources => members.next_value_seed(Part { seen: self, kind: Kind::Resources })?,
                Member::Outputs => members.next_value_seed(Part { seen: self, kind: Kind::Outputs })?,
                Member::Modules => members.next_value_seed(Part { seen: self, kind: Kind::Modules })?,
                _ => members.next_value().map(|IgnoredAny| ())?,
            }
        }
        Ok(())
    }
}

impl Seen {
    /// An error is the only way to make the parser stop.
    fn stop_if_decided<E: de::Error>(&self) -> Result<(), E> {
        match self.is_state && (self.encrypted || self.resources) {
            true => Err(E::custom("decided")),
            false => Ok(()),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Resources,
    Outputs,
    Modules,
    Module,
}

/// A value in which resources or outputs may be listed. It takes any JSON, since `lineage` may still follow.
struct Part<'a> {
    seen: &'a mut Seen,
    kind: Kind,
}

impl Part<'_> {
    /// Notes that the value has an item. Outputs do not stop the parser: resources may follow, and
    /// they are the better reason to give.
    fn item<E: de::Error>(&mut self) -> Result<(), E> {
        match self.kind {
            Kind::Outputs => self.seen.outputs = true,
            _ => self.seen.resources = true,
        }
        self.seen.stop_if_decided()
    }

    fn scalar<E>(self) -> Result<(), E> {
        self.seen.odd = true;
        Ok(())
    }
}

impl<'de> de::DeserializeSeed<'de> for Part<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        value.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Part<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("any value")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        if self.kind == Kind::Modules {
            while items.next_element_seed(Part { seen: self.seen, kind: Kind::Module })?.is_some() {}
            return Ok(());
        }
        while items.next_element::<IgnoredAny>()?.is_some() {
            self.item()?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<(), A::Error> {
        self.seen.odd |= self.kind == Kind::Modules;
        while let Some(member) = members.next_key()? {
            if matches!(self.kind, Kind::Resources | Kind::Outputs) {
                self.item()?;
            }
            match (self.kind, member) {
                (Kind::Module, Member::Resources) => {
                    members.next_value_seed(Part { seen: self.seen, kind: Kind::Resources })?
                }
                (Kind::Module, Member::Outputs) => {
                    members.next_value_seed(Part { seen: self.seen, kind: Kind::Outputs })?
                }
                _ => members.next_value().map(|IgnoredAny| ())?,
            }
        }
        Ok(())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E>(self, _: bool) -> Result<(), E> {
        self.scalar()
    }

    fn visit_i64<E>(self, _: i64) -> Result<(), E> {
        self.scalar()
    }

    fn visit_u64<E>(self, _: u64) -> Result<(), E> {
        self.scalar()
    }

    fn visit_f64<E>(self, _: f64) -> Result<(), E> {
        self.scalar()
    }

    fn visit_str<E>(self, _: &str) -> Result<(), E> {
        self.scalar()
    }
}
