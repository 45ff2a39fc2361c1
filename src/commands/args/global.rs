//! The flags that every command takes.

use std::time::Duration;

use clap::ColorChoice;

use crate::{
    backend::{kind_names, remote::protocol::Forwarded},
    clusters::{Options, choose::ALL},
    commands::Context,
    config::Config,
    error::{Error, Result},
    model::units,
    output::Format,
    shell::Complete,
    ui::{self, Ui},
};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Print one JSON array
    #[arg(long, global = true)]
    json: bool,
    /// Print CSV
    #[arg(long, global = true)]
    csv: bool,
    /// Use only this scheduler [env: JOBS_SCHEDULER]
    #[arg(long, global = true, value_name = "NAME", value_parser = clap::builder::PossibleValuesParser::new(kind_names()), ignore_case = true)]
    scheduler: Option<String>,
    /// Use these clusters, or all; the command 'clusters' lists their names [env: JOBS_CLUSTER]
    #[arg(short = 'M', long, alias = "clusters", global = true, value_name = "NAMES", value_delimiter = ',', value_parser = super::word, add = Complete::Clusters)]
    cluster: Vec<String>,
    /// The time limit for each call to the scheduler [default: 30s] [env: JOBS_TIMEOUT]
    #[arg(long, global = true, value_name = "DURATION", value_parser = timeout)]
    timeout: Option<Duration>,
    /// When to use colour; 'auto' respects the NO_COLOR variable
    #[arg(
        long,
        global = true,
        value_name = "WHEN",
        default_value = "auto",
        ignore_case = true
    )]
    color: ColorChoice,
    /// Print each scheduler command and its duration on stderr
    #[arg(short, long, global = true)]
    verbose: bool,
    /// Use built-in example data instead of a real cluster
    #[arg(long, global = true)]
    demo: bool,
    /// Work for a client on another machine, which sets this
    #[arg(long, hide = true, value_name = "JSON", value_parser = forwarded)]
    forwarded: Option<Forwarded>,
}

fn forwarded(text: &str) -> Result<Forwarded> {
    serde_json::from_str(text).map_err(|error| Error::usage(error.to_string()))
}

fn timeout(text: &str) -> Result<Duration> {
    match units::parse_duration(text)? {
        0 => Err(Error::usage(format!("'{text}' leaves no time")).hint("allow at least 1s")),
        seconds => Ok(Duration::from_secs(seconds)),
    }
}

fn scheduler(text: &str) -> Result<String> {
    let name = text.trim().to_lowercase();
    if kind_names().any(|kind| kind == name) {
        Ok(name)
    } else {
        Err(Error::unknown("scheduler", text, kind_names()))
    }
}

/// Parses an environment variable. An empty variable counts as unset.
pub fn setting<T>(name: &str, parse: impl Fn(&str) -> Result<T>) -> Result<Option<T>> {
    let value = std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty());
    value
        .map(|value| {
            parse(&value).map_err(|error| Error {
                message: format!("{name}: {error}"),
                ..error
            })
        })
        .transpose()
}

impl Global {
    /// Uses all clusters, unless the flag names some.
    pub fn prefer_all_clusters(&mut self) {
        if self.cluster.is_empty() {
            self.cluster.push(ALL.into());
        }
    }

    /// Uses no cluster's name, so that a wrong default cannot stop the command.
    pub fn use_local_clusters(&mut self) {
        self.cluster = vec![crate::clusters::choose::LOCAL.into()];
    }

    /// The value of `--scheduler`. The variable does not count, because it is about this machine.
    pub fn scheduler(&self) -> Option<String> {
        self.scheduler.as_deref().map(str::to_lowercase)
    }

    pub fn context(self, config: Config) -> Result<Context> {
        match self.color {
            ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
            ColorChoice::Auto => {}
        }
        let format = match (self.json, self.csv) {
            (true, true) => {
                return Err(
                    Error::usage("--json and --csv cannot be used together").hint("choose one")
                );
            }
            (true, _) => Format::Json,
            (_, true) => Format::Csv,
            _ => Format::Table,
        };
        let ui = Ui::new(self.verbose);
        if let Some(forwarded) = self.forwarded {
            let cx = Context::for_client(&forwarded.client, ui, config)?;
            let _ = ui::FORWARDED_AS.set(forwarded.client.label.clone());
            return Ok(Context {
                format,
                forwarded: Some(forwarded),
                ..cx
            });
        }
        let mut names = self.cluster;
        if names.is_empty() && !self.demo {
            let list = |text: &str| Ok(text.split(',').map(String::from).collect());
            names = setting("JOBS_CLUSTER", list)?.unwrap_or_default();
        }
        let is_flag = self.scheduler.is_some();
        let only = match self.scheduler {
            Some(name) => Some(scheduler(&name)?),
            None => setting("JOBS_SCHEDULER", scheduler)?,
        };
        let timeout = if self.timeout.is_some() {
            self.timeout
        } else {
            setting("JOBS_TIMEOUT", timeout)?
        };
        if self.demo {
            ui.note("this is a demo: a recording of two test clusters");
        }
        let options = Options {
            is_demo: self.demo,
            kind: only.as_deref(),
            limits_remote_kind: is_flag,
            names: &names,
            served_as: None,
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        };
        Context::open(options, ui, config, format)
    }
}
