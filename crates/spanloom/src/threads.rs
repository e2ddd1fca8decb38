//! Sharing work between threads.
//!
//! These are scoped threads of our own, and not a pool such as rayon's, for two reasons. Python programs fork, as
//! PyTorch's data loaders do, and the child would inherit a pool without its threads and wait for them forever. Threads
//! that live only as long as a call leave a fork nothing to repair. And the calling thread must go on looking for Ctrl-C
//! while it waits for the others, which a pool's join does not allow.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;
use std::sync::mpsc::{RecvTimeoutError, TryRecvError};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use crate::cancel;

/// No call uses more threads than this, whatever it asks for.
const MAX_THREADS: usize = 256;
/// The calling thread waits this long for the others before it sleeps. They are mostly about to finish, and waking up
/// would take longer than they do.
const BRIEF_WAIT: Duration = Duration::from_micros(200);

/// Locks a mutex even if it is poisoned. The panic or stop that poisoned it reaches the caller when the threads end.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The number of threads to use. `None` asks for one for each core.
pub(crate) fn thread_count(wanted: Option<NonZeroUsize>) -> usize {
    let count = wanted.or_else(|| std::thread::available_parallelism().ok());
    count.map_or(1, NonZeroUsize::get).min(MAX_THREADS)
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
        let finished = Instant::now();
        while all_gone.try_recv() == Err(TryRecvError::Empty) && finished.elapsed() < BRIEF_WAIT {
            std::thread::yield_now();
        }
        while all_gone.recv_timeout(cancel::INTERVAL) == Err(RecvTimeoutError::Timeout) {
            cancel::check();
        }
    });
    // If this thread is itself a member of a team that was stopped, the others have left the work unfinished.
    team.leave_if_stopped();
}

/// Applies `work` to each item, on up to `threads` threads, and keeps the order.
pub(crate) fn map<T: Send, U: Send>(items: Vec<T>, threads: usize, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    let threads = threads.min(items.len());
    let done = Mutex::new(BTreeMap::new());
    let items = Mutex::new(items.into_iter().enumerate());
    // Taking the lock in a closure releases it before the item is worked on.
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
///
/// After a stop, that thread is left to finish, and its result is dropped. This costs a little time or traffic and
/// nothing else, provided that `work` ends by itself and writes no file and nothing that the caller can see. Its uses
/// are one request, which has timeouts and a limit on its size, and the decomposition of one small matrix. Each stop
/// leaves at most one such thread, and it does not keep the process from exiting.
pub(crate) fn stoppable<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let result = work();
        // This fails only after a stop, when nobody wants the result.
        let _ = sender.send(result);
    })?;
    loop {
        match receiver.recv_timeout(cancel::INTERVAL) {
            Err(RecvTimeoutError::Timeout) => cancel::check(),
            result => return result.map_err(io::Error::other),
        }
    }
}
