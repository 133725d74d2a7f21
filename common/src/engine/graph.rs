//! A task of many parts: all are planned before the first write, and then each runs when its turn comes.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use futures_util::FutureExt;

use super::gate::Moment;
use super::journal::{Entries, Journals};
use super::part::{Part, PartStatus, Results};
use super::schedule;
use super::scope::Scope;
use crate::{Effect, Error, Report, Result, Run};

/// A part has a few requests in flight at a time, so these bound the run's connections.
const MOST_PLANNED_AT_ONCE: usize = 32;
pub const MOST_RUN_AT_ONCE: usize = 64;

/// Parts that have all been planned, and of which none would be refused.
pub struct Graph<'a> {
    parts: Vec<Part<'a>>,
    numbers: HashMap<String, usize>,
    needs: Vec<BTreeSet<usize>>,
    /// The journals of each part's plan.
    plans: Vec<RefCell<Vec<Entries>>>,
    planned: Results,
    scope: Scope,
}

impl<'a> Graph<'a> {
    /// Plans every part in check mode. The error has the reasons of all that would be refused.
    pub async fn plan(run: &Run<'_>, parts: Vec<Part<'a>>) -> Result<Self> {
        let mut numbers = HashMap::new();
        for (number, part) in parts.iter().enumerate() {
            if numbers.insert(part.name.clone(), number).is_some() {
                return Err(Error::among(part.blame(Error::invalid("it is listed twice"))));
            }
        }
        let numbered = |names: &[String]| -> BTreeSet<usize> {
            names.iter().filter_map(|name| numbers.get(name).copied()).collect()
        };
        let used: Vec<_> = parts.iter().map(|part| numbered(&part.using)).collect();
        let needs = parts.iter().zip(&used).map(|(part, used)| &numbered(&part.after) | used).collect();
        let plans = parts.iter().map(|_| RefCell::default()).collect();
        let scope = Scope::current().sharing_replies();
        let graph = Self { parts, numbers, needs, plans, planned: Results::default(), scope };

        let failures = RefCell::new(HashMap::new());
        let start = |number: usize| {
            let (graph, failures) = (&graph, &failures);
            async move {
                let outcome = graph.rehearse(run, number).await;
                outcome.map_err(|error| failures.borrow_mut().insert(number, error)).is_ok()
            }
            .boxed_local()
        };
        schedule::run(&used, MOST_PLANNED_AT_ONCE, &start).await;

        let mut failures = failures.take();
        graph.excuse_what_will_be_made(&failures);
        let mut reasons = Vec::new();
        for (number, part) in graph.parts.iter().enumerate() {
            let error = failures.remove(&number).or_else(|| graph.obstacle(run, number));
            reasons.extend(error.into_iter().flat_map(|error| part.blame(error)));
        }
        if reasons.is_empty() { Ok(graph) } else { Err(Error::among(reasons)) }
    }

    async fn rehearse(&self, run: &Run<'_>, number: usize) -> Result<()> {
        let (part, scratch) = (&self.parts[number], Rc::new(Journals::for_rehearsal()));
        let mut scope = Scope { part: Some(part.name.as_str().into()), ..self.scope.clone() };
        scope.foreseen.extend(part.foreseen.as_ref().clone());
        let run = run.rehearsing_in(scratch.clone()).part(&part.resource, &part.resource);
        let report = scope.around(part.work.start(&run, &self.planned)).await?;
        self.planned.0.borrow_mut().insert(part.name.clone(), report);
        self.plans[number].replace(scratch.take().1);
        Ok(())
    }

    /// What one part lacks is no obstacle if another is about to make it, or has a reason of its own.
    fn excuse_what_will_be_made(&self, failures: &HashMap<usize, Error>) {
        let is_coming = |name: &String| {
            self.numbers
                .get(name)
                .is_some_and(|maker| failures.contains_key(maker) || !self.is_settled(*maker))
        };
        let coming: BTreeSet<&String> = self.numbers.keys().filter(|name| is_coming(name)).collect();
        for (part, plan) in self.parts.iter().zip(&self.plans) {
            let is_excused = |lack: &String| *lack != part.name && coming.contains(lack);
            for entries in plan.borrow_mut().iter_mut() {
                entries.missing.retain(|error| !error.lacks.as_ref().is_some_and(is_excused));
            }
        }
    }

