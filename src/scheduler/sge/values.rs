//! The values in Grid Engine's fields: state letters, time stamps, sizes and resource requests.

use jiff::{civil::DateTime, tz::Offset};

use crate::model::{Job, State, Time, TimeLimit};

pub const LETTERS: &str = "dESThRqrstwxzNP";

/// Resources that sites use for a job's memory on each slot, the most binding first.
pub const MEMORY_RESOURCES: [&str; 8] =
    ["h_vmem", "m_mem_free", "h_rss", "h_data", "s_vmem", "mem_free", "virtual_free", "mem"];
pub const GPU_RESOURCES: [&str; 6] = ["gpu", "gpus", "ngpus", "ngpu", "gpu_card", "num_gpu"];

/// A state is a set of flags, so it is read letter by letter, the weightiest first.
pub fn state(letters: &str) -> State {
    let has = |any: &[char]| letters.contains(any);
    match () {
        _ if has(&['z']) => State::Unknown,
        _ if has(&['d', 'x']) => State::Completing,
        _ if has(&['E']) => State::Error,
        _ if has(&['s', 'S', 'T', 'N', 'P']) => State::Suspended,
        _ if has(&['t']) => State::Starting,
        _ if has(&['r']) => State::Running,
        _ if has(&['h']) => State::Held,
        _ if has(&['q', 'w']) => State::Pending,
        _ => State::Unknown,
    }
}

/// Reads a time stamp of any family: seconds, milliseconds or microseconds, or text in UTC. Zero is unset.
pub fn time(text: &str) -> Option<Time> {
    let text = text.trim();
    let time = match text.parse::<f64>() {
        Ok(number) if number >= 1e14 => (number / 1e6) as Time,
        Ok(number) if number >= 1e11 => (number / 1e3) as Time,
        Ok(number) => number as Time,
        Err(_) => {
            let whole = text.split('.').next()?;
            let written = |format| DateTime::strptime(format, whole).ok();
            let civil =
                whole.parse().ok().or_else(|| written("%a %b %e %H:%M:%S %Y")).or_else(|| written("%m/%d/%Y %H:%M:%S"));
            Offset::UTC.to_timestamp(civil?).ok()?.as_second()
        }
    };
    (1..100_000_000_000).contains(&time).then_some(time)
}

/// Reads `1.5G` or `5.867MB`. Capital letters are powers of 1024 and small ones of 1000.
pub fn size(text: &str) -> Option<u64> {
    let text = text.trim().trim_end_matches('B');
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
        .filter(|bytes| (0.0..4e18).contains(bytes))
        .map(|b| b as u64)
}

/// Reads seconds or `H:M:S`, in which a part may be left empty.
pub fn time_limit(text: &str) -> TimeLimit {
    let part = |part: &str| if part.is_empty() { Some(0.0) } else { part.parse::<f64>().ok() };
    match text.trim().split(':').try_fold(0.0, |seconds, next| Some(seconds * 60.0 + part(next)?)) {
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
        let (mut requests, mut is_hard, mut is_global) = (Vec::new(), true, true);
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            match word {
                "-hard" | "-soft" => is_hard = word == "-hard",
                "-scope" => is_global = words.next() == Some("global"),
                "-l" if is_hard && is_global => {
                    let list = words.next().unwrap_or_default().trim_matches(['\'', '"']).split(',');
                    for (name, value) in list.filter_map(|request| request.split_once('=')) {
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
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn set(&mut self, (name, value): (String, String)) {
        match self.0.iter_mut().find(|(key, _)| *key == name) {
            Some(request) => request.1 = value,
            None => self.0.push((name, value)),
        }
    }

    /// The resource that stands for its memory, and the bytes for each slot.
    pub fn memory(&self) -> Option<(&'static str, u64)> {
        MEMORY_RESOURCES.iter().find_map(|name| Some((*name, size(self.get(name)?).filter(|bytes| *bytes > 0)?)))
    }

    pub fn gpus(&self) -> Option<(&'static str, u32)> {
        // Univa and Open Cluster Scheduler may name the devices in brackets after the count.
        let count = |text: &str| text.split(['(', '[']).next()?.parse::<f64>().ok();
        GPU_RESOURCES.iter().find_map(|name| Some((*name, count(self.get(name)?)? as u32)))
    }

    /// Fills in the job's totals. Requests count once for each slot.
    pub fn assign_to(&self, job: &mut Job) {
        let slots = job.cpus.unwrap_or(1);
        job.memory_bytes = self.memory().map(|(_, bytes)| bytes.saturating_mul(slots.into()));
        // A site's GPU resource may be a flag or a model's name, which gives no count.
        let asks_for_none = GPU_RESOURCES.iter().all(|name| self.get(name).is_none());
        job.gpus = self.gpus().map(|(_, gpus)| gpus.saturating_mul(slots)).or(asks_for_none.then_some(0));
        job.time_limit = self.get("h_rt").or(self.get("s_rt")).map_or(TimeLimit::Unknown, time_limit);
    }

    /// Whether its memory limit counts virtual memory.
    pub fn limits_virtual_memory(&self) -> bool {
        self.memory().is_some_and(|(name, _)| name.contains("vmem") || name == "h_data")
    }
}
