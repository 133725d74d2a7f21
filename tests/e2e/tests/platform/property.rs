//! Over random documents and edits: the plan's actions are the apply's, a second apply changes nothing, and
//! the cluster's export plans no change.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use converge_e2e::network::POD_ROLE;
use converge_e2e::property::{Rng, for_seeds, maybe, pick, subset};
use converge_e2e::{Value, json};

use super::{ADMIN, CI, MODULE, OPS, absent, actions, applies, document, own_roles, world};

/// Some of `names`, each made into an item, or now and then no list at all.
fn list(rng: &mut Rng, names: &[&str], item: impl Fn(&mut Rng, &str) -> Value) -> Value {
    if rng.u8(..5) == 0 {
        return Value::Null;
    }
    subset(rng, names).into_iter().map(|name| item(rng, name)).collect()
}

fn random(rng: &mut Rng, minor: u32) -> Value {
    document(json!({
        "version": format!("{}1.{minor}", pick(rng, &["", ">="])),
        "tags": maybe(rng, &[json!({"team": "a"}), json!({"team": "b", "cost": "7"})]),
        "purge_tags": rng.bool(),
        "prune": rng.bool(),
        "replace": rng.u8(..4) > 0,
        "cluster": {
            "logging": maybe(rng, &[json!([]), json!(["api"])]),
            "public_access_cidrs": maybe(rng, &[["0.0.0.0/0"], ["203.0.113.0/24"]]),
        },
        "nodegroups": list(rng, &["web", "batch"], |rng, name| json!({
            "name": name,
            "instance_types": maybe(rng, &[["t3.medium"], ["m7i.large"]]),
            "labels": maybe(rng, &[json!({}), json!({"pool": name})]),
        })),
        "fargate_profiles": list(rng, &["jobs"], |rng, name| {
            json!({"name": name, "selectors": [{"namespace": pick(rng, &["jobs", "apps", "kube-system"])}]})
        }),
        "addons": list(rng, &["aws-ebs-csi-driver", "kube-proxy", "eks-pod-identity-agent"], |rng, name| {
            json!({"name": name, "version": maybe(rng, &["default", "latest"])})
        }),
        "access_entries": list(rng, &[OPS, CI], |rng, principal| {
            json!({"principal_arn": principal, "policies": [{"policy": pick(rng, &[ADMIN, "AmazonEKSViewPolicy"])}]})
        }),
        "service_accounts": list(rng, &["apps", "web"], |rng, namespace| json!({
            "namespace": namespace, "name": "main",
            "identity": maybe(rng, &["irsa", "pod_identity"]),
            "presets": maybe(rng, &[json!([]), json!(["external_dns"])]),
        })),
        "pod_identity_associations": list(rng, &["plain"], |_, name| {
            json!({"namespace": "other", "service_account": name, "role_arn": POD_ROLE})
        }),
    }))
}

#[test]
fn any_document_and_edit_is_applied_as_planned_or_refused_before_a_write() {
    let [tried, applied] = [(); 2].map(|()| AtomicUsize::new(0));
    for_seeds(4, |rng| {
        let (world, mut minor) = (world(), 33);
        for _ in 0..3 {
            let document = random(rng, minor);
            minor += u32::from(rng.u8(..3) == 0);
            tried.fetch_add(1, SeqCst);
            let (plan, real) = (world.check(MODULE, &document), world.run(MODULE, &document));
            if real.failed() {
                assert!(matches!(real.error_kind(), "refused" | "immutable") && !real.changed(), "{real}");
                assert_eq!(plan.error_kind(), real.error_kind(), "{plan}\n{real}");
                continue;
            }
            applied.fetch_add(1, SeqCst);
            assert_eq!(actions(&plan), actions(&real), "{plan}\n{real}");
            world.run(MODULE, &document).assert_unchanged().assert_no_write();
            let info = world.run("eks_cluster_info", json!({"name": "prod", "export": true})).success();
            let export = world.check(MODULE, &info["platform"]).assert_unchanged();
            assert_eq!(export["unlisted"], json!([]), "{export}");
        }
        applies(&world, &absent(&document(json!({}))));
        assert_eq!(own_roles(&world), [""; 0]);
    });
    assert!(applied.into_inner() * 2 >= tried.into_inner(), "most documents were refused");
}
