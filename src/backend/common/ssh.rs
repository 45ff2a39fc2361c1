//! Reaching a job's node with the system's `ssh`, on a scheduler that cannot add a process to a job.

use std::ffi::{OsStr, OsString};

use crate::{
    backend::{Denial, Mode, Remedy},
    error::Error,
    machine::{
        login_shell,
        process::{Call, Reply},
    },
    model::Job,
    program,
};

/// Without a terminal, sshd leaves a command running when its connection closes. This ends the
/// process group once sshd, the parent of the shell, has gone.
const WATCHER: &str = "(trap '' TERM
while kill -0 $$; do
kill -0 $PPID || { kill -TERM 0; sleep 5; kill -KILL 0; }
sleep 1
done) </dev/null >/dev/null 2>&1 &
";

const UNREACHABLE: [&str; 3] = ["timed out", "No route to host", "Network is unreachable"];

/// `marks` are set in the environment of the script, as in the job.
pub fn enter(marks: &[String], node: &str, script: &OsStr, mode: Mode) -> Call {
    let (options, watcher): (&[&str], _) = if mode.has_terminal {
        (&["-t"], "")
    } else {
        (&["-T", "-o", "BatchMode=yes"], WATCHER)
    };
    // ssh exits with 255 if a signal ends its command. So the shell outlives the script, and
    // turns the signal into an exit code.
    let mut whole = OsString::from(format!(
        "{watcher}trap : INT QUIT\n(export {}\n",
        login_shell::sh_words(marks).display()
    ));
    whole.push(script);
    whole.push("\n)\nexit $?");
    Call {
        program: "ssh",
        daemon: "a node (sshd)",
        ..Call::default()
    }
    .topic("enter")
    .args(options)
    .args(["-o", "LogLevel=ERROR", "--", node])
    .arg(login_shell::script_line(&whole))
}

pub fn denial(job: &Job, node: &str, reply: &Reply) -> Denial {
    let (name, id) = (program::name(), &job.id);
    let said = reply
        .stderr
        .lines()
        .map(str::trim)
        .rfind(|l| !l.is_empty())
        .or(reply.lines().last())
        .unwrap_or("ssh failed without a message");
    let is_new_key = said.contains("Host key verification failed");
    let takes_password = said.contains("Permission denied")
        && (said.contains("password") || said.contains("keyboard-interactive"));
    let error = if reply.timed_out || UNREACHABLE.iter().any(|text| said.contains(text)) {
        Error::unavailable(format!("{node} does not answer ssh")).hint(
            "the host may be down or busy, or the site may block ssh to it; \
                 ask its administrators",
        )
    } else if is_new_key {
        Error::refused(format!("ssh does not trust the host key of {node}"))
            .hint(format!("run 'ssh {node} true' in a terminal to check it"))
    } else if takes_password {
        Error::refused(format!("ssh to {node} needs a password or a key: {said}")).hint(format!(
            "set up a key with 'ssh-copy-id {node}', if the site allows it"
        ))
    } else {
        Error::refused(format!("{node} does not let you in with ssh: {said}")).hint(format!(
            "ask the administrators whether users may ssh to nodes; \
                     '{name} logs {id} -f' and '{name} usage {id}' work from here"
        ))
    };
    Denial {
        error,
        remedy: (is_new_key || takes_password).then_some(Remedy::Terminal),
    }
}
