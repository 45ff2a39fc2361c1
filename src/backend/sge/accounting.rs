//! The accounting file, read from its end so that recent jobs cost the same however long the
//! history is.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, SeekFrom},
    path::{Path, PathBuf},
    time::Instant,
};

use memchr::memmem::Finder;

use super::{Sge, attempts::REQUEUED, record, record::Record};
use crate::{
    backend::{Partial, common::warn_unreadable},
    error::{Error, Result},
    machine::Source,
    model::{JobNumber, Time, Window, units},
};

const BLOCK: usize = 256 * 1024;
/// Records are only roughly in the order of their end times, so reading goes on this far past the
/// time needed.
pub const MARGIN: Time = 6 * 3_600;
/// With more ids or users than this, every line is parsed, with no search for bytes first.
const MAX_NEEDLES: usize = 8;
/// A record with no times gets its date from one of this many lines after it.
const NEIGHBOURS: usize = 8;

/// Which records to find, and how far back to read.
pub struct Search<'a> {
    pub users: &'a [String],
    /// The job numbers, each with its submit time if that is known. An empty map matches every job.
    pub numbers: HashMap<JobNumber, Option<Time>>,
    pub window: Window,
}

struct Scan<'a> {
    search: Search<'a>,
    /// Each matching line contains one of these byte strings. If the list is empty, any line may
    /// match.
    needles: Vec<Finder<'static>>,
    records: Vec<Record>,
    damaged: usize,
    /// The search stops at this time. A mistyped id makes it read all history, which can be tens of
    /// gigabytes.
    deadline: Option<Instant>,
}

/// The matching records, newest first; `None` if the file cannot be read.
pub fn search(sge: &Sge, search: Search) -> Result<Option<Partial<Record>>> {
    let deadline = Instant::now().checked_add(sge.runner.timeout);
    let mut scan = Scan {
        search,
        needles: Vec::new(),
        records: Vec::new(),
        damaged: 0,
        deadline,
    };
    let mut opened = false;
    let mut failures = Vec::new();
    for path in files(sge) {
        if opened
            && sge
                .machine
                .modified(&path)
                .is_some_and(|time| time < scan.horizon())
        {
            continue;
        }
        if warn_if_packed(sge, &path) {
            continue;
        }
        match sge.machine.open(&path).map(|file| scan.file(&path, file)) {
            Ok(Ok(())) => {}
            Ok(Err(error)) if error.kind() == io::ErrorKind::TimedOut => {
                let limit = units::duration(sge.runner.timeout.as_secs());
                let error = Error::unavailable(format!(
                    "Grid Engine's accounting was not all searched within {limit}"
                ));
                failures.push(
                    error.hint(
                        "check the ids, choose a shorter window, or allow more with --timeout",
                    ),
                );
                opened = true;
                break;
            }
            Ok(Err(error)) | Err(error) if opened => {
                sge.runner.ui.warn_later(unreadable(&path, error).message)
            }
            Ok(Err(error)) => return Err(unreadable(&path, error)),
            Err(_) => return Ok(None),
        }
        opened = true;
    }
    warn_unreadable(&sge.runner, "the accounting file", scan.damaged);
    Ok(opened.then_some(Partial {
        items: scan.records,
        failures,
    }))
}

pub fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::unavailable(format!("cannot read {}: {error}", path.display())).hint("try again")
}

pub fn is_gzipped(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "gz")
}

/// Whether the file is in a compressed format that cannot be read, which is any but gzip.
pub fn warn_if_packed(sge: &Sge, path: &Path) -> bool {
    let is_packed = path
        .extension()
        .is_some_and(|end| ["xz", "bz2", "zst"].iter().any(|packed| end == *packed));
    if is_packed {
        sge.runner.ui.warn_later(format!(
            "{} was not searched: only plain and gzipped files are",
            path.display()
        ));
    }
    is_packed
}

/// The file and its rotated forms, newest first.
pub fn files(sge: &Sge) -> Vec<PathBuf> {
    let name = |path: &Path| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };

    let mut files = sge.machine.entries(&sge.common_dir());
    files.retain(|path| name(path).starts_with("accounting") && !sge.machine.is_dir(path));
    files.sort_by_cached_key(|path| {
        let is_rotated = !["accounting", "accounting.jsonl"].contains(&name(path).as_str());
        (
            is_rotated,
            std::cmp::Reverse(sge.machine.modified(path)),
            name(path),
        )
    });
    files
}

