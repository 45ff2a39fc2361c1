//! Every reading command and `kill`, with each daemon stopped and then gone.

use std::fs;

use serde_json::json;

use crate::support::*;

on_all!(needs: [Installed];
    a_slow_call_shows_a_spinner_until_its_answer,
    a_signal_ends_jobs_and_its_children,
);
on_all!(needs: [Actions, Sites]; a_silent_scheduler_leaves_the_other);
on_all!(needs: [Scripts, Actions, Installed]; a_silent_controller_is_named_and_leaves_the_history);
on_all!(needs: [Scripts, Actions, Nodes, Installed]; ctrl_c_ends_jobs_and_its_children);
on_slurm!(
    a_silent_database_is_named_and_leaves_the_active_jobs,
    a_silent_munge_is_named
);

/// Every process that `jobs` starts inherits this variable, which holds the test's own directory.
const MARK: &str = "STARTED_BY";

fn marked(c: &Real, line: &str) -> Call {
    c.command(format!("env {MARK}={} jobs {line}", c.dir().display()))
}

/// The names of the marked processes, less those that have been sent SIGKILL and have yet to notice.
fn processes(c: &Real) -> Vec<String> {
    let mark = format!("{MARK}={}\0", c.dir().display());
    let name = |process: fs::DirEntry| {
        let read = |name| fs::read_to_string(process.path().join(name)).ok();
        read("environ").filter(|variables| variables.contains(&mark))?;
        let status = read("status")?;
        let field = |name| {
            status
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .map(str::trim)
        };
        let pending = u64::from_str_radix(field("ShdPnd:")?, 16).ok()?;
        field("Name:")
            .filter(|_| pending >> (Signal::KILL.as_raw() - 1) & 1 == 0)
            .map(String::from)
    };
    fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(name)
        .collect()
}

#[track_caller]
fn assert_none_left(c: &Real) {
    assert_eq!(processes(c), [""; 0], "processes were left behind");
}

/// Runs the command lines side by side, since each may have to wait for its time-out.
fn all<const N: usize>(c: &Real, lines: [String; N]) -> [Run; N] {
    let runs = lines
        .map(|line| marked(c, &format!("--timeout 5s {line}")).spawn())
        .map(Child::wait);
    assert_none_left(c);
    runs
}

fn about(id: u64) -> [String; 6] {
    [
        "ls --json",
        "show --json",
        "why --json",
        "usage --json",
        "logs",
        "wait --json",
    ]
    .map(|line| format!("{line} {id}"))
}

#[track_caller]
fn assert_names(run: &Run, daemon: Daemon) {
    let said = run.stdout.clone() + &run.stderr;
    assert!(
        run.code == 3 && said.contains(daemon.name()),
        "expected exit code 3 and {}\n{run}",
        daemon.name()
    );
    assert!(!said.contains("no such job"), "{run}");
}

/// What is left when nothing can be learnt of a job.
fn assert_nothing_known(c: &Real, daemon: Daemon, id: u64, others: [&str; 3]) {
    let [ls, show, why, usage, logs, _] = about(id);
    let [a, b, d] = others.map(String::from);
    let [kill, reads @ ..] = all(
        c,
        [format!("kill {id}"), ls, show, why, usage, logs, a, b, d],
    );
    assert_names(&kill, daemon);
    for run in reads {
        assert_names(run.assert_stdout_is(""), daemon);
    }
}

fn a_silent_controller_is_named_and_leaves_the_history(c: &Real) {
    let (daemon, name) = (c.controller(), unique("past"));
    let (ended, active) = (
        c.job("echo hello; exit 3").name(&name).finish(),
        c.sleeper().start(),
    );
    // Slurm sends a short job's end to accounting some seconds ahead of its name and owner.
    eventually("the whole record", || {
        !c.is(Scheduler::Slurm) || c.run("sacct -PXo JobName").stdout.contains(&name)
    });
    for fault in [Real::stop, Real::end] {
        let fault = fault(c, daemon);
        assert_nothing_known(
            c,
            daemon,
            active,
            [
                "ls --json",
                "ls --all-users --json",
                "kill --yes -s running",
            ],
        );
        let [ls, show, why, usage, _, _] = about(ended);
        for run in all(c, [ls, show, why, usage, format!("ls -a -n {name} --json")]) {
            assert_names(&run, daemon);
            // sacct cannot run either where it gets its configuration from the controller. And PBS's history is in its server.
            if !c.fetches_configuration() && !c.is(Scheduler::Pbs) {
                run.assert_fields(json!({"id": ended.to_string(), "state": "failed"}));
            }
        }
        drop(fault);
        assert_eq!(c.state(active), Some(State::Running));
    }
}

