//! The machine as `jobs` sees it: commands, files, the clock and the user. It is either real or a recording.

mod access;
mod files;
pub mod process;
mod recording;

use std::{
    cell::OnceCell,
    collections::HashMap,
    ffi::OsString,
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressFinish};

pub use self::files::Source;
use self::{
    process::{Call, Reply},
    recording::{Recorder, Recording},
};
use crate::{
    config::Config,
    error::{Error, Result},
    model::{Time, Viewer, time::Clock},
    ui,
};

const SPINNER_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Host {
    /// For one native call. A recording has no limit.
    pub timeout: Duration,
    verbose: bool,
    config: Config,
    demo: Option<Recording>,
    recorder: Option<Recorder>,
    dry_run: AtomicBool,
    no_spinner: AtomicBool,
    spinning: AtomicBool,
    user: OnceLock<Result<String>>,
    memory: Mutex<Memory>,
    /// Each with whether it has been handed on.
    warnings: Mutex<Vec<(String, bool)>>,
}

/// A program and its arguments.
type Question = (&'static str, Vec<OsString>);

/// What has been heard since the last refresh.
#[derive(Default)]
struct Memory {
    /// Counts the refreshes and changes. What was asked before one of them is not kept for after it.
    era: u64,
    replies: HashMap<Question, Arc<Reply>>,
    /// A thread holds a question's lock while it asks, so that other threads wait for its answer.
    locks: HashMap<Question, Arc<Mutex<()>>>,
    silent_daemons: HashMap<&'static str, Arc<Reply>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Host {
    pub fn real(timeout: Duration, verbose: bool) -> Host {
        Host { timeout, verbose, recorder: Recorder::from_env(), ..Host::default() }
    }

    pub fn demo(verbose: bool) -> Result<Host> {
        Ok(Host { timeout: Duration::MAX, verbose, demo: Some(Recording::built_in()?), ..Host::default() })
    }

    pub fn with_config(self, config: Config) -> Host {
        Host { config, ..self }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn is_demo(&self) -> bool {
        self.demo.is_some()
    }

    pub fn is_verbose(&self) -> bool {
        self.verbose
    }

    /// From now on, calls that would change something are printed and not made.
    pub fn start_dry_run(&self) {
        self.dry_run.store(true, Relaxed);
    }

    /// For commands that draw on the terminal themselves.
    pub fn hide_spinner(&self) {
        self.no_spinner.store(true, Relaxed);
    }

    /// Forgets all answers. Until then a question that is asked twice is put to the scheduler once.
    pub fn refresh(&self) {
        let mut memory = lock(&self.memory);
        *memory = Memory { era: memory.era + 1, ..Memory::default() };
    }

    pub fn run(&self, call: &Call) -> Result<Arc<Reply>> {
        if call.mutates && self.dry_run.load(Relaxed) {
            ui::trace("would run:", &call.line());
            return Ok(Arc::new(Reply { code: Some(0), ..Reply::default() }));
        }
        let key = (call.program, call.args.clone());
        let question_lock = lock(&self.memory).locks.entry(key.clone()).or_default().clone();
        let _asking = lock(&question_lock);
        let era = {
            let memory = lock(&self.memory);
            if let Some(reply) = memory.replies.get(&key).or(memory.silent_daemons.get(call.daemon)) {
                return Ok(reply.clone());
            }
            memory.era
        };
        let start = Instant::now();
        let reply = Arc::new(match &self.demo {
            Some(recording) => recording.reply(call)?,
            None => self.start(call)?,
        });
        if self.verbose {
            ui::trace("+", &format!("{} ({} ms)", call.line(), start.elapsed().as_millis()));
        }
        let mut memory = lock(&self.memory);
        if reply.timed_out && memory.era == era {
            memory.silent_daemons.insert(call.daemon, reply.clone());
        }
        if call.mutates {
            memory.replies.clear();
            memory.era += 1;
        } else if call.input.is_none() && memory.era == era {
            memory.replies.insert(key, reply.clone());
            self.recorder.iter().for_each(|recorder| recorder.keep_reply(call, &reply));
        }
        Ok(reply)
    }

    fn start(&self, call: &Call) -> Result<Reply> {
        let spinner = OnceCell::new();
        let waiting = |elapsed| {
            if elapsed > SPINNER_AFTER && !self.no_spinner.load(Relaxed) {
                // Calls run side by side, and one line is enough for them all.
                if spinner.get().is_none() && !self.spinning.swap(true, Relaxed) {
                    let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
                    let _ = spinner.set(bar.with_message(format!("waiting for {}", call.program)));
                }
                spinner.get().into_iter().for_each(ProgressBar::tick);
            }
        };
        let reply = process::run(call, self.timeout, waiting);
        if spinner.into_inner().is_some() {
            self.spinning.store(false, Relaxed);
        }
        reply.map_err(|error| {
            if error.kind() == std::io::ErrorKind::FileTooLarge {
                return Error::unavailable(format!("{} printed more than 2G, and was stopped", call.program))
                    .hint("ask for fewer jobs, with ids, filters or a shorter --since");
            }
            Error::unavailable(format!("cannot run {}: {error}", call.program))
                .hint(format!("check that {} is on your PATH; a site may need 'module load'", call.program))
        })
    }

    /// Where a command is.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        match &self.demo {
            Some(_) => Some(PathBuf::from("/usr/bin").join(program)),
            None => which::which(program).ok(),
        }
    }

    /// An environment variable that is set and not empty.
    pub fn var(&self, name: &str) -> Option<String> {
        if let Some(recording) = &self.demo {
            return recording.vars.get(name).cloned();
        }
        let value = std::env::var(name).ok().filter(|value| !value.is_empty())?;
        self.recorder.iter().for_each(|recorder| recorder.keep_var(name, &value));
        Some(value)
    }

    pub fn now(&self) -> Time {
        self.demo.as_ref().map_or_else(|| jiff::Timestamp::now().as_second(), |recording| recording.now)
    }

    pub fn clock(&self) -> Clock {
        Clock { now: self.now(), zone: jiff::tz::TimeZone::system }
    }

    pub fn viewer(&self) -> Viewer {
        Viewer { user: self.user().unwrap_or_default().into(), clock: self.clock() }
    }

    /// The user's login name. A static binary cannot use the C library's name service, so `id` is asked.
    pub fn user(&self) -> Result<&str> {
        let unknown = || Error::unavailable("cannot tell who you are: 'id -un' failed").hint("name a user with --user");
        let user = self.user.get_or_init(|| self.name_service("id", &["-un"]).ok_or_else(unknown));
        user.as_deref().map_err(Error::clone)
    }

    /// The login name for a name or a uid, if this machine knows it.
    pub fn login_name(&self, user: &str) -> Option<String> {
        self.name_service("id", &["-un", "--", user])
    }

    pub fn home_of(&self, user: &str) -> Option<String> {
        Some(self.name_service("getent", &["passwd", "--", user])?.split(':').nth(5)?.into())
    }

    /// The users that the name service is willing to list.
    pub fn all_users(&self) -> Vec<String> {
        let table = self.name_service("getent", &["passwd"]).unwrap_or_default();
        table.lines().filter_map(|line| line.split(':').next()).map(String::from).collect()
    }

    fn name_service(&self, program: &'static str, args: &[&str]) -> Option<String> {
        let call = Call { program, ..Call::default() }.args(args).topic(&args.join(" "));
        let key = (program, call.args.clone());
        let remembered = lock(&self.memory).replies.get(&key).cloned();
        let reply = match (remembered, &self.demo) {
            (Some(reply), _) => reply,
            (None, Some(recording)) => Arc::new(recording.reply(&call).ok()?),
            (None, None) => Arc::new(self.start(&call).ok()?),
        };
        self.recorder.iter().for_each(|recorder| recorder.keep_reply(&call, &reply));
        lock(&self.memory).replies.insert(key, reply.clone());
        reply.succeeded().then(|| reply.stdout.trim().to_string())
    }

    /// Keeps a warning for the command to show, once.
    pub fn warn(&self, text: impl Into<String>) {
        let (text, mut warnings) = (text.into(), lock(&self.warnings));
        if warnings.iter().all(|(known, _)| *known != text) {
            warnings.push((text, false));
        }
    }

    /// The warnings that have come since the last call.
    pub fn take_warnings(&self) -> Vec<String> {
        let mut warnings = lock(&self.warnings);
        warnings
            .iter_mut()
            .filter_map(|(text, taken)| (!std::mem::replace(taken, true)).then(|| text.clone()))
            .collect()
    }

    pub fn print_warnings(&self) {
        self.take_warnings().iter().for_each(|text| ui::warning(text));
    }
}
