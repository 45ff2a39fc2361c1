//! Everything that goes to stderr: errors, warnings, notes, questions, the spinner and progress.

mod progress;
pub mod text;

use std::{
    cell::OnceCell,
    collections::HashSet,
    fs::OpenOptions,
    io::{self, IsTerminal, Write},
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish};
use itertools::Itertools;
use owo_colors::{OwoColorize, Style};

use self::text::escape;
use crate::{
    error::{Error, ErrorKind, Exit, Result},
    parallel::lock,
};

const SPINNER_AFTER: Duration = Duration::from_secs(1);

/// In a forwarded command, the user's name for this cluster. Each error then names the cluster.
pub static FORWARDED_AS: OnceLock<String> = OnceLock::new();

#[derive(Default)]
pub struct Ui {
    pub is_verbose: bool,
    is_spinner_hidden: AtomicBool,
    is_spinning: AtomicBool,
    are_logins_silent: AtomicBool,
    /// Takes each line, with its label, in place of stderr.
    pub sink: Option<fn(&str, &str)>,
    warnings: Mutex<Warnings>,
}

#[derive(Default)]
struct Warnings {
    seen: HashSet<String>,
    unprinted: Vec<String>,
}

impl Ui {
    pub fn new(is_verbose: bool) -> Ui {
        Ui {
            is_verbose,
            ..Ui::default()
        }
    }

    fn line(&self, label: &str, style: Style, text: &str) {
        if let Some(sink) = self.sink {
            return sink(label, text);
        }
        let _ = writeln!(
            anstream::stderr(),
            "{} {}",
            label.style(style),
            escape(text)
        );
    }

    pub fn error(&self, error: &Error) -> Exit {
        if error.kind != ErrorKind::ClosedPipe {
            let error = match FORWARDED_AS.get() {
                Some(label) => error.clone().of_cluster(label),
                None => error.clone(),
            };
            self.line("error:", Style::new().red().bold(), &error.message);
            if let Some(hint) = &error.hint {
                self.line("  hint:", Style::new().cyan(), hint);
            }
        }
        error.exit()
    }

    /// Prints the error, if there is one, and returns its exit code. The caller can then go on and
    /// combine that with its own exit code.
    pub fn report_if_failed(&self, result: Result<()>) -> Exit {
        match result {
            Ok(()) => Exit::Done,
            Err(error) => self.error(&error),
        }
    }

    /// Prints each distinct error once, and returns the exit code of the most serious.
    pub fn errors<'a>(&self, errors: impl IntoIterator<Item = &'a Error>) -> Exit {
        errors
            .into_iter()
            .unique_by(|error| &error.message)
            .map(|error| self.error(error))
            .max()
            .unwrap_or_default()
    }

    pub fn warning(&self, text: &str) {
        self.line("warning:", Style::new().yellow().bold(), text);
    }

    pub fn note(&self, text: &str) {
        self.line("note:", Style::new().cyan(), text);
    }

    /// Prints a native command line.
    pub fn trace(&self, label: &str, text: &str) {
        self.line(label, Style::new().dimmed(), text);
    }

    /// Keeps a warning until the command prints its warnings. The same text is kept only once.
    pub fn warn_later(&self, text: impl Into<String>) {
        let text = text.into();
        let mut warnings = lock(&self.warnings);
        if warnings.seen.insert(text.clone()) {
            warnings.unprinted.push(text);
        }
    }

    /// Returns the warnings that have been kept since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.warnings).unprinted)
    }

    pub fn print_warnings(&self) {
        for text in self.take_warnings() {
            self.warning(&text);
        }
    }

    /// Rings the terminal's bell, also if the output is redirected. Without a terminal it does nothing.
    pub fn ring_bell(&self) {
        if let Ok(mut terminal) = OpenOptions::new().write(true).open("/dev/tty") {
            let _ = terminal.write_all(b"\x07");
        }
    }

    pub fn can_ask(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Prints text that is ready for the terminal, such as a table.
    pub fn show(&self, text: &[u8]) {
        let _ = io::stderr().write_all(text);
    }

    /// Asks a question. Any answer but yes means no.
    pub fn confirm(&self, question: &str) -> bool {
        let _ = write!(io::stderr(), "{} [y/N] ", escape(question));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok()
            && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    /// Turns off the spinner and the prompts of ssh, for when something else draws on the terminal.
    pub fn leave_terminal_alone(&self) {
        self.hide_spinner();
        self.forbid_login_prompts();
    }

    pub fn hide_spinner(&self) {
        self.is_spinner_hidden.store(true, Relaxed);
    }

    pub fn forbid_login_prompts(&self) {
        self.are_logins_silent.store(true, Relaxed);
    }

    /// Whether ssh may ask for a password. It reads the terminal itself, so stdin may be a pipe.
    pub fn allows_login_prompts(&self) -> bool {
        !self.are_logins_silent.load(Relaxed) && io::stderr().is_terminal()
    }

    /// Shows a spinner if `work` takes long. `work` must keep calling its argument with the time
    /// that has passed.
    pub fn with_spinner<T>(&self, program: &str, work: impl FnOnce(&dyn Fn(Duration)) -> T) -> T {
        let spinner = OnceCell::new();
        let result = work(&|elapsed| {
            if elapsed <= SPINNER_AFTER || self.is_spinner_hidden.load(Relaxed) {
                return;
            }
            // Calls run in parallel, and only the first slow one gets the spinner.
            if spinner.get().is_none() && !self.is_spinning.swap(true, Relaxed) {
                let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
                let _ = spinner.set(bar.with_message(format!("waiting for {program}")));
            }
            if let Some(spinner) = spinner.get() {
                spinner.tick();
            }
        });
        if spinner.into_inner().is_some() {
            self.is_spinning.store(false, Relaxed);
        }
        result
    }
}
