//! Checks that each of Slurm's daemons answers, and which features the site's settings limit.

use std::thread;

use super::{
    Slurm,
    call::{DATABASE, MUNGE, is_about_authentication},
    config, munge, sacct, squeue, values,
    values::setting,
};
use crate::{
    backend::common::{doctor::commands, stderr_line_with},
    error::{Error, ErrorKind, Result},
    machine::process::Call,
    model::{doctor::Check, units},
    parallel::join,
};

const COMMANDS: [(&str, &str); 7] = [
    ("squeue", "listing"),
    ("scancel", "kill"),
    ("scontrol", "nodes, hold and update"),
    ("sinfo", "completion"),
    ("sbatch", "submit"),
    ("sacct", "history"),
    ("sstat", "the usage of running jobs"),
];

/// What `PrivateData` can hide that matters here.
const PRIVATE: [(&str, &str); 5] = [
    (
        "jobs",
        "other users' jobs, which --all-users and the counts of 'queues' then lack",
    ),
    ("nodes", "nodes"),
    ("partitions", "queues"),
    (
        "reservations",
        "other users' reservations, maintenance among them",
    ),
    ("usage", "other users' usage"),
];

pub fn checks(slurm: &Slurm) -> Result<Vec<Check>> {
    let config = |call: Call| {
        let reply = config::show(slurm, call)?;
        reply.succeeded().then(|| reply.stdout.clone())
    };
    let scontrol = slurm.call("scontrol")?;
    // sacctmgr has no option for another cluster, and needs none.
    let sacctmgr = Call {
        program: "sacctmgr",
        args: Vec::new(),
        daemon: DATABASE,
        ..scontrol.clone()
    };
    // A query for one job is the cheapest, and it uses the same path as every listing.
    let controller = || slurm.query(&squeue::call(slurm, "ping", &[1], &["JobID"])?);
    let (controller, settings, database, database_settings, munge, version) =
        thread::scope(|scope| {
            let controller = scope.spawn(controller);
            let settings = scope.spawn(|| config(scontrol));
            let database = scope.spawn(|| has_accounting(slurm));
            let database_settings = scope.spawn(|| config(sacctmgr));
            let munge = scope.spawn(|| munge::ping(slurm, None));
            let version = config::version(slurm);
            (
                join(controller),
                join(settings),
                join(database),
                join(database_settings),
                join(munge),
                version,
            )
        });
    let mut checks = vec![commands(&*slurm.machine, version.as_deref(), &COMMANDS)];
    let has_answered = controller.is_ok() || database == Ok(true);
    let munge = munge.or_else(|| {
        controller
            .clone()
            .err()
            .filter(is_about_authentication)
            .map(Err)
    });
    let silent = |name, error: &Error, native| match &munge {
        Some(Err(_)) if !has_answered => {
            Check::broken(name, "cannot be asked without authentication", "see above")
        }
        _ => Check::no_answer(name, error, native),
    };
    checks.extend(match &munge {
        _ if has_answered => Some(Check::fine(
            "authentication",
            "your credentials are accepted",
        )),
        Some(Ok(())) => Some(Check::fine("authentication", format!("{MUNGE} answers"))),
        Some(Err(error)) => Some(Check::no_answer(
            "authentication",
            error,
            if error.part == Some(MUNGE) {
                "munge -n"
            } else {
                "squeue"
            },
        )),
        None => None,
    });
    let about = |config: &Option<String>, name, label| {
        config
            .as_deref()
            .and_then(|config| setting(config, name))
            .map(|value| format!("{label}{value}"))
            .unwrap_or_default()
    };
    checks.push(match controller {
        Err(error) if error.kind != ErrorKind::Unavailable => return Err(error),
        Err(error) => silent("controller", &error, "squeue"),
        Ok(_) => {
            let cluster = about(&settings, "ClusterName", " for the cluster ");
            Check::fine(
                "controller",
                format!(
                    "slurmctld{} answers{cluster}",
                    about(&settings, "SLURM_VERSION", " ")
                ),
            )
        }
    });
    checks.push(match database {
        Err(error) => silent("accounting", &error, "sacct"),
        Ok(true) => Check::fine(
            "accounting",
            format!(
                "slurmdbd{} answers",
                about(&database_settings, "SLURMDBD_VERSION", " ")
            ),
        ),
        Ok(false) => {
            let age = settings.as_deref().and_then(|config| {
                setting(config, "MinJobAge")?
                    .split(' ')
                    .next()?
                    .parse()
                    .ok()
            });
            let age = age.map_or("a few minutes".into(), units::duration);
            Check::limited(
                "accounting",
                format!(
                    "none here, so an ended job is forgotten after {age}, \
                     and its usage at once"
                ),
                "keep outcomes with 'wait'; an administrator can set up slurmdbd \
                 (AccountingStorageType) and sacct",
            )
        }
    });
    if let Some(settings) = &settings {
        checks.extend(setting_checks(
            settings,
            database_settings.as_deref().unwrap_or_default(),
        ));
        if config::records_gpus(slurm) == Some(false) {
            checks.push(Check::limited(
                "gpus",
                "accounting does not record GPUs, so those of an ended job are unknown \
                 once the controller forgets it",
                "an administrator can add gres/gpu to AccountingStorageTRES",
            ));
        }
    }
    Ok(checks)
}

fn has_accounting(slurm: &Slurm) -> Result<bool> {
    let call = sacct::call(slurm, "ping", &["JobIDRaw"])?.args(["--allocations", "--jobs=1"]);
    if slurm.machine.find("sacct").is_none()
        || stderr_line_with(&*slurm.run(&call)?, &["accounting storage is disabled"]).is_some()
    {
        return Ok(false);
    }
    slurm.query(&call).map(|_| true)
}

/// The checks for settings that limit what users can see. The arguments are the output of
/// `scontrol show config` and `sacctmgr show config`.
fn setting_checks(controller: &str, database: &str) -> Vec<Check> {
    let database = database
        .split_once("SlurmDBD configuration")
        .map_or("", |(_, own)| own);
    let private = [controller, database]
        .map(|config| setting(config, "PrivateData").unwrap_or_default())
        .join(",");
    let hidden: Vec<&str> = PRIVATE
        .iter()
        .filter(|(word, _)| private.contains(word))
        .map(|(_, what)| *what)
        .collect();
    let visibility = if hidden.is_empty() {
        Check::fine(
            "visibility",
            "everyone's jobs, nodes and reservations can be seen",
        )
    } else {
        Check::limited(
            "visibility",
            format!("PrivateData hides {}", hidden.join("; ")),
            "your own jobs are not affected; an administrator can make you an operator \
             or change PrivateData",
        )
    };
    let mut checks = vec![visibility];
    if let Some(kind) = setting(controller, "JobAcctGatherType") {
        checks.push(match kind {
            "" | "jobacct_gather/none" => Check::limited(
                "usage",
                "jobs' CPU and memory are not measured, so 'usage' has only times",
                "an administrator can set JobAcctGatherType=jobacct_gather/cgroup",
            ),
            kind => Check::fine(
                "usage",
                format!("jobs' CPU and memory are measured by {kind}"),
            ),
        });
    }
    if let Some(range) = setting(database, "MaxQueryTimeRange") {
        checks.push(match values::seconds(range) {
            Some(seconds) => Check::limited(
                "history",
                format!(
                    "one query may cover at most {} (MaxQueryTimeRange)",
                    units::duration(seconds)
                ),
                "keep --since and --until that close together, or name jobs by id",
            ),
            None => Check::fine("history", "a query may cover any length of time"),
        });
    }
    checks
}
