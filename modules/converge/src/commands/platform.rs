//! `plan`, `apply` and `destroy`.

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::rc::Rc;

use converge_common::command::{self, Ending, Mode};
use converge_common::text::{printable, show};
use converge_common::{Error, Fields, Kind, Result, listen_to_parts};
use eks_platform::{EksPlatform, InsightRefresh};

use super::board::Board;
use super::flags::Options;
use super::source::Source;
use super::summary;
use super::terminal::{err, out, page_for_err, page_for_out};

pub(super) fn plan(options: &Options) -> Result<u8> {
    let source = Source::read(options)?;
    let plan = command::perform::<EksPlatform>(&source.arguments(options.destroy), Mode::Check);
    Ok(end_with_plan(options, &source, plan))
}

pub(super) fn apply(options: &Options) -> Result<u8> {
    carry_out(options, false)
}

pub(super) fn destroy(options: &Options) -> Result<u8> {
    carry_out(options, true)
}

fn carry_out(options: &Options, destroys: bool) -> Result<u8> {
    let source = Source::read(options)?;
    let arguments = source.arguments(destroys);
    let mut plan = command::perform::<EksPlatform>(&arguments, Mode::Check);
    if plan.error().is_some_and(InsightRefresh::may_mend) {
        err("An upgrade insight is in the way, and may be stale. Asking EKS to refresh the insights.\n");
        let refresh = command::perform::<InsightRefresh>(&arguments, Mode::LimitedTo(&plan));
        if refresh.error().is_some_and(|error| error.kind == Kind::Interrupted) {
            return Ok(end_with_plan(options, &source, refresh));
        }
        match refresh.error() {
            Some(error) => err(&format!("They were not refreshed: {}\n", printable(&error.to_string()))),
            None => plan = command::perform::<EksPlatform>(&arguments, Mode::Check),
        }
    }
    if plan.error().is_some() || is_no_op(&plan) {
        return Ok(end_with_plan(options, &source, plan));
    }
    if options.json {
        err(&summary::plan(page_for_err(), &plan, options.verbose, true));
    } else if out(&summary::plan(page_for_out(), &plan, options.verbose, true), 0) != 0 {
        return Err(Error::refused("the plan could not be printed, so nothing was changed"));
    }
    if !options.yes {
        ask(&arguments, &plan)?;
    }

    err("\n");
    let board = Rc::new(RefCell::new(Board::new()));
    let watcher = board.clone();
    listen_to_parts(Box::new(move |part, event| watcher.borrow_mut().show(part, event)));
    let done = command::perform::<EksPlatform>(&arguments, Mode::LimitedTo(&plan));
    let unfinished = board.borrow_mut().close();

    let status = options.status(done.exit_status(), is_no_op(&done));
    let failure = summary::failure(page_for_err(), &source.problems(&done), &plan, &done, &unfinished);
    let status = match options.json {
        true => out(&command::json_text(&source.json(done)), status),
        false => out(&summary::outcome(page_for_out(), &plan, &done), status),
    };
    err(&failure);
    Ok(status)
}

fn is_no_op(ending: &Ending) -> bool {
    !ending.has_changed() && ending.has_converged()
}

fn end_with_plan(options: &Options, source: &Source, plan: Ending) -> u8 {
    let status = options.status(plan.exit_status(), is_no_op(&plan));
    if options.json {
        return out(&command::json_text(&source.json(plan)), status);
    }
    if plan.error().is_none() {
        return out(&summary::plan(page_for_out(), &plan, options.verbose, false), status);
    }
    let mut page = page_for_err();
    page.warnings(plan.warnings());
    source.problems(&plan).iter().for_each(|problem| page.message(problem, true));
    err(&page.finish());
    status
}

/// Returns if the person agrees. A destroy takes the cluster's name, which habit does not type.
fn ask(arguments: &Fields, plan: &Ending) -> Result<()> {
    if !io::stdin().is_terminal() {
        return Err(Error::invalid("nothing was changed, since there is no terminal to ask on; give --yes"));
    }
    let name = show(arguments.get("name")).trim().to_owned();
    let place = format!("{name} in {}", plan.region.as_deref().unwrap_or("this region"));
    let destroys =
        arguments.get("state").is_some_and(|state| show(state).trim().eq_ignore_ascii_case("absent"));
    let (question, word) = match destroys {
        true => (format!("Destroy {place}? This cannot be undone. Type its name to go on: "), name.as_str()),
        false => (format!("Apply this to {place}? Type yes to go on: "), "yes"),
    };
    // What was typed before the plan appeared is no answer to it.
    let _ = rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush);
    err(&format!("\n{}", printable(&question)));
    match command::read_line() {
        Ok(answer) if answer.trim() == word => Ok(()),
        Ok(answer) if answer.ends_with('\n') => {
            Err(Error::refused(format!("the answer was not \"{word}\", so nothing was changed")))
        }
        _ => {
            err("\n");
            Err(Error::refused("there was no answer, so nothing was changed"))
        }
    }
}
