//! The days or months of a window, in the user's time zone.

use jiff::Timestamp;

use super::Field;
use crate::model::{Text, Time, Window, time::Clock};

/// Each period's name and the time at which the next one starts. Empty if time is not divided.
#[derive(Clone, Default)]
pub struct Periods(Vec<(Text, Time)>);

impl Periods {
    pub fn new(by: &[Field], window: Window, clock: &Clock) -> Periods {
        let mut periods = Periods::default();
        if by.iter().any(|field| field.is_period()) {
            let last = window.until.map_or(clock.now, |until| until.min(clock.now));
            // Only a date outside the calendar fails, and the last period then takes the rest.
            let _ = periods.fill(by.contains(&Field::Day), window.since.max(0), last, clock);
        }
        periods
    }

    fn fill(&mut self, is_daily: bool, first: Time, last: Time, clock: &Clock) -> Option<()> {
        let zone = (clock.zone)();
        let mut date = zone.to_datetime(Timestamp::from_second(first).ok()?).date();
        loop {
            let (format, last_day) = if is_daily {
                ("%Y-%m-%d", date)
            } else {
                ("%Y-%m", date.last_of_month())
            };
            let name = date.strftime(format).to_string();
            date = last_day.tomorrow().ok()?;
            let end = zone.to_timestamp(date.into()).ok()?.as_second();
            self.0.push((name.into(), end));
            if end > last {
                return Some(());
            }
        }
    }

    /// The position and the end of the period that has this time. The last period never ends,
    /// because the scheduler's clock may be ahead of ours.
    pub fn at(&self, time: Time) -> (usize, Time) {
        let bounded = &self.0[..self.0.len().saturating_sub(1)];
        let position = bounded.partition_point(|(_, end)| *end <= time);
        (
            position,
            bounded.get(position).map_or(Time::MAX, |(_, end)| *end),
        )
    }

    /// `2026-12-01` for a day, and `2026-12` for a month.
    pub fn name(&self, position: usize, field: Field) -> &str {
        let name = self.0.get(position).map_or("", |(name, _)| name);
        match field {
            Field::Month => name.get(.."2026-12".len()).unwrap_or(name),
            _ => name,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }
}
