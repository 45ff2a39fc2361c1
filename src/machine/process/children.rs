//! Starts child processes, and makes sure that they end when this program ends or is interrupted.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File},
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Mutex, Once, RwLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::Call;
use crate::parallel::lock;

/// The process groups of the running calls.
static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
/// Held for reading while a call starts, so that several can start at once and `end_all` misses none.
static STARTING: RwLock<()> = RwLock::new(());
/// The running links. They get SIGTERM, so that they can end their own children.
static LINKS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
static ON_INTERRUPT: Mutex<Option<fn()>> = Mutex::new(None);

/// How long a link gets to end after a signal.
const TERM_GRACE: Duration = Duration::from_secs(1);

static TERMINAL_IS_LENT: AtomicBool = AtomicBool::new(false);

/// A child in a process group of its own, so that whatever it starts ends with it.
pub(super) struct Running(pub Child);

impl Running {
    pub fn start(call: &Call) -> io::Result<Running> {
        watch_signals();
        let mut command = command_for(call);
        command.process_group(0);
        command.stdin(if call.input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        let _starting = STARTING.read();
        let child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        lock(&GROUPS).push(Pid::from_child(&child));
        Ok(Running(child))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let group = Pid::from_child(&self.0);
        let _ = kill_process_group(group, Signal::KILL);
        lock(&GROUPS).retain(|other| *other != group);
        let _ = self.0.wait();
    }
}

/// A child that we talk to through its stdin, stdout and stderr. It ends when it is dropped.
pub struct Link(pub Child);

impl Link {
    /// Only a child that `uses_terminal` can ask the user a question.
    pub fn start(call: &Call, uses_terminal: bool) -> io::Result<Link> {
        watch_signals();
        let mut command = command_for(call);
        if !uses_terminal {
            command.process_group(0);
        }
        let mut links = lock(&LINKS);
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        links.push(Pid::from_child(&child));
        Ok(Link(child))
    }

    /// Ends the child if it still runs after `grace`, and returns its exit code otherwise.
    pub fn finish(&mut self, grace: Duration) -> Option<i32> {
        if let Some(status) = self.wait_for(grace) {
            return status.code();
        }
        let pid = Pid::from_child(&self.0);
        for signal in [Signal::TERM, Signal::CONT] {
            let _ = kill_process(pid, signal);
        }
        if self.wait_for(TERM_GRACE).is_none() {
            let _ = self.0.kill();
            self.wait_for(TERM_GRACE);
        }
        None
    }

    /// Ends the programs that a running child without the terminal has started. That must not be
    /// done after a login, because the user's ControlMaster may need them.
    pub fn end_helpers(&self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
    }

    fn wait_for(&mut self, time: Duration) -> Option<ExitStatus> {
        let (pid, start) = (Pid::from_child(&self.0), Instant::now());
        loop {
            // The lock keeps `end_all` from signalling a process id that has been released.
            let mut links = lock(&LINKS);
            if let Some(status) = self.0.try_wait().ok()? {
                links.retain(|other| *other != pid);
                return Some(status);
            }
            drop(links);
            if start.elapsed() >= time {
                return None;
            }
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.finish(Duration::ZERO);
    }
}

fn command_for(call: &Call) -> Command {
    let mut command = Command::new(call.program);
    for (name, _) in env::vars_os() {
        let is_prefix = |prefix: &&str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        if call.unset.iter().any(is_prefix) && !call.keep.iter().any(is_prefix) {
            command.env_remove(name);
        }
    }
    if let Some(directory) = &call.directory {
        command.current_dir(directory).env("PWD", directory);
    }
    command.args(&call.args).envs(call.set.iter().copied());
    command
}

/// Replaces this program with the call, which so gets the terminal and the signals, and gives the
/// exit code. Returns only if the call cannot start.
pub fn replace(call: &Call) -> io::Error {
    command_for(call).exec()
}

/// Kills all running calls and blocks new ones. Call it only just before the program exits.
pub fn end_all() {
    let starting = STARTING.write();
    let groups = lock(&GROUPS);
    for group in groups.iter() {
        let _ = kill_process_group(*group, Signal::KILL);
    }
    let links = lock(&LINKS);
    for link in links.iter() {
        let _ = kill_process(*link, Signal::TERM);
    }
    // The locks are never released, so no other thread can start a child.
    std::mem::forget((starting, groups, links));
}

/// Runs a program such as a pager on the terminal. While it runs, Ctrl-C stops only that program.
pub fn lend_terminal(program: &OsStr, args: &[OsString]) -> io::Result<ExitStatus> {
    watch_signals();
    TERMINAL_IS_LENT.store(true, SeqCst);
    // Our own stdin may be a pipe that the ids came from.
    let keyboard = File::open("/dev/tty").map_or_else(|_| Stdio::inherit(), Stdio::from);
    let status = Command::new(program).args(args).stdin(keyboard).status();
    // If Ctrl-C ended the program, our signal thread needs a moment to see and ignore it.
    thread::sleep(Duration::from_millis(50));
    TERMINAL_IS_LENT.store(false, SeqCst);
    status
}

/// Runs `clean_up` if a signal ends the program.
pub fn on_interrupt(clean_up: fn()) {
    watch_signals();
    *lock(&ON_INTERRUPT) = Some(clean_up);
}

/// Children are outside the terminal's process group, so Ctrl-C has to be passed on to them.
fn watch_signals() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // A signal that we were told to ignore, as under nohup, stays ignored.
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let ignored = status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        let handled = [SIGINT, SIGTERM, SIGHUP, SIGQUIT]
            .into_iter()
            .filter(|n| ignored.unwrap_or(0) >> (n - 1) & 1 == 0);
        let Ok(mut signals) = signal_hook::iterator::Signals::new(handled) else {
            return;
        };
        let is_for_the_pager =
            |signal: &i32| [SIGINT, SIGQUIT].contains(signal) && TERMINAL_IS_LENT.load(SeqCst);
        thread::spawn(move || {
            if let Some(signal) = signals.forever().find(|signal| !is_for_the_pager(signal)) {
                end_all();
                if let Some(clean_up) = *lock(&ON_INTERRUPT) {
                    clean_up();
                }
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    });
}
