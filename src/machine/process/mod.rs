//! The only module that starts processes. This file reads a command's stdout and stderr until it
//! exits or times out.

mod call;
mod children;

use std::{
    io::{self, Write},
    os::fd::{AsFd, OwnedFd},
    process::ExitStatus,
    sync::mpsc::SyncSender,
    thread,
    time::{Duration, Instant},
};

use bstr::ByteVec;
use rustix::{
    buffer::spare_capacity,
    event::{PollFd, PollFlags, Timespec, poll},
    io::read,
};

use self::children::Running;
pub use self::{
    call::{Call, Reply, batches},
    children::{Link, end_all, lend_terminal, on_interrupt, replace},
};

/// How long to wait for more output after the command has exited. A site's wrapper script may leave
/// a child process that keeps the pipe open.
const PIPE_GRACE: Duration = Duration::from_millis(250);
const TICK: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};
/// After this much output, we sleep between reads so that the pipe can fill. A command runs slower
/// if it must wake us for each block.
const LONG_OUTPUT: usize = 16 << 10;
const PIPE_BYTES: usize = 1 << 20;
/// Only a longer output goes to a call's `stream`, because a reply that was streamed is not cached.
const STREAMED_OUTPUT: usize = 48 << 10;
/// The stream gets the output in parts of at least this size.
const PART_BYTES: usize = 16 << 10;
/// At least this much of the end of the output stays in the reply.
const REPLY_BYTES: usize = 4 << 10;
const POLL_INTERVAL: Duration = Duration::from_micros(150);
const MAX_OUTPUT_BYTES: usize = 2 << 30;

