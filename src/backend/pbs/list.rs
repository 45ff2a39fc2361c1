//! Listing jobs with `qstat -f -w`, the only full form that one odd job cannot damage.
//!
//! A qstat that follows another within a second sleeps for 200 ms. So a listing is one call, with a
//! second only for the tasks of arrays that have begun, and later steps read the same replies.

use std::{collections::HashMap, sync::Arc};

use super::{
    Pbs, job,
    record::Record,
    values::{self, NativeId, Shape},
};
use crate::{
    backend::{
        Partial, Query,
        common::{truncated_output, warn_unreadable},
    },
    error::{Error, Result},
    machine::process::{Call, Reply, batches},
    model::{Job, JobNumber, Part, Reason, State, TaskSet, Time, Window, time::DAY, units},
    parallel::lock,
};

pub const HISTORY_HINT: &str =
    "an administrator can switch it on with: qmgr -c 'set server job_history_enable=True'";

const HEADING: &str = "Job Id: ";
const NO_HISTORY: &str = "not configured to maintain job history";
const HARMLESS: [&str; 4] = [
    "Unknown Job Id",
    "Job has finished",
    "Subjob has finished",
    NO_HISTORY,
];

/// With more ids than this, one listing of all jobs is faster than several calls.
const MAX_IDS: usize = 2_000;

/// What has been learnt since the runner's last refresh.
#[derive(Default)]
pub struct Listed {
    refresh: u64,
    replies: Vec<Arc<Reply>>,
    lacks_history: bool,
}

impl Pbs {
    fn with_listed<T>(&self, work: impl FnOnce(&mut Listed) -> T) -> T {
        let (mut listed, refresh) = (lock(&self.listed), self.runner.refreshes());
        if listed.refresh != refresh {
            *listed = Listed {
                refresh,
                ..Listed::default()
            };
        }
        work(&mut listed)
    }

    /// Whether a listing has just shown that the server keeps no history.
    pub(super) fn lacks_history(&self) -> bool {
        self.with_listed(|listed| listed.lacks_history)
    }

    /// Runs qstat. Without history, `-x` prints nothing at all, so the call is then made again.
    fn qstat(&self, topic: &str, with_history: bool, arguments: &[String]) -> Result<Arc<Reply>> {
        let with_history = with_history && !self.lacks_history();
        let call: Call = self.call("qstat").topic(topic).args(["-f", "-w"]);
        let reply = self.query(
            &call.args(with_history.then_some("-x")).args(arguments),
            &HARMLESS,
        )?;
        if with_history && reply.stderr.contains(NO_HISTORY) {
            self.with_listed(|listed| listed.lacks_history = true);
            return self.qstat(topic, false, arguments);
        }
        self.with_listed(|listed| listed.replies.push(reply.clone()));
        Ok(reply)
    }

    fn by_ids(&self, topic: &str, with_history: bool, ids: &[String]) -> Result<Vec<Arc<Reply>>> {
        let ask =
            |batch: &[String]| self.qstat(topic, with_history, &[&["-E".into()], batch].concat());
        batches(ids).map(ask).collect()
    }

    /// The replies that have the query's jobs and arrays.
    fn replies(&self, query: &Query) -> Result<Vec<Arc<Reply>>> {
        let with_history = query.history.is_some();
        if (1..=MAX_IDS).contains(&query.numbers.len()) {
            // Neither form of an id names the other.
            let forms = |number: &JobNumber| [number.to_string(), format!("{number}[]")];
            let ids: Vec<String> = query.numbers.iter().flat_map(forms).collect();
            return self.by_ids("jobs", with_history, &ids);
        }
        let by_users = ["-u".into(), query.users.join(",")];
        let users = if query.users.is_empty() {
            &[]
        } else {
            &by_users[..]
        };
        let reply = self.qstat("jobs", with_history, users)?;
        // Some versions print their short table if they are given `-u`.
        let is_table = !reply.stdout.contains(HEADING) && reply.stdout.contains("Job ID");
        if is_table && !users.is_empty() {
            let with_history = with_history && !self.lacks_history();
            let call = self
                .call("qselect")
                .args(with_history.then_some("-x"))
                .args(users);
            let selected = self.query(&call, &[])?;
            let ids = selected
                .stdout
                .lines()
                .filter(|line| NativeId::parse(line).is_some());
            return self.by_ids("jobs", with_history, &Vec::from_iter(ids.map(String::from)));
        } else if is_table {
            return Err(
                Error::unavailable("qstat printed a table in place of full records")
                    .hint("if a site's script stands in for qstat, put PBS's own first on PATH"),
            );
        }
        Ok(vec![reply])
    }
}

