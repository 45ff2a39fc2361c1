//! What a job or task is made to do, and the causes that describe it truly.

use crate::case::Case;
use crate::judge::{End, Record};
use crate::support::Scheduler;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Completes,
    Exits(u32),
    /// The script gets this signal.
    Signal(u32),
    MissingCommand,
    OutOfTime,
    OutOfMemory,
    /// Only Slurm: a step uses too much memory, and the script passes its exit code on.
    StepOutOfMemory,
    Cancelled,
}

use Fate::*;

pub fn draw(case: &Case) -> Fate {
    let dice = &case.dice;
    match dice.number(1..=12) {
        1..=3 => Completes,
        // Grid Engine gives 99 and 100 a meaning of its own.
        4 | 5 => Exits(dice.pick(&[
            1,
            2,
            9,
            125,
            126,
            255,
            dice.number(3..=98),
            dice.number(3..=98),
        ])),
        // PBS records a script's signal as an exit code of the shell around it.
        6 if case.cluster.real.is(Scheduler::Pbs) => MissingCommand,
        // On Grid Engine SIGKILL leaves the same record as qdel.
        6 => Signal(dice.pick(&[6, 7, 8, 11, 15, 9][..if case.is_slurm() { 6 } else { 5 }])),
        7 => MissingCommand,
        8 => OutOfTime,
        // Slurm enforces no memory limit where it does not count memory.
        9..=11 if case.is_slurm() && !case.site.counts_memory => Exits(dice.number(3..=98)),
        9 | 10 => OutOfMemory,
        11 => case.by_scheduler(StepOutOfMemory, OutOfTime, OutOfTime),
        _ => Cancelled,
    }
}

impl Fate {
    /// The line of sh that brings it about, in a job that is stopped at this much memory.
    pub fn script(self, case: &Case, megabytes: u32) -> String {
        // It stays a little busy, since Grid Engine can miss the growth of a process that then only sleeps.
        let stay = "for (1..60) { select undef, undef, undef, 0.5; $y++ for 1..200000 }";
        let fill = |megabytes: u32| format!("perl -e '$x = q(x); $x x= {megabytes} << 20; {stay}'");
        // On Grid Engine each process must stay under the limit, or it gets an error and no signal.
        let fill = case.by_scheduler(
            fill(megabytes + 40),
            format!("{0} & {0}", fill(megabytes * 6 / 10)),
            fill(megabytes + 40),
        );
        match self {
            Completes => "sleep 2".into(),
            Exits(code) => format!("echo 'error {code}' >&2; exit {code}"),
            Signal(signal) => format!("ulimit -c 0; kill -{signal} $$"),
            MissingCommand => "no_such_program".into(),
            OutOfTime | Cancelled => "sleep 200".into(),
            OutOfMemory => fill,
            StepOutOfMemory => format!("srun {fill}"),
        }
    }

    /// Whether the scheduler's record shows that it went as planned.
    pub fn agrees_with(self, record: &Record, time_limit_seconds: u32) -> bool {
        let reached_limit = record.seconds >= time_limit_seconds;
        match (self, record.end) {
            (Completes, end) => end == End::Exit(0),
            // Slurm's accounting may drop the top bit.
            (Exits(code), End::Exit(recorded)) => recorded % 128 == code % 128,
            (Signal(signal), end) => end == End::Signal(signal),
            (MissingCommand, end) => end == End::Exit(127),
            (OutOfTime, end) => end == End::Timeout || (end == End::Killed && reached_limit),
            (Cancelled, end) => end == End::Cancelled || (end == End::Killed && !reached_limit),
            (OutOfMemory | StepOutOfMemory, end) => {
                !matches!(end, End::Exit(0) | End::Timeout) && !reached_limit
            }
            _ => false,
        }
    }

    pub fn cause(self) -> &'static str {
        match self {
            Completes => "none",
            Exits(_) => "exit_code",
            Signal(_) => "signal",
            MissingCommand => "command_not_found",
            OutOfTime => "timeout",
            OutOfMemory | StepOutOfMemory => "out_of_memory",
            Cancelled => "cancelled",
        }
    }
}
