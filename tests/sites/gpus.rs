//! `gpus` against jobs that take the cluster's GPUs.

use serde_json::json;

use crate::support::*;

on_all!(needs: [Sites], sites: Crowded | Private; gpus_are_counted_with_their_users_and_the_demand);
on_slurm!([Crowded]: a_job_gets_the_model_of_its_gpus_and_a_shard_takes_its_gpu);

fn gpus_are_counted_with_their_users_and_the_demand(c: &Real) {
    let id = c.sleeper().gpus(1).start();
    c.sleeper().gpus(2).submit();
    c.jobs(format!("ls {id}")).ok().assert_stdout_has("GPUS");
    let listed = c.jobs("gpus --json").ok();
    let pool = &listed.json()[0];
    let counts = json!(["total", "used", "free", "unavailable"].map(|key| &pool[key]));
    if c.is(Scheduler::Slurm) && c.site() == Site::Private {
        listed.assert_stderr_has("hides");
        assert_eq!(counts, json!([null, null, null, null]));
    } else {
        assert_eq!(counts, json!([2, 1, 1, 0]));
    }
    assert_eq!(pool["waiting"], 2);
    assert_eq!(
        pool["used_by"],
        json!([{"user": "amy", "gpus": 1, "shards": 0}])
    );
}

fn a_job_gets_the_model_of_its_gpus_and_a_shard_takes_its_gpu(c: &Real) {
    let id = c.sleeper().native("-p gpu -w node04 --gres=gpu:1").start();
    c.jobs("ls --gpu-model a100 --json")
        .ok()
        .assert_fields(json!({"job_id": id, "gpu_model": "a100"}));
    if c.slurm_is_at_least((22, 5)) {
        c.sleeper().native("-p gpu --gres=shard:3").start();
        c.jobs("gpus v100 --json").ok().assert_fields(json!({
            "total": 2, "used": 1, "free": 1, "shards": 8, "shards_used": 3,
            "used_by": [{"user": "amy", "gpus": 0, "shards": 3}],
        }));
    }
}
