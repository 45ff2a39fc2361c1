//! What `nodes` calls free on Slurm is what a job gets at once.

use serde_json::json;

use crate::support::*;

on_slurm!([Crowded]:
    reserved_cores_are_not_free,
    a_booting_cloud_node_is_in_service,
    an_oversubscribed_node_takes_a_second_job,
    a_queue_that_preempts_has_what_it_can_take,
    a_gpu_with_a_shard_in_use_is_not_free,
    a_node_that_another_user_has_alone_is_not_free,
);

#[track_caller]
fn await_free(c: &Real, node: &str, key: &str, amount: u32) {
    poll(|| match c.jobs(format!("nodes {node} --json")).ok() {
        run if run.record()[key] == amount => Ok(()),
        run => Err(format!("{key} to be {amount}\n{run}")),
    })
}

fn reserved_cores_are_not_free(c: &Real) {
    await_free(c, "node02", "cpus_free", 12);
    let inside = c
        .sleeper()
        .user(User::Bob)
        .cpus(2)
        .native("--reservation course")
        .start();
    await_free(c, "node02", "cpus_free", 12);
    let id = c.sleeper().cpus(12).native("-w node02").start();
    await_free(c, "node02", "cpus_free", 0);
    c.cancel(id);
    c.as_root(format!("scancel {inside}")).run().ok();
}

fn a_booting_cloud_node_is_in_service(c: &Real) {
    let id = c.sleeper().cpus(2).native("-p cloud -w cloud01").submit();
    eventually("its node to boot", || {
        c.native_state(id).as_deref() == Some("CF")
    });
    c.jobs("nodes cloud01 --json")
        .ok()
        .assert_fields(json!({"state": "mixed", "cpus_free": 14}));
}

fn an_oversubscribed_node_takes_a_second_job(c: &Real) {
    let start = || c.sleeper().cpus(16).memory(1024).queue("shared").start();
    start();
    await_free(c, "node06", "cpus_free", 16);
    start();
    await_free(c, "node06", "cpus_free", 0);
}

fn a_queue_that_preempts_has_what_it_can_take(c: &Real) {
    c.sleeper().cpus(16).queue("scavenge").start();
    c.jobs("nodes -q scavenge --cpus 1 --json")
        .ok()
        .assert_stdout_is("[]\n");
    c.jobs("nodes -q urgent --cpus 16 --memory 15G --json")
        .ok()
        .assert_fields(json!({"name": "node07", "cpus_free": 16}));
    c.sleeper()
        .cpus(16)
        .memory(15 << 10)
        .queue("urgent")
        .start();
}

fn a_gpu_with_a_shard_in_use_is_not_free(c: &Real) {
    let id = c.sleeper().native("-p gpu --gres shard:1").start();
    await_free(c, "node05", "gpus_free", 1);
    c.jobs(format!("ls {id} --json"))
        .ok()
        .assert_fields(json!({"gpus": null}));
    c.sleeper().native("-p gpu --gres gpu:v100:1").start();
}

fn a_node_that_another_user_has_alone_is_not_free(c: &Real) {
    c.sleeper()
        .user(User::Bob)
        .native("-w node03 --exclusive=user")
        .start();
    await_free(c, "node03", "cpus_free", 0);
    c.command("jobs nodes node03 --json")
        .user(User::Bob)
        .run()
        .ok()
        .assert_fields(json!({"cpus_free": 14}));
}
