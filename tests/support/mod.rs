//! The harness that every suite shares. A suite is `tests/NAME/main.rs`, with one module a feature.
//!
//! # Running things
//!
//! [`Fake`] (fake programs, no cluster) and [`Real`] (one real scheduler) both deref to a [`Sandbox`]: a fresh work
//! directory and a cleared environment with `jobs` on `PATH`. Command lines are split by a shell's quoting rules
//! and nothing is expanded.
//!
//! ```ignore
//! c.jobs("ls -n 'two words'").ok().assert_stdout_has("running");
//! c.jobs(format!("kill {id}")).exits(1).assert_stderr_has("hint");
//! let rows = c.jobs("ls --json").ok().json();
//! c.run("squeue -h");                                  // any program
//! c.sh("env jobs ls | head -1");                       // through bash, with pipefail
//! c.command("jobs kill -").user(User::Bob).env("TZ", "UTC").stdin("12\n").run();
//! let child = c.command("jobs wait 12").spawn();       // .stdout(), .signal(Signal::INT), .wait()
//! let terminal = c.command("bash --norc").terminal(80, 24);
//! terminal.enter("env jobs ls").await_text("STATE");   // .keys("Tab C-c"), .screen(), .resize(..), .wait()
//! ```
//!
//! # Fake programs
//!
//! ```ignore
//! let fake = Fake::slurm();
//! fake.on("squeue", "*").prints("...");                // the pattern is a glob over all arguments
//! fake.on("scancel", "*12*").fails(1, "scancel: error: ...");
//! fake.on("sacct", "*").script("sleep 60");
//! assert_eq!(fake.calls_to("scancel"), [["12"]]);
//! ```
//!
//! A whole fake cluster answers in whatever format it is asked for. Jobs are given by their native fields.
//!
//! ```ignore
//! let slurm = Fake::idle_slurm();
//! slurm.squeue(&["JobID=12 State=PD Reason=Priority"]).sacct(&["JobID=9 State=FAILED ExitCode=3:0"]);
//! slurm.jobs("ls 9 --json").ok().assert_fields(json!({"state": "failed", "exit_code": 3}));
//! let sge = Fake::idle_sge();
//! sge.qstat(&["state=hqw tasks=1-9:2"]).accounting(Family::Univa, &["jobnumber=9 failed=44"]);
//! sge.wrap("qstat", r#"echo Welcome; real "$@""#);
//! ```
//!
//! A test that needs tmux, jq or a shell other than sh and bash is marked `#[ignore = "needs tmux"]`, so that plain
//! `cargo test` passes anywhere. `tests/run` runs it.
//!
//! # Real schedulers
//!
//! ```ignore
//! use crate::support::*;
//!
//! on_all!(needs: [Scripts, Actions]; kill_ends_a_running_job);   // or on_slurm!(..), on_sge!(..), on_pbs!(..)
//!
//! fn kill_ends_a_running_job(c: &Real) {
//!     let id = c.sleeper().cpus(2).start();            // or c.job("exit 3").submit(), or .finish()
//!     c.jobs(format!("kill {id}")).ok();
//!     c.await_gone(id);                                // (id, task) names one task
//! }
//! ```
//!
//! A test runs on every scheduler that has each [`Ability`] that it needs. What differs between schedulers comes from
//! the scheduler's profile in [`profiles`], or from a `match` with no `_` arm.
//!
//! ```ignore
//! c.sleeper().queue(c.profile.short_queue).submit();
//! c.run(format!("{} {id}", c.installed().release)).ok();
//! let state = match c.scheduler() { Scheduler::Slurm => "failed", Scheduler::Sge | Scheduler::Pbs => "error" };
//! ```
//!
//! The tests of a suite share one cluster and run side by side, so select jobs by id or by a [`unique`] name, and
//! leave slots for the others. A test that needs the cluster to itself, or breaks it ([`Real::stop`]), belongs in
//! the `faults` suite.
//!
//! # Site profiles
//!
//! A cluster has one [`Site`] profile. Tests of what a site profile adds belong in the `sites` suite, which also runs
//! one test at a time.
//!
//! ```ignore
//! on_slurm!([Crowded]: a_booting_node_is_in_service);  // or [Plain | Private]; with no list, on every site
//! on_all!(needs: [Installed], sites: Crowded; an_older_job_has_the_first_number);
//!
//! let cpus = if c.site() == Site::Crowded { 2 } else { 1 };
//! c.as_root("sinfo -h -o %C").run().ok();              // root sees what a site hides from users
//! ```

// Each suite uses a different part of the harness.
#![allow(dead_code, unused_imports, unused_macros)]

mod call;
mod fake;
mod fake_sge;
mod fake_slurm;
mod fault;
mod fields;
mod native;
pub mod profiles;
mod real;
mod run;
mod sandbox;
mod shell;
mod site;
mod submit;
mod terminal;
mod wait;
mod why;

pub use call::{Call, Child, User};
pub use fake::Fake;
pub use fake_sge::{Family, job_row, listing, raw, tag, xml};
pub use fault::Daemon;
pub use native::State;
pub use profiles::{Ability, Scheduler};
pub(crate) use profiles::{on_all, on_one, on_other_sites, on_pbs, on_profile, on_sge, on_slurm};
pub use real::Real;
pub use run::Run;
pub use rustix::process::Signal;
pub use sandbox::{Sandbox, unique};
pub(crate) use shell::in_shells;
pub use shell::{Session, Shell};
pub use site::Site;
pub use submit::Job;
pub use terminal::Terminal;
pub use wait::{eventually, poll};
