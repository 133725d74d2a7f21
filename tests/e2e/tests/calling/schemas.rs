use converge_e2e::World;

use super::*;

/// The keywords that the argument reader enforces, or that only describe.
const KNOWN: &[&str] = &[
    "$schema",
    "title",
    "description",
    "examples",
    "default",
    "type",
    "enum",
    "pattern",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
    "items",
    "properties",
    "additionalProperties",
    "required",
];

fn check_node(path: &str, schema: &Value) {
    for keyword in schema.as_object().into_iter().flat_map(|schema| schema.keys()) {
        assert!(
            KNOWN.contains(&keyword.as_str()) || keyword.starts_with("x-"),
            "{path} has the unenforced {keyword}"
        );
    }
    for (name, member) in schema["properties"].as_object().into_iter().flatten() {
        assert!(member["description"].is_string(), "{path}.{name} has no description");
        check_node(&format!("{path}.{name}"), member);
    }
    for inner in ["items", "additionalProperties"].iter().filter_map(|inner| schema.get(inner)) {
        check_node(path, inner);
    }
}

#[test]
fn every_schema_is_documented_and_wholly_enforced() {
    let world = World::new();
    for module in modules() {
        let schema = world.module(&module).flag("--schema").run().success();
        check_node(&module, &schema.result);
        assert_eq!(schema["properties"]["secret_key"]["x-secret"], true);
        let result = world.module(&module).flag("--schema").flag("result").run().success();
        assert!(result["properties"]["error"]["properties"]["kind"]["enum"].is_array(), "{result}");
    }
}

#[test]
fn every_example_passes_check_mode_in_an_empty_account() {
    let world = World::new();
    for module in modules() {
        let schema = world.module(&module).flag("--schema").run();
        for example in schema["examples"].as_array().unwrap() {
            world.check(&module, example).success();
        }
    }
}

#[test]
fn the_help_lists_every_argument_and_shows_an_example() {
    let world = World::new();
    for module in modules() {
        let schema = world.module(&module).flag("--schema").run();
        let help = world.module(&module).flag("--help").raw().run().stdout;
        for name in schema["properties"].as_object().unwrap().keys() {
            assert!(help.contains(&format!("\n  {name} (")), "{module} --help lacks {name}");
        }
        assert!(help.contains("Example:"));
        let version = world.module(&module).flag("--version").raw().run().stdout;
        assert_eq!(version, format!("{module} {}\n", env!("CARGO_PKG_VERSION")));
    }
}
