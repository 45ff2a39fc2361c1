//! The files that hold the receipts, one JSON record on each line.
//!
//! No file changes after it is written, so writers need no lock, also on a shared file system. Each
//! receipt starts in a file of its own. When there are many, a writer joins them into one pack. A
//! file's name has the range of its submit times, so a look-up reads only a few files.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    ops::RangeInclusive,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use crate::model::Time;

const RECEIPTS_IN_PACK: usize = 200;
const MAX_PACKS: usize = 600;
const MAX_BYTES: u64 = 100 << 20;
/// A draft or a lock that is older than this was left by a process that died.
const ABANDONED_AFTER: Duration = Duration::from_secs(300);

const SINGLE: &str = "one";
const PACK: &str = "pack";
const DRAFT: &str = "draft";

pub struct Store {
    pub directory: PathBuf,
}

/// A file named `KIND.FIRST.LAST.UNIQUE.jsonl`.
struct Entry {
    path: PathBuf,
    kind: String,
    first: Time,
    last: Time,
}

impl Entry {
    fn of(path: PathBuf) -> Option<Entry> {
        let mut parts = path.file_name()?.to_str()?.split('.');
        Some(Entry {
            kind: parts.next()?.into(),
            first: parts.next()?.parse().ok()?,
            last: parts.next()?.parse().ok()?,
            path,
        })
    }
}

fn is_abandoned(path: &Path) -> bool {
    let age = || fs::metadata(path).ok()?.modified().ok()?.elapsed().ok();
    age().is_some_and(|age| age > ABANDONED_AFTER)
}

impl Store {
    /// A receipt says what `retry` runs, so the directory must be one that nobody else can write to.
    fn check_owner(&self) -> io::Result<()> {
        let found = fs::metadata(&self.directory)?;
        if found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o022 == 0 {
            Ok(())
        } else {
            Err(io::Error::other("another user can write to it"))
        }
    }

    fn entries(&self) -> Vec<Entry> {
        let Ok(entries) = self
            .check_owner()
            .and_then(|()| fs::read_dir(&self.directory))
        else {
            return Vec::new();
        };
        entries
            .flatten()
            .filter_map(|entry| Entry::of(entry.path()))
            .collect()
    }

    /// The content of every file that may have a receipt from one of these periods.
    pub fn read(&self, periods: &[RangeInclusive<Time>]) -> Vec<Vec<u8>> {
        const ATTEMPTS: usize = 3;
        let mut contents = Vec::new();
        for _ in 0..ATTEMPTS {
            // If a file has just been packed, the directory is listed again to find the pack.
            let mut has_moved = false;
            contents.clear();
            for entry in self.entries() {
                let overlaps = |period: &RangeInclusive<Time>| {
                    entry.first <= *period.end() && entry.last >= *period.start()
                };
                if entry.kind != DRAFT && periods.iter().any(overlaps) {
                    match fs::read(&entry.path) {
                        Ok(content) => contents.push(content),
                        Err(error) => has_moved |= error.kind() == io::ErrorKind::NotFound,
                    }
                }
            }
            if !has_moved {
                break;
            }
        }
        contents
    }

