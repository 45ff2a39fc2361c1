//! `limits` against caps that the tests set, the native reports, and jobs that meet the caps.

use serde_json::{Value, json};

use crate::support::*;

on_all!(needs: [Sites], sites: Plain; jobs_run_and_are_accepted_up_to_the_caps_shown);
on_slurm!([Plain]:
    a_cap_is_shown_where_it_is_set_and_not_where_it_is_overridden,
    a_queue_that_does_not_admit_the_user_is_left_out,
);
on_slurm!([Plain | Private]:
    fair_share_is_that_of_sshare,
    a_refusal_has_the_cap_of_a_qos_that_the_user_has_never_used,
);
on_sge!([Plain]:
    a_quota_has_the_use_that_qquota_gives,
    access_lists_and_the_share_tree_are_read,
);

/// Runs an administrator's script now, and another when it is dropped.
struct Change<'a>(&'a Real, &'a str);

impl<'a> Change<'a> {
    fn new(c: &'a Real, change: &str, undo: &'a str) -> Self {
        let guard = Change(c, undo);
        c.as_root("sh -ec").arg(change).run().ok();
        guard
    }
}

impl Drop for Change<'_> {
    fn drop(&mut self) {
        self.0.as_root("sh -c").arg(self.1).run();
    }
}

fn has(row: &Value, fields: &Value) -> bool {
    let mut fields = fields.as_object().unwrap().iter();
    fields.all(|(key, value)| row[key] == *value)
}

/// Waits until `limits` has a row with each of these sets of fields, and returns all rows.
fn await_rows(c: &Real, expected: &[Value]) -> Vec<Value> {
    poll(|| {
        let run = c.jobs("limits --json").ok();
        let rows = run.json().as_array().unwrap().clone();
        let is_missing = |fields: &&Value| !rows.iter().any(|row| has(row, fields));
        match expected.iter().find(is_missing) {
            Some(fields) => Err(format!("no row has {fields}\n{run}")),
            None => Ok(rows),
        }
    })
}

fn assert_no_row(rows: &[Value], fields: Value) {
    assert_eq!(rows.iter().find(|row| has(row, &fields)), None);
}

fn jobs_run_and_are_accepted_up_to_the_caps_shown(c: &Real) {
    let (change, undo) = match c.scheduler() {
        Scheduler::Slurm => (
            "sacctmgr -i modify qos normal set MaxJobsPU=2 MaxSubmitJobsPU=3",
            "sacctmgr -i modify qos normal set MaxJobsPU=-1 MaxSubmitJobsPU=-1",
        ),
        Scheduler::Sge => (
            "qconf -ssconf >old; sed 's/^maxujobs.*/maxujobs 2/' old >new; qconf -Msconf new
             qconf -sconf | sed 's/^max_u_jobs.*/max_u_jobs 3/' >global; qconf -Mconf global",
            "qconf -Msconf old; sed -i 's/^max_u_jobs.*/max_u_jobs 0/' global; qconf -Mconf global",
        ),
        Scheduler::Pbs => unreachable!("PBS lacks Sites"),
    };
    let _change = Change::new(c, change, undo);
    let caps = |running: u32, submitted: u32| {
        [
            json!({"resource": "running_jobs", "per": "user", "limit": 2, "used": running}),
            json!({"resource": "submitted_jobs", "per": "user", "limit": 3, "used": submitted}),
        ]
    };
    await_rows(c, &caps(0, 0));
    c.sleeper().start();
    c.sleeper().start();
    let third = c.sleeper().submit();
    await_rows(c, &caps(2, 3));
    eventually("why to give the same cap", || {
        let why = c.jobs(format!("why {third}")).stdout;
        why.contains("allows 2 running jobs for each user, with 2 in use")
    });
    c.jobs("submit --wrap true")
        .exits(1)
        .assert_stderr_has(match c.scheduler() {
            Scheduler::Slurm => "allows 3 submitted jobs for each user",
            Scheduler::Sge => "3 jobs are allowed per user",
            Scheduler::Pbs => unreachable!("PBS lacks Sites"),
        });
    for width in [80, 160] {
        let terminal = c
            .command("sh -c 'env jobs limits; sleep 600'")
            .terminal(width, 40);
        terminal.await_text("2 ██████");
    }
}

