//! The scenario's jobs are what their names say, according to the scheduler itself.

use crate::{is_visible, support::*};

on_all!(needs: [Scripts, Arrays, Installed]; jobs_are_in_the_states_that_they_are_named_for);

fn jobs_are_in_the_states_that_they_are_named_for(c: &Real) {
    let everywhere = [
        ("running", Some(State::Running)),
        ("gpu-running", Some(State::Running)),
        ("suspended", Some(State::Suspended)),
        ("held", Some(State::Held)),
        ("resources", Some(State::Pending)),
        ("completed", None),
        ("array-task-3-fails", None),
    ];
    let (running, pending) = (Some(State::Running), Some(State::Pending));
    let more = match (c.site(), c.scheduler()) {
        (Site::Crowded, Scheduler::Slurm) => vec![
            ("preempted", pending),
            ("resized-running", running),
            ("oversubscribed-running", running),
            ("bobs-oversubscribed-running", running),
            ("cloud-booting", Some(State::Changing)),
            ("several-partitions", pending),
        ],
        (Site::Crowded, Scheduler::Sge) => {
            vec![
                ("exclusive-running", running),
                ("behind-exclusive", pending),
                ("quota-limit", pending),
            ]
        }
        (Site::Plain | Site::Private, _) | (_, Scheduler::Pbs) => vec![],
    };
    let out_of_memory = is_visible(c, "out-of-memory").then_some(("out-of-memory", None));
    for (name, state) in everywhere.into_iter().chain(more).chain(out_of_memory) {
        assert_eq!(c.state(c.id_of(name)), state, "{name}");
    }
}
