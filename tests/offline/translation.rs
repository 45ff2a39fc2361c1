//! What cannot be translated or asked for is refused by name, and nothing is submitted.

use crate::support::*;

fn assert_refused(fake: &Fake, arguments: &str, message: &str) {
    let run = fake.jobs(arguments).exits(2);
    run.assert_stdout_is("").assert_stderr_has(message);
    assert!(fake.calls_to("sbatch").is_empty() && fake.calls_to("qsub").is_empty());
}

#[test]
fn what_slurm_alone_has_is_named() {
    let fake = Fake::idle_sge();
    fake.write("a.sh", "#!/bin/bash\n#SBATCH -C fast -t 5\necho $SLURM_PROCID ${SLURM_TMPDIR:-/tmp}\n# srun x\ntime srun -n 2 ./a\n");
    assert_refused(
        &fake,
        "submit a.sh",
        "from Slurm to Grid Engine: -C fast, $SLURM_PROCID, srun on line 5\n",
    );
    let shown = fake.jobs("submit a.sh --show-script").exits(2);
    shown
        .assert_stdout_has("#$ -l h_rt=300\n")
        .assert_stdout_has("# was: #SBATCH -C fast");
}

#[test]
fn what_grid_engine_alone_has_is_named() {
    let fake = Fake::idle_slurm();
    fake.write(
        "a.sh",
        "#!/bin/sh\n#$ -l arch=lx-amd64 -notify\nmpirun -machinefile $PE_HOSTFILE ./a\n",
    );
    assert_refused(
        &fake,
        "submit a.sh",
        "-notify, -l arch=lx-amd64, $PE_HOSTFILE\n",
    );
}

#[test]
fn a_program_that_needs_slurms_job_id_in_its_environment_is_refused() {
    let fake = Fake::idle_sge();
    fake.write(
        "a.py",
        "#!/usr/bin/env python3\n#SBATCH -t 5\nimport os; os.environ['SLURM_JOB_ID']\n",
    );
    assert_refused(&fake, "submit a.py", "$SLURM_JOB_ID");
}

#[test]
fn a_script_saved_on_windows_is_translated_like_a_clean_one() {
    let fake = Fake::idle_slurm();
    let script = "#!/bin/sh\n#$ -N fit -v 'A=$(x) y'\necho $NSLOTS\n";
    fake.write("clean.sh", script);
    fake.write(
        "saved.sh",
        format!("\u{feff}{}", script.replace('\n', "\r\n")),
    );
    let clean = fake.jobs("submit clean.sh --show-script").ok();
    clean
        .assert_stdout_has("#SBATCH --job-name=fit\n")
        .assert_stdout_has("export A='$(x) y'\n");
    fake.jobs("submit saved.sh --show-script")
        .ok()
        .assert_stdout_is(&clean.stdout);
}

#[test]
fn bad_flags_are_refused_in_one_line() {
    let fake = Fake::idle_slurm();
    for (flags, message) in [
        ("-t 1-10", "--time 1-10 or --array 1-10"),
        ("--gpus a100", "is not a count"),
        ("--gpus 'a b:1'", "does not name a model"),
        ("--mail sometimes", "choose from begin, end"),
        ("--nodes 4 --ntasks 2", "at least 4 processes"),
        ("--after-any 3 --after-failure 3", "one condition"),
        ("--after afternotok:3", "--after-failure 3"),
    ] {
        assert_refused(&fake, &format!("submit --wrap true {flags}"), message);
    }
}

#[test]
fn a_directive_that_cannot_be_split_or_met_is_named_and_the_rest_is_shown() {
    let fake = Fake::idle_sge();
    fake.write(
        "a.sh",
        "#!/bin/sh\n#SBATCH -J bob's\n#SBATCH --qos=long -t 5\ncat <<X\n#SBATCH -t 9\nX\n",
    );
    let shown = fake.jobs("submit a.sh --show-script").exits(2);
    shown.assert_stderr_has("-J bob's (it has an open quote), the QOS (Grid Engine has no QOS)");
    shown
        .assert_stdout_has("#$ -l h_rt=300\n")
        .assert_stdout_has("cat <<X\n#SBATCH -t 9\nX\n");
}

#[test]
fn a_flag_replaces_a_directive_that_has_no_translation() {
    let fake = Fake::idle_slurm();
    fake.write("a.sh", "#!/bin/sh\n#$ -q all.q@n* -P lab\ntrue\n");
    fake.jobs("submit a.sh --show-script")
        .exits(2)
        .assert_stderr_has("-q all.q@n*");
    fake.jobs("submit a.sh --show-script -q batch -A physics")
        .ok()
        .assert_stdout_has("#SBATCH --partition=batch\n#SBATCH --account=physics\n");
}

#[test]
fn a_line_break_in_a_directory_cannot_leave_its_directive() {
    let fake = Fake::idle_slurm();
    fake.write("x\ntouch y/a.sh", "#!/bin/sh\n#$ -wd .\ntrue\n");
    fake.command("jobs submit a.sh --show-script")
        .dir(fake.path("x\ntouch y"))
        .run()
        .exits(2)
        .assert_stdout_is("");
}

#[test]
fn the_demo_shows_the_command_for_an_interactive_job() {
    let run = Fake::new()
        .jobs("--demo --scheduler slurm shell --cpus 2 --dry-run")
        .ok();
    run.assert_stderr_has("would run: srun --job-name=shell --cpus-per-task=2");
}
