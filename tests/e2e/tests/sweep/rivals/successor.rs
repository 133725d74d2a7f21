//! The rival that deletes the task's resource and makes another of the same name.

use std::thread::sleep;
use std::time::Duration;

use converge_e2e::network::POD_ROLE;
use converge_e2e::{Value, World, encode, json};

use super::iam;
use crate::sweep::baseline::Baseline;
use crate::sweep::rival::{ANY_FAILURE, Rival};
use crate::sweep::scenarios::Scenario;
use crate::sweep::state::{PROVIDER, State};

/// The reads that tell the task's resource from a successor.
pub fn reads(scenario: &Scenario) -> &'static [&'static str] {
    match scenario.module {
        "eks_cluster" => &["DescribeCluster"],
        "fargate_profile" => &["DescribeFargateProfile"],
        "eks_nodegroup" => &["DescribeNodegroup"],
        "eks_addon" => &["DescribeAddon"],
        "eks_capability" => &["DescribeCapability"],
        "eks_identity_provider" => &["DescribeIdentityProviderConfig"],
        "eks_access_entry" if scenario.removes() => &["DescribeAccessEntry"],
        "eks_access_entry" => &["DescribeAccessEntry", "ListAssociatedAccessPolicies"],
        "eks_pod_identity_association" => &["ListPodIdentityAssociations", "DescribePodIdentityAssociation"],
        "eks_iam_role" if scenario.removes() => &["GetRole"],
        "eks_iam_role" => &["GetRole", "ListAttachedRolePolicies", "ListRolePolicies"],
        "eks_oidc_provider" => &["GetOpenIDConnectProvider"],
        "s3_state_bucket" if scenario.removes() => &["ListBuckets"],
        "s3_state_bucket" => &["GetBucketVersioning"],
        _ => &[],
    }
}

/// A resource with all that goes with it, as `State::without` takes it.
pub fn extent(subject: &str) -> &str {
    if subject == "prod/cluster" { "prod/" } else { subject }
}

/// Buckets and OIDC providers of one name differ only by their creation time, in whole seconds.
pub fn wait_until_distinguishable(subject: &str) {
    if subject.starts_with("bucket/") || subject == PROVIDER {
        sleep(Duration::from_secs(1));
    }
}

pub fn rival(scenario: &Scenario, baseline: &Baseline) -> Option<Rival> {
    let subject = scenario.subject().filter(|subject| subject != "kubeconfig")?;
    let (name, removes) = (subject.clone(), scenario.removes());
    let model = [&baseline.start, &baseline.end].map(|state| state.get(&name).clone());
    let model = model.into_iter().find(|resource| !resource.is_null())?;
    let act = move |world: &World| {
        world.settle();
        if removes {
            wait_until_distinguishable(&name);
        }
        if iam::is_iam(&name) {
            iam::remake(world, &name, &model);
        } else {
            delete(world, &name);
            make(world, &name);
        }
        true
    };
    Some(guarded(Rival::new("deletes and remakes it", reads(scenario), act), scenario, &subject))
}

/// Holds the run to the rule that a delete is aimed at one incarnation, beside a rival that may make another.
pub fn guarded(rival: Rival, scenario: &Scenario, subject: &str) -> Rival {
    let (name, removes, args) = (subject.to_owned(), scenario.removes(), scenario.args.clone());
    let rival = rival.touching(extent(subject)).touching("prod/updates").contesting(true);
    // A successor has contents, for which a run that has not recognised it may be refused.
    let may_cause = if removes { &["refused"] } else { ANY_FAILURE };
    rival.may_cause(may_cause).loses(move |scene| {
        if scene.left.incarnation(&name) == scene.start.incarnation(&name) {
            return None;
        }
        if args["replace"] == true {
            // It may be replaced in turn, and then it is the successor's settings that carry over.
            let carried = scene.end.get(&name)["tags"]["rival"] == "1" || !args["tags"].is_null();
            return (!carried).then(|| format!("{name} lacks the successor's tag"));
        }
        // To a run that had read nothing yet, it is the only resource of that name.
        if removes && !scene.read_before {
            return None;
        }
        let is_part =
            |part: &&String| **part == name || (extent(&name) != name && part.starts_with(extent(&name)));
        let is_lost = |part: &&String| scene.left.incarnation(part) != scene.end.incarnation(part);
        if let Some(part) = scene.left.names().filter(is_part).find(is_lost) {
            return Some(format!("the successor's {part} was deleted"));
        }
        let contents = |state: &State| ["versions", "attached"].map(|kind| state.get(&name)[kind].clone());
        if removes && contents(scene.left) != contents(scene.end) {
            return Some("the successor was emptied".into());
        }
        let has_warned = !scene.run.failed() && !scene.run.warnings().is_empty();
        (removes && scene.read_after && !has_warned).then(|| "it is spared, but not with a warning".into())
    })
}

