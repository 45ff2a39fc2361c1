//! `limits` on the cluster as it is. Tests that set caps are in the `sites` suite.

use crate::support::*;

on_all!(needs: [Installed]; limits_lists_what_a_user_may_use_or_says_that_it_is_hidden);

fn limits_lists_what_a_user_may_use_or_says_that_it_is_hidden(c: &Real) {
    let rows = c
        .jobs("limits --csv -c scope,name,resource,default,limit")
        .ok();
    let expected: &[&str] = match (c.scheduler(), c.site()) {
        (Scheduler::Slurm, Site::Private) => &[
            "account,physics,access,true,",
            "qos,onejob,running_jobs,,1",
            "queue,,hidden,,",
            "account,physics,hidden,,",
        ],
        (Scheduler::Slurm, _) => &[
            "account,physics,access,true,",
            "qos,normal,access,true,",
            "qos,onejob,running_jobs,,1",
            "queue,batch,access,true,",
            "queue,debug,time,,1800",
        ],
        (Scheduler::Pbs, _) => &[
            "queue,workq,access,true,",
            "queue,debug,time,,1800",
            "queue,onejob,running_jobs,,1",
            "site,,hidden,,",
        ],
        (Scheduler::Sge, Site::Private) => &["project,physics,access,true,"],
        (Scheduler::Sge, Site::Crowded) => &["quota,short_slots/1,cpus,,2"],
        (Scheduler::Sge, Site::Plain) => &["queue,all.q,access,false,", "queue,short.q,time,,600"],
    };
    for row in expected {
        assert!(rows.lines().contains(row), "no row {row}\n{rows}");
    }
    rows.assert_stdout_lacks("chemistry");
    c.jobs("limits")
        .ok()
        .assert_stdout_has("Limits of amy")
        .assert_stdout_has(if c.is(Scheduler::Pbs) {
            "fair share, which PBS shows only to root"
        } else {
            "Fair share"
        });
    let bob = c.jobs("limits -u bob").ok();
    match (c.scheduler(), c.site()) {
        (Scheduler::Slurm, Site::Private) => bob.assert_stdout_has("fair share of bob"),
        (Scheduler::Sge, Site::Private) => bob.assert_stdout_has("chemistry"),
        _ => bob.assert_stdout_has(c.profile.default_queue),
    };
    c.jobs("limits -u boob").exits(2).assert_stderr_has("boob");
}
