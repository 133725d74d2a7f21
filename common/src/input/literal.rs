//! Objects and lists that arrive as text: JSON, a Python literal, or `key=value` pairs.

use serde_json::{Map, Value};

use super::decode;

/// JSON, or the Python spelling of it that Jinja renders.
pub(super) fn parse(text: &str) -> Option<Value> {
    decode::json(text).ok().or_else(|| decode::json(&python_to_json(text)?).ok())
}

fn python_to_json(text: &str) -> Option<String> {
    let mut json = String::with_capacity(text.len());
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\'' | '"' => json.push_str(&Value::String(python_string(&mut letters, letter)?).to_string()),
            'A'..='Z' => {
                let mut word = String::from(letter);
                word.extend(std::iter::from_fn(|| letters.next_if(char::is_ascii_lowercase)));
                json.push_str(match word.as_str() {
                    "True" => "true",
                    "False" => "false",
                    "None" => "null",
                    _ => return None,
                });
            }
            other => json.push(other),
        }
    }
    Some(json)
}

fn python_string(letters: &mut impl Iterator<Item = char>, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        let letter = match letters.next()? {
            letter if letter == quote => return Some(text),
            '\\' => match letters.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'x' => code_point(letters, 2)?,
                'u' => code_point(letters, 4)?,
                'U' => code_point(letters, 8)?,
                plain @ ('\\' | '\'' | '"') => plain,
                _ => return None,
            },
            letter => letter,
        };
        text.push(letter);
    }
}

fn code_point(letters: &mut impl Iterator<Item = char>, digits: usize) -> Option<char> {
    char::from_u32(u32::from_str_radix(&letters.take(digits).collect::<String>(), 16).ok()?)
}

/// `a=1, b="two words"`: split at commas and white space, with quotes and backslashes.
pub(super) fn pairs(text: &str) -> Option<Map<String, Value>> {
    let mut words = vec![String::new()];
    let mut quote = None;
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        match (letter, quote) {
            ('\\', _) => words.last_mut()?.push(letters.next()?),
            ('\'' | '"', None) => quote = Some(letter),
            (_, Some(open)) if letter == open => quote = None,
            (',' | ' ' | '\t' | '\r' | '\n', None) if words.last()?.is_empty() => {}
            (',' | ' ' | '\t' | '\r' | '\n', None) => words.push(String::new()),
            _ => words.last_mut()?.push(letter),
        }
    }
    let mut members = Map::new();
    for word in words.iter().filter(|word| !word.is_empty()) {
        let (key, value) = word.split_once('=')?;
        if members.insert(key.to_owned(), value.into()).is_some() {
            return None;
        }
    }
    (quote.is_none() && !members.is_empty()).then_some(members)
}
