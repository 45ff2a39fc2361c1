//! A reader for the usual accounting line, which allocates nothing. It takes only the records of
//! jobs that ran to their end, and leaves every other line to `record::parse`.

use crate::{
    backend::sge::record::{self, FIELDS},
    model::{JobNumber, Time},
};

/// Univa's field for the peak resident memory of the whole job, which is the last one needed.
const MAX_RSS: usize = 47;
/// Univa writes times in milliseconds.
const MILLISECONDS: u64 = 100_000_000_000;

pub struct Line<'a> {
    pub queue: &'a str,
    pub host: &'a str,
    pub owner: &'a str,
    pub name: &'a str,
    pub account: &'a str,
    pub project: &'a str,
    pub parallel_environment: &'a [u8],
    pub category: &'a [u8],
    pub number: JobNumber,
    pub task: u32,
    pub slots: u32,
    pub submitted_at: Time,
    pub started_at: Time,
    pub ended_at: Time,
    pub exit_status: u32,
    pub wallclock: u64,
    pub cpu_seconds: f64,
    pub resident: u64,
    pub virtual_size: u64,
}

/// 0 or 1, and the same for all records of a job: the parity of the job number's last digit.
pub fn parity(line: &[u8]) -> u8 {
    let after_number = if line.starts_with(b"{") {
        memchr::memchr(b',', line)
    } else {
        memchr::memchr_iter(b':', line).nth(5)
    };
    after_number.map_or(0, |at| line[at - 1] & 1)
}

pub fn read(line: &[u8]) -> Option<Line<'_>> {
    let mut fields: [&[u8]; MAX_RSS + 1] = [&[]; MAX_RSS + 1];
    let mut count = 0;
    let mut start = 0;
    for (field, end) in fields
        .iter_mut()
        .zip(memchr::memchr_iter(b':', line).chain([line.len()]))
    {
        *field = &line[start..end];
        start = end + 1;
        count += 1;
    }
    let has_extras = whole(fields[10])? >= MILLISECONDS && count > FIELDS;
    let is_usual = (count == FIELDS || has_extras)
        && fields[11] == b"0"
        && fields[41] == b"NONE"
        && !fields[0].contains(&0);
    if !is_usual {
        return None;
    }
    let largest_process = whole(fields[16])?.saturating_mul(1024);
    Some(Line {
        queue: text(fields[0])?,
        host: text(fields[1])?,
        owner: str::from_utf8(fields[3]).ok()?,
        name: str::from_utf8(fields[4]).ok()?,
        account: text(fields[6])?,
        project: text(fields[31])?,
        parallel_environment: fields[33],
        // Where a family leaves the category out, the requests are in another field.
        category: Some(fields[39]).filter(|category| !has_extras || *category != b"NONE")?,
        number: whole(fields[5])?,
        task: whole(fields[35])?.try_into().ok()?,
        slots: whole(fields[34])?.try_into().ok()?,
        submitted_at: time(fields[8])?,
        started_at: time(fields[9])?,
        ended_at: time(fields[10])?,
        exit_status: whole(fields[12])?.try_into().ok()?,
        wallclock: whole(fields[13])?,
        cpu_seconds: str::from_utf8(fields[36]).ok().and_then(record::number)?,
        resident: whole(fields[MAX_RSS]).unwrap_or(0).max(largest_process),
        virtual_size: whole(fields[42])?,
    })
}

fn text(field: &[u8]) -> Option<&str> {
    match field {
        b"NONE" | b"undefined" => Some(""),
        _ => str::from_utf8(field).ok(),
    }
}

/// The whole part of a number such as `600` or `600.250000`.
fn whole(field: &[u8]) -> Option<u64> {
    let mut number: u64 = 0;
    for byte in field {
        match byte {
            b'0'..=b'9' => {
                number = number
                    .checked_mul(10)?
                    .checked_add(u64::from(byte - b'0'))?
            }
            b'.' => break,
            _ => return None,
        }
    }
    (!field.is_empty()).then_some(number)
}

fn time(field: &[u8]) -> Option<Time> {
    let number = whole(field)?;
    let seconds = if number >= MILLISECONDS {
        number / 1000
    } else {
        number
    };
    (100_000_000..MILLISECONDS)
        .contains(&seconds)
        .then_some(seconds as Time)
}
