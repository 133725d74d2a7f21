//! Running cases side by side, so that the cores stay busy while most cases wait.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

/// Cases mostly wait for a module's next poll or for a timeout, so this many for each core always run.
const LEAST_PER_CORE: usize = 12;
/// More are started, up to this many, while a core is idle.
const MOST_PER_CORE: usize = 48;
/// On one core.
const PAUSE_BETWEEN_STARTS: Duration = Duration::from_millis(15);

/// Linux counts the threads that are running or want to, the asking one among them. Elsewhere this is false.
fn a_core_is_idle(cores: usize) -> bool {
    let load = fs::read_to_string("/proc/loadavg").unwrap_or_default();
    let runnable = load.split([' ', '/']).nth(3).and_then(|count| count.parse::<usize>().ok());
    runnable.is_some_and(|runnable| runnable <= cores)
}

/// Runs `case` on every item, and fails if any does, once all have ended.
#[track_caller]
pub fn side_by_side<T: Sync>(items: &[T], case: impl Fn(&T) + Sync) {
    let results = try_side_by_side(items, case).into_iter().enumerate();
    let failures: Vec<_> =
        results.filter_map(|(index, it)| Some(format!("case {index}: {}", it.err()?))).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Applies `work` to every item. A panic becomes its message's first line.
pub fn try_side_by_side<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> R + Sync,
) -> Vec<Result<R, String>> {
    let (running, results) = (AtomicUsize::new(0), Mutex::new(BTreeMap::new()));
    let run = |index: usize| {
        let result = catch_unwind(AssertUnwindSafe(|| work(&items[index]))).map_err(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
            text.lines().next().unwrap_or_default().to_owned()
        });
        results.lock().unwrap().insert(index, result);
        running.fetch_sub(1, SeqCst);
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let pause = PAUSE_BETWEEN_STARTS / cores as u32;
    let has_room = || match running.load(SeqCst) / cores {
        ..LEAST_PER_CORE => true,
        MOST_PER_CORE.. => false,
        _ => a_core_is_idle(cores),
    };
    thread::scope(|scope| {
        for index in 0..items.len() {
            // Each start shows in the load before the next is decided.
            thread::sleep(pause);
            while !has_room() {
                thread::sleep(pause);
            }
            running.fetch_add(1, SeqCst);
            scope.spawn(move || run(index));
            if index % 250 == 249 {
                println!("{} of {}", index + 1, items.len());
            }
        }
    });
    results.into_inner().unwrap().into_values().collect()
}