    /// What would stop a real run of a part whose plan could be made.
    fn obstacle(&self, run: &Run<'_>, number: usize) -> Option<Error> {
        let plan = self.plans[number].borrow();
        let missing = plan.iter().flat_map(|entries| &entries.missing).next().filter(|_| !run.is_check());
        let unapproved = |entries: &Entries| {
            let gate = run.gate.as_ref()?;
            let actions: Vec<_> = entries.actions.iter().map(|(_, action)| action.clone()).collect();
            gate.admit(&actions, &entries.diffs, &entries.resource, Moment::Start).err()
        };
        missing.cloned().or_else(|| plan.iter().find_map(unapproved))
    }

    fn is_settled(&self, number: usize) -> bool {
        let has_work = |it: &Entries| !it.actions.is_empty() || it.implies_change || it.unconverged;
        !self.plans[number].borrow().iter().any(has_work)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().map(Part::name)
    }

    /// The effects of the writes that a part has planned.
    pub fn effects(&self, part: &str) -> BTreeSet<Effect> {
        let Some(number) = self.numbers.get(part) else { return BTreeSet::new() };
        let plan = self.plans[*number].borrow();
        plan.iter().flat_map(|entries| &entries.actions).map(|(_, action)| action.effect).collect()
    }

    /// Makes `later` wait for each of `earlier`, but for those that themselves wait for it.
    pub fn put_after(&mut self, later: &str, earlier: &[String]) {
        let Some(&later) = self.numbers.get(later) else { return };
        let dependents = schedule::dependents(&self.needs);
        let (mut behind, mut unvisited) = (BTreeSet::from([later]), vec![later]);
        while let Some(part) = unvisited.pop() {
            unvisited.extend(dependents[part].iter().filter(|next| behind.insert(**next)));
        }
        let earlier = earlier.iter().filter_map(|name| self.numbers.get(name));
        self.needs[later].extend(earlier.filter(|part| !behind.contains(part)));
    }

    /// Runs the parts, or in check mode records their plans. A failure stops only what needs that part.
    pub async fn carry_out(self, run: &Run<'_>) -> Result<Results> {
        let (results, has_run) = (Results::default(), RefCell::new(BTreeSet::new()));
        let reasons = RefCell::new(Vec::new());
        let first_outcome = run.journals().expect_parts(&self.parts);
        let take_turn = async |number: usize| {
            let (part, outcome) = (&self.parts[number], first_outcome + number);
            // An empty plan still holds if nothing that the part needs has been touched.
            let is_needless = self.is_settled(number)
                && !part.always_runs
                && self.needs[number].is_disjoint(&has_run.borrow());
            let ended = if run.is_check() || is_needless {
                Ok(self.adopt_plan(run, number))
            } else {
                has_run.borrow_mut().insert(number);
                run.journals().note_part(outcome, PartStatus::Running, None);
                let (name, pace) = (Some(part.name.as_str().into()), self.scope.pace.clone());
                let run = run.part(&part.resource, &part.resource);
                Scope { part: name, pace, ..Scope::default() }.around(part.work.start(&run, &results)).await
            };
            match ended {
                Ok(report) => {
                    run.journals().note_part(outcome, PartStatus::Done, None);
                    results.0.borrow_mut().insert(part.name.clone(), report);
                    true
                }
                Err(error) => {
                    run.journals().note_part(outcome, PartStatus::Failed, Some(&error));
                    reasons.borrow_mut().extend(part.blame(error));
                    false
                }
            }
        };
        let start = |number: usize| take_turn(number).boxed_local();
        let never_started = schedule::run(&self.needs, MOST_RUN_AT_ONCE, &start).await;
        match reasons.take() {
            reasons if !reasons.is_empty() => Err(Error::among(reasons)),
            _ if !never_started.is_empty() => {
                Err(Error::internal("this is a bug in Converge: its parts wait for each other"))
            }
            _ => Ok(results),
        }
    }

    fn adopt_plan(&self, run: &Run<'_>, number: usize) -> Report {
        run.journals().adopt(self.plans[number].take());
        self.planned.0.borrow_mut().remove(&self.parts[number].name).unwrap_or_default()
    }
}

impl Part<'_> {
    /// The reasons in `error`, each with this part's name and path.
    fn blame(&self, error: Error) -> Vec<Error> {
        let is_of_inner_parts = !error.reasons.is_empty();
        let mut reasons = error.into_reasons();
        for reason in &mut reasons {
            if !is_of_inner_parts {
                reason.cause = format!("{}: {}", self.name, reason.cause);
            }
            reason.path = match (&self.path, reason.path.take()) {
                (Some(outer), Some(inner)) => Some(format!("{outer}.{inner}")),
                (outer, inner) => inner.or_else(|| outer.clone()),
            };
        }
        reasons
    }
}
