//! Clusters over ssh, from a machine that has no scheduler.

use serde_json::json;

use super::{laptop::Laptop, new_id, number, set_up};
use crate::support::*;

on_slurm!([Plain]:
    a_cluster_is_added_set_up_and_removed,
    own_jobs_are_listed_and_changed_under_each_login_name,
    a_job_is_submitted_explained_and_retried_there,
    a_script_on_the_cluster_is_named_with_its_prefix,
    text_stays_text_under_every_login_shell,
    views_and_totals_cover_both_schedulers,
    a_wait_takes_no_bare_id_while_a_cluster_is_down,
    a_begin_time_is_in_the_zone_of_the_laptop,
    errors_and_hints_name_their_cluster,
    a_listing_and_a_wait_log_in_once,
    watch_shows_both_clusters_with_a_live_log,
    exec_runs_inside_a_remote_job,
    a_dependency_stays_on_the_cluster_of_its_job,
);

fn a_cluster_is_added_set_up_and_removed(c: &Real) {
    let laptop = Laptop::new(c);
    c.write("config.toml", "# mine\r\ndefault_clusters = 'east'\r\n");
    laptop
        .jobs("clusters add East other")
        .exits(2)
        .assert_stderr_has("--scheduler sge");
    laptop.jobs("clusters add East other --scheduler sge").ok();
    assert!(c.read("config.toml").starts_with("# mine"));
    laptop.jobs("clusters setup east").ok();
    let copy = "/home/bob/.local/share/jobs/bin/jobs";
    c.as_root(format!("{copy} --version")).run().ok();
    laptop.jobs("clusters --json").ok().assert_fields(
        json!({"cluster": "east", "scheduler": "sge", "via": "ssh", "answers": true}),
    );
    laptop.jobs("queues").ok().assert_stdout_has("short.q");
    c.as_root(format!("rm {copy}")).run().ok();

    c.as_root("install /dev/stdin /home/bob/bin/uname")
        .stdin("#!/bin/sh\necho Linux riscv64\n")
        .run()
        .ok();
    laptop
        .jobs("clusters setup east")
        .exits(1)
        .assert_stderr_has("the release for Linux riscv64");
    laptop.jobs("clusters remove east").ok();
    laptop
        .jobs("ls")
        .exits(3)
        .assert_stderr_has("no scheduler found");
}

fn own_jobs_are_listed_and_changed_under_each_login_name(c: &Real) {
    let laptop = Laptop::new(c);
    let name = unique("mine");
    let ids = ["north", "south"]
        .map(|to| new_id(laptop.jobs(format!("-M {to} submit --hold -n {name} --wrap true"))));
    // On south, amy is someone else.
    let grid = Real::new(Scheduler::Sge);
    let foreign = grid.sleeper().name(&name).held().submit();
    let listed = laptop.jobs(format!("-M all ls -n {name} --json")).ok();
    assert_eq!(listed.column("id"), ids);
    assert_eq!(listed.column("user"), ["amy", "bob"]);
    assert_eq!(listed.column("cluster"), ["north", "south"]);
    listed.assert_stderr_is("");
    laptop
        .jobs(format!("why {}", ids[1]))
        .ok()
        .assert_stdout_has(&format!("jobs release {}", ids[1]));
    laptop
        .jobs(format!("-M south ls -u amy -n {name} --ids"))
        .assert_stdout_is(&format!("south:{foreign}\n"));
    laptop.jobs(format!("kill south:{foreign}")).exits(1);
    laptop
        .jobs(format!("kill {} --dry-run", ids[0]))
        .ok()
        .assert_stderr_has("scancel");
    laptop
        .command("update - --time 5m")
        .stdin(&ids[0])
        .run()
        .ok();
    c.run(format!("squeue -h -j {} -o %l", number(&ids[0])))
        .assert_stdout_is("5:00\n");
    laptop
        .jobs(format!("update {} {} --time 5m", ids[0], ids[1]))
        .exits(2)
        .assert_stderr_has("one cluster at a time");
    let killed = laptop
        .jobs(format!("-M all kill -n {name} --yes --json"))
        .ok();
    assert_eq!(killed.column("id"), ids);
    assert_eq!(killed.column("outcome"), ["done", "done"]);
    assert!(grid.is_queued(foreign));
}

