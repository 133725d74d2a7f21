//! Table tests of the rules of ownership and of the plan.

use converge_common::tags::Tags;
use converge_common::{Fact, Stop};
use converge_eks::Cluster;
use converge_eks::testing::{arguments, cluster, outline};
use serde_json::{Value, json};

use crate::EksLeftovers;
use crate::inventory::{Balancer, Group, Holder, Instance, Interface, Inventory, Kind, Rule, Target};
use crate::ownership::{self, Owner};
use crate::params::Spec;
use crate::plan::{Memory, Observed, plan};

const VPC: &str = "vpc-0a1b2c3d";
const OWNED: &str = "kubernetes.io/cluster/prod=owned";
const KARPENTER: &str = "kubernetes.io/cluster/prod=owned karpenter.sh/nodepool=a";
const CNI: &str = "aws-K8S-i-1";
const RELEASE: &str = "wait for deleted instances and load balancers to release their interfaces";

/// From `key=value key=value`.
fn tags(text: &str) -> Tags {
    text.split(' ')
        .filter_map(|tag| tag.split_once('='))
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

fn group(id: &str, tagged: &str, peers: &[&str]) -> Group {
    let rule = |peer: &&str| Rule {
        egress: false,
        protocol: "-1".into(),
        from_port: None,
        to_port: None,
        peer: (*peer).into(),
    };
    let target = Target::new(Kind::SecurityGroup, id);
    Group {
        target,
        tags: tags(tagged),
        name: if id == "default" { id.into() } else { format!("k8s-elb-{id}") },
        account: "1".into(),
        rules: peers.iter().map(rule).collect(),
    }
}

fn interface(tagged: &str, description: &str, groups: &[&str], holder: Holder) -> Interface {
    Interface {
        target: Target::new(Kind::NetworkInterface, "eni-1"),
        tags: tags(tagged),
        description: description.into(),
        account: "1".into(),
        groups: groups.iter().map(|id| (*id).into()).collect(),
        holder,
    }
}

fn instance(tagged: &str, is_shutting_down: bool) -> Instance {
    Instance {
        target: Target::new(Kind::Instance, "i-1"),
        tags: tags(tagged),
        is_shutting_down,
        is_managed: false,
    }
}

fn balancer(tagged: &str) -> Balancer {
    let target = Target::new(Kind::LoadBalancer, "arn:loadbalancer/net/a/1");
    Balancer { target, tags: tags(tagged), is_usual_type: true, groups: vec![] }
}

fn verdict(owner: &Owner) -> &'static str {
    match owner {
        Owner::Cluster => "goes",
        Owner::InDoubt(_) => "in doubt",
        Owner::Others | Owner::Unmarked => "not ours",
    }
}

#[test]
fn tags_must_name_this_cluster_and_no_other() {
    for (tagged, expected) in [
        (OWNED, "goes"),
        ("elbv2.k8s.aws/cluster=prod", "goes"),
        ("aws:eks:cluster-name=prod KubernetesCluster=prod Name=dev", "goes"),
        ("", "not ours"),
        ("KubernetesCluster=prod", "not ours"),
        ("kubernetes.io/cluster/prod=shared", "not ours"),
        ("kubernetes.io/cluster/prod=", "not ours"),
        ("kubernetes.io/cluster/prod-2=owned", "not ours"),
        ("elbv2.k8s.aws/cluster=Prod", "not ours"),
        ("elbv2.k8s.aws/cluster=prod kubernetes.io/cluster/prod=shared", "in doubt"),
        ("elbv2.k8s.aws/cluster=prod kubernetes.io/cluster/dev=owned", "in doubt"),
        ("kubernetes.io/cluster/prod=owned eks:cluster-name=dev", "in doubt"),
    ] {
        assert_eq!(verdict(&ownership::by_tags("prod", &tags(tagged))), expected, "{tagged}");
    }
}

