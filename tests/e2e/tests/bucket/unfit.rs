//! Buckets in which state would be lost, or could not be stored.

use converge_e2e::network::KMS_KEY;
use converge_e2e::{World, json};

use crate::bucket::fixtures::*;

#[test]
fn a_rule_that_takes_every_current_object_is_refused() {
    let expire = "<Expiration><Days>30</Days></Expiration>";
    let to =
        |class: &str| format!("<Transition><Days>30</Days><StorageClass>{class}</StorageClass></Transition>");
    let markers = "<Expiration><ExpiredObjectDeleteMarker>true</ExpiredObjectDeleteMarker></Expiration>";
    let any_size = "<Filter><ObjectSizeGreaterThan>1</ObjectSizeGreaterThan></Filter>";
    let sized =
        |test: &str, bytes: u64| format!("<Filter><ObjectSize{test}>{bytes}</ObjectSize{test}></Filter>");
    for (scope, status, action, refusal) in [
        ("<Filter/>", "Enabled", expire, Some("expires")),
        (
            "<Prefix/>",
            "Enabled",
            "<Expiration><Date>2031-01-01T00:00:00Z</Date></Expiration>",
            Some("expires"),
        ),
        (any_size, "Enabled", expire, Some("expires")),
        (&sized("LessThan", 100_000_000), "Enabled", expire, Some("expires")),
        (&sized("GreaterThan", 131_072), "Enabled", &to("GLACIER"), Some("archives")),
        (&sized("GreaterThan", 100_000_000), "Enabled", expire, None),
        (&sized("LessThan", 1), "Enabled", expire, None),
        ("<Filter><Prefix/></Filter>", "Enabled", &to("GLACIER"), Some("archives")),
        ("<Filter/>", "Enabled", &to("DEEP_ARCHIVE"), Some("archives")),
        ("<Filter/>", "Enabled", &to("GLACIER_IR"), None),
        ("<Filter/>", "Enabled", markers, None),
        ("<Filter/>", "Disabled", expire, None),
        ("<Filter><Prefix>logs/</Prefix></Filter>", "Enabled", expire, None),
    ] {
        let world = with_bucket();
        set_rules(&world, &format!("<Rule><ID>tidy</ID>{scope}<Status>{status}</Status>{action}</Rule>"));
        match refusal {
            Some(harm) => {
                world.refuses(MODULE, args(json!({})), "refused").assert_msg(&format!("\"tidy\" {harm}"))
            }
            None => world.unchanged(MODULE, args(json!({}))),
        };
    }
}

#[test]
fn a_key_of_another_region_is_refused_whether_given_or_found() {
    let far = KMS_KEY.replace("us-east-1", "eu-west-1");
    World::new().refuses(MODULE, args(json!({"kms_key_id": far})), "refused").assert_msg("eu-west-1");
    let world = with_bucket();
    set_encryption(&world, "aws:kms", Some(&far), "");
    world.refuses(MODULE, args(json!({})), "refused").assert_msg("eu-west-1");
    world.converges(MODULE, args(json!({"kms_key_id": KMS_KEY})));
}
