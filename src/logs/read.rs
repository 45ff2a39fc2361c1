//! Reading a log from its end, and following it. Only a block of it is ever in memory.

use std::{
    io::{self, Read, SeekFrom},
    path::{Path, PathBuf},
};

use crate::{
    machine::{Machine, Source},
    ui::text,
};

const BLOCK: u64 = 64 * 1024;
/// How many bytes are read a second time, to detect a file that was truncated and has grown again.
const OVERLAP: usize = 64;

/// A search for the start of a line gives up after this many bytes, since a file may have no line
/// ends at all.
pub const LONGEST_LINE: u64 = 16 << 20;

/// The offset at which the last `count` lines start. The search goes back at most `most_bytes`,
/// and stops inside a line that is longer than `LONGEST_LINE`.
fn start_of_tail(file: &mut dyn Source, count: usize, most_bytes: u64) -> io::Result<u64> {
    let size = file.seek(SeekFrom::End(0))?;
    let floor = size.saturating_sub(most_bytes);
    // The last byte ends the last line, whatever it is.
    let mut end = size.saturating_sub(1);
    let mut wanted = count;
    let mut block = Vec::new();
    let mut line_end = size;
    while end > floor && wanted > 0 {
        if line_end - end > LONGEST_LINE {
            return Ok(line_end - LONGEST_LINE);
        }
        let start = end.saturating_sub(BLOCK).max(floor);
        block.resize((end - start) as usize, 0);
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut block)?;
        for at in memchr::memrchr_iter(b'\n', &block) {
            wanted -= 1;
            line_end = start + at as u64;
            if wanted == 0 {
                return Ok(line_end + 1);
            }
        }
        end = start;
    }
    Ok(if count == 0 { size } else { floor })
}

/// The last lines that are not empty, each in its last version and made safe for a terminal.
pub fn last_lines(machine: &dyn Machine, path: &Path, count: usize) -> io::Result<Vec<String>> {
    let mut file = machine.open(path)?;
    let start = start_of_tail(&mut *file, 2 * count, BLOCK)?;
    file.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::new();
    file.take(BLOCK).read_to_end(&mut bytes)?;
    let text = readable(&bytes);
    let mut lines: Vec<String> = text
        .lines()
        .rev()
        .map(last_version)
        .filter(|line| !line.is_empty())
        .take(count)
        .collect();
    lines.reverse();
    Ok(lines)
}

/// The last version of a line that was redrawn with carriage returns, as a progress bar is. Tabs
/// become spaces.
pub fn last_version(line: &str) -> String {
    let last = line.trim_end().rsplit('\r').next().unwrap_or_default();
    last.replace('\t', "    ")
}

/// Removes colours from log text, and escapes control characters other than line ends and tabs.
pub fn readable(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    // Strip each line separately, so that an unfinished escape sequence hides only that line.
    let plain: String = text
        .split_inclusive('\n')
        .flat_map(anstream::adapter::strip_str)
        .collect();
    text::escape_except(&plain, &['\n', '\t', '\r']).into_owned()
}

/// A position in a file that is still being written. The file is polled, because inotify misses
/// writes over NFS.
pub struct Follower {
    path: PathBuf,
    offset: u64,
    /// The last bytes before `offset`, as they were when they were read.
    overlap: Vec<u8>,
}

impl Follower {
    /// Starts at the beginning of the file, or `tail` lines before its end.
    pub fn new(machine: &dyn Machine, path: &Path, tail: Option<usize>) -> io::Result<Follower> {
        let offset = match tail {
            Some(count) => start_of_tail(&mut *machine.open(path)?, count, u64::MAX)?,
            None => 0,
        };
        Ok(Follower {
            path: path.into(),
            offset,
            overlap: Vec::new(),
        })
    }

    /// Whether it is about to start in the middle of a line, because that line was too long.
    pub fn starts_within_line(&self, machine: &dyn Machine) -> io::Result<bool> {
        let mut file = machine.open(&self.path)?;
        let mut around = Vec::new();
        file.seek(SeekFrom::Start(self.offset.saturating_sub(1)))?;
        file.take(2).read_to_end(&mut around)?;
        Ok(self.offset > 0 && around.len() == 2 && around[0] != b'\n')
    }

    /// Returns the next block, which is empty at the end of the file. The flag is true if the file
    /// was truncated or replaced, and the block is from its new beginning.
    pub fn next_block(&mut self, machine: &dyn Machine) -> io::Result<(Vec<u8>, bool)> {
        // Opening the file again finds a replacement, and makes NFS check with the server.
        let mut file = machine.open(&self.path)?;
        let size = file.seek(SeekFrom::End(0))?;
        file.seek(SeekFrom::Start(self.offset - self.overlap.len() as u64))?;
        let mut bytes = Vec::new();
        file.take(BLOCK).read_to_end(&mut bytes)?;
        if size < self.offset || !bytes.starts_with(&self.overlap) {
            self.offset = 0;
            self.overlap.clear();
            return Ok((self.next_block(machine)?.0, true));
        }
        // Cut a full block at its last line end, so that no character or escape sequence is split.
        let last_line_end = memchr::memrchr(b'\n', &bytes[self.overlap.len()..])
            .filter(|_| bytes.len() as u64 == BLOCK);
        bytes.truncate(last_line_end.map_or(bytes.len(), |at| self.overlap.len() + at + 1));
        let new = bytes[self.overlap.len()..].to_vec();
        self.offset += new.len() as u64;
        self.overlap = bytes.split_off(bytes.len().saturating_sub(OVERLAP));
        Ok((new, false))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tail(text: &str, count: usize) -> &str {
        &text[start_of_tail(&mut io::Cursor::new(text.to_string()), count, u64::MAX).unwrap()
            as usize..]
    }

    #[test]
    fn a_tail_is_the_last_lines_with_or_without_a_final_newline() {
        assert_eq!(
            [
                tail("a\nb\nc\n", 2),
                tail("a\nb\nc", 2),
                tail("a\n", 5),
                tail("a\n", 0),
                tail("", 1)
            ],
            ["b\nc\n", "b\nc", "a\n", "", ""]
        );
        let long = "x".repeat(3 * BLOCK as usize);
        assert_eq!(tail(&format!("a\n{long}\nb\n"), 2), format!("{long}\nb\n"));
    }

    #[test]
    fn a_follower_notices_a_file_that_was_emptied_and_has_grown_past_its_old_size() {
        let machine = crate::machine::Local::new(std::time::Duration::ZERO);
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "one\n").unwrap();
        let mut follower = Follower::new(&machine, file.path(), None).unwrap();
        assert_eq!(
            follower.next_block(&machine).unwrap(),
            (b"one\n".to_vec(), false)
        );
        assert_eq!(follower.next_block(&machine).unwrap(), (Vec::new(), false));
        std::fs::write(&file, "second run\n").unwrap();
        assert_eq!(
            follower.next_block(&machine).unwrap(),
            (b"second run\n".to_vec(), true)
        );
    }

    #[test]
    fn nothing_in_a_log_reaches_the_terminal_as_a_command() {
        assert_eq!(
            readable(b"\x1b[31mred\x1b[0m \x1b]0;title\x07\xc2\x9b2J\n\x1b]8;unfinished\nnext\n")
                .replace("\\u{9b}", ""),
            "red 2J\nnext\n"
        );
    }
}
