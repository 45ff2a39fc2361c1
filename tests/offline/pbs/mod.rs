//! PBS, replayed from what `scripts/record-pbs` has recorded of a real one.

mod detection;
mod replay;
mod reports;

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use crate::support::*;

const NO_HISTORY: &str = "qstat: PBS is not configured to maintain job history ";

/// Picks from `jobs.txt` the records that qstat would print for its arguments.
const QSTAT: &str = r#"awk -v arguments="$*" -v RS= -v ORS='\n\n' '
BEGIN {
  count = split(arguments, words, " ")
  for (n = 1; n <= count; n++) {
    if (words[n] == "-x") history = 1
    else if (words[n] == "-u") user = words[++n]
    else if (words[n] !~ /^-/) { sub(/\..*/, "", words[n]); sub(/\[[0-9].*/, "[task]", words[n]); wanted[words[n]]; by_id = 1 }
  }
}
{ id = $3; sub(/\..*/, "", id); is_task = sub(/\[[0-9].*/, "[task]", id) }
/job_state = F/ && !history { next }
by_id ? id in wanted : !is_task && (!user || index($0, "Job_Owner = " user "@"))
' "$HOME/jobs.txt""#;

/// A recording, with its times moved as if it had been made just now.
fn recorded(name: &str) -> String {
    const FORMAT: &str = "%a %b %e %H:%M:%S %Y";
    let read = |name| {
        std::fs::read_to_string(format!(
            "{}/tests/offline/pbs/recorded/{name}",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    };
    let age = Timestamp::now().as_second() - read("time.txt").trim().parse::<i64>().unwrap();
    let moved = |line: &str| {
        let (key, value) = line.split_once(" = ")?;
        let time = match key.trim() {
            "history_timestamp" => value.parse().ok()?,
            _ => TimeZone::UTC
                .to_timestamp(DateTime::strptime(FORMAT, value).ok()?)
                .ok()?
                .as_second(),
        };
        let format = if value.contains(' ') { FORMAT } else { "%s" };
        Some(format!(
            "{key} = {}",
            Timestamp::from_second(time + age).ok()?.strftime(format)
        ))
    };
    read(name)
        .lines()
        .map(|line| moved(line).unwrap_or(line.into()) + "\n")
        .collect()
}

/// A PBS that has these jobs, and the recorded queues and nodes.
fn pbs_with(jobs: impl AsRef<[u8]>) -> Fake {
    let pbs = Fake::new()
        .with_amy()
        .with_programs("qdel qsub qhold qrls qalter qmove qsig qselect");
    pbs.write("jobs.txt", jobs);
    pbs.on("qstat", "*").script(QSTAT);
    pbs.on("qstat", "--version")
        .prints("pbs_version = 23.06.06\n");
    pbs.on("qstat", "-B*")
        .prints(recorded("server-history-on.txt"));
    pbs.on("qstat", "-Q*").prints(recorded("queues.txt"));
    pbs.on("pbsnodes", "*").prints(recorded("nodes.txt"));
    pbs.on("pbs_rstat", "*")
        .prints(recorded("reservations.txt"));
    pbs
}

fn scenario() -> Fake {
    pbs_with(recorded("jobs.txt"))
}

fn switch_history_off(pbs: &Fake) {
    pbs.on("qstat", "*-x*")
        .answers(0, "", format!("{NO_HISTORY}\n"));
    pbs.on("qstat", "-B*")
        .prints(recorded("server-history-off.txt"));
}

/// The record of one of amy's jobs. Of two lines with the same key, the given one counts.
fn job(id: &str, lines: &[&str]) -> String {
    let usual = [
        "Job_Name = fit",
        "Job_Owner = amy@login",
        "job_state = H",
        "Hold_Types = u",
        "queue = workq",
    ];
    let key = |line: &str| line.split(' ').next().map(String::from);
    let usual = usual
        .iter()
        .filter(|line| lines.iter().all(|own| key(own) != key(line)));
    let body: String = usual
        .chain(lines)
        .map(|line| format!("    {line}\n"))
        .collect();
    format!("Job Id: {id}\n{body}\n")
}
