//! Requests that need the cluster to themselves, or settings that no profile has.

use serde_json::json;

use crate::support::*;

on_all!(needs: [Sites], sites: Plain;
    each_group_of_tasks_gets_its_own_limit_raised,
    a_dry_run_names_a_queue_where_the_job_starts_sooner,
);
on_all!(needs: [Sites], sites: Crowded; a_job_gets_several_nodes_or_one_to_itself);
on_slurm!([Plain | Private]: a_refusal_has_the_number_behind_it);
on_slurm!([Crowded]: a_model_of_gpu_chooses_its_node);
on_sge!([Private]: a_project_is_charged_or_the_right_ones_are_named);
on_sge!([Plain]: a_model_of_gpu_needs_a_resource_for_it);

/// Runs a command of the administrator when it is dropped.
struct Undo<'a>(&'a Real, &'a str);

impl Drop for Undo<'_> {
    fn drop(&mut self) {
        self.0.as_root("sh -c").arg(self.1).run();
    }
}

fn each_group_of_tasks_gets_its_own_limit_raised(c: &Real) {
    c.write("a.sh", "#!/bin/sh\ncase ${SLURM_ARRAY_TASK_ID:-$SGE_TASK_ID} in\n\
        1) exec perl -e '$| = 1; push @a, \"x\" x 5e6 for 1..80; sleep 20' ;;\n2) sleep 600 ;;\n3) exit 1 ;;\nesac\n");
    let time = if c.is(Scheduler::Slurm) { "1m" } else { "8s" };
    let id = c.new_ids(format!(
        "submit a.sh --array 1-4%3 --memory 200M --time {time}"
    ))[0];
    eventually("the first task to fail", || {
        c.jobs(format!("why {id}_1 --json"))
            .stdout
            .contains(&format!("jobs retry {id}_1 --memory "))
    });
    c.jobs(format!("wait {id} --for 50s"));
    c.jobs(format!("wait {id}")).exits(4);

    let ids = c.new_ids(format!("retry {id} --hold"));
    let seconds = if c.is(Scheduler::Slurm) { 60 } else { 8 };
    assert_eq!(ids.len(), 3);
    for (id, (task, seconds)) in ids.iter().zip([(1, seconds), (2, 300), (3, seconds)]) {
        let job = c.jobs(format!("ls {id} --json")).ok();
        job.assert_fields(json!({"task": task, "time_limit_seconds": seconds}));
        // The new limit is twice the peak, if a sample caught one above the old limit.
        let megabytes = job.record()["memory_bytes"].as_u64().unwrap() >> 20;
        assert!(
            if task == 1 {
                megabytes >= 400
            } else {
                megabytes == 200
            },
            "{megabytes}"
        );
    }
}

fn a_dry_run_names_a_queue_where_the_job_starts_sooner(c: &Real) {
    let (full, free) = (c.profile.short_queue, c.profile.default_queue);
    let busy = if c.is(Scheduler::Slurm) {
        "--nodes 2 --exclusive"
    } else {
        "--cpus 4"
    };
    let id = c.new_ids(format!(
        "submit --wrap 'sleep 600' -q {full} --time 9m {busy}"
    ))[0];
    c.await_state(id, State::Running);
    c.jobs(format!("submit --wrap true -q {full} --time 5m --dry-run"))
        .ok()
        .assert_stderr_has(&format!("with --queue {free} it would start now"));
    c.jobs("submit --wrap true --time 5m --dry-run")
        .ok()
        .assert_stderr_has(&format!("start it now in queue {free}"));
    c.jobs(format!("submit --wrap true -q {full} --time 5h --dry-run"))
        .ok()
        .assert_stderr_has("not expected to start")
        .assert_stderr_lacks("expects to start");
    c.cancel(id);
}

