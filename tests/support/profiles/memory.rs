//! The read-only back end in `src/backend/memory`. Each test has its own file of jobs, and needs no cluster.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Home, Profile};
use crate::support::native::{Row, Target};
use crate::support::submit::Request;
use crate::support::{Job, Real, State};

super::abilities!($ memory:);

const FILE: &str = "jobs.json";

pub static PROFILE: Profile = Profile {
    name: "memory",
    default_queue: "main",
    short_queue: "short",
    state_if_cancelled_early: "cancelled",
    submit,
    cancel,
    rows,
    is_accounted,
    home: Home::Sandbox(set_up),
};

fn set_up(dir: &Path) -> Vec<(&'static str, OsString)> {
    fs::write(dir.join(FILE), "[]").unwrap();
    vec![("JOBS_MEMORY_FILE", dir.join(FILE).into())]
}

/// Job N is row N, counted from 1.
fn read(c: &Real) -> Vec<Value> {
    serde_json::from_slice(&fs::read(c.root().join(FILE)).unwrap()).unwrap()
}

fn write(c: &Real, rows: Vec<Value>) {
    fs::write(c.root().join(FILE), Value::from(rows).to_string()).unwrap();
}

fn submit(job: &Job) -> u64 {
    assert!(
        job.tasks.is_none() && job.megabytes.is_none(),
        "a row has no tasks and no memory: the test needs more than it says"
    );
    let mut rows = read(job.real);
    let number = rows.len() as u64 + 1;
    let mut row = json!({
        "number": number,
        "name": job.name.to_str().unwrap(),
        "user": job.user.name(),
        "queue": PROFILE.default_queue,
        "state": "pending",
        "submitted_at": Timestamp::now().as_second(),
    });
    for request in &job.requests {
        match request {
            Request::Held => row["state"] = json!("held"),
            Request::Queue(queue) => row["queue"] = json!(queue),
            // No job ever starts here, so these change nothing.
            Request::Deferred | Request::Seconds(_) => {}
            other => panic!("a row cannot hold {other:?}: the test needs more than it says"),
        }
    }
    rows.push(row);
    write(job.real, rows);
    number
}

fn cancel(c: &Real, id: u64) {
    let mut rows = read(c);
    let row = &mut rows[id as usize - 1];
    row["state"] = json!("cancelled");
    row["ended_at"] = json!(Timestamp::now().as_second());
    write(c, rows);
}

fn rows(c: &Real, job: u64) -> Vec<Row> {
    let active = |row: &Value| {
        let code = row["state"].as_str()?;
        let state = match code {
            "pending" => State::Pending,
            "held" => State::Held,
            _ => return None,
        };
        Some(Row {
            tasks: String::new(),
            code: code.into(),
            state,
        })
    };
    read(c)
        .iter()
        .filter(|row| row["number"] == job)
        .filter_map(active)
        .collect()
}

fn is_accounted(c: &Real, target: Target) -> bool {
    read(c)
        .iter()
        .any(|row| row["number"] == target.job && row["ended_at"].is_number())
}
