//! Keeps a scheduler's last answer for a few seconds, so that repeated TABs cost it one query.
//!
//! Nothing depends on the cache: whenever it cannot be trusted or written, the answer is fetched again.

use std::{
    env,
    fs::{self, DirBuilder},
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    process,
    time::Duration,
};

use serde::{Serialize, de::DeserializeOwned};

const LIFETIME: Duration = Duration::from_secs(5);

/// Returns the cached answer to `question` if it is recent. Otherwise calls `fetch` and caches that.
pub fn get_or_fetch<T: Serialize + DeserializeOwned>(
    kind: &str,
    question: impl Hash,
    fetch: impl FnOnce() -> T,
) -> T {
    let directory = directory();
    let _ = DirBuilder::new().mode(0o700).create(&directory);
    if !is_private(&directory) {
        return fetch();
    }
    let file = directory.join(kind);
    let key = key(question);
    if let Some(answer) = read(&file, key) {
        return answer;
    }
    let answer = fetch();
    let _ = write(&file, key, &answer);
    answer
}

/// Empties the cache, because the command that is about to run may change the jobs.
pub fn clear() {
    let directory = directory();
    if is_private(&directory) {
        let _ = fs::remove_dir_all(directory);
    }
}

/// The cache is on a local disk, because a home directory is slow and often shared between clusters.
fn directory() -> PathBuf {
    let base = env::var_os("XDG_RUNTIME_DIR")
        .filter(|path| !path.is_empty())
        .map_or_else(env::temp_dir, PathBuf::from);
    base.join(format!(
        "jobs-completion-{}",
        rustix::process::geteuid().as_raw()
    ))
}

/// Whether only we can use the directory. In /tmp, another user could create it first, and then
/// read job names or insert false ids.
fn is_private(directory: &Path) -> bool {
    fs::symlink_metadata(directory).is_ok_and(|found| {
        found.is_dir()
            && found.uid() == rustix::process::geteuid().as_raw()
            && found.mode() & 0o077 == 0
    })
}

/// The key includes the environment, because variables such as `SLURM_CONF` choose the cluster.
fn key(question: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    question.hash(&mut hasher);
    let mut variables: Vec<_> = env::vars_os()
        .filter(|(name, _)| name != "_" && name != super::request::TCSH_LINE)
        .collect();
    variables.sort();
    variables.hash(&mut hasher);
    hasher.finish()
}

fn read<T: DeserializeOwned>(file: &Path, key: u64) -> Option<T> {
    let age = fs::metadata(file).ok()?.modified().ok()?.elapsed().ok()?;
    if age > LIFETIME {
        return None;
    }
    let (stored_key, answer): (u64, T) = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    (stored_key == key).then_some(answer)
}

/// Renames into place, so that a TAB in another terminal never reads half a file.
fn write(file: &Path, key: u64, answer: &impl Serialize) -> std::io::Result<()> {
    let draft = file.with_extension(process::id().to_string());
    fs::write(&draft, serde_json::to_vec(&(key, answer))?)?;
    // ext4 waits for the disk when a rename replaces a file, which takes longer than the query did.
    let _ = fs::remove_file(file);
    fs::rename(draft, file)
}
