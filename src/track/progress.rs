//! What a wait says while it lasts.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{MOST_LISTED, poll::Tracks, records, track::Track};
use crate::{
    clusters::Clusters,
    error::Error,
    model::{Job, State, rollup},
    program, ui,
};

/// The bar, which only a terminal shows, and the notes, each of which is given once.
pub struct Progress {
    bar: ProgressBar,
    noted: std::collections::HashSet<String>,
    was_silent: bool,
}

impl Progress {
    pub fn new(clusters: &Clusters) -> Progress {
        clusters.host.hide_spinner();
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len} ended  {elapsed}  {wide_msg}");
        let bar = ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Progress { bar: bar.with_finish(ProgressFinish::AndClear), noted: Default::default(), was_silent: false }
    }

    pub fn show(&mut self, clusters: &Clusters, tracks: &Tracks, failures: &[Error]) {
        let (jobs, name) = (records(tracks), program::name());
        self.bar.suspend(|| {
            clusters.host.print_warnings();
            match (failures.first(), std::mem::replace(&mut self.was_silent, !failures.is_empty())) {
                (Some(error), false) => ui::warning(&format!("{error}; still waiting")),
                (None, true) => ui::note("the scheduler answers again"),
                _ => {}
            }
            for held in tracks.all.iter().flat_map(Track::active).filter(|job| job.state == State::Held) {
                let id = held.id.with_part(Default::default());
                if self.noted.len() < MOST_LISTED && self.noted.insert(id.to_string()) {
                    ui::note(&format!("job {id} is held; the wait goes on until '{name} release {id}' lets it run"));
                }
            }
        });
        self.bar.set_length(jobs.iter().map(Job::count).sum());
        self.bar.set_position(jobs.iter().filter(|job| job.ended).map(Job::count).sum());
        self.bar.set_message(match tracks.wanted().all(|track| track.active().next().is_none()) {
            true => "waiting for the scheduler's record".into(),
            false => rollup::tally_text(&rollup::tally(&jobs)),
        });
        self.bar.enable_steady_tick(Duration::from_secs(1));
    }
}
