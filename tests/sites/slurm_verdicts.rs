//! What `why`, `wait` and `update` say of a pending Slurm job is what then happens to it.

use serde_json::json;

use crate::support::*;

on_slurm!([Plain]:
    a_job_for_two_partitions_starts_in_the_one_that_fits,
    a_job_with_a_least_time_is_not_given_up,
    one_failed_task_ends_the_hope_of_a_job_after_its_array,
    a_dependency_does_not_hide_a_limit_or_a_stuck_chain,
    minutes_that_a_running_job_reserves_are_no_proof,
    too_few_nodes_in_service_block_a_job,
);
on_slurm!([Plain | Crowded | Private]: a_gpu_job_is_not_moved_to_a_queue_without_gpus, a_rejected_job_never_ran);

on_slurm!([Crowded]: a_job_that_needs_a_whole_node_is_told_so, the_fix_names_no_queue_whose_nodes_are_too_small);

#[track_caller]
fn await_outlook(c: &Real, id: u64, outlook: &str) -> Run {
    poll(|| match c.jobs(format!("why {id} --json")) {
        run if run.code == 0 && run.column("outlook") == [outlook] => Ok(run),
        run => Err(format!("the outlook {outlook}\n{run}")),
    })
}

fn await_reason(c: &Real, id: u64, reason: &str) {
    eventually(reason, || {
        c.run(format!("squeue -h -o %r -j {id}"))
            .stdout
            .contains(reason)
    });
}

fn a_job_for_two_partitions_starts_in_the_one_that_fits(c: &Real) {
    let filler = c.sleeper().native("-p gpu --exclusive").start();
    let id = c.job("true").native("-p gpu,debug -t 240").submit();
    c.jobs(format!("wait {id} --for 6s")).exits(124);
    c.jobs(format!("ls {id}")).ok().assert_stdout_lacks("never");
    c.jobs(format!("why {id} --json"))
        .ok()
        .assert_fields(json!({"outlook": "will_start"}));
    c.cancel(filler);
    c.jobs(format!("wait {id}")).ok();
    let neither = c.job("true").native("-p batch,debug -t 9-0").submit();
    await_outlook(c, neither, "never_starts");
    c.jobs(format!("wait {neither}")).exits(4);
}

fn a_job_with_a_least_time_is_not_given_up(c: &Real) {
    let filler = c
        .sleeper()
        .native("-p debug -N 2 --exclusive -t 10")
        .start();
    let id = c
        .job("true")
        .native("-p debug -t 120 --time-min 5")
        .submit();
    c.jobs(format!("ls {id}")).ok().assert_stdout_lacks("never");
    c.jobs(format!("wait {id} --for 6s")).exits(124);
    c.jobs(format!("why {id} --json"))
        .ok()
        .assert_fields(json!({"outlook": "will_start"}));
    // Slurm gives these reasons for a moment after a backfill cycle.
    for reason in ["None", "Resources"] {
        c.write(
            "bin/squeue",
            format!("#!/bin/sh\n/usr/bin/squeue \"$@\" | sed s/PartitionTimeLimit/{reason}/\n"),
        );
        c.sh(format!(
            "chmod +x bin/squeue; env PATH=$PWD/bin:$PATH jobs why {id} --json"
        ))
        .ok()
        .assert_fields(json!({"outlook": "will_start"}));
    }
    c.cancel(filler);
    c.jobs(format!("wait {id}")).ok();
}

fn one_failed_task_ends_the_hope_of_a_job_after_its_array(c: &Real) {
    let array = c
        .job("[ $TASK != 2 ] || exit 3; until [ -e go ]; do sleep 0.2; done")
        .array("1-3")
        .submit();
    let id = c.job("true").after(array).submit();
    c.await_accounted((array, 2));
    await_outlook(c, id, "never_starts").assert_stdout_has(&format!("job {array}_2 "));
    c.write("go", "");
    await_reason(c, id, "DependencyNeverSatisfied");
}