fn a_job_gets_several_nodes_or_one_to_itself(c: &Real) {
    let _undo = Undo(c, "qconf -dattr queue pe_list pairs all.q; qconf -dp pairs");
    if c.is(Scheduler::Sge) {
        c.jobs("submit --wrap true --nodes 2 --ntasks 4")
            .exits(2)
            .assert_stderr_has("exactly 2 of a job's slots on each node");
        c.jobs("submit --wrap true --nodes 2 --ntasks 4 --pe smp")
            .exits(2);
        let smp = c.as_root("qconf -sp smp").run().ok().stdout;
        c.write(
            "pairs",
            smp.replace("smp", "pairs").replace("$pe_slots", "2"),
        );
        c.as_root("sh -c 'qconf -Ap pairs && qconf -aattr queue pe_list pairs all.q'")
            .run()
            .ok();
    }
    let wide = c.new_ids("submit --wrap 'sleep 600' --nodes 2 --ntasks 4")[0];
    c.await_state(wide, State::Running);
    c.jobs(format!("ls {wide} --json"))
        .ok()
        .assert_fields(json!({"node_count": 2}));
    c.cancel(wide);

    let alone = c.new_ids("submit --wrap 'sleep 600' --exclusive --node node01")[0];
    c.await_state(alone, State::Running);
    c.jobs("nodes node01 --json")
        .ok()
        .assert_fields(json!({"cpus_free": 0}));
    c.cancel(alone);
}

fn a_refusal_has_the_number_behind_it(c: &Real) {
    let _undo = Undo(
        c,
        "sacctmgr -i modify user amy set QOS-=brief; sacctmgr -i delete qos brief",
    );
    c.as_root("sh -c 'sacctmgr -i add qos brief MaxWall=4:00:00 Flags=DenyOnLimit && sacctmgr -i modify user amy set QOS+=brief'").run().ok();
    let reason = "QOS brief allows 4h; you asked for 6h";
    eventually("the controller to learn of the QOS", || {
        c.jobs("submit --wrap true --qos brief --time 6h --dry-run")
            .exits(1)
            .stderr
            .contains(reason)
    });
    c.jobs("submit --wrap true --qos brief --time 6h")
        .exits(1)
        .assert_stderr_has(reason)
        .assert_stderr_has("--time 4h");
    c.jobs("shell --qos brief --time 6h")
        .exits(1)
        .assert_stderr_has(reason);
}

fn a_model_of_gpu_chooses_its_node(c: &Real) {
    let id = c.new_ids("submit --wrap 'sleep 600' -q gpu --gpus v100:1 --hold")[0];
    c.jobs(format!("update {id} --gpus 2"))
        .ok()
        .assert_stdout_has("gpus v100:1 -> v100:2");
    c.jobs(format!("release {id}")).ok();
    c.await_state(id, State::Running);
    c.jobs(format!("ls {id} --json"))
        .ok()
        .assert_fields(json!({"nodes": ["node05"], "gpus": 2}));
    c.cancel(id);
}

fn a_model_of_gpu_needs_a_resource_for_it(c: &Real) {
    c.jobs("submit --wrap true --gpus a100:1")
        .exits(2)
        .assert_stderr_has("model a100");
    let _undo = Undo(c, "qconf -sc | grep -v ^gpu_type >table; qconf -Mc table");
    c.as_root("sh -c '(qconf -sc; echo gpu_type gpu_type RESTRING == YES NO NONE 0) >table; qconf -Mc table'").run().ok();
    let id = c.new_ids("submit --wrap true --gpus a100:1 --hold")[0];
    c.run(format!("qstat -j {id}"))
        .ok()
        .assert_stdout_has("gpu=1")
        .assert_stdout_has("gpu_type=a100");
    c.cancel(id);
}

fn a_project_is_charged_or_the_right_ones_are_named(c: &Real) {
    let id = c.new_ids("submit --wrap true --memory 1G --project physics --hold")[0];
    c.run(format!("qstat -j {id}"))
        .ok()
        .assert_stdout_has("physics");
    c.jobs("submit --wrap true --memory 1G --project nope")
        .exits(1)
        .assert_stderr_has("choose from physics with --project");
}
