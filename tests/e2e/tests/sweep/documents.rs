//! `eks_platform` in both sweeps. Its parts run side by side, so its requests come in no fixed order, and
//! a case is held to the undisturbed run's end and to its writes as a set.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use converge_e2e::{Fault, Outcome, Value, World, json, merged, try_side_by_side};

use crate::platform::{MODULE, absent, document};
use crate::sweep::baseline::Request;
use crate::sweep::pace::{Pace, drive, follow};
use crate::sweep::runner::{Case, Cases, Verdict};
use crate::sweep::scenarios;
use crate::sweep::state::{State, difference};

#[derive(Clone)]
struct Task {
    name: &'static str,
    /// The document that was applied before.
    earlier: Option<Value>,
    document: Value,
}

struct Undisturbed {
    task: Task,
    run: Outcome,
    end: Value,
}

fn tasks() -> [Task; 3] {
    let first = document(json!({
        "nodegroups": [{"name": "web"}],
        "fargate_profiles": [{"name": "jobs", "selectors": [{"namespace": "jobs"}]}],
        "access_entries": [{"principal_arn": "arn:aws:iam::123456789012:role/ops", "policies": [{"policy": "AmazonEKSViewPolicy"}]}],
        "service_accounts": [{"namespace": "web", "name": "front"}, {"namespace": "jobs", "name": "reports"}],
        "karpenter": {},
    }));
    let raised = merged(&first, json!({"version": "1.34", "service_accounts": [], "prune": true}));
    [
        Task { name: "apply", earlier: None, document: first.clone() },
        Task { name: "upgrade", earlier: Some(first.clone()), document: raised },
        Task { name: "destroy", document: absent(&first), earlier: Some(first) },
    ]
}

impl Task {
    fn world(&self) -> World {
        let world = Pace::Instant.world();
        world.active_cluster("prod-2");
        world.active_nodegroup("prod-2", "web", json!({}));
        if let Some(earlier) = &self.earlier {
            world.run(MODULE, earlier).success();
        }
        world
    }

    fn run(&self, world: &World) -> Outcome {
        world.run(MODULE, &self.document)
    }
}

/// The state in a form that does not depend on the order of the writes, as the simulator's ids do.
fn ending(world: &World) -> Value {
    world.settle();
    let state = State::of(world).without(&["prod/updates".to_owned()]).portable();
    let without_ids = |text: &str| -> String {
        let is_part_of_id = |letter: char| letter.is_ascii_hexdigit() || letter == '-';
        let is_made_up = |word: &str| word.len() > 16 && !word.contains("000000");
        let pieces = text.split_inclusive(|letter| !is_part_of_id(letter));
        pieces
            .map(|piece| if is_made_up(piece) { piece.trim_start_matches(is_part_of_id) } else { piece })
            .collect()
    };
    let plain =
        |name: &String| serde_json::from_str::<Value>(&without_ids(&state.get(name).to_string())).unwrap();
    let mut all: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    state.names().for_each(|name| all.entry(without_ids(name)).or_default().push(plain(name)));
    all.values_mut().for_each(|namesakes| namesakes.sort_by_key(Value::to_string));
    json!(all)
}

static UNDISTURBED: LazyLock<Vec<Result<Undisturbed, String>>> = LazyLock::new(|| {
    let filter = std::env::var("CONVERGE_SWEEP").unwrap_or_default();
    let is_for_another =
        scenarios::all().iter().any(|it| it.module != MODULE && filter.starts_with(it.module));
    try_side_by_side(&tasks()[..if is_for_another { 0 } else { 3 }], |task| {
        let task = task.clone();
        let world = task.world();
        let run = task.run(&world).assert_changed();
        Undisturbed { end: ending(&world), task, run }
    })
});

