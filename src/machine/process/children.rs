//! Starts child processes, and makes sure that they end when this program ends or is interrupted.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File},
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Mutex, Once,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::Call;
use crate::parallel::lock;

/// The process groups of the running calls.
static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
static ON_INTERRUPT: Mutex<Option<fn()>> = Mutex::new(None);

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
        let mut groups = lock(&GROUPS);
        let child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        groups.push(Pid::from_child(&child));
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

fn command_for(call: &Call) -> Command {
    let mut command = Command::new(call.program);
    for (name, _) in env::vars_os() {
        let is_prefix = |prefix: &&str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
        if call.unset.iter().any(is_prefix) && !call.keep.iter().any(is_prefix) {
            command.env_remove(name);
        }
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
    let groups = lock(&GROUPS);
    for group in groups.iter() {
        let _ = kill_process_group(*group, Signal::KILL);
    }
    // The lock is never released, so no other thread can start a child.
    std::mem::forget(groups);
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