fn a_silent_database_is_named_and_leaves_the_active_jobs(c: &Real) {
    for fault in [Real::stop, Real::end] {
        let name = unique("live");
        let id = c
            .job("echo hello; sleep 900")
            .name(&name)
            .output("log")
            .start();
        eventually("its output", || c.read("log").contains("hello"));
        let _fault = fault(c, Daemon::Slurmdbd);
        let [ls, show, why, usage, logs, _] = about(id);
        let (history, unknown) = (
            format!("ls -a -n {name} --json"),
            "ls 99999999 --json".into(),
        );
        let [ls, why, logs, unknown, history, show, usage] =
            all(c, [ls, why, logs, unknown, history, show, usage]);
        for run in [&ls, &why, &history, &show, &usage] {
            run.assert_fields(json!({"id": id.to_string(), "state": "running"}));
        }
        ls.ok().assert_stderr_is("");
        logs.ok().assert_stdout_is("hello\n");
        for run in [unknown, history, show, usage] {
            assert_names(&run, Daemon::Slurmdbd);
        }
        let [kill] = all(c, [format!("kill {id}")]);
        kill.ok().assert_stdout_has("cancelled");
        c.await_gone(id);
    }
}

fn a_silent_munge_is_named(c: &Real) {
    let (id, daemon) = (c.sleeper().held().submit(), c.authenticator());
    for fault in [Real::stop, Real::end] {
        let fault = fault(c, daemon);
        assert_nothing_known(c, daemon, id, ["ls --json", "ls -a --json", "why --json"]);
        drop(fault);
        assert_eq!(c.state(id), Some(State::Held));
    }
}

fn a_silent_scheduler_leaves_the_other(c: &Real) {
    let other = match c.scheduler() {
        Scheduler::Slurm => Scheduler::Sge,
        Scheduler::Sge => Scheduler::Slurm,
        Scheduler::Pbs => unreachable!("PBS lacks Sites"),
    };
    let (other, name) = (Real::new(other), unique("other"));
    let id = other.sleeper().name(&name).held().submit();
    let label = format!("{}:{id}", other.name());
    let _fault = c.stop(c.controller());
    let start = |line: String| {
        marked(c, &format!("--timeout 5s {line}"))
            .both_schedulers()
            .spawn()
    };
    let [ls, kill] = [format!("ls -n {name} --ids"), format!("kill {id}")]
        .map(start)
        .map(Child::wait);
    assert_names(ls.assert_stdout_is(&format!("{label}\n")), c.controller());
    // The number may mean a job of the silent scheduler.
    assert_names(kill.assert_stderr_has("JOBS_SCHEDULER"), c.controller());
    assert_eq!(other.state(id), Some(State::Held));
    start(format!("kill {label}")).wait().ok();
    other.await_gone(id);
    assert_none_left(c);
}

fn a_slow_call_shows_a_spinner_until_its_answer(c: &Real) {
    let id = c.sleeper().held().submit();
    let fault = c.stop(c.controller());
    let piped = marked(c, &format!("ls {id} --timeout 10m")).spawn();
    let terminal = marked(c, &format!("ls {id} --timeout 10m")).terminal(80, 24);
    let spinner = match c.scheduler() {
        Scheduler::Slurm => "waiting for squeue",
        Scheduler::Sge | Scheduler::Pbs => "waiting for q",
    };
    terminal.await_text(spinner);
    drop(fault);
    assert_eq!(terminal.wait(), 0);
    let screen = terminal.screen();
    assert!(
        screen.starts_with("ID") && !screen.contains("waiting for"),
        "{screen}"
    );
    piped.wait().ok().assert_stderr_is("");
}

fn await_native_call(c: &Real) {
    eventually("the native call", || {
        processes(c).iter().any(|name| name == c.installed().list)
    });
}

fn ctrl_c_ends_jobs_and_its_children(c: &Real) {
    let id = c.sleeper().held().submit();
    let fault = c.stop(c.controller());
    for line in about(id).into_iter().chain([
        format!("kill {id}"),
        "ls -a".into(),
        "queues".into(),
        "doctor".into(),
    ]) {
        let terminal = marked(c, &format!("--timeout 10m {line}")).terminal(80, 24);
        await_native_call(c);
        assert_eq!(terminal.keys("C-c").wait(), 130, "{line}");
        assert_none_left(c);
    }
    drop(fault);
    assert_eq!(c.state(id), Some(State::Held));
}

fn a_signal_ends_jobs_and_its_children(c: &Real) {
    let _fault = c.stop(c.controller());
    for signal in [Signal::TERM, Signal::HUP] {
        let child = marked(c, "ls -a --timeout 10m").spawn();
        await_native_call(c);
        child.signal(signal);
        child.wait().exits(128 + signal.as_raw());
        assert_none_left(c);
    }
}
