//! Requests to the copy of this program on a remote cluster, all through one connection.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde::de::DeserializeOwned;

use super::{
    connection::{Break, Connection, Incoming, LoginFailure, silence},
    protocol::{Client, Frame, Hello, Message, PROTOCOL, Request},
    ssh,
};
use crate::{
    error::{Error, Result},
    machine::Runner,
    model::{ClusterId, log::Stream, time::ZoneName},
    parallel::lock,
    program,
};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The shortest time from a failure to the next login.
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// A request may take as long as this many native calls in a row. That ends the wait for a server
/// which is stuck on a file system.
const CALLS_IN_A_REQUEST: u32 = 5;

/// Takes a part of the output of a forwarded command.
pub type Sink<'a> = &'a mut dyn FnMut(Stream, &[u8]) -> Result<()>;

pub struct Session {
    pub id: ClusterId,
    pub host: String,
    pub runner: Arc<Runner>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: Option<(Connection, Hello)>,
    failure: Option<Failure>,
    /// Only the first login may prompt.
    has_tried: bool,
    /// The runner's count of refreshes at the last request.
    refreshes: u64,
}

struct Failure {
    login: LoginFailure,
    at: Instant,
    refreshes: u64,
}

impl Session {
    pub fn new(id: ClusterId, host: String, runner: Arc<Runner>) -> Session {
        Session {
            id,
            host,
            runner,
            state: Mutex::default(),
        }
    }

    pub fn client(&self) -> Client {
        Client {
            label: self.id.label.into(),
            kind: self.id.kind.into(),
            program: program::name().into(),
            zone: ZoneName::own(),
            timeout: self.runner.timeout,
            is_verbose: self.runner.ui.is_verbose,
        }
    }

    /// Connects if necessary, and returns the server's first message.
    pub fn hello(&self) -> Result<Hello> {
        let mut state = lock(&self.state);
        let (connection, hello) = self.take_connection(&mut state)?;
        state.open = Some((connection, hello.clone()));
        Ok(hello)
    }

    pub fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        self.runner.ui.with_spinner(self.id.label, |waiting| {
            self.exchange(request, waiting, &mut |_, _| Ok(()))
        })
    }

    /// Runs a `Request::Run`, and returns its exit code.
    pub fn run(&self, request: Request, sink: Sink) -> Result<Option<i32>> {
        self.exchange(request, &drop, sink)
    }

    /// Sends the request exactly once. If its reply does not come, the connection is given up.
    fn exchange<T: DeserializeOwned>(
        &self,
        request: Request,
        waiting: &dyn Fn(Duration),
        sink: Sink,
    ) -> Result<T> {
        let mut state = lock(&self.state);
        let (mut connection, hello) = self.take_connection(&mut state)?;
        let refreshes = self.runner.refreshes();
        let is_open_ended = matches!(request, Request::Run { .. } | Request::Summary { .. });
        let longest = self.runner.timeout.saturating_mul(CALLS_IN_A_REQUEST);
        let message = Message {
            client: self.client(),
            is_fresh: std::mem::replace(&mut state.refreshes, refreshes) != refreshes,
            is_dry_run: self.runner.is_dry_run(),
            request,
        };
        let mut line = serde_json::to_vec(&message)
            .map_err(|error| Error::usage(format!("cannot send the request: {error}")))?;
        line.push(b'\n');
        connection.send(line);
        let (start, ui) = (Instant::now(), &self.runner.ui);
        let reply = loop {
            match connection.next(self.runner.timeout, &|_| waiting(start.elapsed())) {
                Ok(Incoming::Reply(reply)) => break reply,
                Ok(Incoming::Frame(Frame::Output(stream, bytes))) => sink(stream, &bytes.0)?,
                Ok(Incoming::Frame(Frame::Warning(text))) => {
                    ui.warn_later(format!("{}: {text}", self.id.label))
                }
                Ok(Incoming::Frame(Frame::Say { label, text })) => {
                    ui.trace(
                        &crate::ui::text::escape(&label),
                        &format!("[{}] {text}", self.id.label),
                    );
                }
                Ok(Incoming::Frame(Frame::Busy)) if !is_open_ended && start.elapsed() > longest => {
                    let error = silence(&self.host, longest);
                    return Err(self.remember(&mut state, error.into()));
                }
                Ok(_) => {}
                Err(Break::Closed(..)) => {
                    let message = format!("the connection to {} was lost", self.host);
                    return Err(Error::unavailable(message).hint("check the network"));
                }
                Err(Break::Silent) => {
                    let error = silence(&self.host, self.runner.timeout);
                    return Err(self.remember(&mut state, error.into()));
                }
            }
        };
        let answer = serde_json::from_slice::<Result<T>>(&reply).unwrap_or_else(|error| {
            Err(Error::unavailable(format!(
                "cannot read the answer of release {} there; this is release {VERSION} ({error})",
                hello.version
            ))
            .hint(self.how_to_update()))
        });
        state.open = Some((connection, hello));
        answer
    }

    fn take_connection(&self, state: &mut State) -> Result<(Connection, Hello)> {
        if let Some(open) = state.open.take() {
            return Ok(open);
        }
        if let Some(failure) = &state.failure {
            let is_recent =
                failure.refreshes == self.runner.refreshes() || failure.at.elapsed() < RETRY_AFTER;
            if is_recent || (failure.login.needs_user && !ssh::has_master(&self.runner, &self.host))
            {
                return Err(failure.login.error.clone());
            }
        }
        let may_prompt =
            !std::mem::replace(&mut state.has_tried, true) && self.runner.ui.allows_login_prompts();
        self.connect(may_prompt)
            .map_err(|failure| self.remember(state, failure))
    }

    fn remember(&self, state: &mut State, login: LoginFailure) -> Error {
        let error = login.error.clone();
        state.failure = Some(Failure {
            login,
            at: Instant::now(),
            refreshes: self.runner.refreshes(),
        });
        error
    }

    fn connect(&self, may_prompt: bool) -> std::result::Result<(Connection, Hello), LoginFailure> {
        let (host, timeout) = (&self.host, self.runner.timeout);
        let launcher = ssh::launcher(&["serve".into()], "frame '\"NotInstalled\"'");
        let mut connection = Connection::open(&self.runner, host, &launcher, may_prompt)?;
        let error = match connection.next(timeout, &drop) {
            Ok(Incoming::Frame(Frame::Hello(hello))) if hello.protocol == PROTOCOL => {
                return Ok((connection, hello));
            }
            Ok(Incoming::Frame(Frame::Hello(hello))) => {
                let error = Error::unavailable(format!(
                    "release {} on {host} cannot work with release {VERSION} here",
                    hello.version
                ));
                if hello.protocol > PROTOCOL {
                    error.hint("update jobs on this machine")
                } else {
                    error.hint(self.how_to_update())
                }
            }
            Ok(_) => Error::unavailable(format!("jobs is not installed on {host}")).hint(format!(
                "install it with '{} clusters setup {}'",
                program::name(),
                self.id.label
            )),
            Err(Break::Closed(_, stderr)) => {
                let line = stderr.lines().find(|line| line.starts_with("error:"));
                let why = ssh::last_line(line.unwrap_or(&stderr));
                Error::unavailable(format!("jobs on {host} is too old, or cannot start: {why}"))
                    .hint(self.how_to_update())
            }
            Err(Break::Silent) => silence(host, timeout),
        };
        Err(error.into())
    }

    fn how_to_update(&self) -> String {
        format!(
            "'{} clusters setup {}' puts this release there",
            program::name(),
            self.id.label
        )
    }
}
