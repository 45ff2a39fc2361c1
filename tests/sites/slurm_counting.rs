//! What `submit` sends to Slurm is what the job gets and what is read back, and advice asks for less when it is followed.

use serde_json::json;

use crate::support::*;

on_slurm!([Crowded | Private]: gpus_and_memory_read_back_however_they_were_asked_for);
on_slurm!([Crowded]:
    the_flag_for_gpus_changes_only_their_count,
    a_job_that_was_given_a_whole_core_gets_no_advice_on_cpus,
    a_resized_job_is_one_job_without_an_efficiency,
);
on_slurm!([Plain]: advice_on_cpus_allows_for_the_number_of_processes);
on_slurm!([Private]: gpus_that_accounting_lacks_are_unknown_and_doctor_says_why);

fn gpus_and_memory_read_back_however_they_were_asked_for(c: &Real) {
    for request in [
        "--gres=gpu:2 -c 2 --mem 2G",
        "--gpus=2 -N 1 -c 2 --mem-per-cpu 1G",
        "-N 1 -n 2 --gpus-per-task=1 --mem 2G",
    ] {
        let id = c
            .sleeper()
            .held()
            .native(format!("-p gpu {request}"))
            .submit();
        let expected = json!({"gpus": 2, "memory_bytes": 2u64 << 30});
        c.jobs(format!("ls {id} --json"))
            .ok()
            .assert_fields(expected.clone());
        c.jobs(format!("release {id}")).ok();
        c.await_state(id, State::Running);
        c.jobs(format!("ls {id} --json"))
            .ok()
            .assert_fields(expected);
        c.cancel(id);
    }
}

fn gpus_that_accounting_lacks_are_unknown_and_doctor_says_why(c: &Real) {
    let id = c.job("true").gpus(1).finish();
    // Only accounting answers once the controller has forgotten the job.
    eventually("the controller to forget the job", || {
        c.run(format!("squeue -h -t all -j {id}")).stdout.is_empty()
    });
    c.jobs(format!("ls {id} --json"))
        .ok()
        .assert_fields(json!({"gpus": null}));
    c.jobs("doctor")
        .ok()
        .assert_stdout_has("add gres/gpu to AccountingStorageTRES");
}

fn the_flag_for_gpus_changes_only_their_count(c: &Real) {
    for (directive, kept) in [
        ("--gres=gpu:v100:1", "gres/gpu:v100=2"),
        ("--gpus=4", "gres/gpu=2"),
        ("--gpus-per-node=a100:1", "gres/gpu:a100=2"),
    ] {
        c.write(
            "a.sh",
            format!("#!/bin/sh\n#SBATCH -p gpu {directive}\nsleep 600\n"),
        );
        let id = c.adopt(
            c.jobs("submit --gpus 2 a.sh")
                .ok()
                .stdout
                .trim()
                .parse()
                .unwrap(),
        );
        c.await_state(id, State::Running);
        c.run(format!("squeue -h -O tres-alloc:200 -j {id}"))
            .ok()
            .assert_stdout_has(kept)
            .assert_stdout_has("node=1");
        c.cancel(id);
    }
}

fn advice(c: &Real, id: u64) -> String {
    c.jobs(format!("usage {id} --json"))
        .ok()
        .column("advice")
        .remove(0)
}

fn a_job_that_was_given_a_whole_core_gets_no_advice_on_cpus(c: &Real) {
    let ids = [1, 2, 4].map(|cpus| c.job("sleep 2").cpus(cpus).submit());
    for (id, has_advice) in ids.into_iter().zip([false, false, true]) {
        c.await_accounted(id);
        assert_eq!(
            advice(c, id).contains("--cpus 1"),
            has_advice,
            "{}",
            advice(c, id)
        );
    }
}

fn advice_on_cpus_allows_for_the_number_of_processes(c: &Real) {
    let [many, wide] =
        ["-N 1 -n 4", "-N 1 -n 2 -c 2"].map(|request| c.job("sleep 2").native(request).submit());
    c.await_accounted(many);
    c.await_accounted(wide);
    c.jobs(format!("usage {many}"))
        .ok()
        .assert_stdout_lacks("--cpus")
        .assert_stdout_has("its 4 processes kept 1 CPU busy");
    assert!(advice(c, wide).contains("--cpus 1"));
}

fn a_resized_job_is_one_job_without_an_efficiency(c: &Real) {
    let id = c
        .job("sleep 2; scontrol update JobId=$SLURM_JOB_ID NumNodes=1; sleep 2")
        .native("-N 2")
        .submit();
    c.jobs(format!("wait {id}")).ok();
    eventually("both rows", || {
        c.run(format!("sacct -nXP -o state -j {id}")).stdout == "RESIZING\nCOMPLETED\n"
    });
    let job = c.jobs(format!("show {id} --json")).ok().record();
    assert!(
        job["submitted_at"].as_str() <= job["started_at"].as_str()
            && job["elapsed_seconds"].as_u64() >= Some(4),
        "{job}"
    );
    assert!(
        job["usage"]["cpu_efficiency"].is_null()
            && job["steps"]
                .as_array()
                .unwrap()
                .iter()
                .all(|step| step["state"] != "running"),
        "{job}"
    );
}
