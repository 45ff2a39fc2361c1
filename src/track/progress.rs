//! What a wait says while it lasts.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Tracker, followed::Followed, wait::MOST_LISTED};
use crate::{
    clusters::Clusters,
    error::Error,
    model::{Job, State, rollup},
    program,
};

/// The bar, which only a terminal shows, and the notes, each of which is given once.
pub struct Progress {
    bar: ProgressBar,
    noted: std::collections::HashSet<String>,
    was_silent: bool,
}

impl Progress {
    pub fn new(clusters: &Clusters) -> Progress {
        clusters.ui.hide_spinner();
        let style =
            ProgressStyle::with_template("{bar:24} {pos}/{len} ended  {elapsed}  {wide_msg}");
        let bar =
            ProgressBar::new(0).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Progress {
            bar: bar.with_finish(ProgressFinish::AndClear),
            noted: Default::default(),
            was_silent: false,
        }
    }

    pub fn show(&mut self, clusters: &Clusters, tracker: &Tracker, failures: &[Error]) {
        let (jobs, name) = (tracker.jobs(), program::name());
        self.bar.suspend(|| {
            clusters.ui.print_warnings();
            match (
                failures.first(),
                std::mem::replace(&mut self.was_silent, !failures.is_empty()),
            ) {
                (Some(error), false) => clusters.ui.warning(&format!("{error}; still waiting")),
                (None, true) => clusters.ui.note("the scheduler answers again"),
                _ => {}
            }
            for held in tracker
                .all
                .iter()
                .flat_map(Followed::active)
                .filter(|job| job.state == State::Held)
            {
                let id = held.id.with_part(Default::default());
                if self.noted.len() < MOST_LISTED && self.noted.insert(id.to_string()) {
                    clusters.ui.note(&format!(
                        "job {id} is held; the wait goes on until '{name} release {id}' lets it run"
                    ));
                }
            }
        });
        self.bar.set_length(jobs.iter().map(Job::count).sum());
        self.bar
            .set_position(jobs.iter().filter(|job| job.ended).map(Job::count).sum());
        self.bar.set_message(
            match tracker
                .wanted()
                .all(|track| track.active().next().is_none())
            {
                true => "waiting for the scheduler's record".into(),
                false => rollup::tally_text(&rollup::tally(&jobs)),
            },
        );
        self.bar.enable_steady_tick(Duration::from_secs(1));
    }
}
