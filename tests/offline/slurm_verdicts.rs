//! Reasons, endings and figures of Slurm sites that the test cluster cannot be set up as.

use serde_json::json;

use crate::support::*;

#[test]
fn an_allowance_ends_the_hope_only_of_a_job_that_is_larger_than_all_of_it() {
    for (allowance, outlook) in [
        ("1000(10)", "unknown"),
        ("1000(1000)", "unknown"),
        ("50(0)", "never_starts"),
    ] {
        let fake = Fake::idle_slurm();
        fake.squeue(&[
            "JobID=9 State=PD Reason=AssocGrpBillingMinutes tres-alloc=cpu=1,node=1,billing=1",
        ]);
        let association = format!(
            "ClusterName=main Account=physics UserName= GrpTRESMins=cpu=N(9),billing={allowance}\n"
        );
        fake.on("scontrol", "*assoc_mgr*").prints(association);
        fake.on("scontrol", "*show partitions")
            .prints("No partitions in the system\n");
        fake.on("scontrol", "*show nodes")
            .prints("No nodes in the system\n");
        fake.jobs("why 9 --json")
            .ok()
            .assert_fields(json!({"outlook": outlook}))
            .assert_stdout_has("60 billing minutes");
        fake.jobs("ls 9 --json")
            .ok()
            .assert_fields(json!({"cause": "limit"}));
    }
}

#[test]
fn a_limit_that_the_request_is_within_is_no_proof() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=9 State=PD Reason=PartitionTimeLimit"]);
    fake.on("scontrol", "*show partitions")
        .prints("PartitionName=batch State=UP MaxTime=02:00:00\n");
    fake.jobs("why 9 --json")
        .ok()
        .assert_fields(json!({"outlook": "unknown"}));
    fake.jobs("wait 9 --for 4s").exits(124);
}

#[test]
fn an_invalid_account_is_a_proof_only_where_accounts_are_enforced() {
    for (enforced, outlook) in [("none", "unknown"), ("associations,limits", "never_starts")] {
        let fake = Fake::idle_slurm();
        fake.squeue(&["JobID=9 State=PD Reason=InvalidAccount"]);
        fake.on("scontrol", "*show partitions")
            .prints("No partitions in the system\n");
        fake.on("scontrol", "*show nodes")
            .prints("No nodes in the system\n");
        fake.on("scontrol", "show config")
            .prints(format!("AccountingStorageEnforce = {enforced}\n"));
        fake.jobs("why 9 --json")
            .ok()
            .assert_fields(json!({"outlook": outlook}));
    }
}

#[test]
fn a_step_that_cgroups_killed_makes_a_memory_kill_in_the_listing_too() {
    // Where another step fails too, its exit code hides the mark of the memory kill.
    for derived in ["0:125", "1:0"] {
        let fake = Fake::idle_slurm();
        fake.sacct(&[
            &format!("JobID=9 State=FAILED ExitCode=1:0 DerivedExitCode={derived}"),
            "JobID=9.0 State=OUT_OF_MEMORY ExitCode=0:125",
        ]);
        for remembered in [&[][..], &["JobID=9 State=F exit_code=256"]] {
            fake.squeue(remembered);
            fake.jobs("ls -a --json")
                .ok()
                .assert_fields(json!({"state": "out_of_memory", "cause": "out_of_memory"}));
            fake.jobs("usage 9 --json")
                .ok()
                .assert_fields(json!({"advice": "--memory 1000M"}));
        }
    }
}

#[test]
fn advice_after_a_limit_stays_within_what_a_queue_allows() {
    let partitions = "PartitionName=batch State=UP MaxTime=01:30:00\nPartitionName=long State=UP MaxTime=02:30:00\n";
    for (minutes, advice) in [
        (60, json!("--time 1h30m")),
        (90, json!("--time 2h30m --queue long")),
    ] {
        let fake = Fake::idle_slurm();
        fake.on("scontrol", "*show partitions").prints(partitions);
        fake.on("scontrol", "*show nodes")
            .prints("No nodes in the system\n");
        fake.sacct(&[&format!(
            "JobID=9 State=TIMEOUT TimelimitRaw={minutes} ElapsedRaw={}",
            minutes * 60
        )]);
        fake.jobs("usage 9 --json")
            .ok()
            .assert_fields(json!({"advice": advice}));
    }
}

#[test]
fn the_load_of_a_gpu_is_a_peak_and_that_of_a_slice_is_unknown() {
    for (model, load, words) in [
        ("a100", json!(0), "busy at the peak"),
        ("a100_3g.20gb", json!(null), "not measured"),
    ] {
        let fake = Fake::idle_slurm();
        let job = format!("JobID=9 AllocTRES=cpu=1,node=1,gres/gpu=1,gres/gpu:{model}=1");
        fake.sacct(&[
            &job,
            "JobID=9.batch MaxRSS=9 TRESUsageInTot=cpu=00:01:30,gres/gpuutil=0,gres/gpumem=0",
        ]);
        fake.jobs("usage 9 --json")
            .ok()
            .assert_fields(json!({"gpu_efficiency": load}));
        let page = fake.jobs("usage 9").ok();
        assert_eq!(
            page.assert_stdout_has(words).stdout.contains("were idle"),
            !load.is_null()
        );
    }
}