fn cases(of: impl Fn(&'static Undisturbed, Request<'static>) -> Vec<Case<'static>>) -> Vec<Cases<'static>> {
    let each = |undisturbed: &'static Result<Undisturbed, String>| {
        let undisturbed = undisturbed.as_ref().map_err(|why| format!("{MODULE}: undisturbed: {why}"))?;
        Ok(Request::all_of(&undisturbed.run)
            .into_iter()
            .flat_map(|request| of(undisturbed, request))
            .collect())
    };
    UNDISTURBED.iter().map(each).collect()
}

impl Undisturbed {
    fn case(
        &'static self,
        request: Request<'static>,
        event: &str,
        run: impl Fn() -> Verdict + Sync + 'static,
    ) -> Case<'static> {
        Case::of(MODULE, &format!("{MODULE} {}", self.task.name), request, event, run)
    }

    /// The last of `runs` has converged, in the undisturbed run's state, and another changes nothing.
    fn judge(&self, world: &World, runs: &[Outcome]) -> Verdict {
        let shown: String = runs.iter().map(Outcome::to_string).collect();
        assert!(
            runs.last().is_some_and(|run| !run.failed() && run.converged()),
            "it did not finish\n{shown}"
        );
        if let Some(difference) = difference("", &ending(world), &self.end) {
            panic!("the end state differs: {difference}\n{shown}");
        }
        self.task.run(world).assert_unchanged().assert_no_write();
        Verdict::Passed
    }

    fn broken(&self, request: Request<'_>, fault: &Fault) -> Verdict {
        let world = self.task.world();
        let injected = world.inject(request.hit_by(fault.clone()));
        let kills = matches!(fault, Fault::Hang | Fault::HangAfter);
        let mut runs =
            vec![drive(&world, world.module(MODULE).args(&self.task.document), kills.then_some(&injected))];
        if injected.hits() == 0 {
            return Verdict::NotReached;
        }
        world.clear_faults();
        if kills || (*fault == Fault::Deny && runs[0].failed()) {
            runs.push(self.task.run(&world));
        }
        let sorted = |runs: &[Outcome]| {
            let mut writes: Vec<String> = runs.iter().flat_map(Outcome::writes).map(str::to_owned).collect();
            writes.sort();
            writes
        };
        let verdict = self.judge(&world, &runs);
        assert_eq!(sorted(&runs), sorted(std::slice::from_ref(&self.run)), "the writes differ");
        verdict
    }

    /// A run of the same document, from another machine, starts while `request` is held back.
    fn raced(&self, request: Request<'_>) -> Verdict {
        let world = self.task.world();
        let (held, first) = (world.inject(request.hit_by(Fault::Hang)), world.mark());
        let task = || world.module(MODULE).args(&self.task.document);
        let mut running = task().env("CONVERGE_REQUEST_TIMEOUT", "120").spawn();
        if !follow(&world, &mut running, first, Some(&held)) {
            return Verdict::NotReached;
        }
        let rival = task().env("CONVERGE_LOCK_DIR", world.path("rival")).run().success();
        held.release();
        self.judge(&world, &[rival, running.wait()])
    }
}

/// Each request is broken in turn, and the run is killed before and after each write.
pub fn faults() -> Vec<Cases<'static>> {
    cases(|undisturbed, request| {
        let faults = match request.call.is_write {
            true => vec![
                (Fault::Hang, "killed before"),
                (Fault::HangAfter, "killed after"),
                (Fault::DropReply, "DropReply"),
            ],
            false => vec![(Fault::ServerError, "ServerError")],
        };
        let case = |(fault, event): (Fault, &str)| {
            undisturbed.case(request, event, move || undisturbed.broken(request, &fault))
        };
        faults.into_iter().map(case).collect()
    })
}

/// Before each write, a second run does all the work, or AWS says no.
pub fn rivals() -> Vec<Cases<'static>> {
    cases(|undisturbed, request| match request.call.is_write {
        true => vec![
            undisturbed
                .case(request, "a rival applies the same document", move || undisturbed.raced(request)),
            undisturbed.case(request, "is denied", move || undisturbed.broken(request, &Fault::Deny)),
        ],
        false => Vec::new(),
    })
}
