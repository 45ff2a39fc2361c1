//! What differs between a terminal and a pipe.

use std::io::{self, IsTerminal, Write};

use crate::{error::Result, logs};

/// Whether both stdin and stdout are a terminal.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// On a terminal, control characters are removed. A pipe gets the bytes unchanged.
pub fn write(mut out: impl Write + IsTerminal, bytes: &[u8]) -> Result<()> {
    if out.is_terminal() {
        out.write_all(logs::readable(bytes).as_bytes())?;
    } else {
        out.write_all(bytes)?;
    }
    Ok(out.flush()?)
}

/// Like `write`, to stdout.
pub fn print(bytes: &[u8]) -> Result<()> {
    write(io::stdout().lock(), bytes)
}
