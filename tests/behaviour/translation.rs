//! A script that was written for one scheduler, submitted to another.

use serde_json::json;

use crate::support::*;

on_slurm!(a_grid_engine_script_runs_on_slurm);
on_sge!(a_slurm_script_runs_on_grid_engine);
on_pbs!(slurm_and_grid_engine_scripts_run_on_pbs);
on_all!(needs: [Submission, Sites]; a_pbs_script_runs_elsewhere);
on_all!(needs: [Installed, Submission];
    a_script_in_another_language_gets_its_variables,
    the_shown_script_runs_with_the_native_command,
    a_dependency_on_a_name_waits_for_that_job,
);

fn a_grid_engine_script_runs_on_slurm(c: &Real) {
    let script = "#$ -S /bin/bash\n#$ -N align -cwd -j y\n#$ -pe smp 2 -l h_rt=0:10:00,h_vmem=300M\n#$ -t 2-6:4\n#$ -tc 1\n\
        #$ -o $JOB_NAME.$JOB_ID.$TASK_ID.log -v GREETING=hi\n\
        echo \"$GREETING $JOB_NAME $JOB_ID $SGE_TASK_ID/$SGE_TASK_STEPSIZE $NSLOTS ${BASH_VERSION:+bash}\"\n\
        env | grep -c '^PE_HOSTFILE\\|^SGE_JOB_SPOOL_DIR' || true\n";
    c.write("a.sge", script);
    let run = c.jobs("submit a.sge --wait").ok();
    run.assert_stderr_has("translated the script from Grid Engine to Slurm: --job-name=align --time=10 --cpus-per-task=2 --mem=600M");
    let id = c.ids_in(&run)[0];
    assert_eq!(
        c.read(format!("align.{id}.6.log")),
        format!("hi align {id} 6/4 2 bash\n0\n")
    );
    assert_eq!(
        c.jobs(format!("ls {id} --json")).ok().column("task"),
        ["2", "6"]
    );
    assert_eq!(c.read("a.sge"), script);
}

fn a_slurm_script_runs_on_grid_engine(c: &Real) {
    c.write("a.sh", "#!/bin/bash\n#SBATCH -J fit --time=10 -c 2 --mem-per-cpu=300M\n#SBATCH --array=0-2%2 -o %x-%A-%a.out -e %x-%a.err\n\
        echo \"$SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT, $SLURM_CPUS_PER_TASK CPUs, $SLURM_JOB_ID\"\n\
        srun printenv SLURM_JOB_ID || echo hidden >&2\n[ -e mended ] || [ $SLURM_ARRAY_TASK_ID != 1 ]\n");
    let run = c.jobs("submit a.sh --wait").exits(4);
    run.assert_stderr_has("Grid Engine has no task 0");
    let id = c.ids_in(&run)[0];
    assert_eq!(
        c.read(format!("fit-{id}-1.out")),
        format!("0 of 3, 2 CPUs, {id}_1\n")
    );
    assert_eq!(c.read("fit-1.err"), "hidden\n");
    c.jobs(format!("ls {id}_1 --json"))
        .ok()
        .assert_fields(json!({"cpus": 2, "memory_bytes": 600 << 20, "time_limit_seconds": 600}));

    c.write("mended", "");
    let again = c.new_ids(format!("retry {id} --wait"))[0];
    assert_eq!(
        c.read(format!("fit-{again}-2.out")),
        format!("1 of 3, 2 CPUs, {again}_2\n")
    );
}

fn slurm_and_grid_engine_scripts_run_on_pbs(c: &Real) {
    c.write("a.sh", "#!/bin/bash\n#SBATCH -J fit --time=10 -c 2 --mem-per-cpu=300M --array=0-1 -o %x-%A-%a.out\n\
        echo \"$SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT, $SLURM_CPUS_PER_TASK CPUs\"\n");
    c.write("a.sge", "#$ -S /bin/sh -N fit -cwd -j y -pe smp 2 -l h_rt=600,h_vmem=300M -t 1-2\n\
        #$ -o $JOB_NAME-$JOB_ID-$TASK_ID.out\necho \"$SGE_TASK_ID of $SGE_TASK_LAST, $NSLOTS CPUs\"\n");
    for script in ["a.sh", "a.sge"] {
        let id = c.new_ids(format!("submit {script} --wait"))[0];
        assert_eq!(c.read(format!("fit-{id}-1.out")), "1 of 2, 2 CPUs\n");
        c.jobs(format!("ls {id}_1 --json")).ok().assert_fields(
            json!({"cpus": 2, "memory_bytes": 600 << 20, "time_limit_seconds": 600}),
        );
    }
}