fn a_job_is_submitted_explained_and_retried_there(c: &Real) {
    let laptop = Laptop::new(c);
    c.write(
        "fit.sh",
        "#!/bin/sh\r\n#SBATCH --time=5\r\necho \"$USER got $1\"; echo MemoryError; exit 3\r\n",
    );
    for (cluster, user) in [("north", "amy"), ("south", "bob")] {
        let submitted = laptop.jobs(format!("-M {cluster} submit fit.sh -- 'a b'"));
        submitted.assert_stderr_has(&format!(
            "a copy of fit.sh from this machine runs on {cluster} as {user}, in /home/{user} there"
        ));
        let id = new_id(submitted);
        laptop
            .jobs(format!("logs {id} -f"))
            .ok()
            .assert_stdout_is(&format!("{user} got a b\nMemoryError\n"));
        laptop.jobs(format!("wait {id}")).exits(4);
        laptop.jobs(format!("why {id} --json")).ok().assert_fields(
            json!({"id": id, "name": "fit.sh", "cause": "out_of_memory", "cluster": cluster}),
        );
        laptop
            .jobs(format!("usage {id} --json"))
            .ok()
            .assert_fields(json!({"time_limit_seconds": 300}));
        laptop
            .jobs(format!("show {id}"))
            .ok()
            .assert_stdout_has(&format!("/home/{user}/"));
        laptop
            .jobs(format!("status {id}"))
            .ok()
            .assert_stdout_is("failed\n");
        let again = laptop
            .jobs(format!("retry {cluster}:last --memory 1G --wait"))
            .exits(4)
            .stdout;
        laptop
            .jobs(format!("logs {}", again.trim()))
            .ok()
            .assert_stdout_has("got a b");
        laptop
            .jobs(format!("ls {} --json", again.trim()))
            .assert_fields(json!({"name": "fit.sh"}));
    }
}

fn a_script_on_the_cluster_is_named_with_its_prefix(c: &Real) {
    let laptop = Laptop::new(c);
    c.write("/home/amy/there.sh", "#!/bin/sh\necho the remote file\n");
    laptop
        .jobs("-M north submit there.sh")
        .exits(2)
        .assert_stderr_has("NAME:PATH");
    let submitted = laptop.jobs("submit north:there.sh --wait");
    submitted.assert_stderr_has("the file there.sh of north");
    laptop
        .jobs(format!("logs {}", new_id(submitted)))
        .assert_stdout_is("the remote file\n");
}

fn text_stays_text_under_every_login_shell(c: &Real) {
    let laptop = Laptop::new(c);
    let text = "$(touch ran) `touch ran` !1 \\ ' \" ; * ~ é";
    c.write("echo.sh", "#!/bin/sh\nprintf '%s\\n' \"$1\"\n");
    for shell in [
        "/usr/bin/tcsh",
        "/usr/bin/fish",
        "/usr/bin/zsh",
        "/bin/bash",
    ] {
        set_up(&format!("logins shell amy {shell}"));
        c.write("/home/amy/.zprofile", ". ~/.profile\n");
        let id = new_id(
            laptop
                .command("-M north submit echo.sh --wait --")
                .arg(text)
                .run(),
        );
        laptop
            .jobs(format!("logs {id}"))
            .ok()
            .assert_stdout_is(&format!("{text}\n"));
        let printed = laptop
            .command("-M north shell -- printf %s")
            .arg(text)
            .run()
            .ok();
        assert!(printed.stdout.ends_with(text), "{printed}");
    }
    assert_eq!(
        c.read("/home/amy/ran") + &c.run("ls /home/amy/ran").stdout,
        ""
    );
}

fn views_and_totals_cover_both_schedulers(c: &Real) {
    let laptop = Laptop::new(c);
    let name = unique("total");
    for cluster in ["north", "south"] {
        laptop
            .jobs(format!(
                "-M {cluster} submit -n {name} --wrap 'sleep 1' --wait"
            ))
            .ok();
    }
    for line in ["nodes", "queues", "gpus", "limits", "doctor"] {
        let mut clusters = laptop
            .jobs(format!("-M all {line} --json"))
            .ok()
            .column("cluster");
        clusters.retain(|name| name != "null" && !name.is_empty());
        clusters.dedup();
        assert_eq!(clusters, ["north", "south"], "{line}");
    }
    laptop
        .jobs("-M south limits")
        .assert_stdout_has("Limits of bob on south");
    eventually("both jobs in the totals", || {
        let run = laptop
            .jobs(format!(
                "-M all summary -a -n {name} --by user --sort user --json"
            ))
            .ok();
        run.column("user") == ["amy", "bob"] && run.column("jobs") == ["1", "1"]
    });
    let day = |zone: &str| {
        let line = format!("-M north summary -a -n {name} --by day --json");
        laptop
            .command(line)
            .env("TZ", zone)
            .run()
            .ok()
            .column("day")
            .pop()
    };
    assert!(day("EAST-14") > day("WEST+11"));
    laptop
        .jobs("-M all submit --dry-run --queue short.q --wrap true")
        .ok()
        .assert_stderr_has("north: ")
        .assert_stderr_has("it would start soonest on south;");
    laptop
        .jobs("-M all submit --dry-run --hold --wrap true --json")
        .ok()
        .assert_stdout_is("[]\n")
        .assert_stderr_has("south would accept the job; its start depends on its hold")
        .assert_stderr_lacks("soonest");
}

