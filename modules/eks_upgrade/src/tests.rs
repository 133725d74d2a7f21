//! Table tests of the route and its checks.

use converge_common::Fact;
use converge_eks::Resource;
use converge_eks::testing::{arguments, cluster, merged, parse};
use eks_addon::catalogue::Catalogue;
use eks_cluster::insights::ADDON_COMPATIBILITY;
use serde_json::{Value, json};

use crate::addon_versions::Chooser;
use crate::params::AddonVersion;
use crate::route::{self, Move, kubernetes};
use crate::survey::{Survey, name_of};
use crate::{EksUpgrade, checks};

/// Each version with the first and last minor that offer it, and the one whose default it is.
fn catalogue(releases: &[(&str, u32, u32, u32)]) -> Catalogue {
    let release = |&(version, first, last, default): &(&str, u32, u32, u32)| {
        let fit = |minor| json!({"cluster_version": kubernetes(minor), "default_version": minor == default});
        json!({"addon_version": version, "compatibilities": (first..=last).map(fit).collect::<Vec<_>>()})
    };
    parse(json!([{"addon_name": "", "addon_versions": releases.iter().map(release).collect::<Vec<_>>()}]))
}

#[test]
fn an_add_on_never_goes_down() {
    use AddonVersion::{Default, Latest};
    let catalogue = catalogue(&[
        ("v1", 31, 31, 31),
        ("v2", 31, 33, 32),
        ("v3", 31, 31, 0),
        ("v4", 31, 34, 0),
        ("v9", 32, 34, 33),
        ("v10", 32, 34, 0),
    ]);
    // The installed version, the next minor, and the versions across the hop and after it.
    for (policy, installed, next, across, at) in [
        (Default, "v1", 32, Some("v2"), Some("v2")),
        (Default, "v2", 33, None, Some("v9")),
        (Default, "v3", 32, Some("v4"), Some("v4")),
        (Default, "v10", 33, None, Some("v10")),
        (Default, "v2", 34, Some("v4"), Some("v4")),
        (Default, "v11", 33, None, None),
        (Default, "v10", 35, None, None),
        (Latest, "v1", 32, Some("v4"), Some("v10")),
        (Latest, "v11", 33, None, None),
    ] {
        let (chooser, running, next) =
            (Chooser { catalogue: &catalogue, policy, pin: None }, kubernetes(next - 1), kubernetes(next));
        let chosen = (chooser.across(installed, &running, &next), chooser.at(installed, &next));
        assert_eq!(chosen, (across, at), "{policy:?} from {installed} at {next}");
    }
}

/// A cluster at 1.32 with the group `a` as `group` says, kube-proxy and the add-on `web`, all at their
/// defaults. No version of kube-proxy suits two minors.
fn survey(group: &Value, insights: Value) -> Survey {
    let base = json!({"arn": "arn", "status": "ACTIVE", "created_at": "t1"});
    let group = merged(
        merged(base.clone(), &json!({"arn": "a", "version": "1.32", "ami_type": "AL2023_x86_64_STANDARD"})),
        group,
    );
    let addons = [
        ("kube-proxy", "v32", catalogue(&[("v32", 32, 32, 32), ("v33", 33, 33, 33), ("v34", 34, 34, 34)])),
        ("web", "v1", catalogue(&[("v1", 32, 33, 32), ("v2", 32, 33, 33), ("v3", 33, 34, 34)])),
    ];
    let named = |name: &str| Resource::Addon(name.to_owned());
    let installed = |version| parse(merged(base.clone(), &json!({"addon_version": version})));
    Survey {
        cluster: cluster(&json!({"version": "1.32"})),
        nodegroups: [(Resource::Nodegroup("a".to_owned()), parse(group))].into(),
        addons: addons.iter().map(|(name, version, _)| (named(name), installed(version))).collect(),
        catalogues: addons.iter().map(|(name, _, all)| (named(name), Fact::Known(all.clone()))).collect(),
        profiles: Vec::new(),
        insights: Fact::Known(parse(insights)),
        offered: (30..=34).map(|minor| (kubernetes(minor), true)).collect(),
    }
}

