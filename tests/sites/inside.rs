//! `exec` on the sites whose nodes or users differ from the plain one.

use crate::support::*;

on_sge!([Crowded]: exec_goes_to_the_second_host);
on_slurm!([Private]: exec_waits_for_a_job_that_its_node_does_not_have_yet);

fn exec_goes_to_the_second_host(c: &Real) {
    let id = c.sleeper().queue("all.q@node02").start();
    c.jobs(format!("exec {id} -- uname -n"))
        .ok()
        .assert_stdout_is("node02\n");
}

/// The controller calls a job running before its node has started the job's step manager.
fn exec_waits_for_a_job_that_its_node_does_not_have_yet(c: &Real) {
    let cluster = std::env::var("CLUSTER_DIR").unwrap();
    let signal = |name| format!("pkill -{name} --pidfile {cluster}/slurm/slurmd-node01.pid");
    let frozen = c.change(signal("STOP"), signal("CONT"));
    let id = c.sleeper().native("--nodelist node01").start();
    let exec = c.command(format!("jobs exec {id} -- echo in")).spawn();
    eventually("srun", || {
        c.run(format!("pgrep --full -- --jobid={id}")).code == 0
    });
    // Nothing shows when its request has reached the node.
    std::thread::sleep(std::time::Duration::from_millis(500));
    drop(frozen);
    exec.wait().ok().assert_stdout_is("in\n");
}
