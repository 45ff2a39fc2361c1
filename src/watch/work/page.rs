//! Loads the page of the selected row: its details, usage and diagnosis.

use std::{
    sync::mpsc::{Receiver, Sender},
    time::Duration,
};

use itertools::Itertools;

use crate::{
    backend::remote::protocol::Request,
    clusters::{Cluster, Clusters, Found},
    explain::{gather, words::advice},
    logs::{self, Stream},
    model::{Fields, IdSpec, Job, Reason, Selection, State, rollup},
    output,
    watch::message::{Message, Page, PageRequest},
};

/// The cursor must stay on a row for this long before its page is loaded.
const DEBOUNCE: Duration = Duration::from_millis(200);
/// An array's usage is measured on this many of its latest tasks.
const MAX_MEASURED: usize = 50;

pub fn run(clusters: &Clusters, requests: &Receiver<PageRequest>, sender: &Sender<Message>) {
    while let Ok(mut request) = requests.recv() {
        while let Ok(later) = requests.recv_timeout(DEBOUNCE) {
            request = later;
        }
        let page = page(clusters, request.id, &request.listed);
        let _ = sender.send(Message::Page(request.key, Box::new(page)));
    }
}

fn page(clusters: &Clusters, id: IdSpec, listed: &Job) -> Page {
    // A scheduler that cannot list by number would otherwise list everyone's jobs.
    let users = if clusters.machine.viewer().owns(listed) {
        vec![listed.user.to_string()]
    } else {
        Vec::new()
    };
    let selection = Selection {
        users,
        ..Selection::of_ids(vec![id])
    };
    let Found {
        jobs: mut records,
        mut failures,
        ..
    } = clusters
        .select(&selection, Fields::FULL | Fields::CHANGED_TASKS)
        .unwrap_or_else(Found::failed);
    if records.is_empty() {
        return Page {
            failure: failures.pop(),
            ..Page::default()
        };
    }
    let positions = sample(&records);
    let mut sample: Vec<Job> = positions
        .iter()
        .map(|position| records[*position].clone())
        .collect();
    failures.extend(gather::load_all(clusters, &mut sample));
    let mut cases = if records.len() > 1 {
        let found = gather::cases(
            clusters,
            &records,
            !listed.is_partial_array && !records[0].is_partial_array,
        );
        failures.extend(found.failures);
        found.items
    } else {
        sample.clone()
    };
    cases.retain(|case| case.reason != Reason::None || case.state == State::Suspended);
    let started = |jobs: &[Job]| jobs.iter().filter(|job| job.started_at.is_some()).count();
    let mut gauges = output::usage::gauges(&sample);
    if started(&sample) < started(&records) {
        gauges.push((
            "",
            format!(
                "measured on {} of {} tasks",
                started(&sample),
                started(&records)
            ),
        ));
    }
    for (position, job) in positions.into_iter().zip(&sample) {
        records[position] = job.clone();
    }
    let log_job = log_job(&sample);
    Page {
        cases,
        gauges,
        advice: if rollup::summary(&records).ended {
            advice::sentences(&sample)
        } else {
            Vec::new()
        },
        facts: output::details::lines(&records, &clusters.machine.viewer()),
        steps: if let [only] = &sample[..] {
            output::step::rows(only)
        } else {
            Vec::new()
        },
        has_error_log: log_job
            .as_ref()
            .is_some_and(|job| has_error_log(clusters, job)),
        log_job,
        failure: failures.into_iter().next(),
    }
}

/// The positions of the first record in each state, and of the latest that have started.
fn sample(records: &[Job]) -> Vec<usize> {
    let firsts = (0..records.len()).unique_by(|position| records[*position].state);
    let latest = (0..records.len())
        .rev()
        .filter(|position| records[*position].started_at.is_some());
    firsts
        .chain(latest.take(MAX_MEASURED))
        .sorted_unstable()
        .dedup()
        .collect()
}

/// Chooses the task whose log is shown: a running one, or else a failed one, or else a completed one.
fn log_job(jobs: &[Job]) -> Option<Job> {
    jobs.iter()
        .filter(|job| job.may_have_log())
        .min_by_key(|job| (!job.state.is_placed(), job.state == State::Completed))
        .cloned()
}

/// Whether the job failed, and its error stream is a separate file that is not empty.
pub fn has_error_log(clusters: &Clusters, job: &Job) -> bool {
    if !job.state.is_failure() {
        return false;
    }
    if let Some(remote) = clusters
        .labelled(job.cluster.label)
        .and_then(Cluster::remote)
    {
        return remote
            .ask(Request::HasErrorLog(Box::new(job.clone())))
            .unwrap_or(false);
    }
    let machine = &*clusters.machine;
    let Ok(errors) = logs::find(machine, job, Stream::Stderr) else {
        return false;
    };
    let is_shared =
        logs::find(machine, job, Stream::Stdout).is_ok_and(|log| log.path == errors.path);
    !is_shared && logs::last_lines(machine, &errors.path, 1).is_ok_and(|lines| !lines.is_empty())
}
