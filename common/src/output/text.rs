//! Wording that messages share.

use serde::Serialize;
use serde_json::Value;

/// A value as a message shows it: text as it is, `none` for nothing, the rest as JSON.
pub fn show(value: impl Serialize) -> String {
    match serde_json::to_value(value) {
        Ok(Value::String(text)) => text,
        Ok(Value::Null) | Err(_) => "none".to_owned(),
        Ok(other) => other.to_string(),
    }
}

/// `a`, `a and b`, `a, b and c`.
pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<T> = items.into_iter().collect();
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        None => "none".to_owned(),
        Some((only, [])) => (*only).to_owned(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
    }
}

/// `1 node` or `12 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `text` on one line, with no secret, and with escapes for all that a terminal would obey.
pub fn printable(text: &str) -> String {
    // Beside the control characters: line separators, and the marks that reverse the order of text.
    let is_obeyed = |letter: char| {
        letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut shown = String::new();
    for letter in crate::secrets::scrub(text).chars() {
        if is_obeyed(letter) { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

/// The user's own text, quoted and cut to a length that fits in a sentence.
pub fn quote(text: &str) -> String {
    const LONGEST: usize = 120;
    // Once cut, a URL might not be known for one.
    let text = crate::secrets::mask_urls(text);
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The candidate that `name` is most likely a misspelling of, if any is near.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(100).collect::<String>().to_lowercase();
    // The first measure forgives a slip in a short name, and the second a word too many or too few.
    let measure = |candidate: &'a str| {
        let lower = candidate.to_lowercase();
        let (letters, pairs) = (strsim::jaro_winkler(&name, &lower), strsim::sorensen_dice(&name, &lower));
        (letters >= 0.85 || pairs >= 0.6).then_some((candidate, letters + pairs))
    };
    candidates.into_iter().filter_map(measure).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(near, _)| near)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_guess_is_made_only_when_a_name_is_near() {
        let names = ["name", "subnets", "aws_profile", "role_arn", "wait", "security_groups"];
        for (typed, guess) in [
            ("nmae", Some("name")),
            ("subnet_ids", Some("subnets")),
            ("roleArn", Some("role_arn")),
            ("iam_role_arn", Some("role_arn")),
            ("oidc_provider", None),
            ("colour", None),
        ] {
            assert_eq!(super::nearest(typed, names), guess, "{typed}");
        }
    }
}
