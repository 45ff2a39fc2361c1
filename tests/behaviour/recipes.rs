//! The page of recipes is one script, which gives the same results on both schedulers.

use crate::support::*;

// One recipe lists the partitions, which Slurm hides on `private`.
on_all!(needs: [Scripts, Actions, Arrays, Submission, Nodes, Installed, TaskHolds], unless: Real::is_hidden;
    the_recipes_run_unchanged,
);

/// The blocks of shell on a page.
fn blocks(page: &str) -> Vec<&str> {
    page.split("```sh\n")
        .skip(1)
        .map(|rest| rest.split_once("```").unwrap().0)
        .collect()
}

fn the_recipes_run_unchanged(c: &Real) {
    let blocks = blocks(include_str!("../../docs/recipes.md"));
    // Bob runs them, since they select by names that other tests may use too.
    let mut script = c
        .command("bash -euo pipefail -c")
        .arg(blocks.join("echo @@@\n"))
        .user(User::Bob)
        .spawn();
    // Each block has its own time limit: on a busy machine, with delayed accounting, the whole page takes minutes.
    for block in 1..blocks.len() {
        eventually(&format!("block {block}"), || {
            script.stdout().matches("@@@").count() >= block || !script.is_running()
        });
    }
    let run = script.wait().ok();
    let printed: Vec<&str> = run.stdout.split("@@@\n").collect();
    let last_partition = if c.site() == Site::Crowded {
        "cloud\n"
    } else {
        "gpu\n"
    };
    let last_queue = match c.scheduler() {
        Scheduler::Slurm => last_partition,
        Scheduler::Sge => ".q\n",
        Scheduler::Pbs => unreachable!("PBS lacks TaskHolds"),
    };
    let expected = [
        "",
        "wait gave 4\n",
        "sample 3 is missing\n",
        "aligned sample 1\naligned sample 2\naligned sample 3\naligned sample 4\n",
        "task 3 exited with 7\n",
        "{\"completed\":3,\"failed\":1}\n",
        " CPU hours\n",
        last_queue,
        "updated 50 tasks: memory 1G -> 2G\n",
        "cancelled 10 tasks\n",
        "still waiting\n",
        "done: cancelled 40 tasks\n",
    ];
    assert_eq!(printed.len(), expected.len(), "{run}");
    for (printed, end) in printed.iter().zip(expected) {
        assert!(
            printed.ends_with(end),
            "expected {printed:?} to end with {end:?}\n{run}"
        );
    }
    run.assert_stderr_has("_3 (failed) runs again as job");
}
