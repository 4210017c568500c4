//! Progress on stderr, drawn only on a terminal.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const REDRAW: Duration = Duration::from_millis(120);

pub struct Progress(ProgressBar);

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a fixed template")
}

impl Progress {
    fn new(what: &'static str, template: &str) -> Self {
        Self(
            ProgressBar::new(0)
                .with_style(style(template))
                .with_message(what)
                .with_finish(ProgressFinish::AndClear),
        )
    }

    pub fn of_bytes(what: &'static str) -> Self {
        Self::new(what, "{spinner} {msg} {bar:30} {bytes} at {bytes_per_sec}")
    }

    pub fn of_count(what: &'static str) -> Self {
        Self::new(what, "{spinner} {human_pos} {msg}")
    }

    pub fn of_status() -> Self {
        let progress = Self::new("", "{spinner} {elapsed} {msg}");
        if !progress.0.is_hidden() {
            progress.0.enable_steady_tick(REDRAW);
        }
        progress
    }

    /// The words are made only if someone can see them.
    pub fn say(&self, status: impl FnOnce() -> String) {
        if !self.0.is_hidden() {
            self.0.set_message(status());
        }
    }

    pub fn of_trials(most: u64, is_quiet: bool) -> Self {
        let progress = if is_quiet {
            Self(ProgressBar::hidden())
        } else {
            Self::new("", "{spinner} {bar:30} {pos} of {len} {msg} {elapsed}")
        };
        progress.0.set_length(most);
        if !progress.0.is_hidden() {
            progress.0.enable_steady_tick(REDRAW);
        }
        progress
    }

    pub fn count_trial(&self, failures: u64) {
        self.0.set_message(format!("({failures} failed)"));
        self.tick();
    }

    pub fn tick(&self) {
        self.0.inc(1);
    }

    /// Opens a file, or standard input for `None`, and shows how much of it has been read.
    pub fn open(&self, path: Option<&Path>) -> io::Result<impl Read + use<>> {
        let input: Box<dyn Read> = match path {
            Some(path) => {
                let file = File::open(path)?;
                self.0.inc_length(file.metadata()?.len());
                Box::new(file)
            }
            None => Box::new(io::stdin()),
        };
        Ok(self.0.wrap_read(input))
    }

    /// Spins while `work` runs, and then clears the line.
    pub fn wait_for<T>(self, what: &'static str, work: impl FnOnce() -> T) -> T {
        if !self.0.is_hidden() {
            self.0.set_style(style("{spinner} {msg} {elapsed}"));
            self.0.set_message(what);
            self.0.enable_steady_tick(REDRAW);
        }
        let outcome = work();
        self.0.finish_and_clear();
        outcome
    }
}
