//! sacct's rows of jobs and steps, joined into runs while sacct prints them.

use std::sync::mpsc;

use crate::{
    backend::{
        common::warn_unreadable,
        slurm::{Slurm, memory_kill, sacct, steps, table},
    },
    error::Result,
    machine::process::Call,
    model::{Job, JobNumber, Reason, State, Step},
    parallel::both,
};

const FIELDS: [&str; 24] = [
    "JobIDRaw",
    "JobID",
    "State",
    "ExitCode",
    "DerivedExitCode",
    "User",
    "Account",
    "Partition",
    "QOS",
    "NodeList",
    "AllocTRES",
    "ReqTRES",
    "ReqMem",
    "ElapsedRaw",
    "Submit",
    "Start",
    "End",
    "Cluster",
    "WCKey",
    "JobName",
    "TotalCPU",
    "NTasks",
    "MaxRSS",
    "TRESUsageInTot",
];

pub fn call(slurm: &Slurm) -> Result<Call> {
    Ok(sacct::call(slurm, "runs", &FIELDS)?.arg("--duplicates"))
}

/// Passes on every run that has one of these numbers.
pub fn of_numbers(slurm: &Slurm, numbers: &[JobNumber], add: &mut dyn FnMut(Job)) -> Result<()> {
    for call in sacct::for_numbers(&call(slurm)?, numbers) {
        read(slurm, call, add)?;
    }
    Ok(())
}

/// Passes on each run in the call's output. Returns false if the site has no accounting.
pub fn read(slurm: &Slurm, mut call: Call, add: &mut dyn FnMut(Job)) -> Result<bool> {
    let (sender, parts) = mpsc::sync_channel(2);
    call.stream = Some(sender);
    let mut reader = Reader {
        run: None,
        steps: Vec::new(),
        add,
    };
    let mut unread = String::new();
    let mut unreadable = 0;
    let read_parts = || {
        for part in parts {
            unread += &part;
            let (length, skipped) = reader.whole_rows(&unread);
            unread.drain(..length);
            unreadable += skipped;
        }
    };
    // The call is dropped when it ends, which closes the channel.
    let (reply, ()) = both(move || sacct::fetch(slurm, &call), read_parts);
    let Some(reply) = reply? else {
        return Ok(false);
    };
    unread += &reply.stdout;
    warn_unreadable(&slurm.runner, "sacct", unreadable);
    slurm.read_rows("sacct", &unread, |fields| reader.row(fields))?;
    reader.finish_run();
    Ok(true)
}

/// A job's row is followed by the rows of its steps.
struct Reader<'a> {
    run: Option<Job>,
    steps: Vec<Step>,
    add: &'a mut dyn FnMut(Job),
}

impl Reader<'_> {
    /// Reads the rows of a text that may end in mid-row. Returns the length of what was read, and
    /// the number of unreadable rows in it.
    fn whole_rows(&mut self, text: &str) -> (usize, usize) {
        let mut read = (0, 0);
        let mut unreadable = 0;
        for row in table::rows(text) {
            let Ok(fields) = row else {
                unreadable += 1;
                continue;
            };
            unreadable += usize::from(self.row(fields).is_none());
            let [.., last] = fields;
            let end = last.as_ptr().addr() - text.as_ptr().addr() + last.len();
            read = (end + table::SEPARATOR.len(), unreadable);
        }
        read
    }

    fn row(&mut self, fields: [&str; FIELDS.len()]) -> Option<()> {
        let [
            handle,
            id,
            state,
            status,
            worst_step,
            user,
            account,
            queue,
            qos,
            nodes,
            rest @ ..,
        ] = fields;
        let [
            allocated,
            requested,
            memory,
            elapsed,
            submitted,
            started,
            ended,
            rest @ ..,
        ] = rest;
        let [cluster, project, name, cpu, tasks, resident, used] = rest;
        if handle.contains('.') {
            #[rustfmt::skip]
            let step = [handle, name, state, status, nodes, started, elapsed, cpu, "", tasks, "", resident, "", used, ""];
            self.steps.push(steps::recorded_step(step));
            return Some(());
        }
        self.finish_run();
        #[rustfmt::skip]
        let run = sacct::job([
            handle, id, state, status, worst_step, user, account, queue, qos, project, nodes,
            allocated, requested, memory, "", elapsed, submitted, started, ended, "", cluster, "",
            name,
        ])?;
        self.run = Some(run);
        Some(())
    }

    fn finish_run(&mut self) {
        if let Some(mut run) = self.run.take() {
            let usage = steps::total(&self.steps, run.gpus);
            run.details_mut().usage = usage;
            if run.native_state == "RS" {
                run.details_mut().was_resized = true;
            } else if !run.ended && run.ended_at.is_some() {
                run.state = State::Unknown;
            } else if !run.ended {
                // The steps that still run have reported nothing yet.
                run.details_mut().usage = Default::default();
            } else if memory_kill::is_possible(&run)
                && self
                    .steps
                    .iter()
                    .any(|step| memory_kill::is_shown_by(&run, step))
            {
                run.end(State::OutOfMemory, Reason::OutOfMemory.inferred());
            }
            // A pending job's row has no time to add, and the controller lists that job.
            if run.started_at.or(run.ended_at).is_some() {
                (self.add)(run);
            }
        }
        self.steps.clear();
    }
}
