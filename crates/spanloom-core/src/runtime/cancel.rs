//! Stopping long work from outside, as Ctrl-C does in Python.
//!
//! Long loops report their work with [`tick`]. Under [`watch`], that now and then asks whether to stop, and if so unwinds
//! to it. So no signature has to carry the possibility. Without a watcher, nothing ever stops.
//!
//! A stop is final. If code in between catches the unwinding, as a guard around a library that may panic does, the next
//! look stops again, and whatever the work returns is thrown away.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The work between two looks at the clock, in steps of a few nanoseconds.
const STEPS_BETWEEN_LOOKS: usize = 1 << 16;
/// The least time between two questions, each of which may wait for a lock.
pub const INTERVAL: Duration = Duration::from_millis(100);

/// What one thread knows about stopping the work that it is doing.
#[derive(Default)]
struct Watcher {
    /// The question to ask. Only the thread that began the work has it, and the others learn the answer from `team`.
    should_stop: Option<fn() -> bool>,
    /// When the wait for the next question began, which is at the first look after the last one.
    waiting_since: Option<Instant>,
    was_stopped: bool,
    /// Whether the team was stopped, once there are other threads.
    team: Option<Arc<AtomicBool>>,
}

impl Watcher {
    fn is_stopped(&self) -> bool {
        self.was_stopped || self.team.as_ref().is_some_and(|stopped| stopped.load(Relaxed))
    }

    fn stop(&mut self) {
        self.was_stopped = true;
        if let Some(stopped) = &self.team {
            stopped.store(true, Relaxed);
        }
    }

    /// Whether it is time to ask again. With no question to ask, the clock is not read.
    fn is_due(&mut self) -> bool {
        if self.should_stop.is_none() {
            return false;
        }
        let waiting_since = self.waiting_since.get_or_insert_with(Instant::now);
        waiting_since.elapsed() >= INTERVAL
    }
}

/// What a stop unwinds with.
struct Stopped;

thread_local! {
    /// The steps that were reported since the last look. It is apart from the watcher to keep [`tick`] cheap.
    static STEPS_DONE: Cell<usize> = const { Cell::new(0) };
    static WATCHER: RefCell<Watcher> = RefCell::default();
}

/// Runs `work` with this watcher in place of the thread's own. Returns `None` if it was stopped.
fn run_under<T>(watcher: Watcher, work: impl FnOnce() -> T) -> Option<T> {
    let outer = WATCHER.replace(watcher);
    let result = catch_unwind(AssertUnwindSafe(work));
    let watcher = WATCHER.replace(outer);
    if watcher.is_stopped() {
        return None;
    }
    match result {
        Ok(value) => Some(value),
        Err(real_panic) => resume_unwind(real_panic),
    }
}

/// Runs `work`, or returns `None` soon after `should_stop` says so. What it was changing must not be used again.
///
/// In a build that aborts on a panic nothing can unwind, so the work runs to its end.
pub fn watch<T>(should_stop: fn() -> bool, work: impl FnOnce() -> T) -> Option<T> {
    let should_stop = cfg!(panic = "unwind").then_some(should_stop);
    run_under(Watcher { should_stop, ..Watcher::default() }, work)
}

/// Reports some steps of work. A byte of text is about one.
#[inline]
pub fn tick(steps: usize) {
    let done = STEPS_DONE.with(|done| {
        done.set(done.get().saturating_add(steps));
        done.get()
    });
    if done >= STEPS_BETWEEN_LOOKS {
        look();
    }
}

/// Asks whether to stop if it is time to, and otherwise only heeds a stop that is already known.
#[cold]
fn look() {
    STEPS_DONE.set(0);
    let is_due = WATCHER.with_borrow_mut(Watcher::is_due);
    if is_due {
        check();
    } else {
        leave_if_stopped();
    }
}

/// Asks at once whether to stop. It is for code that waits, and so has no steps to report.
pub fn check() {
    leave_if_stopped();
    // The question may run other code that is watched, so the watcher is not borrowed meanwhile.
    let should_stop = WATCHER.with_borrow(|watcher| watcher.should_stop.filter(|_| !watcher.was_stopped));
    if should_stop.is_some_and(|should_stop| should_stop()) {
        WATCHER.with_borrow_mut(Watcher::stop);
        leave_if_stopped();
    }
    WATCHER.with_borrow_mut(|watcher| watcher.waiting_since = None);
}

/// Unwinds to the watcher if the work was stopped.
fn leave_if_stopped() {
    // Unwinding again from a destructor that runs during the first unwinding would end the process.
    if WATCHER.with_borrow(Watcher::is_stopped) && !std::thread::panicking() {
        resume_unwind(Box::new(Stopped));
    }
}

/// Lets other threads stop together with the one that made it.
pub struct Team(Arc<AtomicBool>);

impl Team {
    /// The team of this thread's work. Nested teams share one flag, so a stop reaches them all.
    pub fn around_this_thread() -> Self {
        WATCHER.with_borrow_mut(|watcher| {
            let stopped = watcher.team.get_or_insert_with(|| Arc::new(AtomicBool::new(watcher.was_stopped)));
            Self(Arc::clone(stopped))
        })
    }

    /// Runs `work` on another thread, and leaves it unfinished if the team stops.
    pub fn join(&self, work: impl FnOnce()) {
        run_under(Watcher { team: Some(self.0.clone()), ..Watcher::default() }, work);
    }

    /// Stops the thread that made the team if the team was stopped. Call it before using what the others did.
    pub fn leave_if_stopped(self) {
        leave_if_stopped();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_that_is_caught_still_counts() {
        assert_eq!(watch(|| true, || catch_unwind(check).is_err()), None);
        assert_eq!(watch(|| false, || catch_unwind(check).is_err()), Some(false));
    }

    #[test]
    fn without_a_watcher_the_clock_is_not_read() {
        tick(STEPS_BETWEEN_LOOKS);
        assert!(WATCHER.with_borrow(|watcher| watcher.waiting_since.is_none()));
    }

    #[test]
    fn a_destructor_may_check_while_the_work_unwinds() {
        struct Checks;
        impl Drop for Checks {
            fn drop(&mut self) {
                check();
            }
        }
        let work = || {
            let _checks = Checks;
            check();
        };
        assert_eq!(watch(|| true, work), None);
    }

    #[test]
    fn a_team_that_is_made_after_a_caught_stop_does_not_go_on() {
        let went_on = AtomicBool::new(false);
        let member = || {
            check();
            went_on.store(true, Relaxed);
        };
        let work = || {
            assert!(catch_unwind(check).is_err());
            let team = Team::around_this_thread();
            std::thread::scope(|scope| scope.spawn(|| team.join(member)).join().is_ok())
        };
        assert_eq!(watch(|| true, work), None);
        assert!(!went_on.load(Relaxed));
    }

    #[test]
    fn a_team_within_a_stopped_team_does_not_go_on() {
        let went_on = AtomicBool::new(false);
        let inner = || {
            Team::around_this_thread().leave_if_stopped();
            went_on.store(true, Relaxed);
        };
        let outer = || {
            let team = Team::around_this_thread();
            assert!(catch_unwind(check).is_err());
            std::thread::scope(|scope| scope.spawn(|| team.join(inner)).join().is_ok())
        };
        assert_eq!(watch(|| true, outer), None);
        assert!(!went_on.load(Relaxed));
    }
}
