//! What `submit` and `update` send to Grid Engine is what the job gets, and what is read back.

use serde_json::json;

use crate::support::*;

const GIB: u64 = 1 << 30;

on_sge!([Crowded | Private]: a_request_reads_back_the_same, other_cpus_keep_a_scripts_gpus);
on_sge!([Crowded]: a_job_that_asks_for_nothing_has_the_default);
on_sge!([Private]: memory_replaces_each_of_a_scripts_requests, a_job_without_the_forced_resource_is_warned_of);

fn submit(c: &Real, flags: &str) -> u64 {
    c.adopt(
        c.jobs(format!("submit {flags}"))
            .ok()
            .stdout
            .trim()
            .parse()
            .unwrap(),
    )
}

fn a_request_reads_back_the_same(c: &Real) {
    eventually("an empty cluster", || {
        c.run("qstat -u *").ok().stdout.is_empty()
    });
    let id = submit(
        c,
        "--hold -q all.q --cpus 4 --memory 8G --gpus 1 --wrap 'sleep 600'",
    );
    let reads = |cpus: u32, bytes: u64| {
        c.jobs(format!("ls {id} --json"))
            .ok()
            .assert_fields(json!({"cpus": cpus, "memory_bytes": bytes, "gpus": 1}));
    };
    reads(4, 8 * GIB);
    c.jobs(format!("update {id} --cpus 6 --memory 6G")).ok();
    reads(6, 6 * GIB);
    c.jobs(format!("release {id}")).ok();
    c.await_state(id, State::Running);
    reads(6, 6 * GIB);
    let left = (64 - 6) * GIB;
    c.jobs("nodes node01 --json")
        .ok()
        .assert_fields(json!({"memory_free_bytes": left, "gpus": 2, "gpus_free": 1}));
    c.cancel(id);
    c.await_accounted(id);
    reads(6, 6 * GIB);
}

fn other_cpus_keep_a_scripts_gpus(c: &Real) {
    let (gpu, memory) = (c.site().gpu_resource(), c.site().memory_request(4096, 4));
    c.write(
        "a.sh",
        format!("#!/bin/sh\n#$ -pe smp 4 -l {gpu}=0.5,{memory}\n"),
    );
    let id = submit(c, "--hold --cpus 1 a.sh");
    c.jobs(format!("ls {id} --json"))
        .ok()
        .assert_fields(json!({"cpus": 1, "gpus": 2, "memory_bytes": 4 * GIB}));
}

fn a_job_that_asks_for_nothing_has_the_default(c: &Real) {
    for id in [
        c.sleeper().held().submit(),
        c.sleeper().cpus(2).start(),
        c.job("true").finish(),
    ] {
        c.jobs(format!("ls {id} --json"))
            .ok()
            .assert_fields(json!({"memory_bytes": GIB}));
    }
}

fn memory_replaces_each_of_a_scripts_requests(c: &Real) {
    c.write("a.sh", "#!/bin/sh\n#$ -l tmem=1G,h_vmem=1G\n");
    let id = submit(c, "--hold --memory 3G a.sh");
    c.run(format!("qstat -j {id}"))
        .ok()
        .assert_stdout_has("tmem=3G")
        .assert_stdout_has("h_vmem=3G");
}

fn a_job_without_the_forced_resource_is_warned_of(c: &Real) {
    let run = c.jobs("submit --wrap true").ok();
    let id = c.adopt(
        run.assert_stderr_has("ask for tmem")
            .stdout
            .trim()
            .parse()
            .unwrap(),
    );
    c.await_cause(id, "unsatisfiable")
        .assert_stdout_has("does not ask for tmem");
    c.jobs(format!("update {id} --memory 1G")).ok();
    c.await_gone(id);
}
