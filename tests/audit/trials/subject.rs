//! A job that waits: what `jobs` says about its future, and the verdict on that.

use serde_json::Value;

use super::obstacle::{Obstacle, Predecessors};
use crate::case::{Case, Job, Judged, text};
use crate::ledger::{Kind, Verdict};
use crate::support::{Child, State};
use crate::work::{Size, Work, tasks_in};

pub struct Subject<'a> {
    pub case: Case<'a>,
    pub obstacles: Vec<Obstacle>,
    /// It may go to the queue that the audit sometimes closes.
    pub uses_short_queue: bool,
    pub input: String,
    pub job: Job,
    /// What `why` said. Null if the job no longer waited.
    pub diagnosis: Value,
    /// The tasks that the diagnosis is about.
    tasks: Vec<u32>,
    /// How `ls` or `wait` said that it never starts, if one did.
    given_up_by: Option<String>,
}

impl<'a> Subject<'a> {
    /// `None` if the scheduler refuses the job, about which `jobs` then claims nothing.
    pub fn submit(
        case: Case<'a>,
        obstacles: Vec<Obstacle>,
        before: &Predecessors,
    ) -> Option<Subject<'a>> {
        let place = case.dice.pick(&case.site.real_places());
        let work = Work::new(Size::fitting(case.site, place, &case.dice), "true");
        let work = obstacles.iter().fold(work, |work, obstacle| {
            obstacle.apply(&case, place, before, work)
        });
        let job = case.submit("job", &work).ok()?;
        obstacles
            .iter()
            .for_each(|obstacle| obstacle.apply_later(&case, &job, &obstacles));
        let short_queue = &case.site.shortest_place().queue;
        Some(Subject {
            uses_short_queue: work
                .size
                .queue
                .as_ref()
                .is_some_and(|queues| queues.contains(short_queue)),
            input: format!("{obstacles:?} {:?}", work.size),
            tasks: work.task_numbers(),
            diagnosis: Value::Null,
            given_up_by: None,
            case,
            obstacles,
            job,
        })
    }

    pub fn ask_why(&mut self) {
        match self.case.ask(&format!("why {}", self.job.id)) {
            Ok(records) => {
                let waits =
                    |record: &Value| matches!(text(record, "state"), "pending" | "held" | "error");
                self.diagnosis = records.into_iter().find(waits).unwrap_or_default();
                if let Some(tasks) = tasks_in(text(&self.diagnosis, "id")) {
                    self.tasks = tasks;
                }
            }
            // PBS deletes a job whose dependency has failed.
            Err(_)
                if self.case.site.forgets_ended_jobs
                    && self.case.cluster.rows_of(self.job.id).is_empty() => {}
            Err(verdict) => self.case.claim(Kind::Outlook, &self.input, Ok(verdict)),
        }
    }

    /// Takes note of what a plain `ls` says about the job.
    pub fn read_listing(&mut self, records: &[Value]) {
        let is_hopeless = |record: &&Value| {
            matches!(text(record, "cause"), "unsatisfiable" | "dependency_failed")
        };
        if let Some(record) = records
            .iter()
            .filter(|record| record["job_id"] == self.job.id)
            .find(is_hopeless)
        {
            self.given_up_by = Some(format!(
                "ls gives the cause {} ({}).",
                record["cause"],
                text(record, "reason")
            ));
        }
    }

    pub fn start_wait(&self) -> Child {
        self.case
            .spawn(&format!("jobs wait {} --for 2s", self.job.id))
    }

    pub fn finish_wait(&mut self, wait: Child) {
        let run = wait.wait();
        if run.code == 4 {
            self.given_up_by = Some(format!(
                "wait gives up ({}).",
                run.stderr.trim().replace('\n', " / ")
            ));
        }
    }

    pub fn outlook(&self) -> &str {
        text(&self.diagnosis, "outlook")
    }

    pub fn has_started(&self) -> bool {
        self.tasks
            .iter()
            .all(|task| self.case.starts(&self.job, *task) > 0)
    }

    /// Call this when the cluster is at rest.
    pub fn verdict(&self) -> Judged<Verdict> {
        if let Some(said) = self.given_up_by.as_ref().filter(|_| self.has_started()) {
            return Ok(Verdict::False(format!("{said} It started.")));
        }
        let said = format!(
            "{}: {}",
            self.outlook(),
            text(&self.diagnosis, "explanation")
        );
        let has_started_any = self
            .tasks
            .iter()
            .any(|task| self.case.starts(&self.job, *task) > 0);
        match (
            self.outlook(),
            self.case.cluster.rows_of(self.job.id).first(),
        ) {
            ("unknown", _) => Ok(Verdict::Unknown(format!("{:?}: {said}", self.obstacles))),
            ("will_start", _) if self.has_started() => Ok(Verdict::True),
            ("will_start", Some(row)) if row.state == State::Error => {
                Err("its node could not start it".into())
            }
            ("will_start", Some(row)) => {
                self.case.note_why_it_waits(&self.job);
                Ok(Verdict::False(format!(
                    "{said} It still waits on an empty cluster ({}).",
                    row.reason
                )))
            }
            _ if has_started_any => Ok(Verdict::False(format!("{said} It started."))),
            (_, Some(_)) => Ok(Verdict::True),
            (_, None) => Err("it left the queue and never ran".into()),
        }
    }
}
