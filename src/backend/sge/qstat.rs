//! qstat's listing: the active jobs, and the last few that have ended.

use std::{collections::HashMap, thread};

use itertools::Itertools;

use super::{Sge, counting::Counting, values, values::Requests, xml::Element};
use crate::{
    backend::{
        Partial, Query,
        common::{truncated_output, warn_unreadable},
    },
    error::Result,
    model::{
        Fields, Job, JobId, JobNumber, Part, Reason, State, TaskSet, Time, hostlist,
        reason::{Condition, Dependency, Holder},
        units::digits,
    },
    parallel::{both, join},
};

/// Only the full layout names every host of a parallel job without a row for each slot.
const LAYOUT: [&str; 3] = ["-r", "-f", "-ne"];

pub fn active(sge: &Sge, query: &Query) -> Result<Partial<Job>> {
    let mut all = rows(sge, "prs", &query.users, &LAYOUT)?;
    all.items
        .retain(|job| !job.ended && query.wants_number(job.id.number));
    if let Err(error) = load_hold_kinds(sge, query, &mut all.items) {
        all.failures.push(error);
    }
    Ok(all)
}

/// The jobs that have just left the queue (`qstat -s z`), without their outcome. Newer families do
/// not have this list, so a failure gives an empty one.
pub fn just_ended(sge: &Sge, query: &Query) -> Vec<Job> {
    let mut jobs = rows(sge, "z", &query.users, &LAYOUT)
        .unwrap_or_default()
        .items;
    jobs.retain(|job| job.ended && query.wants_number(job.id.number));
    jobs
}

fn rows(sge: &Sge, states: &str, users: &[String], options: &[&str]) -> Result<Partial<Job>> {
    let users = if users.is_empty() {
        "*".into()
    } else {
        users.join(",")
    };
    let call = sge
        .qstat(states)?
        .args(["-u", &users, "-s", states])
        .args(options);
    let (counting, reply) = both(|| sge.counting(), || sge.query(&call));
    let reply = reply?;
    let root = sge.document(&call, &reply, &["job_info"])?;
    let (mut jobs, unreadable) = read(&root, &counting, sge.machine.now());
    warn_unreadable(&sge.runner, "qstat", unreadable);
    if jobs.is_empty() && !root.closed {
        return Err(truncated_output("qstat"));
    }
    let cluster = sge.cluster();
    for job in &mut jobs {
        job.cluster_name = cluster.as_str().into();
    }
    let mut failures = Vec::new();
    if !root.closed {
        failures.push(truncated_output("qstat"));
    }
    Ok(Partial {
        items: jobs,
        failures,
    })
}

/// The jobs in a listing of any layout, and the number of rows that could not be parsed.
pub fn read(root: &Element, counting: &Counting, now: Time) -> (Vec<Job>, usize) {
    let mut jobs = Vec::<Job>::new();
    let mut unreadable = 0;
    // A parallel job has a row for each queue instance, or for each slot.
    let mut placed: HashMap<JobId, (usize, &Element, Vec<String>)> = HashMap::new();
    for section in &root.children {
        let nested = section
            .all("Queue-List")
            .flat_map(|queue| queue.all("job_list").map(move |row| (row, Some(queue))));
        for (row, queue) in section
            .all("job_list")
            .map(|row| (row, None))
            .chain(nested)
            .filter(|(row, _)| row.closed)
        {
            let instance = queue.map_or_else(|| row.get("queue_name"), |queue| queue.get("name"));
            let Some(mut job) = job(row, &instance, now) else {
                unreadable += 1;
                continue;
            };
            if job.nodes.is_empty() {
                assign_requests(&mut job, row, counting);
                jobs.push(job);
                continue;
            }
            let (index, _, nodes) =
                placed
                    .entry(job.id.clone())
                    .or_insert((jobs.len(), row, Vec::new()));
            nodes.push(job.nodes.to_string());
            let Some(first) = jobs.get_mut(*index) else {
                jobs.push(job);
                continue;
            };
            if !first.may_use(&job.queue) {
                first.queue = format!("{},{}", first.queue, job.queue).into();
            }
            // `granted_pe` has the total slots. Without it, the slots of the rows are added.
            if row.child("granted_pe").is_none() {
                first.cpus = first.cpus.zip(job.cpus).map(|(a, b)| a.saturating_add(b));
            }
        }
    }
    for (index, row, mut nodes) in placed.into_values() {
        if nodes.len() > 1 {
            nodes.sort_unstable();
            nodes.dedup();
            jobs[index].nodes = hostlist::fold(nodes.iter().map(String::as_str)).into();
            jobs[index].node_count = u32::try_from(nodes.len()).ok();
        }
        assign_requests(&mut jobs[index], row, counting);
    }
    (jobs, unreadable)
}

fn assign_requests(job: &mut Job, row: &Element, counting: &Counting) {
    let listed = |tag| {
        row.all(tag)
            .map(|request| (request.attribute("name").to_string(), request.text().into()))
    };
    let mut requests = Requests(listed("hard_request").collect());
    // Default memory requests are skipped here. `Counting` has them too, and ranks them below the
    // job's own requests.
    let is_in_table = |name: &str| counting.is_memory(name) && counting.get(name).is_some();
    requests.set_all(listed("def_hard_request").filter(|(name, _)| !is_in_table(name)));
    counting.assign(&requests, job);
    if row
        .child("requested_pe")
        .is_some_and(|environment| counting.may_be_gpu_slots(environment.attribute("name")))
    {
        job.gpus = job.gpus.filter(|gpus| *gpus > 0);
    }
}

