//! `-M` for Slurm clusters that share an accounting database.

use serde_json::json;

use super::{new_id, number, set_up};
use crate::support::*;

on_slurm!([Plain]:
    each_job_is_listed_and_changed_on_its_own_cluster,
    a_job_that_a_directive_sent_elsewhere_works_in_every_command,
    the_default_cluster_is_asked_without_the_option,
    views_have_a_row_for_each_cluster,
    a_dry_run_names_the_cluster_with_the_soonest_start,
    a_silent_cluster_costs_only_its_own_rows,
    within_a_federation_a_job_is_listed_once_and_keeps_its_id,
);

/// Starts the second cluster, and cancels all jobs of both when it is dropped.
struct Annex<'a>(&'a Real);

impl<'a> Annex<'a> {
    fn up(c: &'a Real) -> Self {
        set_up("neighbour up");
        Annex(c)
    }
}

impl Drop for Annex<'_> {
    fn drop(&mut self) {
        for name in ["testbed", "annex"] {
            self.0.run(format!("scancel -M {name} -u amy"));
        }
        set_up("neighbour separate");
    }
}

fn held(c: &Real, cluster: &str, name: &str) -> String {
    new_id(c.jobs(format!("-M {cluster} submit --hold -n {name} --wrap true")))
}

/// Submits held jobs until both clusters have one with the same number, and returns that.
fn twins(c: &Real, name: &str) -> u64 {
    let next = |cluster| number(&held(c, cluster, name)).parse::<u64>().unwrap();
    let (mut here, mut there) = (next("testbed"), next("annex"));
    while here != there {
        if here < there {
            here = next("testbed");
        } else {
            there = next("annex");
        }
    }
    here
}

fn each_job_is_listed_and_changed_on_its_own_cluster(c: &Real) {
    let _annex = Annex::up(c);
    let n = twins(c, &unique("twin"));
    let both = [format!("annex:{n}"), format!("testbed:{n}")];
    for flag in ["-M all", "-M Annex,testbed"] {
        let run = c.jobs(format!("ls {n} {flag} --json")).ok();
        assert_eq!(run.column("id"), both);
        assert_eq!(run.column("cluster"), ["annex", "testbed"]);
    }
    let by_variable = c
        .command(format!("jobs ls {n} --ids"))
        .env("SLURM_CLUSTERS", "testbed,annex");
    assert_eq!(by_variable.run().ok().lines(), both);
    c.jobs(format!("-M all kill {n}"))
        .exits(2)
        .assert_stderr_has(&format!("annex:{n}"));
    c.jobs(format!("update annex:{n} --time 5m")).ok();
    c.jobs(format!("kill annex:{n} --json"))
        .ok()
        .assert_fields(json!({"outcome": "done", "cluster": "annex", "scheduler": "slurm"}));
    c.run(format!("squeue -h -j {n} -o '%T %l'"))
        .assert_stdout_is("PENDING 1:00:00\n");
    c.jobs("-M anex ls").exits(2).assert_stderr_has("'annex'");
}

fn a_job_that_a_directive_sent_elsewhere_works_in_every_command(c: &Real) {
    let _annex = Annex::up(c);
    c.write(
        "far.sh",
        "#!/bin/sh\n#SBATCH -M annex\necho on $SLURM_CLUSTER_NAME; exit 3\n",
    );
    let id = new_id(c.jobs("submit far.sh"));
    assert!(id.ends_with(";annex"), "{id}");
    c.jobs(format!("wait '{id}'")).exits(4);
    c.jobs(format!("logs '{id}'"))
        .ok()
        .assert_stdout_is("on annex\n");
    c.jobs(format!("status '{id}'"))
        .ok()
        .assert_stdout_is("failed\n");
    c.jobs(format!("script '{id}'"))
        .ok()
        .assert_stdout_has("-M annex");
    for command in ["ls", "show", "why", "usage"] {
        c.jobs(format!("{command} '{id}' --json"))
            .ok()
            .assert_fields(json!({"state": "failed", "cluster": "annex"}));
    }
    let again = c.jobs(format!("retry '{id}' --wait")).exits(4);
    assert!(again.stdout.starts_with("annex:"), "{again}");
    let here = c.jobs("-M testbed submit far.sh --wait").exits(4);
    c.jobs(format!("logs {}", here.stdout.trim()))
        .assert_stdout_is("on testbed\n");
}

