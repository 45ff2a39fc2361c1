//! The command that makes a job start sooner: run as printed, it must start the job while the obstacle is still there.

use std::time::Duration;

use super::{fix, obstacle, stage};
use crate::case::{Case, Judged, text};
use crate::ledger::{Kind, Verdict};
use crate::support::State;
use crate::work::{Size, Work};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Delay {
    BeginTime,
    Dependency,
    Throttle,
    Maintenance,
}

pub fn play(case: &Case) {
    let delays = [
        Delay::BeginTime,
        Delay::Dependency,
        Delay::Throttle,
        Delay::Maintenance,
    ];
    let delay = case.dice.pick(&delays[..case.by_scheduler(4, 3, 3)]);
    if let Some(verdict) = judge(case, delay).transpose() {
        case.claim(Kind::Fix, format!("sooner {delay:?}"), verdict);
    }
}

/// `None` if `jobs` printed no command.
fn judge(case: &Case, delay: Delay) -> Judged<Option<Verdict>> {
    let gate = case.gate("all");
    let mut work = Work::new(Size::small(case.site), gate.wait());
    let _maintenance = (delay == Delay::Maintenance).then(|| stage::plan_maintenance(case));
    match delay {
        Delay::BeginTime => {
            work = work.with(obstacle::begin_option(
                case,
                Duration::from_secs(2 * 86_400),
            ))
        }
        Delay::Dependency => {
            let first = case.submit("first", &work)?.id;
            work = work.with(case.by_scheduler(
                format!("-d afterok:{first}"),
                format!("-hold_jid {first}"),
                format!("-W depend=afterok:{first}"),
            ));
        }
        Delay::Throttle => (work.tasks, work.throttle) = (2, Some(1)),
        Delay::Maintenance => {
            work.size.queue = Some(stage::unlimited_place(case).queue.clone());
            work.size.seconds = stage::PAST_MAINTENANCE_SECONDS;
        }
    }
    let job = case.submit("job", &work)?;
    case.await_running(&job, usize::from(delay == Delay::Throttle))?;
    case.cluster.judge.await_pass();

    let diagnoses = match case.ask(&format!("why {}", job.id)) {
        Ok(diagnoses) => diagnoses,
        Err(verdict) => return Ok(Some(verdict)),
    };
    let waiting = diagnoses
        .iter()
        .find(|diagnosis| text(diagnosis, "outlook") == "will_start");
    let Some(command) = waiting.and_then(|diagnosis| fix::commands(diagnosis).pop()) else {
        return Ok(None);
    };
    if let Err(verdict) = fix::run(case, command) {
        return Ok(Some(verdict));
    }
    // The other cases end long before the judge's patience does, and leave the cluster empty.
    if case.await_running(&job, work.task_numbers().len()).is_ok() {
        return Ok(Some(Verdict::True));
    }
    let rows = case.cluster.rows();
    if rows
        .iter()
        .filter(|row| row.state == State::Running)
        .count()
        > 1
    {
        return Err("the cluster stayed busy".into());
    }
    Ok(Some(Verdict::False(format!(
        "after '{command}' it still waits"
    ))))
}
