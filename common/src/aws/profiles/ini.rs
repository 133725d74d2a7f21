//! The INI dialect of Python's `configparser`, in which the AWS CLI reads its files.
//!
//! The SDK's own reader differs on indentation, comments and quoting, and INI crates differ more.
//! Errors name a line and never quote it, since it may hold a secret.

use std::collections::BTreeMap;

/// Settings by their names in lower case.
pub type Section = BTreeMap<String, String>;

/// Every section inherits the settings of this one.
const INHERITED: &str = "DEFAULT";

/// The sections of a file, in order.
pub fn parse(text: &str) -> Result<Vec<(String, Section)>, String> {
    if text.starts_with('\u{feff}') {
        return Err(
            "it starts with a byte order mark, which the AWS CLI refuses too; save it without one".into()
        );
    }
    let mut sections: Vec<(String, Section)> = Vec::new();
    let mut places = BTreeMap::new();
    let mut current = None;
    // The setting that a line continues if it is indented deeper than that setting's own line.
    let mut open: Option<(String, usize)> = None;
    for (number, raw) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        let fault = |what: &str| Err(format!("line {number} {what}"));
        let line = raw.trim();
        if line.starts_with(['#', ';']) {
            continue;
        }
        let indent = raw.chars().take_while(|c| c.is_whitespace()).count();
        if let (Some(at), Some((key, depth))) = (current, &open)
            && (line.is_empty() || indent > *depth)
            && let Some(value) =
                sections.get_mut(at).and_then(|(_, section): &mut (String, Section)| section.get_mut(key))
        {
            if !line.is_empty() && !line.contains('=') && (value.is_empty() || value.starts_with('\n')) {
                return fault("is indented under a setting with no value, and is not `name = value`");
            }
            value.push('\n');
            value.push_str(line);
        } else if let Some(name) = header(line) {
            if places.contains_key(name) && name != INHERITED {
                return fault("repeats a section; merge the two");
            }
            current = Some(*places.entry(name.to_owned()).or_insert_with(|| {
                sections.push((name.to_owned(), Section::new()));
                sections.len() - 1
            }));
            open = None;
        } else if !line.is_empty() {
            let Some(at) = current else { return fault("comes before the first [section]") };
            let Some((key, value)) = line.split_once(['=', ':']).filter(|(key, _)| !key.is_empty()) else {
                return fault("is neither a [section] nor `name = value`");
            };
            let key = key.trim().to_lowercase();
            if sections[at].1.insert(key.clone(), value.trim().to_owned()).is_some() {
                return fault("repeats a setting of its section; remove one");
            }
            open = Some((key, indent));
        }
    }
    let inherited = places.get(INHERITED).map(|at| sections.remove(*at).1).unwrap_or_default();
    for (_, section) in &mut sections {
        for (key, value) in &inherited {
            section.entry(key.clone()).or_insert_with(|| value.clone());
        }
        section.values_mut().for_each(|value| value.truncate(value.trim_end().len()));
    }
    Ok(sections)
}

/// Whatever follows the last `]` is ignored.
fn header(line: &str) -> Option<&str> {
    let (name, _) = line.strip_prefix('[')?.rsplit_once(']')?;
    (!name.is_empty()).then_some(name)
}

/// A setting in the indented block that is another setting's value.
pub fn nested<'a>(block: &'a str, key: &str) -> Option<&'a str> {
    let settings = block.strip_prefix('\n')?.lines().filter_map(|line| line.split_once('='));
    settings.rev().find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim())
}

/// Splits text into words as Python's `shlex.split` does: quotes and backslashes count, and nothing
/// else is special, not even `#`. `None` if a quote is left open.
pub fn words(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        if quote.is_none() && matches!(c, ' ' | '\t' | '\r' | '\n') {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, '\\') => word.push(chars.next()?),
            (Some('"'), '\\') => match chars.next()? {
                escaped @ ('"' | '\\') => word.push(escaped),
                other => word.extend(['\\', other]),
            },
            _ => word.push(c),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indentation_continues_a_value_only_when_it_deepens() {
        let text =
            "[DEFAULT]\nz: 9\n[a] ; ours\n  X = 1 # kept\n    # dropped\n  y = 2\n\n    3\n s3 =\n  k = v\n";
        let [(name, section)] = &parse(text).unwrap()[..] else { panic!() };
        assert_eq!([name, &section["x"], &section["y"], &section["z"]], ["a", "1 # kept", "2\n\n3", "9"]);
        assert_eq!(nested(&section["s3"], "k"), Some("v"));
    }

    #[test]
    fn a_fault_names_its_line() {
        for text in ["\nx = 1", "[a]\n[a]", "[a]\nsecret", "[a]\n= 1"] {
            assert!(parse(text).unwrap_err().starts_with("line 2 "), "{text}");
        }
        for text in ["[a]\nx = 1\nX = 2", "[a]\nx =\n  secret"] {
            assert!(parse(text).unwrap_err().starts_with("line 3 "), "{text}");
        }
    }

    #[test]
    fn words_are_split_as_python_splits_them() {
        assert_eq!(words(r#"a\ b 'c "d' "e\"\$" '' #f"#).unwrap(), ["a b", "c \"d", "e\"\\$", "", "#f"]);
        assert_eq!([words("'a"), words("a\\")], [None, None]);
    }
}
