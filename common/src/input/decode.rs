//! Bytes to a JSON object: text encodings, the limits, and duplicate keys.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::{Error, Result};

pub const LARGEST: usize = 1 << 20;
/// Two bytes of JSON can take hundreds in memory, so the size alone is no bound.
pub const MOST_VALUES: usize = 50_000;
pub const DEEPEST: usize = 64;

pub fn text(input: &[u8]) -> Result<Cow<'_, str>> {
    if input.len() > LARGEST {
        return Err(Error::invalid("the input is larger than 1 MiB"));
    }
    // A byte order mark, if there is one, overrides UTF-8.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(input);
    if is_malformed || text.contains('\0') {
        return Err(Error::invalid("the input is neither UTF-8 nor UTF-16 text with a byte order mark"));
    }
    Ok(text)
}

pub(super) fn object(input: &[u8]) -> Result<Map<String, Value>> {
    let text = text(input)?;
    if most_values(&text) > MOST_VALUES {
        return Err(Error::invalid(
            "the input holds more than 50,000 values, counting those inside its strings",
        ));
    }
    if text.trim().is_empty() {
        return Err(Error::invalid("the input is empty, and must be one JSON object of arguments"));
    }
    match json(&text) {
        Ok(Value::Object(members)) => Ok(members),
        Ok(_) => Err(Error::invalid("the input must be one JSON object of arguments")),
        Err(error) if error.is_data() => Err(Error::invalid(error.to_string())),
        Err(error) if error.is_eof() => {
            Err(Error::invalid(format!("the input's JSON is cut short: {error}")))
        }
        Err(error) => Err(Error::invalid(format!("the input is not JSON: {error}"))),
    }
}

/// Parses JSON, refusing a duplicate key and nesting past the limit.
pub(super) fn json(text: &str) -> serde_json::Result<Value> {
    let mut parser = serde_json::Deserializer::from_str(text);
    let value = Strict { path: "", depth: 1 }.deserialize(&mut parser)?;
    parser.end().map(|()| value)
}

/// How many values `text` can turn into, as JSON and as the JSON, YAML or `key=value` pairs in its strings.
/// Each value follows one of these marks, or an escape that may hide one.
pub(super) fn most_values(text: &str) -> usize {
    [",", "[", "{", "=", "- ", r"\n", r"\r", r"\\", r"\u00"]
        .iter()
        .map(|mark| text.matches(mark).count())
        .sum()
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    /// Where the value stands, with a dot before each key.
    path: &'a str,
    depth: usize,
}

impl Strict<'_> {
    fn check_depth<E: de::Error>(self) -> Result<(), E> {
        if self.depth > DEEPEST {
            return Err(E::custom(format!("the input is nested more than {DEEPEST} levels deep")));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        self.check_depth()?;
        let mut items = Vec::new();
        loop {
            let path = &format!("{}[{}]", self.path, items.len());
            match source.next_element_seed(Strict { path, depth: self.depth + 1 })? {
                Some(item) => items.push(item),
                None => break,
            }
        }
        // Room to grow is most of what a small list or object takes.
        items.shrink_to_fit();
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        self.check_depth()?;
        let mut members = Map::new();
        while let Some(key) = source.next_key::<String>()? {
            let path = &format!("{}.{key:.120}", self.path);
            if members.contains_key(&key) {
                return Err(de::Error::custom(format!(
                    "`{}` is given twice",
                    path.strip_prefix('.').unwrap_or(path)
                )));
            }
            let value = source.next_value_seed(Strict { path, depth: self.depth + 1 })?;
            members.insert(key, value);
        }
        Ok(members.into_iter().collect())
    }
}
