use converge_common::Error;
use serde_json::{Value, json};

use super::{Document, Fault};

fn parse(text: &str) -> Result<Document, Fault> {
    let text_map = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let properties = json!({"tags": text_map, "configuration": {"type": ["object", "string"]}});
    Document::parse(text, &json!({"type": "object", "properties": properties}))
}

#[test]
fn values_are_read_as_they_were_meant() {
    for (text, expected) in [
        ("version: 1.30", json!({"version": "1.30"})),
        ("{\n\t\"version\": 1.30,\n\t\"a\": \"\\ud83d\\ude00\"\n}", json!({"version": "1.30", "a": "😀"})),
        (
            "tags: {country: no, id: 012345678901, on: True, n: 1e3, day: 2026-01-02}",
            json!({"tags": {"country": "no", "id": "012345678901", "on": "True", "n": "1e3", "day": "2026-01-02"}}),
        ),
        (
            "configuration: {a: True, b: 2, c: 0.5, tag: 1.30, d: 'no', e: !!str 3, f: ~}",
            json!({"configuration": {"a": true, "b": 2, "c": 0.5, "tag": "1.30", "d": "no", "e": "3", "f": null}}),
        ),
        ("---\r\na: |\r\n  x\r\n  y\r\n---\r\n", json!({"a": "x\ny\n"})),
        (
            "x-a: &a {p: 1, q: 1}\nx-b: &b {q: 2, r: 2}\nc: {p: 3, <<: [*a, *b]}\nd: *b",
            json!({"c": {"p": 3, "q": 1, "r": 2}, "d": {"q": 2, "r": 2}}),
        ),
    ] {
        assert_eq!(Value::Object(parse(text).expect(text).arguments), expected, "{text}");
    }
}

#[test]
fn a_fault_has_its_line() {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let bomb = format!("a0: &a0 [x]\n{}", (1..30).map(level).collect::<String>());
    let chain = |n: usize| format!("x-{n}: &a{n} [*a{}]\n", n - 1);
    let chain = format!("x-0: &a0 []\n{}a: *a999", (1..1000).map(chain).collect::<String>());
    let long = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), ["*a"; 11].join(","));
    for (text, line, cause) in [
        ("a: 1\nb: 2\na: 3", Some(3), "`a` is given twice, first at line 1"),
        ("a: 1\n---\nb: 2", Some(3), "second document"),
        ("a:\n\tb: 1", Some(2), "tab"),
        ("a: 1\nb: [1, 2\nc: 3", None, "not valid YAML"),
        ("a: 1\nconfiguration:\n  enabled: no", Some(3), "text or a boolean"),
        ("a: 1\nb:\u{a0}2\nc: 3", Some(2), "non-breaking space"),
        ("a: !vault x", Some(1), "YAML tag"),
        ("a: {{ name }}", Some(1), "needs quotes"),
        ("a: &a [*a]", Some(1), "contains itself"),
        ("a: {<<: 1}", Some(1), "merges a map"),
        ("- a", Some(1), "a map of keys"),
        ("# nothing\n", Some(1), "empty"),
        (&bomb, None, "50,000 values"),
        (&long, None, "1 MiB"),
        (&chain, None, "levels deep"),
    ] {
        let Err(fault) = parse(text) else { panic!("{text:.200} was read") };
        assert!(
            fault.cause.contains(cause) && line.is_none_or(|it| it == fault.line),
            "{text:.200}: {fault:?}"
        );
    }
}

#[test]
fn an_error_is_placed_by_its_path_and_the_argument_that_it_names() {
    let text =
        "name: a\ngroups:\n  - name: a\n  - name: b\n    size: 1\n    labels:\n      a: 1\n      a.b/c: 2\n";
    let document = parse(text).unwrap();
    for (path, cause, line) in [
        (Some("groups[1].labels.a.b/c"), "", Some(8)),
        (Some("groups[1].missing"), "", Some(4)),
        (Some("groups[1]"), "`size` cannot change", Some(5)),
        (Some("groups[0]"), "`size` is required", Some(3)),
        (None, "`groups[1].size` is wrong", Some(5)),
        (Some("cluster"), "`name` is wrong", None),
        (None, "no credentials", None),
    ] {
        let mut error = Error::invalid(cause);
        error.path = path.map(str::to_owned);
        assert_eq!(document.line_of(&error), line, "{path:?} {cause}");
    }
}
