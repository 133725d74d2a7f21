//! Rivals that tag an EKS resource, add to it, or start an update of it or of its cluster.

use converge_e2e::network::NODE_ROLE;
use converge_e2e::{Value, World, encode, json};

use super::successor;
use crate::sweep::baseline::Baseline;
use crate::sweep::rival::Rival;
use crate::sweep::scenarios::Scenario;
use crate::sweep::state::State;

const CLUSTER: &str = "prod/cluster";
const THEIR_ROLE: &str = "arn:aws:iam::123456789012:role/rival";

/// Posts to a path below a resource's own, and leaves whatever that starts running.
fn posts(name: &str, below: &'static str, body: Value) -> impl Fn(&World) -> bool + Send + Sync + use<> {
    let name = name.to_owned();
    move |world| {
        let state = State::of(world);
        let uri = successor::path(&state, &name) + below;
        let mut body = body.clone();
        // An update of an access entry that omits the groups removes them.
        if let Some(groups) = state.get(&name).get("kubernetesGroups") {
            body["kubernetesGroups"] = groups.clone();
        }
        is_alive(state.get(&name)) && world.try_eks("POST", &uri, body).is_ok()
    }
}

/// What is added to a resource that is being deleted goes with it, whoever else is writing.
fn is_alive(resource: &Value) -> bool {
    !resource.is_null() && resource["status"] != "DELETING"
}

pub fn rivals(scenario: &Scenario) -> Vec<Rival> {
    let Some(subject) = scenario.subject().filter(|name| name.starts_with("prod/")) else {
        return Vec::new();
    };
    let mut all = Vec::from_iter(own_update(scenario, &subject, scenario.module));
    if !scenario.removes() {
        all.push(tag(scenario, &subject));
    }
    if subject == CLUSTER && scenario.removes() {
        all.extend(against_a_clusters_delete(scenario));
        return all;
    }
    all.push(cluster_update());
    all
}

fn cluster_update() -> Rival {
    let act = posts(CLUSTER, "/update-config", json!({"zonalShiftConfig": {"enabled": true}}));
    let update = Rival::new("starts an update of the cluster", &["DescribeCluster"], act);
    update.keeps(CLUSTER, "/zonalShiftConfig/enabled", true).touching("prod/updates")
}

/// Updates of the cluster, and of the first node group and add-on that `eks_upgrade` moves.
pub fn against_an_upgrade(scenario: &Scenario, baseline: &Baseline) -> Vec<Rival> {
    if scenario.module != "eks_upgrade" {
        return Vec::new();
    }
    let children = [
        (
            "UpdateNodegroupVersion",
            "node-groups",
            "eks_nodegroup",
            "DescribeNodegroup",
            "updates a node group",
        ),
        ("UpdateAddon", "addons", "eks_addon", "DescribeAddon", "updates an add-on"),
    ];
    let updates = children.into_iter().filter_map(|(write, kind, module, read, name)| {
        let child = &baseline.run.calls.iter().find(|call| call.operation == write)?.target;
        let rival = own_update(scenario, &child.replacen('/', &format!("/{kind}/"), 1), module)?;
        Some(Rival { name, seen_by: vec![read], child: Some(child.clone()), ..rival.narrow() })
    });
    updates.chain([cluster_update().narrow()]).collect()
}

fn tag(scenario: &Scenario, subject: &str) -> Rival {
    let name = subject.to_owned();
    let act = move |world: &World| {
        let state = State::of(world);
        let resource = state.get(&name);
        let members = [
            "fargateProfileArn",
            "nodegroupArn",
            "addonArn",
            "accessEntryArn",
            "associationArn",
            "identityProviderConfigArn",
            "arn",
        ];
        let Some(arn) = members.iter().find_map(|member| resource[member].as_str()) else { return false };
        let uri = format!("/tags/{}", encode(arn));
        is_alive(resource) && world.try_eks("POST", &uri, json!({"tags": {"rival": "1"}})).is_ok()
    };
    let rival = Rival::new("adds its tag", successor::reads(scenario), act).narrow().touching(subject);
    let purges = scenario.args["purge_tags"].as_bool().unwrap_or(subject != CLUSTER);
    match purges && !scenario.args["tags"].is_null() {
        true => rival.contesting(true),
        false => rival.keeps(subject, "/tags/rival", "1"),
    }
}

/// An update of something that `module`'s own update could send back as it was before.
fn own_update(scenario: &Scenario, subject: &str, module: &str) -> Option<Rival> {
    let (argument, below, body, pointer, undone_by): (_, _, _, _, &[&str]) = match module {
        "eks_cluster" if !scenario.removes() => {
            let body = json!({"resourcesVpcConfig": {"endpointPrivateAccess": true}});
            let pointer = "/resourcesVpcConfig/endpointPrivateAccess";
            ("endpoint_private_access", "/update-config", body, pointer, &["UpdateClusterConfig"])
        }
        "eks_nodegroup" => {
            let body = json!({"updateConfig": {"maxUnavailable": 2}});
            (
                "update_config",
                "/update-config",
                body,
                "/updateConfig/maxUnavailable",
                &["UpdateNodegroupConfig"],
            )
        }
        "eks_addon" => {
            let body = json!({"serviceAccountRoleArn": THEIR_ROLE});
            ("service_account_role_arn", "/update", body, "/serviceAccountRoleArn", &["UpdateAddon"])
        }
        "eks_capability" => ("role_arn", "", json!({"roleArn": THEIR_ROLE}), "/roleArn", &[]),
        "eks_access_entry" => {
            ("username", "", json!({"username": "rival"}), "/username", &["UpdateAccessEntry"])
        }
        "eks_pod_identity_association" => {
            let body = json!({"targetRoleArn": NODE_ROLE});
            ("target_role_arn", "", body, "/targetRoleArn", &["UpdatePodIdentityAssociation"])
        }
        _ => return None,
    };
    let value = body.pointer(pointer)?.clone();
    let rival = Rival::new("starts an update", successor::reads(scenario), posts(subject, below, body));
    let rival = rival.undone_by(undone_by).touching(subject).touching("prod/updates");
    // EKS makes an entry for a capability's new role.
    let rival = rival.touching(&format!("prod/access-entries/{THEIR_ROLE}"));
    let is_named = !scenario.args[argument].is_null();
    Some(if is_named || scenario.removes() {
        rival.contesting(is_named)
    } else {
        rival.keeps(subject, pointer, value)
    })
}

fn against_a_clusters_delete(scenario: &Scenario) -> [Rival; 2] {
    let act = posts(CLUSTER, "/update-config", json!({"deletionProtection": true}));
    let mut protection = Rival::new("starts protecting it", &["DescribeCluster"], act);
    if scenario.args["deletion_protection"] == false {
        protection = protection.contesting(true);
    } else {
        protection = protection.may_cause(&["refused"]).loses(|scene| {
            let deleted =
                scene.later.iter().find(|call| call.took_effect && call.operation.starts_with("Delete"));
            deleted.map(|call| format!("{} went on in a protected cluster", call.operation))
        });
    }

    let body =
        json!({"nodegroupName": "theirs", "nodeRole": NODE_ROLE, "subnets": converge_e2e::network::SUBNETS});
    let mut nodes =
        Rival::new("adds its node group", &["ListNodegroups"], posts(CLUSTER, "/node-groups", body));
    if scenario.args["cascade"] != true {
        nodes = nodes.may_cause(&["refused"]).keeps("prod/node-groups/theirs", "/status", "ACTIVE");
    }
    [protection, nodes]
}