fn records_in(replies: &[Arc<Reply>]) -> impl Iterator<Item = Record> {
    replies
        .iter()
        .flat_map(|reply| Record::all(&reply.stdout, HEADING))
}

/// An array whose tasks need a second look.
struct Begun {
    /// In the state of its waiting tasks, if it has any.
    job: Job,
    /// The tasks that do not wait, and have no record of their own yet.
    unread: TaskSet,
}

pub fn list(pbs: &Pbs, query: &Query) -> Result<Partial<Job>> {
    let mut found = listing(pbs, query)?;
    found.items.retain(|job| is_in_window(job, query.history));
    if let Some(window) = query.history.filter(|_| !query.is_background) {
        warn_of_short_history(pbs, query, window, &found.items);
    }
    Ok(found)
}

/// The active jobs of one user.
pub fn of_user(pbs: &Pbs, user: &str) -> Result<Partial<Job>> {
    list(pbs, &Query::of_user(user))
}

fn is_in_window(job: &Job, window: Option<Window>) -> bool {
    let is_recent = |window: Window| job.ended_at.is_none_or(|end| end >= window.since);
    !job.ended || window.is_some_and(is_recent)
}

fn listing(pbs: &Pbs, query: &Query) -> Result<Partial<Job>> {
    let now = pbs.machine.now();
    let mut found = Partial::default();
    let mut begun: HashMap<JobNumber, Begun> = HashMap::new();
    let mut unreadable = 0;
    for record in records_in(&pbs.replies(query)?) {
        match job::read(&record, now) {
            _ if !record.is_whole => found.failures.push(truncated_output("qstat")),
            None => unreadable += 1,
            Some((job, _))
                if !query.wants_number(job.id.number) || !is_in_window(&job, query.history) => {}
            Some((job, Shape::Job)) => found.items.push(job),
            Some((job, Shape::Array)) => {
                let unread = add_array(&mut found.items, &job, &record);
                if !unread.is_empty() && (query.history.is_some() || job::placed_tasks(&record) > 0)
                {
                    begun.insert(job.id.number, Begun { job, unread });
                }
            }
            Some((_, Shape::Subjob(_))) => {}
        }
    }
    warn_unreadable(&pbs.runner, "qstat", unreadable);
    if let Err(error) = add_subjobs(pbs, query, begun, now, &mut found.items) {
        found.failures.push(error);
    }
    Ok(found)
}

/// Adds the tasks that an array's own record describes, and returns the others.
fn add_array(jobs: &mut Vec<Job>, array: &Job, record: &Record) -> TaskSet {
    let waiting = if array.ended {
        TaskSet::default()
    } else {
        job::waiting_tasks(record)
    };
    let others = job::submitted_tasks(record).without(&waiting);
    if !waiting.is_empty() {
        jobs.push(array.narrowed(Part::Tasks(waiting)));
    }
    if job::has_begun(record) || others.is_empty() {
        return others;
    }
    let mut deleted = array.narrowed(Part::Tasks(others));
    if !array.ended {
        deleted.hold = None;
        deleted.end(State::Cancelled, Reason::Cancelled(None));
    }
    jobs.push(deleted);
    TaskSet::default()
}

fn add_subjobs(
    pbs: &Pbs,
    query: &Query,
    begun: HashMap<JobNumber, Begun>,
    now: Time,
    jobs: &mut Vec<Job>,
) -> Result<()> {
    let mut ids = Vec::new();
    for (number, array) in &begun {
        let own = values::task_ids(*number, &array.unread).into_iter();
        ids.extend(own.map(|id| values::with_server(id, array.job.server())));
    }
    ids.sort();
    let mut read: HashMap<JobNumber, Vec<u32>> = HashMap::new();
    for record in records_in(&pbs.by_ids("tasks", query.history.is_some(), &ids)?) {
        if !record.is_whole {
            return Err(truncated_output("qstat"));
        }
        let Some((mut job, Shape::Subjob(task))) = job::read(&record, now) else {
            continue;
        };
        let Some(array) = begun
            .get(&job.id.number)
            .filter(|it| it.unread.contains(task))
        else {
            continue;
        };
        if job.state.is_waiting() && !array.job.ended {
            // It has been requeued since its array was read.
            job = array.job.narrowed(job.id.part);
        } else if job.ended && !job::is_own(&record) {
            continue;
        }
        job.submitted_at = array.job.submitted_at;
        read.entry(job.id.number).or_default().push(task);
        jobs.push(job);
    }
    for (number, array) in begun {
        let read = TaskSet::from_iter(read.remove(&number).unwrap_or_default());
        let lost = array.unread.without(&read);
        if !lost.is_empty() {
            jobs.push(array.job.without_record(Part::Tasks(lost)));
        }
    }
    Ok(())
}

