//! The scenario's jobs are what their names say, according to the scheduler itself.

use crate::support::*;

on_both!(jobs_are_in_the_states_that_they_are_named_for);

fn jobs_are_in_the_states_that_they_are_named_for(c: &Real) {
    for (name, state) in [
        ("running", Some(State::Running)),
        ("gpu-running", Some(State::Running)),
        ("suspended", Some(State::Suspended)),
        ("held", Some(State::Held)),
        ("resources", Some(State::Pending)),
        ("completed", None),
        ("out-of-memory", None),
        ("array-task-3-fails", None),
    ] {
        assert_eq!(c.state(c.id_of(name)), state, "{name}");
    }
}
