//! On Grid Engine, free is what the scheduler would give a job now.

use serde_json::json;

use crate::support::*;

on_sge!([Crowded]:
    a_host_with_an_exclusive_job_has_nothing_free, a_quota_bounds_what_a_queue_has_free,
    slots_are_not_free_without_the_default_memory, a_reservation_takes_memory_and_gpus_too,
    a_full_queue_leaves_the_other_queues_slots_free, a_job_in_two_queues_is_listed_in_both,
    a_quota_on_one_queue_is_not_blamed_for_all,
);

fn free_in(c: &Real, queue: &str) -> String {
    c.jobs("queues --json")
        .ok()
        .json()
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["name"] == queue)
        .unwrap()["cpus_free"]
        .to_string()
}

fn await_empty(c: &Real) {
    eventually("an empty cluster", || {
        c.run("qstat -u *").ok().stdout.is_empty()
    });
}

fn a_host_with_an_exclusive_job_has_nothing_free(c: &Real) {
    await_empty(c);
    c.sleeper()
        .queue("all.q@node02")
        .native("-l exclusive=true")
        .start();
    c.jobs("nodes node02 --json")
        .ok()
        .assert_fields(json!({"cpus_free": 0, "memory_free_bytes": 0}));
    assert_eq!(free_in(c, "all.q"), "16");
}

fn a_quota_bounds_what_a_queue_has_free(c: &Real) {
    await_empty(c);
    assert_eq!(free_in(c, "short.q"), "2");
    c.sleeper().queue("short.q").start();
    c.sleeper().queue("short.q").user(User::Bob).start();
    assert_eq!(free_in(c, "short.q"), "1");
    assert_eq!(
        c.jobs("nodes -q short.q --cpus 1 --json")
            .ok()
            .column("name"),
        ["node01"]
    );
    assert_eq!(c.jobs("nodes -q short.q --cpus 2 --json").json(), json!([]));
}

fn slots_are_not_free_without_the_default_memory(c: &Real) {
    await_empty(c);
    c.sleeper().queue("all.q@node02").memory(15_872).start();
    c.jobs("nodes node02 --json")
        .ok()
        .assert_fields(json!({"cpus_free": 0, "memory_free_bytes": 512 << 20}));
}

fn a_reservation_takes_memory_and_gpus_too(c: &Real) {
    await_empty(c);
    let _booked = c.change(
        "qrsub -N course -d 600 -q all.q@node01 -pe smp 2 -l h_vmem=10G,gpu=0.5",
        "qrdel course",
    );
    eventually("its start", || c.run("qrstat -u *").stdout.contains(" r "));
    c.jobs("nodes node01 --json")
        .ok()
        .assert_fields(json!({"memory_free_bytes": 54u64 << 30, "gpus_free": 1}));
    assert_eq!(free_in(c, "all.q"), "22");
}

fn a_full_queue_leaves_the_other_queues_slots_free(c: &Real) {
    await_empty(c);
    c.sleeper().queue("all.q@node01").cpus(16).start();
    assert_eq!(
        c.jobs("nodes -q short.q --cpus 2 --json")
            .ok()
            .column("name"),
        ["node01"]
    );
    c.sleeper().queue("short.q").cpus(2).start();
}

fn a_job_in_two_queues_is_listed_in_both(c: &Real) {
    await_empty(c);
    let id = c.sleeper().native("-l hostname=node01").cpus(18).start();
    c.jobs("ls -q short.q --json")
        .ok()
        .assert_fields(json!({"job_id": id, "queue": "all.q,short.q", "cpus": 18}));
}

fn a_quota_on_one_queue_is_not_blamed_for_all(c: &Real) {
    await_empty(c);
    c.sleeper().queue("all.q@node01").cpus(16).start();
    c.sleeper().queue("short.q").cpus(2).start();
    let anywhere = c.sleeper().native("-l hostname=node01").cpus(2).submit();
    c.await_cause(anywhere, "resources")
        .assert_stdout_has("keeps it out of some queues");
    c.await_cause(c.sleeper().queue("short.q").submit(), "limit");
}
