//! sacct's rows of jobs and steps, joined into runs while sacct prints them.

use crate::{
    backend::slurm::{Slurm, memory_kill, sacct, steps, stream},
    error::Result,
    machine::process::Call,
    model::{Job, JobNumber, Reason, State, Step},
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
pub fn read(slurm: &Slurm, call: Call, add: &mut dyn FnMut(Job)) -> Result<bool> {
    let mut reader = Reader {
        run: None,
        steps: Vec::new(),
        add,
    };
    let (reply, mut unread) = stream::read_while_running(
        slurm,
        call,
        std::array::from_fn(|_| true),
        |call| sacct::fetch(slurm, call),
        |fields| reader.row(fields),
    );
    let Some(reply) = reply? else {
        return Ok(false);
    };
    unread += &reply.stdout;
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
            allocated,
            requested,
            memory,
            elapsed,
            submitted,
            started,
            ended,
            cluster,
            project,
            name,
            cpu,
            tasks,
            resident,
            used,
        ] = fields;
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
            run.details_mut().usage = steps::total(&self.steps, run.gpus);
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
