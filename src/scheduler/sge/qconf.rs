//! qconf: the site's configuration.

use super::Sge;
use crate::error::Result;

/// A resource that the site has defined.
pub struct Complex {
    pub name: String,
    /// A request counts once, not for each slot.
    pub per_job: bool,
}

impl Sge {
    /// What qconf prints, with continued lines joined. Asking for something that does not exist gives nothing.
    pub(super) fn qconf(&self, args: &[&str]) -> Result<String> {
        Ok(self.reach(&self.call("qconf").topic(&args.join(" ")).args(args))?.stdout.replace("\\\n", " "))
    }

    /// One of qconf's lists of names.
    pub(super) fn names(&self, option: &str) -> Result<Vec<String>> {
        let is_name = |line: &&str| !line.is_empty() && !line.contains(' ');
        Ok(self.qconf(&[option])?.lines().map(str::trim).filter(is_name).map(String::from).collect())
    }

    pub(super) fn complexes(&self) -> Result<Vec<Complex>> {
        let complex = |line: &str| {
            let [name, _, _, _, _, consumable, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(Complex { name: name.into(), per_job: matches!(consumable, "JOB" | "HOST") })
        };
        Ok(self.qconf(&["-sc"])?.lines().filter(|line| !line.starts_with('#')).filter_map(complex).collect())
    }
}

/// The value of a setting in one of qconf's tables.
pub fn setting<'a>(table: &'a str, name: &str) -> Option<&'a str> {
    table
        .lines()
        .filter_map(|line| line.split_once(char::is_whitespace))
        .find(|(key, _)| *key == name)
        .map(|(_, v)| v.trim())
}
