//! Documents as people save them, and the lines of their mistakes.

use converge_e2e::json;

use super::{ADOPTED, adopted_world, assert_shows, converge, exits, instant_world};

#[test]
fn a_document_means_the_same_however_it_was_saved() {
    let world = instant_world();
    let text = "name: new\nversion: 1.30\nsubnets: [subnet-0a0000000000000a1, subnet-0a0000000000000b1]\n\
                tags: {country: no, cost: 007}\ncluster: {deletion_protection: yes}\n";
    let plan = |bytes: &[u8]| converge(&world, "plan - --verbose").stdin(bytes).run().success().stdout;
    let expected = plan(text.as_bytes());
    let values = ["version: \"1.30\"", "country: \"no\"", "cost: \"007\"", "deletion_protection: true"];
    assert_shows(&expected, &values);
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!([plan(windows.as_bytes()), plan(&utf16)], [expected.as_str(); 2]);
}

#[test]
fn every_mistake_is_reported_with_its_line() {
    let world = adopted_world();
    world.active_fargate_profile("prod", "jobs", json!({}));
    let moved = "fargate_profiles:\n  - name: jobs\n    selectors: [{namespace: other}]\n";
    let immutable = ADOPTED.replace("replace: true", "replace: false").replace("20", "50") + moved;
    for (text, status, expected) in [
        (ADOPTED.replace("labels", "lables"), 2, vec!["prod.yml:9: ", "the nearest is `labels`"]),
        (ADOPTED.replace("20", "big"), 2, vec!["prod.yml:8: ", "a whole number"]),
        (
            format!("{ADOPTED}    tags: {{'converge:stand-in-for': a}}\n"),
            2,
            vec!["prod.yml:10: ", "Converge's own"],
        ),
        (format!("{ADOPTED}name: other\n"), 2, vec!["prod.yml:10: `name` is given twice"]),
        (
            immutable,
            1,
            vec!["Error: prod.yml:8: nodegroups/web", "Error: prod.yml:12: fargate_profiles/jobs"],
        ),
    ] {
        world.write("prod.yml", text);
        let run = exits(&world, "apply prod.yml --yes", status).assert_no_write();
        assert_shows(&run.stderr, &expected);
        assert_eq!(run.stdout, "");
    }
    let run = exits(&world, "plan prod.yml --output json", 1).failure("immutable");
    assert_eq!([&run["problems"][0]["line"], &run["problems"][1]["line"]], [8, 12]);
}
