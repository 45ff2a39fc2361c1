//! qconf: the site's configuration.

use std::collections::HashMap;

use super::Sge;
use crate::{
    error::Result,
    machine::process::batches,
    model::{hostlist, units::digits},
};

/// The settings of one host, queue instance or parallel environment.
#[derive(Debug, Default)]
pub struct Table(HashMap<String, String>);

impl Table {
    /// The settings in the output for one object.
    pub fn parse(output: &str) -> Table {
        Table(
            pairs(output)
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
        )
    }

    /// A limit on a number of jobs or tasks, for which 0 means that there is none.
    pub fn cap(&self, name: &str) -> Option<u64> {
        digits(self.get(name)?).filter(|most| *most > 0)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// The items of a list, which qconf separates with commas or spaces.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get(name)
            .unwrap_or_default()
            .split([',', ' '])
            .filter(|item| !item.is_empty() && !item.eq_ignore_ascii_case("none"))
    }

    /// One value in a list such as `gpu=2,h_vmem=16G`.
    pub fn value(&self, list: &str, name: &str) -> Option<&str> {
        self.list(list)
            .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }
}

/// The key and the value in each line.
fn pairs(output: &str) -> impl Iterator<Item = (&str, &str)> {
    output
        .lines()
        .filter_map(|line| line.split_once(char::is_whitespace))
        .map(|(key, value)| (key, value.trim()))
}

/// The tables in qconf's output, each of which starts with the key `first`.
fn tables(output: &str, first: &str) -> Vec<Table> {
    let mut tables: Vec<Table> = Vec::new();
    for (key, value) in pairs(output) {
        if key == first {
            tables.push(Table::default());
        }
        if let Some(table) = tables.last_mut() {
            table.0.insert(key.into(), value.into());
        }
    }
    tables
}

impl Sge {
    /// The output of qconf, with continued lines joined. It is empty for an object that does not
    /// exist.
    pub(super) fn qconf(&self, args: &[&str]) -> Result<String> {
        Ok(self
            .run_unchecked(&self.call("qconf").topic(&args.join(" ")).args(args))?
            .stdout
            .replace("\\\n", " "))
    }

    /// One of qconf's lists of names.
    pub(super) fn names(&self, option: &str) -> Result<Vec<String>> {
        let is_name = |line: &&str| !line.is_empty() && !line.contains(' ');
        Ok(self
            .qconf(&[option])?
            .lines()
            .map(str::trim)
            .filter(is_name)
            .map(String::from)
            .collect())
    }

    /// The tables of many objects, from as few calls as the command line allows. Without qconf
    /// there are none.
    pub(super) fn tables(
        &self,
        topic: &str,
        option: &str,
        names: &[String],
        first: &str,
    ) -> Result<Vec<Table>> {
        let mut all = Vec::new();
        for batch in batches(names).filter(|_| self.machine.find("qconf").is_some()) {
            let call = self
                .call("qconf")
                .topic(topic)
                .args(batch.iter().flat_map(|name| [option, name]));
            all.extend(tables(
                &self.run_unchecked(&call)?.stdout.replace("\\\n", " "),
                first,
            ));
        }
        Ok(all)
    }

    /// The settings of these hosts, by name.
    pub(super) fn host_settings(&self, names: &[String]) -> Result<HashMap<String, Table>> {
        let tables = self.tables("hosts", "-se", names, "hostname")?;
        Ok(tables
            .into_iter()
            .map(|table| (table.get("hostname").unwrap_or_default().into(), table))
            .collect())
    }

    /// The settings of the queue instances that match patterns such as `all.q@*`.
    pub(super) fn instance_settings(&self, patterns: &[String]) -> Result<InstanceSettings> {
        let mut all = HashMap::new();
        for table in self.tables("instances", "-sq", patterns, "qname")? {
            let key = InstanceSettings::key(
                table.get("qname").unwrap_or_default(),
                table.get("hostname").unwrap_or(""),
            );
            all.insert(key, table);
        }
        Ok(InstanceSettings(all))
    }
}

#[derive(Debug, Default)]
pub struct InstanceSettings(HashMap<String, Table>);

impl InstanceSettings {
    /// Some commands give a host's domain and others do not.
    fn key(queue: &str, host: &str) -> String {
        format!(
            "{queue}@{}",
            hostlist::without_domain(host).to_ascii_lowercase()
        )
    }

    pub fn all(&self) -> impl Iterator<Item = &Table> {
        self.0.values()
    }

    pub fn get(&self, queue: &str, host: &str) -> Option<&Table> {
        self.0.get(&Self::key(queue, host))
    }
}

/// The value for `name` in a list such as `accounting=true flush_time=00:00:15`. The case of the
/// name is ignored.
pub fn parameter<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    list.split([' ', ','])
        .filter_map(|pair| pair.split_once('='))
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value)
}

/// The value of a setting in one of qconf's tables.
pub fn setting<'a>(table: &'a str, name: &str) -> Option<&'a str> {
    pairs(table)
        .find(|(key, _)| *key == name)
        .map(|(_, value)| value)
}
