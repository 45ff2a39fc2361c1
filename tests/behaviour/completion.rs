//! TAB offers live job ids, and only those that the command can act on.

use crate::support::*;

on_all!(needs: [Actions, Arrays, Installed]; shells_show_ids_with_names_and_states);
on_all!(needs: [Scripts, Arrays, Submission]; retry_is_offered_the_jobs_that_did_not_complete);
on_all!(needs: [Scripts, Actions, Submission, Nodes, Installed];
    each_command_is_offered_the_jobs_that_it_can_act_on,
);
on_slurm!(
    a_hostile_name_stays_text_in_every_shell,
    ids_have_their_prefix_where_both_schedulers_are_in_use
);

const SHELLS: [Shell; 3] = [Shell::Bash, Shell::Zsh, Shell::Fish];

fn each_command_is_offered_the_jobs_that_it_can_act_on(c: &Real) {
    let running = c.sleeper().start();
    let held = c.sleeper().held().submit();
    let pending = c.sleeper().after(held).submit();
    let foreign = c.sleeper().held().user(User::Bob).submit();
    for (command, expected) in [
        ("kill", vec![running, held, pending]),
        ("cancel", vec![running, held, pending]),
        ("ls", vec![running, held, pending]),
        ("watch", vec![running, held, pending]),
        ("hold", vec![pending]),
        ("release", vec![held]),
        ("suspend", vec![running]),
        ("requeue", vec![running]),
        ("resume", vec![]),
        ("update", vec![held, pending]),
        ("update --time 5m", vec![held, pending]),
        (&format!("update {pending} --after"), vec![running, held]),
        ("submit --after", vec![running, held, pending]),
        ("submit --retry", vec![]),
        ("wait", vec![running, held, pending]),
        (&format!("kill {held}"), vec![running, pending]),
    ] {
        let offered = c.offered_values(&format!("{command} "));
        let ours: Vec<u64> = [running, held, pending, foreign]
            .into_iter()
            .filter(|id| offered.contains(&id.to_string()))
            .collect();
        assert_eq!(ours, expected, "{command}: {offered:?}");
    }
    // The site may hide the names of its partitions and nodes.
    if c.is_hidden() {
        return;
    }
    let queue = c.profile.short_queue;
    assert_eq!(c.offered_values(&format!("ls -q {}", &queue[..2])), [queue]);
    assert!(c.offered_values("ls -w no").contains(&"node01".into()));
}

fn retry_is_offered_the_jobs_that_did_not_complete(c: &Real) {
    let ids =
        ["true", "test $TASK = 1"].map(|script| c.job(script).array("1-2").finish().to_string());
    // Accounting can have a short job's end some seconds before its owner.
    eventually("the failed array in amy's history", || {
        c.jobs("ls -s failed --json")
            .ok()
            .column("job_id")
            .contains(&ids[1])
    });
    let offered = c.offered_values("submit a.sh --retry ");
    assert!(
        !offered.contains(&ids[0]) && offered.contains(&ids[1]),
        "{offered:?}"
    );
}

fn shells_show_ids_with_names_and_states(c: &Real) {
    let [single, many] = [unique("fit"), unique("align")];
    c.sleeper().name(&single).held().submit();
    let array = c.sleeper().name(&many).array("1-3").held().submit();
    for shell in SHELLS {
        let session = shell.start(c);
        session.choices(
            "jobs release ",
            &[&format!("{single} (held)"), &format!("{many} (3 held)")],
        );
        session.assert_completes(
            &format!("jobs kill {array}_"),
            &format!("jobs kill {array}_1-3"),
        );
    }
    Shell::Tcsh.start(c).assert_completes(
        &format!("jobs kill {array}_"),
        &format!("jobs kill {array}_1-3"),
    );
}

fn a_hostile_name_stays_text_in_every_shell(c: &Real) {
    let names = [
        "$(touch ran)`touch ran`",
        "a:b\\c'd\"e %F{red}",
        "x\n9999999\ty\x1b]2;title\x07z",
    ];
    for name in names {
        c.sleeper().name(name).held().submit();
    }
    for shell in SHELLS {
        let session = shell.start(c);
        let list = session.choices("jobs release ", &[names[0], names[1], "z (held)"]);
        assert!(
            list.lines().all(|line| !line.starts_with("9999999")),
            "{list}"
        );
        assert_ne!(session.terminal.property("pane_title"), "title");
    }
    assert!(!c.path("ran").exists());
}

fn ids_have_their_prefix_where_both_schedulers_are_in_use(c: &Real) {
    let array = c.sleeper().array("1-3").held().submit();
    for shell in SHELLS {
        let session = shell.start(c);
        session.run(if shell == Shell::Fish {
            "set -e JOBS_SCHEDULER"
        } else {
            "unset JOBS_SCHEDULER"
        });
        session.assert_completes(
            &format!("jobs kill slurm:{array}_"),
            &format!("jobs kill slurm:{array}_1-3"),
        );
    }
}
