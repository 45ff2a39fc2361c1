//! qacct: accounting records as text, for machines where the file itself cannot be read.

use std::collections::HashMap;

use super::{
    Sge,
    record::{Record, number, text},
    values,
};
use crate::{
    error::Result,
    model::{Window, time::DAY},
    scheduler::{Query, outage, warn_unreadable},
};

/// qacct reads the whole file for each id, so for more than these it is asked once for everything.
const MOST_IDS: usize = 2;
/// qacct's window is on the start time, so it opens this much earlier to catch long jobs.
const LONGEST_JOB_DAYS: i64 = 30;

/// The records, newest first.
pub fn records(sge: &Sge, query: &Query, numbers: &[u32], window: Window) -> Result<Vec<Record>> {
    let mut call = sge.call("qacct");
    if let [user] = &query.users[..] {
        call = call.args(["-o", user]);
    }
    if numbers.is_empty() {
        call =
            call.args(["-d".into(), ((sge.host.now() - window.since).max(0) / DAY + 1 + LONGEST_JOB_DAYS).to_string()]);
    }
    let call = call.arg("-j");
    let calls = match numbers.len() {
        1..=MOST_IDS => numbers.iter().map(|number| call.clone().arg(number.to_string())).collect(),
        _ => vec![call],
    };
    let mut records = Vec::new();
    for call in calls {
        let reply = sge.host.find("qacct").map(|_| sge.reach(&call)).transpose()?;
        let says = |phrases: &[&str]| {
            reply.iter().flat_map(|reply| reply.lines()).any(|l| phrases.iter().any(|p| l.contains(p)))
        };
        match &reply {
            Some(reply) if reply.succeeded() => {
                let (mut found, unreadable) = parse(&reply.stdout);
                warn_unreadable(&sge.host, "qacct", unreadable);
                records.append(&mut found);
            }
            Some(_) if says(&["not found", "no jobs running since startup"]) => {}
            Some(reply) if !says(&["No such file", "Permission denied"]) => {
                return Err(outage(&sge.host, call.daemon, &call, reply, reply.lines().next()));
            }
            _ => {
                sge.host.warn("Grid Engine's accounting cannot be read on this machine, so how jobs ended is not known")
            }
        }
    }
    records.retain(|record| numbers.is_empty() || numbers.contains(&record.number));
    records.reverse();
    Ok(records)
}

/// The records in qacct's text, and the number of blocks that made no sense.
pub fn parse(output: &str) -> (Vec<Record>, usize) {
    let lines: Vec<&str> = output.lines().take_while(|line| !line.starts_with("Total System Usage")).collect();
    let blocks = lines.split(|line| line.starts_with("=====")).map(|block| {
        let pairs = block.iter().filter_map(|line| line.split_once(char::is_whitespace));
        pairs.map(|(key, value)| (key, value.trim())).collect::<HashMap<_, _>>()
    });
    let parsed: Vec<Option<Record>> =
        blocks.filter(|block| block.contains_key("qname")).map(|block| record(&block)).collect();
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
        deleted_by: text(field("deleted_by")),
        work_dir: text(field("cwd")),
        command: text(block.get("submit_cmd_line").unwrap_or(&field("submit_cmd"))),
    })
}
