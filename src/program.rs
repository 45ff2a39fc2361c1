//! Commands in help and hints: the name that this program goes by, and words that are safe to paste after it.

use std::{env, path::Path, sync::LazyLock};

static NAME: LazyLock<String> = LazyLock::new(|| {
    let called = || {
        Some(
            Path::new(&env::args_os().next()?)
                .file_name()?
                .to_string_lossy()
                .into_owned(),
        )
    };
    let chosen = env::var("JOBS_COMMAND")
        .ok()
        .filter(|name| !name.is_empty());
    chosen
        .or_else(|| called().filter(|_| !cfg!(test)))
        .unwrap_or_else(|| "jobs".into())
});

pub fn name() -> &'static str {
    &NAME
}

/// A word that is safe to paste into a shell.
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