fn the_default_cluster_is_asked_without_the_option(c: &Real) {
    let _annex = Annex::up(c);
    let id = c.sleeper().start();
    for line in [
        "ls -a".into(),
        format!("usage {id}"),
        format!("-M testbed usage {id}"),
    ] {
        c.jobs(format!("-v {line}"))
            .ok()
            .assert_stderr_lacks("--clusters");
    }
    let there = new_id(c.jobs("-M annex submit --wrap 'sleep 600'"));
    eventually("the job to start", || {
        c.jobs(format!("ls {there}")).stdout.contains("running")
    });
    c.jobs(format!("exec {there} -- true"))
        .exits(1)
        .assert_stderr_has("log in to annex");
}

fn views_have_a_row_for_each_cluster(c: &Real) {
    let _annex = Annex::up(c);
    let name = unique("views");
    for cluster in ["annex", "testbed"] {
        held(c, cluster, &name);
    }
    for line in [
        "nodes",
        "queues",
        "limits",
        "doctor",
        "clusters",
        &format!("summary -n {name} -a"),
    ] {
        let clusters = c
            .jobs(format!("-M all {line} --json"))
            .ok()
            .column("cluster");
        for name in ["annex", "testbed"] {
            assert!(clusters.contains(&name.into()), "{line}: {clusters:?}");
        }
    }
    let table = c.jobs("-M all queues").ok();
    assert!(table.lines()[0].starts_with("CLUSTER"), "{table}");
    c.jobs("-M annex queues --json")
        .ok()
        .assert_fields(json!({"name": "side", "cpus": 4}));
}

fn a_dry_run_names_the_cluster_with_the_soonest_start(c: &Real) {
    let _annex = Annex::up(c);
    let busy = new_id(c.jobs("-M annex submit --cpus 4 --wrap 'sleep 600'"));
    eventually("annex to be full", || {
        c.jobs(format!("ls {busy}")).stdout.contains("running")
    });
    c.jobs("-M all submit --dry-run --wrap true")
        .ok()
        .assert_stderr_has("annex expects to start the job at")
        .assert_stderr_has("it would start soonest on testbed;");
    c.jobs("-M all submit --wrap true")
        .exits(2)
        .assert_stderr_has("-M");
}

fn a_silent_cluster_costs_only_its_own_rows(c: &Real) {
    let _annex = Annex::up(c);
    let name = unique("left");
    let id = held(c, "annex", &name);
    let _fault = c.stop(c.controller());
    c.jobs(format!("-M all ls -n {name} --ids --timeout 4s"))
        .exits(3)
        .assert_stdout_is(&format!("{id}\n"))
        .assert_stderr_has("testbed: ");
    c.jobs(format!("-M all kill {} --timeout 4s", number(&id)))
        .exits(3)
        .assert_stderr_has("cannot tell which cluster");
    c.jobs(format!("-M all kill {id}"))
        .ok()
        .assert_stdout_has("cancelled");
}

fn within_a_federation_a_job_is_listed_once_and_keeps_its_id(c: &Real) {
    let _annex = Annex::up(c);
    set_up("neighbour federate");
    let name = unique("shared");
    let ids = |flags: &str| {
        c.jobs(format!("-M all ls -n {name} {flags} --ids"))
            .ok()
            .stdout
    };
    let waiting = new_id(c.run(format!(
        "sbatch --parsable -J {name} --begin now+1hour --wrap true"
    )));
    eventually("a copy on annex", || {
        c.run("squeue -M annex").stdout.contains(&waiting)
    });
    let waiting = format!("testbed:{waiting}");
    assert_eq!(ids(""), format!("{waiting}\n"));
    c.jobs(format!("-M all kill {}", number(&waiting))).ok();

    // Only annex has this feature, so it takes the job from testbed.
    let script = "echo on $SLURM_CLUSTER_NAME; until test -e stop; do sleep 0.2; done";
    let submitted = c.run(format!(
        "sbatch --parsable -J {name} --cluster-constraint=small --wrap '{script}'"
    ));
    let moved = format!("testbed:{}", new_id(submitted));
    eventually("the job to run on annex", || {
        c.jobs(format!("logs {moved}")).stdout == "on annex\n"
    });
    assert_eq!(ids("-s running"), format!("{moved}\n"));
    c.jobs(format!("show {moved} --json"))
        .ok()
        .assert_fields(json!({"state": "running", "cluster": "annex", "nodes": ["annex01"]}));
    c.write("stop", "");
    c.jobs(format!("wait {moved}")).ok();
    eventually("the job in the history, once", || {
        ids("-s completed").lines().count() == 1
    });
}
