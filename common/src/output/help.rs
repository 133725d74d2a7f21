//! `--help`, written from the module's schema.

use serde_json::Value;

use crate::input::types;

const WIDTH: usize = 100;

pub(crate) fn render(schema: &Value) -> String {
    let name = schema["title"].as_str().unwrap_or_default();
    let mut help = String::new();
    for paragraph in schema["description"].as_str().unwrap_or_default().split("\n\n") {
        help += &wrap(paragraph, 0);
        help.push('\n');
    }
    help += &format!(
        "Usage: {name} [--check] [--diff] [--output text] [--detailed-exitcode] [FILE | -]

Reads one JSON object of arguments from FILE or standard input, and prints one JSON result.
Exit status: 0 success, 1 failure, 2 invalid input.

  --check              plan only: no write, no lock, no wait
  --diff               add the values that differ to the result
  --output json|text   `text` prints the plan or the result for a person, in place of the JSON
  --detailed-exitcode  exit with 3 instead of 0 if `changed` is true or `converged` is false
  --schema [result]    print the JSON Schema of the arguments, or of the result
  --iam-policy [read]  print the IAM policy that the module needs, or that check mode needs
  --help, --version

Arguments:
"
    );
    list_members(schema, 2, &mut help);
    if let Some(example) = schema["examples"].get(0) {
        help += &format!("\nExample:\n\n{name} <<'JSON'\n{example:#}\nJSON\n");
    }
    help
}

fn list_members(schema: &Value, indent: usize, help: &mut String) {
    let words = |list: &Value| -> Vec<String> {
        list.as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
    };
    for (name, member) in schema["properties"].as_object().into_iter().flatten() {
        let element = if member["items"].is_object() { &member["items"] } else { member };
        let choices = words(&element["enum"]);
        let kind = if choices.is_empty() { types(element).join(" or ") } else { choices.join(" | ") };
        let mut facts = vec![if member["items"].is_object() { format!("list of {kind}") } else { kind }];
        if words(&schema["required"]).contains(name) {
            facts.push("required".to_owned());
        }
        if !member["default"].is_null() {
            facts.push(format!("default {}", member["default"]));
        }
        facts.extend(words(&member["x-aliases"]).iter().map(|alias| format!("alias {alias}")));
        facts.retain(|fact| !fact.is_empty());
        *help += &wrap(&format!("{name} ({})", facts.join(", ")), indent);
        *help += &wrap(member["description"].as_str().unwrap_or_default(), indent + 4);
        list_members(element, indent + 4, help);
    }
}

fn wrap(text: &str, indent: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if indent + line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines.iter().map(|line| format!("{:indent$}{line}\n", "")).collect()
}
