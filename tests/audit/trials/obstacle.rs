//! What can stand in a job's way. An obstacle does not say whether the job will start: the scheduler decides that.

use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};

use super::stage;
use crate::case::{Case, Job};
use crate::cluster::QOS;
use crate::site::Place;
use crate::support::{Scheduler, User};
use crate::work::{Size, Work};

/// A begin time that the audit waits for.
pub const SOON: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    /// Only the other jobs.
    Busy,
    Held,
    HeldByAdmin,
    BeginsSoon,
    Throttled,
    AfterRunning,
    AfterFailed,
    /// An array with one failed task and two that still run.
    AfterMixedArray,
    /// Another job of this round, which may itself never start.
    AfterWaiting,
    SeveralQueues,
    TooLong,
    ManyCpus,
    MuchMemory,
    ManyGpus,
    Exclusive,
    SpareNode,
    ShortQueue,
    // Only Slurm.
    Qos,
    ManyNodes,
    Moved,
    Maintenance,
    // Only Grid Engine, and some of them PBS.
    Disk,
    OtherArchitecture,
    NoMemoryRequest,
    BadOutput,
    BadWorkDir,
}

use Obstacle::*;

/// The jobs that others can depend on.
pub struct Predecessors {
    pub running: Job,
    pub failed: Job,
    pub mixed_array: Job,
    pub waiting: Option<Job>,
}

/// One obstacle, or sometimes two: one that passes or that a person lifts can hide one that stays.
pub fn draw(case: &Case) -> Vec<Obstacle> {
    let in_time = [
        Held,
        HeldByAdmin,
        BeginsSoon,
        Throttled,
        AfterRunning,
        AfterFailed,
        AfterMixedArray,
        AfterWaiting,
    ];
    let in_size = [
        Busy,
        SeveralQueues,
        TooLong,
        ManyCpus,
        MuchMemory,
        ManyGpus,
        Exclusive,
        SpareNode,
        ShortQueue,
    ];
    let own = case.by_scheduler(
        &[Qos, Qos, Qos, ManyNodes, Moved, Maintenance, SeveralQueues][..],
        &[
            Disk,
            Disk,
            OtherArchitecture,
            NoMemoryRequest,
            BadOutput,
            BadWorkDir,
        ],
        &[OtherArchitecture, NoMemoryRequest, BadOutput],
    );
    let (first, second) = (
        case.dice.pick(&[&in_size, own].concat()),
        case.dice.pick(&in_time),
    );
    match case.dice.number(1..=10) {
        _ if first.needs_a_start() => vec![first],
        1..=5 => vec![first],
        6..=8 => vec![second],
        _ => vec![first, second],
    }
}

/// The option for a begin time this far from now.
pub fn begin_option(case: &Case, delay: Duration) -> String {
    let time = TimeZone::system().to_datetime(Timestamp::now() + delay);
    let at = format!("-a {}", time.strftime("%Y%m%d%H%M.%S"));
    case.by_scheduler(format!("--begin=now+{}", delay.as_secs()), at.clone(), at)
}

impl Obstacle {
    /// It shows only when a node tries to start the job.
    pub fn needs_a_start(self) -> bool {
        matches!(self, BadOutput | BadWorkDir)
    }

    pub fn only_picks_a_queue(self) -> bool {
        matches!(self, Busy | ShortQueue)
    }

