//! Any text, as a bucket's policy: the merge reaches its aim at once and keeps all that is not ours.

#![no_main]

use s3_state_bucket::policy::{Merged, SID, enforces_tls, merge, ours};
use serde_json::Value;

const ARN: &str = "arn:aws:s3:::state";

libfuzzer_sys::fuzz_target!(|before: &str| {
    for enforce in [true, false] {
        let after = match merge(Some(before), ARN, enforce) {
            Err(_) => continue,
            Ok(Merged::Unchanged) => Some(before.to_owned()),
            Ok(Merged::Put(text)) => Some(text),
            Ok(Merged::Delete) => None,
        };
        let after = after.as_deref();
        assert!(if enforce { enforces_tls(after, ARN) } else { ours(after).is_none() });
        assert_eq!(merge(after, ARN, enforce).ok(), Some(Merged::Unchanged));
        let (rest, statements) = foreign(before);
        match after {
            Some(after) => assert_eq!(foreign(after), (rest, statements)),
            None => assert_eq!(statements, Value::Array(vec![])),
        }
    }
});

/// The document without its statements, and the statements that are not ours.
fn foreign(policy: &str) -> (Value, Value) {
    let mut document: Value = serde_json::from_str(policy).expect("what was merged is JSON");
    let statements = match document.as_object_mut().expect("it is an object").remove("Statement") {
        Some(Value::Array(statements)) => statements,
        None | Some(Value::Null) => vec![],
        Some(only) => vec![only],
    };
    (document, statements.into_iter().filter(|statement| statement["Sid"] != SID).collect())
}
