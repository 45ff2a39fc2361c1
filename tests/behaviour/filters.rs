//! Acting by filter: what it matches, and the question that comes first.

use crate::support::*;

on_all!(needs: [Actions]; a_queue_filter_takes_only_jobs_that_asked_for_the_queue);
on_all!(needs: [Actions, Installed];
    a_filter_needs_yes_without_a_terminal,
    a_filter_takes_only_your_own_jobs_even_for_root,
    a_filter_lists_its_jobs_and_anything_but_yes_spares_them,
    only_listed_jobs_that_still_match_are_acted_on,
);
on_all!(needs: [Scripts, Actions, Arrays]; a_filter_takes_only_the_matching_tasks_of_an_array);

fn a_filter_needs_yes_without_a_terminal(c: &Real) {
    let name = unique("asked");
    let id = c.sleeper().name(&name).held().submit();
    c.command(format!("jobs kill -n {name}"))
        .stdin("y\n")
        .run()
        .exits(2)
        .assert_stderr_has("--yes");
    assert!(c.is_queued(id));
    c.jobs(format!("kill -n {name} --yes"))
        .ok()
        .assert_stdout_is(&format!("{id}  cancelled\n"));
    c.jobs(format!("kill -n {name} --json"))
        .ok()
        .assert_stdout_is("[]\n")
        .assert_stderr_has("matches no job");
}

fn a_queue_filter_takes_only_jobs_that_asked_for_the_queue(c: &Real) {
    let (name, queue) = (unique("queued"), c.profile.short_queue);
    let waiting = || c.sleeper().name(&name).deferred();
    let (asked, indifferent) = (
        waiting().queue(queue).time_limit(60).submit(),
        waiting().submit(),
    );
    c.jobs(format!("kill -s pending -q {queue} -n {name} -y"))
        .ok();
    assert!(!c.is_queued(asked) && c.is_queued(indifferent));
}

fn a_filter_takes_only_your_own_jobs_even_for_root(c: &Real) {
    let name = unique("shared");
    let [amys, bobs] =
        [User::Amy, User::Bob].map(|user| c.sleeper().name(&name).user(user).held().submit());
    let as_root = |flags| {
        c.command(format!("jobs kill -n {name} -y {flags}"))
            .user(User::Root)
            .run()
            .ok()
    };
    as_root("");
    assert!(c.is_queued(amys));
    c.jobs(format!("kill -n {name} -y")).ok();
    assert!(!c.is_queued(amys) && c.is_queued(bobs));
    as_root("-u bob");
    assert!(!c.is_queued(bobs));
}

fn a_filter_takes_only_the_matching_tasks_of_an_array(c: &Real) {
    let name = unique("partly");
    let id = c.sleeper().name(&name).array("1-5").throttle(1).start();
    c.jobs(format!("kill -n {name} -s pending -y"))
        .ok()
        .assert_stdout_is(&format!("{id}_2-5  cancelled 4 tasks\n"));
    assert_eq!(
        [c.state((id, 1)), c.state((id, 2))],
        [Some(State::Running), None]
    );
}

fn a_filter_lists_its_jobs_and_anything_but_yes_spares_them(c: &Real) {
    let name = unique("listed");
    let id = c.sleeper().name(&name).held().submit();
    for (keys, code) in [
        ("Enter", 1),
        ("n Enter", 1),
        ("C-d", 1),
        ("C-c", 130),
        ("Y Enter", 0),
    ] {
        assert!(c.is_queued(id), "{keys}");
        let terminal = c
            .command(format!("env jobs kill -n {name}"))
            .terminal(100, 20);
        let screen = terminal.await_text("cancel 1 job? [y/N]");
        let row = [id.to_string(), name.clone()];
        assert!(
            screen
                .lines()
                .any(|line| line.split_whitespace().take(2).eq(&row)),
            "{screen}"
        );
        assert_eq!(terminal.keys(keys).wait(), code, "{keys}");
    }
    assert!(!c.is_queued(id));
}

fn only_listed_jobs_that_still_match_are_acted_on(c: &Real) {
    let name = unique("moving");
    let held = || c.sleeper().name(&name).held().submit();
    let (steady, released) = (held(), held());
    let terminal = c
        .command(format!("env jobs kill -n {name} -s held"))
        .terminal(100, 20);
    terminal.await_text("cancel 2 jobs?");
    let latecomer = held();
    c.run(format!("{} {released}", c.installed().release)).ok();
    assert_eq!(terminal.enter("y").wait(), 0);
    terminal.await_text("no longer matches");
    assert_eq!(
        [steady, released, latecomer].map(|id| c.is_queued(id)),
        [false, true, true]
    );
}
