//! The outcome of an action comes from the scheduler's jobs afterwards, and not from what its command returned.

use super::{Phase, Scripted, add, ids, job, no_clusters};
use crate::{
    action::Plan,
    backend::{NativeResult, memory::Memory},
    error::{Error, ErrorKind},
    model::{
        Action, Job,
        OutcomeKind::{self, Done, Refused, Unchanged, Unknown},
        State::{Cancelled, Completed, Pending, Running},
    },
};

const CANCEL: Action = Action::Cancel { force: false };

/// Acts on job 7, and returns the outcome with its message.
fn act(
    action: Action,
    before: Vec<Job>,
    result: NativeResult,
    after: Vec<Phase>,
) -> (OutcomeKind, String) {
    let mut clusters = no_clusters();
    let backend = Scripted::boxed(&clusters, vec![(0, Some(before))], result, after);
    add(&mut clusters, "one", backend);
    let outcome = Plan::new(&clusters, action, &ids("7"), None)
        .unwrap()
        .carry_out()
        .remove(0);
    (outcome.kind, outcome.message)
}

fn cancel(result: NativeResult, after: Vec<Phase>) -> OutcomeKind {
    act(CANCEL, vec![job("7", Running)], result, after).0
}

#[test]
fn a_command_that_succeeds_and_changes_nothing_is_no_success() {
    assert_eq!(
        cancel(
            NativeResult::Accepted,
            vec![(0, Some(vec![job("7", Running)]))]
        ),
        Unknown
    );
}

#[test]
fn a_change_that_shows_late_is_done() {
    let after = vec![
        (0, Some(vec![job("7", Running)])),
        (2, Some(vec![job("7", Cancelled)])),
    ];
    assert_eq!(cancel(NativeResult::Accepted, after), Done);
}

#[test]
fn a_lost_answer_is_settled_by_the_listing() {
    let lost = || NativeResult::NoAnswer(Error::unavailable("no answer"));
    assert_eq!(
        cancel(lost(), vec![(0, Some(vec![job("7", Cancelled)]))]),
        Done
    );
    assert_eq!(
        cancel(lost(), vec![(0, Some(vec![job("7", Running)]))]),
        Unknown
    );
}

#[test]
fn an_outage_after_the_request_leaves_the_outcome_unknown() {
    assert_eq!(cancel(NativeResult::Accepted, vec![(0, None)]), Unknown);
}

#[test]
fn a_job_that_completed_by_itself_was_not_cancelled() {
    assert_eq!(
        cancel(
            NativeResult::Accepted,
            vec![(0, Some(vec![job("7", Completed)]))]
        ),
        Unchanged
    );
}

#[test]
fn tasks_that_completed_by_themselves_are_not_counted_as_cancelled() {
    let before = vec![
        job("7_1", Running),
        job("7_2", Running),
        job("7_3-5", Pending),
    ];
    let after = vec![job("7_1", Completed), job("7_2", Cancelled)];
    let (kind, message) = act(
        CANCEL,
        before,
        NativeResult::Accepted,
        vec![(0, Some(after))],
    );
    assert!(
        kind == Done && message.starts_with("cancelled 4 tasks"),
        "{message}"
    );
}

#[test]
fn a_hold_that_comes_after_the_start_is_refused() {
    let after = vec![(0, Some(vec![job("7", Running)]))];
    assert_eq!(
        act(
            Action::Hold,
            vec![job("7", Pending)],
            NativeResult::Accepted,
            after
        )
        .0,
        Refused
    );
}

#[test]
fn a_back_end_that_only_lists_refuses_every_action() {
    let mut clusters = no_clusters();
    add(
        &mut clusters,
        "one",
        Box::new(Memory::new(vec![job("7", Running)])),
    );
    let error = Plan::new(&clusters, CANCEL, &ids("7"), None).err().unwrap();
    assert_eq!(error.kind, ErrorKind::Unsupported);
}