#[test]
fn an_untagged_interface_is_judged_by_its_maker_and_its_groups() {
    let groups = [
        group("default", OWNED, &[]),
        group("ours", OWNED, &[]),
        group("plain", "", &[]),
        group("theirs", "kubernetes.io/cluster/dev=owned", &[]),
    ];
    let stranger = Instance { target: Target::new(Kind::Instance, "i-2"), ..instance("", false) };
    let all = Inventory {
        groups: groups.into(),
        instances: vec![instance(OWNED, false), stranger],
        ..Inventory::default()
    };
    for (tagged, description, used, expected) in [
        ("", CNI, &["ours", "plain"][..], "goes"),
        ("node.k8s.amazonaws.com/instance_id=i-1", "", &["ours"], "goes"),
        ("", "database", &["ours"], "not ours"),
        ("cluster.k8s.amazonaws.com/name=dev", CNI, &["ours"], "not ours"),
        ("", CNI, &["theirs"], "not ours"),
        ("", CNI, &["ours", "theirs"], "in doubt"),
        ("", CNI, &["plain"], "in doubt"),
        ("", CNI, &["default"], "in doubt"),
        ("", "aws-K8S-i-2", &["ours"], "in doubt"),
        ("", "aws-K8S-i-3", &["ours"], "goes"),
        ("", "Amazon EKS prod", &[], "in doubt"),
        ("", "Amazon EKS prod-2", &["ours"], "not ours"),
    ] {
        let owner =
            ownership::of_interface("prod", &interface(tagged, description, used, Holder::Nothing), &all);
        assert_eq!(verdict(&owner), expected, "{tagged} {description} {used:?}");
    }
}

#[test]
fn the_tag_alone_does_not_condemn_an_instance_or_a_gateway() {
    let scaled = format!("{KARPENTER} aws:autoscaling:groupName=a");
    for (tagged, expected) in [
        (KARPENTER, "goes"),
        (OWNED, "in doubt"),
        (&scaled, "in doubt"),
        ("karpenter.sh/nodepool=a", "not ours"),
    ] {
        assert_eq!(verdict(&ownership::of_instance("prod", &instance(tagged, false))), expected, "{tagged}");
    }
    let of_auto_mode = Instance { is_managed: true, ..instance(KARPENTER, false) };
    assert_eq!(verdict(&ownership::of_instance("prod", &of_auto_mode)), "in doubt");
    let gateway = Balancer { is_usual_type: false, ..balancer(OWNED) };
    assert_eq!(verdict(&ownership::of_balancer("prod", &gateway)), "in doubt");
}

fn spec(kinds: Value) -> Spec {
    let given = json!({"state": "absent", "cluster_name": "prod", "vpc_id": VPC, "kinds": kinds});
    Spec::new(arguments::<EksLeftovers>(&given).params)
}

/// A VPC with the cluster's group `sg-1`, and what `edit` adds.
fn vpc(edit: impl FnOnce(&mut Inventory)) -> Observed {
    let mut inventory = Inventory {
        vpc_owner: Some("1".into()),
        groups: vec![group("sg-1", OWNED, &[])],
        ..Inventory::default()
    };
    edit(&mut inventory);
    Observed {
        inventory,
        protected: Fact::Known(vec![]),
        uses: Fact::Known(vec![]),
        associations: Fact::Known(vec![]),
        ..Observed::default()
    }
}

#[test]
fn a_group_goes_only_if_every_interface_in_it_does() {
    let on_instance = |deletes_it| Holder::Instance { id: "i-1".into(), deletes_it };
    let on_balancer = || Holder::Balancer("net/a/1".into());
    let after_release = |rest: &str| format!("{RELEASE}, {rest}");
    let both = "DeleteNetworkInterface, DeleteSecurityGroup";
    for (holder, instances, balancers, expected) in [
        (Holder::Nothing, vec![], vec![], both.to_owned()),
        (Holder::Detaching, vec![], vec![], after_release(both)),
        (Holder::Other, vec![], vec![], "(unconverged)".into()),
        (Holder::Service, vec![], vec![], "(unconverged)".into()),
        (on_instance(true), vec![instance(KARPENTER, false)], vec![], "(unconverged)".into()),
        (on_instance(true), vec![instance("", true)], vec![], after_release("DeleteSecurityGroup")),
        (on_instance(false), vec![], vec![], after_release(both)),
        (on_balancer(), vec![], vec![balancer("")], "(unconverged)".into()),
        (on_balancer(), vec![], vec![], after_release("DeleteSecurityGroup")),
        (
            on_balancer(),
            vec![],
            vec![balancer(OWNED)],
            format!("DeleteLoadBalancer, {RELEASE}, DeleteSecurityGroup"),
        ),
    ] {
        let have = vpc(|all| {
            (all.instances, all.balancers) = (instances, balancers);
            all.interfaces.push(interface("", CNI, &["sg-1"], holder));
        });
        assert_eq!(outline(&plan(&spec(Value::Null), &have, &Memory::default())), expected, "{have:?}");
    }
}

