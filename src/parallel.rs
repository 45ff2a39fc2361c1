//! Helpers for threads.

use std::{
    convert::Infallible,
    sync::{Mutex, MutexGuard, PoisonError, mpsc},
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

/// How many rows make a good item for a `pipeline`.
pub const CHUNK: usize = 250;

/// Runs `work` on the items in a few threads, and meanwhile passes the results to `consume` in their
/// order. It stops at the first error. A few items need no thread.
pub fn pipeline<I, T: Send, E>(
    items: impl ExactSizeIterator<Item = I> + Clone + Send,
    work: impl Fn(I) -> T + Sync,
    consume: impl FnMut(T) -> Result<(), E>,
) -> Result<(), E> {
    const MAX_THREADS: usize = 4;
    if items.len() <= MAX_THREADS {
        return items.map(work).try_for_each(consume);
    }
    let threads = thread::available_parallelism().map_or(1, |cores| MAX_THREADS.min(cores.get()));
    thread::scope(|scope| {
        // The threads take the items in turn, so their results are read in turn too. Keep the
        // receivers inside the scope: after an error, dropping them is what ends the threads.
        let mut receivers = Vec::new();
        for first in 0..threads {
            let (sender, receiver) = mpsc::sync_channel(2);
            let results = items.clone().skip(first).step_by(threads).map(&work);
            scope.spawn(move || {
                for result in results {
                    if sender.send(result).is_err() {
                        break;
                    }
                }
            });
            receivers.push(receiver);
        }
        // A closed channel means that the items have ended, or that a thread has panicked. The
        // scope passes that panic on.
        receivers
            .iter()
            .cycle()
            .map_while(|receiver| receiver.recv().ok())
            .try_for_each(consume)
    })
}

/// Runs `work` on consecutive chunks of a list in a `pipeline`, and returns the results.
pub fn map_chunks<'a, I: Sync, T: Send>(
    items: &'a [I],
    work: impl Fn(&'a [I]) -> T + Sync,
) -> Vec<T> {
    let mut results = Vec::new();
    let Ok(()) = pipeline(items.chunks(CHUNK), work, |result| {
        results.push(result);
        Ok::<(), Infallible>(())
    });
    results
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_keep_their_order_whatever_their_number() {
        for length in [0, 1, 4 * CHUNK, 4 * CHUNK + 1, 8 * CHUNK, 23 * CHUNK - 1] {
            let items: Vec<usize> = (0..length).collect();
            assert_eq!(map_chunks(&items, <[usize]>::to_vec).concat(), items);
        }
    }

    #[test]
    fn an_error_ends_a_pipeline_that_has_much_left_to_do() {
        let fail_at_five = |item| if item == 5 { Err(item) } else { Ok(()) };
        assert_eq!(pipeline(0..usize::MAX, |item| item, fail_at_five), Err(5));
    }
}
