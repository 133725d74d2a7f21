//! The manual: its links, its length, and the commands and documents that it prints.

mod links;
mod transcript;

use std::{env, fs};

use converge_e2e::{World, binary, programs, workspace_root};

use self::transcript::Transcript;
use crate::ansible::controller::Controller;

/// Runs a page from top to bottom in one shell, as a reader would.
fn follow(world: &World, page: &str) {
    let tools = [programs::find("jq", "jq"), programs::kubectl(), programs::find("peer", "aws")];
    let Some(tools) = tools.into_iter().collect::<Option<Vec<_>>>() else { return };
    let mut shell = world.command("bash");
    let path = shell.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, value)| value).unwrap();
    // The world's own folders come before the tools', so that its Ansible is the one that runs.
    let folders = [binary("converge").parent().unwrap().to_owned()]
        .into_iter()
        .chain(env::split_paths(path))
        .chain(tools.iter().map(|tool| tool.parent().unwrap().to_owned()));
    let path = env::join_paths(folders).unwrap();
    Transcript::of(&fs::read_to_string(workspace_root().join(page)).unwrap()).check(shell.env("PATH", path));
}

macro_rules! pages {
    ($($test:ident: $page:literal,)+) => {$(
        #[test]
        fn $test() {
            follow(&World::new(), $page);
        }
    )+};
}

pages! {
    readme: "README.md",
    tutorial: "docs/tutorial.md",
    first_account: "docs/guides/first-account.md",
    adopting: "docs/guides/adopting.md",
    upgrading: "docs/guides/upgrading.md",
    replacing_nodes: "docs/guides/replacing-nodes.md",
    leaving_aws_auth: "docs/guides/leaving-aws-auth.md",
    pod_roles: "docs/guides/pod-roles.md",
    state_bucket: "docs/guides/state-bucket.md",
    teardown: "docs/guides/teardown.md",
}

#[test]
fn playbooks() {
    let Some(ansible) = Controller::new("ansible-newest") else { return };
    follow(&ansible, "docs/guides/ansible.md");
    assert_eq!(ansible.cluster("prod").unwrap()["roleArn"], "arn:aws:iam::123456789012:role/prod-cluster");
    follow(&ansible, "docs/guides/from-community-aws.md");
}