/// Says so if ended jobs may be missing because the server has forgotten them.
fn warn_of_short_history(pbs: &Pbs, query: &Query, window: Window, found: &[Job]) {
    let ui = &pbs.runner.ui;
    let is_settled = !query.numbers.is_empty()
        && query.unsettled_by(found).iter().all(|number| {
            let mut own = found
                .iter()
                .filter(|job| job.id.number == *number)
                .peekable();
            own.peek().is_some() && own.all(|job| !job.lacks_record())
        });
    if pbs.lacks_history() && !is_settled {
        let logs = match query.numbers[..] {
            [number] => format!(" (a log's name usually ends in .o{number})"),
            _ => String::new(),
        };
        ui.warn_later(format!( "this PBS server keeps no history, so it has forgotten every job that has ended{logs}; {HISTORY_HINT}" ));
    }
    // Few sites keep less than a day, and the server's settings cost another call.
    let age = pbs.machine.now() - window.since;
    if !pbs.lacks_history()
        && window != Window::ALL
        && age > DAY + 60
        && let Some(kept) = pbs
            .server()
            .ok()
            .and_then(|server| history_seconds(&server))
        && age as u64 > kept
    {
        ui.warn_later(format!(
            "PBS keeps ended jobs for only {}, so older ones are missing",
            units::duration(kept)
        ));
    }
}

/// How long the server keeps an ended job, if it keeps any.
pub fn history_seconds(server: &Record) -> Option<u64> {
    const DEFAULT: u64 = 14 * DAY as u64;
    let seconds = server.seconds("job_history_duration").unwrap_or(DEFAULT);
    server.is_true("job_history_enable").then_some(seconds)
}

/// The records of some jobs, arrays and subjobs.
#[derive(Default)]
pub struct Records(HashMap<(JobNumber, Option<u32>), Record>);

impl Records {
    /// The record of a job, or of an array as a whole.
    pub fn whole(&self, number: JobNumber) -> Option<&Record> {
        self.0.get(&(number, None))
    }

    /// The record that describes a listed job. For tasks that wait, it is that of their array.
    pub fn of(&self, job: &Job) -> Option<&Record> {
        let own = job.task().filter(|_| job.started_at.is_some());
        own.and_then(|task| self.0.get(&(job.id.number, Some(task))))
            .or(self.whole(job.id.number))
    }

    fn listed(pbs: &Pbs, query: &Query) -> Records {
        let mut records = Records::default();
        for record in records_in(&pbs.with_listed(|listed| listed.replies.clone())) {
            let key = match NativeId::parse(&record.name).filter(|id| query.wants_number(id.number))
            {
                Some(NativeId {
                    number,
                    shape: Shape::Subjob(task),
                    ..
                }) => (number, Some(task)),
                Some(id) => (id.number, None),
                None => continue,
            };
            // A later reply replaces an earlier one.
            records.0.insert(key, record);
        }
        records
    }
}

/// The records behind these jobs. They are asked for again only if no listing since the last refresh
/// has them.
pub fn records_of<'a>(pbs: &Pbs, jobs: impl Iterator<Item = &'a Job>) -> Result<Records> {
    let query = Query::of_numbers(jobs.map(|job| job.id.number));
    let records = Records::listed(pbs, &query);
    if query
        .numbers
        .iter()
        .all(|number| records.whole(*number).is_some())
    {
        return Ok(records);
    }
    Ok(with_history(pbs, query.numbers)?.0)
}

/// A query for these jobs, active or ended, that gives no warning about missing history.
pub fn quiet_query(numbers: impl IntoIterator<Item = JobNumber>) -> Query {
    Query {
        history: Some(Window::ALL),
        is_background: true,
        ..Query::of_numbers(numbers)
    }
}

/// The records of these jobs, active or ended, and whether the server keeps history.
pub fn with_history(
    pbs: &Pbs,
    numbers: impl IntoIterator<Item = JobNumber>,
) -> Result<(Records, bool)> {
    let query = quiet_query(numbers);
    listing(pbs, &query)?.complete()?;
    Ok((Records::listed(pbs, &query), !pbs.lacks_history()))
}
