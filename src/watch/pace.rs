//! How often the view asks the scheduler. A view that is left alone, with nothing changing, slows down.

use crate::model::Time;

/// Seconds without a key or a change after which the view slows down.
const IDLE_AFTER: Time = 120;
/// Seconds between polls of an idle view, unless the user has asked for more.
const IDLE_INTERVAL: u64 = 60;
/// Seconds between reloads of an unchanged job, and of queues and nodes. Schedulers sample usage
/// about as often.
const RELOAD_INTERVAL: Time = 30;
const IDLE_RELOAD_INTERVAL: Time = 600;

pub struct Pace {
    /// The seconds between polls that the user has asked for.
    asked: u64,
    active_at: Time,
    is_idle: bool,
}

impl Pace {
    pub fn new(asked: u64, now: Time) -> Pace {
        Pace {
            asked,
            active_at: now,
            is_idle: false,
        }
    }

    /// Seconds between polls.
    pub fn interval(&self) -> u64 {
        if self.is_idle {
            self.asked.max(IDLE_INTERVAL)
        } else {
            self.asked
        }
    }

    pub fn reload_interval(&self) -> Time {
        if self.is_idle {
            IDLE_RELOAD_INTERVAL
        } else {
            RELOAD_INTERVAL
        }
    }

    /// Returns whether the interval has changed.
    pub fn update(&mut self, is_active: bool, now: Time) -> bool {
        let before = self.interval();
        if is_active {
            self.active_at = now;
        }
        self.is_idle = now - self.active_at >= IDLE_AFTER;
        self.interval() != before
    }
}
