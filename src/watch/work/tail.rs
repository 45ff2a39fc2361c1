//! Follows one log, and keeps only its last lines.

use std::{
    io,
    sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError},
    time::Duration,
};

use crate::{
    backend::remote::{Session, protocol::Request},
    error::Result,
    logs,
    logs::{Follower, Log, Stream},
    machine::Machine,
    model::Job,
    watch::message::Tail,
};

const MAX_LINES: usize = 2_000;
const MAX_BYTES: usize = 512 * 1024;
const LONGEST_LINE: usize = 2_000;
const PAUSE: Duration = Duration::from_millis(500);
/// A search may list directories, so it is repeated less often.
const SEARCH_PAUSE: Duration = Duration::from_secs(2);
/// Reading stops after this many blocks, so that a log that grows very fast is still shown.
const MAX_BLOCKS: usize = 1_000;

/// Calls `report` each time that the log changes, until the sender of `stop` is dropped.
pub fn run(
    machine: &dyn Machine,
    job: &Job,
    stream: Stream,
    stop: &Receiver<()>,
    report: impl Fn(Result<Tail>),
) {
    let is_wanted_after = |pause| stop.recv_timeout(pause) != Err(RecvTimeoutError::Disconnected);
    let (log, mut follower) = loop {
        match open(machine, job, stream) {
            Ok(opened) => break opened,
            Err(error) => report(Err(error)),
        }
        if !is_wanted_after(SEARCH_PAUSE) {
            return;
        }
    };
    let mut kept = TailBuffer::default();
    let mut last_warning = None;
    loop {
        let grown = kept.read(machine, &mut follower, || {
            stop.try_recv() != Err(TryRecvError::Disconnected)
        });
        let warning = match grown {
            Err(_) => Some("can no longer be read"),
            _ => warning_about(&log),
        };
        if last_warning.replace(warning) != Some(warning) || grown.is_ok_and(|grown| grown) {
            report(Ok(Tail {
                path: log.path.clone(),
                is_remote: false,
                warning,
                dropped: kept.dropped,
                lines: kept.lines(),
            }));
        }
        if !is_wanted_after(PAUSE) {
            return;
        }
    }
}

fn warning_about(log: &Log) -> Option<&'static str> {
    if log.rewritten {
        Some("changed after the job's end")
    } else {
        log.guessed.then_some("a guess")
    }
}

/// Like `run`, for a job of a remote cluster.
pub fn run_remote(
    remote: &Session,
    job: &Job,
    stream: Stream,
    stop: &Receiver<()>,
    report: impl Fn(Result<Tail>),
) {
    let mut checksum = None;
    loop {
        match remote.ask::<Option<(u32, Tail)>>(Request::Tail {
            job: Box::new(job.clone()),
            stream,
            checksum,
        }) {
            Ok(None) => {}
            Ok(Some((new, mut tail))) => {
                checksum = Some(new);
                for line in &mut tail.lines {
                    *line = logs::readable(line.as_bytes()).to_string();
                }
                report(Ok(tail));
            }
            Err(error) => {
                checksum = None;
                report(Err(error));
            }
        }
        if stop.recv_timeout(SEARCH_PAUSE) == Err(RecvTimeoutError::Disconnected) {
            return;
        }
    }
}

/// The end of a log for a client on another machine, with its checksum, unless that is `known`.
pub fn tail_for_client(
    machine: &dyn Machine,
    job: &Job,
    stream: Stream,
    known: Option<u32>,
) -> Result<Option<(u32, Tail)>> {
    let (log, mut follower) = open(machine, job, stream)?;
    let mut kept = TailBuffer::default();
    kept.read(machine, &mut follower, || true)
        .map_err(|error| logs::unreadable(&log, &error))?;
    let mut crc = flate2::Crc::new();
    crc.update(&kept.bytes);
    let tail = || Tail {
        path: log.path.to_string_lossy().into_owned().into(),
        is_remote: true,
        warning: warning_about(&log),
        dropped: 0,
        lines: kept.lines(),
    };
    Ok((known != Some(crc.sum())).then(|| (crc.sum(), tail())))
}

fn open(machine: &dyn Machine, job: &Job, stream: Stream) -> Result<(Log, Follower)> {
    let log = logs::find(machine, job, stream)?;
    let follower = Follower::new(machine, &log.path, Some(MAX_LINES))
        .map_err(|error| logs::unreadable(&log, &error))?;
    Ok((log, follower))
}

#[derive(Default)]
struct TailBuffer {
    bytes: Vec<u8>,
    dropped: u64,
}

impl TailBuffer {
    /// Returns whether anything changed.
    fn read(
        &mut self,
        machine: &dyn Machine,
        follower: &mut Follower,
        is_wanted: impl Fn() -> bool,
    ) -> io::Result<bool> {
        let mut has_changed = false;
        for _ in (0..MAX_BLOCKS).take_while(|_| is_wanted()) {
            let (block, restarted) = follower.next_block(machine)?;
            if restarted {
                *self = TailBuffer::default();
            } else if block.is_empty() {
                break;
            }
            self.add(&block);
            has_changed = true;
        }
        Ok(has_changed)
    }

    fn add(&mut self, block: &[u8]) {
        self.bytes.extend_from_slice(block);
        let by_lines = memchr::memrchr_iter(b'\n', &self.bytes)
            .nth(MAX_LINES)
            .map_or(0, |at| at + 1);
        let start = by_lines.max(self.bytes.len().saturating_sub(MAX_BYTES));
        self.dropped += memchr::memchr_iter(b'\n', &self.bytes[..start]).count() as u64;
        self.bytes.drain(..start);
    }

    /// The lines to show.
    fn lines(&self) -> Vec<String> {
        let shown =
            |line: &str| crate::ui::text::cut(&logs::last_version(line), LONGEST_LINE).into_owned();
        logs::readable(&self.bytes).lines().map(shown).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_end_of_a_log_is_kept_however_its_lines_run() {
        let mut kept = TailBuffer::default();
        for block in 0..5 {
            let text: String = (0..1000).map(|n| format!("{block}-{n}\n")).collect();
            kept.add(text.as_bytes());
        }
        let lines = kept.lines();
        assert_eq!(
            (kept.dropped, lines.len(), &*lines[0], &*lines[1999]),
            (3000, MAX_LINES, "3-0", "4-999")
        );
        for _ in 0..20 {
            kept.add(&[b'x'; 100_000]);
        }
        assert_eq!(
            (
                kept.dropped,
                kept.bytes.len(),
                kept.lines()[0].chars().count()
            ),
            (5000, MAX_BYTES, LONGEST_LINE)
        );
    }

    #[test]
    fn a_line_shows_its_last_state_and_no_sequence_even_one_split_between_reads() {
        let mut kept = TailBuffer::default();
        kept.add(b"10%\r50%\r\x1b[3");
        kept.add(b"2m100%\x1b[0m\r\n\n\x1b]0;title\x07\x1b[2Ja\tb\x08");
        assert_eq!(kept.lines(), ["100%", "", "a    b"]);
    }
}
