//! Parsing and formatting of durations, sizes and counts.

use std::{fmt::Write, str::FromStr};

use crate::error::{Error, Result};

const TIME_UNITS: [(&str, u64); 4] = [("d", 86_400), ("h", 3_600), ("m", 60), ("s", 1)];
const SIZE_UNITS: [&str; 6] = ["B", "K", "M", "G", "T", "P"];
/// A century, which is longer than any real limit and cannot overflow a time stamp.
const LONGEST_DURATION: u64 = 100 * 365 * 86_400;

/// Parses a number that has only digits, with no sign or space.
pub fn digits<T: FromStr>(text: &str) -> Option<T> {
    text.bytes()
        .all(|byte| byte.is_ascii_digit())
        .then(|| text.parse().ok())?
}

/// Seconds in `[D-][H:]M:S`, with or without a fraction.
pub fn clock_seconds(text: &str) -> Option<f64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let (clock, fraction) = clock.split_at(clock.find('.').unwrap_or(clock.len()));
    let fraction = if fraction.is_empty() {
        0.0
    } else {
        fraction.parse().ok().filter(|part| *part < 1.0)?
    };
    let mut seconds = 0.0;
    let mut parts = 0;
    for part in clock.split(':') {
        seconds = seconds * 60.0 + f64::from(digits::<u32>(part)?);
        parts += 1;
    }
    (2..=3)
        .contains(&parts)
        .then_some(f64::from(digits::<u32>(days)?) * 86_400.0 + seconds + fraction)
}

/// Seconds in `90m`, `2h30m`, `2h30`, `3d`, `HH:MM:SS`, `D-HH`, `D-HH:MM` or `D-HH:MM:SS`.
pub fn parse_duration(text: &str) -> Result<u64> {
    let text = text.trim();
    if digits::<u64>(text).is_some() {
        return Err(Error::usage(format!("'{text}' has no unit"))
            .hint(format!("write {text}s, {text}m or {text}h")));
    }
    if text.starts_with(['+', '-']) {
        return Err(Error::usage(format!("'{text}' has a sign"))
            .hint("give the whole duration, not a change to it"));
    }
    let with_units = || {
        let span: jiff::Span = with_last_unit(&text.to_lowercase()).parse().ok()?;
        let duration = span
            .to_duration(jiff::SpanRelativeTo::days_are_24_hours())
            .ok()?;
        u64::try_from(duration.as_secs()).ok()
    };
    let as_clock = |text: &str| clock_seconds(text).map(|seconds| seconds as u64);
    // After a number of days, Slurm starts with the hours: `1-12` and `1-12:30`. Without days,
    // `12:30` could be hours or minutes, so it is refused.
    let seconds = match (text.matches(':').count(), text.contains('-')) {
        (0, false) => with_units(),
        (0, true) => as_clock(&format!("{text}:00:00")),
        (1, true) => as_clock(&format!("{text}:00")),
        (2, _) => as_clock(text),
        _ => None,
    };
    seconds
        .filter(|seconds| *seconds <= LONGEST_DURATION)
        .ok_or_else(|| {
            Error::usage(format!("'{text}' is not a duration"))
                .hint("write it as 90m, 2h30m, 3d, HH:MM:SS or D-HH:MM:SS")
        })
}

/// Completes `2h30` to `2h30m`: a last number with no unit has the next smaller one.
fn with_last_unit(text: &str) -> String {
    let before = text.trim_end_matches(|c: char| c.is_ascii_digit());
    let smaller = TIME_UNITS
        .windows(2)
        .find(|units| before.len() < text.len() && before.trim_end().ends_with(units[0].0));
    smaller.map_or(text.into(), |units| format!("{text}{}", units[1].0))
}

fn duration_parts(seconds: u64) -> impl Iterator<Item = (u64, &'static str)> {
    let parts = TIME_UNITS
        .into_iter()
        .scan(seconds, |rest, (unit, length)| {
            let count = *rest / length;
            *rest %= length;
            Some((count, unit))
        });
    parts.skip_while(|&(count, unit)| count == 0 && unit != "s")
}

fn join_duration(parts: impl Iterator<Item = (u64, &'static str)>) -> String {
    let mut text = String::with_capacity(16);
    for (index, (count, unit)) in parts.enumerate() {
        if index == 0 || count > 0 {
            let _ = write!(text, "{count}{unit}");
        }
    }
    text
}

/// The two largest units, such as `3h12m`.
pub fn duration(seconds: u64) -> String {
    join_duration(duration_parts(seconds).take(2))
}

/// Every unit, so that `parse_duration` reads the same value back.
pub fn exact_duration(seconds: u64) -> String {
    join_duration(duration_parts(seconds))
}

/// Bytes in `4G`, `1.5GiB` or `500mb`; `bare` is the size of a number with no unit. Units are
/// binary.
pub fn size_in(text: &str, bare: Option<u64>) -> Option<u64> {
    let (number, unit) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    );
    let scale = match unit.trim_start().as_bytes() {
        [] => bare?,
        [letter, rest @ ..]
            if rest.is_empty()
                || rest.eq_ignore_ascii_case(b"b")
                || rest.eq_ignore_ascii_case(b"ib") =>
        {
            1 << (10
                * SIZE_UNITS
                    .iter()
                    .position(|unit| unit.as_bytes()[0] == letter.to_ascii_uppercase())?)
        }
        _ => return None,
    };
    let bytes = number.parse::<f64>().ok()? * scale as f64;
    (bytes < (1u64 << 62) as f64).then_some(bytes.round() as u64)
}

/// A size as a user types it; it needs a unit.
pub fn parse_size(text: &str) -> Result<u64> {
    size_in(text.trim(), None).ok_or_else(|| {
        Error::usage(format!("'{text}' is not a size")).hint("write it with a unit, as 500M or 4G")
    })
}

/// A size to about three digits, such as `500M` or `1.5G`.
pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() as usize / 10).min(SIZE_UNITS.len() - 1);
    let amount = bytes as f64 / (1u64 << (10 * power)) as f64;
    let tenths = if amount < 100.0 {
        (amount * 10.0).round()
    } else {
        amount.round() * 10.0
    } as u64;
    match (tenths / 10, tenths % 10, SIZE_UNITS[power]) {
        (whole, 0, unit) => format!("{whole}{unit}"),
        (whole, tenth, unit) => format!("{whole}.{tenth}{unit}"),
    }
}

/// `1 task`, `2 tasks`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
