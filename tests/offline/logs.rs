//! Guessing at the log of a job that the scheduler has forgotten.

use crate::support::*;

#[test]
fn a_file_that_a_wrapped_command_may_own_is_named_and_never_shown() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        "JobID=9 'SubmitLine=sbatch --wrap sort data -o sorted.txt'",
        "JobID=8 'SubmitLine=sbatch --wrap true -o x-%j'",
    ]);
    fake.write("sorted.txt", "data\n");
    fake.jobs("logs 9")
        .exits(1)
        .assert_stdout_is("")
        .assert_stderr_has("sorted.txt");
    fake.write("slurm-9.out", "log\n");
    fake.jobs("logs 9")
        .ok()
        .assert_stdout_is("log\n")
        .assert_stderr_has("guess");
    fake.write("x-8", "its own\n");
    fake.jobs("logs 8").ok().assert_stdout_is("its own\n");
}

#[test]
fn a_guess_that_is_older_than_the_job_is_another_jobs_log() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=9"]);
    fake.write("slurm-9.out", "from before the numbers came round\n");
    fake.run("touch -t 202001010000 slurm-9.out").ok();
    fake.jobs("logs 9")
        .exits(1)
        .assert_stdout_is("")
        .assert_stderr_has("older than the job");
}

#[test]
fn the_arguments_of_a_script_that_is_gone_are_not_sbatchs() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        "JobID=9 'SubmitLine=sbatch -H gone.sh -o result.txt'",
        "JobID=8 'SubmitLine=sbatch -o result.txt gone.sh'",
    ]);
    fake.write("result.txt", "result\n");
    fake.write("slurm-9.out", "log\n");
    fake.jobs("logs 9").ok().assert_stdout_is("log\n");
    fake.jobs("logs 8").ok().assert_stdout_is("result\n");
}

#[test]
fn a_shared_file_that_was_written_after_the_jobs_end_is_warned_of_and_is_no_evidence() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=9 State=FAILED ExitCode=1:0 End=$((now - 20)) StdOut=fixed.log"]);
    fake.write("fixed.log", "a later job\n");
    fake.jobs("logs 9")
        .ok()
        .assert_stderr_has("has changed since the job ended");
    fake.jobs("why 9").ok().assert_stdout_lacks("a later job");
}

#[test]
fn discarded_output_is_said_to_be() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=9 StdOut=/dev/null"]);
    fake.jobs("logs 9")
        .exits(1)
        .assert_stderr_has("went to /dev/null");
}

fn ended_on_grid_engine() -> Fake {
    let fake = Fake::idle_sge();
    fake.accounting(Family::SonOf, &["jobname=run.sh"]);
    fake
}

#[test]
fn a_script_that_only_shares_the_jobs_name_does_not_vouch_for_a_file() {
    let fake = ended_on_grid_engine();
    fake.write("run.sh", "#$ -cwd -o out.log\n");
    fake.write("out.log", "another project's\n");
    fake.jobs("logs 41")
        .exits(1)
        .assert_stdout_is("")
        .assert_stderr_has("out.log may be its log");
}

#[test]
fn a_script_or_a_default_name_is_found_one_directory_down() {
    let fake = ended_on_grid_engine();
    fake.write("results/run.sh.o41", "by its name\n");
    fake.jobs("logs 41").ok().assert_stdout_is("by its name\n");
    fake.write("scripts/run.sh", "#$ -cwd -o out/$JOB_ID.txt\n");
    fake.write("out/41.txt", "by its script\n");
    fake.jobs("logs 41")
        .ok()
        .assert_stdout_is("by its script\n");
}

#[test]
fn several_jobs_logs_each_get_a_header_and_an_unknown_id_spoils_no_other() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=3", "JobID=4"]);
    let [three, four] =
        [3, 4].map(|id| fake.write(format!("slurm-{id}.out"), format!("of {id}\n")));
    let expected = format!(
        "==> 3 {} <==\nof 3\n==> 4 {} <==\nof 4\n",
        three.display(),
        four.display()
    );
    fake.jobs("logs 3,4 5")
        .exits(1)
        .assert_stdout_is(&expected)
        .assert_stderr_has("5: no such job");
}

#[test]
fn a_number_that_was_typed_into_a_path_is_not_the_jobs_id_on_slurm() {
    for (output, file) in [
        ("run9/%x.log", "run9/fit.log"),
        ("%x-chr9.log", "fit-chr9.log"),
        ("%%j9", "%j9"),
    ] {
        let fake = Fake::idle_slurm();
        fake.sacct(&[&format!(
            "JobID=9 'SubmitLine=sbatch --wrap sort data -o {output}'"
        )]);
        fake.write(file, "data\n");
        fake.jobs("logs 9")
            .exits(1)
            .assert_stdout_is("")
            .assert_stderr_has("may be its log");

        let fake = Fake::idle_slurm();
        fake.sacct(&[&format!(
            "JobID=9 State=FAILED ExitCode=1:0 End=$((now - 20)) StdOut={output}"
        )]);
        fake.write(file, "a later job\n");
        fake.jobs("logs 9")
            .ok()
            .assert_stderr_has("has changed since the job ended");
    }
}

