//! The only place that starts a process: its environment, both pipes, the deadline, and Ctrl-C.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File},
    io::{self, Write},
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Mutex, Once, PoisonError,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use bstr::ByteVec;
use rustix::{
    buffer::spare_capacity,
    event::{PollFd, PollFlags, Timespec, poll},
    io::read,
    pipe::fcntl_setpipe_size,
    process::{Pid, Signal, kill_process_group},
};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

/// The bytes of ids in one call: half of the least that Linux allows a command line.
const BATCH_BYTES: usize = 64 * 1024;
/// How long a pipe may stay silent after the command has exited. A site's wrapper may have left a child holding it.
const STRAGGLER: Duration = Duration::from_millis(250);
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// Past this much output, a command is left to fill its pipe for a moment. Waking us for each block slows it down.
const LONG_OUTPUT: usize = 16 << 10;
const PIPE_BYTES: usize = 1 << 20;
const BREATH: Duration = Duration::from_micros(150);
const MOST_OUTPUT: usize = 2 << 30;

/// One run of a native command.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub program: &'static str,
    pub args: Vec<OsString>,
    /// What kind of answer this is, whatever the ids and filters; a recording keeps one answer a topic.
    pub topic: String,
    /// The daemon that answers. After a time-out it is not asked again until the next refresh.
    pub daemon: &'static str,
    /// A shorter time-out than the user's.
    pub patience: Option<Duration>,
    /// Variables whose names start so are removed.
    pub unset: &'static [&'static str],
    pub set: &'static [(&'static str, &'static str)],
    pub input: Option<Vec<u8>>,
    /// Whether it changes anything. Such a call is never remembered, recorded or made in a dry run.
    pub changes: bool,
    /// Tells from either of its streams that the command has done its work and only lingers.
    pub enough: Option<fn(&[u8]) -> bool>,
}

impl Call {
    pub fn arg(mut self, arg: impl Into<OsString>) -> Call {
        self.args.push(arg.into());
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Call {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn topic(self, topic: &str) -> Call {
        Call { topic: format!("{} {topic}", self.program), ..self }
    }

    pub fn changing(self) -> Call {
        Call { changes: true, ..self }
    }

    /// The command line as a shell would need it, for people to read.
    pub fn line(&self) -> String {
        let words = self.args.iter().map(|arg| arg.to_string_lossy());
        words.fold(self.program.to_string(), |line, word| line + " " + &quote(&word))
    }
}

/// A word that is safe to paste into a shell.
pub fn quote(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=,.:/+@%".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Splits arguments into groups that each fit a command line.
pub fn batches(words: &[String]) -> impl Iterator<Item = &[String]> {
    let mut rest = words;
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = rest.iter().take_while(|word| {
            bytes += word.len() + size_of::<usize>();
            bytes <= BATCH_BYTES
        });
        let (batch, later) = rest.split_at_checked(fitting.count().max(1))?;
        rest = later;
        Some(batch)
    })
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reply {
    /// `None` if it was killed.
    pub code: Option<i32>,
    pub timed_out: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Reply {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }

    /// The lines of both streams that hold something.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.stderr.lines().chain(self.stdout.lines()).map(str::trim).filter(|line| !line.is_empty())
    }
}

/// Runs the call to its end or its deadline. `waiting` is told how long it has taken so far.
pub fn run(call: &Call, timeout: Duration, waiting: impl Fn(Duration)) -> io::Result<Reply> {
    let (start, timeout) = (Instant::now(), call.patience.map_or(timeout, |own| own.min(timeout)));
    let mut child = Running::start(call)?;
    if let (Some(mut stdin), Some(input)) = (child.0.stdin.take(), call.input.clone()) {
        thread::spawn(move || stdin.write_all(&input));
    }
    let pipes = [child.0.stdout.take().map(OwnedFd::from), child.0.stderr.take().map(OwnedFd::from)];
    let mut pipes = pipes.map(|pipe| pipe.map(File::from));
    let mut output = [Vec::new(), Vec::new()];
    let is_roomy = pipes[0].as_ref().is_some_and(|pipe| fcntl_setpipe_size(pipe, PIPE_BYTES).is_ok());
    let mut last_heard = start;
    let (code, timed_out) = loop {
        let open = pipes.iter().any(Option::is_some);
        if open && read_some(&mut pipes, &mut output)? {
            last_heard = Instant::now();
            if is_roomy && pipes[0].is_some() && output[0].len() > LONG_OUTPUT {
                thread::sleep(BREATH);
            }
        } else if let Some(status) = child.0.try_wait()?.filter(|_| !open || last_heard.elapsed() > STRAGGLER) {
            break (status.code(), false);
        } else if !open {
            thread::sleep((last_heard.elapsed() / 4).min(STRAGGLER));
        }
        if call.enough.is_some_and(|enough| output.iter().any(|bytes| enough(bytes))) {
            break (Some(0), false);
        }
        if start.elapsed() > timeout || output.iter().any(|bytes| bytes.len() > MOST_OUTPUT) {
            break (None, true);
        }
        waiting(start.elapsed());
    };
    let [stdout, stderr] = output.map(ByteVec::into_string_lossy);
    Ok(Reply { code, timed_out, stdout, stderr })
}

/// Waits a moment for output; returns whether anything happened.
fn read_some(pipes: &mut [Option<File>; 2], output: &mut [Vec<u8>; 2]) -> io::Result<bool> {
    let mut polled: Vec<PollFd> = pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
    if matches!(poll(&mut polled, Some(&TICK)), Ok(0) | Err(rustix::io::Errno::INTR)) {
        return Ok(false);
    }
    let ready: Vec<bool> = polled.iter().map(|pipe| !pipe.revents().is_empty()).collect();
    let open = pipes.iter_mut().zip(output).filter(|(pipe, _)| pipe.is_some());
    for ((pipe, bytes), _) in open.zip(ready).filter(|(_, ready)| *ready) {
        bytes.reserve(PIPE_BYTES);
        if pipe.as_ref().map_or(Ok(0), |pipe| read(pipe, spare_capacity(bytes)))? == 0 {
            *pipe = None;
        }
    }
    Ok(true)
}

/// The process groups of the calls under way.
static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
static ON_INTERRUPT: Mutex<Option<fn()>> = Mutex::new(None);

static TERMINAL_IS_LENT: AtomicBool = AtomicBool::new(false);

/// A child in a process group of its own, so that whatever it starts ends with it.
struct Running(Child);

impl Running {
    fn start(call: &Call) -> io::Result<Running> {
        watch_signals();
        let mut command = Command::new(call.program);
        for (name, _) in env::vars_os() {
            if call.unset.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
                command.env_remove(name);
            }
        }
        command.args(&call.args).envs(call.set.iter().copied()).process_group(0);
        command.stdin(if call.input.is_some() { Stdio::piped() } else { Stdio::null() });
        let mut groups = GROUPS.lock().unwrap_or_else(PoisonError::into_inner);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        groups.push(Pid::from_child(&child));
        Ok(Running(child))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let group = Pid::from_child(&self.0);
        let _ = kill_process_group(group, Signal::KILL);
        GROUPS.lock().unwrap_or_else(PoisonError::into_inner).retain(|other| *other != group);
        let _ = self.0.wait();
    }
}

