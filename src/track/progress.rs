//! Shows the progress of a wait on stderr.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::{Tracker, followed::Followed, wait::MAX_LISTED};
use crate::{
    clusters::Clusters,
    error::Error,
    model::{Job, State, rollup},
    program,
};

/// A progress bar, which only a terminal shows, and notes, which are each printed once.
pub struct Progress {
    bar: ProgressBar,
    noted: std::collections::HashSet<String>,
    was_failing: bool,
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
            was_failing: false,
        }
    }

    pub fn show(&mut self, clusters: &Clusters, tracker: &Tracker, failures: &[Error]) {
        let jobs = tracker.jobs();
        let name = program::name();
        self.bar.suspend(|| {
            clusters.ui.print_warnings();
            match failures.first() {
                Some(error) if !self.was_failing => {
                    clusters.ui.warning(&format!("{error}; still waiting"))
                }
                None if self.was_failing => clusters.ui.note("the scheduler answers again"),
                _ => {}
            }
            self.was_failing = !failures.is_empty();
            let active = tracker.all.iter().flat_map(Followed::active);
            for held in active.filter(|job| job.state == State::Held) {
                let id = held.id.with_part(Default::default());
                if self.noted.len() < MAX_LISTED && self.noted.insert(id.to_string()) {
                    clusters.ui.note(&format!(
                        "job {id} is held; the wait goes on until '{name} release {id}' lets it run"
                    ));
                }
            }
        });
        self.bar.set_length(jobs.iter().map(Job::count).sum());
        self.bar
            .set_position(jobs.iter().filter(|job| job.ended).map(Job::count).sum());
        self.bar.set_message(if tracker.has_active_jobs() {
            rollup::tally_text(&rollup::tally(&jobs))
        } else {
            "waiting for the scheduler's record".into()
        });
        self.bar.enable_steady_tick(Duration::from_secs(1));
    }
}