/// Runs the call to its end or its deadline. `waiting` is told how long it has taken so far.
///
/// More than 2 GiB of output is an error of the kind `FileTooLarge`.
pub fn run(call: &Call, timeout: Duration, waiting: impl Fn(Duration)) -> io::Result<Reply> {
    let start = Instant::now();
    let timeout = call.timeout.map_or(timeout, |own| own.min(timeout));
    let mut child = Running::start(call)?;
    if let (Some(mut stdin), Some(input)) = (child.0.stdin.take(), call.input.clone()) {
        thread::spawn(move || stdin.write_all(&input));
    }
    let mut pipes = [
        child.0.stdout.take().map(OwnedFd::from),
        child.0.stderr.take().map(OwnedFd::from),
    ];
    let mut output = [Vec::new(), Vec::new()];
    let is_enlarged = pipes[0].as_ref().is_some_and(enlarge);
    let mut was_streamed = false;
    // The length of the output that has gone to the stream, and is kept.
    let mut kept = 0;
    let mut cleaned = String::new();
    let mut last_output = start;
    // The pipes are read again after the exit is seen, because the last output can come with it.
    let mut exit: Option<ExitStatus> = None;
    let (code, timed_out) = loop {
        let open = pipes.iter().any(Option::is_some);
        if open && read_some(&mut pipes, &mut output)? {
            if let Some(stream) = &call.stream
                && (was_streamed || output[0].len() >= STREAMED_OUTPUT)
            {
                let sent = pass_on(&output[0][kept..], stream);
                if call.keeps_streamed {
                    kept += sent;
                } else if sent > 0 {
                    output[0].drain(..sent);
                    was_streamed = true;
                }
            }
            if let Some(clean) = call.clean
                && output[0].len() > PIPE_BYTES
                && let Some(end) = memchr::memmem::rfind(&output[0], b"\n\n")
            {
                cleaned += &clean(&output[0][..end + 2]);
                output[0].drain(..end + 2);
            }
            last_output = Instant::now();
            if is_enlarged && pipes[0].is_some() && (was_streamed || output[0].len() > LONG_OUTPUT)
            {
                thread::sleep(POLL_INTERVAL);
            }
        } else if let Some(status) = exit {
            if !open || last_output.elapsed() > PIPE_GRACE {
                break (status.code(), false);
            }
        } else if let Some(status) = child.0.try_wait()? {
            if !open {
                break (status.code(), false);
            }
            exit = Some(status);
            last_output = Instant::now();
        } else if !open {
            thread::sleep((last_output.elapsed() / 4).min(PIPE_GRACE));
        }
        if call
            .stop_when
            .is_some_and(|stop_when| output.iter().any(|bytes| stop_when(bytes)))
        {
            break (Some(0), false);
        }
        if output
            .iter()
            .any(|bytes| cleaned.len() + bytes.len() > MAX_OUTPUT_BYTES)
        {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if start.elapsed() > timeout {
            break (None, true);
        }
        waiting(start.elapsed());
    };
    let [stdout, stderr] = output;
    let stdout = match call.clean {
        Some(clean) => cleaned + &clean(&stdout),
        None => stdout.into_string_lossy(),
    };
    Ok(Reply {
        code,
        timed_out,
        was_streamed,
        stdout,
        stderr: stderr.into_string_lossy(),
    })
}

/// Gives a pipe a large buffer, so that its writer seldom waits. Returns whether that worked.
#[cfg(target_os = "linux")]
pub fn enlarge(pipe: impl AsFd) -> bool {
    rustix::pipe::fcntl_setpipe_size(pipe, PIPE_BYTES).is_ok()
}

#[cfg(not(target_os = "linux"))]
pub fn enlarge(_: impl AsFd) -> bool {
    false
}

/// Sends the first lines of a long output, and returns their length. The end of the output is not
/// sent, so that the reply does not look empty.
fn pass_on(output: &[u8], stream: &SyncSender<String>) -> usize {
    if output.len() < PART_BYTES + REPLY_BYTES {
        return 0;
    }
    let Some(end) = memchr::memrchr(b'\n', &output[..output.len() - REPLY_BYTES]) else {
        return 0;
    };
    let _ = stream.send(output[..=end].to_vec().into_string_lossy());
    end + 1
}

/// Waits up to one `TICK` for output. Returns whether a pipe had data or was closed.
fn read_some(pipes: &mut [Option<OwnedFd>; 2], output: &mut [Vec<u8>; 2]) -> io::Result<bool> {
    let mut polled: Vec<PollFd> = pipes
        .iter()
        .flatten()
        .map(|pipe| PollFd::new(pipe, PollFlags::IN))
        .collect();
    if matches!(
        poll(&mut polled, Some(&TICK)),
        Ok(0) | Err(rustix::io::Errno::INTR)
    ) {
        return Ok(false);
    }
    let ready: Vec<bool> = polled
        .iter()
        .map(|pipe| !pipe.revents().is_empty())
        .collect();
    let open = pipes
        .iter_mut()
        .zip(output)
        .filter(|(pipe, _)| pipe.is_some());
    for ((pipe, bytes), _) in open.zip(ready).filter(|(_, ready)| *ready) {
        bytes.reserve(PIPE_BYTES);
        if let Some(fd) = pipe
            && read(&*fd, spare_capacity(bytes))? == 0
        {
            *pipe = None;
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A slow command may write and exit just after we have found its pipe empty. Here a child
    /// writes at that moment: as soon as we have seen the exit.
    #[test]
    fn output_that_arrives_with_the_exit_is_read() {
        let directory = tempfile::tempdir().unwrap();
        let script = "sleep 0.4; echo $$ >pid; (while kill -0 $$; do sleep 0.01; done; echo late; : >written) &";
        let call = Call {
            program: "sh",
            directory: Some(directory.path().into()),
            ..Call::default()
        };
        let has_exited = || {
            let pid = std::fs::read_to_string(directory.path().join("pid")).ok();
            pid.and_then(|pid| rustix::process::Pid::from_raw(pid.trim().parse().ok()?))
                .is_some_and(|pid| rustix::process::test_kill_process(pid).is_err())
        };
        let await_child = |_| {
            while has_exited() && !directory.path().join("written").exists() {
                thread::sleep(Duration::from_millis(5));
            }
        };
        let reply = run(&call.args(["-c", script]), Duration::MAX, await_child).unwrap();
        assert_eq!((reply.code, &*reply.stdout), (Some(0), "late\n"));
    }
}