    /// Adds one line.
    pub fn add(&self, time: Time, line: &str) -> io::Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.directory)?;
        self.check_owner()?;
        self.write(SINGLE, time, time, format!("{line}\n").as_bytes())?;
        // The receipt is safe. If packing fails, the next writer tries again.
        let _ = self.pack_if_due();
        Ok(())
    }

    /// Writes a draft and renames it, so that a reader never sees half a file.
    fn write(&self, kind: &str, first: Time, last: Time, content: &[u8]) -> io::Result<()> {
        let unique = format!(
            "{:x}-{:x}",
            jiff::Timestamp::now().as_nanosecond(),
            std::process::id()
        );
        let path = |kind| {
            self.directory
                .join(format!("{kind}.{first}.{last}.{unique}.jsonl"))
        };
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path(DRAFT))?;
        let mut written = file.write_all(content);
        if kind == PACK {
            // The files that a pack replaces are deleted next.
            written = written.and_then(|()| file.sync_all());
        }
        written
            .and_then(|()| fs::rename(path(DRAFT), path(kind)))
            .inspect_err(|_| drop(fs::remove_file(path(DRAFT))))
    }

    fn pack_if_due(&self) -> io::Result<()> {
        let singles = || {
            let mut entries = self.entries();
            entries.retain(|entry| entry.kind == SINGLE);
            Some(entries).filter(|entries| entries.len() >= RECEIPTS_IN_PACK)
        };
        if singles().is_none() {
            return Ok(());
        }
        // The lock only saves work. Two writers that pack at once would store some receipts twice.
        let lock = self.directory.join("packing");
        if is_abandoned(&lock) {
            fs::remove_file(&lock)?;
        }
        File::create_new(&lock)?;
        let packed = singles().map_or(Ok(()), |singles| self.pack(singles));
        self.drop_oldest();
        fs::remove_file(lock).and(packed)
    }

    fn pack(&self, mut singles: Vec<Entry>) -> io::Result<()> {
        singles.sort_by_key(|entry| entry.first);
        let mut content = Vec::new();
        singles.retain(|entry| {
            let Ok(line) = fs::read(&entry.path) else {
                return false;
            };
            // A damaged file may lack its line end, and must not spoil the next line.
            content.extend(line.trim_ascii_end());
            content.push(b'\n');
            true
        });
        if let Some((first, last)) = singles.first().zip(singles.last()) {
            self.write(PACK, first.first, last.last, &content)?;
        }
        singles
            .iter()
            .try_for_each(|entry| fs::remove_file(&entry.path))
    }

    fn drop_oldest(&self) {
        let mut entries = self.entries();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.last));
        let (mut packs, mut bytes) = (0, 0);
        for entry in entries {
            if entry.kind == PACK {
                packs += 1;
                bytes += fs::metadata(&entry.path).map_or(0, |file| file.len());
            }
            let is_surplus = entry.kind == PACK && (packs > MAX_PACKS || bytes > MAX_BYTES);
            if is_surplus || (entry.kind == DRAFT && is_abandoned(&entry.path)) {
                let _ = fs::remove_file(entry.path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(store: &Store, period: RangeInclusive<Time>) -> Vec<String> {
        let text = String::from_utf8_lossy(&store.read(&[period]).concat()).into_owned();
        let mut lines: Vec<String> = text.lines().map(String::from).collect();
        lines.sort();
        lines
    }

    fn new_store(parent: &tempfile::TempDir) -> Store {
        Store {
            directory: parent.path().join("receipts"),
        }
    }

    #[test]
    fn fifty_writers_lose_and_repeat_nothing_while_they_pack() {
        let parent = tempfile::tempdir().unwrap();
        let store = &new_store(&parent);
        std::thread::scope(|scope| {
            for writer in 0..50 {
                scope.spawn(move || {
                    for time in (0..20).map(|round| round * 50 + writer) {
                        store.add(time, &format!("{time:04}")).unwrap();
                    }
                });
            }
        });
        let expected: Vec<String> = (0..1000).map(|time| format!("{time:04}")).collect();
        assert_eq!(lines(store, 0..=1000), expected);
        assert!(store.entries().iter().any(|entry| entry.kind == PACK));
    }

    #[test]
    fn a_cut_off_receipt_spoils_no_other_in_its_pack() {
        let parent = tempfile::tempdir().unwrap();
        let store = new_store(&parent);
        store.add(0, "whole").unwrap();
        fs::write(&store.entries()[0].path, "wh").unwrap();
        for time in 1..RECEIPTS_IN_PACK {
            store.add(time as Time, "other").unwrap();
        }
        assert_eq!(store.entries().len(), 1);
        assert_eq!(
            lines(&store, 0..=0)
                .iter()
                .filter(|line| *line == "other")
                .count(),
            RECEIPTS_IN_PACK - 1
        );
    }

    #[test]
    fn the_oldest_packs_are_dropped() {
        let parent = tempfile::tempdir().unwrap();
        let store = new_store(&parent);
        store.add(9_000, "newest").unwrap();
        for time in 0..MAX_PACKS + 5 {
            fs::write(
                store.directory.join(format!("pack.{time}.{time}.x.jsonl")),
                format!("{time}\n"),
            )
            .unwrap();
        }
        store.drop_oldest();
        assert_eq!(lines(&store, 0..=5), ["5"]);
        assert_eq!(lines(&store, 9_000..=9_000), ["newest"]);
    }
}
