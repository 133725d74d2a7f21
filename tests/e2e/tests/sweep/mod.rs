//! The sweeps: every scenario, with each of its requests in turn broken by a fault or preceded by a rival.
//!
//! By default each sweep runs the same small sample. `CONVERGE_SWEEP=TEXT` runs every case whose
//! name contains the text, so an empty one runs them all. `docs/internals/testing.md` says what is asserted.

mod baseline;
mod clock;
mod documents;
mod faults;
mod guards;
mod health;
mod pace;
mod pairs;
mod permissions;
mod platform;
mod rival;
mod rivals;
mod runner;
mod scenarios;
mod state;
mod truth;

#[test]
fn clock_sweep() {
    clock::sweep();
}

#[test]
fn fault_sweep() {
    runner::sweep(
        "fault",
        1,
        runner::of_scenarios(faults::cases).into_iter().chain(documents::faults()).collect(),
    );
}

#[test]
fn rival_sweep() {
    runner::sweep(
        "rival",
        2,
        runner::of_scenarios(rivals::cases).into_iter().chain(documents::rivals()).collect(),
    );
}

#[test]
fn pair_sweep() {
    pairs::sweep(1);
}
