//! From accounting records, oldest first, to runs in a tally.

use std::collections::HashMap;

use itertools::Itertools;

use super::line::{self, Line};
use crate::{
    backend::{
        Listed,
        sge::{
            Sge, accounting,
            attempts::Attempts,
            counting::Counting,
            ending::{self, Context},
            qconf::InstanceSettings,
            record::Record,
        },
    },
    model::{
        Job, JobNumber, Label, Reason, State, Time,
        summary::{Mark, Tally},
    },
};

/// The most entries in each of the maps below, which bounds the memory on any history.
const MAX_ENTRIES: usize = 20_000;

/// A job number and a task, which is 0 outside an array.
type Key = (JobNumber, u32);

/// What follows from a job's requests. Many jobs have the same ones.
struct Request {
    memory_bytes: Option<u64>,
    gpus: Option<u32>,
    gpu_model: Label,
    limit_is_virtual: bool,
}

pub struct Fold<'a, 'b> {
    sge: &'a Sge,
    counting: &'a Counting,
    tally: Tally<'b>,
    listed: HashMap<JobNumber, Vec<&'a Job>>,
    only_listed: bool,
    /// The run that each usual line is read into.
    run: Job,
    requests: HashMap<Vec<u8>, Request>,
    /// The key in `requests` of the current line, or empty if that is not a usual line.
    request_key: Vec<u8>,
    /// The settings of each queue's instances, read when a kill first needs them.
    queues: HashMap<String, InstanceSettings>,
    /// The usage of the tasks of parallel jobs, summed for each host. Their records come before the
    /// job's own, and repeat its slots, so they add no allocated time.
    parallel_tasks: HashMap<Key, Vec<Record>>,
    /// Runs after which the job may have run again. One is counted if no other run follows.
    interrupted: HashMap<Key, Mark>,
    /// The latest end time, which dates a record that has no times.
    last_end: Option<Time>,
    pub damaged: usize,
}

impl<'a, 'b> Fold<'a, 'b> {
    pub fn new(sge: &'a Sge, counting: &'a Counting, listed: Listed<'a>, tally: Tally<'b>) -> Self {
        let mut by_number = listed.jobs.iter().into_group_map_by(|job| job.id.number);
        for jobs in by_number.values_mut() {
            jobs.sort_by_key(|job| job.task());
        }
        Fold {
            sge,
            counting,
            tally,
            listed: by_number,
            only_listed: listed.is_all,
            run: Job {
                cluster_name: sge.cluster().into(),
                ..Job::default()
            },
            requests: HashMap::new(),
            request_key: Vec::new(),
            queues: HashMap::new(),
            parallel_tasks: HashMap::new(),
            interrupted: HashMap::new(),
            last_end: None,
            damaged: 0,
        }
    }

