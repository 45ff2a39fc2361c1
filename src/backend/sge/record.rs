//! One accounting record, and the two forms that it has in the file: colon-separated and JSON.

use serde_json::Value;

use super::values;
use crate::model::{JobNumber, Time};

/// The number of fields in the open-source families. Univa adds more at the end.
pub const FIELDS: usize = 45;
const JOB_NUMBER: usize = 5;
const JSON_START: &str = "{\"job_number\"";

/// One attempt to run a job, an array task, or one task of a parallel job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub queue: String,
    pub host: String,
    pub owner: String,
    pub name: String,
    pub account: String,
    pub project: String,
    pub number: JobNumber,
    /// 0 outside an array.
    pub task: u32,
    /// True if task 1 may be no array task: Open Cluster Scheduler's JSON gives that number to
    /// plain jobs too.
    pub task_is_doubtful: bool,
    pub is_parallel_task: bool,
    pub parallel_environment: String,
    pub slots: Option<u32>,
    pub submitted_at: Option<Time>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub failed: u32,
    pub exit_status: u32,
    pub wallclock: f64,
    pub cpu_seconds: f64,
    /// The peak resident memory in bytes: of the whole job if that is recorded, or else of its
    /// largest process.
    pub resident: f64,
    pub virtual_size: f64,
    /// The job's requests, as qsub's options.
    pub category: String,
    /// Most families' qacct leaves the category out, so a request that is not seen may still have
    /// been made.
    pub lacks_category: bool,
    pub deleted_by: String,
    /// Whether `deleted_by` would be set for a job that was deleted.
    pub names_deleter: bool,
    pub work_dir: String,
    pub command: String,
}

/// The text of a field, which is empty if the field is unset. Univa writes a colon as byte 0xFF,
/// which is decoded as U+FFFD.
pub fn text(field: &str) -> String {
    if matches!(field, "NONE" | "undefined") {
        String::new()
    } else {
        field.replace('\u{fffd}', ":")
    }
}

/// Parses a number. Any numeric field may be written with or without a fraction.
pub fn number(field: &str) -> Option<f64> {
    field
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

/// The record in a line. The flag is true if a half-written record stands before it.
pub fn parse(line: &str) -> Option<(Record, bool)> {
    let json_at = |start: usize| {
        Some((
            from_json(&serde_json::from_str(&line[start..]).ok()?)?,
            start > 0,
        ))
    };
    if let found @ Some(_) = line
        .rfind(JSON_START)
        .or(line.starts_with('{').then_some(0))
        .and_then(json_at)
    {
        return found;
    }
    let fields: Vec<&str> = line.trim_end().split(':').collect();
    let is_time = |field: &str| number(field).is_some_and(|time| time == 0.0 || time >= 1e8);
    let is_job_number = |at: &usize| {
        let named = *at == JOB_NUMBER
            || (number(fields[at - 1]).is_none() && number(fields[at + 3]) > Some(0.0));
        named
            && fields[*at].parse::<u32>().is_ok_and(|n| n > 0)
            && fields[at + 3..at + 6].iter().all(|field| is_time(field))
    };
    // The job number is normally field 5. It comes later if a name contains a colon, or if a crash
    // left an unfinished record at the start of the line. So it is found by its shape: a number
    // with three times at the right distance after it.
    let at = (JOB_NUMBER..=fields.len().checked_sub(FIELDS - JOB_NUMBER)?)
        .rev()
        .find(is_job_number)?;
    let shifted = &fields[at - JOB_NUMBER..];
    let is_glued = at > JOB_NUMBER
        && (at > 13 || shifted[0].ends_with(".q") || shifted[0].ends_with(fields[0]));
    let head = if is_glued { shifted } else { &fields };
    let queue = if !is_glued || shifted[0].ends_with(fields[0]) {
        fields[0]
    } else {
        shifted[0].trim_start_matches(|c: char| c.is_ascii_digit() || c == '.')
    };
    let record = Record {
        queue: queue.into(),
        host: text(head[1]),
        owner: head[3].into(),
        ..from_fields(shifted)?
    };
    Some((record, is_glued))
}

fn from_fields(fields: &[&str]) -> Option<Record> {
    // The category may contain colons, and Univa adds fields at the end. So the five fields after
    // the category are found by their shape: a number, a word and three numbers.
    let is_after_category = |five: &[&str]| {
        five[1].contains(char::is_alphabetic)
            && [0, 2, 3, 4]
                .iter()
                .all(|index| number(five[*index]).is_some())
    };
    let after_category = 40 + fields[40..].windows(5).position(is_after_category)?;
    let extras = &fields[after_category + 5..];
    let extra = |index: usize| {
        extras
            .get(index - FIELDS)
            .map(|field| text(field))
            .unwrap_or_default()
    };
    let largest_process = number(fields[16])? * 1024.0;
    Some(Record {
        name: fields[4].into(),
        number: fields[5].parse().ok()?,
        account: text(fields[6]),
        submitted_at: values::time(fields[8]),
        started_at: values::time(fields[9]),
        ended_at: values::time(fields[10]),
        failed: number(fields[11])? as u32,
        exit_status: number(fields[12])? as u32,
        wallclock: number(fields[13])?,
        project: text(fields[31]),
        parallel_environment: text(fields[33]),
        slots: Some(number(fields[34])? as u32),
        task: number(fields[35])? as u32,
        cpu_seconds: number(fields[36])?,
        category: text(&fields[39..after_category].join(":")),
        is_parallel_task: fields[after_category + 1] != "NONE",
        virtual_size: number(fields[after_category + 2])?,
        deleted_by: extra(46),
        names_deleter: extras.len() > 1,
        resident: number(&extra(47)).unwrap_or(0.0).max(largest_process),
        work_dir: extra(50),
        command: extra(51),
        ..Record::default()
    })
}

fn from_json(json: &Value) -> Option<Record> {
    let words = |key: &str| json[key].as_str().map(text).unwrap_or_default();
    let count = |key: &str| {
        json[key]
            .as_u64()
            .and_then(|count| u32::try_from(count).ok())
    };
    let time = |key: &str| values::time(&json[key].as_u64()?.to_string());
    // The second group was renamed in 9.0.6.
    let used = |key: &str| {
        ["rusage", "usage", "eusage"]
            .iter()
            .find_map(|group| json["usage"][group][key].as_f64())
            .unwrap_or(0.0)
    };
    let task = count("task_number").unwrap_or(0);
    let command = words("submit_cmd_line");
    Some(Record {
        queue: words("qname"),
        host: words("hostname"),
        owner: json["owner"].as_str()?.into(),
        name: words("job_name"),
        account: words("account"),
        project: words("project"),
        number: count("job_number")?.into(),
        task,
        task_is_doubtful: task == 1 && !command.contains(" -t "),
        is_parallel_task: !words("pe_taskid").is_empty(),
        parallel_environment: words("granted_pe"),
        slots: count("slots"),
        submitted_at: time("submission_time"),
        started_at: time("start_time"),
        ended_at: time("end_time"),
        failed: count("failed")?,
        exit_status: count("exit_status")?,
        wallclock: used("ru_wallclock"),
        cpu_seconds: used("cpu"),
        resident: used("maxrss").max(used("ru_maxrss") * 1024.0),
        virtual_size: used("maxvmem"),
        category: words("category"),
        deleted_by: words("deleted_by"),
        command,
        ..Record::default()
    })
}
