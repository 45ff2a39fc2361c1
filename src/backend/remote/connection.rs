//! One running ssh, and the frames that come through it.

use std::{
    ffi::OsStr,
    io::{BufRead, BufReader, Read, Write},
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use bstr::ByteSlice;

use super::{
    protocol::{FRAME_MARK, Frame, REPLY_MARK},
    ssh::{self, Mode},
};
use crate::{
    error::{Error, Result},
    machine::{Runner, process::Link},
    model::units,
    parallel::lock,
    ui::text,
};

const TICK: Duration = Duration::from_millis(50);
/// How long a user may take to enter a password and a second factor.
const LONGEST_PROMPT: Duration = Duration::from_secs(300);
/// If a login that may prompt takes longer than this, its messages are shown. They may say what to do.
const SLOW_LOGIN: Duration = Duration::from_secs(2);
/// How long ssh gets to exit and to print its reason, after its stdout has closed.
const EXIT_GRACE: Duration = Duration::from_millis(500);
const MAX_LINE_BYTES: usize = 2 << 30;
const MAX_STDERR_BYTES: usize = 8 << 10;

pub enum Incoming {
    Frame(Frame),
    Reply(Vec<u8>),
    /// A part of a long line, or a frame of a later release.
    Other,
}

/// Why nothing more comes.
pub enum Break {
    /// ssh has ended, with this exit code and these messages.
    Closed(Option<i32>, String),
    Silent,
}

pub struct LoginFailure {
    pub error: Error,
    /// Whether it is of no use to try again until the user has logged in.
    pub needs_user: bool,
}

/// A failure that may pass by itself.
impl From<Error> for LoginFailure {
    fn from(error: Error) -> LoginFailure {
        LoginFailure {
            error,
            needs_user: false,
        }
    }
}

pub struct Connection {
    link: Link,
    /// A thread writes, so that a stuck ssh cannot block us. `None` once stdin is closed.
    outgoing: Option<Sender<Vec<u8>>>,
    incoming: Receiver<Incoming>,
    stderr: Arc<Mutex<Vec<u8>>>,
}

impl Connection {
    /// Logs in, and starts the script there.
    pub fn open(
        runner: &Runner,
        host: &str,
        script: &OsStr,
        may_prompt: bool,
    ) -> std::result::Result<Connection, LoginFailure> {
        let mut whole = std::ffi::OsString::from("frame '\"LoggedIn\"'\n");
        whole.push(script);
        let mode = if may_prompt {
            Mode::Prompting
        } else {
            Mode::Silent
        };
        let start = Instant::now();
        let link = Link::start(&ssh::call(host, &whole, mode, runner.timeout), may_prompt)
            .map_err(|error| {
                Error::unavailable(format!("cannot run ssh: {error}"))
                    .hint("check that ssh is on your PATH")
            })?;
        let mut connection = Connection::of(link);
        let outcome = if may_prompt {
            connection.await_prompted_login(runner)
        } else {
            runner
                .ui
                .with_spinner(host, |waiting| connection.next(runner.timeout, waiting))
        };
        if runner.ui.is_verbose {
            runner.ui.trace(
                "+",
                &format!("ssh {host} ({} ms)", start.elapsed().as_millis()),
            );
        }
        match outcome {
            Ok(_) => Ok(connection),
            Err(Break::Closed(Some(ssh::FAILED), stderr)) => Err(LoginFailure {
                error: ssh::failure(runner, host, &stderr),
                needs_user: ssh::is_refusal(&stderr),
            }),
            Err(Break::Closed(_, stderr)) => Err(LoginFailure::from(
                Error::unavailable(format!(
                    "the login shell on {host} ended early: {}",
                    ssh::last_line(&stderr)
                ))
                .hint("check that its start-up files also work without a terminal"),
            )),
            Err(Break::Silent) if may_prompt => {
                Err(LoginFailure::from(silence(host, LONGEST_PROMPT)))
            }
            Err(Break::Silent) => {
                connection.link.end_helpers();
                Err(LoginFailure::from(silence(host, runner.timeout)))
            }
        }
    }

    fn of(mut link: Link) -> Connection {
        let (outgoing, unsent) = mpsc::channel::<Vec<u8>>();
        let (sender, incoming) = mpsc::sync_channel(16);
        let stderr = Arc::new(Mutex::new(Vec::new()));
        if let (Some(mut input), Some(output), Some(errors)) = (
            link.0.stdin.take(),
            link.0.stdout.take(),
            link.0.stderr.take(),
        ) {
            thread::spawn(move || unsent.iter().try_for_each(|bytes| input.write_all(&bytes)));
            thread::spawn(move || read_lines(output, &sender));
            let kept = stderr.clone();
            thread::spawn(move || keep_end(errors, &kept));
        }
        Connection {
            link,
            outgoing: Some(outgoing),
            incoming,
            stderr,
        }
    }

    fn await_prompted_login(&mut self, runner: &Runner) -> std::result::Result<Incoming, Break> {
        let stderr = self.stderr.clone();
        let shown = std::cell::Cell::new(0);
        self.next(LONGEST_PROMPT, &|elapsed| {
            let all = lock(&stderr);
            if elapsed > SLOW_LOGIN && all.len() > shown.get() {
                for line in all[shown.replace(all.len())..].to_str_lossy().lines() {
                    runner
                        .ui
                        .show(format!("{}\n", text::escape(line)).as_bytes());
                }
            }
        })
    }

    pub fn send(&self, bytes: Vec<u8>) {
        if let Some(outgoing) = &self.outgoing {
            let _ = outgoing.send(bytes);
        }
    }

    pub fn close_stdin(&mut self) {
        self.outgoing = None;
    }

    /// Waits for the next line, and keeps calling `waiting` with the time that has passed.
    pub fn next(
        &mut self,
        timeout: Duration,
        waiting: &dyn Fn(Duration),
    ) -> std::result::Result<Incoming, Break> {
        let start = Instant::now();
        while start.elapsed() < timeout {
            match self.incoming.recv_timeout(TICK) {
                Ok(incoming) => return Ok(incoming),
                Err(RecvTimeoutError::Timeout) => waiting(start.elapsed()),
                Err(RecvTimeoutError::Disconnected) => return Err(self.closed()),
            }
        }
        Err(Break::Silent)
    }

    fn closed(&mut self) -> Break {
        let code = self.link.finish(EXIT_GRACE);
        // The thread that reads stderr drops its handle at the end. A ControlMaster can keep the pipe open.
        let start = Instant::now();
        while Arc::strong_count(&self.stderr) > 1 && start.elapsed() < TICK {
            thread::sleep(Duration::from_millis(1));
        }
        Break::Closed(code, lock(&self.stderr).to_str_lossy().into())
    }

    /// The frames of a script up to its `Done`.
    pub fn frames(&mut self, host: &str, timeout: Duration) -> Result<Vec<Frame>> {
        let mut frames = Vec::new();
        loop {
            match self.next(timeout, &drop) {
                Ok(Incoming::Frame(Frame::Done)) => return Ok(frames),
                Ok(Incoming::Frame(frame)) => frames.push(frame),
                Ok(_) => {}
                Err(Break::Silent) => return Err(silence(host, timeout)),
                Err(Break::Closed(_, stderr)) => {
                    return Err(Error::unavailable(format!(
                        "a command on {host} failed: {}",
                        ssh::last_line(&stderr)
                    )));
                }
            }
        }
    }
}

pub fn silence(host: &str, timeout: Duration) -> Error {
    let time = units::duration(timeout.as_secs());
    Error::unavailable(format!("{host} did not answer within {time}"))
        .hint("check the network, or allow more with --timeout")
}

/// Passes on the lines that have a mark, until the output ends or a line is too long.
fn read_lines(output: impl Read, sender: &SyncSender<Incoming>) -> Option<()> {
    let mut output = BufReader::with_capacity(1 << 16, output);
    let mut line = Vec::new();
    loop {
        let start = line.len();
        let count = (&mut output)
            .take(1 << 20)
            .read_until(b'\n', &mut line)
            .ok()?;
        if count == 0 || line.len() > MAX_LINE_BYTES {
            return None;
        }
        if !line.ends_with(b"\n") {
            if start > 0 || line.contains_str(REPLY_MARK) || line.contains_str(FRAME_MARK) {
                sender.send(Incoming::Other).ok()?;
            } else {
                line.clear();
            }
            continue;
        }
        if let Some((_, reply)) = line.split_once_str(REPLY_MARK) {
            sender.send(Incoming::Reply(reply.into())).ok()?;
        } else if let Some((_, frame)) = line.split_once_str(FRAME_MARK) {
            let frame = serde_json::from_slice(frame);
            sender
                .send(frame.map_or(Incoming::Other, Incoming::Frame))
                .ok()?;
        }
        line.clear();
    }
}

fn keep_end(mut errors: impl Read, kept: &Mutex<Vec<u8>>) {
    let mut block = [0; 4096];
    while let Ok(count @ 1..) = errors.read(&mut block) {
        let mut kept = lock(kept);
        kept.extend(&block[..count]);
        let excess = kept.len().saturating_sub(MAX_STDERR_BYTES);
        kept.drain(..excess);
    }
}
