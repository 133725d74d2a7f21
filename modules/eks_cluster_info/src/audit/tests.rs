use std::time::Duration;

use converge_common::{aws, fields};
use serde_json::json;

use super::findings::{Id, support};
use super::offers::Support;

#[test]
fn support_is_judged_by_its_kind_and_its_last_ninety_days() {
    let in_days = |days: u64| {
        let end = aws::now() + Duration::from_secs(days * 86_400 + 3600);
        end.duration_since(std::time::UNIX_EPOCH).unwrap().as_secs()
    };
    let offer = |version: &str, status: &str, days: u64| -> Support {
        let end =
            if status.starts_with("ext") { "endOfExtendedSupportDate" } else { "endOfStandardSupportDate" };
        let offer = json!({"clusterVersion": version, "status": status, end: in_days(days)});
        serde_json::from_value(fields::from_wire(offer)).unwrap()
    };
    let offered = [
        offer("1.33", "STANDARD_SUPPORT", 91),
        offer("1.32", "standard-support", 90),
        offer("1.31", "extended-support", 200),
        offer("1.30", "extended-support", 5),
    ];
    for (version, expected) in [
        ("1.34", vec![]),
        ("1.33", vec![]),
        ("1.32", vec![Id::SupportEnding]),
        ("1.31", vec![Id::ExtendedSupport]),
        ("1.30", vec![Id::ExtendedSupport, Id::SupportEnding]),
        ("1.29", vec![Id::ExtendedSupport]),
    ] {
        let found: Vec<_> = support(version, &offered).into_iter().flatten().map(|(id, _)| id).collect();
        assert_eq!(found, expected, "{version}");
    }
}