/// The moves, with `|` where the walk checks again, or the number of reasons to refuse.
fn outline(extra: &Value, survey: &Survey) -> String {
    let given = arguments::<EksUpgrade>(&merged(json!({"name": "prod"}), extra));
    let spec = given.params.into_spec(&given.common).unwrap();
    let mut route = route::plan(&spec, survey).unwrap();
    checks::check(&spec, survey, &mut route);
    let reasons = route.refusals.len() + checks::readiness(&spec, survey, &route).unwrap().refusals.len();
    if reasons > 0 {
        return format!("refused {reasons}");
    }
    let line = |moves: &Vec<Move>| {
        moves.iter().map(|it| format!("{}>{}", name_of(&it.resource), it.to)).collect::<Vec<_>>().join(" ")
    };
    let parts = route.hops.iter().flat_map(|hop| [&hop.preparation, &hop.moves]);
    parts.filter(|moves| !moves.is_empty()).map(line).collect::<Vec<_>>().join(" | ")
}

#[test]
fn the_route_is_in_order_or_refused() {
    let (level, lagging) = (json!({}), json!({"version": "1.30"}));
    let (al2, own) = (json!({"ami_type": "AL2_x86_64"}), json!({"ami_type": "CUSTOM"}));
    let skipping = |version| {
        json!({"version": version, "skip_nodegroups": ["a"], "skip_addons": ["web", "kube-proxy"],
               "ignore_insights": [ADDON_COMPATIBILITY]})
    };
    for (group, wanted, expected) in [
        (&level, json!({}), ""),
        (&al2, json!({"version": "1.32"}), ""),
        (&own, json!({}), ""),
        (&lagging, json!({"addon_version": "latest"}), "a>1.32 web>v2"),
        (&level, json!({"version": "1.33"}), ">1.33 a>1.33 web>v2 kube-proxy>v33"),
        (
            &lagging,
            json!({"version": "1.34"}),
            "a>1.32 | >1.33 a>1.33 web>v2 kube-proxy>v33 | web>v3 | >1.34 a>1.34 kube-proxy>v34",
        ),
        (&lagging, skipping("1.33"), ">1.33"),
        (&lagging, skipping("1.34"), "refused 1"),
        (&al2, skipping("1.34"), ">1.33 | >1.34"),
        (&level, json!({"version": "1.33", "skip_addons": ["web"]}), ">1.33 a>1.33 kube-proxy>v33"),
        (&level, json!({"version": "1.34", "skip_addons": ["web"]}), "refused 1"),
        (&al2, json!({"version": "1.33"}), "refused 1"),
        (&own, json!({"version": "1.35"}), "refused 2"),
        (&level, json!({"version": "1.31"}), "refused 1"),
        (&lagging, json!({"version": ">=1.31"}), "a>1.32"),
        (&level, json!({"version": ">=1.33"}), ">1.33 a>1.33 web>v2 kube-proxy>v33"),
        (&json!({"status": "DEGRADED"}), json!({}), "refused 1"),
        (&json!({"status": "DEGRADED"}), skipping("1.33"), ">1.33"),
        (&json!({"status": "DELETE_FAILED"}), skipping("1.33"), "refused 1"),
    ] {
        assert_eq!(outline(&wanted, &survey(group, json!([]))), expected, "{group} {wanted}");
    }
}

#[test]
fn only_an_error_for_the_next_minor_that_the_run_does_not_settle_counts() {
    let skew = |resources: Value| json!({"name": "Kubelet version skew", "resources": resources});
    let passing = json!({"arn": "other", "insight_status": {"status": "PASSING"}});
    for (edits, ignored, counts) in [
        (json!({}), json!([]), true),
        (json!({}), json!(["Other"]), true),
        (json!({}), json!(["apis"]), false),
        (json!({}), json!("all"), false),
        (json!({"kubernetes_version": null}), json!([]), true),
        (json!({"kubernetes_version": "1.32"}), json!([]), false),
        (json!({"kubernetes_version": "1.34"}), json!([]), false),
        (json!({"insight_status": {"status": "UNKNOWN"}}), json!([]), false),
        (json!({"resources": [{"arn": "a"}]}), json!([]), true),
        (skew(json!([{"arn": "a"}, passing])), json!([]), false),
        (skew(json!([{"arn": "a"}, {"arn": "other"}])), json!([]), true),
    ] {
        let base = json!({
            "id": "1", "name": "APIs", "category": "UPGRADE_READINESS", "kubernetes_version": "1.33",
            "insight_status": {"status": "ERROR"},
        });
        let survey = survey(&json!({}), json!([merged(base, &edits)]));
        let outline = outline(&json!({"version": "1.34", "ignore_insights": ignored}), &survey);
        assert_eq!(outline == "refused 1", counts, "{edits} {ignored}");
    }
}
