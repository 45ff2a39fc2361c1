//! Submits one of Snakemake's job scripts, with the request that its `# properties` line states.

use std::{ffi::OsString, fs, path::PathBuf};

use clap::{Args as _, FromArgMatches};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    commands::{Context, submit},
    error::{Error, Exit, Result},
    program,
};

const LOGS: &str = ".snakemake/jobs_logs";

/// Each flag with the resources that set it, of which the first wins, and the unit of a number.
const AMOUNTS: [(&str, &[&str], &str); 3] = [
    ("--memory", &["mem_mb", "mem_mib"], "M"),
    ("--time", &["runtime"], "m"),
    ("--gpus", &["gpu", "gpus"], ""),
];
const NAMES: [(&str, &[&str]); 2] = [
    ("--queue", &["queue", "partition", "slurm_partition"]),
    ("--account", &["account", "slurm_account"]),
];

#[derive(Deserialize)]
struct Properties {
    rule: Option<String>,
    /// A group job has this in place of a rule.
    groupid: Option<Value>,
    threads: Option<u64>,
    #[serde(default)]
    resources: Map<String, Value>,
}

/// `own_flags` are the flags that the user has added to the profile.
pub fn run(cx: &Context, own_flags: Vec<OsString>, script: PathBuf) -> Result<Exit> {
    let properties = fs::read(&script)
        .map_err(|error| error.to_string())
        .and_then(|bytes| Properties::read(&String::from_utf8_lossy(&bytes)))
        .map_err(|why| {
            Error::usage(format!("cannot read {}: {why}", script.display()))
                .hint("a job script of Snakemake needs the line '# properties = {properties}'")
        })?;
    let name = properties.name();
    let logs = format!("{LOGS}/{name}");
    let mut words: Vec<OsString> = vec![
        format!("--name=smk-{name}").into(),
        format!("--output={logs}/%j.log").into(),
    ];
    words.extend(properties.request()?.into_iter().map(OsString::from));
    words.extend(own_flags);
    words.push(script.into());
    let args = parse(words)?;
    if !cx.machine.is_demo() {
        fs::create_dir_all(&logs)
            .map_err(|error| Error::refused(format!("cannot make {logs}: {error}")))?;
    }
    submit::run(cx, args)
}

/// Parses the arguments of `submit`. If a flag is repeated, the last one wins.
fn parse(words: Vec<OsString>) -> Result<submit::Args> {
    submit::Args::augment_args(clap::Command::new("submit"))
        .no_binary_name(true)
        .args_override_self(true)
        .try_get_matches_from(words)
        .and_then(|matches| submit::Args::from_arg_matches(&matches))
        .map_err(|error| {
            let text = error.render().to_string();
            let line = text.lines().next().unwrap_or_default();
            Error::usage(line.trim_start_matches("error: ")).hint(format!(
                "check the rule's resources and the flags in the profile; see '{} submit --help'",
                program::name()
            ))
        })
}

impl Properties {
    fn read(script: &str) -> std::result::Result<Properties, String> {
        let json = script
            .lines()
            .find_map(|line| line.strip_prefix("# properties = "))
            .ok_or("it has no properties")?;
        // Python writes NaN and Infinity in a rule's parameters, and JSON has no such numbers.
        serde_json::from_str(json)
            .or_else(|_| serde_json::from_str(&json.replace("NaN", "0").replace("Infinity", "0")))
            .map_err(|error| error.to_string())
    }

    /// The rule or the group, in letters that are safe in a job's name and in a path.
    fn name(&self) -> String {
        let name = self.rule.clone().or(self.groupid.as_ref().map(text));
        let safe = |c: char| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        };
        name.filter(|name| !name.is_empty())
            .unwrap_or("job".into())
            .chars()
            .take(100)
            .map(safe)
            .collect()
    }

    fn resource(&self, names: &[&'static str]) -> Option<(&'static str, String)> {
        names.iter().find_map(|name| {
            let value = text(self.resources.get(*name).filter(|value| !value.is_null())?);
            // Snakemake writes <TBD> for a value that it cannot compute yet.
            (!value.is_empty() && value != "<TBD>").then_some((*name, value))
        })
    }

    fn request(&self) -> Result<Vec<String>> {
        let mut flags = Vec::new();
        if let Some(threads @ 2..) = self.threads {
            flags.push(format!("--cpus={threads}"));
        }
        for (flag, names, unit) in AMOUNTS {
            let Some((name, value)) = self.resource(names) else {
                continue;
            };
            match value.parse::<f64>() {
                Ok(0.0) => {}
                Ok(amount) if amount > 0.0 => flags.push(format!("{flag}={}{unit}", amount.ceil())),
                _ => {
                    return Err(Error::usage(format!(
                        "the resource {name} of {} is '{value:.60}'",
                        self.name()
                    ))
                    .hint("give it a number that is not negative"));
                }
            }
        }
        for (flag, names) in NAMES {
            if let Some((_, value)) = self.resource(names) {
                flags.push(format!("{flag}={value}"));
            }
        }
        Ok(flags)
    }
}

fn text(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}
