//! GPUs that the test cluster lacks: MIG slices, nodes with several models, and the summaries of jobstats.

use serde_json::json;

use crate::support::*;

/// Two nodes with 4 CPUs and 8G each. `g1` has two GPUs at 90% and 60%, and `g2` has an idle one.
const SUMMARY: &str = "JS1:H4sIAAAAAAACA62PSw6DMAxE7+J1VOVjkpjLIFQiFAlIVcKiRbl7w6dVUTcsurFseZ49M0N7m0YoFYMhNC53M7RiqTHEuqt614f7A0pbWCKFBUkG0+iaz0IKNGiVRst2JPreQYmcXziD63od2fKmOp6cgeeNJCRtJOksFoc5bdDh28oIbpRBYSVuzNf8ZqLv/LOOPgw7Q6ubLNa5SYtM/iGkOBFSnQilToTImmw8/RhIL5E934/DAQAA";

fn with_gpu_nodes() -> Fake {
    let slurm = Fake::idle_slurm();
    let nodes = [
        "g1 State=MIXED Gres=gpu:a100:2(S:0),gpu:1g.5gb:7(S:1) GresUsed=gpu:a100:1(IDX:0),gpu:1g.5gb:3(IDX:2-4)",
        "g2 State=MIXED+DRAIN Gres=gpu:a100:4 GresUsed=gpu:a100:1(IDX:0)",
        "g3 State=MIXED Gres=gpu:v100:2,shard:v100:8 GresUsed=gpu:v100:0(IDX:N/A),shard:v100:3(3/4,0/4)",
    ]
    .map(|node| {
        format!(
            "NodeName={node} CPUAlloc=2 CPUTot=8 RealMemory=1024 AllocMem=0 Partitions=gpu \
             Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 TmpDisk=1024\n"
        )
    });
    slurm.on("scontrol", "*show nodes").prints(nodes.concat());
    slurm
        .on("scontrol", "*show partitions")
        .prints("PartitionName=gpu State=UP\n");
    slurm.squeue(&[
        "JobID=1 NodeList=g1 tres-per-node=gres:gpu:a100:1 WCKey='*fusion'",
        "JobID=2 NodeList=g1 UserName=bob tres-alloc=cpu=1,node=1,gres/gpu=3,gres/gpu:1g.5gb=3",
        "JobID=3 NodeList=g2 UserName=bob tres-per-node=gres:gpu:1",
        "JobID=4 NodeList=g3 tres-per-node=gres:shard:3",
        "JobID=5 ArrayTaskID=1-3 State=PD Partition=gpu tres-per-node=gres:gpu:a100:2",
        "JobID=6 State=PD Partition=gpu tres-per-node=gres:gpu:1",
    ]);
    slurm
}

#[test]
fn slices_shards_and_drained_gpus_are_counted_for_what_they_are() {
    let slurm = with_gpu_nodes();
    let columns = "model,total,used,free,unavailable,waiting,users,slices,shards,shards_used";
    assert_eq!(
        slurm
            .jobs(format!("gpus --csv --no-header -c {columns}"))
            .ok()
            .lines(),
        [
            "1g.5gb,7,3,4,0,1,bob,true,0,0",
            "a100,6,2,1,3,7,\"amy,bob\",false,0,0",
            "v100,2,1,1,0,1,amy,false,8,3",
        ]
    );
    slurm
        .jobs("gpus")
        .ok()
        .assert_stdout_has("1g.5gb (slices)")
        .assert_stdout_has("amy 3 shards");
    slurm.jobs("gpus a10").exits(2).assert_stderr_has("a100");
}

#[test]
fn users_and_demand_are_unknown_if_the_jobs_cannot_be_listed() {
    let slurm = with_gpu_nodes();
    slurm.on("squeue", "*").fails(
        1,
        "slurm_load_jobs error: Unable to contact slurm controller (connect failure)",
    );
    slurm
        .jobs("gpus v100 --json")
        .exits(3)
        .assert_fields(json!({"total": 2, "waiting": null, "users": null}));
}

#[test]
fn listings_show_and_select_models() {
    let slurm = with_gpu_nodes();
    slurm
        .jobs("ls")
        .ok()
        .assert_stdout_has("1 a100")
        .assert_stdout_has("3 shards");
    slurm
        .jobs("ls 1 --json")
        .ok()
        .assert_fields(json!({"gpu_model": "a100", "project": "fusion"}));
    let selected = slurm.jobs("ls --gpu-model A100 --ids").ok();
    selected.assert_stderr_has("no model is recorded");
    assert_eq!(selected.lines(), ["1", "5_1-3"]);
    slurm
        .jobs("ls --gpu-model h100")
        .exits(2)
        .assert_stderr_has("GPU model");
    slurm
        .jobs("nodes --gpu-model a100 --gpus 2 --json")
        .ok()
        .assert_stdout_lacks("g1");
    slurm.jobs("nodes --gpu-model 1g.5gb --gpus 4 --jobs --resource gpu --json").ok().assert_fields(json!({
        "name": "g1", "gpu_models": ["a100", "1g.5gb"], "jobs": ["1", "2"], "resources": ["gpu=9"],
        "sockets": 2, "cores": 4, "threads_per_core": 2, "scratch_bytes": 1 << 30,
    }));
    slurm.squeue(&["JobID=1"]);
    slurm.jobs("ls").ok().assert_stdout_lacks("GPUS");
}

#[test]
fn usage_reads_the_summary_of_jobstats_and_passes_over_other_comments() {
    let slurm = Fake::idle_slurm();
    let job = "NodeList='g[1-2]' AllocTRES=billing=20,cpu=8,mem=16G,node=2,gres/gpu=3";
    slurm.sacct(&[
        &format!("JobID=1 {job} AdminComment={SUMMARY}"),
        &format!("JobID=2 {job} AdminComment=JS1:Short User=bob"),
        &format!("JobID=3 {job} AdminComment={}", &SUMMARY[..44]),
        "JobID=3.0 NTasks=4 MaxRSS=2G TRESUsageInTot=cpu=00:01:00,mem=4G",
    ]);
    slurm.jobs("usage 1 --json").ok().assert_fields(json!({
        "cpu_seconds": 500, "mean_gpu_efficiency": 0.5, "peak_memory_bytes": 4u64 << 30, "billing": 20,
    }));
    let rows = |by: &str| {
        slurm
            .jobs(format!("usage 1 2 3 --csv --no-header --by {by}"))
            .ok()
    };
    assert_eq!(
        rows("node -c id,node,cpu_efficiency").lines(),
        ["1,g1,1", "1,g2,0.25"]
    );
    assert_eq!(
        rows("gpu -c node,gpu,mean_gpu_efficiency").lines(),
        ["g1,0,0.9", "g1,1,0.6", "g2,3,0"]
    );
    assert_eq!(
        rows("step -c id,average_memory").lines(),
        ["3.0,1073741824"]
    );
    slurm
        .jobs("usage 1")
        .ok()
        .assert_stdout_has("1.5 of 3 GPUs busy on average");
    slurm
        .jobs("usage -a --all-users")
        .ok()
        .assert_stdout_has("USER");
    slurm.jobs("usage -a").ok().assert_stdout_lacks("USER");
}
