//! The checks of `doctor`: whether the master and accounting work, and which features the site's
//! settings limit.

use std::thread;

use itertools::Itertools;

use super::{
    Sge, accounting,
    complex::{Complex, Consumed},
    counting::Counting,
    flush,
    qconf::{parameter, setting},
    values::Requests,
};
use crate::{
    backend::common::doctor::commands,
    error::{ErrorKind, Result},
    machine::process::Call,
    model::{doctor::Check, units},
    parallel::join,
};

const COMMANDS: [(&str, &str); 10] = [
    ("qstat", "listing"),
    ("qdel", "kill"),
    ("qhold", "hold"),
    ("qrls", "release"),
    ("qmod", "suspend and requeue"),
    ("qalter", "update"),
    ("qsub", "submit"),
    ("qhost", "nodes"),
    ("qrstat", "reservations"),
    ("qconf", "the site's settings"),
];

pub fn checks(sge: &Sge) -> Result<Vec<Check>> {
    // Bad default options for qstat get a check of their own, and the ping then runs without
    // cancelling them.
    let (call, defaults) = match sge.qstat("ping") {
        Ok(call) => (call, None),
        Err(error) => (sge.call("qstat").topic("ping").arg("-xml"), Some(error)),
    };
    let call = call.args(["-s", "r", "-u", "nobody"]);
    let ping = || {
        sge.document(&call, &*sge.query(&call)?, &["job_info"])
            .map(drop)
    };
    let qconf = |option| sge.qconf(&[option]).unwrap_or_default();
    let (master, version, global, scheduler, environments, counting) = thread::scope(|scope| {
        let master = scope.spawn(ping);
        let version = scope.spawn(|| version(sge));
        let global = scope.spawn(|| qconf("-sconf"));
        let scheduler = scope.spawn(|| qconf("-ssconf"));
        let environments = scope.spawn(|| sge.names("-spl"));
        let counting = sge.read_counting();
        (
            join(master),
            join(version),
            join(global),
            join(scheduler),
            join(environments),
            counting,
        )
    });
    let mut checks = vec![commands(&*sge.machine, version.as_deref(), &COMMANDS)];
    checks.push(match &master {
        Err(error) if error.kind != ErrorKind::Unavailable => return Err(error.clone()),
        Err(error) => Check::no_answer("master", error, "qstat"),
        Ok(()) => Check::fine(
            "master",
            format!("sge_qmaster answers for the cluster {}", sge.cluster()),
        ),
    });
    if let Some(error) = defaults {
        checks.push(Check::broken(
            "defaults",
            error.message,
            error.hint.unwrap_or_default(),
        ));
    }
    let reporting = setting(&global, "reporting_params");
    checks.push(accounting_check(sge, reporting.unwrap_or_default()));
    let Some(reporting) = reporting else {
        let fix = "run this on a submit host, where 'qconf -sconf' works";
        if master.is_ok() {
            checks.push(Check::limited(
                "settings",
                "the site's settings cannot be read",
                fix,
            ));
        }
        return Ok(checks);
    };
    checks.push(delay(reporting));
    if let Some(value) = setting(&scheduler, "schedd_job_info") {
        checks.push(pending_reasons(value));
    }
    if let Ok(names) = environments {
        checks.push(parallel_environments(&names));
    }
    if let Some(counting) = counting.ok().filter(|counting| !counting.is_unread) {
        checks.push(memory(sge, &counting));
        checks.push(gpus(sge, &counting));
    }
    Ok(checks)
}

fn pending_reasons(schedd_job_info: &str) -> Check {
    if schedd_job_info.eq_ignore_ascii_case("true") {
        return Check::fine("reasons", "the scheduler records why jobs wait");
    }
    Check::limited(
        "reasons",
        "the scheduler does not record why jobs wait, so 'why' must infer the reason",
        "an administrator can set schedd_job_info to true with 'qconf -msconf'",
    )
}

fn parallel_environments(names: &[String]) -> Check {
    if names.is_empty() {
        return Check::limited(
            "parallel",
            "there is no parallel environment, so a job cannot ask for several CPUs",
            "an administrator can add one with 'qconf -ap smp', and name it in a queue's pe_list",
        );
    }
    Check::fine(
        "parallel",
        format!(
            "environments for jobs of several CPUs: {}",
            names.join(", ")
        ),
    )
}

