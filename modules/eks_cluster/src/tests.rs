//! Table tests of the plan.

use converge_common::{Error, Fact, Kind};
use converge_eks::Resource;
use converge_eks::access::{Access, Availability, Found, Policies};
use converge_eks::testing::{ROLE, arguments, cluster, merged, outline, parse, updating};
use converge_eks::updates::History;
use converge_kube::Asked;
use serde_json::{Value, json};

use crate::aws_auth::AwsAuth;
use crate::contents::Contents;
use crate::plan::{Memory, plan};
use crate::{EksCluster, Observed, Spec};

const CALLER: &str = "arn:aws:iam::123456789012:user/caller";
const STRAY: &str = "arn:aws:iam::123456789012:role/stray";
const KEY: &str = "arn:aws:kms:us-east-1:123456789012:key/1";
const CONFIG: &str = "UpdateClusterConfig";
const UPGRADE: &str = "UpdateClusterVersion";

/// The empty and idle cluster `prod` with `edits`, with every fact read.
fn prod(edits: Value) -> Observed {
    let cluster = cluster(&edits);
    Observed {
        access: Access {
            availability: Availability::of(&cluster),
            caller: Fact::Known(CALLER.to_owned()),
            principals: Fact::Known([].into()),
            others: Fact::Known(()),
            uses: Fact::Known(Vec::new()),
            ..Access::default()
        },
        cluster: Some(cluster),
        versions: Fact::Known((32..=35).map(|minor| (format!("1.{minor}"), true)).collect()),
        history: Fact::Known(History::default()),
        rechecked: Fact::Known(()),
        nodegroups: Fact::Known(Vec::new()),
        insights: Fact::Known(Vec::new()),
        children: Fact::Known(Vec::new()),
        capabilities: Fact::Known(Vec::new()),
        capability_roles: Fact::Known([].into()),
        aws_auth: Asked::Answered(AwsAuth::default()),
        contents: Asked::Answered(Contents {
            holders: Vec::new(),
            volumes: None,
            unread: Vec::new(),
            read_at: std::time::Instant::now(),
        }),
        ..Observed::default()
    }
}

fn idle() -> Observed {
    prod(json!({}))
}

fn denied<T>() -> Fact<T> {
    Fact::Denied(Error::new(Kind::AccessDenied, "no"))
}

fn web<T: serde::de::DeserializeOwned>(status: &str, version: &str) -> Fact<Vec<(Resource, T)>> {
    let group = parse(json!({"status": status, "created_at": "t1", "version": version}));
    Fact::Known(vec![(Resource::Nodegroup("web".to_owned()), group)])
}

fn planned(args: &Value, have: &Observed, memory: &Memory) -> String {
    let given = arguments::<EksCluster>(&merged(json!({"name": "prod"}), args));
    outline(&plan(&Spec::new(given.params, &given.common, true).unwrap(), have, memory))
}

#[track_caller]
fn assert_plans<const N: usize>(rows: [(Value, Observed, &str); N]) {
    for (row, (args, have, expected)) in rows.into_iter().enumerate() {
        assert_eq!(planned(&args, &have, &Memory::default()), expected, "row {row}: {args}");
    }
}

#[test]
fn each_status_has_its_plan() {
    let whole = || json!({"role_arn": ROLE, "subnets": ["subnet-a", "subnet-b"]});
    let status = |status| prod(json!({"status": status}));
    assert_plans([
        (whole(), Observed::default(), "needs Subnets"),
        (whole(), Observed { subnets: denied(), ..Observed::default() }, "CreateCluster"),
        (json!({}), Observed::default(), "(missing)"),
        (json!({"role_arn": ROLE}), Observed::default(), "fails as NotFound"),
        (whole(), Observed { history: Fact::NotRead, ..idle() }, ""),
        (whole(), status("CREATING"), "wait for the cluster to become ACTIVE"),
        (
            whole(),
            Observed { subnets: denied(), ..status("DELETING") },
            "wait for the cluster to be deleted, CreateCluster",
        ),
        (whole(), status("FAILED"), "fails as ResourceFailed"),
        (
            json!({"tags": {"a": "1"}}),
            status("UPDATING"),
            "TagResource, wait for the cluster to finish UPDATING",
        ),
    ]);
}

