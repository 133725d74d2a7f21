//! The pages under `docs/reference/modules/`. What every module shares stands once, in the index.

use anyhow::Result;

use super::schema::{Field, Module};
use super::{NOTICE, ansible};

type Fields = for<'a> fn(&'a Module) -> Vec<Field<'a>>;

/// `README.md`.
pub fn index(modules: &[Module]) -> String {
    let mut list = "| Module | Purpose |\n|---|---|\n".to_owned();
    for module in modules {
        list += &format!("| [{0}]({0}.md) | {1} |\n", module.name, module.summary());
    }
    format!(
        "<!-- {NOTICE} -->\n# Modules\n\n{list}\n\
         `NAME --help` and `ansible-doc converge.aws.NAME` show the same reference. Flags such as `--check` and\n\
         `--output text` are in [calling a module](../calling.md). Where a list is bounded, `NAME --schema` gives\n\
         its `maxItems`.\n\n\
         ## Arguments of every module\n\n{}\n## Results of every module\n\n{}",
        table("Argument", &shared(modules, Module::arguments)),
        table("Key", &shared(modules, Module::results)),
    )
}

/// `NAME.md`.
pub fn page(module: &Module, modules: &[Module]) -> Result<String> {
    let own = |fields: Fields| {
        let shared = shared(modules, fields);
        fields(module).into_iter().filter(|field| !shared.contains(field)).collect::<Vec<_>>()
    };
    let name = &module.name;
    let mut page = format!("<!-- {NOTICE} -->\n# {name}\n\n{}\n\n", module.paragraphs().join("\n\n"));
    for alias in module.aliases() {
        page += &format!("In Ansible it also answers to `converge.aws.{alias}`.\n\n");
    }
    page += &format!("## Examples\n\n```yaml\n{}```\n\n", ansible::tasks(module)?);
    if let Some(example) = module.examples().first() {
        let json = serde_json::to_string_pretty(example)?;
        page += &format!("The first, from a shell:\n\n```sh\n{name} <<'JSON'\n{json}\nJSON\n```\n\n");
    }
    page += &format!(
        "## Arguments\n\nBesides the [arguments of every module](README.md#arguments-of-every-module):\n\n{}\n\
         ## Results\n\nBesides the [results of every module](README.md#results-of-every-module):\n\n{}",
        table("Argument", &own(Module::arguments)),
        table("Key", &own(Module::results)),
    );
    Ok(page)
}

/// The fields that every module has, and that at most one narrows. That one's page has its own row.
fn shared(modules: &[Module], fields: Fields) -> Vec<Field<'_>> {
    let mut shared = modules.first().map(fields).unwrap_or_default();
    shared.retain(|field| {
        let has_name = |module| fields(module).iter().any(|other| other.name == field.name);
        let differing = modules.iter().filter(|module| !fields(module).contains(field));
        modules.iter().all(has_name) && differing.count() <= 1
    });
    shared
}

fn table(heading: &str, fields: &[Field]) -> String {
    let is_input = heading == "Argument";
    format!("| {heading} | Type | Meaning |\n|---|---|---|\n{}", rows("", fields, is_input))
}

fn rows(prefix: &str, fields: &[Field], is_input: bool) -> String {
    let mut text = String::new();
    for field in fields {
        let path = format!("{prefix}{}", field.name);
        let (mut kind, separator) = match field.element_kind() {
            Some(element) => (format!("list of {element}"), "[]."),
            None => (field.kind().to_owned(), "."),
        };
        let mut meaning = field.paragraphs();
        meaning.extend(sentence("Values", &field.choices()));
        if is_input {
            kind += if field.required { ", required" } else { "" };
            meaning.extend(field.default().map(|value| match value.as_str() {
                Some(text) => format!("Default: `{text}`."),
                None => format!("Default: `{value}`."),
            }));
            meaning.extend(sentence("Aliases", &field.aliases()));
        }
        text += &format!("| `{path}` | {kind} | {} |\n", meaning.join(" ").replace('|', r"\|"));
        text += &rows(&format!("{path}{separator}"), &field.children(), is_input);
    }
    text
}

fn sentence(label: &str, values: &[&str]) -> Option<String> {
    (!values.is_empty()).then(|| format!("{label}: `{}`.", values.join("`, `")))
}
