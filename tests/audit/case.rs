//! One case: its own dice, the jobs that it submits, the story of what it ran, and the claims that come of it.

use std::cell::RefCell;
use std::thread::sleep;
use std::time::Instant;
use std::{env, fs};

use serde_json::Value;

use crate::cluster::{Cluster, PATIENCE, POLL};
use crate::dice::Dice;
use crate::gate::Gate;
use crate::judge::{Given, Record, Row};
use crate::ledger::{Claim, Kind, Verdict};
use crate::site::Site;
use crate::support::{Call, Child, Run, Scheduler, State, User};
use crate::work::Work;

/// The error says why the judge cannot decide.
pub type Judged<T> = Result<T, String>;

/// A job that was submitted. Its script is the file `NAME.sh`.
#[derive(Clone)]
pub struct Job {
    pub id: u64,
    pub name: String,
}

/// Dropping a case cancels its jobs.
pub struct Case<'a> {
    pub cluster: &'a Cluster,
    pub site: &'a Site,
    pub name: String,
    pub dice: Dice,
    story: RefCell<Vec<String>>,
    submitted: RefCell<Vec<u64>>,
}

fn site_name() -> String {
    env::var("CLUSTER_SITE").unwrap_or("plain".into())
}

/// Debian's wrappers for Grid Engine cost 60 ms a call, so the programs themselves come first.
fn user_path() -> String {
    format!(
        "{0}/bin:{0}/pbs-installation/bin:/usr/lib/gridengine:/usr/bin:/bin",
        env::var("CLUSTER_DIR").unwrap()
    )
}

