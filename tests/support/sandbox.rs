//! One test's work directory and environment: the part that fake and real schedulers share.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use super::{Call, Run};

/// A name that no other test uses, and that is not the start of another one. Fit for a job on any scheduler.
pub fn unique(prefix: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!(
        "{prefix}-{}x{:04}",
        std::process::id(),
        COUNT.fetch_add(1, Ordering::Relaxed)
    )
}

pub struct Sandbox {
    root: TempDir,
    work: PathBuf,
    /// What every command starts from.
    base: Call,
}

impl Sandbox {
    pub(super) fn new(parent: &Path) -> Self {
        let root = tempfile::Builder::new()
            .prefix("test-")
            .tempdir_in(parent.canonicalize().unwrap())
            .unwrap();
        let [work, tmp] = ["work", "tmp"].map(|name| root.path().join(name));
        fs::set_permissions(root.path(), fs::Permissions::from_mode(0o755)).unwrap();
        for dir in [&work, &tmp] {
            fs::create_dir(dir).unwrap();
            // Any of the test users may run here.
            fs::set_permissions(dir, fs::Permissions::from_mode(0o777)).unwrap();
        }
        // TAB normally gives up within a second, which a busy machine can miss.
        let base = Call::in_dir(&work)
            .env("LANG", "C.UTF-8")
            .env("JOBS_COMPLETE_TIMEOUT", "30s");
        // Hints then start with `jobs`, as they do in a shell that is set up.
        let base = base.env("JOBS_COMMAND", "jobs");
        let base = [
            "TMPDIR",
            "XDG_CACHE_HOME",
            "XDG_RUNTIME_DIR",
            "XDG_STATE_HOME",
        ]
        .iter()
        .fold(base, |base, name| base.env(name, &tmp));
        Sandbox { root, work, base }
    }

    pub(super) fn configure(&mut self, change: impl FnOnce(Call) -> Call) {
        self.base = change(self.base.clone());
    }

    /// The parent of the work directory, for the harness's own files.
    pub(super) fn root(&self) -> &Path {
        self.root.path()
    }

    /// Where commands run and jobs write their output.
    pub fn dir(&self) -> &Path {
        &self.work
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.work.join(name)
    }

    /// Writes a file as the test's user, with its folders. It is executable if it starts with `#!`.
    #[track_caller]
    pub fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        let mode = if content.as_ref().starts_with(b"#!") {
            "755"
        } else {
            "644"
        };
        // A child writes it: a file that this process holds open while another test forks is "busy" when run.
        let script = r#"mkdir -p "${0%/*}" && cat >"$0" && chmod "$1" "$0""#;
        self.command("sh -c")
            .args([OsStr::new(script), path.as_os_str(), mode.as_ref()])
            .stdin(content)
            .run()
            .ok();
        path
    }

    /// A file's text; empty if it does not exist yet.
    pub fn read(&self, name: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.path(name)).unwrap_or_default()).into_owned()
    }

    /// Starts to build a command from a line that names its program.
    #[track_caller]
    pub fn command(&self, line: impl AsRef<str>) -> Call {
        self.base
            .clone()
            .args(shlex::split(line.as_ref()).expect("a command line with balanced quotes"))
    }

    #[track_caller]
    pub fn run(&self, line: impl AsRef<str>) -> Run {
        self.command(line).run()
    }

    /// Runs `jobs` with these arguments.
    #[track_caller]
    pub fn jobs(&self, arguments: impl AsRef<str>) -> Run {
        self.run(format!("jobs {}", arguments.as_ref()))
    }

    /// Runs a bash script, in which the product is `env jobs`.
    #[track_caller]
    pub fn sh(&self, script: impl AsRef<str>) -> Run {
        self.command("bash -o pipefail -c")
            .arg(script.as_ref())
            .run()
    }
}
