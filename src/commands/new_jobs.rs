//! What `submit` and `retry` do with the jobs that they have made: print them, and wait for them.

use itertools::Itertools;

use super::Context;
use crate::{
    backend::Partial,
    error::{Error, ErrorKind, Exit, Result},
    model::{Fields, IdSpec, Job, JobId, Part, Selection, rollup},
    output,
    output::Format,
    request::Prepared,
    track,
};

#[derive(Default)]
pub struct NewJobs {
    ids: Vec<IdSpec>,
    /// For each id, the record to print if the scheduler does not list the job.
    minimal_records: Vec<Job>,
    pub failures: Vec<Error>,
}

impl NewJobs {
    pub fn add(&mut self, prepared: &Prepared, submitted: Partial<IdSpec>) {
        let cluster = prepared.cluster.id;
        for id in submitted.items {
            self.minimal_records.push(Job {
                cluster,
                cluster_name: id.cluster_name.as_deref().unwrap_or_default().into(),
                id: JobId {
                    prefix: id.prefix.as_ref().map(|_| cluster.label),
                    number: id.number,
                    part: Part::Whole,
                },
                name: prepared.request.name.as_str().into(),
                ..Job::default()
            });
            self.ids.push(id);
        }
        self.failures.extend(submitted.failures);
    }

    pub fn report(mut self, cx: &Context, waits: bool) -> Result<Exit> {
        cx.ui.print_warnings();
        let mut exit = cx.ui.errors(&self.failures);
        if self.ids.is_empty() {
            return if exit == Exit::Done {
                print(cx, &[]).map(|()| exit)
            } else {
                Ok(exit)
            };
        }
        // The job now exists. Every later error must say so, or the user may submit it twice.
        let printed = |id: &IdSpec| match &id.cluster_name {
            Some(cluster) => format!("{id};{cluster}"),
            None => id.to_string(),
        };
        let list = self.ids.iter().map(printed).join(",");
        let mention_job = |error: Error| Error {
            message: format!("job {list} was submitted, but {error}"),
            ..error
        };
        if cx.format == Format::Table {
            exit = exit.max(
                cx.ui
                    .report_if_failed(output::lines([&list]).map_err(mention_job)),
            );
        }
        if waits || cx.format != Format::Table {
            exit = exit.max(
                cx.ui
                    .report_if_failed(cx.clusters.include(&mut self.ids).map_err(mention_job)),
            );
        }
        let mut jobs = Vec::new();
        if waits && exit == Exit::Done {
            match track::for_ids(&cx.clusters, self.ids.clone(), None) {
                Ok(waited) => {
                    exit = waited.report(&cx.clusters);
                    jobs = waited.jobs;
                }
                Err(error) => {
                    exit = cx.ui.error(&mention_job(Error {
                        kind: ErrorKind::Unavailable,
                        ..error
                    }));
                }
            }
        }
        if jobs.is_empty() && cx.format != Format::Table {
            jobs = self.records(cx);
        }
        Ok(exit.max(
            cx.ui
                .report_if_failed(print(cx, &jobs).map_err(mention_job)),
        ))
    }

    /// One record for each new job.
    fn records(&self, cx: &Context) -> Vec<Job> {
        let found = cx
            .clusters
            .select(&Selection::of_ids(self.ids.clone()), Fields::FULL);
        let rows = rollup::roll_up(found.unwrap_or_default().jobs);
        let record = |(minimal, id): (&Job, &IdSpec)| {
            rows.iter()
                .find(|job| job.id.number == id.number && id.is_for(job.cluster))
                .unwrap_or(minimal)
                .clone()
        };
        self.minimal_records
            .iter()
            .zip(&self.ids)
            .map(record)
            .collect()
    }
}

/// Prints the records as JSON or CSV. In table format, only the id goes to stdout.
fn print(cx: &Context, jobs: &[Job]) -> Result<()> {
    if cx.format != Format::Table {
        output::job::VIEW
            .layout(cx.format)
            .print(jobs, &cx.machine.viewer())?;
    }
    Ok(())
}
