//! Very many jobs in one action: few calls, no argument too long, and no stop at a job that has just gone.

use crate::support::*;

/// Linux's limit for one argument. That for all of them is at least as large.
const MOST_BYTES: usize = 128 << 10;
const STALE: u32 = 40_000_007;

fn numbers() -> impl Iterator<Item = u32> {
    40_000_001..=40_010_000
}

fn assert_cancelled_in_batches(fake: &Fake, program: &str) {
    let ids: String = numbers().map(|number| format!("{number}\n")).collect();
    let outcomes = fake
        .command("jobs kill - --json --timeout 5m")
        .stdin(&ids)
        .run()
        .ok()
        .column("outcome");
    assert!(
        outcomes
            == numbers()
                .map(|number| if number == STALE { "unchanged" } else { "done" })
                .collect::<Vec<_>>()
    );
    let (calls, sent) = (fake.calls(), fake.calls_to(program).concat());
    assert!(
        sent.iter()
            .filter(|word| !word.starts_with('-'))
            .eq(ids.lines())
    );
    assert!(calls.len() <= 10, "{} calls", calls.len());
    assert!(calls.iter().all(|call| call.join(" ").len() < MOST_BYTES));
}

#[test]
fn slurm_gets_ten_thousand_jobs_in_a_few_calls() {
    let fake = Fake::idle_slurm();
    fake.squeue(&["JobID=NUMBER State=PD"]);
    let (first, last) = (numbers().min().unwrap(), numbers().max().unwrap());
    let repeat = format!(
        r#"{{ for (n = {first}; n <= {last}; n++) {{ row = $0; gsub(/NUMBER/, n, row); print row }} }}"#
    );
    fake.wrap(
        "squeue",
        &format!(r#"[ -e cancelled ] || real "$@" | awk '{repeat}'"#),
    );
    let complaint =
        format!("scancel: error: Kill job error on job id {STALE}: Invalid job id specified");
    fake.on("scancel", "*")
        .script(&format!("touch cancelled; echo '{complaint}' >&2"));
    assert_cancelled_in_batches(&fake, "scancel");
}

#[test]
fn grid_engine_gets_ten_thousand_jobs_in_a_few_calls() {
    let fake = Fake::idle_sge();
    let rows: String = numbers()
        .map(|number| job_row(&format!("JB_job_number={number}"), ""))
        .collect();
    fake.write("queue.xml", listing("", &rows));
    fake.write("empty.xml", listing("", ""));
    fake.on("qstat", "*").script("cat queue.xml");
    fake.on("qdel", "*").script(&format!(
        "cat empty.xml >queue.xml; echo 'denied: job \"{STALE}\" does not exist'; exit 1"
    ));
    assert_cancelled_in_batches(&fake, "qdel");
}
