//! Tasks that rest on something that others write too, with the rivals that write it.

use converge_e2e::network::*;
use converge_e2e::{Op, Value, World, encode, json};

use super::{ADMIN, DEV, OPS, Scenario, bucket, prod};
use crate::sweep::rival::Rival;

const GROUP: &str = "prod/node-groups/web";

pub fn scenarios() -> Vec<Scenario> {
    let tags = json!({"name": bucket::NAME, "tags": {"a": "1"}, "purge_tags": false, "enforce_tls": false});
    let fit = |world: &World| world.versioned_bucket(bucket::NAME);
    let cascade = json!({"name": "prod", "state": "absent", "cascade": true, "wait": true});
    vec![
        Scenario::new(bucket::MODULE, "add a tag", fit, tags)
            .writes(&[format!("bucket/{}", bucket::NAME)], &["PutBucketTagging"]),
        Scenario::new("eks_cluster", "cascade unprotected", prod, cascade)
            .writes(&["prod/"], &["DeleteNodegroup", "DeleteFargateProfile", "DeleteCluster"]),
        upgrade_over_nodes(),
        raise_the_minimum(),
        remove_an_admin(),
        upgrade_behind_a_roll(),
        being_deleted("eks_cluster", "prod", |world| {
            world.active_cluster("prod");
            world.eks("DELETE", "/clusters/prod", Value::Null);
        }),
        being_deleted("eks_nodegroup", "web", |world| {
            with_group(world);
            world.eks("DELETE", "/clusters/prod/node-groups/web", Value::Null);
        }),
        being_deleted("fargate_profile", "web-2", |world| {
            prod(world);
            world.eks("DELETE", "/clusters/prod/fargate-profiles/web-2", Value::Null);
        }),
    ]
}

/// `absent` for what another run is already deleting, which that run may then make again.
fn being_deleted(module: &'static str, name: &str, seed: fn(&World)) -> Scenario {
    let mut args = json!({"name": name, "state": "absent", "wait": true});
    if module != "eks_cluster" {
        args["cluster_name"] = "prod".into();
    }
    let scenario = Scenario::new(module, "wait out a delete", seed, args);
    let going = scenario.subject().filter(|_| module != "eks_cluster").unwrap_or("prod/".into());
    scenario.writes(&[going], &[])
}

/// The nodes are a version behind, and on their way.
fn upgrade_behind_a_roll() -> Scenario {
    let seed = |world: &World| {
        world.active_cluster_with("prod", json!({"version": "1.32"}));
        world.active_nodegroup("prod", "web", json!({}));
        world.eks_now("POST", "/clusters/prod/updates", json!({"version": "1.33"}));
        world.eks("POST", "/clusters/prod/node-groups/web/update-version", json!({"version": "1.33"}));
    };
    let args = json!({"name": "prod", "version": "1.34", "wait": true});
    Scenario::new("eks_cluster", "upgrade behind a roll", seed, args)
        .writes(&["prod/cluster", "prod/updates", GROUP], &["UpdateClusterVersion"])
}

fn with_group(world: &World) {
    prod(world);
    world.active_nodegroup("prod", "web", json!({"releaseVersion": "1.33.0-20260101"}));
}

fn upgrade_over_nodes() -> Scenario {
    let roll = |world: &World| {
        let body = json!({"version": "1.33", "releaseVersion": "1.33.1-20260601"});
        world.try_eks("POST", "/clusters/prod/node-groups/web/update-version", body).is_ok()
    };
    let args = json!({"name": "prod", "version": "1.34", "wait": true});
    let rival = Rival::new("starts a node roll", &["DescribeNodegroup"], roll);
    let rival = Rival { child: Some("prod/web".into()), ..rival };
    Scenario::new("eks_cluster", "upgrade over nodes", with_group, args)
        .writes(&["prod/cluster", "prod/updates"], &["UpdateClusterVersion"])
        .against(rival.touching(GROUP).undone_by(&["UpdateClusterVersion"]).loses(|scene| {
            let operations = scene.world.finished();
            let find = |op| operations.iter().find(|operation| operation.op == op);
            let (roll, upgrade) = (find(Op::NodegroupRoll)?, find(Op::ClusterUpgrade)?);
            (roll.started..roll.ended)
                .contains(&upgrade.started)
                .then(|| "the upgrade began during its roll".into())
        }))
}

/// The desired size has to move up to the new minimum, unless an autoscaler has taken it past that.
fn raise_the_minimum() -> Scenario {
    let seed = |world: &World| {
        prod(world);
        world.active_nodegroup(
            "prod",
            "web",
            json!({"scalingConfig": {"minSize": 1, "desiredSize": 1, "maxSize": 9}}),
        );
    };
    let scale = |world: &World| {
        let group = world.nodegroup("prod", "web").unwrap();
        let is_idle = group["status"] == "ACTIVE";
        if is_idle {
            world.edit(group["nodegroupArn"].as_str().unwrap(), |group| {
                group["scalingConfig"]["desiredSize"] = 7.into()
            });
        }
        is_idle
    };
    let args =
        json!({"name": "web", "cluster_name": "prod", "scaling_config": {"min_size": 3}, "wait": true});
    let rival =
        Rival::new("scales it up", &["DescribeNodegroup"], scale).undone_by(&["UpdateNodegroupConfig"]);
    Scenario::new("eks_nodegroup", "raise the minimum", seed, args)
        .writes(&[GROUP, "prod/updates"], &["UpdateNodegroupConfig"])
        .against(rival.keeps(GROUP, "/scalingConfig/desiredSize", 7))
}

/// One of two admins goes, while a rival removes the other. The caller is neither.
fn remove_an_admin() -> Scenario {
    let seed = |world: &World| {
        let access = json!({"authenticationMode": "API", "bootstrapClusterCreatorAdminPermissions": false});
        world.active_cluster_with("prod", json!({"accessConfig": access, "roleArn": CLUSTER_ROLE}));
        for admin in [DEV, OPS] {
            world.add_access_entry("prod", admin, &[ADMIN], json!({}));
        }
    };
    let remove = |world: &World| {
        let uri = format!("/clusters/prod/access-entries/{}", encode(OPS));
        world.access_entry("prod", DEV).is_some() && world.try_eks("DELETE", &uri, Value::Null).is_ok()
    };
    let [ours, theirs] = [DEV, OPS].map(|admin| format!("prod/access-entries/{admin}"));
    let args = json!({"cluster_name": "prod", "principal_arn": DEV, "state": "absent"});
    let rival = Rival::new("removes the other admin", &["DescribeAccessEntry"], remove).touching(&theirs);
    Scenario::new("eks_access_entry", "remove one of two admins", seed, args)
        .writes(&[&ours], &["DeleteAccessEntry"])
        .against(rival.may_cause(&["refused"]).keeps(&ours, "/principalArn", DEV))
}