impl<'a> Case<'a> {
    pub fn new(cluster: &'a Cluster, name: String) -> Case<'a> {
        let dice = Dice::named(&format!(
            "{} {} {} {name}",
            cluster.seed,
            site_name(),
            cluster.real.name()
        ));
        Case {
            cluster,
            site: cluster.site(),
            name,
            dice,
            story: RefCell::default(),
            submitted: RefCell::default(),
        }
    }

    pub fn is_slurm(&self) -> bool {
        self.cluster.real.is(Scheduler::Slurm)
    }

    /// How the scheduler's own commands name a whole job or array.
    pub fn native_id(&self, id: u64) -> String {
        self.cluster.real.native_id(id)
    }

    /// The value for this scheduler.
    pub fn by_scheduler<T>(&self, slurm: T, sge: T, pbs: T) -> T {
        match self.cluster.real.scheduler() {
            Scheduler::Slurm => slurm,
            Scheduler::Sge => sge,
            Scheduler::Pbs => pbs,
        }
    }

    pub fn note(&self, line: impl Into<String>) {
        self.story.borrow_mut().push(line.into());
    }

    /// Puts the lines of another case's story that this one lacks before its own.
    pub fn builds_on(&self, other: &Case) {
        let mut story = other.story.borrow().clone();
        story.extend(
            self.story
                .take()
                .into_iter()
                .filter(|line| !other.story.borrow().contains(line)),
        );
        self.story.replace(story);
    }

    pub fn claim(&self, kind: Kind, input: impl Into<String>, verdict: Judged<Verdict>) {
        let verdict = verdict.unwrap_or_else(Verdict::Undecided);
        let claim = Claim {
            site: site_name(),
            scheduler: self.cluster.real.name().into(),
            seed: self.cluster.seed,
            case: self.name.clone(),
            kind,
            input: input.into(),
            story: if verdict == Verdict::True {
                Vec::new()
            } else {
                self.story.borrow().clone()
            },
            verdict,
        };
        println!("{}", serde_json::to_string(&claim).unwrap());
    }

    pub fn gate(&self, label: &str) -> Gate {
        Gate::closed(
            self.cluster
                .real
                .path(format!("{}-{label}.gate", self.name)),
        )
    }

    /// A line of bash for this user. It becomes part of the story.
    fn call(&self, user: User, line: &str) -> Call {
        self.note(format!("{}$ {line}", user.name()));
        let real = &self.cluster.real;
        let call = match user {
            User::Root => real.as_root("bash -c"),
            _ => real.command("bash -c").user(user).env("PATH", user_path()),
        };
        call.arg(format!("enable -n jobs; {line}"))
    }

    pub fn spawn(&self, line: &str) -> Child {
        self.call(User::Amy, line).spawn()
    }

    pub fn run_as(&self, user: User, line: &str) -> Run {
        let run = self.call(user, line).run();
        if run.code != 0 {
            self.note(format!(
                "  exit code {}: {}",
                run.code,
                run.stderr.trim().replace('\n', " / ")
            ));
        }
        run
    }

    pub fn run(&self, line: &str) -> Run {
        self.run_as(User::Amy, line)
    }

    /// The records that `jobs` prints with these arguments, or else the verdict on its failure.
    pub fn ask(&self, arguments: &str) -> Result<Vec<Value>, Verdict> {
        let run = self.run(&format!("jobs {arguments} --json"));
        match serde_json::from_str::<Vec<Value>>(&run.stdout) {
            Ok(records) if !records.is_empty() || run.code == 0 => Ok(records),
            _ => Err(Verdict::False(format!(
                "'jobs {arguments}' gave no answer: {}",
                run.stderr.trim()
            ))),
        }
    }

    /// Writes the script, and returns the job's name. Each task makes the file `NAME.started.TASK` when it starts.
    pub fn write(&self, label: &str, work: &Work) -> String {
        let name = format!("{}-{label}", self.name);
        let directives = self.cluster.judge.directives(&name, work);
        let task = if work.tasks > 0 {
            self.by_scheduler("$SLURM_ARRAY_TASK_ID", "$SGE_TASK_ID", "$PBS_ARRAY_INDEX")
        } else {
            "0"
        };
        let path = |suffix| self.cluster.real.path(format!("{name}.{suffix}"));
        let head = format!(
            "#!/bin/sh\n{directives}\nTASK={task}; echo >>{}.$TASK",
            path("started").display()
        );
        fs::write(path("sh"), format!("{head}\n{}\n", work.body)).unwrap();
        self.note(format!("{name}.sh: {directives}"));
        work.body
            .lines()
            .for_each(|line| self.note(format!("{name}.sh: {line}")));
        name
    }

    /// Submits with the scheduler's own command.
    pub fn submit(&self, label: &str, work: &Work) -> Judged<Job> {
        let name = self.write(label, work);
        let run = self.run_as(
            work.user,
            &format!(
                "{} {name}.sh",
                self.by_scheduler("sbatch --parsable", "qsub -terse", "qsub -f")
            ),
        );
        self.adopt(&name, &run)
            .ok_or_else(|| format!("the scheduler refused the job: {}", run.stderr.trim()))
    }

    /// The job whose number a command printed.
    pub fn adopt(&self, name: &str, run: &Run) -> Option<Job> {
        let id = run
            .stdout
            .split(['.', ';', ',', '[', '\n'])
            .next()?
            .parse()
            .ok()?;
        self.note(format!("  job {id}"));
        self.submitted.borrow_mut().push(id);
        Some(Job {
            id,
            name: name.into(),
        })
    }

    /// How often the script of this task has started.
    pub fn starts(&self, job: &Job, task: u32) -> usize {
        self.cluster
            .real
            .read(format!("{}.started.{task}", job.name))
            .len()
    }

    /// Waits until this holds for the job's rows.
    pub fn await_rows(&self, job: &Job, what: &str, holds: impl Fn(&[&Row]) -> bool) -> Judged<()> {
        self.cluster
            .watch(&format!("job {} {what}", job.id), |rows| {
                holds(
                    &rows
                        .iter()
                        .filter(|row| row.job == job.id)
                        .collect::<Vec<_>>(),
                )
                .then_some(())
            })
    }

    /// Waits until this many of its tasks run their scripts.
    pub fn await_running(&self, job: &Job, count: usize) -> Judged<()> {
        let runs = |row: &&&Row| row.state == State::Running && self.starts(job, row.task) > 0;
        self.await_rows(job, "runs", |rows| {
            rows.iter().filter(runs).count() >= count
        })
    }

    pub fn await_gone(&self, job: &Job) -> Judged<()> {
        self.await_rows(job, "has left the queue", |rows| rows.is_empty())
    }

    /// What the job has once it runs. `None` if it does not start even on an empty cluster.
    pub fn await_given(&self, job: &Job) -> Judged<Option<Given>> {
        let found = self
            .cluster
            .watch(&format!("job {} starts", job.id), |rows| {
                let own = || rows.iter().filter(|row| row.job == job.id);
                match own().find(|row| row.state == State::Running) {
                    Some(row) => self
                        .cluster
                        .judge
                        .given(job.id, row.task)
                        .map(|given| Ok(Some(given))),
                    None if own().next().is_none() => {
                        Some(Err(format!("job {} ended before it was seen", job.id)))
                    }
                    None => self.cluster.is_at_rest(rows, 3).then_some(Ok(None)),
                }
            })??;
        if found.is_none() {
            self.note_why_it_waits(job);
        }
        self.note(format!("  the scheduler gave job {}: {found:?}", job.id));
        Ok(found)
    }

    /// Waits until accounting has the end of each of these tasks.
    pub fn await_records(&self, job: &Job, tasks: &[u32]) -> Judged<Vec<Record>> {
        self.await_rows(job, "has ended", |rows| {
            rows.iter().all(|row| !tasks.contains(&row.task))
        })?;
        let start = Instant::now();
        while start.elapsed() < PATIENCE / 3 {
            let records = self.cluster.judge.records(job.id, &job.name);
            let newest = |task: &u32| records.iter().rfind(|record| record.task == *task).cloned();
            if let Some(records) = tasks.iter().map(newest).collect::<Option<Vec<_>>>() {
                self.note(format!("  accounting of job {}: {records:?}", job.id));
                return Ok(records);
            }
            sleep(POLL * 2);
        }
        Err(format!("job {} left no record", job.id))
    }

    /// Adds the scheduler's own view of a job that does not start to the story.
    pub fn note_why_it_waits(&self, job: &Job) {
        let slurm = format!("squeue -h -o '%i %P %T %r' -j {0}; sinfo -h", job.id);
        let run = self.run_as(
            User::Root,
            &self.by_scheduler(
                slurm,
                format!("qalter -w p {}; qstat -f -explain E", job.id),
                format!("qstat -s -w {}", self.native_id(job.id)),
            ),
        );
        run.stdout
            .lines()
            .filter(|line| !line.starts_with("---"))
            .for_each(|line| self.note(format!("  {line}")));
    }

    pub fn cancel_all(&self) {
        let ids = self.submitted.take();
        if self.cluster.rows().iter().any(|row| ids.contains(&row.job)) {
            self.cluster.real.cancel_as_root(&ids);
        }
    }
}

impl Drop for Case<'_> {
    fn drop(&mut self) {
        if !self.submitted.get_mut().is_empty() && !std::thread::panicking() {
            self.cancel_all();
        }
    }
}

/// A text field of a record; empty if it is null.
pub fn text<'a>(record: &'a Value, key: &str) -> &'a str {
    record[key].as_str().unwrap_or_default()
}