#[test]
fn a_figure_that_rests_on_few_of_an_arrays_tasks_says_so() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        "JobID=9_1 JobIDRaw=10",
        "JobID=9_1.batch JobIDRaw=10.batch MaxRSS=1M",
        "JobID=9_2 JobIDRaw=11",
        "JobID=9_3 JobIDRaw=9",
    ]);
    fake.jobs("usage 9")
        .ok()
        .assert_stdout_has("(1 of 3 tasks measured)");
    fake.jobs("usage -a")
        .ok()
        .assert_stderr_has("9: memory was measured for only 1 of 3 tasks");
}

#[test]
fn fewer_cpus_keep_the_memory_that_came_with_them() {
    let fake = Fake::idle_slurm();
    fake.sacct(&[
        "JobID=9 AllocTRES=cpu=8,mem=4G,node=1 TimelimitRaw=2",
        "JobID=9.batch TotalCPU=01:30 MaxRSS=3G",
    ]);
    fake.jobs("usage 9 --json")
        .ok()
        .assert_fields(json!({"advice": "--cpus 1 --memory 4G"}));
}

#[test]
fn a_configless_client_without_its_controller_has_an_outage_and_one_without_a_site_has_no_cluster()
{
    let last = "squeue: error: _establish_config_source: failed to fetch config\nsqueue: fatal: Could not establish a configuration source\n";
    for (first, words) in [
        (
            "_fetch_child: failed to fetch remote configs: Unable to contact slurm controller",
            "(slurmctld) did not answer",
        ),
        ("fetch_config: DNS SRV lookup failed", "no scheduler found"),
    ] {
        let fake = Fake::idle_slurm();
        fake.on("squeue", "*")
            .fails(1, format!("squeue: error: {first}\n{last}"));
        fake.jobs("ls").exits(3).assert_stderr_has(words);
    }
}

#[test]
fn a_job_that_another_cluster_of_the_federation_runs_is_said_to() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=9 State=RV NodeList="]);
    fake.jobs("ls")
        .ok()
        .assert_stdout_has("taken by another cluster of the federation");
    fake.jobs("why 9 --json")
        .ok()
        .assert_fields(json!({"cause": "none", "outlook": "started"}));
}

#[test]
fn newer_releases_keep_an_exit_code_whole_and_let_an_owner_resume() {
    let fake = Fake::idle_slurm();
    fake.sacct(&["JobID=9 State=FAILED ExitCode=9:0"])
        .squeue(&["JobID=10 State=S"]);
    fake.on("squeue", "--version").prints("slurm 26.05.3\n");
    fake.jobs("why 9 10")
        .ok()
        .assert_stdout_lacks("137")
        .assert_stdout_has("fix: jobs resume 10");
}

/// Slurm with one node and these partitions.
fn slurm_with(partitions: &str) -> Fake {
    let fake = Fake::idle_slurm();
    fake.on("scontrol", "*show partitions").prints(partitions);
    fake.on("scontrol", "*show nodes")
        .prints("No nodes in the system\n");
    fake
}

#[test]
fn a_partition_with_no_time_limit_takes_what_the_other_cannot() {
    let fake = slurm_with(
        "PartitionName=long State=UP MaxTime=UNLIMITED\nPartitionName=short State=UP MaxTime=00:10:00\n",
    );
    fake.squeue(&["JobID=9 State=PD Reason=PartitionTimeLimit Partition=long,short"]);
    fake.jobs("why 9 --json")
        .ok()
        .assert_fields(json!({"outlook": "will_start"}));
}

#[test]
fn one_of_several_qos_is_enough() {
    let fake = slurm_with("PartitionName=batch State=UP MaxTime=UNLIMITED AllowQos=long\n");
    for (reason, outlook) in [
        ("Priority", "will_start"),
        ("QOSMaxWallDurationPerJobLimit", "unknown"),
    ] {
        fake.squeue(&[&format!("JobID=9 State=PD Reason={reason} QOS=short,long")]);
        fake.jobs("why 9 --json")
            .ok()
            .assert_fields(json!({"outlook": outlook}));
    }
}

#[test]
fn advice_names_no_queue_that_is_for_others() {
    let fake = slurm_with(
        "PartitionName=batch State=UP MaxTime=01:00:00\nPartitionName=big State=UP MaxTime=UNLIMITED AllowGroups=admins\n",
    );
    fake.sacct(&["JobID=9 State=TIMEOUT TimelimitRaw=60 ElapsedRaw=3600"]);
    fake.jobs("why 9")
        .ok()
        .assert_stdout_has("queue batch allows no more")
        .assert_stdout_lacks("big");
}
