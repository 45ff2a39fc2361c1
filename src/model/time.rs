//! Parsing and formatting of times, and windows of time.

use std::sync::{LazyLock, OnceLock};

use jiff::{Timestamp, civil, tz::TimeZone};

use serde::{Deserialize, Serialize};

use super::units;
use crate::error::{Error, Result};

/// Seconds since 1970.
pub type Time = i64;

pub const DAY: Time = 86_400;

/// The period from `since` to `until`, both included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub since: Time,
    pub until: Option<Time>,
}

impl Window {
    pub const ALL: Window = Window {
        since: 0,
        until: None,
    };

    pub fn contains(self, time: Time) -> bool {
        time >= self.since && self.until.is_none_or(|until| time <= until)
    }
}

/// What a typed time is for. This decides what a duration (`2h`) and a date without a time mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TimeRole {
    /// A duration is in the past. A date means the start of that day.
    Since,
    /// A duration is in the past. A date means the end of that day.
    Until,
    /// A duration is in the future. A date means the start of that day.
    Begin,
}

static CLIENT_ZONE: OnceLock<TimeZone> = OnceLock::new();

/// The user's time zone: that of the machine from which they work.
pub fn zone() -> &'static TimeZone {
    static SYSTEM_ZONE: LazyLock<TimeZone> = LazyLock::new(TimeZone::system);
    CLIENT_ZONE.get().unwrap_or_else(|| &SYSTEM_ZONE)
}

/// A time zone as it is sent to another machine, which may not know the name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ZoneName {
    name: Option<String>,
    offset_seconds: i32,
}

impl ZoneName {
    pub fn own() -> ZoneName {
        let zone = zone();
        ZoneName {
            name: zone.iana_name().map(String::from),
            offset_seconds: zone.to_offset(Timestamp::now()).seconds(),
        }
    }

    /// Makes this the user's time zone.
    pub fn adopt(&self) {
        let named = self
            .name
            .as_deref()
            .and_then(|name| TimeZone::get(name).ok());
        let fixed = || {
            Some(TimeZone::fixed(
                jiff::tz::Offset::from_seconds(self.offset_seconds).ok()?,
            ))
        };
        if let Some(zone) = named.or_else(fixed) {
            let _ = CLIENT_ZONE.set(zone);
        }
    }
}

/// The present moment and the user's time zone.
#[derive(Clone, Debug)]
pub struct Clock {
    pub now: Time,
    /// A function, because finding the system's zone reads a whole directory tree. It is called
    /// only when a time is parsed or shown.
    pub zone: fn() -> &'static TimeZone,
}

