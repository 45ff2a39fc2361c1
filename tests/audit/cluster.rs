//! One scheduler under audit: watching its queue, and changing it as an admin would.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};
use std::{env, fs};

use crate::judge::{Judge, Pbs, Row, Sge, Slurm};
use crate::site::Site;
use crate::support::{Real, Scheduler, State};

/// After this long the judge gives up on a case.
pub const PATIENCE: Duration = Duration::from_secs(150);
pub const POLL: Duration = Duration::from_millis(300);

/// The QOS that the audit adds to Slurm, with their limits.
pub const QOS: [(&str, &str); 5] = [
    ("audit-jobs", "MaxJobsPerUser=1"),
    ("audit-wall", "MaxWall=120"),
    ("audit-job-cpus", "MaxTRESPerJob=cpu=2"),
    ("audit-user-cpus", "MaxTRESPerUser=cpu=4"),
    ("audit-minutes", "GrpTRESRunMins=cpu=1200"),
];

pub struct Cluster {
    pub real: Arc<Real>,
    pub judge: Box<dyn Judge>,
    pub seed: u64,
    /// The newest listing, and when it was asked for. All cases share it.
    listing: Mutex<(Instant, Arc<Vec<Row>>)>,
}

/// A change by an admin, which is undone when this is dropped.
pub struct Change<'a> {
    cluster: &'a Cluster,
    pub command: String,
    undo: String,
}

impl Drop for Change<'_> {
    fn drop(&mut self) {
        self.cluster.real.as_root(&self.undo).run();
    }
}

impl Cluster {
    /// `None` if the test cluster was started without this scheduler.
    pub fn open(scheduler: Scheduler, seed: u64) -> Option<Cluster> {
        let real = Arc::new(Real::new(scheduler));
        if !Path::new(&env::var("CLUSTER_DIR").unwrap())
            .join(real.name())
            .exists()
        {
            return None;
        }
        let judge: Box<dyn Judge> = match scheduler {
            Scheduler::Slurm => Box::new(Slurm::new(real.clone())),
            Scheduler::Sge => Box::new(Sge::new(real.clone())),
            Scheduler::Pbs => Box::new(Pbs::new(real.clone())),
        };
        assert!(
            judge.rows().iter().all(|row| row.is_booting),
            "the audit needs a cluster with no jobs"
        );
        Some(Cluster {
            real,
            judge,
            seed,
            listing: Mutex::new((Instant::now(), Arc::default())),
        })
    }

    pub fn site(&self) -> &Site {
        self.judge.site()
    }

    pub fn change(&self, command: impl Into<String>, undo: impl Into<String>) -> Change<'_> {
        let command = command.into();
        self.real.as_root(&command).run().ok();
        Change {
            cluster: self,
            command,
            undo: undo.into(),
        }
    }

    /// Adds limits that no profile has: [`QOS`] to Slurm, and to Grid Engine a resource `disk` that differs by queue.
    pub fn add_limits(&self) -> Vec<Change<'_>> {
        let mut changes = Vec::new();
        if self.real.is(Scheduler::Slurm) {
            for (name, limit) in QOS {
                changes.push(self.change(
                    format!("sacctmgr -i add qos {name} {limit}"),
                    format!("sacctmgr -i delete qos {name}"),
                ));
            }
            let names = QOS.map(|(name, _)| name).join(",");
            let grant = |sign| format!("sacctmgr -i modify user amy set QOS{sign}={names}");
            changes.push(self.change(grant('+'), grant('-')));
        } else if self.real.is(Scheduler::Sge) {
            let complex = self.real.as_root("qconf -sc").run().ok().stdout;
            fs::write(self.real.path("complex.old"), &complex).unwrap();
            fs::write(
                self.real.path("complex.new"),
                complex + "disk disk MEMORY <= YES NO 0 0\n",
            )
            .unwrap();
            changes.push(self.change("qconf -Mc complex.new", "qconf -Mc complex.old"));
            for (queue, size) in [
                (self.site().default_queue(), "500G"),
                (&self.site().shortest_place().queue, "50G"),
            ] {
                let edit =
                    |verb| format!("qconf -{verb}attr queue complex_values disk={size} {queue}");
                changes.push(self.change(edit('a'), edit('d')));
            }
        }
        // They are undone in the order of the list.
        changes.reverse();
        changes
    }

    /// Every active job and task, as listed after this call began.
    pub fn rows(&self) -> Arc<Vec<Row>> {
        self.rows_since(Instant::now())
    }

    fn rows_since(&self, since: Instant) -> Arc<Vec<Row>> {
        let mut listing = self.listing.lock().unwrap();
        if listing.0 < since {
            *listing = (Instant::now(), Arc::new(self.judge.rows()));
        }
        listing.1.clone()
    }

    pub fn rows_of(&self, job: u64) -> Vec<Row> {
        self.rows()
            .iter()
            .filter(|row| row.job == job)
            .cloned()
            .collect()
    }

    /// Lists the queue until `find` returns something.
    pub fn watch<T>(
        &self,
        what: &str,
        mut find: impl FnMut(&[Row]) -> Option<T>,
    ) -> Result<T, String> {
        let start = Instant::now();
        let mut since = start;
        loop {
            if let Some(found) = find(&self.rows_since(since)) {
                return Ok(found);
            } else if start.elapsed() > PATIENCE {
                return Err(format!("gave up waiting until {what}"));
            }
            since = Instant::now();
            sleep(POLL);
        }
    }

    /// Waits until the cluster is at rest. If `is_doubtful` then says that a job which should have started has not, the
    /// scheduler gets more passes before that is held against `jobs`.
    pub fn await_rest(&self, is_doubtful: impl Fn() -> bool) -> Result<(), String> {
        let is_sure =
            |rows: &[Row]| self.is_at_rest(rows, 1) && (!is_doubtful() || self.is_at_rest(rows, 3));
        self.watch("the cluster is at rest", |rows| is_sure(rows).then_some(()))
    }

    /// Whether nothing runs, and this many passes of the scheduler in a row start nothing. What still waits then will
    /// not start by itself.
    pub fn is_at_rest(&self, rows: &[Row], passes: u32) -> bool {
        let is_still = |row: &Row| {
            row.is_booting
                || (matches!(row.state, State::Pending | State::Held | State::Error)
                    && !row.begins_soon)
        };
        let picture = |rows: &[Row]| {
            let mut picture: Vec<_> = rows
                .iter()
                .map(|row| (row.job, row.task, row.state))
                .collect();
            picture.sort_by_key(|(job, task, _)| (*job, *task));
            picture
        };
        rows.iter().all(is_still)
            && (0..passes).all(|_| {
                self.judge.await_pass();
                picture(&self.rows()) == picture(rows)
            })
    }
}
