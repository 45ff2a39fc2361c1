//! Slurm's text output as rows of fields.
//!
//! Slurm escapes nothing, and names and paths can hold any byte. So every field, the last one too,
//! is followed by a separator that is drawn anew for each run: byte 0x1F and four random letters.
//! The reader takes it from the first row, whose first field is never a user's text, and so reads
//! recorded output as well.

use std::{
    hash::{BuildHasher, RandomState},
    sync::LazyLock,
};

use memchr::memchr_iter;

use crate::machine::process::Call;

pub const MARK: char = '\x1f';
const LETTERS: usize = 4;

pub static SEPARATOR: LazyLock<String> = LazyLock::new(|| {
    let letters = RandomState::new()
        .hash_one(0)
        .to_le_bytes()
        .map(|byte| char::from(b'a' + byte % 26));
    [MARK]
        .into_iter()
        .chain(letters.into_iter().take(LETTERS))
        .collect()
});

/// The `--Format` option of squeue and sinfo, with no field padded or cut.
pub fn format(fields: &[&str]) -> String {
    format!(
        "--Format={}",
        fields
            .iter()
            .map(|field| format!("{field}:0{}", *SEPARATOR))
            .collect::<Vec<_>>()
            .join(",")
    )
}

pub fn is_requested_by(call: &Call) -> bool {
    call.args
        .iter()
        .any(|argument| argument.as_encoded_bytes().contains(&(MARK as u8)))
}

#[derive(Debug, PartialEq)]
pub enum RowError {
    /// A row with too few or too many fields.
    WrongFieldCount,
    CutOff,
}

/// Lines between rows, such as a site's banner, are passed over.
pub fn rows<const N: usize>(output: &str) -> impl Iterator<Item = Result<[&str; N], RowError>> {
    rows_with(output, [true; N])
}

/// Like `rows`, for an output that has only the columns that are marked. The others are empty.
pub fn rows_with<const N: usize>(
    output: &str,
    has_column: [bool; N],
) -> impl Iterator<Item = Result<[&str; N], RowError>> {
    let columns: Vec<usize> = (0..N).filter(|column| has_column[*column]).collect();
    let separator = output
        .find(MARK)
        .and_then(|at| output.get(at..=at + LETTERS));
    // Most fields are a few bytes long, so this is faster than a search for the whole separator.
    let next = move |text: &str| {
        let separator: &[u8; 1 + LETTERS] = separator?.as_bytes().first_chunk()?;
        let text = text.as_bytes();
        memchr_iter(MARK as u8, text).find(|at| text[*at..].starts_with(separator))
    };
    let mut rest = output;
    std::iter::from_fn(move || {
        let Some(first_end) = next(rest) else {
            // The last line of a whole output has its newline.
            let is_cut = rest.contains(MARK) || !(rest.is_empty() || rest.ends_with('\n'));
            rest = "";
            return is_cut.then_some(Err(RowError::CutOff));
        };
        rest = &rest[rest[..first_end].rfind('\n').map_or(0, |at| at + 1)..];
        let start = rest;
        let mut fields = [""; N];
        let mut count = 0;
        while count < columns.len() || !(rest.is_empty() || rest.starts_with(['\n', '\r'])) {
            let Some(end) = next(rest) else { break };
            if let Some(column) = columns.get(count) {
                fields[*column] = &rest[..end];
            }
            rest = &rest[end + 1 + LETTERS..];
            count += 1;
        }
        if count == columns.len() && (rest.is_empty() || rest.starts_with(['\n', '\r'])) {
            return Some(Ok(fields));
        }
        // The row is malformed. Continue after the first separator that ends a line, so that the
        // next row is not lost too.
        let mut after_fields = start
            .match_indices(separator?)
            .map(|(at, _)| &start[at + 1 + LETTERS..]);
        let resume = after_fields.find(|after| after.starts_with(['\n', '\r']));
        rest = resume.unwrap_or_default();
        Some(Err(if resume.is_some() {
            RowError::WrongFieldCount
        } else {
            RowError::CutOff
        }))
    })
}
