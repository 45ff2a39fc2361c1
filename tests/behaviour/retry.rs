//! `retry`, `script`, and what else receipts are for.

use serde_json::json;

use crate::support::*;

on_all!(needs: [Installed, Submission];
    only_what_failed_runs_again_with_the_same_arguments_and_directory,
    a_changed_script_is_warned_of_and_the_old_one_is_still_shown,
    a_log_without_the_id_in_its_name_is_found_without_guessing,
    a_job_that_waited_for_any_end_waits_for_the_retry,
    an_update_is_part_of_the_request,
    a_job_without_a_receipt_runs_again_only_from_what_is_known,
);
on_all!(needs: [Submission, OpenDependencies]; a_job_that_waited_for_the_old_one_waits_for_the_new_one);
on_all!(needs: [Submission, OpenDependencies]; a_dependent_job_starts_only_when_every_task_has_completed_in_some_attempt);
on_all!(needs: [Submission, Installed, TaskHolds]; the_groups_of_a_throttled_array_run_one_after_another);
on_all!(needs: [Submission, Installed, OpenDependencies]; a_retry_keeps_the_dependencies_in_its_script);

const TASK: &str = "${SLURM_ARRAY_TASK_ID:-$SGE_TASK_ID$PBS_ARRAY_INDEX}";

fn list(ids: &[u64]) -> String {
    ids.iter().map(u64::to_string).collect::<Vec<_>>().join(",")
}

fn only_what_failed_runs_again_with_the_same_arguments_and_directory(c: &Real) {
    c.write("a.sh", format!(
        "#!/bin/sh\ncd \"${{SLURM_SUBMIT_DIR:-$SGE_O_WORKDIR$PBS_O_WORKDIR}}\"\n\
         echo \"$# $1 ${{SLURM_ARRAY_TASK_MAX:-${{SGE_TASK_LAST:-${{PBS_JOBID:+3}}}}}}\" >>runs.{TASK}\n[ -e mended ] || [ {TASK} != 2 ]\n"
    ));
    let name = unique("sweep");
    let id = c.new_ids(format!(
        "submit a.sh -J {name} -a 1-3%2 -t 7m -- 'two words' x"
    ))[0];
    c.jobs(format!("wait {id}")).exits(4);
    c.jobs(format!("why -n {name}"))
        .ok()
        .assert_stdout_has("exit code 1");
    c.jobs(format!("retry {id} --dry-run"))
        .ok()
        .assert_stdout_is("")
        .assert_stderr_has(&format!("{id}_2 (failed) would run again"));

    c.write("mended", "");
    let again = c.ids_in(
        &c.command(format!("jobs retry {id} --wait"))
            .dir("/")
            .run()
            .ok(),
    )[0];
    assert_eq!(c.read("runs.2"), "2 two words 3\n2 two words 3\n");
    assert_eq!([c.read("runs.1"), c.read("runs.3")], ["2 two words 3\n"; 2]);
    c.jobs(format!("ls {again} --json"))
        .ok()
        .assert_fields(json!({"task": 2, "name": name, "time_limit_seconds": 420}));
    c.jobs(format!("why -n {name}")).ok().assert_stdout_is("");
    c.jobs(format!("why {id}"))
        .ok()
        .assert_stdout_has(&format!("it was run again as job {again}, and completed"));
    c.new_ids(format!("submit --wrap true --after-success {id} --wait"));
    c.jobs(format!("retry {id}"))
        .ok()
        .assert_stdout_is("")
        .assert_stderr_has("nothing to run again");
}

