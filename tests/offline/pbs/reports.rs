//! Mistakes that were reported in other tools that talk to PBS. Each test names its report.

use serde_json::json;

use super::*;

/// A PBS whose qsub accepts a job as number 41.
fn accepting(jobs: &str) -> Fake {
    let pbs = pbs_with(jobs);
    pbs.on("qsub", "*")
        .script(r#"cat >"$HOME/sent"; echo 41.head.example.org"#);
    pbs
}

/// argonne-lcf/balsam#324
#[test]
fn text_that_breaks_qstats_json_breaks_nothing() {
    let pbs = pbs_with(job(
        "1.head",
        &["Job_Name = nan", r#"Account_Name = lab\q"x"#],
    ));
    pbs.jobs("ls --json")
        .ok()
        .assert_fields(json!({"name": "nan", "account": r#"lab\q"x"#}));
}

/// aiidateam/aiida-core#7395
#[test]
fn a_shell_function_over_several_lines_is_no_attribute() {
    let variables = "Variable_List = PBS_O_WORKDIR=/data,BASH_FUNC_m%%=() { hush;\n hush; }";
    let pbs = pbs_with(job("1.head", &[variables, "Account_Name = lab"]) + &job("2.head", &[]));
    let run = pbs.jobs("show 1 2 --json").ok();
    run.assert_stdout_lacks("hush")
        .assert_stderr_is("")
        .assert_fields(json!([{"work_dir": "/data", "account": "lab"}, {"id": "2"}]));
}

/// aiidateam/aiida-core#2977
#[test]
fn a_table_in_answer_to_a_user_is_not_an_empty_queue() {
    let pbs = pbs_with(job("1.head", &[]));
    pbs.on("qstat", "*-u*")
        .prints("head:\nJob ID  Username Queue\n------ -------- -----\n1.head amy      workq\n");
    pbs.on("qselect", "-u amy").prints("1.head\n");
    pbs.jobs("ls --ids").ok().assert_stdout_is("1\n");
}

/// Parsl/parsl#2408
#[test]
fn a_long_id_is_passed_on_whole() {
    let id = "4107.head.cluster.department.example.org";
    let pbs = pbs_with(job(id, &[]));
    pbs.jobs("kill 4107 --dry-run")
        .ok()
        .assert_stderr_is(&format!("would run: qdel {id}\n"));
}

/// Parsl/parsl#3906
#[test]
fn a_finished_job_is_not_a_failed_call() {
    let pbs = scenario();
    pbs.on("qstat", "-f -w -E 7 *").fails(
        35,
        "qstat: 7.node01 Job has finished, use -x or -H to obtain historical job information\n",
    );
    pbs.jobs("ls 7 --json")
        .ok()
        .assert_stderr_is("")
        .assert_fields(json!({"state": "completed"}));
}

/// nextflow-io/nextflow#2978
#[test]
fn a_job_is_found_after_its_queue_has_routed_it() {
    let pbs = accepting(&job("41.head.example.org", &[]));
    pbs.jobs("submit --wrap true --queue route --json")
        .ok()
        .assert_fields(json!({"id": "41", "queue": "workq"}));
}

/// nextflow-io/nextflow#908
#[test]
fn the_letters_for_ended_jobs_are_those_of_pbs() {
    let ran = [
        "exec_host = node01/0",
        "stime = Tue Jan  2 03:04:05 2024",
        "Exit_status = 0",
        "Hold_Types = n",
    ];
    let jobs = [
        job("1.head", &[&ran[..], &["job_state = F"]].concat()),
        job(
            "2[].head",
            &[
                "job_state = B",
                "Hold_Types = n",
                "array_indices_submitted = 1-2",
                "array_indices_remaining = 2",
            ],
        ),
        job(
            "2[1].head",
            &[&ran[..], &["job_state = X", "array_index = 1"]].concat(),
        ),
    ];
    assert_eq!(
        pbs_with(jobs.concat())
            .jobs("ls 1 2 --json")
            .ok()
            .column("state"),
        ["completed", "completed", "pending"]
    );
}

/// OSC/ood_core#172
#[test]
fn a_name_with_a_slash_is_refused_with_one_that_works() {
    let pbs = accepting("");
    pbs.jobs("submit --wrap true --name lab/fit")
        .exits(2)
        .assert_stderr_has("such as 'lab_fit'");
    assert!(pbs.calls_to("qsub").is_empty());
}

/// dask/dask-jobqueue#242
#[test]
fn a_bare_number_and_a_full_id_are_the_same_job() {
    let pbs = pbs_with(job("41.head.example.org", &[]));
    for id in ["41", "41.head", "41.head.example.org"] {
        pbs.jobs(format!("ls {id} --ids"))
            .ok()
            .assert_stdout_is("41\n");
    }
}

/// cylc/cylc-flow#6531
#[test]
fn an_outage_in_any_words_fails_no_job() {
    for (code, words) in [
        (
            255,
            "Connection timed out\nqstat: cannot connect to server head (errno=15010)\n",
        ),
        (1, "Something that no version has said so far\n"),
    ] {
        let pbs = scenario();
        pbs.on("qstat", "*").fails(code, words);
        pbs.jobs("ls 0 --json")
            .exits(3)
            .assert_stdout_is("")
            .assert_stderr_lacks("no such job");
        pbs.jobs("status 0").ok().assert_stdout_is("running\n");
    }
}

/// wlandau/crew.cluster#68
#[test]
fn an_array_of_one_task_is_sent_in_a_form_that_qsub_takes() {
    let pbs = accepting(&job("41.head.example.org", &[]));
    pbs.write("a.sh", "#!/bin/sh\n#PBS -J 1-1\ntrue\n");
    pbs.jobs("submit a.sh").ok().assert_stdout_is("41\n");
    assert!(pbs.calls_to("qsub")[0].join(" ").contains("-J 1-2:2"));
}

/// equinor/ert#7103
#[test]
fn a_passing_fault_or_a_race_gets_its_true_outcome() {
    let pbs = accepting("");
    pbs.on("qsub", "*").fails(171, "qsub: Invalid credential\n");
    pbs.jobs("submit --wrap true")
        .exits(3)
        .assert_stdout_is("")
        .assert_stderr_has("Invalid credential");
    assert_eq!(pbs.calls_to("qsub").len(), 1);

    for (code, words) in [
        (35, "Job has finished"),
        (168, "Request invalid for state of job"),
    ] {
        let ran = [
            "exec_host = node01/0",
            "stime = Tue Jan  2 03:04:05 2024",
            "Hold_Types = n",
        ];
        pbs.write(
            "jobs.txt",
            job("1.head", &[&ran[..], &["job_state = R"]].concat()),
        );
        pbs.write(
            "ended.txt",
            job(
                "1.head",
                &[&ran[..], &["job_state = F", "Exit_status = 0"]].concat(),
            ),
        );
        pbs.on("qdel", "*").script(&format!(
            "mv ended.txt jobs.txt; echo 'qdel: {words} 1.head' >&2; exit {code}"
        ));
        pbs.jobs("kill 1 --json")
            .ok()
            .assert_fields(json!({"outcome": "unchanged"}));
    }
}
