//! Random leftovers among random bystanders. Each resource is given its fate as it is made, from the tags
//! that it is dealt, so the test does not repeat the module's rules of ownership.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use converge_e2e::Op;
use converge_e2e::network::{OTHER_SUBNET_A, OTHER_SUBNET_B, OTHER_VPC, REGION, SG_NODES};
use converge_e2e::property::{self, Rng, pick, subset};

use crate::leftovers::*;

const NAME_TAGS: [&str; 5] = [
    "elbv2.k8s.aws/cluster",
    "ingress.k8s.aws/cluster",
    "cluster.k8s.amazonaws.com/name",
    "eks:eks-cluster-name",
    "aws:eks:cluster-name",
];

fn mark(rng: &mut Rng, cluster: &str) -> Value {
    match rng.bool() {
        true => json!({format!("kubernetes.io/cluster/{cluster}"): "owned"}),
        false => json!({pick(rng, &NAME_TAGS): cluster}),
    }
}

/// Tags that look like `prod`'s and are not, or are not its alone.
fn misleading(rng: &mut Rng) -> Value {
    let similar = pick(rng, &["prod-2", "pro", "Prod", "preprod", "prod_"]);
    match rng.u8(..7) {
        0 => json!({}),
        1 => json!({"Name": "prod", "cluster": "prod", "KubernetesCluster": "prod"}),
        2 => json!({"kubernetes.io/cluster/prod": "shared"}),
        3 => json!({"kubernetes.io/cluster/prod": "shared", pick(rng, &NAME_TAGS): "prod"}),
        4 => merged(mark(rng, "prod"), json!({format!("kubernetes.io/cluster/{similar}"): "shared"})),
        5 => merged(owned(), mark(rng, similar)),
        _ => mark(rng, similar),
    }
}

struct Scene<'a> {
    world: World,
    rng: &'a mut Rng,
    /// The VPC holds nothing but leftovers that can go.
    is_tidy: bool,
    /// What must go, unless it is `pinned`.
    ours: BTreeSet<String>,
    /// What is used by something that stays.
    pinned: BTreeSet<String>,
}

impl Scene<'_> {
    fn is_bystander(&mut self) -> bool {
        !self.is_tidy && self.rng.u8(..5) < 2
    }

    fn is_obstructed(&mut self) -> bool {
        !self.is_tidy && self.rng.u8(..4) == 0
    }

    /// Adds a resource that is the cluster's or a bystander. One that stays pins what it `uses`.
    fn add(&mut self, mut resource: Value, is_obstructed: bool, uses: &[String]) -> String {
        let is_ours = !self.is_bystander();
        let tags = if is_ours { mark(self.rng, "prod") } else { misleading(self.rng) };
        resource["tags"] = merged(tags, &resource["tags"]);
        let id = self.world.add_to_vpc(resource);
        self.settle(&id, is_ours, is_obstructed, uses);
        id
    }

    fn settle(&mut self, id: &str, is_ours: bool, is_obstructed: bool, uses: &[String]) {
        self.ours.extend(is_ours.then(|| id.to_owned()));
        if !is_ours || is_obstructed {
            self.pinned.extend(uses.iter().cloned().chain([id.to_owned()]));
        }
    }

    fn some_of(&mut self, groups: &[String]) -> Vec<String> {
        subset(self.rng, groups).into_iter().take(self.rng.usize(..3)).collect()
    }

    fn populate(&mut self, with_instances: bool) {
        let group = |number| json!({"kind": "security_group", "name": format!("k8s-elb-{number}")});
        let groups: Vec<_> =
            (0..self.rng.usize(2..6)).map(|number| self.add(group(number), false, &[])).collect();
        let mut rules = BTreeSet::new();
        for _ in 0..self.rng.usize(..8) {
            let [holder, peer] = [SG_NODES, "10.0.0.0/8"]
                .map(|other| pick(self.rng, &[&groups[..], &[other.into()]].concat()));
            rules.insert((holder, peer, self.rng.bool(), property::maybe(self.rng, &[443])));
        }
        for (group, peer, egress, port) in rules {
            self.world.add_to_vpc(
                json!({"kind": "rule", "group": group, "peer": peer, "egress": egress, "port": port}),
            );
        }
        for number in 0..self.rng.usize(..4) {
            let (name, kind) =
                (format!("lb{number}"), pick(self.rng, &["classic", "application", "network"]));
            let (groups, mut targets) = (self.some_of(&groups), vec![]);
            if kind != "classic" {
                targets.push(self.add(json!({"kind": "target_group", "name": name}), false, &[]));
            }
            let protected = kind != "classic" && self.is_obstructed();
            let balancer = json!({
                "kind": "load_balancer", "type": kind, "name": name, "groups": groups, "target_groups": targets,
                "protected": protected,
            });
            self.add(balancer, protected, &[groups, targets].concat());
        }
        for _ in 0..self.rng.usize(..4) {
            let (groups, holder) = (self.some_of(&groups), self.is_obstructed().then_some("lambda"));
            let interface = json!({"kind": "network_interface", "groups": groups, "attached_to": holder});
            self.add(interface, holder.is_some(), &groups);
        }
        // With no tag, the CNI's interface is whoever's its group is. Anybody else's stays.
        let (group, is_of_cni) = (pick(self.rng, &groups), !self.is_bystander());
        let description = if is_of_cni { "aws-K8S-i-0c000000000000001" } else { "prod" };
        let id = self
            .world
            .add_to_vpc(json!({"kind": "network_interface", "description": description, "groups": [group]}));
        self.settle(&id, is_of_cni && self.ours.contains(&group), false, &[group]);

        for _ in 0..self.rng.usize(..3) {
            let (groups, protected, is_self_managed) =
                (self.some_of(&groups), self.is_obstructed(), self.is_obstructed());
            let tags = if is_self_managed { json!({}) } else { json!({"karpenter.sh/nodepool": "default"}) };
            let instance =
                json!({"kind": "instance", "groups": groups, "protected": protected, "tags": tags});
            self.add(instance, protected || is_self_managed || !with_instances, &groups);
        }
    }

    /// The same name in another VPC, and in another region. Neither blocks this VPC.
    fn add_namesakes(&mut self) {
        self.world.in_region("eu-west-1").add_leftovers("prod");
        for resource in [
            json!({"kind": "security_group", "name": "far"}),
            json!({"kind": "network_interface"}),
            json!({"kind": "target_group", "name": "far"}),
            json!({"kind": "load_balancer", "type": "classic", "name": "far"}),
            json!({"kind": "load_balancer", "type": "network", "name": "far"}),
            json!({"kind": "instance"}),
        ] {
            let tags = merged(mark(self.rng, "prod"), json!({"karpenter.sh/nodepool": "default"}));
            self.world.add_to_vpc(merged(resource, json!({"vpc": OTHER_VPC, "tags": tags})));
        }
        if self.rng.bool() {
            let network = json!({"subnetIds": [OTHER_SUBNET_A, OTHER_SUBNET_B]});
            self.world.active_cluster_with("prod", json!({"resourcesVpcConfig": network}));
        }
        if self.is_bystander() {
            self.world.active_cluster("prod-2");
            self.world.add_leftovers("prod-2");
        }
    }
}