fn a_changed_script_is_warned_of_and_the_old_one_is_still_shown(c: &Real) {
    let first = "#!/bin/sh\nexit 3\n";
    c.write("a.sh", first);
    let id = c.ids_in(&c.jobs("submit a.sh --wait").exits(4))[0];
    c.write("a.sh", "#!/bin/sh\nsleep 600\n");
    c.jobs(format!("script {id}")).ok().assert_stdout_is(first);

    let run = c.jobs(format!("retry {id} --hold")).ok();
    run.assert_stderr_has(&format!("a.sh has changed since job {id} was submitted"));
    let again = c.ids_in(&run)[0];
    c.jobs(format!("script {again}"))
        .ok()
        .assert_stdout_has("sleep 600");
    c.jobs(format!("retry {id}"))
        .exits(1)
        .assert_stderr_has(&format!("job {again} is a retry that has not ended"));
}

fn a_job_that_waited_for_the_old_one_waits_for_the_new_one(c: &Real) {
    c.write(
        "first.sh",
        "#!/bin/sh\n[ -e mended ] && until [ -e go ]; do sleep 0.2; done && touch result\n",
    );
    let first = c.new_ids("submit first.sh --hold")[0];
    let second = c.new_ids(format!(
        "submit --wrap 'ls result >seen' --after-success {first}"
    ))[0];
    c.jobs(format!("release {first}")).ok();
    c.jobs(format!("wait {first} {second}")).exits(4);
    assert!(!c.path("seen").exists());
    eventually("the failed dependency to show", || {
        c.jobs(format!("why {second} --json")).ok().column("cause") == ["dependency_failed"]
    });

    assert_eq!(
        c.jobs(format!("why {second} --json")).ok().column("fix"),
        [format!("jobs retry {first}")]
    );

    c.write("mended", "");
    let run = c.jobs(format!("retry {first}")).ok();
    run.assert_stderr_has(&format!("job {second} now waits for"));
    c.write("go", "");
    c.jobs(format!("wait {} {second}", list(&c.ids_in(&run))))
        .ok();
    assert_eq!(c.read("seen"), "result\n");
}

fn a_log_without_the_id_in_its_name_is_found_without_guessing(c: &Real) {
    c.write("deep/down/x", "");
    let id = c.new_ids(
        "submit -o deep/down/out.txt -e deep/err.txt --wrap 'echo good; echo bad >&2' --wait",
    )[0];
    for (flag, text) in [("", "good\n"), ("--stderr", "bad\n")] {
        c.command(format!("jobs logs {id} {flag}"))
            .dir("/")
            .run()
            .ok()
            .assert_stdout_is(text)
            .assert_stderr_is("");
    }
}

fn an_update_is_part_of_the_request(c: &Real) {
    let id = c.new_ids("submit --wrap 'echo hello; exit 1' --time 9m --hold")[0];
    c.jobs(format!("update {id} --time 8m --output moved.txt"))
        .ok();
    c.jobs(format!("release {id}")).ok();
    c.jobs(format!("wait {id}")).exits(4);
    c.jobs(format!("logs {id}"))
        .ok()
        .assert_stdout_is("hello\n")
        .assert_stderr_is("");
    let again = c.new_ids(format!("retry {id} --hold --cpus 2"))[0];
    c.jobs(format!("ls {again} --json"))
        .ok()
        .assert_fields(json!({"time_limit_seconds": 480, "cpus": 2}));
}

fn a_job_without_a_receipt_runs_again_only_from_what_is_known(c: &Real) {
    c.write("a.sh", "#!/bin/sh\necho \"$# $1\" >>runs\nexit 1\n");
    let run = c
        .command("jobs submit a.sh --time 6m --wait -- 'two words'")
        .env("XDG_STATE_HOME", "/dev/null")
        .run()
        .exits(4);
    run.assert_stderr_has("the job was submitted, but its receipt");
    let id = c.ids_in(&run)[0];
    if !c.is(Scheduler::Slurm) || c.is_oldest_slurm() {
        c.jobs(format!("retry {id}"))
            .exits(1)
            .assert_stdout_is("")
            .assert_stderr_has("it has no receipt")
            .assert_stderr_has(&format!("--retry {id}"));
        return;
    }
    // Accounting gets the command line a few seconds after the job.
    eventually("the command line to be recorded", || {
        c.jobs(format!("retry {id}"))
            .exits(1)
            .stderr
            .contains(&format!("jobs retry {id} -- two words"))
    });
    c.jobs(format!("script {id}"))
        .ok()
        .assert_stdout_has(">>runs");
    let again = c.ids_in(&c.jobs(format!("retry {id} --wait -- 'two words'")).exits(4))[0];
    assert_eq!(c.read("runs"), "1 two words\n".repeat(2));
    c.jobs(format!("ls {again} --json"))
        .ok()
        .assert_fields(json!({"time_limit_seconds": 360}));
}

