//! Keeps a scheduler's last answer for a few seconds, so that repeated TABs cost it one query.
//!
//! Nothing depends on the cache: whenever it cannot be trusted or written, the answer is fetched again.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    time::Duration,
};

use itertools::Itertools;
use serde::{Serialize, de::DeserializeOwned};

use crate::track::private_dir;

const DIRECTORY: &str = "completion";
const LIFETIME: Duration = Duration::from_secs(5);

/// Returns the cached answer to `question` if it is recent. Otherwise calls `fetch` and caches that.
pub fn get_or_fetch<T: Serialize + DeserializeOwned>(
    kind: &str,
    question: impl Hash,
    fetch: impl FnOnce() -> T,
) -> T {
    let Some(directory) = private_dir::open(DIRECTORY) else {
        return fetch();
    };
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
    private_dir::remove(DIRECTORY);
}

/// The key includes the environment, because variables such as `SLURM_CONF` choose the cluster.
fn key(question: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    question.hash(&mut hasher);
    let variables: Vec<_> = env::vars_os()
        .filter(|(name, _)| name != "_" && name != super::request::TCSH_LINE)
        .sorted()
        .collect();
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

fn write(file: &Path, key: u64, answer: &impl Serialize) -> std::io::Result<()> {
    private_dir::write(file, &serde_json::to_vec(&(key, answer))?)
}