#[test]
fn a_setting_gets_its_update_or_its_refusal() {
    let legacy = || prod(json!({"access_config": {"authentication_mode": "CONFIG_MAP"}}));
    let hybrid =
        || json!({"remote_network_config": {"remote_node_networks": [{"cidrs": ["100.64.0.0/16"]}]}});
    assert_plans([
        (json!({"logging": ["api"]}), idle(), CONFIG),
        (json!({"logging": ["api"]}), Observed { history: Fact::NotRead, ..idle() }, "needs History"),
        (json!({"logging": ["api"]}), Observed { history: denied(), ..idle() }, CONFIG),
        (json!({"authentication_mode": "API"}), legacy(), "UpdateClusterConfig, UpdateClusterConfig"),
        (json!({"kms_key_arn": KEY}), Observed { history: denied(), ..idle() }, "fails as AccessDenied"),
        (json!({"public_access_cidrs": ["0.0.0.0/1"]}), idle(), "fails as Refused"),
        (json!({"public_access_cidrs": ["0.0.0.0/1", "128.0.0.0/1"]}), idle(), CONFIG),
        (json!({"authentication_mode": "CONFIG_MAP"}), idle(), "fails as Immutable"),
        (json!({"endpoint_public_access": false}), idle(), "fails as Refused"),
        (json!({"subnets": ["subnet-a", "subnet-c"]}), idle(), "needs Subnets"),
        (hybrid(), idle(), CONFIG),
        (hybrid(), prod(hybrid()), ""),
        (hybrid(), legacy(), "fails as Refused"),
        (json!({"control_plane_scaling_config": {"tier": "standard"}}), idle(), ""),
        (json!({"control_plane_scaling_config": {"tier": "tier-xl"}}), idle(), CONFIG),
    ]);
}

#[test]
fn an_update_in_flight_is_waited_out_and_its_parameters_foretell_the_rest() {
    let busy = || {
        let params = json!([{"type": "DeletionProtection", "value": "true"}]);
        let update =
            json!({"id": "u1", "status": "InProgress", "type": "DeletionProtectionUpdate", "params": params});
        Observed { history: Fact::Known(History(vec![parse(update)])), ..prod(json!({"status": "UPDATING"})) }
    };
    let wait = "wait for DeletionProtectionUpdate u1 of the cluster";
    assert_plans([
        (json!({"deletion_protection": true}), busy(), wait),
        (json!({"deletion_protection": false}), busy(), &format!("{wait}, {CONFIG}")),
        (json!({"state": "absent", "cascade": true}), busy(), wait),
    ]);
}

#[test]
fn an_upgrade_walks_each_minor_once_the_target_and_the_nodes_allow_it() {
    let to = |version| json!({"version": version});
    let nodes = |version, history| Observed {
        nodegroups: web("ACTIVE", version),
        nodegroup_histories: Fact::Known(vec![history]),
        ..idle()
    };
    let after_roll = format!("wait for VersionUpdate u1 of node group web, {UPGRADE}");
    assert_plans([
        (to("1.35"), idle(), "UpdateClusterVersion, UpdateClusterVersion"),
        (to(">=1.30"), idle(), ""),
        (to(">= 1.34"), idle(), UPGRADE),
        (json!({"version": ">=1.32", "allow_downgrade": true}), idle(), ""),
        (to("1.34"), Observed { history: denied(), ..idle() }, "fails as AccessDenied"),
        (to("1.34"), Observed { insights: denied(), ..idle() }, "fails as AccessDenied"),
        (to("1.53"), idle(), "fails as Refused"),
        (to("1.34"), Observed { versions: Fact::NotRead, ..idle() }, "needs Versions"),
        (to("1.34"), Observed { versions: denied(), ..idle() }, "fails as AccessDenied"),
        (to("1.34"), Observed { nodegroups: denied(), ..idle() }, "fails as AccessDenied"),
        (to("1.34"), nodes("1.31", History::default()), UPGRADE),
        (to("1.34"), nodes("1.30", History::default()), "fails as Refused"),
        (to("1.34"), nodes("1.30", updating("VersionUpdate")), &after_roll),
        (to("1.32"), idle(), "fails as Refused"),
        (json!({"version": "1.32", "allow_downgrade": true}), idle(), UPGRADE),
    ]);
}

