//! The form in which PBS lists jobs, queues, nodes and reservations: a heading, one line for each
//! attribute, and an empty line.

use super::values;
use crate::model::{Text, Time, units::digits};

#[derive(Clone, Debug, Default)]
pub struct Record {
    /// What follows the heading.
    pub name: Text,
    pub attributes: Vec<(Text, Text)>,
    /// Whether the empty line came. Otherwise the output was cut off.
    pub is_whole: bool,
}

impl Record {
    /// The records in a text. Other lines, such as a site's banner, are skipped.
    pub fn all<'a>(text: &'a str, heading: &'a str) -> impl Iterator<Item = Record> + 'a {
        let mut lines = text.lines();
        std::iter::from_fn(move || {
            let mut record = Record::default();
            for line in lines.by_ref() {
                if line.is_empty() && !record.attributes.is_empty() {
                    record.is_whole = true;
                    return Some(record);
                } else if let Some((key, value)) =
                    attribute(line).filter(|_| !record.name.is_empty())
                {
                    record
                        .attributes
                        .reserve(usize::from(record.attributes.is_empty()) * 40);
                    record.attributes.push((key.into(), value.into()));
                } else if record.attributes.is_empty() {
                    record.name = line.strip_prefix(heading).unwrap_or_default().trim().into();
                }
            }
            // Without a heading, any last line would look like the start of a record.
            let has_begun =
                !record.attributes.is_empty() || !(heading.is_empty() || record.name.is_empty());
            has_begun.then_some(record)
        })
    }

    /// The first value. Only the keys of limits repeat, unless a user's text imitates a line.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.attributes
            .iter()
            .find(|(own, _)| own == key)
            .map(|(_, value)| value.as_str())
    }

    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        digits(self.get(key)?)
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.text(key).eq_ignore_ascii_case("true")
    }

    pub fn is_false(&self, key: &str) -> bool {
        self.text(key).eq_ignore_ascii_case("false")
    }

    pub fn time(&self, key: &str) -> Option<Time> {
        values::time(self.get(key)?)
    }

    pub fn seconds(&self, key: &str) -> Option<u64> {
        values::seconds(self.get(key)?)
    }

    pub fn size(&self, key: &str) -> Option<u64> {
        values::size(self.get(key)?)
    }

    /// The items of a comma list.
    pub fn list(&self, key: &str) -> impl Iterator<Item = &str> {
        self.text(key)
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
    }

    /// The attributes whose keys start with `prefix`, without that prefix.
    pub fn group<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.attributes
            .iter()
            .filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
    }
}

fn attribute(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.trim_start_matches(' ').split_once(' ')?;
    let value = rest.strip_prefix('=')?;
    Some((key, value.strip_prefix(' ').unwrap_or(value)))
}
