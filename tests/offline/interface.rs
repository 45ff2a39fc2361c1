//! Pins the JSON keys and the CSV columns of every command, as the demo prints them.

#[path = "../interface/pin.rs"]
mod pin;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::*;

/// `ID` stands for a job that has completed, and `HELD` for one that is held.
const COMMANDS: [&str; 20] = [
    "ls -a --all-users",
    "show -a --all-users",
    "why",
    "usage -a",
    "logs ID --path",
    "wait ID",
    "status ID",
    "kill HELD --dry-run",
    "cancel HELD --dry-run",
    "hold HELD --dry-run",
    "release HELD --dry-run",
    "suspend HELD --dry-run",
    "resume HELD --dry-run",
    "requeue HELD --dry-run",
    "update HELD --time 30m --dry-run",
    "submit --scheduler slurm --wrap true --dry-run",
    "nodes",
    "queues",
    "reservations",
    "doctor",
];

/// The path of each key, such as `.[].steps[].id`. The scheduler's own fields are no part of the promise.
fn add_keys(value: &Value, path: &str, keys: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => {
            for item in items {
                add_keys(item, &format!("{path}[]"), keys);
            }
        }
        Value::Object(fields) if !path.ends_with(".native") => {
            for (key, field) in fields {
                keys.insert(format!("{path}.{key}"));
                add_keys(field, &format!("{path}.{key}"), keys);
            }
        }
        _ => {}
    }
}

#[test]
fn no_released_json_key_is_gone_and_no_csv_column_has_moved() {
    let fake = Fake::new();
    let id_of = |name| {
        fake.jobs(format!("--demo ls -a -n {name} --ids"))
            .ok()
            .stdout
    };
    let (completed, held) = (id_of("trim"), id_of("report"));
    let mut lines = BTreeSet::new();
    for command in COMMANDS {
        let name = command.split(' ').next().unwrap();
        let command = command.replace("ID", &completed).replace("HELD", &held);
        add_keys(
            &fake.jobs(format!("--demo {command} --json")).json(),
            &format!("{name} --json ."),
            &mut lines,
        );
        let csv = fake.jobs(format!("--demo {command} --csv")).stdout;
        for (index, column) in csv.lines().next().unwrap().split(',').enumerate() {
            lines.insert(format!("{name} --csv {:02} {column}", index + 1));
        }
    }
    pin::pin("records.txt", lines);
}