#[test]
fn kinds_protection_and_rules_shape_the_plan() {
    let planned = |kinds: Value, have: &Observed| outline(&plan(&spec(kinds), have, &Memory::default()));
    let leaked = vpc(|all| all.interfaces.push(interface(OWNED, "", &["sg-1"], Holder::Nothing)));
    assert_eq!(planned(json!("security_groups"), &leaked), "(unconverged)");
    assert_eq!(planned(json!("network_interfaces"), &leaked), "DeleteNetworkInterface");

    let circle = vpc(|all| {
        all.groups = vec![group("sg-1", OWNED, &["sg-1", "sg-2"]), group("sg-2", OWNED, &["sg-1"])]
    });
    assert_eq!(
        planned(Value::Null, &circle),
        "RevokeSecurityGroupIngress, DeleteSecurityGroup, DeleteSecurityGroup"
    );

    let participant = Group { account: "2".into(), ..group("sg-2", "", &["sg-1"]) };
    assert_eq!(planned(Value::Null, &vpc(|all| all.groups.push(participant))), "(unconverged)");

    let others =
        Interface { account: "2".into(), ..interface("", "", &[], Holder::Balancer("theirs".into())) };
    assert_eq!(planned(Value::Null, &vpc(|all| all.interfaces.push(others))), "DeleteSecurityGroup");

    let mut have = vpc(|all| all.balancers.push(balancer(OWNED)));
    have.protected = Fact::NotRead;
    assert!(matches!(plan(&spec(Value::Null), &have, &Memory::default()), Err(Stop::Needs(_))));
    have.protected = Fact::Known(vec![balancer("").target]);
    assert_eq!(planned(Value::Null, &have), "DeleteSecurityGroup, (unconverged)");
}

#[test]
fn nothing_goes_while_a_cluster_of_the_name_is_in_the_vpc() {
    let named = |status: &str, created_at: &str, vpc: Option<&str>| -> Option<Cluster> {
        let edits =
            json!({"status": status, "created_at": created_at, "resources_vpc_config": {"vpc_id": vpc}});
        Some(cluster(&edits).value)
    };
    let here = |status, created_at| named(status, created_at, Some(VPC));
    let waits = "wait for cluster prod to be deleted, DeleteSecurityGroup";
    for (first, now, expected) in [
        (None, here("ACTIVE", "t1"), "DeleteSecurityGroup, (missing)"),
        (None, here("FAILED", "t1"), "DeleteSecurityGroup, (missing)"),
        (None, named("ACTIVE", "t1", None), "DeleteSecurityGroup, (missing)"),
        (None, named("ACTIVE", "t1", Some("vpc-2")), "DeleteSecurityGroup"),
        (None, here("DELETING", "t1"), waits),
        (Some(here("DELETING", "t1")), here("ACTIVE", "t1"), waits),
        (Some(here("DELETING", "t1")), here("FAILED", "t1"), "fails as ResourceFailed"),
        (Some(here("DELETING", "t1")), here("CREATING", "t2"), "(unconverged)"),
        (Some(None), here("CREATING", "t2"), "(unconverged)"),
    ] {
        let seen = |cluster| Observed { cluster, ..vpc(|_| ()) };
        let memory = first.into_iter().map(seen).fold(Memory::default(), Memory::with_observation);
        let have = seen(now);
        assert_eq!(outline(&plan(&spec(Value::Null), &have, &memory)), expected, "{:?}", have.cluster);
    }
}

#[test]
fn a_forecast_expects_managed_nodes_and_pods_to_go_with_the_cluster() {
    let on_node = || Holder::Instance { id: "i-1".into(), deletes_it: true };
    let managed_node = format!("{OWNED} eks:nodegroup-name=a aws:autoscaling:groupName=a");
    let both = "RevokeSecurityGroupIngress, DeleteSecurityGroup, (missing)";
    for (holder, node, peers, expected) in [
        (Holder::Other, "", &["sg-1"][..], both),
        (on_node(), managed_node.as_str(), &["sg-1"], both),
        (on_node(), managed_node.as_str(), &[], "(missing)"),
    ] {
        let mut have = vpc(|all| {
            all.groups = vec![group("sg-1", "aws:eks:cluster-name=prod", &[]), group("sg-2", "", peers)];
            all.instances.push(instance(node, false));
            all.interfaces.push(interface("", "", &["sg-1"], holder));
        });
        have.cluster = Some(cluster(&json!({"resources_vpc_config": {"vpc_id": VPC}})).value);
        assert_eq!(outline(&plan(&spec(Value::Null), &have, &Memory::default())), expected, "{have:?}");
    }
}