/// The path of a resource of `prod` in EKS's API.
pub fn path(state: &State, name: &str) -> String {
    match name.splitn(3, '/').collect::<Vec<_>>()[..] {
        [_, kind, child] => {
            let id = state.get(name)["associationId"].as_str().unwrap_or(child);
            format!("/clusters/prod/{kind}/{}", encode(id))
        }
        _ => "/clusters/prod".into(),
    }
}

fn delete(world: &World, name: &str) {
    let state = State::of(world);
    if state.get(name).is_null() {
        return;
    }
    if let Some(bucket) = name.strip_prefix("bucket/") {
        for version in world.object_versions(bucket) {
            let [key, id] = ["key", "id"].map(|member| encode(version[member].as_str().unwrap()));
            world.s3("DELETE", &format!("/{bucket}/{key}?versionId={id}"), "");
        }
        world.s3("DELETE", &format!("/{bucket}"), "");
        return;
    }
    if let Some(config) = name.strip_prefix("prod/identity-provider-configs/") {
        let body = json!({"identityProviderConfig": {"type": "oidc", "name": config}});
        world.eks_now("POST", "/clusters/prod/identity-provider-configs/disassociate", body);
        return;
    }
    if name == "prod/cluster" {
        if state.get(name)["deletionProtection"] == true {
            world.eks_now("POST", "/clusters/prod/update-config", json!({"deletionProtection": false}));
        }
        let blockers = ["prod/node-groups/", "prod/fargate-profiles/", "prod/capabilities/"];
        for child in state.names().filter(|child| blockers.iter().any(|kind| child.starts_with(kind))) {
            world.eks_now("DELETE", &path(&state, child), Value::Null);
        }
    }
    world.eks_now("DELETE", &path(&state, name), Value::Null);
}

fn make(world: &World, name: &str) {
    // Creation times are in milliseconds, and this one must differ from the predecessor's.
    sleep(Duration::from_millis(2));
    let tagged = json!({"tags": {"rival": "1"}});
    match name.splitn(3, '/').collect::<Vec<_>>()[..] {
        ["bucket", bucket] => {
            world.create_bucket(bucket);
            world.put_object(bucket, "rival.txt", "theirs");
        }
        [_, "cluster"] => {
            world.active_cluster_with("prod", json!({"version": "1.33", "tags": tagged["tags"]}));
            world.active_nodegroup("prod", "web-2", json!({}));
            world.active_fargate_profile("prod", "web", json!({}));
        }
        [_, "fargate-profiles", child] => drop(world.active_fargate_profile("prod", child, tagged)),
        [_, "node-groups", child] => drop(world.active_nodegroup("prod", child, tagged)),
        [_, "addons", child] => drop(world.active_addon("prod", child, tagged)),
        [_, "capabilities", child] => drop(world.active_capability("prod", child)),
        [_, "identity-provider-configs", child] => {
            drop(world.active_identity_provider("prod", child, tagged))
        }
        [_, "access-entries", principal] => drop(world.add_access_entry("prod", principal, &[], tagged)),
        [_, kind, account] => {
            let body = json!({"namespace": "apps", "serviceAccount": account, "roleArn": POD_ROLE});
            world.eks_now("POST", &format!("/clusters/prod/{kind}"), body);
        }
        _ => panic!("no rival knows how to make {name}"),
    }
}
