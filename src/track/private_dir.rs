//! Directories for caches that only this user can read or write.

use std::{
    env,
    fs::{self, DirBuilder},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    process,
};

/// Returns the directory of this name, and makes it if needed. `None` if it cannot be trusted.
pub fn open(name: &str) -> Option<PathBuf> {
    let directory = path(name);
    let _ = DirBuilder::new().mode(0o700).create(&directory);
    is_private(&directory).then_some(directory)
}

pub fn remove(name: &str) {
    let directory = path(name);
    if is_private(&directory) {
        let _ = fs::remove_dir_all(directory);
    }
}

/// Renames into place, so that another process never reads half a file.
pub fn write(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = file.with_extension(process::id().to_string());
    let result = fs::write(&draft, bytes).and_then(|()| {
        // ext4 waits for the disk when a rename replaces a file, which takes longer than a query.
        let _ = fs::remove_file(file);
        fs::rename(&draft, file)
    });
    if result.is_err() {
        let _ = fs::remove_file(draft);
    }
    result
}

/// It is on a local disk, because a home directory is slow and often shared between clusters.
fn path(name: &str) -> PathBuf {
    // A batch job inherits the variable, but the directory exists only during a login.
    let base = env::var_os("XDG_RUNTIME_DIR")
        .filter(|path| Path::new(path).is_dir())
        .map_or_else(env::temp_dir, PathBuf::from);
    let user = rustix::process::geteuid().as_raw();
    base.join(format!("jobs-{name}-{user}"))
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
