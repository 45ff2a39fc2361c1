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