#[test]
fn a_delete_minds_protection_and_contents() {
    let absent = |extra| merged(json!({"state": "absent"}), &extra);
    let protected = || prod(json!({"deletion_protection": true}));
    let holding = |status| Observed { children: web(status, "1.33"), ..idle() };
    let rest = "wait for node group web to be deleted, DeleteCluster";
    assert_plans([
        (absent(json!({})), Observed::default(), ""),
        (absent(json!({})), idle(), "DeleteCluster"),
        (absent(json!({})), Observed { children: Fact::NotRead, ..idle() }, "needs Children"),
        (absent(json!({})), Observed { capabilities: denied(), ..idle() }, "fails as AccessDenied"),
        (absent(json!({})), prod(json!({"status": "DELETING"})), "wait for the cluster to be deleted"),
        (absent(json!({"cascade": true})), protected(), "fails as Refused"),
        (absent(json!({"deletion_protection": true})), idle(), "fails as Refused"),
        (absent(json!({"deletion_protection": true})), Observed::default(), ""),
        (absent(json!({"deletion_protection": false})), protected(), "UpdateClusterConfig, DeleteCluster"),
        (absent(json!({})), holding("ACTIVE"), "fails as Refused"),
        (absent(json!({})), holding("DELETING"), rest),
        (absent(json!({"cascade": true})), holding("ACTIVE"), &format!("DeleteNodegroup, {rest}")),
    ]);
    let memory = Memory::default().with_observation(idle());
    assert_eq!(planned(&absent(json!({})), &prod(json!({"created_at": "t2"})), &memory), "(unconverged)");
}

/// A cluster with one entry.
fn with_entry(principal: &str, kind: &str) -> Observed {
    let mut have = idle();
    let entry = parse(json!({"access_entry_arn": "arn", "created_at": "t1", "type": kind}));
    have.access.principals = Fact::Known([principal.to_owned()].into());
    have.access.found.insert(principal.to_owned(), Found { entry, policies: Fact::Known(Policies::new()) });
    have
}

#[test]
fn a_purge_spares_what_is_not_a_persons_or_is_the_callers() {
    let purge = || json!({"access_entries": [{"principal_arn": ROLE}], "purge_access_entries": true});
    let stray = |capability_roles| Observed { capability_roles, ..with_entry(STRAY, "STANDARD") };
    let service =
        "arn:aws:iam::123456789012:role/aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS";
    assert_plans([
        (purge(), with_entry(STRAY, "STANDARD"), "CreateAccessEntry, DeleteAccessEntry"),
        (purge(), with_entry(STRAY, "EC2_LINUX"), "CreateAccessEntry"),
        (purge(), with_entry(CALLER, "STANDARD"), "CreateAccessEntry"),
        (purge(), with_entry(service, "STANDARD"), "CreateAccessEntry"),
        (purge(), stray(Fact::Known([STRAY.to_owned()].into())), "CreateAccessEntry"),
        (purge(), stray(Fact::NotRead), "needs CapabilityRoles"),
        (purge(), stray(denied()), "fails as AccessDenied"),
    ]);
}

#[test]
fn waiting_for_access_needs_an_entry_in_mode_api() {
    let waits = |extra| {
        let endpoint = json!({"endpoint": "https://prod", "certificate_authority": {"data": "Q0E="}});
        Observed { cluster: Some(cluster(&merged(endpoint, &extra))), ..idle() }
    };
    let args = || json!({"wait_for_access": true});
    assert_plans([
        (args(), waits(json!({})), "fails as Refused"),
        (args(), waits(json!({"access_config": {"authentication_mode": "API_AND_CONFIG_MAP"}})), ""),
        (args(), Observed { access: with_entry(CALLER, "STANDARD").access, ..waits(json!({})) }, ""),
        (
            merged(args(), &json!({"access_entries": [{"principal_arn": CALLER}]})),
            waits(json!({})),
            "CreateAccessEntry",
        ),
    ]);
}
