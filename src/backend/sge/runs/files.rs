//! The parts of the accounting files that a window needs, and their lines.

use std::{
    io::{self, Read, SeekFrom},
    path::{Path, PathBuf},
};

use flate2::read::MultiGzDecoder;

use crate::{
    backend::sge::{
        Sge,
        accounting::{self, is_gzipped, unreadable},
    },
    error::Result,
    machine::Source,
    model::Time,
};

const BLOCK: usize = 256 * 1024;

/// A range of bytes. Its end is fixed before reading starts, because the file keeps growing.
pub struct Part {
    path: PathBuf,
    start: u64,
    end: u64,
}

pub fn size(parts: &[Part]) -> u64 {
    parts.iter().map(|part| part.end - part.start).sum()
}

/// The parts that have every record which ended since this time, oldest first. `None` if the
/// current file cannot be opened.
pub fn parts(sge: &Sge, since: Time) -> Result<Option<Vec<Part>>> {
    let horizon = since.saturating_sub(accounting::MARGIN);
    let mut parts = Vec::new();
    for path in accounting::files(sge) {
        let is_old = sge
            .machine
            .modified(&path)
            .is_some_and(|time| time < horizon);
        if (is_old && !parts.is_empty()) || accounting::warn_if_packed(sge, &path) {
            continue;
        }
        match sge.machine.open(&path) {
            Ok(file) => {
                parts.push(part(&path, file, horizon).map_err(|error| unreadable(&path, error))?)
            }
            Err(_) if parts.is_empty() => return Ok(None),
            Err(error) => sge.runner.ui.warn_later(unreadable(&path, error).message),
        }
    }
    parts.reverse();
    Ok(Some(parts).filter(|parts| !parts.is_empty()))
}

/// Steps back from the end, in ever longer steps, to a block whose records are all too old.
fn part(path: &Path, mut file: Box<dyn Source>, horizon: Time) -> io::Result<Part> {
    let end = file.seek(SeekFrom::End(0))?;
    let mut part = Part {
        path: path.into(),
        start: 0,
        end,
    };
    let mut block = vec![0; BLOCK];
    let mut back = BLOCK as u64;
    while back < end && !is_gzipped(path) {
        file.seek(SeekFrom::Start(end - back))?;
        file.read_exact(&mut block)?;
        let first = memchr::memchr(b'\n', &block).map_or(0, |at| at + 1);
        let last = memchr::memrchr(b'\n', &block).map_or(0, |at| at + 1);
        if accounting::all_ended_before(&block[first..last], horizon) {
            part.start = end - back + last as u64;
            break;
        }
        back += (back / 4).max(BLOCK as u64);
    }
    Ok(part)
}

/// Calls `take` for each line that should hold a record, and `report` with the bytes read so far.
pub fn each_line(
    sge: &Sge,
    parts: &[Part],
    report: &mut dyn FnMut(u64),
    mut take: impl FnMut(&[u8]),
) -> Result<()> {
    let mut done = 0;
    for part in parts {
        let mut read = || {
            let mut file = sge.machine.open(&part.path)?;
            file.seek(SeekFrom::Start(part.start))?;
            let file = Counted(file.take(part.end - part.start), |bytes| {
                done += bytes;
                report(done);
            });
            if is_gzipped(&part.path) {
                lines(MultiGzDecoder::new(file), &mut take)
            } else {
                lines(file, &mut take)
            }
        };
        read().map_err(|error| unreadable(&part.path, error))?;
    }
    Ok(())
}

fn lines(mut reader: impl Read, take: &mut impl FnMut(&[u8])) -> io::Result<()> {
    let mut offer = |line: &[u8]| {
        let line = line.trim_ascii();
        if line.len() > 1 && !line.starts_with(b"#") {
            take(line);
        }
    };
    let mut block = vec![0; BLOCK];
    // The length of the unfinished line at the start of the block.
    let mut kept = 0;
    loop {
        let filled = kept + reader.read(&mut block[kept..])?;
        if filled == kept {
            offer(&block[..kept]);
            return Ok(());
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &block[..filled]) {
            offer(&block[start..end]);
            start = end + 1;
        }
        // No record fills a block. Only the end of such a line is kept, since a record may follow
        // the zero bytes that a crash has left.
        if filled - start == BLOCK {
            start = BLOCK / 2;
        }
        block.copy_within(start..filled, 0);
        kept = filled - start;
    }
}

/// A reader that tells a function how many bytes each read gave.
struct Counted<R, F>(R, F);

impl<R: Read, F: FnMut(u64)> Read for Counted<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        (self.1)(bytes as u64);
        Ok(bytes)
    }
}
