//! Helpers for the commands that help texts and hints show.

use std::{
    env,
    path::{Path, PathBuf},
    sync::{LazyLock, OnceLock},
};

/// The name that the program shares with a builtin of every shell.
pub const BUILTIN: &str = "jobs";
/// The program's other name, which no shell hides.
pub const SECOND_NAME: &str = "hpc-jobs";

static CLIENT_NAME: OnceLock<String> = OnceLock::new();

static CALLED: LazyLock<String> = LazyLock::new(|| {
    if let Some(name) = set_up_name() {
        return name;
    }
    match called_path().as_deref().and_then(Path::file_name) {
        Some(name) => name.to_string_lossy().into_owned(),
        None => BUILTIN.into(),
    }
});

static NAME: LazyLock<String> = LazyLock::new(|| {
    let (None, Some(path)) = (set_up_name(), called_path()) else {
        return called().into();
    };
    if !is_on_path(&path) {
        quote(&path.to_string_lossy())
    } else if called() != BUILTIN {
        quote(called())
    } else if which::which(SECOND_NAME).is_ok() {
        SECOND_NAME.into()
    } else {
        format!("env {BUILTIN}")
    }
});

/// The name that the shell set-up has given to the program, if this call came through it.
fn set_up_name() -> Option<String> {
    env::var("JOBS_COMMAND")
        .ok()
        .filter(|name| !name.is_empty())
}

fn called_path() -> Option<PathBuf> {
    let path = PathBuf::from(env::args_os().next()?);
    (!cfg!(test) && path.file_name().is_some()).then_some(path)
}

/// Whether the file name of `path` is enough to run that file.
fn is_on_path(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name == path
        || which::which(name)
            .is_ok_and(|found| found.canonicalize().ok() == path.canonicalize().ok())
}

/// The start of a command in a hint. It runs this program in the user's shell, where a plain `jobs`
/// may be the builtin. It can be several words.
pub fn name() -> &'static str {
    CLIENT_NAME.get().unwrap_or_else(|| &NAME)
}

/// Makes hints name the program as it is called on the machine from which the user works.
pub fn adopt_name(name: &str) {
    let _ = CLIENT_NAME.set(name.into());
}

/// The one word by which the user called this program, for titles, help and `init`.
pub fn called() -> &'static str {
    &CALLED
}

/// The arguments of this call, without the program.
pub fn arguments() -> Vec<String> {
    env::args_os()
        .skip(1)
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
}

/// A command that runs this program with these arguments.
pub fn command_line(arguments: &[String]) -> String {
    let mut line = name().to_string();
    for word in arguments {
        line.push(' ');
        line.push_str(&quote(word));
    }
    line
}

/// Quotes a word, if needed, so that it is safe to paste into a shell.
pub fn quote(word: &str) -> String {
    let is_plain = !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "-_=,.:/+@%".contains(c));
    if is_plain {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
