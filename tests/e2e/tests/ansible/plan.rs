//! A plan for people: its text under `--diff`, and its disruptions under `--check` alone.

use converge_e2e::network::{NODE_ROLE, SUBNETS};
use converge_e2e::{Value, json, merged};

use crate::ansible::bastion::Bastion;
use crate::ansible::controller::{Controller, assert_hides, assert_shows, succeed};

on_both_cores!(a_plan_is_shown_once_and_never_under_no_log, a_plan_comes_back_over_ssh);

/// A template, and what clears a terminal and starts a line of its own.
const HOSTILE: &str = "{{ 6 * 7 }}\u{1b}[2J\u{9b}2J\nforged";

fn removal(name: &str) -> Value {
    json!({"cluster_name": "prod", "name": name, "state": "absent"})
}

/// What the module itself says of the removal of a profile: its text, and its one disruption.
fn plan_of(ansible: &Controller, name: &str) -> (String, String) {
    let run = ansible.check("fargate_profile", merged(removal(name), json!({"_ansible_diff": true})));
    let [text, line] =
        [&run["diff"]["prepared"], &run["disruptions"][0]].map(|it| it.as_str().unwrap().to_owned());
    assert_shows(&line, &format!("{name} would be deleted"));
    (text, line)
}

fn a_plan_is_shown_once_and_never_under_no_log(ansible: Controller) {
    ansible.active_cluster("prod");
    for name in ["checked", "diffed", "first", "second", "quiet"] {
        ansible.active_fargate_profile("prod", name, json!({"selectors": [{"namespace": name}]}));
    }
    let notes = json!({"podAnnotations": {"note": HOSTILE}});
    ansible.active_addon("prod", "coredns", json!({"configurationValues": notes.to_string()}));
    let remove = |name, keywords| merged(json!({"converge.aws.fargate_profile": removal(name)}), keywords);
    let tasks = json!([
        remove("checked", json!({})),
        remove("diffed", json!({"diff": true})),
        remove("{{ item }}", json!({"loop": ["first", "second"]})),
        remove("{{ item }}", json!({"loop": ["first", "second"], "diff": true})),
        remove("quiet", json!({"no_log": true})),
        remove("quiet", json!({"no_log": true, "diff": true})),
        remove("{{ item }}", json!({"no_log": true, "diff": true, "loop": ["quiet"]})),
        {
            "converge.aws.eks_addon": {"cluster_name": "prod", "name": "coredns", "configuration": {"replicaCount": 3}},
            "diff": true,
        },
        {
            "name": "Registered", "converge.aws.eks_cluster": {"name": "prod", "tags": {"Stage": "new"}},
            "diff": true, "register": "plan",
            "failed_when": "plan.diff.before is not mapping or plan.diff.after.tags.Stage != 'new'",
        },
    ]);
    let output = succeed(ansible.local_play(&tasks, &json!({})).arg("--check"));

    let shown = |name| {
        let (text, line) = plan_of(&ansible, name);
        (output.matches(&text).count(), output.matches(&format!("disruption: [localhost] {line}\n")).count())
    };
    assert_eq!(
        ["checked", "diffed", "first", "second"].map(shown),
        [(0, 1), (1, 0), (1, 1), (1, 1)],
        "{output}"
    );
    assert_hides(&output, "quiet");
    let (unregistered, registered) = output.split_once("TASK [Registered]").unwrap();
    assert_hides(unregistered, "--- before");
    assert_shows(registered, "tags.Stage: (none) -> \"new\"");
    assert_shows(&output, "{{ 6 * 7 }}");
    ["\u{1b}", "\u{9b}", "\nforged"].iter().for_each(|text| assert_hides(&output, text));
}

#[test]
fn each_roll_replacement_and_delete_of_nodes_is_shown() {
    let Some(ansible) = Controller::new("ansible-newest") else { return };
    ansible.active_cluster_with("prod", json!({"version": "1.33"}));
    let scaling = json!({"minSize": 1, "maxSize": 20, "desiredSize": 12});
    ansible.active_nodegroup(
        "prod",
        "web",
        json!({"scalingConfig": scaling, "releaseVersion": "1.33.0-20260101"}),
    );
    let group = |extra| json!({"converge.aws.eks_nodegroup": merged(json!({"cluster_name": "prod", "name": "web"}), extra)});
    let replace = group(
        json!({"node_role": NODE_ROLE, "subnets": SUBNETS, "disk_size": 40, "replace": true, "wait": true}),
    );
    let tasks = json!([
        merged(&replace, json!({"diff": true})),
        replace,
        group(json!({"release_version": "latest"})),
        {"converge.aws.eks_cluster": {"name": "prod", "state": "absent", "cascade": true, "wait": true}},
    ]);
    let output = succeed(ansible.local_play(&tasks, &json!({})).arg("--check"));
    assert_shows(&output, "2. delete node group web and its nodes\n");
    assert_shows(&output, "! ends 12 nodes\n");
    let lines = output.lines().filter_map(|line| line.strip_prefix("disruption: [localhost] "));
    assert_eq!(
        lines.map(|line| line.split(',').next().unwrap()).collect::<Vec<_>>(),
        [
            "nodegroups/web would be replaced to change disk_size",
            "nodegroups/web would be rolled",
            "nodegroups/web would be deleted",
            "cluster would be deleted",
        ]
    );
}

fn a_plan_comes_back_over_ssh(ansible: Controller) {
    let Some(bastion) = Bastion::start(ansible) else { return };
    bastion.ansible.active_fargate_profile("prod", "web", json!({}));
    let remove = json!({"converge.aws.fargate_profile": removal("web"), "check_mode": true});
    let tasks = json!({"block": [remove, merged(&remove, json!({"diff": true}))]});
    let output = succeed(&mut bastion.play(&["bastion"], &tasks, &json!({})));
    let (text, line) = plan_of(&bastion.ansible, "web");
    assert_eq!(output.matches(&text).count(), 1, "{output}");
    assert_eq!(output.matches(&format!("disruption: [bastion] {line}\n")).count(), 1, "{output}");
    assert_hides(&output, "--- before");
}

/// The oldest core refuses `async` in check mode.
#[test]
fn a_job_in_the_background_shows_its_disruptions() {
    let Some(ansible) = Controller::new("ansible-newest") else { return };
    ansible.active_cluster("prod");
    ansible.active_fargate_profile("prod", "web", json!({}));
    let tasks = json!([{"converge.aws.fargate_profile": removal("web"), "async": 120, "poll": 1}]);
    let output = succeed(ansible.local_play(&tasks, &json!({})).arg("--check"));
    assert_shows(&output, &format!("disruption: [localhost] {}\n", plan_of(&ansible, "web").1));
    assert_eq!(ansible.writes(), [""; 0]);
}
