//! The flags that every command takes.

use std::{sync::Arc, time::Duration};

use clap::ColorChoice;

use crate::{
    backend::kind_names,
    clusters::{Clusters, Options},
    commands::Context,
    config::Config,
    error::{Error, Result},
    model::units,
    output::Format,
    ui::Ui,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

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
        let only = match self.scheduler {
            Some(name) => Some(scheduler(&name)?),
            None => setting("JOBS_SCHEDULER", scheduler)?,
        };
        let timeout = if self.timeout.is_some() {
            self.timeout
        } else {
            setting("JOBS_TIMEOUT", timeout)?
        };
        let ui = Arc::new(Ui::new(self.verbose));
        if self.demo {
            ui.note("this is a demo: a recording of two test clusters");
        }
        let options = Options {
            is_demo: self.demo,
            kind: only.as_deref(),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
        };
        let clusters = Clusters::open(options, ui.clone(), config)?;
        Ok(Context {
            machine: clusters.machine.clone(),
            ui,
            clusters,
            format,
        })
    }
}
