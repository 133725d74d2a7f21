//! The progress of an apply or a destroy. On a terminal each part at work has a line that is redrawn,
//! below those that have ended. Elsewhere every step is a plain line.

use std::time::{Duration, Instant};

use converge_common::PartEvent;
use converge_common::text::printable;

use super::terminal::{err, screen};

/// A log that stays silent for longer looks like a job that hangs.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);

pub(super) struct Board {
    started: Instant,
    active: Vec<Activity>,
    /// How many lines the last redraw left on the screen.
    drawn: usize,
}

/// A part that is at work.
pub(super) struct Activity {
    pub part: String,
    /// Its last write, or what it is waiting for.
    pub doing: String,
    started: Instant,
    reported: Instant,
}

impl Board {
    pub fn new() -> Self {
        Self { started: Instant::now(), active: Vec::new(), drawn: 0 }
    }

    pub fn show(&mut self, part: &str, event: PartEvent<'_>) {
        let screen = screen();
        let stays = match event {
            // A part that turns out to have nothing to do never gets a line.
            PartEvent::Started => return,
            PartEvent::Wrote(write) => self.update(part, write.to_owned()).filter(|_| screen.is_none()),
            PartEvent::Waiting { what, status } => {
                self.update(part, format!("waiting for {what}: {status}")).filter(|_| screen.is_none())
            }
            PartEvent::Done => self.end(part).map(|took| format!("done after {}", clock(took))),
            PartEvent::Failed(_) => {
                Some(format!("FAILED after {}", clock(self.end(part).unwrap_or_default())))
            }
        };
        let line =
            stays.map(|text| printable(&format!("[{}] {part}: {text}", clock(self.started.elapsed()))));
        self.draw(line, screen);
    }

    /// Notes what a part is doing, and gives it back if it is worth a line in a log.
    fn update(&mut self, part: &str, doing: String) -> Option<String> {
        let now = Instant::now();
        match self.active.iter_mut().find(|it| it.part == part) {
            Some(it) if it.doing == doing && now - it.reported < LONGEST_SILENCE => return None,
            Some(it) => (it.doing, it.reported) = (doing.clone(), now),
            None => self.active.push(Activity {
                part: part.to_owned(),
                doing: doing.clone(),
                started: now,
                reported: now,
            }),
        }
        Some(doing)
    }

    /// Takes a part off the board, and says how long it was there.
    fn end(&mut self, part: &str) -> Option<Duration> {
        let at = self.active.iter().position(|it| it.part == part)?;
        Some(self.active.remove(at).started.elapsed())
    }

    /// Takes the redrawn lines away, and returns the parts that have not ended.
    pub fn close(&mut self) -> Vec<Activity> {
        let unfinished = std::mem::take(&mut self.active);
        self.draw(None, screen());
        unfinished
    }

    /// Prints a line that `stays`, and on a screen redraws the parts at work below it.
    fn draw(&mut self, stays: Option<String>, screen: Option<(usize, usize)>) {
        let mut text = if self.drawn > 0 { format!("\r\x1b[{}A\x1b[J", self.drawn) } else { String::new() };
        text.extend(stays.map(|line| line + "\n"));
        self.drawn = 0;
        if let Some((columns, rows)) = screen {
            // A line that wraps, or scrolls off the top, cannot be redrawn.
            let room = rows.saturating_sub(3).max(1);
            let line = |it: &Activity| format!("  {} {}: {}", clock(it.started.elapsed()), it.part, it.doing);
            let more = (self.active.len() > room).then(|| format!("  and {} more", self.active.len() - room));
            for line in self.active.iter().take(room).map(line).chain(more) {
                text.extend(printable(&line).chars().take(columns - 1).chain(['\n']));
                self.drawn += 1;
            }
        }
        err(&text);
    }
}

fn clock(time: Duration) -> String {
    format!("{}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}
