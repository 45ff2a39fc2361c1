//! Tests the cause for every pending reason of Slurm up to 25.11.

use super::reason;
use crate::model::{
    Job, Reason, State,
    reason::{Cause, Measure, Resource},
};

fn waiting(why: &str) -> Job {
    let mut job = Job {
        state: State::Pending,
        ..Job::default()
    };
    reason::apply(&mut job, why, "afterok:5(unfulfilled)", None);
    job
}

#[track_caller]
fn assert_cause(cause: Cause, reasons: impl IntoIterator<Item = impl AsRef<str>>) {
    for why in reasons {
        assert_eq!(
            waiting(why.as_ref()).reason.cause(),
            Some(cause),
            "{}",
            why.as_ref()
        );
    }
}

/// Each pattern with every resource in the place of its star.
fn for_each_resource(patterns: &str) -> Vec<String> {
    let resources = "BB Billing Cpu CPU Energy GRES License Mem Memory Node Unknown";
    patterns
        .split(' ')
        .flat_map(|pattern| resources.split(' ').map(|name| pattern.replace('*', name)))
        .collect()
}

#[test]
fn every_named_reason_has_its_cause() {
    for (cause, names) in [
        (
            Cause::None,
            "None SchedDefer Prolog Cleaning FedJobLock BurstBufferStageIn",
        ),
        (Cause::Priority, "Priority"),
        (
            Cause::Resources,
            "Resources Licenses MpiPortsBusy MaxPoweredUpNodes NvidiaImexChannels BurstBufferResources",
        ),
        (Cause::Resources, "PowerNotAvail PowerReserved"),
        (Cause::Dependency, "Dependency"),
        (Cause::DependencyFailed, "DependencyNeverSatisfied"),
        (Cause::BeginTime, "BeginTime"),
        (Cause::ArrayThrottle, "JobArrayTaskLimit"),
        (Cause::Reservation, "Reservation"),
        (Cause::Held, "JobHeldUser JobHeldAdmin"),
        (Cause::NodeFailure, "JobHoldMaxRequeue BurstBufferOperation"),
        (
            Cause::NodeUnavailable,
            "PartitionDown PartitionInactive ReqNodeNotAvail NodeDown FrontEndDown",
        ),
        (
            Cause::Unsatisfiable,
            "BadConstraints InvalidQOS AccountNotAllowed QOSNotAllowed",
        ),
        (
            Cause::Unsatisfiable,
            "ReservationDeleted ReservationInvalid MaxMemPerLimit",
        ),
        (
            Cause::Unsatisfiable,
            "PartitionTimeLimit AssociationTimeLimit QOSTimeLimit QOSMaxWallDurationPerJobLimit",
        ),
        (
            Cause::Limit,
            "AccountingPolicy AssociationJobLimit AssociationResourceLimit QOSJobLimit QOSResourceLimit",
        ),
        (
            Cause::Limit,
            "AssocGrpJobsLimit AssocMaxJobsLimit AssocMaxSubmitJobLimit QOSGrpSubmitJobsLimit",
        ),
        (
            Cause::Limit,
            "QOSMaxJobsPerUserLimit MaxJobsPerAccount MaxSubmitJobsPerAccount",
        ),
        (Cause::Unknown, "InvalidReason SystemFailure"),
        // These are no proof until the numbers behind them have been looked up.
        (
            Cause::Unknown,
            "Constraints InvalidAccount PartitionNodeLimit PartitionConfig",
        ),
    ] {
        assert_cause(cause, names.split(' '));
    }
}

#[test]
fn a_cap_that_jobs_share_clears_and_one_on_a_single_job_does_not() {
    let shared = "AssocGrp* AssocGrp*Limit AssocGrp*RunMinutes QOSGrp* QOSGrp*RunMinutesLimit QOSMax*PerUser \
        QOSMax*PerUserLimit Max*PerAccount Max*RunMinsPerAccount Max*RunMinsPerUser";
    assert_cause(Cause::Limit, for_each_resource(shared));
    let own = "AssocMax*PerJob AssocMax*PerNode AssocMax*MinutesPerJob QOSMax*PerJobLimit QOSMax*PerNode \
        QOSMax*MinutesPerJob QOSMin* QOSMin*NotSatisfied";
    assert_cause(Cause::Unsatisfiable, for_each_resource(own));
    let used_up = "AssocGrp*Minutes QOSGrp*MinutesLimit AssocGrpWallLimit QOSUsageThreshold";
    assert_cause(Cause::Limit, for_each_resource(used_up));
}

#[test]
fn a_limit_is_known_by_what_it_counts_however_that_is_spelt() {
    for (why, measure) in [
        ("AssocGrpMemLimit", Measure::Memory),
        ("QOSMinMemory", Measure::Memory),
        ("QOSMaxCpuPerNode", Measure::Cpus),
        ("QOSMaxGRESPerUser", Measure::Gpus),
        ("MaxNodePerAccount", Measure::Nodes),
        ("QOSMaxSubmitJobPerUserLimit", Measure::SubmittedJobs),
        ("AssocMaxWallDurationPerJobLimit", Measure::Time),
        (
            "MaxCpuRunMinsPerUser",
            Measure::RunningMinutes(Resource::Cpu),
        ),
    ] {
        assert!(
            matches!(waiting(why).reason, Reason::Limit(limit) if limit.measure == measure),
            "{why}"
        );
    }
}

#[test]
fn free_text_in_place_of_a_reason_has_its_cause() {
    for (cause, text) in [
        (
            Cause::NodeUnavailable,
            "ReqNodeNotAvail, UnavailableNodes:maintenance[1-2],n7",
        ),
        (
            Cause::Resources,
            "ReqNodeNotAvail, May be reserved for other job",
        ),
        (
            Cause::Reservation,
            "ReqNodeNotAvail, Reserved for maintenance",
        ),
        (
            Cause::Resources,
            "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions",
        ),
        (Cause::Held, "job requeued in held state"),
        (Cause::Unsatisfiable, "Reservation course was deleted"),
        (
            Cause::Unsatisfiable,
            "uid 4242 not in group permitted to use this partition (gpu)",
        ),
        (Cause::Limit, "Job is at or exceeds a limit"),
    ] {
        assert_cause(cause, [text]);
    }
    for failure in [
        "launch failed",
        "launch failure limit exceeded",
        "user env retrieval failed",
    ] {
        assert_eq!(
            waiting(&format!("{failure} requeued held")).state,
            State::Error
        );
    }
}