fn a_wait_takes_no_bare_id_while_a_cluster_is_down(c: &Real) {
    let laptop = Laptop::new(c).with("closed");
    let id = new_id(laptop.jobs("-M north submit --wrap true --wait"));
    laptop
        .jobs(format!("-M north,closed wait {}", number(&id)))
        .exits(3)
        .assert_stderr_has("cannot tell which cluster");
}

fn a_begin_time_is_in_the_zone_of_the_laptop(c: &Real) {
    let laptop = Laptop::new(c);
    for cluster in ["north", "south"] {
        let submit = format!("-M {cluster} submit --wrap true --begin '2037-03-04 14:30:30'");
        let id = new_id(laptop.command(submit).env("TZ", "XYZ-9").run());
        let shown = laptop.command(format!("show {id}")).env("TZ", "UTC0");
        shown.run().ok().assert_stdout_has("2037-03-04 05:30");
    }
}

fn errors_and_hints_name_their_cluster(c: &Real) {
    let laptop = Laptop::new(c);
    laptop
        .jobs("why nort:3")
        .exits(2)
        .assert_stderr_has("did you mean 'north'?");
    laptop
        .jobs("why north:9999999")
        .exits(1)
        .assert_stderr_has("'jobs -M north ls -a'");
    laptop
        .jobs("submit north:none.sh")
        .exits(2)
        .assert_stderr_has("error: north: cannot read none.sh");
}

fn a_listing_and_a_wait_log_in_once(c: &Real) {
    let laptop = Laptop::new(c);
    let ids = ["north", "south"]
        .map(|to| new_id(laptop.jobs(format!("-M {to} submit --wrap 'sleep 5'"))));
    for line in ["-M all ls".into(), format!("wait {}", ids.join(" "))] {
        let run = laptop.jobs(format!("-v {line}")).ok();
        assert_eq!(run.stderr.matches("+ ssh ").count(), 2, "{run}");
    }
}

fn watch_shows_both_clusters_with_a_live_log(c: &Real) {
    let laptop = Laptop::new(c);
    let name = unique("live");
    let script = format!(
        "echo first words; until test -e {name}.go; do sleep 0.2; done; echo later words; sleep 600"
    );
    let running = new_id(laptop.jobs(format!("-M north submit -n {name} --wrap '{script}'")));
    let held = new_id(laptop.jobs(format!("-M south submit -n {name} --hold --wrap true")));
    let terminal = laptop
        .command(format!("-M all watch -n {name} -i 2s"))
        .terminal(160, 40);
    terminal.await_text(&held);
    terminal.await_text("first words");
    c.write(format!("/home/amy/{name}.go"), "");
    terminal.await_text("later words");
    laptop.jobs(format!("kill {running}")).ok();
    terminal.await_text("cancelled by you");
    terminal.keys("q");
    assert_eq!(terminal.wait(), 0);
    laptop.await_no_processes();
}

fn exec_runs_inside_a_remote_job(c: &Real) {
    let laptop = Laptop::new(c);
    let id = c.sleeper().start();
    let run = laptop
        .jobs(format!(
            "exec north:{id} -- sh -c 'echo in $SLURM_JOB_ID; exit 7'"
        ))
        .exits(7);
    run.assert_stdout_has(&format!("in {id}"));
    laptop
        .jobs(format!("top north:{id}"))
        .ok()
        .assert_stdout_has("sleep");
}

fn a_dependency_stays_on_the_cluster_of_its_job(c: &Real) {
    let laptop = Laptop::new(c);
    let first = new_id(laptop.jobs("-M north submit --hold --wrap true"));
    c.write("next.sh", "#!/bin/sh\necho next\n");
    laptop
        .jobs(format!("-M south submit next.sh --after {first}"))
        .exits(2)
        .assert_stderr_has("another cluster");
    let next = new_id(
        laptop
            .command("submit next.sh --after -")
            .stdin(&first)
            .run(),
    );
    laptop
        .jobs(format!("ls {next} --json"))
        .ok()
        .assert_fields(json!({"cause": "dependency", "cluster": "north"}));
    laptop
        .jobs(format!("script {next}"))
        .assert_stdout_is("#!/bin/sh\necho next\n");
    // On a machine with a scheduler of its own, a bare id is one of that scheduler.
    c.command(format!("jobs update {next} --after {}", number(&first)))
        .env("JOBS_CONFIG", c.path("config.toml"))
        .run()
        .exits(2)
        .assert_stderr_has("is not a job of north");
}
