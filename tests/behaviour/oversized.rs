//! Requests that could never be met are caught before they reach the scheduler.

use serde_json::json;

use crate::support::*;

// On `private` Slurm shows users no nodes or partitions, so nothing can be checked against them.
on_all!(needs: [Actions, Nodes], unless: Real::is_hidden;
    an_update_beyond_the_queues_time_changes_nothing,
);
on_all!(needs: [Submission, Nodes], unless: Real::is_hidden;
    submit_warns_of_more_time_than_the_queue_allows,
);
on_slurm!([Plain | Crowded]: an_update_beyond_every_node_changes_nothing);

fn an_update_beyond_the_queues_time_changes_nothing(c: &Real) {
    let (id, short) = (
        c.sleeper().time_limit(7200).held().submit(),
        c.profile.short_queue,
    );
    for flags in ["", "--time 1h"] {
        c.jobs(format!("update {id} --queue {short} {flags}"))
            .exits(1)
            .assert_stdout_has("more time than queue");
    }
    let run = c.jobs(format!("ls {id} --json")).ok();
    run.assert_fields(json!({"time_limit_seconds": 7200}))
        .assert_stdout_lacks(short);
    c.jobs(format!("update {id} --queue {short} --time 5m"))
        .ok();
}

fn an_update_beyond_every_node_changes_nothing(c: &Real) {
    let id = c.sleeper().memory(1024).held().submit();
    let most = if c.site() == Site::Crowded { 16 } else { 8 };
    c.jobs(format!("update {id} --cpus 999"))
        .exits(1)
        .assert_stdout_has(&format!("the most is {most}"));
    c.jobs(format!("update {id} --memory 9T"))
        .exits(1)
        .assert_stdout_has("the most is 15.6G");
    c.run(format!("squeue -h -j {id} -o %C,%m"))
        .ok()
        .assert_stdout_is("1,1G\n");
}

fn submit_warns_of_more_time_than_the_queue_allows(c: &Real) {
    let submit = |time| {
        c.jobs(format!(
            "submit --wrap true --dry-run -w NODE01 -q {} --time {time}",
            c.profile.short_queue
        ))
    };
    // PBS does not take such a job.
    let code = i32::from(c.is(Scheduler::Pbs));
    submit("2h")
        .exits(code)
        .assert_stderr_has("may never start");
    submit("5m")
        .ok()
        .assert_stderr_lacks("may never start")
        .assert_stderr_has("node01");
}