fn a_dependency_does_not_hide_a_limit_or_a_stuck_chain(c: &Real) {
    let (running, held) = (c.sleeper().start(), c.sleeper().held().submit());
    let too_long = c
        .job("true")
        .after(running)
        .native("-p debug -t 120")
        .submit();
    let extended = c
        .job("true")
        .after(running)
        .native("-p debug -t 10")
        .submit();
    c.as_root(format!("scontrol update JobId={extended} TimeLimit=120"))
        .run()
        .ok();
    for id in [too_long, extended] {
        await_reason(c, id, "Dependency");
        await_outlook(c, id, "unknown").assert_stdout_has("more time than queue debug allows");
    }
    let last = (0..3).fold(held, |earlier, _| c.job("true").after(earlier).submit());
    await_reason(c, last, "Dependency");
    await_outlook(c, last, "blocked");
    await_outlook(c, c.job("true").after(running).submit(), "will_start");
}

fn minutes_that_a_running_job_reserves_are_no_proof(c: &Real) {
    let _limit = c.change(
        "sacctmgr -i modify qos onejob set GrpTRESRunMins=cpu=100 MaxJobsPerUser=-1",
        "sacctmgr -i modify qos onejob set GrpTRESRunMins=cpu=-1 MaxJobsPerUser=1",
    );
    let running = c.sleeper().native("-q onejob -t 80").start();
    let (fits, too_long) = (
        c.job("true").native("-q onejob -t 80").submit(),
        c.job("true").native("-q onejob -t 101").submit(),
    );
    await_reason(c, fits, "RunMinutes");
    await_outlook(c, fits, "will_start");
    await_outlook(c, too_long, "never_starts");
    c.cancel(running);
    c.jobs(format!("wait {fits}")).ok();
    c.apply_fix(too_long, "unsatisfiable");
    c.jobs(format!("wait {too_long}")).ok();
}

fn too_few_nodes_in_service_block_a_job(c: &Real) {
    let drained = c.change(
        "scontrol update NodeName=node03 State=DRAIN Reason=fan",
        "scontrol update NodeName=node03 State=RESUME",
    );
    let id = c.job("true").native("-N 3").submit();
    await_outlook(c, id, "blocked").assert_stdout_has("node03 is drained: fan");
    c.jobs(format!("wait {id} --for 5s")).exits(124);
    drop(drained);
    c.jobs(format!("wait {id}")).ok();
}

fn a_gpu_job_is_not_moved_to_a_queue_without_gpus(c: &Real) {
    let id = c.sleeper().gpus(1).time_limit(600).held().submit();
    c.jobs(format!("update {id} --queue batch --json"))
        .exits(1)
        .assert_fields(json!({"outcome": "refused"}));
    c.run(format!("squeue -h -o %P -j {id}"))
        .ok()
        .assert_stdout_is("gpu\n");
    let spread = c.sleeper().native("-n 12 -t 10").held().submit();
    c.jobs(format!("update {spread} --queue debug")).ok();
}

fn a_rejected_job_never_ran(c: &Real) {
    let name = unique("rejected");
    c.run(format!("sbatch -J {name} --mem 64G --wrap true"))
        .exits(1);
    let expected =
        json!({"state": "failed", "cause": "rejected", "exit_code": null, "signal": null});
    let run = poll(|| {
        Some(c.jobs(format!("ls -a -n {name} --json")).ok())
            .filter(|run| run.stdout != "[]\n")
            .ok_or("its record".into())
    });
    run.assert_fields(expected);
    c.jobs(format!("why -n {name}"))
        .ok()
        .assert_stdout_has("never ran")
        .assert_stdout_lacks("SIGHUP");
}

fn a_job_that_needs_a_whole_node_is_told_so(c: &Real) {
    let beside_reservation = c.sleeper().native("-p batch -w node02 -c 16").submit();
    await_outlook(c, beside_reservation, "will_start");
    c.await_cause(beside_reservation, "resources")
        .assert_stdout_has("it must run on node02, with 12 of 16 CPUs free")
        .assert_stdout_has("reservation course holds");
    c.sleeper().native("-p urgent").start();
    let exclusive = c.sleeper().native("-p urgent --exclusive").submit();
    c.await_cause(exclusive, "resources")
        .assert_stdout_has("whole nodes that no other job uses");
}

fn the_fix_names_no_queue_whose_nodes_are_too_small(c: &Real) {
    let id = c.job("true").native("-p scavenge -c 20").submit();
    await_outlook(c, id, "never_starts").assert_stdout_lacks("--queue");
}