/// Ends every call under way and lets no other start. For the last moment before the program exits.
pub fn end_all() {
    let groups = GROUPS.lock().unwrap_or_else(PoisonError::into_inner);
    for group in groups.iter() {
        let _ = kill_process_group(*group, Signal::KILL);
    }
    std::mem::forget(groups);
}

/// Lends the terminal to a program such as a pager, until that ends. Meanwhile Ctrl-C is meant for it alone.
pub fn lend_terminal(program: &OsStr, args: &[OsString]) -> io::Result<ExitStatus> {
    watch_signals();
    TERMINAL_IS_LENT.store(true, SeqCst);
    // Our own stdin may be a pipe that the ids came from.
    let keys = File::open("/dev/tty").map_or_else(|_| Stdio::inherit(), Stdio::from);
    let status = Command::new(program).args(args).stdin(keys).status();
    // The Ctrl-C that ended it may not have been seen here yet.
    thread::sleep(Duration::from_millis(50));
    TERMINAL_IS_LENT.store(false, SeqCst);
    status
}

/// Runs `tidy` if a signal ends the program.
pub fn on_interrupt(tidy: fn()) {
    watch_signals();
    *ON_INTERRUPT.lock().unwrap_or_else(PoisonError::into_inner) = Some(tidy);
}

/// Children are outside the terminal's process group, so Ctrl-C has to be passed on to them.
fn watch_signals() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // A signal that we were told to ignore, as under nohup, stays ignored.
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored =
            status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        let heeded =
            [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().filter(|n| ignored.unwrap_or(0) >> (n - 1) & 1 == 0);
        let Ok(mut signals) = signal_hook::iterator::Signals::new(heeded) else { return };
        let is_for_a_guest = |signal: &i32| [SIGINT, SIGQUIT].contains(signal) && TERMINAL_IS_LENT.load(SeqCst);
        thread::spawn(move || {
            if let Some(signal) = signals.forever().find(|signal| !is_for_a_guest(signal)) {
                end_all();
                ON_INTERRUPT.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|tidy| tidy());
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    });
}

/// Does two things side by side.
pub fn both<A: Send, B>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let a = scope.spawn(a);
        let b = b();
        (a.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), b)
    })
}
