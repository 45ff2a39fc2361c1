//! PBS beside other schedulers, and Torque.

use super::*;

#[test]
fn torque_is_named_as_not_supported() {
    let torque = Fake::new().with_programs("qstat qsub qdel pbsnodes");
    torque
        .jobs("ls")
        .exits(3)
        .assert_stderr_has("Torque, which is not supported");
    torque
        .jobs("doctor")
        .exits(3)
        .assert_stdout_has("Torque, which is not supported");
}

#[test]
fn beside_slurm_pbs_is_used_only_when_it_is_asked_for() {
    let both = scenario().with_slurm();
    both.squeue(&["JobID=7"]);
    both.jobs("ls --ids")
        .ok()
        .assert_stdout_is("7\n")
        .assert_stderr_is("");
    assert_eq!(both.calls_to("qstat"), [[""; 0]; 0]);
    both.jobs("ls -u bob --ids --scheduler pbs")
        .ok()
        .assert_stdout_is("19\n");
}

#[test]
fn slurms_imitation_of_torque_is_not_called_torque() {
    let slurm = Fake::idle_slurm().with_programs("qstat pbsnodes");
    slurm.jobs("doctor").assert_stdout_lacks("Torque");
}
