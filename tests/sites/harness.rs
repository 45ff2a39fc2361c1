//! Each profile really has its settings, according to the scheduler itself.

use crate::support::*;

on_all!(needs: [Sites], sites: Crowded; an_older_job_has_the_first_number);
on_slurm!([Crowded]: a_job_gets_both_threads_of_a_core, an_urgent_job_requeues_a_scavenger);
on_sge!([Crowded]: the_second_host_runs_jobs);
on_slurm!([Private]: a_user_has_no_configuration_file_and_sees_only_her_jobs);
on_sge!([Private]: a_job_without_tmem_is_not_scheduled);

fn an_older_job_has_the_first_number(c: &Real) {
    let first_job = match c.scheduler() {
        Scheduler::Slurm => "sacct -nP -D -j 1 -o jobname",
        Scheduler::Sge => "qacct -j 1",
        Scheduler::Pbs => unreachable!("PBS lacks Sites"),
    };
    let history = c.run(first_job).ok();
    assert_eq!(
        history.stdout.matches("before-the-wrap").count(),
        4,
        "{history}"
    );
}

fn a_job_gets_both_threads_of_a_core(c: &Real) {
    let id = c.sleeper().start();
    c.run(format!("squeue -h -o %C -j {id}"))
        .ok()
        .assert_stdout_is("2\n");
}

fn an_urgent_job_requeues_a_scavenger(c: &Real) {
    let scavenger = c.sleeper().queue("scavenge").start();
    c.sleeper().queue("urgent").native("--exclusive").start();
    c.await_state(scavenger, State::Pending);
}

fn the_second_host_runs_jobs(c: &Real) {
    c.job("uname -n >host").queue("all.q@node02").finish();
    c.run("cat host").ok().assert_stdout_is("node02\n");
}

fn a_user_has_no_configuration_file_and_sees_only_her_jobs(c: &Real) {
    let (own, others) = (
        c.sleeper().held().submit(),
        c.sleeper().user(User::Bob).held().submit(),
    );
    c.run("printenv SLURM_CONF").exits(1);
    c.run(format!("squeue -h -o %i -j {own},{others}"))
        .ok()
        .assert_stdout_is(&format!("{own}\n"));
    c.run("sinfo -h").assert_stdout_is("");
}

fn a_job_without_tmem_is_not_scheduled(c: &Real) {
    c.run("qsub -w v -b y true")
        .exits(1)
        .assert_stderr_has("does not request 'forced' resource \"tmem\"");
    c.run("qsub -w v -l tmem=1G -b y true").ok();
}