    pub fn apply(self, case: &Case, place: &Place, before: &Predecessors, mut work: Work) -> Work {
        let (dice, site, size) = (&case.dice, case.site, &mut work.size);
        let after = |conditions: &[&str], job: &Job| {
            let condition = dice
                .pick(conditions)
                .replace("FAILED", &before.failed.id.to_string());
            case.by_scheduler(
                format!("-d {condition}:{}", job.id),
                format!("-hold_jid {}", job.id),
                // PBS has no "or".
                format!(
                    "-W depend={}:{}",
                    condition.rsplit('?').next().unwrap(),
                    case.native_id(job.id)
                ),
            )
        };
        let in_place = |place: &Place| Size::fitting(site, place, dice);
        match self {
            Busy | HeldByAdmin => {}
            Held => work.held = true,
            BeginsSoon => return work.with(begin_option(case, SOON)),
            Throttled => (work.tasks, work.throttle) = (3, Some(dice.number(1..=2))),
            AfterRunning => {
                return work.with(after(
                    &["afterok", "afterany", "afterok:FAILED?afterok"],
                    &before.running,
                ));
            }
            AfterFailed => {
                return work.with(after(
                    &["afterok", "afterok", "afternotok", "afterany"],
                    &before.failed,
                ));
            }
            AfterMixedArray => {
                return work.with(after(
                    &["afterok", "afterok", "afterany", "afternotok"],
                    &before.mixed_array,
                ));
            }
            AfterWaiting => {
                return work.with(after(
                    &["afterok", "afterany"],
                    before.waiting.as_ref().unwrap_or(&before.running),
                ));
            }
            SeveralQueues => {
                let other = dice.pick(&[site.shortest_place(), dice.pick(&site.real_places())]);
                let mut queues = dice.shuffled(vec![&*place.queue, &other.queue]);
                queues.dedup();
                size.queue = Some(queues.join(","));
            }
            TooLong => {
                let place = if place.time_limit_seconds.is_some() {
                    place
                } else {
                    site.shortest_place()
                };
                *size = Size {
                    seconds: place.time_limit_seconds.unwrap() + 60 * dice.number(1..=90),
                    ..in_place(place)
                };
            }
            ManyCpus => {
                *size = Size {
                    cpus: place.cpus + dice.pick(&[0, 0, 1, 4]),
                    gpus: 0,
                    ..size.clone()
                }
            }
            MuchMemory => {
                *size = stage::with_memory(
                    case,
                    size,
                    place.megabytes + dice.pick(&[0, 1200, 4800]) - 600,
                )
            }
            ManyGpus => {
                *size = Size {
                    gpus: dice.number(1..=3),
                    cpus: 1,
                    gpu_model: gpu_model(case),
                    ..size.clone()
                }
            }
            Exclusive => size.exclusive = site.has_exclusive_jobs,
            SpareNode => {
                let spare = stage::spare_place(case);
                *size = Size {
                    node: Some(spare.node.clone()),
                    ..in_place(spare)
                };
            }
            ShortQueue => *size = in_place(site.shortest_place()),
            Qos => return work.with(format!("-q {}", dice.pick(&QOS).0)),
            ManyNodes => {
                let nodes = site.places_in(&place.queue).len() as u32 + dice.number(0..=1);
                return work.with(format!("-N {nodes}"));
            }
            Moved => work.held = true,
            Maintenance => {
                *size = Size {
                    seconds: stage::PAST_MAINTENANCE_SECONDS,
                    ..in_place(stage::unlimited_place(case))
                };
            }
            Disk => {
                size.queue = None;
                return work.with(format!(
                    "-l disk={}G,mem_free=10M",
                    dice.pick(&[20, 100, 400, 900])
                ));
            }
            // PBS takes no resource of a node beside `select`, so this goes into the chunk.
            OtherArchitecture if case.cluster.real.is(Scheduler::Pbs) => {
                size.node = Some(format!("{}:arch=sparc", place.node))
            }
            OtherArchitecture => return work.with("-l arch=sol-sparc64"),
            NoMemoryRequest => size.megabytes = None,
            BadOutput | BadWorkDir => {
                *size = Size::small(site);
                let missing = case.cluster.real.path(format!("{}-missing", case.name));
                let folder = dice.pick(&[missing.to_str().unwrap(), "/no/such/folder"]);
                return work.with(if self == BadOutput {
                    format!("-o {folder}/log")
                } else {
                    format!("-wd {folder}")
                });
            }
        }
        work
    }

    /// The part that cannot be asked for at submission.
    pub fn apply_later(self, case: &Case, job: &Job, others: &[Obstacle]) {
        let id = job.id;
        match self {
            HeldByAdmin => {
                case.run_as(
                    User::Root,
                    &case.by_scheduler(
                        format!("scontrol hold {id}"),
                        format!("qhold -h s {id}"),
                        format!("qhold -h o {}", case.native_id(id)),
                    ),
                );
            }
            Moved => {
                let queue = &case.dice.pick(&case.site.real_places()).queue;
                case.run(&format!("scontrol update JobId={id} Partition={queue}"));
                if !others.contains(&Held) {
                    case.run(&format!("scontrol release {id}"));
                }
            }
            _ => {}
        }
    }
}

fn gpu_model(case: &Case) -> Option<String> {
    case.dice.pick(&case.site.places).gpu_model
}
