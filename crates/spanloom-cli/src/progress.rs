//! A line on standard error that says how far the work is, if that is a terminal and the work takes a while.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish};

/// Work that ends sooner than this shows nothing.
const QUIET: Duration = Duration::from_millis(500);

/// The line is cleared when this is dropped.
pub(crate) struct Progress {
    started: Instant,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new() -> Self {
        Self { started: Instant::now(), bar: None }
    }

    /// Shows the line once the work has taken a while.
    pub fn show(&mut self, message: impl FnOnce() -> String) {
        if self.started.elapsed() > QUIET {
            self.start(message());
        }
    }

    /// Shows the line at once, before work that will not report again.
    pub fn start(&mut self, message: String) {
        let spinner = || {
            let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        };
        self.bar.get_or_insert_with(spinner).set_message(message);
    }
}