fn a_cap_is_shown_where_it_is_set_and_not_where_it_is_overridden(c: &Real) {
    let _change = Change::new(
        c,
        "sacctmgr -i add qos part MaxTRESPU=cpu=3 MaxWall=20
         sacctmgr -i add qos own MaxTRESPU=cpu=1 MaxJobsPU=9 GrpTRES=mem=9G
         sacctmgr -i add qos over MaxWall=25 MaxJobsPU=8 Flags=OverPartQOS
         sacctmgr -i add account science GrpTRES=cpu=6,mem=1G MaxJobs=1 MaxSubmitJobs=7
         sacctmgr -i add account optics Parent=science GrpJobs=5
         sacctmgr -i add user amy Account=optics Partition=debug QOS=own,over DefaultQOS=own
         for try in $(seq 60); do scontrol update PartitionName=debug QOS=part && break; sleep 1; done",
        "scontrol update PartitionName=debug QOS=
         for try in $(seq 60); do sacctmgr -i delete user amy Account=optics && break; sleep 1; done
         sacctmgr -i delete account optics; sacctmgr -i delete account science
         sacctmgr -i delete qos part,own,over",
    );
    let rows = await_rows(
        c,
        &[
            json!({"name": "science", "resource": "cpus", "limit": 6, "per": "all", "note": null}),
            json!({"name": "science", "resource": "memory", "note": "not with QOS own"}),
            json!({"name": "science", "resource": "submitted_jobs", "limit": 7, "per": "user"}),
            json!({"name": "optics", "resource": "running_jobs", "limit": 5}),
            json!({"name": "own", "resource": "memory", "limit": 9u64 << 30}),
            json!({"name": "part", "resource": "cpus", "limit": 3, "note": "in queue debug"}),
            json!({"name": "part", "resource": "time", "note": "in queue debug; not with QOS over"}),
            json!({"name": "over", "resource": "time", "limit": 1500}),
        ],
    );
    assert_no_row(&rows, json!({"name": "own", "resource": "cpus"}));
    assert_no_row(
        &rows,
        json!({"name": "science", "resource": "running_jobs"}),
    );

    // Three jobs pass both overridden caps of 1, and the fourth meets that of the partition.
    let job = || {
        c.sleeper()
            .queue("debug")
            .time_limit(600)
            .native("--account=optics")
    };
    let mut ids = vec![job().start(), job().start(), job().start(), job().submit()];
    await_rows(
        c,
        &[
            json!({"name": "part", "resource": "cpus", "used": 3}),
            json!({"name": "science", "resource": "cpus", "used": 3}),
            json!({"name": "science", "resource": "submitted_jobs", "used": 4}),
        ],
    );
    eventually("why to give the same cap", || {
        let why = c.jobs(format!("why {}", ids[3])).stdout;
        why.contains("QOS part allows 3 CPUs for each user")
    });
    ids.reverse();
    for id in ids {
        c.cancel(id);
    }
}

fn a_queue_that_does_not_admit_the_user_is_left_out(c: &Real) {
    let _change = Change::new(
        c,
        "scontrol update PartitionName=debug AllowGroups=bob
         scontrol update PartitionName=gpu AllowQos=onejob",
        "scontrol update PartitionName=debug AllowGroups=ALL
         scontrol update PartitionName=gpu AllowQos=ALL",
    );
    let rows = await_rows(c, &[json!({"name": "gpu", "note": "with QOS onejob"})]);
    assert_no_row(&rows, json!({"name": "debug"}));
    c.jobs("submit --wrap true -q debug").exits(1);
    c.jobs("limits -u bob").ok().assert_stdout_has("debug");
}