#[test]
fn all_that_is_the_clusters_goes_and_no_bystander_changes() {
    let [cases, emptied, held] = [0; 3].map(AtomicUsize::new);
    property::for_seeds(32, |rng| {
        let (world, is_tidy) = (World::new(), rng.u8(..4) == 0);
        let with_instances = is_tidy || rng.bool();
        world.set_page_size(pick(rng, &[3, 1000]));
        for op in [Op::LoadBalancerRelease, Op::InstanceTerminate, Op::TargetGroupRelease, Op::GroupRelease] {
            world.set_duration(op, Duration::from_millis(pick(rng, &[0, 200])));
        }
        let mut scene = Scene { world, rng, is_tidy, ours: BTreeSet::new(), pinned: BTreeSet::new() };
        scene.populate(with_instances);
        scene.add_namesakes();
        let Scene { world, ours, pinned, .. } = scene;
        let going: BTreeSet<&str> = ours.difference(&pinned).map(String::as_str).collect();

        let args = task_with(json!({"kinds": with_instances.then_some(EVERY_KIND)}));
        let (before, plan) = (world.snapshot(), world.check(MODULE, &args).success());
        let run = world.run(MODULE, &args).success();
        let after = world.snapshot();
        assert_eq!(deleted(&run, "id").into_iter().collect::<BTreeSet<_>>(), going, "{run}");
        assert_eq!((plan.operations(), run.operations()), (run.writes(), run.writes()), "{plan}\n{run}");
        assert_eq!(before["clusters"], after["clusters"]);
        for (key, was) in before["network"].as_object().unwrap() {
            let goes = |member: &str| {
                key.starts_with(REGION) && was[member].as_str().is_some_and(|id| going.contains(id))
            };
            let now = &after["network"][key];
            if ["id", "attached_to", "group", "peer"].into_iter().any(goes) {
                assert!(now.is_null() || now["state"] == "terminated", "{key} is still there\n{run}");
            } else {
                assert_eq!(now, was, "a bystander changed\n{run}");
            }
        }
        for id in ours.intersection(&pinned) {
            let warning = format!("{id} stays");
            assert!(
                run.warnings().iter().any(|text| text.contains(&warning)),
                "no warning names {id}\n{run}"
            );
            assert!(id.starts_with("i-") || !run.converged(), "{id} is left, yet the run converged\n{run}");
            held.fetch_add(1, SeqCst);
        }
        if is_tidy {
            assert!(run.converged(), "{run}");
            world.try_delete_vpc(VPC).unwrap();
            emptied.fetch_add(1, SeqCst);
        } else {
            world.run(MODULE, &args).assert_unchanged();
        }
        cases.fetch_add(1, SeqCst);
    });
    let [cases, emptied, held] = [cases, emptied, held].map(AtomicUsize::into_inner);
    println!("of {cases} cases, {emptied} emptied the VPC; {held} leftovers had to stay");
    assert!(cases < 32 || (emptied >= 3 && held >= 10));
}