fn a_dependent_job_starts_only_when_every_task_has_completed_in_some_attempt(c: &Real) {
    c.write("a.sh", format!("#!/bin/sh\n[ -e mended.{TASK} ]\n"));
    let id = c.new_ids("submit a.sh --array 1-2 --hold")[0];
    let merge = c.new_ids(format!("submit --wrap 'touch merged' --after-success {id}"))[0];
    c.jobs(format!("release {id}")).ok();
    c.jobs(format!("wait {id}")).exits(4);
    let still_stuck = format!("job {merge} still cannot start, because {id}_2 did not complete");
    c.jobs(format!("retry {id}_1 --dry-run"))
        .ok()
        .assert_stderr_has(&still_stuck);
    let second = c.ids_in(&c.jobs(format!("retry {id}_1 --wait")).exits(4))[0];
    c.write("mended.2", "");
    c.new_ids(format!("retry {id}_2 --wait"));
    assert!(!c.path("merged").exists());

    c.write("mended.1", "");
    c.new_ids(format!("retry {second} --wait"));
    c.jobs(format!("wait {merge}")).ok();
    assert!(c.path("merged").exists());
}

fn a_retry_keeps_the_dependencies_in_its_script(c: &Real) {
    let name = unique("single");
    c.write(
        "a.sh",
        format!(
            "#!/bin/sh\n#SBATCH -J {name} -d singleton\n#$ -N {name} -hold_jid {name}\nexit 1\n"
        ),
    );
    let id = c.ids_in(&c.jobs("submit a.sh --wait").exits(4))[0];
    let other = c.sleeper().name(&name).held().submit();
    let again = c.new_ids(format!("retry {id}"))[0];
    c.jobs(format!("show {again}"))
        .ok()
        .assert_stdout_has(&other.to_string());
    assert!(c.is_queued(again));
}

fn a_job_that_waited_for_any_end_waits_for_the_retry(c: &Real) {
    let first = c.new_ids("submit --wrap 'exit 1' --hold")[0];
    let second = c.new_ids(format!("submit --wrap 'exit 1' --after-any {first}"))[0];
    c.jobs(format!("release {first}")).ok();
    c.jobs(format!("wait {first} {second}")).exits(4);
    let again = c.new_ids(format!("retry {first} {second} --hold"));
    let job = c.jobs(format!("show {} --json", again[1])).ok().record();
    assert_eq!(job["dependencies"][0]["id"], again[0].to_string());
}

fn the_groups_of_a_throttled_array_run_one_after_another(c: &Real) {
    let id = c.new_ids("submit --wrap 'exit 1' --array 1-2%1 --hold")[0];
    let [first, second] = [1, 2].map(|task| format!("{id}_{task}"));
    // An update between the two runs gives the tasks different requests.
    c.jobs(format!("release {first}")).ok();
    c.jobs(format!("wait {first}")).exits(4);
    c.jobs(format!("update {id} --time 7m")).ok();
    c.jobs(format!("release {second}")).ok();
    c.jobs(format!("wait {id}")).exits(4);
    let again = c.new_ids(format!("retry {id} --hold"));
    let job = c.jobs(format!("show {} --json", again[1])).ok().record();
    assert_eq!(job["time_limit_seconds"], 420);
    assert_eq!(job["dependencies"][0]["id"], again[0].to_string());
}
