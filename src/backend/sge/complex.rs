//! qconf -sc: the resources that a site has defined, which Grid Engine calls complexes.

use super::values;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An amount of bytes: memory or disk space.
    Size,
    Number,
    /// Named devices (RSMAP), of which a job gets a whole number.
    Devices,
    Flag,
    Time,
    Text,
}

/// How often the scheduler subtracts a job's request from the capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consumed {
    Never,
    PerSlot,
    PerJob,
    PerHost,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Complex {
    pub name: String,
    shortcut: String,
    pub kind: Kind,
    /// A request fits if it is not above what a host offers.
    pub is_upper_bound: bool,
    /// A request fits if it equals what a host offers.
    pub is_equality: bool,
    /// A job that asks for it has the host or the queue to itself.
    pub is_exclusive: bool,
    pub is_requestable: bool,
    /// A host or a queue that has it takes only jobs that ask for it.
    pub is_forced: bool,
    pub consumed: Consumed,
    default: String,
}

impl Complex {
    fn parse(line: &str) -> Option<Complex> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [
            name,
            shortcut,
            kind,
            relation,
            requestable,
            consumable,
            default,
            ..,
        ] = words[..]
        else {
            return None;
        };
        let kind = match kind.to_ascii_uppercase().as_str() {
            "MEMORY" => Kind::Size,
            "INT" | "DOUBLE" => Kind::Number,
            "RSMAP" => Kind::Devices,
            "BOOL" => Kind::Flag,
            "TIME" => Kind::Time,
            _ => Kind::Text,
        };
        let consumed = match consumable.to_ascii_uppercase().as_str() {
            "NO" => Consumed::Never,
            "YES" => Consumed::PerSlot,
            "JOB" => Consumed::PerJob,
            "HOST" => Consumed::PerHost,
            _ => return None,
        };
        Some(Complex {
            name: name.into(),
            shortcut: shortcut.into(),
            kind,
            is_upper_bound: relation == "<=",
            is_equality: relation == "==",
            is_exclusive: relation == "EXCL",
            is_requestable: requestable != "NO",
            is_forced: requestable == "FORCED",
            consumed,
            default: default.into(),
        })
    }

    /// The usual definition of a resource that the site's table does not show.
    pub fn assumed(name: &str, kind: Kind) -> Complex {
        Complex {
            name: name.into(),
            shortcut: name.into(),
            kind,
            is_upper_bound: true,
            is_equality: false,
            is_exclusive: false,
            is_requestable: true,
            is_forced: false,
            consumed: if kind == Kind::Size {
                Consumed::Never
            } else {
                Consumed::PerSlot
            },
            default: "0".into(),
        }
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.shortcut == name
    }

    pub fn is_consumable(&self) -> bool {
        self.consumed != Consumed::Never
    }

    /// A value of this resource as a number: bytes, seconds, a count, or 1 for true.
    pub fn amount(&self, text: &str) -> Option<f64> {
        let text = text.trim();
        match self.kind {
            Kind::Text => None,
            _ if text.eq_ignore_ascii_case("infinity") => Some(f64::INFINITY),
            Kind::Flag if text.eq_ignore_ascii_case("true") => Some(1.0),
            Kind::Flag if text.eq_ignore_ascii_case("false") => Some(0.0),
            Kind::Time => values::seconds(text),
            _ => values::quantity(text),
        }
    }

    /// The request that the scheduler uses for a job that has none. Only a consumable has a
    /// default.
    pub fn default_request(&self) -> Option<&str> {
        let applies =
            self.is_consumable() && self.name != "slots" && self.amount(&self.default)? > 0.0;
        applies.then_some(&self.default)
    }

    /// How many times a request counts for a job of this size.
    pub fn times(&self, slots: u32, hosts: u32) -> u32 {
        match self.consumed {
            Consumed::PerJob => 1,
            Consumed::PerHost => hosts.max(1),
            Consumed::PerSlot => slots.max(1),
            // A limit on memory grows with the slots, while a plain number only selects hosts.
            Consumed::Never if self.kind == Kind::Size => slots.max(1),
            Consumed::Never => 1,
        }
    }
}

pub fn parse(table: &str) -> Vec<Complex> {
    table
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(Complex::parse)
        .collect()
}
