//! The configuration files, which hold the settings that cannot be learnt from the scheduler.

pub mod edit;

use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use itertools::Itertools;
use serde::{Deserialize, Deserializer, de::Error as _};

use crate::{
    error::{Error, Result},
    model::{id::cluster_name, reason::Cause},
};

/// The newest format that this release reads. A file that names no version is of version 1.
const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Returns an error if the name is not a column of the table of jobs.
pub type CheckColumn = fn(&str) -> Result<()>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub version: Option<u32>,
    /// Where users get help: a mail address or a link.
    pub support: Option<String>,
    /// The default columns of a table of jobs.
    #[serde(deserialize_with = "names")]
    pub columns: Vec<String>,
    /// The site's own page for each cause.
    pub help: BTreeMap<Cause, String>,
    pub sge: GridEngine,
    /// The clusters that are reached over ssh, by name.
    #[serde(deserialize_with = "remotes")]
    pub clusters: BTreeMap<String, Remote>,
    /// The clusters in use if `--cluster` is not given.
    #[serde(deserialize_with = "names")]
    pub default_clusters: Vec<String>,
    /// The files that were read. A later file overrides an earlier one.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
}

/// A Grid Engine site's own names, for where they cannot be learnt from the scheduler.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GridEngine {
    /// A request for memory is sent in all of these resources, and read back from the first.
    #[serde(deserialize_with = "names")]
    pub memory: Vec<String>,
    pub gpus: Option<String>,
    pub parallel_environment: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remote {
    /// What to give to ssh.
    pub host: String,
    pub scheduler: String,
}

fn remotes<'de, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<BTreeMap<String, Remote>, D::Error> {
    let mut remotes = BTreeMap::new();
    for (name, remote) in BTreeMap::<String, Remote>::deserialize(from)? {
        remotes.insert(cluster_name(&name).map_err(D::Error::custom)?, remote);
    }
    Ok(remotes)
}

/// Reads a list of names, or one text that joins them with commas.
fn names<'de, D: Deserializer<'de>>(from: D) -> std::result::Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(
        untagged,
        expecting = "expected a name in quotes, or a list of them such as [\"a\", \"b\"]"
    )]
    enum Names {
        Joined(String),
        List(Vec<String>),
    }
    let joined = match Names::deserialize(from)? {
        Names::Joined(joined) => joined,
        Names::List(list) => list.join(","),
    };
    Ok(joined
        .split(',')
        .map(str::trim)
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect())
}

impl<'de> Deserialize<'de> for Cause {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Cause, D::Error> {
        let word = String::deserialize(from)?;
        let name = word.to_lowercase().replace('-', "_");
        Cause::ALL
            .iter()
            .copied()
            .find(|cause| cause.name() == name)
            .ok_or_else(|| {
                let error =
                    Error::unknown("cause", &word, Cause::ALL.iter().map(|cause| cause.name()));
                D::Error::custom(format!(
                    "{error}; {}",
                    error.hint.as_deref().unwrap_or_default()
                ))
            })
    }
}

impl Config {
    /// Reads the site's files and then the user's, or only the file that `JOBS_CONFIG` names.
    pub fn load(check_column: CheckColumn) -> Result<Config> {
        let mut config = Config::default();
        for path in paths() {
            config.overlay(Config::read(&path, check_column)?);
            config.files.push(path);
        }
        Ok(config)
    }

    fn read(path: &Path, check_column: CheckColumn) -> Result<Config> {
        let mut text = String::new();
        let unreadable = |error: io::Error| {
            Error::usage(format!(
                "cannot read the configuration {}: {error}",
                path.display()
            ))
            .hint("correct the file, or name another in JOBS_CONFIG")
        };
        fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_string(&mut text))
            .map_err(unreadable)?;
        if text.len() as u64 == MAX_FILE_BYTES {
            return Err(unreadable(io::Error::other("it is larger than 1M")));
        }
        Config::parse(&text, check_column).map_err(|error| Error {
            message: format!("{}, {error}", path.display()),
            ..error
        })
    }

    fn parse(text: &str, check_column: CheckColumn) -> Result<Config> {
        #[derive(Deserialize)]
        struct Header {
            version: Option<toml::Spanned<u32>>,
            columns: Option<toml::Spanned<toml::Value>>,
        }
        let line_at = |offset: usize| {
            1 + text
                .bytes()
                .take(offset)
                .filter(|byte| *byte == b'\n')
                .count()
        };
        let syntax_error = |error: toml::de::Error| {
            let line = line_at(error.span().map_or(0, |span| span.start));
            Error::usage(format!(
                "line {line}: {}",
                error.message().replace("unknown field", "there is no key")
            ))
            .hint(
                "correct that line; JOBS_CONFIG=/dev/null runs a command without any configuration",
            )
        };
        // The version comes first, since a newer format may have keys that look like mistakes here.
        let header: Header = toml::from_str(text).map_err(syntax_error)?;
        if let Some(version) = header.version
            && !(1..=VERSION).contains(version.get_ref())
        {
            let line = line_at(version.span().start);
            let number = version.get_ref();
            return Err(Error::usage(format!(
                "line {line}: this release reads version {VERSION}, not {number}"
            ))
            .hint(format!(
                "install a newer release, or write version = {VERSION}"
            )));
        }
        let config: Config = toml::from_str(text).map_err(syntax_error)?;
        let line = line_at(header.columns.map_or(0, |columns| columns.span().start));
        for name in &config.columns {
            check_column(name).map_err(|error| Error {
                message: format!("line {line}: {error}"),
                ..error
            })?;
        }
        Ok(config)
    }

    /// Overrides each key that `other` sets.
    fn overlay(&mut self, other: Config) {
        self.version = other.version.or(self.version);
        self.support = other.support.or(self.support.take());
        if !other.columns.is_empty() {
            self.columns = other.columns;
        }
        self.help.extend(other.help);
        self.clusters.extend(other.clusters);
        if !other.default_clusters.is_empty() {
            self.default_clusters = other.default_clusters;
        }
        if !other.sge.memory.is_empty() {
            self.sge.memory = other.sge.memory;
        }
        self.sge.gpus = other.sge.gpus.or(self.sge.gpus.take());
        self.sge.parallel_environment = other
            .sge
            .parallel_environment
            .or(self.sge.parallel_environment.take());
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The user's own file, which may not exist yet.
fn user_path() -> Option<PathBuf> {
    let folder = || variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")?.join(".config")));
    variable("JOBS_CONFIG").or_else(|| Some(folder()?.join("jobs/config.toml")))
}

/// Returns the files to read. A later file overrides an earlier one.
fn paths() -> Vec<PathBuf> {
    if let Some(only) = variable("JOBS_CONFIG") {
        return vec![only];
    }
    let beside_program = env::current_exe()
        .ok()
        .and_then(|program| Some(program.parent()?.parent()?.join("etc")));
    [Some(PathBuf::from("/etc")), beside_program]
        .into_iter()
        .flatten()
        .map(|folder| folder.join("jobs/config.toml"))
        .chain(user_path())
        .dedup()
        .filter(|path| path.exists())
        .collect()
}
