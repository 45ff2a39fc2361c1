//! Puts the terminal in full-screen mode, and restores it on exit, on a signal and on a panic.

use std::{
    ffi::OsString,
    io::{self, BufWriter, Stdout, Write},
    panic,
    sync::{
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc::{self, Sender},
    },
    thread,
    time::Duration,
};

use ratatui::{
    Frame,
    backend::CrosstermBackend,
    crossterm::{event, style::force_color_output, terminal},
    style::Color,
};

use super::message::Message;
use crate::{
    error::{Error, Result},
    machine::process,
    output::Screen,
};

/// Enters and clears the alternate screen. Bracketed paste keeps pasted text from acting as keys.
const ENTER: &str = "\x1b[?1049h\x1b[2J\x1b[?2004h";
const LEAVE: &str = "\x1b[0m\x1b[?2004l\x1b[?1049l\x1b[?25h";
/// Reports clicks and the wheel, but not mouse movement.
const CAPTURE_MOUSE: &str = "\x1b[?1000h\x1b[?1006h";
const RELEASE_MOUSE: &str = "\x1b[?1006l\x1b[?1000l";
/// The screen is redrawn after at most this many input events.
const MAX_EVENTS: usize = 256;

/// Read and written only while stdout is locked, so that no frame is drawn after the last restore.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

type Inner = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

pub struct Terminal {
    inner: std::mem::ManuallyDrop<Inner>,
    has_colour: bool,
    has_mouse: bool,
    resume_input: Sender<()>,
}

fn restore() {
    let mut out = io::stdout().lock();
    if IS_TAKEN.swap(false, SeqCst) {
        let _ = write!(out, "{RELEASE_MOUSE}{LEAVE}").and_then(|()| out.flush());
        let _ = terminal::disable_raw_mode();
    }
}

fn inner() -> io::Result<Inner> {
    ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(
        1 << 16,
        io::stdout(),
    )))
}

fn unusable(error: io::Error) -> Error {
    Error::usage(format!("cannot use the terminal: {error}"))
        .hint(format!("use '{} ls'", crate::program::name()))
}

impl Terminal {
    pub fn open(sender: Sender<Message>) -> Result<Terminal> {
        process::on_interrupt(restore);
        let report = panic::take_hook();
        // A panic in any thread ends the program. Otherwise the view would keep showing old data.
        panic::set_hook(Box::new(move |panic| {
            restore();
            report(panic);
            process::end_all();
            std::process::exit(101);
        }));
        let has_colour = Screen::of(&io::stdout()).colour;
        force_color_output(true);
        let (resume_input, allowed) = mpsc::channel();
        let mut terminal = Terminal {
            // ratatui prints when it is dropped, and that panics if the terminal has been closed.
            inner: std::mem::ManuallyDrop::new(inner().map_err(unusable)?),
            has_colour,
            has_mouse: true,
            resume_input,
        };
        terminal.take().map_err(unusable)?;
        thread::spawn(move || {
            loop {
                let _ = sender.send(
                    read().map_or_else(|error| Message::Fatal(unusable(error)), Message::Input),
                );
                if allowed.recv().is_err() {
                    return;
                }
            }
        });
        Ok(terminal)
    }

    fn take(&mut self) -> io::Result<()> {
        let mut out = io::stdout().lock();
        terminal::enable_raw_mode()?;
        IS_TAKEN.store(true, SeqCst);
        write!(
            out,
            "{ENTER}{}",
            if self.has_mouse { CAPTURE_MOUSE } else { "" }
        )?;
        // The next frame is compared with an empty screen.
        self.inner.swap_buffers();
        out.flush()
    }

    /// Lets the input thread read again. It pauses so that it takes no keys from a pager or ssh.
    pub fn resume_input(&self) {
        let _ = self.resume_input.send(());
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> Result<()> {
        let _locked = io::stdout().lock();
        if IS_TAKEN.load(SeqCst) {
            self.inner.draw(|frame| {
                draw(frame);
                if !self.has_colour {
                    for cell in &mut frame.buffer_mut().content {
                        cell.fg = Color::Reset;
                    }
                }
            })?;
        }
        Ok(())
    }

    pub fn redraw(&mut self) -> Result<()> {
        restore();
        Ok(self.take()?)
    }

    pub fn capture_mouse(&mut self, is_on: bool) -> Result<()> {
        self.has_mouse = is_on;
        self.redraw()
    }

    /// Runs a program on the restored terminal. Returns a message if the program failed.
    pub fn run_program(&mut self, words: &[OsString]) -> Result<Option<String>> {
        let Some((program, args)) = words.split_first() else {
            return Ok(None);
        };
        restore();
        let problem = match process::lend_terminal(program, args) {
            Err(error) => Some(format!("cannot run {}: {error}", program.display())),
            Ok(status) => {
                (!status.success()).then(|| format!("{} ended with {status}", program.display()))
            }
        };
        self.take()?;
        Ok(problem)
    }

    /// Stops as for Ctrl-Z, until the shell's `fg`.
    pub fn pause(&mut self) -> Result<()> {
        restore();
        let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
        // The signal may reach another thread first.
        thread::sleep(Duration::from_millis(50));
        Ok(self.take()?)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// Waits for one event, and returns it with any others that are already queued.
fn read() -> io::Result<Vec<event::Event>> {
    let mut events = vec![event::read()?];
    while events.len() < MAX_EVENTS && event::poll(Duration::ZERO)? {
        events.push(event::read()?);
    }
    Ok(events)
}