fn a_pbs_script_runs_elsewhere(c: &Real) {
    c.write(
        "a.pbs",
        "#!/bin/bash\n#PBS -N fit -j oe -o fit.^array_index^.out\n\
        #PBS -l select=1:ncpus=2:mem=600mb,walltime=00:10:00 -J 2-6:4\n\
        cd \"$PBS_O_WORKDIR\"\necho \"$PBS_JOBNAME $PBS_ARRAY_INDEX $NCPUS $PWD\"\n",
    );
    let run = c.jobs("submit a.pbs --wait").ok();
    run.assert_stderr_has("translated the script from PBS");
    assert_eq!(
        c.read("fit.6.out"),
        format!("fit 6 2 {}\n", c.dir().display())
    );
    c.jobs(format!("ls {}_2 --json", c.ids_in(&run)[0]))
        .ok()
        .assert_fields(json!({"cpus": 2, "time_limit_seconds": 600}));
}

/// The directives for an array of one task with two CPUs, and its two variables, on the other scheduler.
fn foreign(c: &Real) -> [&'static str; 3] {
    match c.scheduler() {
        Scheduler::Slurm => ["#$ -t 5 -pe smp 2 -o out.txt", "SGE_TASK_ID", "NSLOTS"],
        Scheduler::Sge | Scheduler::Pbs => [
            "#SBATCH -a 5 -c 2 -o out.txt",
            "SLURM_ARRAY_TASK_ID",
            "SLURM_CPUS_PER_TASK",
        ],
    }
}

fn a_script_in_another_language_gets_its_variables(c: &Real) {
    let [directives, task, cpus] = foreign(c);
    c.write("a.pl", format!("#!/usr/bin/perl -w\n{directives}\nprint \"$ENV{{{task}}} $ENV{{{cpus}}} $ARGV[0] \", __LINE__;\n"));
    c.new_ids("submit a.pl --wait -- 'a b'");
    assert_eq!(c.read("out.txt"), "5 2 a b 3");
}

fn the_shown_script_runs_with_the_native_command(c: &Real) {
    let [directives, task, cpus] = foreign(c);
    c.write(
        "a.sh",
        format!("#!/bin/sh\n{directives}\necho ${task} ${cpus}\n"),
    );
    let name = unique("shown");
    c.write(
        "new.sh",
        c.jobs(format!("submit a.sh --show-script --name {name}"))
            .ok()
            .stdout,
    );
    c.run(format!("{} new.sh", c.installed().submit)).ok();
    let id = c.adopt(
        poll(|| {
            c.jobs(format!("ls -a -n {name} --json"))
                .ok()
                .column("job_id")
                .pop()
                .ok_or("no job".into())
        })
        .parse()
        .unwrap(),
    );
    c.await_gone(id);
    assert_eq!(c.read("out.txt"), "5 2\n");
}

fn a_dependency_on_a_name_waits_for_that_job(c: &Real) {
    let name = unique("prepare");
    let first = c.job("exit 1").name(&name).held().submit();
    let directives = match c.scheduler() {
        Scheduler::Slurm => format!("#$ -hold_jid {name}"),
        Scheduler::Sge | Scheduler::Pbs => format!("#SBATCH -J {name} --dependency=singleton"),
    };
    c.write("a.sh", format!("#!/bin/sh\n{directives}\ntrue\n"));
    let id = c.new_ids("submit a.sh")[0];
    eventually("the dependency to show", || {
        c.jobs(format!("why {id}"))
            .ok()
            .stdout
            .contains(&format!("waits for job {first}"))
    });
    c.jobs(format!("release {first}")).ok();
    c.jobs(format!("wait {id}")).ok();
}
