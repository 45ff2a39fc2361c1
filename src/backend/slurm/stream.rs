//! Reads the rows of a long output while the command still writes it.

use std::sync::{Arc, mpsc};

use super::{Slurm, table};
use crate::{
    backend::common::warn_unreadable,
    error::Result,
    machine::process::{Call, Reply},
    parallel::both,
};

/// How many parts of the output may wait to be read.
const PARTS_AHEAD: usize = 4;

/// Calls `run` to make the call, and meanwhile calls `read` for each row that arrives.
///
/// Returns the result of `run`, and the start of the first row that has not been read. The stdout
/// of the reply continues that text.
pub fn read_while_running<T: Send, const N: usize>(
    slurm: &Slurm,
    mut call: Call,
    has_column: [bool; N],
    run: impl FnOnce(&Call) -> T + Send,
    mut read: impl FnMut([&str; N]) -> Option<()>,
) -> (T, String) {
    let program = call.program;
    let (sender, parts) = mpsc::sync_channel(PARTS_AHEAD);
    // A recording needs the whole reply.
    call.stream = (!slurm.machine.is_recorded()).then_some(sender);
    let read_parts = || {
        let mut unread = String::new();
        let mut unreadable = 0;
        for part in parts {
            unread += &part;
            let whole = whole_rows(&unread, has_column, &mut read);
            unreadable += whole.unreadable;
            unread.drain(..whole.length);
        }
        warn_unreadable(&slurm.runner, program, unreadable);
        unread
    };
    // The call is dropped when it ends, which closes the channel.
    both(move || run(&call), read_parts)
}

/// Makes the call, and meanwhile calls `read` with the lines that arrive. Returns the whole reply,
/// and the length of its stdout that has been read.
pub fn preview(
    slurm: &Slurm,
    call: &Call,
    mut read: impl FnMut(&str),
) -> (Result<Arc<Reply>>, usize) {
    let (sender, parts) = mpsc::sync_channel(PARTS_AHEAD);
    let call = Call {
        stream: Some(sender),
        keeps_streamed: true,
        ..call.clone()
    };
    let read_parts = || {
        let mut length = 0;
        for part in parts {
            read(&part);
            length += part.len();
        }
        length
    };
    both(move || slurm.run(&call), read_parts)
}

/// The start of a text, up to the end of its last whole row.
#[derive(Default)]
struct WholeRows {
    length: usize,
    unreadable: usize,
}

/// Reads the rows of a text that may end in mid-row.
fn whole_rows<const N: usize>(
    text: &str,
    has_column: [bool; N],
    mut read: impl FnMut([&str; N]) -> Option<()>,
) -> WholeRows {
    let last_column = has_column.iter().rposition(|has| *has).unwrap_or(0);
    let mut whole = WholeRows::default();
    let mut unreadable = 0;
    for row in table::rows_with(text, has_column) {
        let Ok(fields) = row else {
            unreadable += 1;
            continue;
        };
        unreadable += usize::from(read(fields).is_none());
        let last = fields[last_column];
        let end = last.as_ptr().addr() - text.as_ptr().addr() + last.len();
        whole = WholeRows {
            length: end + table::SEPARATOR.len(),
            unreadable,
        };
    }
    whole
}
