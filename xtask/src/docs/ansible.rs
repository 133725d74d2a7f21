//! The collection's generated files: the sidecar that `ansible-doc` shows, and the routing table.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::NOTICE;
use super::schema::{Field, Module};

/// `meta/runtime.yml`.
pub fn runtime(modules: &[Module]) -> Result<String> {
    let mut routes = Map::new();
    for module in modules {
        // Not a redirect of the action: that would merge the modules' `module_defaults`.
        routes.insert(module.name.clone(), json!({ "action_plugin": "converge.aws.run" }));
        for alias in module.aliases() {
            routes.insert(alias.to_owned(), json!({ "redirect": format!("converge.aws.{}", module.name) }));
        }
    }
    document(&json!({
        "requires_ansible": ">=2.16.0",
        "action_groups": { "aws": routes.keys().collect::<Vec<_>>() },
        "plugin_routing": { "modules": routes },
    }))
}

/// `plugins/modules/NAME.yml`.
pub fn sidecar(module: &Module) -> Result<String> {
    let mut description = module.paragraphs();
    description
        .extend(module.aliases().iter().map(|alias| format!("Also answers to `converge.aws.{alias}`.")));
    document(&json!({
        "DOCUMENTATION": {
            "module": module.name,
            "short_description": markup(module.summary().trim_end_matches('.')),
            "description": description.iter().map(|text| markup(text)).collect::<Vec<_>>(),
            "author": ["The Converge authors"],
            "options": entries(&module.arguments(), option),
            "attributes": {
                "check_mode": { "description": "Can report what it would change, with a line for each roll, replacement and delete, and change nothing.", "support": "full" },
                "diff_mode": { "description": "Can show its plan as text, with each value before and after, and what the change costs.", "support": "full" },
            },
            "notes": [
                "A native binary. The host needs neither Python nor boto3.",
                "Takes the C(module_defaults) of C(group/aws) and of C(group/converge.aws.aws).",
            ],
        },
        "EXAMPLES": tasks(module)?,
        "RETURN": entries(&module.results(), return_value),
    }))
}

/// The module's examples, as a playbook's tasks.
pub fn tasks(module: &Module) -> Result<String> {
    let action = format!("converge.aws.{}", module.name);
    let tasks = module.examples().iter().map(|arguments| yaml(&json!([{ &action: arguments }])));
    Ok(tasks.collect::<Result<Vec<_>>>()?.join("\n"))
}

fn entries(fields: &[Field], entry: fn(&Field) -> Map<String, Value>) -> Value {
    fields.iter().map(|field| (field.name, Value::Object(entry(field)))).collect()
}

fn typed(field: &Field) -> Map<String, Value> {
    let description: Vec<_> = field.paragraphs().iter().map(|text| markup(text)).collect();
    let mut entry = Map::new();
    entry.insert("description".into(), description.into());
    entry.insert("type".into(), field.kind().into());
    entry.extend(field.element_kind().map(|kind| ("elements".into(), kind.into())));
    entry
}

fn option(field: &Field) -> Map<String, Value> {
    let mut entry = typed(field);
    entry.extend(field.required.then(|| ("required".into(), true.into())));
    entry.extend(field.default().map(|value| ("default".into(), value.clone())));
    for (key, values) in [("choices", field.choices()), ("aliases", field.aliases())] {
        entry.extend((!values.is_empty()).then(|| (key.into(), values.into())));
    }
    let children = field.children();
    entry.extend((!children.is_empty()).then(|| ("suboptions".into(), entries(&children, option))));
    entry
}

fn return_value(field: &Field) -> Map<String, Value> {
    let mut entry = typed(field);
    let children = field.children();
    entry.extend((!children.is_empty()).then(|| ("contains".into(), entries(&children, return_value))));
    entry
}

/// Markdown's code spans in Ansible's markup. Only `V()` can hold a closing parenthesis.
fn markup(markdown: &str) -> String {
    let piece = |(index, text): (usize, &str)| match index % 2 {
        0 => text.to_owned(),
        _ if text.contains(')') => format!("V({})", text.replace('\\', r"\\").replace(')', r"\)")),
        _ => format!("C({text})"),
    };
    markdown.split('`').enumerate().map(piece).collect()
}

fn document(value: &Value) -> Result<String> {
    Ok(format!("# {NOTICE}\n{}", yaml(value)?))
}

fn yaml(value: &Value) -> Result<String> {
    Ok(serde_saphyr::to_string(value)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_spans_become_ansible_markup() {
        assert_eq!(markup("Use `a` (or `f(x)`)."), r"Use C(a) (or V(f(x\))).");
    }

    #[test]
    fn text_that_ansible_would_read_as_another_type_is_quoted() {
        for text in ["1.30", "yes", "off", "123456789012", "2027-01-01"] {
            let written = yaml(&json!({ "key": text })).unwrap();
            assert!(written.contains(['"', '\'']), "{written}");
        }
    }
}