fn fair_share_is_that_of_sshare(c: &Real) {
    eventually("the same factor and priority", || {
        let native = c.run("sshare -nPU -o FairShare").ok();
        let factor: f64 = native.stdout.trim().parse().unwrap();
        let rows = await_rows(c, &[json!({"resource": "fair_share", "name": "physics"})]);
        rows.iter().any(|row| {
            row["factor"].as_f64() == Some(factor)
                && row["priority"].as_f64() == Some((factor * 10_000.0).round())
        })
    });
}

fn a_refusal_has_the_cap_of_a_qos_that_the_user_has_never_used(c: &Real) {
    let _change = Change::new(
        c,
        "sacctmgr -i add qos narrow MaxTRESPU=cpu=2,mem=4G Flags=DenyOnLimit
         sacctmgr -i modify user amy set QOS+=narrow",
        "sacctmgr -i modify user amy set QOS-=narrow; sacctmgr -i delete qos narrow",
    );
    await_rows(
        c,
        &[
            json!({"name": "narrow", "resource": "cpus", "limit": 2, "used": 0}),
            json!({"name": "narrow", "resource": "memory", "limit": 4u64 << 30}),
        ],
    );
    eventually("the refusal to give the same cap", || {
        let refusal = c
            .jobs("submit --wrap true --qos narrow --cpus 3 --memory 1G")
            .exits(1);
        refusal
            .stderr
            .contains("QOS narrow allows 2 CPUs for each user")
    });
}

fn a_quota_has_the_use_that_qquota_gives(c: &Real) {
    c.write(
        "set",
        "{\nname few\nenabled TRUE\nlimit users bob to slots=9\n\
         limit users {*} queues all.q to slots=2\nlimit users amy queues all.q to slots=1\n}\n",
    );
    let _change = Change::new(c, "qconf -Arqs set", "qconf -drqs few");
    let job = || c.sleeper().queue("all.q");
    job().start();
    job().start();
    let third = job().submit();
    c.run("qquota").ok().assert_stdout_has("slots=2/2");
    let rows = await_rows(
        c,
        &[json!({"name": "few/2", "resource": "cpus", "per": "user", "limit": 2, "used": 2})],
    );
    assert_no_row(&rows, json!({"name": "few/1"}));
    assert_no_row(&rows, json!({"name": "few/3"}));
    c.jobs(format!("why {third}"))
        .assert_stdout_has("quota few/2 allows 2 CPUs for each user, with 2 in use");
}

fn access_lists_and_the_share_tree_are_read(c: &Real) {
    c.write(
        "tree",
        "id=0\nname=Root\ntype=0\nshares=1\nchildnodes=1,2\n\
         id=1\nname=amy\ntype=0\nshares=10\nchildnodes=NONE\n\
         id=2\nname=bob\ntype=0\nshares=30\nchildnodes=NONE\n",
    );
    let _change = Change::new(
        c,
        "qconf -ssconf >old; qconf -au bob few; qconf -mattr queue user_lists few short.q
         for name in amy bob; do
           printf 'name %s\\noticket 0\\nfshare 0\\ndelete_time 0\\ndefault_project NONE\\n' $name >user
           qconf -suserl | grep -qx $name || qconf -Auser user
         done
         qconf -Astree tree
         sed 's/^weight_tickets_share.*/weight_tickets_share 1000/' old >new; qconf -Msconf new",
        "qconf -Msconf old; qconf -dstree; qconf -dattr queue user_lists few short.q; qconf -dul few",
    );
    let share = json!({"resource": "fair_share", "limit": 0.25, "used": null});
    let rows = await_rows(c, &[share]);
    // Debian keeps sge_share_mon out of PATH, and without the wrapper that sets SGE_ROOT.
    c.sh(
        "PATH=$PATH:/usr/lib/gridengine SGE_ROOT=${SGE_ROOT:-/var/lib/gridengine} env jobs limits",
    )
    .ok()
    .assert_stdout_has("25% of the shares")
    .assert_stdout_has("of recent use");
    assert_no_row(&rows, json!({"name": "short.q"}));
    c.jobs("submit --wrap true -q short.q --dry-run")
        .assert_stderr_has("permission");
    c.jobs("limits -u bob").ok().assert_stdout_has("short.q");
}