fn job(row: &Element, instance: &str, now: Time) -> Option<Job> {
    let number = row.number("JB_job_number")?;
    let tasks = row.get("tasks");
    let part = if tasks.is_empty() {
        Part::Whole
    } else {
        Part::Tasks(TaskSet::parse(tasks.trim())?)
    };
    let letters = row.child("state")?.text();
    let (queue, node) = instance.split_once('@').unwrap_or((instance, ""));
    let mut job = Job {
        id: JobId::new(number, part),
        handle: number,
        name: row.get("JB_name").into(),
        user: row.get("JB_owner").into(),
        queue: if queue.is_empty() {
            requested_queues(row.all("hard_req_queue").map(Element::text))
        } else {
            queue.into()
        }
        .into(),
        state: values::state(&letters),
        hold: letters.contains('h').then_some(Holder::Someone),
        native_state: letters.into(),
        nodes: node.into(),
        node_count: (!node.is_empty()).then_some(1),
        cpus: row.number("granted_pe").or(row.number("slots")),
        submitted_at: row
            .child("JB_submission_time")
            .and_then(|time| values::time(&time.text())),
        started_at: row
            .child("JAT_start_time")
            .and_then(|time| values::time(&time.text())),
        priority: row
            .number("JAT_prio")
            .filter(|priority: &f64| priority.is_finite()),
        ..Job::default()
    };
    job.elapsed_seconds = job
        .started_at
        .map(|start| now.saturating_sub(start).max(0) as u64);
    let waits_for = |tag, condition| {
        let id = |element: &Element| {
            digits(element.text().trim()).map(|number| JobId::new(number, Part::Whole))
        };
        row.all(tag)
            .filter_map(id)
            .map(move |id| Dependency::on(Some(id), condition))
    };
    let dependencies: Vec<_> = waits_for("predecessor_jobs", Condition::End)
        .chain(waits_for("ad_predecessor_jobs", Condition::SameTask))
        .collect();
    if row.attribute("state") == "zombie" || job.native_state == "z" {
        job.end(State::Unknown, Reason::NoRecord);
        job.native_state = "z".into();
        job.hold = None;
        job.priority = None;
    } else if job.state == State::Held && !dependencies.is_empty() {
        job.state = State::Pending;
        job.reason = Reason::Dependency(dependencies);
        job.hold = None;
    } else if job.state == State::Held {
        job.reason = Reason::Held(Holder::Someone);
    } else if job.state.is_waiting() {
        job.reason = Reason::NotLookedUp;
    } else if job.state == State::Unknown {
        job.reason = Reason::Unknown(format!("state {}", job.native_state));
    }
    Some(job)
}

/// The queues in requests such as `all.q@node01`, as a comma list.
fn requested_queues(requests: impl Iterator<Item = impl AsRef<str>>) -> String {
    requests
        .map(|name| {
            name.as_ref()
                .split('@')
                .next()
                .unwrap_or_default()
                .to_string()
        })
        .dedup()
        .filter(|name| !name.is_empty() && name != "*")
        .join(",")
}

/// Finds out who holds each job. The letter `h` means a hold, a dependency or both, so each kind of
/// hold needs its own listing. An array is split if only some of its tasks are held.
fn load_hold_kinds(sge: &Sge, query: &Query, jobs: &mut Vec<Job>) -> Result<()> {
    let uncertain = |job: &Job| {
        job.native_state.contains('h')
            && (query.fields.contains(Fields::RECORD) || job.hold.is_none())
    };
    let owners: Vec<String> = jobs
        .iter()
        .filter(|job| uncertain(job))
        .map(|job| job.user.to_string())
        .sorted_unstable()
        .dedup()
        .collect();
    if owners.is_empty() {
        return Ok(());
    }
    // qstat lists the wrong jobs if one call has several kinds of hold.
    let held = |kind, wanted: bool| {
        if wanted {
            rows(sge, kind, &owners, &[])?.complete()
        } else {
            Ok(Vec::new())
        }
    };
    let all_kinds = query.fields.contains(Fields::HOLDER);
    let (operator, system, user) = thread::scope(|scope| {
        let operator = scope.spawn(|| held("ho", all_kinds));
        let system = scope.spawn(|| held("hs", all_kinds));
        let user = held("hu", true);
        (join(operator), join(system), user)
    });
    let mut holds: HashMap<JobNumber, Vec<(Holder, Part)>> = HashMap::new();
    for (holder, rows) in [
        (Holder::Admin, operator?),
        (Holder::Admin, system?),
        (Holder::Owner, user?),
    ] {
        for row in rows {
            holds
                .entry(row.id.number)
                .or_default()
                .push((holder, row.id.part));
        }
    }
    let hold = |job: &mut Job, holder| {
        job.hold = Some(holder);
        if matches!(job.state, State::Pending | State::Held) {
            job.state = State::Held;
            job.reason = Reason::Held(holder);
        }
    };
    let mut split_off = Vec::new();
    for job in jobs.iter_mut().filter(|job| job.native_state.contains('h')) {
        for (holder, part) in holds.get(&job.id.number).into_iter().flatten() {
            let free = job
                .id
                .tasks()
                .zip(part.tasks())
                .map(|(own, held)| (own.without(held), own.intersection(held)));
            match free.filter(|(free, _)| !free.is_empty()) {
                Some((_, held)) if held.is_empty() => {}
                Some((free, held)) => {
                    let mut held = job.narrowed(Part::Tasks(held));
                    hold(&mut held, *holder);
                    split_off.push(held);
                    job.id.part = Part::Tasks(free);
                }
                None => {
                    hold(job, *holder);
                    break;
                }
            }
        }
    }
    jobs.append(&mut split_off);
    Ok(())
}
