//! Calls of the system's ssh, and what its failures mean for the user.

use std::{
    ffi::{OsStr, OsString},
    time::Duration,
};

use crate::{
    error::Error,
    machine::{
        Runner,
        login_shell::{for_printf, script_line, sh_words},
        process::Call,
    },
    program::quote,
};

/// The exit code with which ssh reports its own failures.
pub const FAILED: i32 = 255;

/// Where `clusters setup` puts the program, below the home directory.
pub const OWN_COPY: &str = ".local/share/jobs/bin/jobs";

/// Defines the shell function `frame`, which prints its argument as a frame.
pub const FRAME: &str = r#"frame() { printf '\n\036jobs:%s\n' "$1"; }"#;

/// Runs `$JOBS_START` in a login shell, where the site's modules and variables are set. csh refuses
/// `-l` together with `-c`, so it reads its login files by name.
const LOGIN: &str = r#"export JOBS_START
start="exec /bin/sh -c 'eval \"\$(printf %b \"\$JOBS_START\")\"'"
case $SHELL in
*csh) exec "$SHELL" -c "if (-r /etc/csh.login) source /etc/csh.login
if (-r ~/.login) source ~/.login
$start" ;;
*) exec "${SHELL:-/bin/sh}" -l -c "$start" ;;
esac"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// ssh may not ask anything.
    Silent,
    /// ssh may ask for a password.
    Prompting,
    /// The remote command gets a terminal too.
    Terminal,
}

/// The call that runs a script of `sh` on the host, in a login environment.
pub fn call(host: &str, script: &OsStr, mode: Mode, timeout: Duration) -> Call {
    let mut inner = OsString::from(format!("unset JOBS_START; {FRAME}\n"));
    inner.push(script);
    let mut outer = OsString::from("JOBS_START=");
    // In the C locale, tcsh changes the bytes of a variable that are not ASCII.
    outer.push(sh_words(&[for_printf(&inner, |byte| {
        byte.is_ascii() && *byte != b'\\'
    })]));
    outer.push(format!("\n{LOGIN}"));
    let mut call = plain().args(["-o", "ClearAllForwardings=yes"]);
    if mode == Mode::Silent {
        call = call.args(["-o", "BatchMode=yes"]);
        // The ssh that reaches a jump host does not inherit the option.
        call.set = &[("SSH_ASKPASS_REQUIRE", "force"), ("SSH_ASKPASS", "false")];
    } else {
        // We wait much longer for a login that may prompt, but not for a host that is silent.
        call = call.arg(format!(
            "-oConnectTimeout={}",
            timeout.as_secs().clamp(1, 3_600)
        ));
    }
    let terminal: &[&str] = if mode == Mode::Terminal {
        &["-t"]
    } else {
        &["-T", "-x"]
    };
    call.args(terminal)
        .args(["--", host])
        .arg(script_line(&outer))
}

fn plain() -> Call {
    Call {
        program: "ssh",
        daemon: "ssh",
        unset: &["JOBS_"],
        ..Call::default()
    }
}

/// A script that runs the host's copy of this program, or else the script `otherwise`.
pub fn launcher(arguments: &[OsString], otherwise: &str) -> OsString {
    let mut script = OsString::from(format!(
        r#"for program in "$HOME/{OWN_COPY}" "$(command -v hpc-jobs)" "$HOME/.local/bin/hpc-jobs" "$HOME/.cargo/bin/hpc-jobs"; do
[ -x "$program" ] && exec "$program" "#
    ));
    script.push(sh_words(arguments));
    script.push(format!("\ndone\n{otherwise}"));
    script
}

/// Runs ssh with an option that makes no connection.
fn ask(runner: &Runner, option: &[&str], host: &str) -> Option<String> {
    let call = plain().args(option).args(["--", host]);
    runner
        .machine
        .run(&call, Duration::from_secs(2), &drop)
        .ok()?
        .output()
}

/// Whether the user has a connection open that others can share.
pub fn has_master(runner: &Runner, host: &str) -> bool {
    ask(runner, &["-O", "check"], host).is_some()
}

/// Whether another try would fail in the same way, and could get the user's account locked.
pub fn is_refusal(stderr: &str) -> bool {
    [
        "Permission denied",
        "Too many authentication failures",
        "Host key verification failed",
    ]
    .iter()
    .any(|phrase| stderr.contains(phrase))
}

/// The error for an ssh that has exited with `FAILED` before the login.
pub fn failure(runner: &Runner, host: &str, stderr: &str) -> Error {
    let line = last_line(stderr);
    let word = quote(host);
    let error = Error::unavailable(format!("cannot log in to {host}: {line}"));
    if stderr.contains("Host key verification failed") {
        return error.hint(format!(
            "run 'ssh {word}', and check the host's key as it tells you"
        ));
    }
    if !is_refusal(stderr) {
        return error.hint(format!("check that 'ssh {word}' works"));
    }
    let settings = ask(runner, &["-G"], host).unwrap_or_default();
    let log_in =
        format!("log in once with 'ssh -fNM {word}', and later commands share that connection");
    if settings
        .lines()
        .any(|line| line.starts_with("controlpath "))
    {
        error.hint(log_in)
    } else {
        error.hint(format!(
            "give this host the line 'ControlPath ~/.ssh/%C' in ~/.ssh/config; then {log_in}"
        ))
    }
}

pub fn last_line(text: &str) -> String {
    let line = text.lines().map(str::trim).rfind(|line| !line.is_empty());
    format!("{:.200}", line.unwrap_or("it gave no reason"))
}
