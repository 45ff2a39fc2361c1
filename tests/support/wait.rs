//! Waiting for something that will happen, without guessing how long it takes.

use std::time::{Duration, Instant};

/// Long enough for a loaded machine; only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// Tries until `attempt` succeeds. If it never does, panics with its last error.
#[track_caller]
pub fn poll<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(last) if start.elapsed() > PATIENCE => panic!("gave up waiting: {last}"),
            Err(_) => std::thread::sleep(
                (start.elapsed() / 5).clamp(Duration::from_millis(2), Duration::from_millis(250)),
            ),
        }
    }
}

/// Waits until `holds` is true; `what` names it in the failure.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    poll(|| {
        if holds() {
            Ok(())
        } else {
            Err(what.to_owned())
        }
    })
}