    pub fn finish(mut self) -> Tally<'b> {
        for mark in self.interrupted.into_values() {
            self.tally.count(mark);
        }
        self.tally
    }

    pub fn line(&mut self, text: &[u8]) {
        self.request_key.clear();
        if let Some(line) = line::read(text)
            && self.add_usual(&line).is_some()
        {
            return;
        }
        let parsed = accounting::parse(text);
        self.damaged += usize::from(
            parsed
                .as_ref()
                .is_none_or(|(_, after_remains)| *after_remains),
        );
        if let Some((record, _)) = parsed
            && let Some(run) = self.record(&record)
            && !self.request_key.is_empty()
        {
            self.remember_request(run);
        }
    }

    fn is_wanted(&self, owner: &str, number: JobNumber) -> bool {
        let users = &self.tally.selection.users;
        (users.is_empty() || users.iter().any(|user| user == owner))
            && (!self.only_listed || self.listed.contains_key(&number))
    }

    /// Adds a usual line without allocating. Returns `None` if it needs the general way: for the
    /// first job with its requests, and for a job whose parallel tasks have records.
    fn add_usual(&mut self, line: &Line) -> Option<()> {
        self.last_end = Some(line.ended_at);
        if !self.is_wanted(line.owner, line.number) {
            return Some(());
        }
        let key = (line.number, line.task);
        if self.parallel_tasks.contains_key(&key) {
            return None;
        }
        for part in [
            &line.slots.to_le_bytes(),
            line.queue.as_bytes(),
            line.parallel_environment,
            line.category,
        ] {
            self.request_key.extend_from_slice(part);
            self.request_key.push(b':');
        }
        let request = self.requests.get(&self.request_key)?;
        let run = &mut self.run;
        for (field, value) in [
            (&mut run.queue, line.queue),
            (&mut run.user, line.owner),
            (&mut run.account, line.account),
            (&mut run.project, line.project),
        ] {
            // Most runs have the labels of the one before, and comparing is faster than looking up.
            if *field != value {
                *field = value.into();
            }
        }
        run.nodes = line.host.into();
        run.name = line.name.into();
        run.gpu_model = request.gpu_model.clone();
        run.cpus = Some(line.slots);
        run.gpus = request.gpus;
        run.memory_bytes = request.memory_bytes;
        run.submitted_at = Some(line.submitted_at);
        run.started_at = Some(line.started_at);
        run.ended_at = Some(line.ended_at);
        run.elapsed_seconds = Some(line.wallclock);
        match line.exit_status {
            0 => run.end(State::Completed, Reason::None),
            code => run.end(State::Failed, Reason::of_exit_code(code)),
        }
        let usage = &mut run.details_mut().usage;
        usage.cpu_seconds = Some(line.cpu_seconds);
        usage.peak_memory_bytes = Some(line.resident).filter(|bytes| *bytes > 0);
        usage.peak_virtual_memory_bytes = Some(line.virtual_size).filter(|bytes| *bytes > 0);
        usage.limit_is_virtual = request.limit_is_virtual;
        let run = std::mem::take(run);
        self.add(key, &run, false);
        self.run = run;
        Some(())
    }

    /// Keeps the requests of the run for which `add_usual` has just found none.
    fn remember_request(&mut self, run: Job) {
        if self.requests.len() >= MAX_ENTRIES {
            self.requests.clear();
        }
        let request = Request {
            memory_bytes: run.memory_bytes,
            gpus: run.gpus,
            limit_is_virtual: run.details().usage.limit_is_virtual,
            gpu_model: run.gpu_model,
        };
        self.requests.insert(self.request_key.clone(), request);
    }

    /// Adds any record, and returns its run.
    pub fn record(&mut self, record: &Record) -> Option<Job> {
        self.last_end = record.ended_at.or(self.last_end);
        if !self.is_wanted(&record.owner, record.number) {
            return None;
        }
        let key = (record.number, record.task);
        if record.is_parallel_task {
            self.keep_parallel_task(key, record);
            return None;
        }
        let tasks = self.parallel_tasks.remove(&key).unwrap_or_default();
        let mut run = self.run_of(record, &tasks)?;
        // After the codes 24, 25 and 30 the job went back into the queue, and after a failed start
        // it may have.
        let may_run_again = matches!(record.failed, 24 | 25 | 30) || record.started_at.is_none();
        if matches!(record.failed, 24 | 25) {
            run.ended = false;
        }
        run.ended_at = record.ended_at.or(self.last_end.max(record.submitted_at));
        self.add(key, &run, may_run_again);
        Some(run)
    }

    fn keep_parallel_task(&mut self, key: Key, task: &Record) {
        if self.parallel_tasks.len() >= MAX_ENTRIES {
            // These are mostly tasks whose job left no record. The older half is dropped.
            let ends: Vec<Time> = self
                .parallel_tasks
                .values()
                .filter_map(|hosts| hosts.last()?.ended_at)
                .sorted_unstable()
                .collect();
            let middle = ends.get(ends.len() / 2).copied();
            self.parallel_tasks
                .retain(|_, hosts| hosts.last().and_then(|it| it.ended_at) > middle);
        }
        let hosts = self.parallel_tasks.entry(key).or_default();
        hosts.retain(|earlier| earlier.submitted_at == task.submitted_at);
        match hosts.iter_mut().find(|sum| sum.host == task.host) {
            Some(sum) => {
                sum.cpu_seconds += task.cpu_seconds;
                sum.resident += task.resident;
                sum.virtual_size += task.virtual_size;
                sum.ended_at = task.ended_at;
            }
            None => hosts.push(task.clone()),
        }
    }

    fn run_of(&mut self, record: &Record, tasks: &[Record]) -> Option<Job> {
        let attempts = Attempts {
            task: record.task,
            submitted_at: None,
            records: [record].into_iter().chain(tasks).collect(),
        };
        let context = Context {
            counting: self.counting,
            queues: &InstanceSettings::default(),
            full: true,
        };
        let mut ended = ending::job(&attempts, context)?;
        if ended.instance_to_read.is_some() {
            let read = || {
                self.sge
                    .instance_settings(&[format!("{}@*", record.queue)])
                    .unwrap_or_default()
            };
            let queues = self.queues.entry(record.queue.clone()).or_insert_with(read);
            ended = ending::job(&attempts, Context { queues, ..context })?;
        }
        let mut run = ended.job;
        run.cluster_name.clone_from(&self.run.cluster_name);
        Some(run)
    }

    fn add(&mut self, key: Key, run: &Job, may_run_again: bool) {
        let listed = self.listed_job(key, run);
        match listed {
            Some(job) if job.started_at == run.started_at => return,
            None if self.only_listed => return,
            _ => {}
        }
        let mark = self.tally.add(run);
        if listed.is_some() {
            return;
        }
        if !self.interrupted.is_empty() && self.tally.covers(run) {
            self.interrupted.remove(&key);
        }
        let Some(mark) = mark else {
            return;
        };
        if !may_run_again {
            return self.tally.count(mark);
        }
        if self.interrupted.len() >= 10 * MAX_ENTRIES {
            for (_, mark) in self.interrupted.drain() {
                self.tally.count(mark);
            }
        }
        self.interrupted.insert(key, mark);
    }

    /// The listed job or task that this is a run of.
    fn listed_job(&self, (number, task): Key, run: &Job) -> Option<&'a Job> {
        let jobs = self.listed.get(&number)?;
        // Plain jobs and ranges of tasks come first, and then single tasks in order.
        let (wide, single) = jobs.split_at(jobs.partition_point(|job| job.task().is_none()));
        let job = match single.binary_search_by_key(&Some(task), |job| job.task()) {
            Ok(position) => &single[position],
            Err(_) => wide
                .iter()
                .find(|job| job.id.tasks().is_none_or(|tasks| tasks.contains(task)))?,
        };
        // A requeued run may have ended before the submit time, which exit code 99 renews.
        let is_older_job = run.ended && run.ended_at < job.submitted_at;
        (job.user == run.user && !is_older_job).then_some(*job)
    }
}
