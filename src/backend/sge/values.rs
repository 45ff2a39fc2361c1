//! The values in Grid Engine's fields: state letters, time stamps, sizes and resource requests.

use jiff::{civil::DateTime, tz::Offset};

use crate::model::{State, Time, TimeLimit};

pub const LETTERS: &str = "dESThRqrstwxzNP";

/// Converts state letters such as `hqw` to a state. Each letter is a flag, and the most important
/// one decides.
pub fn state(letters: &str) -> State {
    let has = |any: &[char]| letters.contains(any);
    if has(&['z']) {
        State::Unknown
    } else if has(&['d', 'x']) {
        State::Completing
    } else if has(&['E']) {
        State::Error
    } else if has(&['s', 'S', 'T', 'N', 'P']) {
        State::Suspended
    } else if has(&['t']) {
        State::Starting
    } else if has(&['r']) {
        State::Running
    } else if has(&['h']) {
        State::Held
    } else if has(&['q', 'w']) {
        State::Pending
    } else {
        State::Unknown
    }
}

/// Reads a time stamp of any family: seconds, milliseconds or microseconds, or text in UTC. Zero is
/// unset.
pub fn time(text: &str) -> Option<Time> {
    let text = text.trim();
    let time = match text.parse::<f64>() {
        Ok(number) if number >= 1e14 => (number / 1e6) as Time,
        Ok(number) if number >= 1e11 => (number / 1e3) as Time,
        Ok(number) => number as Time,
        Err(_) => {
            let whole = text.split('.').next()?;
            let written = |format| DateTime::strptime(format, whole).ok();
            let civil = whole
                .parse()
                .ok()
                .or_else(|| written("%a %b %e %H:%M:%S %Y"))
                .or_else(|| written("%m/%d/%Y %H:%M:%S"));
            Offset::UTC.to_timestamp(civil?).ok()?.as_second()
        }
    };
    (1..100_000_000_000).contains(&time).then_some(time)
}

/// Reads `1.5G`, `5.867MB` or `2(gpu0 gpu1)`. Capital letters are powers of 1024 and small ones of
/// 1000.
pub fn quantity(text: &str) -> Option<f64> {
    // Univa and Open Cluster Scheduler may name devices in brackets after their count.
    let text = text.split(['(', '[']).next()?.trim().trim_end_matches('B');
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let scale = match &text[number.len()..] {
        "" => 1.0,
        unit @ ("k" | "m" | "g" | "t") => 1000f64.powi("kmgt".find(unit)? as i32 + 1),
        unit @ ("K" | "M" | "G" | "T") => 1024f64.powi("KMGT".find(unit)? as i32 + 1),
        _ => return None,
    };
    number
        .parse::<f64>()
        .ok()
        .map(|number| number * scale)
        .filter(|amount| amount.abs() < 4e18)
}

pub fn size(text: &str) -> Option<u64> {
    quantity(text)
        .filter(|bytes| *bytes >= 0.0)
        .map(|bytes| bytes as u64)
}

/// Reads seconds, `H:M:S` in which a part may be left empty, or qstat's `D:H:M:S`.
pub fn seconds(text: &str) -> Option<f64> {
    let mut parts = text.trim().rsplit(':');
    let mut total = 0.0;
    for (length, part) in [1.0, 60.0, 3_600.0, 86_400.0].into_iter().zip(&mut parts) {
        total += if part.is_empty() {
            0.0
        } else {
            part.parse::<f64>().ok()? * length
        };
    }
    Some(total).filter(|total| parts.next().is_none() && !total.is_nan())
}

pub fn time_limit(text: &str) -> TimeLimit {
    match seconds(text) {
        Some(seconds) if seconds >= 1e10 => TimeLimit::Unlimited,
        Some(seconds) if seconds > 0.0 => TimeLimit::Seconds(seconds as u64),
        _ => TimeLimit::Unknown,
    }
}

/// What a job asks for with `-l`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Requests(pub Vec<(String, String)>);

impl Requests {
    /// Reads the `-l` lists in a command line, such as an accounting record's category.
    pub fn in_options(options: &str) -> Requests {
        let mut requests = Vec::new();
        let mut is_hard = true;
        let mut is_global = true;
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            match word {
                "-hard" | "-soft" => is_hard = word == "-hard",
                "-scope" => is_global = words.next() == Some("global"),
                "-l" if is_hard && is_global => {
                    let list = words
                        .next()
                        .unwrap_or_default()
                        .trim_matches(['\'', '"'])
                        .split(',');
                    // A name alone asks for a flag.
                    let pairs =
                        list.map(|request| request.split_once('=').unwrap_or((request, "true")));
                    for (name, value) in pairs.filter(|(name, _)| !name.is_empty()) {
                        requests.retain(|(earlier, _)| earlier != name);
                        requests.push((String::from(name), value.into()));
                    }
                }
                _ => {}
            }
        }
        Requests(requests)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    /// The hard limit on run time, or else the soft one.
    pub fn time_limit(&self) -> TimeLimit {
        self.get("h_rt")
            .or(self.get("s_rt"))
            .map_or(TimeLimit::Unknown, time_limit)
    }

    pub fn set(&mut self, (name, value): (String, String)) {
        match self.0.iter_mut().find(|(key, _)| *key == name) {
            Some(request) => request.1 = value,
            None => self.0.push((name, value)),
        }
    }

    pub fn set_all(&mut self, requests: impl IntoIterator<Item = (String, String)>) {
        for request in requests {
            self.set(request);
        }
    }
}
