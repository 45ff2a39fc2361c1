//! Helpers for threads.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

/// Runs two functions in parallel. For more than two, use `thread::scope` and `join`.
pub fn both<A: Send, B>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let a = scope.spawn(a);
        let b = b();
        (join(a), b)
    })
}

/// Runs `work` on each item in parallel, and returns the results in their order.
pub fn map<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    let mut items = items.into_iter();
    let first = items.next();
    thread::scope(|scope| {
        // The first item uses this thread, so that a single item needs no extra thread.
        let others: Vec<_> = items.map(|item| scope.spawn(|| work(item))).collect();
        let first = first.map(&work);
        first
            .into_iter()
            .chain(others.into_iter().map(join))
            .collect()
    })
}

/// Runs `work` on consecutive chunks of a list, a few at a time, and yields the results in their
/// order. A short list is one chunk, and needs no thread.
pub fn map_chunks<'a, I: Sync, T: Send>(
    items: &'a [I],
    work: impl Fn(&'a [I]) -> T + Sync,
) -> impl Iterator<Item = T> {
    const CHUNK: usize = 1_000;
    const THREADS: usize = 4;
    items
        .chunks(CHUNK * THREADS)
        .flat_map(move |batch| map(batch.chunks(CHUNK), &work))
}

/// Waits for a thread's result, and passes its panic on.
pub fn join<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Locks a mutex even if another thread panicked with it, since that panic ends the program anyway.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
