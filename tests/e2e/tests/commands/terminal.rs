//! The question and the live progress, on a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use converge_e2e::{Op, Signal, Value, World, binary, json, merged};
use rustix::process::{Pid, kill_process};

use super::{ADOPTED, adopted_world, assert_shows, instant_world};
use crate::platform::{absent, document};

/// A command with a terminal for all three streams.
struct Session<'a> {
    world: &'a World,
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl<'a> Session<'a> {
    /// Starts the command, and waits for its question.
    fn asking(world: &'a World, command: &str) -> Self {
        let (terminal, keyboard) = crate::calling::terminal();
        let end = || terminal.try_clone().unwrap();
        let mut program = world.command(binary("converge"));
        let child =
            program.args([command, "prod.yml"]).stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let screen = Arc::new(Mutex::new(Vec::new()));
        let (mut source, sink) = (keyboard.try_clone().unwrap(), screen.clone());
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = source.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..count]);
            }
        });
        let session = Self { world, child, keyboard, screen, reader: Some(reader) };
        session.wait_for("to go on: ");
        session
    }

    fn shown(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    fn wait_for(&self, text: &str) {
        self.world.wait_until(text, || self.shown().contains(text));
    }

    fn types(mut self, keys: &str) -> Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Asserts the exit status, and returns all that was shown.
    #[track_caller]
    fn ends_with(mut self, status: i32) -> String {
        self.world.wait_until("the command ends", || self.child.try_wait().unwrap().is_some());
        self.reader.take().unwrap().join().unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(status), "{}", self.shown());
        self.shown()
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn only_the_right_answer_lets_a_command_go_on() {
    let world = adopted_world();
    for (command, keys) in [("apply", "y\n"), ("apply", "\x04"), ("destroy", "yes\n")] {
        let shown = Session::asking(&world, command).types(keys).ends_with(1);
        assert_shows(&shown, &["prod in us-east-1?", "nothing was changed"]);
    }
    let interrupted = Session::asking(&world, "apply");
    kill_process(Pid::from_child(&interrupted.child), Signal::INT).unwrap();
    assert_shows(&interrupted.ends_with(1), &["nothing was changed"]);
    assert_eq!(world.writes(), [""; 0]);

    world.hold(Op::NodegroupUpdate);
    let applying = Session::asking(&world, "apply").types("yes\n");
    applying.wait_for("nodegroups/web: waiting for");
    world.release(Op::NodegroupUpdate);
    // The part's line is redrawn in place, and the plan has colour.
    assert_shows(&applying.ends_with(0), &["\x1b[1A", "\x1b[33m", "nodegroups/web: done after", "1 updated"]);

    Session::asking(&world, "destroy").types("prod\n").ends_with(0);
    assert_eq!(world.cluster("prod"), None);
}

#[test]
fn no_replacement_or_delete_is_made_that_the_printed_plan_lacked() {
    let world = adopted_world();
    world.write("prod.yml", format!("{ADOPTED}prune: true\n"));
    let asking = Session::asking(&world, "apply");
    let group = world.nodegroup("prod", "web").unwrap();
    world.edit(group["nodegroupArn"].as_str().unwrap(), |group| group["diskSize"] = json!(80));
    world.active_nodegroup("prod", "late", json!({}));
    let shown = asking.types("yes\n").ends_with(1);
    assert_shows(
        &shown,
        &["nodegroups/web would be replaced", "nodegroups/late would be deleted", "No change was made"],
    );
    assert_eq!(world.writes(), [""; 0]);
}

/// An account with a platform of one group, which `prod.yml` describes.
fn platform_world() -> (World, Value) {
    let (world, group) = (instant_world(), json!({"name": "web", "scaling_config": {"max_size": 4}}));
    let cluster = json!({"public_access_cidrs": ["0.0.0.0/0"]});
    let platform = document(json!({"cluster": cluster, "nodegroups": [group], "use_kubernetes": false}));
    world.run("eks_platform", &platform).success();
    world.write("prod.yml", platform.to_string());
    (world, platform)
}

fn resize(world: &World, nodes: u32) {
    let sizes = json!({"max_size": nodes, "desired_size": nodes});
    let group = json!({"cluster_name": "prod", "name": "web", "scaling_config": sizes, "wait": true});
    world.run("eks_nodegroup", group).success();
}

#[track_caller]
fn is_refused(asking: Session<'_>, answer: &str, reasons: &[&str]) {
    let world = asking.world;
    world.clear_calls();
    let shown = asking.types(answer).ends_with(1);
    assert_shows(&shown, reasons);
    assert_shows(&shown, &["to see the new plan"]);
    assert_eq!(world.writes(), [""; 0]);
}

#[test]
fn no_update_creation_or_cost_is_let_through_that_the_printed_plan_lacked() {
    let (world, platform) = platform_world();
    world.write(
        "prod.yml",
        merged(&platform, json!({"cluster": {"public_access_cidrs": ["0.0.0.0/0"], "tags": {"a": "b"}}}))
            .to_string(),
    );
    let asking = Session::asking(&world, "apply");
    let narrow = json!({"name": "prod", "public_access_cidrs": ["203.0.113.7/32"], "wait": true});
    world.run("eks_cluster", narrow).success();
    resize(&world, 6);
    is_refused(
        asking,
        "yes\n",
        &["cluster now opens the Kubernetes endpoint", "nodegroups/web would be updated"],
    );

    let asking = Session::asking(&world, "apply");
    resize(&world, 30);
    is_refused(asking, "yes\n", &["now ends 26 nodes"]);

    let asking = Session::asking(&world, "apply");
    world.run("eks_platform", absent(&platform)).success();
    is_refused(asking, "yes\n", &["cluster would be created"]);
}

#[test]
fn a_cost_that_arises_before_a_parts_turn_is_refused_and_a_lower_one_is_not() {
    let (world, platform) = platform_world();
    let logging = json!({"cluster": {"logging": ["audit"]}, "tags": {"a": "b"}});
    world.write("prod.yml", merged(platform, logging).to_string());
    world.hold(Op::ClusterUpdate);
    let applying = Session::asking(&world, "apply").types("yes\n");
    applying.wait_for("cluster: waiting for");
    let group = world.nodegroup("prod", "web").unwrap();
    world.edit(group["nodegroupArn"].as_str().unwrap(), |group| {
        group["scalingConfig"] = json!({"minSize": 1, "maxSize": 30, "desiredSize": 30});
    });
    world.release(Op::ClusterUpdate);
    assert_shows(&applying.ends_with(1), &["now ends 26 nodes"]);

    let asking = Session::asking(&world, "apply");
    resize(&world, 5);
    asking.types("yes\n").ends_with(0);
}

#[test]
fn what_was_made_again_since_the_plan_is_not_deleted() {
    let (world, platform) = platform_world();
    let asking = Session::asking(&world, "destroy");
    world.run("eks_platform", absent(&platform)).success();
    world.run("eks_platform", &platform).success();
    is_refused(asking, "prod\n", &["a later one of its name"]);

    world.write("prod.yml", merged(platform, json!({"prune": true})).to_string());
    world.active_nodegroup("prod", "extra", json!({}));
    let asking = Session::asking(&world, "apply");
    let extra = json!({"cluster_name": "prod", "name": "extra", "use_kubernetes": false, "wait": true});
    world.run("eks_nodegroup", absent(&extra)).success();
    world.active_nodegroup("prod", "extra", json!({}));
    is_refused(asking, "yes\n", &["nodegroups/extra is not the one"]);
}