impl Clock {
    /// Reads `now`, `today`, `yesterday`, `tomorrow`, a duration, a month, a date, a time of day, or
    /// a date with a time.
    pub fn parse(&self, text: &str, sense: TimeRole) -> Result<Time> {
        let text = text.trim();
        if text
            .strip_suffix('M')
            .and_then(units::digits::<u32>)
            .is_some()
            && sense != TimeRole::Begin
        {
            return Err(Error::usage(format!("'{text}' could be minutes or months"))
                .hint("write 30m for minutes, or 30d"));
        }
        if let Some((first, second)) = text.split_once('-')
            && [first, second]
                .iter()
                .all(|part| part.len() <= 2 && units::digits::<u32>(part).is_some())
        {
            return Err(
                Error::usage(format!("'{text}' could be a date or a duration")).hint(format!(
                    "write a date with its year (2026-12-01), or the duration as {first}d{second}h"
                )),
            );
        }
        let today = self.civil(self.now).date();
        let instant = |moment: civil::DateTime| {
            (self.zone)()
                .to_timestamp(moment)
                .ok()
                .map(|time| time.as_second())
        };
        let day = |date: civil::Date| match sense {
            TimeRole::Until => instant(date.tomorrow().ok()?.into()).map(|midnight| midnight - 1),
            _ => instant(date.into()),
        };
        let word = text.to_lowercase();
        let time = match word.as_str() {
            "now" => Some(self.now),
            "today" => day(today),
            "yesterday" => today.yesterday().ok().and_then(day),
            "tomorrow" => today.tomorrow().ok().and_then(day),
            word if time_of_day(word).is_some() => time_of_day(word).and_then(|time| {
                let today = today.to_datetime(time);
                let is_past = instant(today)? < self.now;
                instant(if sense == TimeRole::Begin && is_past {
                    today.tomorrow().ok()?
                } else {
                    today
                })
            }),
            word if word.as_bytes().get(4) != Some(&b'-') => self.away(word, sense),
            word if word.matches('-').count() == 1
                && word.len() <= "2026-12".len()
                && sense != TimeRole::Begin =>
            {
                let first = civil::Date::strptime("%F", format!("{word}-01")).ok();
                first.and_then(|first| {
                    day(if sense == TimeRole::Until {
                        first.last_of_month()
                    } else {
                        first
                    })
                })
            }
            word if word.len() <= "2026-12-01".len() => {
                civil::Date::strptime("%F", word).ok().and_then(day)
            }
            word => {
                let without_zone = || {
                    let (date, time) = word.split_once([' ', 't'])?;
                    Some(
                        civil::Date::strptime("%F", date)
                            .ok()?
                            .to_datetime(time_of_day(time.trim())?),
                    )
                };
                let with_zone = text.parse().map(|time: Timestamp| time.as_second()).ok();
                with_zone.or_else(|| instant(without_zone().or_else(|| text.parse().ok())?))
            }
        };
        let near = if sense == TimeRole::Begin {
            "now or tomorrow"
        } else {
            "a month (2026-11), now or yesterday"
        };
        time.ok_or_else(|| {
            Error::usage(format!("'{text}' is not a time")).hint(format!(
                "write a duration (2h, 7d), 2026-12-01, 14:30, '2026-12-01 14:30', {near}"
            ))
        })
    }

    /// The moment that is a duration away from now: `2h`, `1mo`, `2 days ago` or `in 2 hours`.
    fn away(&self, text: &str, sense: TimeRole) -> Option<Time> {
        let (text, sign) = match sense {
            TimeRole::Begin => (text.trim_start_matches('+').trim_start_matches("in "), 1),
            _ => (text.trim_start_matches('-').trim_end_matches(" ago"), -1),
        };
        if let Ok(seconds) = units::parse_duration(text) {
            return Some(self.now + seconds as Time * sign);
        }
        // Months and years have no fixed length, so they are counted on the calendar.
        let span = text
            .parse::<jiff::Span>()
            .ok()
            .filter(|span| span.get_months() > 0 || span.get_years() > 0)?;
        let moment = self
            .civil(self.now)
            .checked_add(span.checked_mul(sign).ok()?)
            .ok()?;
        Some((self.zone)().to_timestamp(moment).ok()?.as_second())
    }

    /// The window of history that is shown unless another is asked for.
    pub fn last_day(&self) -> Window {
        Window {
            since: self.now - DAY,
            until: None,
        }
    }

    fn civil(&self, time: Time) -> civil::DateTime {
        (self.zone)().to_datetime(timestamp(time))
    }

    /// `2026-12-01 14:30`, which `parse` reads back.
    pub fn show(&self, time: Time) -> String {
        self.civil(time).strftime("%Y-%m-%d %H:%M").to_string()
    }

    /// `2026-12-01 14:30 (3h12m ago)`.
    pub fn show_with_distance(&self, time: Time) -> String {
        let distance = units::duration(time.abs_diff(self.now));
        let distance = if time > self.now {
            format!("in {distance}")
        } else {
            format!("{distance} ago")
        };
        format!("{} ({distance})", self.show(time))
    }

    pub fn rfc3339(&self, time: Time) -> impl std::fmt::Display {
        let time = timestamp(time);
        time.display_with_offset((self.zone)().to_offset(time))
    }
}

/// `9:30` or `23:00:00`.
fn time_of_day(text: &str) -> Option<civil::Time> {
    ["%H:%M", "%H:%M:%S"]
        .iter()
        .find_map(|format| civil::Time::strptime(format, text).ok())
}

pub fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_second(time).unwrap_or(Timestamp::UNIX_EPOCH)
}
