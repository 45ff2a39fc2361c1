//! Whether Grid Engine's master and accounting answer, and what the site's settings rule out.

use super::{
    Sge, accounting,
    qconf::setting,
    values::{self, MEMORY_RESOURCES},
};
use crate::{
    error::{Kind, Result},
    model::{check::Check, units},
    parallel::both,
    process::Call,
    scheduler::checks::commands,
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
    // Default options in a file could spoil the question, which is a finding of its own.
    let (call, defaults) = match sge.qstat("ping") {
        Ok(call) => (call, None),
        Err(error) => (sge.call("qstat").topic("ping").arg("-xml"), Some(error)),
    };
    let call = call.args(["-s", "r", "-u", "nobody"]);
    let ping = || sge.document(&call, &*sge.ask(&call)?, &["job_info"]).map(drop);
    let qconf = |option| sge.qconf(&[option]).unwrap_or_default();
    let (((master, version), (global, scheduler)), (environments, complexes)) = both(
        || both(|| both(ping, || version(sge)), || both(|| qconf("-sconf"), || qconf("-ssconf"))),
        || both(|| sge.names("-spl"), || sge.complexes()),
    );
    let mut checks = vec![commands(&sge.host, version.as_deref(), &COMMANDS)];
    checks.push(match &master {
        Err(error) if error.kind != Kind::Unavailable => return Err(error.clone()),
        Err(error) => Check::silent("master", error, "qstat"),
        Ok(()) => Check::fine("master", format!("sge_qmaster answers for the cluster {}", sge.cluster())),
    });
    checks.extend(defaults.map(|error| Check::broken("defaults", error.message, error.hint.unwrap_or_default())));
    let reporting = setting(&global, "reporting_params");
    checks.push(accounts(sge, reporting.unwrap_or_default()));
    let Some(reporting) = reporting else {
        let fix = "run this on a submit host, where 'qconf -sconf' works";
        checks.extend(master.ok().map(|()| Check::limited("settings", "the site's settings cannot be read", fix)));
        return Ok(checks);
    };
    checks.push(delay(reporting));
    checks.extend(setting(&scheduler, "schedd_job_info").map(|value| match value.eq_ignore_ascii_case("true") {
        true => Check::fine("reasons", "the scheduler records why jobs wait"),
        false => Check::limited(
            "reasons",
            "the scheduler does not record why jobs wait, so 'why' has to work it out",
            "an administrator can set schedd_job_info to true with 'qconf -msconf'",
        ),
    }));
    checks.extend(environments.ok().map(|names| match names.is_empty() {
        false => Check::fine("parallel", format!("environments for jobs of several CPUs: {}", names.join(", "))),
        true => Check::limited(
            "parallel",
            "there is no parallel environment, so a job cannot ask for several CPUs",
            "an administrator can add one with 'qconf -ap smp', and name it in a queue's pe_list",
        ),
    }));
    checks.extend(complexes.ok().map(|complexes| {
        let is_defined = |name: &&str| complexes.iter().any(|complex| complex.name == *name);
        match MEMORY_RESOURCES.into_iter().filter(is_defined).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => Check::limited(
                "memory",
                "no resource is known to stand for memory, so a job cannot ask for any",
                "an administrator can add h_vmem with 'qconf -mc'",
            ),
            names => Check::fine("memory", format!("resources for a job's memory: {names}")),
        }
    }));
    Ok(checks)
}

/// The line above the usage, such as `SGE 8.1.9`.
fn version(sge: &Sge) -> Option<String> {
    let reply = sge.host.run(&Call { daemon: "qstat", ..sge.call("qstat") }.topic("version").arg("-help")).ok()?;
    let lines: Vec<&str> = reply.lines().collect();
    lines.windows(2).find(|pair| pair[1].starts_with("usage:")).map(|pair| pair[0].into())
}

fn parameter<'a>(list: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = list.split([' ', ',']).filter_map(|pair| pair.split_once('='));
    pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

fn accounts(sge: &Sge, reporting: &str) -> Check {
    if parameter(reporting, "accounting").is_some_and(|value| value.eq_ignore_ascii_case("false") || value == "0") {
        let fix = "an administrator can set accounting=true in reporting_params with 'qconf -mconf'";
        return Check::limited("accounting", "switched off, so how jobs ended and what they used is not known", fix);
    }
    let (path, opened) = match accounting::files(sge).into_iter().next() {
        Some(path) => (path.clone(), sge.host.open(&path).map(drop).map_err(|error| error.to_string())),
        None => (sge.common_dir().join("accounting"), Err("it does not exist".into())),
    };
    match opened {
        Ok(()) => Check::fine("accounting", format!("{} can be read", path.display())),
        Err(why) => Check::limited(
            "accounting",
            format!("cannot read {}: {why}; unless qacct can, how jobs ended is not known", path.display()),
            "it appears when the first job ends; otherwise use a machine that shares the master's files, or ask for access",
        ),
    }
}

fn delay(reporting: &str) -> Check {
    let time = parameter(reporting, "accounting_flush_time").or(parameter(reporting, "flush_time"));
    match values::time_limit(time.unwrap_or("15")).seconds() {
        None => Check::fine("flush", "a job's outcome is recorded as it ends"),
        Some(seconds) => Check::limited(
            "flush",
            format!("a job's outcome is unknown for up to {} after it ends", units::duration(seconds)),
            "ask again after that; an administrator can set accounting_flush_time=00:00:00 in reporting_params",
        ),
    }
}
