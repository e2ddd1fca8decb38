//! Stopping long work from outside, as Ctrl-C does in Python.
//!
//! Long loops report their work with [`tick`]. Under [`watch`], that now and then asks whether to stop, and if so unwinds
//! to it. So no signature has to carry the possibility. Without a watcher, nothing ever stops.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

#[path = "texts.rs"]
mod texts;
pub use texts::Texts;

/// The work between two looks at the clock, in steps of a few nanoseconds.
const STEPS: usize = 1 << 16;
/// The least time between two questions, each of which may wait for a lock.
pub const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Watcher {
    /// Only on the thread that began the work.
    should_stop: Option<fn() -> bool>,
    asked: Option<Instant>,
    /// Once there are other threads.
    stopped: Option<Arc<AtomicBool>>,
}

struct Stopped;

thread_local! {
    static DONE: Cell<usize> = const { Cell::new(0) };
    static WATCHER: RefCell<Watcher> = RefCell::default();
}

fn under<T>(watcher: Watcher, work: impl FnOnce() -> T) -> Option<T> {
    let outer = WATCHER.replace(watcher);
    let result = catch_unwind(AssertUnwindSafe(work));
    WATCHER.set(outer);
    result
        .map_err(|cause| {
            if !cause.is::<Stopped>() {
                resume_unwind(cause)
            }
        })
        .ok()
}

/// Runs `work`, or returns `None` soon after `should_stop` says so. What it was changing must not be used again.
pub fn watch<T>(should_stop: fn() -> bool, work: impl FnOnce() -> T) -> Option<T> {
    under(Watcher { should_stop: Some(should_stop), ..Watcher::default() }, work)
}

/// Reports some steps of work. A byte of text is about one.
#[inline]
pub fn tick(steps: usize) {
    #[cold]
    fn look() {
        DONE.set(0);
        let is_due = |watcher: &mut Watcher| watcher.asked.get_or_insert_with(Instant::now).elapsed() >= INTERVAL;
        poll(WATCHER.with_borrow_mut(is_due));
    }
    if DONE.with(|done| (done.update(|done| done.saturating_add(steps)), done.get()).1) >= STEPS {
        look();
    }
}

/// Asks at once. It is for code that waits.
pub fn check() {
    poll(true);
}

fn poll(ask: bool) {
    let (should_stop, stopped) = WATCHER.with_borrow(|watcher| (watcher.should_stop, watcher.stopped.clone()));
    if stopped.as_ref().is_some_and(|stopped| stopped.load(Relaxed)) || (ask && should_stop.is_some_and(|ask| ask())) {
        stopped.inspect(|stopped| stopped.store(true, Relaxed));
        resume_unwind(Box::new(Stopped));
    }
    if ask {
        WATCHER.with_borrow_mut(|watcher| watcher.asked = None);
    }
}

/// Lets other threads stop together with the one that made it.
pub struct Team(Arc<AtomicBool>);

impl Team {
    /// A team around this thread.
    pub fn around_this_thread() -> Self {
        Self(WATCHER.with_borrow_mut(|watcher| watcher.stopped.get_or_insert_default().clone()))
    }

    /// Runs `work` on another thread, and leaves it unfinished if the team stops.
    pub fn join(&self, work: impl FnOnce()) {
        under(Watcher { stopped: Some(self.0.clone()), ..Watcher::default() }, work);
    }
}
