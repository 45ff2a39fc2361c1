//! qacct: accounting records as text, for machines where the file itself cannot be read.

use std::collections::HashMap;

use itertools::Itertools;

use super::{
    Sge,
    record::{Record, number, text},
    values,
};
use crate::{
    backend::{
        Query,
        common::{outage, sorted_unique, warn_unreadable},
    },
    error::Result,
    machine::process::Call,
    model::{JobNumber, Window, time::DAY},
};

/// qacct reads the whole file for each id. With more ids than this, one call lists all jobs.
const MAX_IDS: usize = 2;
/// `qacct -d` selects by start time, so the window is this much longer to include long jobs.
const LONGEST_JOB_DAYS: i64 = 30;

/// The records, newest first.
pub fn records(
    sge: &Sge,
    query: &Query,
    numbers: &[JobNumber],
    window: Window,
) -> Result<Vec<Record>> {
    let of_user = |user: Option<&str>| {
        sge.call("qacct")
            .args(user.into_iter().flat_map(|user| ["-o", user]))
    };
    let only_user = query.users.iter().map(String::as_str).exactly_one().ok();
    let call = of_user(only_user);
    let mut records = Vec::new();
    let mut missing = numbers.to_vec();
    if numbers.is_empty() {
        let days = (sge.machine.now() - window.since).max(0) / DAY + 1 + LONGEST_JOB_DAYS;
        records = run(sge, &call.clone().args(["-d", &days.to_string(), "-j"]))?;
    } else if numbers.len() > MAX_IDS && query.users.is_empty() {
        // Everyone's history can run to gigabytes, and the jobs are most likely the user's own.
        records = run(sge, &of_user(Some(sge.machine.user()?)).arg("-j"))?;
        let found = sorted_unique(records.iter().map(|record| record.number));
        missing.retain(|number| found.binary_search(number).is_err());
    }
    if missing.len() > MAX_IDS {
        records = run(sge, &call.arg("-j"))?;
    } else {
        for number in missing {
            records.append(&mut run(
                sge,
                &call.clone().args(["-j", &number.to_string()]),
            )?);
        }
    }
    records.retain(|record| numbers.is_empty() || numbers.binary_search(&record.number).is_ok());
    records.reverse();
    Ok(records)
}

fn run(sge: &Sge, call: &Call) -> Result<Vec<Record>> {
    let reply = sge
        .machine
        .find("qacct")
        .map(|_| sge.run_unchecked(call))
        .transpose()?;
    let lines = || reply.iter().flat_map(|reply| reply.lines());
    let says =
        |phrases: &[&str]| lines().any(|line| phrases.iter().any(|phrase| line.contains(phrase)));
    match &reply {
        Some(reply) if reply.succeeded() => {
            let (found, unreadable) = parse(&reply.stdout);
            warn_unreadable(&sge.runner, "qacct", unreadable);
            return Ok(found);
        }
        Some(_) if says(&["no jobs running since startup"]) => {}
        Some(_)
            if lines().any(|line| line.starts_with("error: ") && line.ends_with(" not found")) => {}
        Some(reply) if !says(&["No such file", "Permission denied"]) => {
            return Err(outage(
                &sge.runner,
                call.daemon,
                call,
                reply,
                reply.lines().next(),
            ));
        }
        _ => sge.runner.ui.warn_later(
            "Grid Engine's accounting cannot be read on this machine, \
             so how jobs ended is not known",
        ),
    }
    Ok(Vec::new())
}

/// The records in qacct's output, and the number of blocks that could not be parsed.
pub fn parse(output: &str) -> (Vec<Record>, usize) {
    let lines: Vec<&str> = output
        .lines()
        .take_while(|line| !line.starts_with("Total System Usage"))
        .collect();
    let blocks = lines.split(|line| line.starts_with("=====")).map(|block| {
        block
            .iter()
            .filter_map(|line| line.split_once(char::is_whitespace))
            .map(|(key, value)| (key, value.trim()))
            .collect::<HashMap<_, _>>()
    });
    let parsed: Vec<Option<Record>> = blocks
        .filter(|block| block.contains_key("qname"))
        .map(|block| record(&block))
        .collect();
    let unreadable = parsed.iter().filter(|record| record.is_none()).count();
    (parsed.into_iter().flatten().collect(), unreadable)
}

fn record(block: &HashMap<&str, &str>) -> Option<Record> {
    let field = |key: &str| block.get(key).copied().unwrap_or_default();
    // Some values are followed by a unit or by a remark.
    let amount = |key| number(field(key).split(' ').next()?.trim_end_matches('s'));
    let bytes = |key| values::size(field(key)).map(|bytes| bytes as f64);
    Some(Record {
        queue: text(field("qname")),
        host: text(field("hostname")),
        owner: field("owner").into(),
        name: field("jobname").into(),
        account: text(field("account")),
        project: text(field("project")),
        number: field("jobnumber").parse().ok()?,
        task: field("taskid").parse().unwrap_or(0),
        task_is_doubtful: false,
        is_parallel_task: !text(field("pe_taskid")).is_empty(),
        parallel_environment: text(field("granted_pe")),
        slots: field("slots").parse().ok(),
        submitted_at: values::time(field("qsub_time")),
        started_at: values::time(field("start_time")),
        ended_at: values::time(field("end_time")),
        failed: amount("failed")? as u32,
        exit_status: amount("exit_status")? as u32,
        wallclock: amount("ru_wallclock")?,
        cpu_seconds: amount("cpu")?,
        // ru_maxrss counts KiB, even where it is printed as if it counted bytes.
        resident: (bytes("ru_maxrss")? * 1024.0).max(bytes("maxrss").unwrap_or(0.0)),
        virtual_size: bytes("maxvmem")?,
        category: text(field("category")),
        lacks_category: !block.contains_key("category"),
        deleted_by: text(field("deleted_by")),
        names_deleter: block.contains_key("deleted_by"),
        work_dir: text(field("cwd")),
        command: text(block.get("submit_cmd_line").unwrap_or(&field("submit_cmd"))),
    })
}
