//! The costliest files within the limits, and files past them, in 64 MiB.

use crate::kubeconfig::*;

const MOST_BYTES: usize = 2 << 20;

fn run_capped(content: &str) -> Outcome {
    let world = world();
    let path = world.write("home/.kube/config", content);
    let capped = world.program("sh").flag("-c").flag(r#"ulimit -d 65536 && exec "$0" --diff"#);
    let run = capped.flag(converge_e2e::binary(MODULE)).args(prod(json!({}))).run();
    assert_eq!(text(path) == content, run.failed(), "{run}");
    run
}

/// A kubeconfig whose member `x` is a list of this item.
fn listing(item: &str, count: usize) -> String {
    format!("kind: Config\nx:\n{}", format!("- {item}\n").repeat(count))
}

#[test]
fn a_file_within_the_limits_is_merged() {
    let json = json!({"kind": "Config", "x": vec![json!({"a": "x".repeat(100)}); 13_000]});
    for content in
        [listing(&format!("a: {}", "x".repeat(150)), 13_000), listing("[[[a]]]", 9_900), json.to_string()]
    {
        run_capped(&content).assert_changed();
    }
}

#[test]
fn a_file_past_them_is_left_as_it_is() {
    for (content, kind, says) in [
        (listing(&"x".repeat(2400), 2000), "invalid_input", "over 2 MiB"),
        (listing("a", 500_000), "invalid_input", "over 40,000 values"),
        (format!("kind: Config\nx: [[{}a]]\n", "a,".repeat(1_000_000)), "invalid_input", ""),
        (
            format!("x: &x {}\n{}", "x".repeat(1 << 19), listing("*x", 999)),
            "invalid_input",
            "expand to too much",
        ),
        (listing(&"x".repeat(MOST_BYTES - 100), 1), "refused", "would be too large"),
    ] {
        run_capped(&content).failure(kind).assert_msg(says);
    }
}

#[test]
fn comments_and_indentation_cannot_use_up_the_memory() {
    let deep = format!(
        "{{\"kind\": \"Config\", \"x\": {}{}1{}}}",
        "[".repeat(60),
        "1,".repeat(39_000),
        "]".repeat(60)
    );
    for content in [format!("kind: Config\nx:\n{}  a: b\n", "#\n".repeat(1_000_000)), deep] {
        assert_ne!(run_capped(&content).error_kind(), "internal");
    }
}
