//! Awkward names, narrow terminals and the user's own settings spoil no listing.

use serde_json::Value;

use crate::support::*;

on_all!(needs: [Scripts, Arrays, Installed];
    awkward_names_come_through_json_whole,
    awkward_names_harm_no_row_of_csv,
    awkward_names_harm_no_row_of_a_table,
    a_table_fits_the_terminal_and_never_cuts_an_id,
    colour_is_for_terminals_unless_asked_for,
    the_users_settings_change_no_result,
    the_time_zone_changes_only_the_offset,
);

fn odd_names(c: &Real) -> &'static [&'static str] {
    match c.scheduler() {
        Scheduler::Slurm => &[
            "odd name|with,\"marks\"",
            "odd-données-测试",
            "=odd+1",
            "odd\nnewline",
            "odd\x1b[31mred",
            "odd-latin1-\u{fffd}",
        ],
        Scheduler::Sge => &[
            "odd<a>&\"marks\",x",
            "=odd+1",
            "odd-a-name-much-longer-than-the-ten-characters-that-qstat-shows",
        ],
        Scheduler::Pbs => &[
            "odd+1",
            "odd-a-name-much-longer-than-the-fifteen-characters-that-qstat-shows",
        ],
    }
}

fn awkward_names_come_through_json_whole(c: &Real) {
    let run = c.jobs("ls -a -n '*odd*' --json").ok();
    assert_eq!(run.column("name"), odd_names(c));
    run.assert_stdout_lacks("\x1b").assert_stderr_is("");
}

fn awkward_names_harm_no_row_of_csv(c: &Real) {
    let run = c.jobs("ls -a --csv").ok();
    // The reader refuses a row of another length, and bytes that are not UTF-8.
    let rows: Vec<_> = csv::Reader::from_reader(&run.stdout_bytes[..])
        .records()
        .map(Result::unwrap)
        .collect();
    assert_eq!(
        rows.iter().map(|row| &row[2]).collect::<Vec<_>>(),
        c.jobs("ls -a --json").ok().column("id")
    );
    let names: Vec<_> = rows
        .iter()
        .map(|row| &row[6])
        .filter(|name| name.contains("odd"))
        .collect();
    let expected = odd_names(c)
        .iter()
        .map(|name| name.replace('=', "'=").replace('\x1b', "\\x1b"));
    assert_eq!(names, expected.collect::<Vec<_>>());
}

fn awkward_names_harm_no_row_of_a_table(c: &Real) {
    let run = c.jobs("ls -n '*odd*' --no-header").ok();
    assert_eq!(run.lines().len(), odd_names(c).len(), "{run}");
    for (line, name) in run.lines().iter().zip(odd_names(c)) {
        let shown = name.replace('\n', "\\n").replace('\x1b', "\\x1b");
        assert!(
            line.contains(&shown) && line.ends_with("held by you"),
            "{line}"
        );
    }
}

fn a_table_fits_the_terminal_and_never_cuts_an_id(c: &Real) {
    let ids = c.jobs("ls -a --no-header -c id").ok();
    for width in [80, 160] {
        let terminal = c.command("jobs ls -a").terminal(width, 60);
        assert_eq!(terminal.wait(), 0);
        let screen = terminal.screen();
        // A row that is too long would wrap, and its rest would stand where an id belongs.
        let first_words: Vec<_> = screen
            .lines()
            .skip(1)
            .map(|line| line.split(' ').next().unwrap())
            .collect();
        assert_eq!(first_words, ids.lines(), "{screen}");
        // PBS's own reasons are longer than any terminal is wide.
        assert_eq!(
            screen.contains('…'),
            width == 80 || c.is(Scheduler::Pbs),
            "{screen}"
        );
    }
}

fn colour_is_for_terminals_unless_asked_for(c: &Real) {
    let is_coloured = |call: Call| {
        let terminal = call.terminal(100, 10);
        terminal.await_text("running");
        terminal.styled_screen().contains("\x1b[32m")
    };
    assert!(is_coloured(c.command("jobs ls -n running")));
    assert!(!is_coloured(
        c.command("jobs ls -n running").env("NO_COLOR", "1")
    ));
    assert!(!is_coloured(c.command("jobs ls -n running --color never")));
    c.jobs("ls -n running").ok().assert_stdout_lacks("\x1b");
    c.jobs("ls -n running --color always")
        .ok()
        .assert_stdout_has("\x1b[32m");
}

/// The listing, less what changes by itself from one moment to the next.
fn steady(call: Call) -> Vec<Value> {
    let run = call.run().ok();
    let mut records = run.assert_stderr_is("").json().as_array().unwrap().clone();
    for record in &mut records {
        for key in ["elapsed_seconds", "priority", "reason", "cause"] {
            record[key].take();
        }
    }
    // The controller forgets an ended job some time during the suite, and accounting has less to say of it.
    for record in records
        .iter_mut()
        .filter(|record| !record["ended_at"].is_null())
    {
        *record = ["id", "name", "state", "ended_at"]
            .iter()
            .map(|key| record[key].clone())
            .collect();
    }
    records
}

fn the_users_settings_change_no_result(c: &Real) {
    let plain = || c.command("jobs ls -a --json");
    let hostile = [
        ("SQUEUE_STATES", "RUNNING"),
        ("SQUEUE_USERS", "bob"),
        ("SQUEUE_PARTITION", "debug"),
        ("SQUEUE_FORMAT", "%i"),
        ("SQUEUE_FORMAT2", "Name"),
        ("SQUEUE_ARRAY", "1"),
        ("SACCT_FORMAT", "jobname"),
        ("SLURM_TIME_FORMAT", "relative"),
        ("SLURM_BITSTR_LEN", "8"),
        ("SGE_LONG_QNAMES", "4"),
        ("LC_ALL", "de_DE.ISO-8859-1"),
        ("LANGUAGE", "de"),
    ];
    let expected = steady(plain());
    assert_eq!(
        steady(
            hostile
                .iter()
                .fold(plain(), |call, (name, value)| call.env(name, value))
        ),
        expected
    );
    for defaults in [
        "-u bob -s r",
        "-q short.q -l arch=none -pe smp",
        "-g d -ext",
        "-f -t",
        "-urg -pri",
    ] {
        c.write(".sge_qstat", format!("# my defaults\n{defaults}\n"));
        assert_eq!(steady(plain().env("HOME", c.dir())), expected, "{defaults}");
    }
}

fn the_time_zone_changes_only_the_offset(c: &Real) {
    let times = |zone, offset| {
        let run = c
            .command("jobs ls -a -n running -n completed --json")
            .env("TZ", zone)
            .run()
            .ok();
        let texts = run.column("started_at");
        assert!(
            texts.len() == 2 && texts.iter().all(|text| text.ends_with(offset)),
            "{run}"
        );
        texts
            .iter()
            .map(|text| text.parse::<jiff::Timestamp>().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        times("Asia/Kolkata", "+05:30"),
        times("Pacific/Honolulu", "-10:00")
    );
}
