//! Starting children, and seeing to it that none outlives us or a Ctrl-C.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{
        File, {self},
    },
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Mutex, Once, PoisonError,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::Call;

/// The process groups of the calls under way.
static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());
static ON_INTERRUPT: Mutex<Option<fn()>> = Mutex::new(None);

static TERMINAL_IS_LENT: AtomicBool = AtomicBool::new(false);

/// A child in a process group of its own, so that whatever it starts ends with it.
pub(super) struct Running(pub Child);

impl Running {
    pub fn start(call: &Call) -> io::Result<Running> {
        watch_signals();
        let mut command = Command::new(call.program);
        for (name, _) in env::vars_os() {
            if call
                .unset
                .iter()
                .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
            {
                command.env_remove(name);
            }
        }
        command
            .args(&call.args)
            .envs(call.set.iter().copied())
            .process_group(0);
        command.stdin(if call.input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        let mut groups = GROUPS.lock().unwrap_or_else(PoisonError::into_inner);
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
        GROUPS
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|other| *other != group);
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
        let ignored = status
            .lines()
            .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        let heeded = [SIGINT, SIGTERM, SIGHUP, SIGQUIT]
            .into_iter()
            .filter(|n| ignored.unwrap_or(0) >> (n - 1) & 1 == 0);
        let Ok(mut signals) = signal_hook::iterator::Signals::new(heeded) else {
            return;
        };
        let is_for_a_guest =
            |signal: &i32| [SIGINT, SIGQUIT].contains(signal) && TERMINAL_IS_LENT.load(SeqCst);
        thread::spawn(move || {
            if let Some(signal) = signals.forever().find(|signal| !is_for_a_guest(signal)) {
                end_all();
                ON_INTERRUPT
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .iter()
                    .for_each(|tidy| tidy());
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        });
    });
}