impl Scan<'_> {
    /// No record that ended before this is needed.
    fn horizon(&self) -> Time {
        let earliest_job = self
            .search
            .numbers
            .values()
            .map(|submitted| submitted.unwrap_or(0))
            .min();
        earliest_job
            .unwrap_or(0)
            .max(self.search.window.since)
            .saturating_sub(MARGIN)
    }

    fn file(&mut self, path: &Path, mut file: Box<dyn Source>) -> io::Result<()> {
        let after = if path.to_string_lossy().contains(".jsonl") {
            ','
        } else {
            ':'
        };
        let mut needles: Vec<String> = self
            .search
            .numbers
            .keys()
            .map(|number| format!(":{number}{after}"))
            .collect();
        if needles.is_empty() {
            needles = self.search.users.to_vec();
        }
        if needles.len() > MAX_NEEDLES {
            needles.clear();
        }
        self.needles = needles
            .iter()
            .map(|needle| Finder::new(needle).into_owned())
            .collect();
        if is_gzipped(path) {
            return self.forwards(BufReader::new(flate2::read::MultiGzDecoder::new(file)));
        }
        let mut end = file.seek(SeekFrom::End(0))?;
        let mut block = vec![0; BLOCK];
        let mut is_last = true;
        while end > 0 && self.horizon() < Time::MAX - MARGIN {
            let start = end.saturating_sub(BLOCK as u64);
            let block = &mut block[..(end - start) as usize];
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(block)?;
            // The first line may start in the previous block. It is skipped here and read with that
            // block.
            let first_whole = memchr::memchr(b'\n', &block[..block.len() - 1])
                .filter(|_| start > 0)
                .map_or(0, |at| at + 1);
            let lines = &block[first_whole..];
            self.block(lines, std::mem::take(&mut is_last))?;
            if all_ended_before(lines, self.horizon()) {
                break;
            }
            end = start + first_whole as u64;
        }
        Ok(())
    }

    /// Reads a compressed file, which can only be read from its start.
    fn forwards(&mut self, mut reader: impl BufRead) -> io::Result<()> {
        let before = self.records.len();
        let mut block = Vec::new();
        // `keep` lowers the search depth for each job that it finds. That is valid only when
        // reading backwards, so the depths are restored after each block.
        let numbers = self.search.numbers.clone();
        let result = (|| {
            while reader.by_ref().take(BLOCK as u64).read_to_end(&mut block)? > 0 {
                reader
                    .by_ref()
                    .take(BLOCK as u64)
                    .read_until(b'\n', &mut block)?;
                let in_block = self.records.len();
                self.block(&block, false)?;
                self.records[in_block..].reverse();
                self.search.numbers.clone_from(&numbers);
                block.clear();
            }
            Ok(())
        })();
        self.records[before..].reverse();
        for record in self.records.split_off(before) {
            self.keep(record);
        }
        result
    }

    fn block(&mut self, block: &[u8], is_last: bool) -> io::Result<()> {
        if self
            .deadline
            .is_some_and(|deadline| Instant::now() > deadline)
        {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let may_match = |scan: &Scan, bytes: &[u8]| {
            scan.needles.is_empty() || scan.needles.iter().any(|n| n.find(bytes).is_some())
        };
        if !is_last && !self.search.numbers.is_empty() && !may_match(self, block) {
            return Ok(());
        }
        for (index, line) in lines_backwards(block).enumerate() {
            let looks_whole = || {
                line.ends_with(b"}")
                    || memchr::memchr_iter(b':', line).count() + 1 >= record::FIELDS
            };
            if !may_match(self, line) && looks_whole() {
                continue;
            }
            let parsed = parse(line);
            self.damaged += usize::from(
                parsed
                    .as_ref()
                    .is_none_or(|(_, after_remains)| *after_remains),
            );
            let Some((record, _)) = parsed else { continue };
            // A record with no times at all is taken to be as old as the one that was written after
            // it.
            let is_undated =
                record.ended_at.or(record.submitted_at).is_none() && self.search.numbers.is_empty();
            let next_end = || {
                lines_backwards(block)
                    .take(index)
                    .skip(index.saturating_sub(NEIGHBOURS))
                    .filter_map(|line| parse(line)?.0.ended_at)
                    .last()
            };
            if !is_undated || self.search.window.contains(next_end().unwrap_or(Time::MAX)) {
                self.keep(record);
            }
        }
        Ok(())
    }

    fn keep(&mut self, record: Record) {
        if !self.search.users.is_empty() && !self.search.users.contains(&record.owner) {
            return;
        }
        if !self.search.numbers.is_empty() {
            let Some(bound) = self.search.numbers.get_mut(&record.number) else {
                return;
            };
            // A job that is neither an array nor parallel needs only its last record, so
            // `Time::MAX` ends the search for it. Other jobs have records back to their submit
            // time.
            let is_all = record.task == 0
                && record.parallel_environment.is_empty()
                && record.submitted_at.is_some();
            *bound = match (*bound, record.submitted_at) {
                _ if is_all => Some(Time::MAX),
                // A task that asks to be run again gives its array a new submit time.
                (Some(time), Some(submitted)) if record.failed == REQUEUED && time < Time::MAX => {
                    Some(time.min(submitted))
                }
                (bound, submitted) => bound.or(submitted),
            };
        } else if record.ended_at.is_some_and(|time| time < self.horizon()) {
            return;
        }
        self.records.push(record);
    }
}

/// Whether all records in the block ended before the horizon. One old record is not enough, because
/// a host that lost its connection reports its jobs late.
pub fn all_ended_before(block: &[u8], horizon: Time) -> bool {
    if horizon <= 0 {
        return false;
    }
    let mut ends = lines_backwards(block)
        .filter_map(parse)
        .filter_map(|(record, _)| record.ended_at)
        .peekable();
    ends.peek().is_some() && ends.all(|time| time < horizon)
}

/// Parses a line. The flag is true if damaged data stood before the record.
pub fn parse(line: &[u8]) -> Option<(Record, bool)> {
    // A crash of a file server can leave a run of zero bytes.
    let start = memchr::memrchr(0, line).map_or(0, |at| at + 1);
    let (record, after_remains) = record::parse(&String::from_utf8_lossy(&line[start..]))?;
    Some((record, after_remains || start > 0))
}

/// The lines that should hold records.
fn lines_backwards(block: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut end = block.len();
    let starts = memchr::memrchr_iter(b'\n', block)
        .map(|at| at + 1)
        .chain([0]);
    let lines =
        starts.map(move |start| block[start..std::mem::replace(&mut end, start)].trim_ascii());
    lines.filter(|line| line.len() > 1 && !line.starts_with(b"#"))
}
