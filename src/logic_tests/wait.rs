//! When a wait ends, and with which exit code.

use std::time::Duration;

use super::{START, elapsed, ids, job, scripted};
use crate::{
    clusters::Clusters,
    error::Exit,
    model::{
        Job, Reason,
        State::{Completed, Error, Failed, NodeFailure, Pending, Running},
        reason::{Condition, Dependency},
    },
    track,
};

fn wait(clusters: &Clusters, text: &str) -> Exit {
    track::for_ids(clusters, ids(text), None)
        .unwrap()
        .report(clusters)
}

#[test]
fn an_end_is_noticed_within_a_fifth_of_the_time_waited() {
    let clusters = scripted(vec![
        (0, Some(vec![job("7", Running)])),
        (100, Some(vec![job("7", Completed)])),
    ]);
    assert_eq!(wait(&clusters, "7"), Exit::Done);
    assert!((100..=120).contains(&elapsed(&clusters)));
}

#[test]
fn a_record_that_comes_late_is_waited_for() {
    let clusters = scripted(vec![
        (0, Some(vec![job("7", Running)])),
        (1, Some(Vec::new())),
        (14, Some(vec![job("7", Completed)])),
    ]);
    assert_eq!(wait(&clusters, "7"), Exit::Done);
}

#[test]
fn a_job_that_leaves_no_record_has_not_completed() {
    let clusters = scripted(vec![
        (0, Some(vec![job("7", Pending)])),
        (1, Some(Vec::new())),
    ]);
    assert_eq!(wait(&clusters, "7"), Exit::EndedBadly);
    assert!((16..25).contains(&elapsed(&clusters)));
}

#[test]
fn an_older_job_with_the_same_number_does_not_stand_in_for_it() {
    let older = Job {
        submitted_at: Some(START - 9_000),
        ended_at: Some(START - 8_000),
        ..job("7", Completed)
    };
    let clusters = scripted(vec![
        (0, Some(vec![job("7", Pending)])),
        (1, Some(vec![older])),
    ]);
    assert_eq!(wait(&clusters, "7"), Exit::EndedBadly);
}

#[test]
fn the_record_of_an_earlier_run_is_not_the_outcome() {
    let earlier_run = Job {
        ended_at: Some(START - 60),
        ..job("7", NodeFailure)
    };
    let clusters = scripted(vec![
        (0, Some(vec![job("7", Running)])),
        (1, Some(vec![earlier_run])),
        (10, Some(vec![job("7", Completed)])),
    ]);
    assert_eq!(wait(&clusters, "7"), Exit::Done);
}

#[test]
fn an_outage_of_hours_is_outlasted_while_the_job_is_active() {
    let clusters = scripted(vec![
        (0, Some(vec![job("7", Running)])),
        (1, None),
        (7_200, Some(vec![job("7", Failed)])),
    ]);
    assert_eq!(wait(&clusters, "7"), Exit::EndedBadly);
    assert!(elapsed(&clusters) >= 7_200);
}

#[test]
fn a_scheduler_that_never_answers_is_given_up_after_a_minute() {
    let clusters = scripted(vec![(0, None)]);
    assert_eq!(wait(&clusters, "7"), Exit::Unavailable);
    assert!((60..=75).contains(&elapsed(&clusters)));
}

#[test]
fn an_id_that_names_nothing_is_reported_after_the_lag() {
    let clusters = scripted(vec![(0, Some(Vec::new()))]);
    assert_eq!(wait(&clusters, "7"), Exit::Refused);
    assert!((15..25).contains(&elapsed(&clusters)));
}

#[test]
fn the_deadline_ends_the_wait_on_time() {
    let clusters = scripted(vec![(0, Some(vec![job("7", Running)]))]);
    let deadline = clusters.machine.instant() + Duration::from_secs(500);
    let waited = track::for_ids(&clusters, ids("7"), Some(deadline)).unwrap();
    assert_eq!(
        (waited.report(&clusters), elapsed(&clusters)),
        (Exit::OutOfTime, 500)
    );
}

#[test]
fn a_job_behind_a_stuck_job_ends_the_wait_unless_that_is_mended_at_once() {
    let stuck = job("6", Error);
    let dependency = Dependency::on(Some(stuck.id.clone()), Condition::End);
    let behind = Job {
        reason: Reason::Dependency(vec![dependency]),
        ..job("7", Pending)
    };
    for (mended_at, exit) in [(2, Exit::Done), (600, Exit::EndedBadly)] {
        let mended = vec![job("6", Completed), job("7", Completed)];
        let clusters = scripted(vec![
            (0, Some(vec![stuck.clone(), behind.clone()])),
            (mended_at, Some(mended)),
        ]);
        assert_eq!(wait(&clusters, "7"), exit);
    }
}
