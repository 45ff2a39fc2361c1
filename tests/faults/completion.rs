//! TAB on a scheduler that has stopped answering.

use crate::support::*;

on_all!(needs: [Actions, Arrays, Installed]; tab_gives_up_silently_on_a_frozen_scheduler);

fn tab_gives_up_silently_on_a_frozen_scheduler(c: &Real) {
    let array = c.sleeper().array("1-3").held().submit();
    let (session, start) = (Shell::Bash.start(c), format!("jobs kill {array}_"));
    session.run("unset JOBS_COMPLETE_TIMEOUT");
    let fault = c.stop(c.controller());
    assert_eq!(session.completed(&start), start);
    drop(fault);
    session.run("export JOBS_COMPLETE_TIMEOUT=30s");
    eventually("TAB to work again", || {
        session.completed(&start) == format!("{start}1-3")
    });
}
