//! The name that this program goes by in help and hints.

use std::{env, path::Path, sync::LazyLock};

static NAME: LazyLock<String> = LazyLock::new(|| {
    let called = || Some(Path::new(&env::args_os().next()?).file_name()?.to_string_lossy().into_owned());
    let chosen = env::var("JOBS_COMMAND").ok().filter(|name| !name.is_empty());
    chosen.or_else(|| called().filter(|_| !cfg!(test))).unwrap_or_else(|| "jobs".into())
});

pub fn name() -> &'static str {
    &NAME
}
