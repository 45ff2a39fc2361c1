//! Runs a client's command line in a child, and sends its output to the client.

use std::{
    env,
    ffi::OsString,
    io::{Read, Write},
    thread,
    time::Duration,
};

use super::send;
use crate::{
    backend::remote::protocol::{Bytes, Forwarded, Frame},
    commands::forward,
    error::{Error, Result},
    logs::Stream,
    machine::process::{Call, Link},
    model::word,
    parallel::both,
};

/// How long the child gets to exit after it has closed its output.
const EXIT_GRACE: Duration = Duration::from_secs(10);

/// Returns the exit code, or `None` if the child was killed.
pub fn run(forwarded: &Forwarded, arguments: Vec<OsString>, stdin: Vec<u8>) -> Result<Option<i32>> {
    let failed = |error| Error::refused(format!("cannot start jobs a second time: {error}"));
    let call = Call {
        program: word::keep(&env::current_exe().map_err(failed)?.to_string_lossy()),
        args: forward::arguments(forwarded, arguments),
        ..Call::default()
    };
    let mut child = Link::start(&call, false).map_err(failed)?;
    if let (Some(mut input), Some(output), Some(errors)) = (
        child.0.stdin.take(),
        child.0.stdout.take(),
        child.0.stderr.take(),
    ) {
        thread::spawn(move || input.write_all(&stdin));
        both(
            || relay(errors, Stream::Stderr),
            || relay(output, Stream::Stdout),
        );
    }
    Ok(child.finish(EXIT_GRACE))
}

fn relay(mut pipe: impl Read, stream: Stream) {
    let mut block = vec![0; 1 << 16];
    while let Ok(count @ 1..) = pipe.read(&mut block) {
        send(&Frame::Output(stream, Bytes(block[..count].into())));
    }
}