#[test]
fn a_path_with_the_jobs_id_may_be_written_by_a_clock_that_is_ahead() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=9 End=$((now - 20)) StdOut=%03j/out.log"]);
    fake.write("009/out.log", "its own\n");
    fake.jobs("logs 9")
        .ok()
        .assert_stdout_is("its own\n")
        .assert_stderr_lacks("has changed");
}

#[test]
fn any_nodes_file_will_do_only_where_the_path_carries_the_id() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        "JobID=9 StdOut=run9/%N.log",
        "JobID=8 StdOut=%N.log",
        "JobID=7 StdOut=%j/%N.log",
    ]);
    for file in ["run9/other.log", "node8.log", "7/other.log"] {
        fake.write(file, file);
    }
    fake.jobs("logs 9").exits(1).assert_stdout_is("");
    fake.jobs("logs 8").exits(1).assert_stdout_is("");
    fake.jobs("logs 7").ok().assert_stdout_has("7/other.log");
}

#[test]
fn a_number_that_was_typed_into_a_path_is_not_the_jobs_id_on_grid_engine() {
    let fake = ended_on_grid_engine();
    for file in ["run41/out.log", "chr41.txt"] {
        fake.write("run.sh", format!("#$ -cwd -o {file}\n"));
        fake.write(file, "another project's\n");
        fake.jobs("logs 41")
            .exits(1)
            .assert_stdout_is("")
            .assert_stderr_has("may be its log");
    }
    fake.write("run.sh", "#$ -cwd -o jobs/$JOB_ID/out.log\n");
    fake.write("jobs/41/out.log", "its own\n");
    fake.jobs("logs 41").ok().assert_stdout_is("its own\n");
}

#[test]
fn any_name_will_do_only_where_known_text_sets_the_id_apart() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        "JobID=24_1 JobIDRaw=24 StdOut=%x_%A%a.out",
        "JobID=2 StdOut=%x%j.log",
        "JobID=3 StdOut=%x-%j.log",
    ]);
    for file in ["other_241.out", "chr2-b22.log", "renamed-3.log"] {
        fake.write(file, file);
    }
    fake.jobs("logs 24_1").exits(1).assert_stdout_is("");
    fake.jobs("logs 2").exits(1).assert_stdout_is("");
    fake.jobs("logs 3").ok().assert_stdout_has("renamed-3.log");
    // A number in the name of a directory is no id, though it may be the same number.
    fake.sacct(&["JobID=2 StdOut=run2/%x%j.log"]);
    fake.write("run2/chr2-b22.log", "another job's");
    fake.jobs("logs 2").exits(1).assert_stdout_is("");
}

#[test]
fn the_tail_of_a_file_with_no_line_end_is_cut() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=9"]);
    std::fs::File::create(fake.path("slurm-9.out"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    let run = fake.sh("env jobs logs 9 --tail 1 | wc -c").ok();
    run.assert_stdout_is("16777216\n")
        .assert_stderr_has("a line is longer than 16M");
}

#[test]
#[ignore = "needs tmux"]
fn a_terminal_gets_a_control_character_in_a_path_spelt_out() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[r"JobID=9 StdOut=$'a\e[31mb.log'"]);
    fake.write("a\x1b[31mb.log", "");
    fake.command("jobs logs 9 --path")
        .terminal(200, 5)
        .await_text(r"/a\x1b[31mb.log");
}

#[test]
fn a_wrapped_commands_file_is_not_shown_for_having_the_nodes_name() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=9 'SubmitLine=sbatch --wrap sort data -o %N.txt'"]);
    fake.write("node01.txt", "data\n");
    fake.write("slurm-9.out", "log\n");
    fake.jobs("logs 9").ok().assert_stdout_is("log\n");
}

#[test]
fn a_file_with_the_jobs_number_is_not_shown_beside_the_file_that_its_script_names() {
    let fake = ended_on_grid_engine();
    let ended = fake.jobs("show 41 --json").record()["ended_at"]
        .as_str()
        .unwrap()
        .to_string();
    fake.write("run.sh", "#$ -cwd -o out.txt\n");
    fake.write("chr41.log", "by its number\n");
    fake.run(format!("touch -d {ended} chr41.log")).ok();
    fake.jobs("logs 41")
        .ok()
        .assert_stdout_is("by its number\n");
    fake.write("out.txt", "by its script\n");
    fake.jobs("logs 41")
        .exits(1)
        .assert_stdout_is("")
        .assert_stderr_has("out.txt may be its log");
}
