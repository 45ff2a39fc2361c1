//! Waiting for something that will happen, without guessing how long it takes.

use std::time::{Duration, Instant};

use rustix::process::{getpriority_process, setpriority_process};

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

/// Puts this test's commands ahead of other tests' while it lives. TAB gives up within a second, however busy the
/// machine is.
pub struct Urgent(i32);

impl Urgent {
    pub fn start() -> Urgent {
        // On Linux a priority is the thread's own, and its children inherit it. Not every root may raise it.
        let before = getpriority_process(None).unwrap();
        let _ = setpriority_process(None, -15);
        Urgent(before)
    }
}

impl Drop for Urgent {
    fn drop(&mut self) {
        let _ = setpriority_process(None, self.0);
    }
}
