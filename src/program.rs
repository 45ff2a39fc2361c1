//! Helpers for the commands that help texts and hints show.

use std::{env, path::Path, sync::LazyLock};

static NAME: LazyLock<String> = LazyLock::new(|| {
    if let Ok(name) = env::var("JOBS_COMMAND")
        && !name.is_empty()
    {
        return name;
    }
    if !cfg!(test)
        && let Some(path) = env::args_os().next()
        && let Some(name) = Path::new(&path).file_name()
    {
        return name.to_string_lossy().into_owned();
    }
    "jobs".into()
});

/// The name by which the user calls this program.
pub fn name() -> &'static str {
    &NAME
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
