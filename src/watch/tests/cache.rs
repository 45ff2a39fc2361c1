//! What happens to jobs that disappear from a listing.

use super::*;
use crate::model::rollup;

#[test]
fn a_job_that_vanishes_has_no_outcome_until_its_record_comes() {
    let mut rig = Rig::with(vec![
        job("5", "fit", State::Running),
        job("6", "other", State::Running),
    ]);
    assert!(
        rig.after(10)
            .lists(Vec::new())
            .screen(100, 24)
            .contains("ended; its outcome is not recorded yet")
    );
    assert_eq!(
        (rig.chosen().state, rig.app.notice()),
        (State::Unknown, None)
    );
    rig.after(10).lists(vec![job("5", "fit", State::Failed)]);
    assert_eq!(
        rig.app.notice().unwrap().0,
        "5 (fit) ended: failed, exit code 3"
    );
    let unrecorded = Job {
        ended: true,
        reason: Reason::NoRecord,
        ..job("5", "fit", State::Unknown)
    };
    rig.after(300).lists(vec![unrecorded]);
    let reasons: Vec<_> = rig
        .app
        .list
        .snapshot
        .rows
        .iter()
        .map(|job| (job.id.number, job.reason.clone()))
        .collect();
    assert_eq!(reasons, [(6, Reason::NoRecord), (5, Reason::ExitCode(3))]);
}

#[test]
fn a_listing_with_a_failure_ends_no_job_and_marks_only_those_that_it_lacks() {
    let elsewhere = Job {
        cluster: crate::model::ClusterId::new("other", "test"),
        ..job("5", "far", State::Running)
    };
    let mut rig = Rig::with(vec![elsewhere, job("5", "near", State::Pending)]);
    let snapshot = rig.snapshot(vec![job("5", "near", State::Running)], false);
    let rows: Vec<_> = snapshot
        .rows
        .iter()
        .zip(&snapshot.groups)
        .map(|(job, own)| (job.state, own.is_stale))
        .collect();
    assert_eq!(rows, [(State::Running, true), (State::Running, false)]);
}

#[test]
fn a_job_that_stops_matching_goes_and_one_that_ends_in_sight_stays() {
    let mut rig = Rig::empty();
    rig.selection.states = vec![State::Pending];
    rig.lists(vec![
        job("5", "starts", State::Pending),
        job("6", "dies", State::Pending),
    ]);
    assert_eq!(
        rig.lists(vec![
            job("5", "starts", State::Running),
            job("6", "dies", State::Cancelled)
        ])
        .ids(),
        ["6"]
    );
    assert_eq!(
        rig.lists(vec![job("5", "starts", State::Completed)]).ids(),
        ["6"]
    );
}

#[test]
fn an_array_keeps_its_ended_tasks_and_a_requeued_one_is_active_again() {
    let mut rig = Rig::with(vec![
        job("5_1", "a", State::Failed),
        job("5_2", "a", State::Completed),
        job("5_3-9", "a", State::Pending),
    ]);
    rig.lists(vec![
        job("5_1", "a", State::Running),
        job("5_3", "a", State::Completed),
        job("5_5-9", "a", State::Pending),
    ]);
    let progress = rollup::tally_text(&rig.app.list.snapshot.groups[0].progress);
    assert_eq!(progress, "1 running, 5 pending, 2 completed, 1 unknown");
}

#[test]
fn ended_jobs_can_be_hidden_and_do_not_pile_up() {
    let mut rig = Rig::with(queue());
    rig.cache.dismiss(true);
    assert_eq!(rig.lists(queue()).ids(), ["11", "12", "13"]);
    rig.cache.dismiss(false);
    assert_eq!(rig.lists(queue()).ids().len(), 4);
    let ended = |number: Time| Job {
        ended_at: Some(NOW + number),
        ..job(&number.to_string(), "x", State::Completed)
    };
    let ids = Rig::with((1..=5_100).map(ended).collect()).ids();
    assert_eq!((ids.len(), &*ids[0], &*ids[4_999]), (5_000, "5100", "101"));
}

#[test]
fn a_record_is_awaited_for_as_long_as_the_site_delays_it() {
    let mut rig = Rig::with(vec![job("5", "fit", State::Running)]);
    rig.cache.site_lag = Some(std::time::Duration::from_secs(600));
    rig.after(10).lists(Vec::new());
    rig.after(600).lists(Vec::new());
    assert_eq!(rig.chosen().reason, Reason::AwaitingRecord);
    rig.after(200).lists(Vec::new());
    assert_eq!(rig.chosen().reason, Reason::NoRecord);
}