fn described(resource: &Complex) -> String {
    let counted = match resource.consumed {
        Consumed::Never => "not reserved",
        Consumed::PerSlot => "for each slot",
        Consumed::PerJob => "for each job",
        Consumed::PerHost => "for each host",
    };
    let forced = if resource.is_forced { ", forced" } else { "" };
    let default = resource
        .default_request()
        .map_or(String::new(), |value| format!(", {value} by default"));
    format!("{} ({counted}{forced}{default})", resource.name)
}

fn memory(sge: &Sge, counting: &Counting) -> Check {
    let fix = "set memory = [\"NAME\"] under [sge] in the configuration; \
               'qconf -sc' lists the site's resources";
    let unclear = counting.unclear_sizes();
    match sge.memory_resources(&Default::default(), &Requests::default(), None) {
        _ if !unclear.is_empty() => Check::limited(
            "memory",
            format!(
                "it is not known whether these are memory: {}",
                unclear.join(", ")
            ),
            fix,
        ),
        Ok(resources) => Check::fine(
            "memory",
            format!(
                "resources for a job's memory: {}",
                resources.iter().map(described).join(", ")
            ),
        ),
        Err(error) => Check::limited("memory", error.message, fix),
    }
}

fn gpus(sge: &Sge, counting: &Counting) -> Check {
    let fix = "if a resource counts them, set gpus = \"NAME\" under [sge] in the configuration";
    let has_counter = counting.named_gpus.is_some() || counting.defined_gpus().next().is_some();
    if has_counter {
        return match sge.gpu_resource(&Default::default(), &Requests::default()) {
            Ok(resource) => Check::fine(
                "gpus",
                format!("resource for a job's GPUs: {}", described(&resource)),
            ),
            Err(error) => Check::limited("gpus", error.message, fix),
        };
    }
    let mut gpu_names: Vec<String> = counting
        .complexes
        .iter()
        .map(|complex| complex.name.clone())
        .filter(|name| counting.may_hide_gpus(name))
        .collect();
    gpu_names.extend(
        sge.names("-sql")
            .unwrap_or_default()
            .into_iter()
            .filter(|name| counting.may_be_gpu_slots(name)),
    );
    if gpu_names.is_empty() {
        return Check::fine("gpus", "no resource stands for GPUs");
    }
    Check::limited(
        "gpus",
        format!(
            "the GPUs of jobs and hosts with these are not known: {:.300}",
            gpu_names.join(", ")
        ),
        fix,
    )
}

/// The version, such as `SGE 8.1.9`. `qstat -help` prints it on the line before the usage.
fn version(sge: &Sge) -> Option<String> {
    let reply = sge
        .runner
        .run(
            &Call {
                daemon: "qstat",
                ..sge.call("qstat")
            }
            .topic("version")
            .arg("-help"),
        )
        .ok()?;
    reply
        .lines()
        .tuple_windows()
        .find(|(_, next)| next.starts_with("usage:"))
        .map(|(line, _)| line.into())
}

fn accounting_check(sge: &Sge, reporting: &str) -> Check {
    if parameter(reporting, "accounting")
        .is_some_and(|value| value.eq_ignore_ascii_case("false") || value == "0")
    {
        let fix =
            "an administrator can set accounting=true in reporting_params with 'qconf -mconf'";
        return Check::limited(
            "accounting",
            "switched off, so how jobs ended and what they used is not known",
            fix,
        );
    }
    let (path, opened) = match accounting::files(sge).into_iter().next() {
        Some(path) => (
            path.clone(),
            sge.machine
                .open(&path)
                .map(drop)
                .map_err(|error| error.to_string()),
        ),
        None => (
            sge.common_dir().join("accounting"),
            Err("it does not exist".into()),
        ),
    };
    match opened {
        Ok(()) => Check::fine("accounting", format!("{} can be read", path.display())),
        Err(why) => Check::limited(
            "accounting",
            format!(
                "cannot read {}: {why}; if qacct cannot either, it is unknown how jobs ended",
                path.display()
            ),
            "it appears when the first job ends; otherwise use a machine that shares the \
             master's files, or ask for access",
        ),
    }
}

fn delay(reporting: &str) -> Check {
    match flush::seconds(reporting) {
        0 => Check::fine("flush", "a job's outcome is recorded as it ends"),
        seconds => Check::limited(
            "flush",
            format!(
                "a job's outcome is unknown for up to {} after it ends",
                units::duration(seconds)
            ),
            "ask again after that; an administrator can set accounting_flush_time=00:00:00 in \
             reporting_params",
        ),
    }
}
