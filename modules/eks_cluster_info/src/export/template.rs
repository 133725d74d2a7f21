//! Keeps Ansible from reading exported text, such as a username with `{{SessionName}}`, as a template.

use serde_json::Value;

/// Wraps each text in `value` that Ansible would template. It never templates keys.
pub fn protect(value: &mut Value) {
    match value {
        Value::String(text) if is_template(text) => *text = as_template(text),
        Value::Array(items) => items.iter_mut().for_each(protect),
        Value::Object(members) => members.values_mut().for_each(protect),
        _ => {}
    }
}

fn is_template(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|start| text.contains(start)) || text.starts_with("#jinja2:")
}

/// A template that gives exactly this text.
fn as_template(text: &str) -> String {
    // A raw block reads best. But Jinja changes the line ends in one, and before 2.19 Ansible turns
    // what comes out into a list, an object or a number if it reads as a literal of Python's. Braces
    // get into such a literal by a string or a comment.
    let may_change = text.contains(['\r', '\n', '"', '\'']) || text.replace("{#", "").contains('#');
    if may_change {
        // Jinja reads JSON's escapes, and Ansible leaves them alone outside `{{ }}`.
        return format!("{{% set text = {} %}}{{{{ text | string }}}}", Value::from(text));
    }
    // The text's own `{% endraw %}` must not end the block, so that word is cut between two blocks.
    let inner = text.replace("endraw", "end{% endraw %}{% raw %}raw");
    format!("{{% raw %}}{inner}{{% endraw %}}")
}
