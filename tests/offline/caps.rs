//! `limits` when a part of the scheduler fails, and on sites that the test cluster is not.

use crate::support::*;

/// A cluster on which amy's account may run 4 jobs and 8 CPUs.
fn slurm(enforce: &str, qos: &str) -> Fake {
    let fake = Fake::idle_slurm().with_programs("sshare");
    fake.on("squeue", "--version").prints("slurm 24.11.5\n");
    fake.on("scontrol", "show config").prints(format!(
        "AccountingStorageType = accounting_storage/slurmdbd\nAccountingStorageEnforce = {enforce}\n\
         ClusterName = c\nPriorityWeightFairShare = 100\n"
    ));
    fake.on("scontrol", "*partitions")
        .prints("PartitionName=batch Default=YES QoS=N/A MaxTime=01:00:00 State=UP\n");
    fake.on("scontrol", "*assoc_mgr*").prints(
        "ClusterName=c Account=lab UserName= Partition= ParentAccount= GrpJobs=4(1) GrpTRES=cpu=8(2)\n\
         ClusterName=c Account=lab UserName=amy(7) Partition= ParentAccount=\n\
         QOS=normal(1) GrpJobs=N(0)\n",
    );
    fake.on("sacctmgr", "*withassoc*")
        .prints("c|lab|lab|normal||\n");
    fake.on("sacctmgr", "*show qos*").prints(qos);
    fake.on("sshare", "*").prints("lab|amy||0.5|0.25|0.75\n");
    fake
}

const CAPS: &str = "limits --csv -c name,resource,limit,used,note";

#[test]
fn a_limit_that_is_not_enforced_is_left_out() {
    let run = slurm("associations", "normal||\n").jobs(CAPS).ok();
    run.assert_stdout_has("batch,time,3600")
        .assert_stdout_lacks("running_jobs");
}

#[test]
fn a_qos_can_scale_an_accounts_cap_and_lift_that_of_a_queue() {
    let fake = slurm("limits", "normal|PartitionTimeLimit|||||||2.0||\n");
    fake.jobs(CAPS)
        .ok()
        .assert_stdout_has("lab,cpus,16,2,with QOS normal")
        .assert_stdout_has("lab,running_jobs,4,1,")
        .assert_stdout_lacks("cpus,8")
        .assert_stdout_lacks("batch,time");
}

#[test]
fn a_silent_database_is_an_error_and_not_a_lack_of_limits() {
    let fake = slurm("limits", "normal||\n");
    fake.on("sshare", "*").fails(1, "sshare: error: broken");
    fake.jobs(CAPS).exits(3).assert_stdout_has("lab,cpus,8,2");
    fake.on("sacctmgr", "*")
        .fails(1, "sacctmgr: error: Connection refused");
    fake.jobs(CAPS)
        .exits(3)
        .assert_stderr_has("slurmdbd")
        .assert_stdout_is("");
}

#[test]
fn a_relative_limit_is_not_taken_for_a_count() {
    slurm("limits", "normal|Relative|2||cpu=50||||||\n")
        .jobs(CAPS)
        .ok()
        .assert_stdout_has("normal,running_jobs,2,0,")
        .assert_stdout_has("normal,cpus,,,\"50% of the cluster");
}

#[test]
fn every_qos_may_be_used_unless_the_lists_are_enforced() {
    let qos = "normal||\nlong||\n";
    let access = "limits --csv -c cluster,name,resource";
    slurm("limits", qos)
        .jobs(access)
        .ok()
        .assert_stdout_has("c,long,access");
    slurm("limits,qos", qos)
        .jobs(access)
        .ok()
        .assert_stdout_lacks("long");
}

#[test]
fn a_queue_that_takes_no_jobs_has_a_note() {
    let fake = slurm("limits", "normal||\n");
    fake.on("scontrol", "*partitions")
        .prints("PartitionName=old State=DRAIN\n");
    fake.jobs(CAPS)
        .ok()
        .assert_stdout_has("old,access,,,closed to new jobs now");
}
