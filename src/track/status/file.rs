//! The file in which calls share their cache. One call at a time holds it.

use std::{
    env,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::PathBuf,
    sync::mpsc,
    thread,
    time::Duration,
};

use itertools::Itertools;
use rustix::fs::{FlockOperation, flock};

use super::cache::Cache;
use crate::{clusters::Clusters, track::private_dir};

/// A call that is suspended while it holds the lock must not block the others for ever.
const LOCK_TIMEOUT: Duration = Duration::from_secs(120);

pub struct CacheFile {
    path: PathBuf,
    /// What was read, so that an unchanged cache is not written again.
    bytes: Vec<u8>,
    _lock: File,
}

impl CacheFile {
    /// Waits for the file of these clusters. Returns `None` if it cannot be used.
    pub fn lock(clusters: &Clusters) -> Option<CacheFile> {
        let path = private_dir::open("status")?.join(format!("{:016x}", key(clusters)));
        let lock = File::create(path.with_extension("lock")).ok()?;
        let (sender, receiver) = mpsc::channel();
        let wait = move || {
            if flock(&lock, FlockOperation::LockExclusive).is_ok() {
                let _ = sender.send(lock);
            }
        };
        thread::Builder::new().spawn(wait).ok()?;
        Some(CacheFile {
            _lock: receiver.recv_timeout(LOCK_TIMEOUT).ok()?,
            path,
            bytes: Vec::new(),
        })
    }

    /// Returns `None` if the file is missing or damaged.
    pub fn read(&mut self) -> Option<Cache> {
        self.bytes = fs::read(&self.path).ok()?;
        serde_json::from_slice(&self.bytes).ok()
    }

    /// Saves the cache and releases the lock.
    pub fn write(self, cache: &Cache) -> io::Result<()> {
        let bytes = serde_json::to_vec(cache)?;
        if bytes == self.bytes {
            return Ok(());
        }
        private_dir::write(&self.path, &bytes)
    }
}

/// A hash of what chooses the clusters: the host, the `PATH`, and the variables that are named
/// after a scheduler. Other variables are left out, because an engine may change them for each job.
fn key(clusters: &Clusters) -> u64 {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    rustix::system::uname().nodename().hash(&mut hasher);
    env::var_os("PATH").hash(&mut hasher);
    for cluster in clusters.iter() {
        cluster.id.hash(&mut hasher);
        let prefix = format!("{}_", cluster.kind.name.to_uppercase());
        let variables: Vec<_> = env::vars_os()
            .filter(|(name, _)| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
            .sorted()
            .collect();
        variables.hash(&mut hasher);
    }
    hasher.finish()
}
