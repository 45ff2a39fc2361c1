//! Following jobs over time.
//!
//! A `Timeline` merges the polls of some jobs; `watch` keeps one for its whole selection. A
//! `Tracker` keeps one for each id and decides when its outcome is final; `logs -f` and `wait` use
//! it.

mod array_size;
mod dependencies;
mod followed;
mod progress;
mod timeline;
mod tracker;
mod wait;

pub use self::{
    timeline::Timeline,
    tracker::{Tracker, pause},
    wait::{for_ids, for_records},
};
