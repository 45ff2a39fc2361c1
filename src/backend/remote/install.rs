//! Looks at a host that may not have this program yet, and copies the program there.

use std::{env, fs, time::Duration};

use itertools::Itertools;

use super::{connection::Connection, protocol::Frame, ssh::OWN_COPY};
use crate::{
    backend::{KINDS, Kind},
    error::{Error, Result},
    machine::Runner,
};

const LONGEST_COPY: Duration = Duration::from_secs(600);

const SYSTEM: &str = r#"frame "{\"System\":\"$(uname -sm)\"}""#;
const DONE: &str = r#"frame '"Done"'"#;

fn open(runner: &Runner, host: &str, script: &str) -> Result<Connection> {
    let may_prompt = runner.ui.allows_login_prompts();
    Connection::open(runner, host, script.as_ref(), may_prompt).map_err(|failure| failure.error)
}

/// What a login on a host has.
pub struct Survey {
    pub kinds: Vec<&'static Kind>,
    pub has_program: bool,
}

pub fn survey(runner: &Runner, host: &str) -> Result<Survey> {
    let script = format!(
        r#"PATH=$PATH:$HOME/.local/bin:$HOME/.cargo/bin
for name in {} hpc-jobs; do command -v "$name" >/dev/null && frame "{{\"Found\":\"$name\"}}"; done
[ -x "$HOME/{OWN_COPY}" ] && frame '{{"Found":"hpc-jobs"}}'
{DONE}"#,
        KINDS.iter().map(|kind| kind.program).join(" ")
    );
    let frames = open(runner, host, &script)?.frames(host, runner.timeout)?;
    let has = |program: &str| {
        frames
            .iter()
            .any(|frame| matches!(frame, Frame::Found(name) if name == program))
    };
    Ok(Survey {
        kinds: KINDS
            .iter()
            .copied()
            .filter(|kind| has(kind.program))
            .collect(),
        has_program: has("hpc-jobs"),
    })
}

/// Copies the running program into the user's home directory on the host. An earlier copy is
/// replaced only by one that has arrived whole and starts.
pub fn copy_program(runner: &Runner, host: &str) -> Result<String> {
    let bytes = env::current_exe()
        .and_then(fs::read)
        .map_err(|error| Error::refused(format!("cannot read this program's own file: {error}")))?;
    let script = format!(
        r#"{SYSTEM}; {DONE}
file=$HOME/{OWN_COPY}
new=$file.$$
trap 'rm -f "$new"' EXIT
mkdir -p "${{file%/*}}" && cat >"$new" && [ $(wc -c <"$new") -eq {} ] || exit
chmod 755 "$new" && "$new" --version >/dev/null && mv -f "$new" "$file" && {DONE}"#,
        bytes.len()
    );
    let mut connection = open(runner, host, &script)?;
    let system = match connection.frames(host, runner.timeout)?.pop() {
        Some(Frame::System(system)) => system,
        _ => "an unknown system".into(),
    };
    let install = format!(
        "install the release for {system} there, so that hpc-jobs is on the PATH of a login"
    );
    let uname = rustix::system::uname();
    let own = format!(
        "{} {}",
        uname.sysname().to_string_lossy(),
        uname.machine().to_string_lossy()
    );
    if system != own {
        return Err(Error::refused(format!(
            "{host} runs {system}, and this program is for {own}"
        ))
        .hint(install));
    }
    connection.send(bytes);
    connection.close_stdin();
    match connection.frames(host, LONGEST_COPY) {
        Ok(_) => Ok(format!("~/{OWN_COPY}")),
        Err(error) => Err(Error::refused(error.message).hint(install)),
    }
}
