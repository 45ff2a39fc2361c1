//! Following jobs over time.
//!
//! A `Timeline` merges the polls of some jobs; `watch` keeps one for its whole selection. A
//! `Tracker` keeps one for each id and decides when its outcome is final; `logs -f` and `wait` use
//! it. `status` keeps what it learns in a file, because each of its calls is a new process.

mod array_size;
mod dependencies;
mod followed;
pub mod private_dir;
mod progress;
pub mod status;
mod timeline;
mod tracker;
mod wait;

pub use self::{
    timeline::Timeline,
    tracker::{Tracker, pause},
    wait::{for_ended_parts, for_ids, for_records},
};
