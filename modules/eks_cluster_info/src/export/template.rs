//! Keeps Ansible from reading exported text, such as a username with `{{SessionName}}`, as a template.

use serde_json::Value;

/// Wraps each text in `value` that Ansible would template. It never templates keys.
pub fn protect(value: &mut Value) {
    match value {
        Value::String(text) if is_template(text) => {
            // The text's own `{% endraw %}` must not end the block, so that word is cut between two blocks.
            let inner = text.replace("endraw", "end{% endraw %}{% raw %}raw");
            *text = format!("{{% raw %}}{inner}{{% endraw %}}");
        }
        Value::Array(items) => items.iter_mut().for_each(protect),
        Value::Object(members) => members.values_mut().for_each(protect),
        _ => {}
    }
}

fn is_template(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|start| text.contains(start)) || text.starts_with("#jinja2:")
}
