//! Turns a panic into a result without unwinding, for which the binary that ships has no code.

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};
use std::{panic, process, thread};

use tokio::sync::oneshot;

use crate::Error;

/// Prints the result of a run that failed so, and returns the exit status.
pub(super) type LastWords = Box<dyn FnOnce(Error) -> u8>;

thread_local! {
    static LAST_WORDS: Cell<Option<LastWords>> = const { Cell::new(None) };
}

/// From now on, a panic on this thread ends the process with `last_words`. Only this thread can read
/// the journals, so a panic on another is sent to the receiver, which this thread must watch.
pub(super) fn report(last_words: LastWords) -> oneshot::Receiver<Error> {
    LAST_WORDS.set(Some(last_words));
    let (sender, receiver) = oneshot::channel();
    let sender = Mutex::new(Some(sender));
    panic::set_hook(Box::new(move |info| {
        let bug =
            Error::internal(format!("this is a bug in Converge: {}", info.to_string().replace('\n', " ")));
        if let Some(last_words) = LAST_WORDS.take() {
            process::exit(last_words(bug).into());
        }
        if let Some(sender) = sender.lock().unwrap_or_else(PoisonError::into_inner).take() {
            let _ = sender.send(bug);
        }
        // To return would abort the process before the result is printed.
        loop {
            thread::park();
        }
    }));
    receiver
}
