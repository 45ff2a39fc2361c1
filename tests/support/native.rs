//! What the scheduler itself says about a job. It shares no code with the product, so it can judge the product.

use super::{Real, eventually, poll};

/// Where a job or task is, as far as both schedulers agree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Pending,
    /// On Grid Engine this includes waiting for another job.
    Held,
    Running,
    Suspended,
    Error,
    /// Starting or ending.
    Changing,
}

/// A job number, or `(job, task)`.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    job: u64,
    task: Option<u64>,
}

impl From<u64> for Target {
    fn from(job: u64) -> Self {
        Target { job, task: None }
    }
}

impl From<(u64, u64)> for Target {
    fn from((job, task): (u64, u64)) -> Self {
        Target {
            job,
            task: Some(task),
        }
    }
}

/// One line of the queue: a job, a task or a range of tasks.
#[derive(Debug)]
struct Row {
    tasks: String,
    code: String,
    state: State,
}

impl Real {
    /// The scheduler's code (`PD`, `hqw`), or `None` once it has left the queue. For an array, that of its first row.
    pub fn native_state(&self, target: impl Into<Target>) -> Option<String> {
        self.rows(target.into())
            .into_iter()
            .next()
            .map(|row| row.code)
    }

    pub fn state(&self, target: impl Into<Target>) -> Option<State> {
        self.rows(target.into()).first().map(|row| row.state)
    }

    pub fn is_queued(&self, target: impl Into<Target>) -> bool {
        self.state(target).is_some()
    }

    /// Waits until the job, or any of its tasks, is in this state.
    #[track_caller]
    pub fn await_state(&self, target: impl Into<Target>, state: State) {
        self.await_rows(target.into(), &format!("{state:?}"), |rows| {
            rows.iter().any(|row| row.state == state)
        });
    }

    /// Waits until it has left the queue.
    #[track_caller]
    pub fn await_gone(&self, target: impl Into<Target>) {
        self.await_rows(target.into(), "gone", <[Row]>::is_empty);
    }

    /// Waits until it has left the queue and its end is on record. Grid Engine records only what started.
    #[track_caller]
    pub fn await_accounted(&self, target: impl Into<Target>) {
        let target = target.into();
        self.await_gone(target);
        let task = |prefix| {
            target
                .task
                .map(|task| format!("{prefix}{task}"))
                .unwrap_or_default()
        };
        // Where ids have wrapped, an older job has the same number, so only the last day counts.
        eventually(&format!("the accounting record of {target:?}"), || {
            if self.is_slurm() {
                let ends = self.as_root(format!(
                    "sacct -nP -S now-1days -o end -j {}{}",
                    target.job,
                    task("_")
                ));
                let ends = ends.run().ok().stdout;
                !ends.is_empty() && !ends.contains("Unknown")
            } else {
                self.native(format!("qacct -d 1 -j {}{}", target.job, task(" -t ")))
                    .run()
                    .stdout
                    .contains("jobnumber")
            }
        });
    }

    /// The number of the job with this name, active or ended, such as one of the scenario's.
    #[track_caller]
    pub fn id_of(&self, name: &str) -> u64 {
        let searches: &[_] = self.pick(
            &[
                ("squeue -ah -t all -o %F -n", ""),
                ("sacct -anXP -S now-1days -o jobid --name", ""),
            ],
            &[("qstat -j", "job_number:"), ("qacct -j", "jobnumber")],
        );
        let found = searches.iter().find_map(|(line, label)| {
            let stdout = self.as_root(line).arg(name).run().stdout;
            let value = stdout.lines().find_map(|line| line.strip_prefix(label))?;
            value.trim().split(['_', '+']).next()?.parse().ok()
        });
        let Some(id) = found else {
            panic!("{} has no job named {name:?}", self.name())
        };
        id
    }

    /// Cancels a job with the scheduler's own command, as amy, and waits until it is gone.
    #[track_caller]
    pub fn cancel(&self, id: u64) {
        self.native(format!("{} {id}", self.pick("scancel", "qdel")))
            .run()
            .ok();
        self.await_gone(id);
    }

    #[track_caller]
    fn await_rows(&self, target: Target, what: &str, holds: impl Fn(&[Row]) -> bool) {
        poll(|| match self.rows(target) {
            rows if holds(&rows) => Ok(()),
            rows => Err(format!("{target:?} to be {what}; the queue has {rows:?}")),
        })
    }

    fn rows(&self, target: Target) -> Vec<Row> {
        let mut rows = if self.is_slurm() {
            self.slurm_rows(target.job)
        } else {
            self.sge_rows(target.job)
        };
        rows.retain(|row| target.task.is_none_or(|task| covers(&row.tasks, task)));
        rows
    }

    fn slurm_rows(&self, job: u64) -> Vec<Row> {
        let call = self.as_root(format!("squeue -h -o %K|%t|%r -j {job}"));
        let run = call.env("SLURM_BITSTR_LEN", "0").run();
        if run.stderr.contains("Invalid job id") {
            return Vec::new();
        }
        let row = |line: &str| {
            let [tasks, code, reason] = line.splitn(3, '|').collect::<Vec<_>>()[..] else {
                panic!("squeue: {line}")
            };
            let state = match code {
                "CD" | "F" | "CA" | "TO" | "OOM" | "NF" | "PR" | "BF" | "DL" => return None,
                "PD" if reason.to_lowercase().contains("held") => State::Held,
                "PD" => State::Pending,
                "RH" => State::Held,
                "R" => State::Running,
                "S" | "ST" => State::Suspended,
                "SE" => State::Error,
                _ => State::Changing,
            };
            Some(Row {
                tasks: tasks.into(),
                code: code.into(),
                state,
            })
        };
        run.ok().stdout.lines().filter_map(row).collect()
    }

    fn sge_rows(&self, job: u64) -> Vec<Row> {
        let xml = self.native("qstat -u * -xml").run().ok().stdout;
        let row = |element: &str| {
            let text = |tag| {
                Some(
                    element
                        .split_once(&format!("<{tag}>"))?
                        .1
                        .split_once('<')?
                        .0
                        .to_owned(),
                )
            };
            let code = text("state").filter(|_| text("JB_job_number") == Some(job.to_string()))?;
            let letters = [
                ("d", State::Changing),
                ("E", State::Error),
                ("sST", State::Suspended),
                ("r", State::Running),
                ("t", State::Changing),
                ("h", State::Held),
            ];
            let known = letters
                .iter()
                .find(|(any, _)| code.contains(|letter| any.contains(letter)));
            let state = known.map_or(State::Pending, |(_, state)| *state);
            Some(Row {
                tasks: text("tasks").unwrap_or_default(),
                code,
                state,
            })
        };
        xml.split("<job_list").filter_map(row).collect()
    }
}

/// Whether a list such as `3,5-11:2%4` holds this task.
fn covers(tasks: &str, task: u64) -> bool {
    tasks.split('%').next().unwrap().split(',').any(|range| {
        match range
            .split(['-', ':'])
            .map_while(|number| number.parse().ok())
            .collect::<Vec<u64>>()[..]
        {
            [only] => task == only,
            [first, last] => (first..=last).contains(&task),
            [first, last, step] => {
                (first..=last).contains(&task) && (task - first).is_multiple_of(step)
            }
            _ => false,
        }
    })
}
