//! Whole screens. `cargo insta review` shows what changed.

use insta::assert_snapshot;

use super::*;
use crate::{
    error::Error,
    model::{
        Outcome, OutcomeKind,
        details::{Diagnosis, Outlook},
    },
};

fn training() -> Rig {
    let mut rig = Rig::with(queue());
    let mut job = rig.chosen().clone();
    let details = job.details_mut();
    details.usage.cpu_seconds = Some(5_200.0);
    details.usage.peak_memory_bytes = Some(3 << 30);
    details.command = Some("train.sh --epochs 90".into());
    rig.loads_page(job).logs(
        0,
        (1..=30).map(|epoch| format!("epoch {epoch}: loss {:.3}", 2.0 / f64::from(epoch))),
    );
    rig.after(3);
    rig
}

#[test]
fn a_wide_screen_has_the_job_and_its_log_side_by_side() {
    assert_snapshot!(training().screen(130, 24));
}

#[test]
fn the_smallest_screen_has_the_list_and_one_pane() {
    let mut rig = training();
    assert_snapshot!(rig.screen(60, 15) + &rig.press("Tab Tab").screen(60, 15));
}

#[test]
fn an_open_array_lists_its_tasks() {
    assert_snapshot!(training().press("j Enter jj").screen(80, 24));
}

#[test]
fn a_waiting_job_shows_why_and_the_fix() {
    let mut rig = Rig::with(queue());
    let mut job = rig.press("jj").chosen().clone();
    job.details_mut().diagnosis = Some(Diagnosis {
        help: None,
        support: None,
        outlook: Outlook::Blocked,
        explanation: "will not start until someone acts: it is held by you, and so it stays where it is in the queue."
            .into(),
        notes: Vec::new(),
        fix: Some("jobs release 13".into()),
    });
    assert_snapshot!(rig.loads_page(job).screen(80, 20));
}

#[test]
fn an_outage_shows_the_old_list_with_its_age() {
    let mut rig = training();
    let failure = Some(Error::unavailable(
        "the controller did not answer within 30s",
    ));
    let snapshot = Snapshot {
        updated_at: Some(NOW),
        failure,
        ..rig.after(92).snapshot(Vec::new(), false)
    };
    rig.app.update(Message::Snapshot(snapshot));
    assert_snapshot!(rig.screen(80, 16));
}

#[test]
fn a_scheduler_that_hangs_makes_the_list_stale_before_any_time_out() {
    let mut rig = training();
    rig.after(7).app.update(Message::Polling);
    assert!(!rig.after(4).screen(80, 16).contains("STALE"));
    assert!(
        rig.after(4)
            .screen(80, 16)
            .contains("STALE, from 18s ago: no answer from the scheduler for 8s")
    );
}

#[test]
fn no_answer_yet_no_answer_and_no_jobs_look_different() {
    let mut rig = Rig::empty();
    let asking = rig.screen(60, 10);
    let failure = Some(Error::unavailable("the controller did not answer"));
    rig.app.update(Message::Snapshot(Snapshot {
        failure,
        is_stale: true,
        ..Snapshot::default()
    }));
    assert_snapshot!(asking + &rig.screen(60, 10) + &rig.lists(Vec::new()).screen(60, 10));
}

#[test]
fn escape_sequences_are_spelt_out_wherever_they_are() {
    let nasty = "a\x1b[2Jb\x07\u{9b}c\u{202e}\n";
    let mut named = Job {
        work_dir: nasty.into(),
        queue: nasty.into(),
        ..job("7", nasty, State::Running)
    };
    named.details_mut().command = Some(nasty.into());
    let mut rig = Rig::with(vec![named.clone()]);
    rig.loads_page(named)
        .logs(0, [nasty.to_string()])
        .app
        .show_error(nasty);
    let screens = rig.screen(130, 22) + &rig.press("c").screen(100, 12);
    assert!(
        !screens
            .replace('\n', "")
            .contains(crate::ui::text::is_active)
    );
    assert_snapshot!(screens);
}

#[test]
fn an_action_lists_its_jobs_and_then_their_outcomes() {
    let mut rig = training();
    let question = rig.press("Space j Space c").screen(80, 14);
    let outcome = |id: &str, kind, message: &str| Outcome {
        cluster: None,
        id: id.into(),
        action: "cancel",
        kind,
        message: message.into(),
    };
    let outcomes = vec![
        outcome("11", OutcomeKind::Done, "cancelled"),
        outcome("13", OutcomeKind::Refused, "not yours"),
    ];
    rig.press("y").app.update(Message::Acted(Ok(outcomes)));
    assert_snapshot!(question + &rig.screen(80, 14));
}

#[test]
fn the_help_fits_a_plain_terminal() {
    assert_snapshot!(training().press("?").screen(80, 24));
}

#[test]
fn every_view_is_drawn_at_every_size() {
    for keys in [
        "g",
        "j Enter G",
        "l",
        "l w Right g",
        "Enter G",
        "?G",
        "n",
        "*c",
        "/界界界",
        "t 9 Enter",
    ] {
        let mut rig = training();
        rig.logs(5, ["界".repeat(200), String::new(), "x".repeat(500)])
            .press(keys);
        for (width, height) in [0, 1, 39, 40, 60, 116, 300]
            .into_iter()
            .flat_map(|w| [0, 1, 10, 15, 45].map(|h| (w, h)))
        {
            let is_small = rig
                .screen(width, height)
                .starts_with("the terminal is too small");
            assert!(
                width < 39 || height == 0 || is_small == (width < 40 || height < 10),
                "{keys} {width}x{height}"
            );
        }
    }
}
