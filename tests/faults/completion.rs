//! TAB on a scheduler that has stopped answering.

use crate::support::*;

on_both!(tab_gives_up_silently_on_a_frozen_scheduler);

fn tab_gives_up_silently_on_a_frozen_scheduler(c: &Real) {
    let _urgent = Urgent::start();
    let array = c.sleeper().array("1-3").held().submit();
    let (session, start) = (Shell::Bash.start(c), format!("jobs kill {array}_"));
    let fault = c.stop(c.controller());
    assert_eq!(session.completed(&start), start);
    drop(fault);
    session.assert_completes(&start, &format!("{start}1-3"));
}
