//! A map over a few long jobs, on a bounded number of threads.

use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::sync::{Mutex, mpsc};
use std::thread;

/// `work` of each item, in order. This thread works too, so one that cannot start costs only time.
pub fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    threads: NonZeroUsize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items: Vec<_> = items.into_iter().enumerate().collect();
    let helpers = threads.get().min(items.len());
    let (queue, (done, results)) = (Mutex::new(items.into_iter()), mpsc::channel());
    let drain = || {
        for (index, item) in std::iter::from_fn(|| queue.lock().ok()?.next()) {
            let _ = done.send((index, work(item)));
        }
    };
    thread::scope(|scope| {
        for _ in 1..helpers {
            let _ = thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
    let mut results: Vec<_> = results.try_iter().collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `main`, which hands over items as it goes, and gives its result with the `work` of each.
/// One other thread does that work meanwhile, and this one joins in only once `main` has returned.
pub fn beside<T: Send, R: Send, M>(
    work: impl Fn(T) -> R + Sync,
    main: impl FnOnce(&dyn Fn(T)) -> M,
) -> (M, Vec<R>) {
    let ((hand_over, items), (done, results)) = (mpsc::channel(), mpsc::channel());
    let items = Mutex::new(items);
    let drain = || {
        for item in std::iter::from_fn(|| items.lock().ok()?.recv().ok()) {
            let _ = done.send(work(item));
        }
    };
    let result = thread::scope(|scope| {
        let _ = thread::Builder::new().spawn_scoped(scope, drain);
        let result = main(&|item| drop(hand_over.send(item)));
        drop(hand_over);
        drain();
        result
    });
    (result, results.try_iter().collect())
}

/// Has this thread, and all that it starts, come second when others want a core. Linux keeps a
/// priority for each thread.
pub fn give_way() {
    let _ = rustix::process::nice(5);
}

/// How many of `threads` each of `jobs` gets.
pub fn share(threads: NonZeroUsize, jobs: usize) -> NonZeroUsize {
    NonZeroUsize::new(threads.get() / jobs.max(1)).unwrap_or(NonZeroUsize::MIN)
}

/// Does two things, at once if there are `threads` for that.
pub fn both<A: Send, B: Send>(
    threads: NonZeroUsize,
    first: impl Fn() -> A + Sync,
    second: impl FnOnce() -> B,
) -> (A, B) {
    thread::scope(|scope| {
        let spawn = || thread::Builder::new().spawn_scoped(scope, &first).ok();
        let helper = (threads.get() > 1).then(spawn).flatten();
        let second = second();
        let joined = helper.map(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)));
        (joined.unwrap_or_else(&first), second)
    })
}
