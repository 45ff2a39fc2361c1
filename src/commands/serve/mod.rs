//! `jobs serve`, which a client starts over ssh. It answers requests on stdin until that is closed.

mod answers;
mod child;

use std::{
    io::{self, BufRead, Write},
    sync::{
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::Duration,
};

use serde::Serialize;

use super::{Context, args::DEFAULT_TIMEOUT};
use crate::{
    backend::remote::{
        VERSION,
        protocol::{FRAME_MARK, Frame, Hello, Message, PROTOCOL, REPLY_MARK},
    },
    config::Config,
    error::{Error, Exit, Result},
    machine::{Local, Machine, process},
    ui::Ui,
};

/// The client gives up if it hears nothing for its time-out, which is at least one second.
const BUSY_INTERVAL: Duration = Duration::from_millis(250);

static IS_BUSY: AtomicBool = AtomicBool::new(false);

/// Answer the requests of this program on another machine
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

pub fn run() -> Result<Exit> {
    send(&Frame::Hello(Hello {
        protocol: PROTOCOL,
        version: VERSION.into(),
        user: Local::new(DEFAULT_TIMEOUT).user()?.into(),
    }));
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        for line in io::stdin().lock().split(b'\n').map_while(io::Result::ok) {
            let _ = sender.send(line);
        }
        end();
    });
    thread::spawn(|| {
        loop {
            thread::sleep(BUSY_INTERVAL);
            if IS_BUSY.load(Relaxed) {
                send(&Frame::Busy);
            }
        }
    });
    let mut context = None;
    for line in requests {
        IS_BUSY.store(true, Relaxed);
        let reply =
            answer(&mut context, &line).unwrap_or_else(|error| encode(&Err::<(), _>(error)));
        IS_BUSY.store(false, Relaxed);
        for text in context.iter().flat_map(|cx| cx.ui.take_warnings()) {
            send(&Frame::Warning(text));
        }
        write_line(REPLY_MARK, &reply);
    }
    Ok(Exit::Done)
}

/// The first message decides which cluster `context` is for.
fn answer(context: &mut Option<Context>, line: &[u8]) -> Result<Vec<u8>> {
    let message: Message = serde_json::from_slice(line).map_err(|error| {
        Error::unavailable(format!(
            "release {VERSION} there cannot read the request ({error})"
        ))
        .hint("install the same release on both machines")
    })?;
    let cx = match context {
        Some(cx) => cx,
        None => {
            let mut ui = Ui::new(message.client.is_verbose);
            ui.sink = Some(|label, text| {
                send(&Frame::Say {
                    label: label.into(),
                    text: text.into(),
                })
            });
            let config = Config::load(crate::output::job::check_column)?;
            context.insert(Context::for_client(&message.client, ui, config)?)
        }
    };
    if message.is_fresh {
        cx.clusters.refresh();
    }
    if message.is_dry_run {
        cx.clusters.start_dry_run();
    }
    answers::to(cx, message.request)
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}

fn send(frame: &Frame) {
    write_line(FRAME_MARK, &encode(frame));
}

fn write_line(mark: &str, json: &[u8]) {
    let line = [mark.as_bytes(), json, b"\n"].concat();
    if io::stdout().lock().write_all(&line).is_err() {
        end();
    }
}

/// The client has gone, so nothing may go on running for it.
fn end() -> ! {
    process::end_all();
    std::process::exit(0)
}
