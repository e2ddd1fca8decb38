//! Sharing work between threads. Threads live only as long as a call, so a fork finds none.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};

use crate::cancel;

const MAX_THREADS: usize = 256;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn thread_count(wanted: Option<NonZeroUsize>) -> usize {
    wanted.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get).min(MAX_THREADS)
}

/// Runs `work` on this thread and on up to `threads - 1` others. If the system refuses a thread, fewer do the job.
pub(crate) fn on_threads(threads: usize, work: impl Fn() + Sync) {
    if threads < 2 {
        return work();
    }
    let team = cancel::Team::around_this_thread();
    // Nothing is ever sent. The channel closes when the last of the other threads ends.
    let (alive, all_gone) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        for _ in 1..threads {
            let alive = alive.clone();
            let help = || {
                team.join(&work);
                drop(alive);
            };
            if std::thread::Builder::new().spawn_scoped(scope, help).is_err() {
                break;
            }
        }
        drop(alive);
        work();
        while all_gone.recv_timeout(cancel::INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
            cancel::check();
        }
    });
    // If this thread is itself a member of a team that was stopped, the others have left the work unfinished.
    team.leave_if_stopped();
}

/// Applies `work` to each item, on up to `threads` threads, and keeps the order.
pub(crate) fn map<T: Send, U: Send>(items: Vec<T>, threads: usize, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    let (threads, done) = (threads.min(items.len()), Mutex::new(BTreeMap::new()));
    let items = Mutex::new(items.into_iter().enumerate());
    let next = || lock(&items).next();
    on_threads(threads, || {
        while let Some((index, item)) = next() {
            cancel::tick(1024);
            let result = work(item);
            lock(&done).insert(index, result);
        }
    });
    done.into_inner().unwrap_or_else(PoisonError::into_inner).into_values().collect()
}

/// Runs work that cannot be stopped on a thread of its own, so that the wait for it can be.
pub(crate) fn stoppable<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || _ = sender.send(work()))?;
    loop {
        match receiver.recv_timeout(cancel::INTERVAL) {
            Err(mpsc::RecvTimeoutError::Timeout) => cancel::check(),
            result => return result.map_err(io::Error::other),
        }
    }
}
