//! What the harness knows about each scheduler: its names, its native commands and its abilities.
//!
//! A profile shares no code with the product, so it can judge the product. To add one, write its file and name it
//! here: as a module, and in `on_all!`.

pub mod memory;
pub mod pbs;
pub mod sge;
pub mod slurm;

use std::ffi::OsString;
use std::path::Path;

use super::native::{Row, Target};
use super::{Daemon, Job, Real};

/// What a test can need of a scheduler. Every scheduler can list jobs, and its profile can add a waiting job and
/// cancel it.
pub enum Ability {
    /// It runs a job's script.
    Scripts,
    /// `jobs` can kill, hold and otherwise change its jobs.
    Actions,
    Arrays,
    /// `jobs submit` works.
    Submission,
    /// `jobs` can list its nodes and queues.
    Nodes,
    /// It has an [`Installation`]: daemons, native commands and real users.
    Installed,
    /// Its test cluster has the site profiles, and a second scheduler.
    Sites,
    /// Single tasks of an array can be held.
    TaskHolds,
    /// A job's owner may requeue it.
    Requeue,
    /// A job's dependencies can be removed, and a job whose dependency has failed stays in the queue.
    OpenDependencies,
    /// An interactive job needs no terminal, and passes on its exit code.
    InteractiveCommands,
}

/// The schedulers that are installed in the test cluster. Match on it with no `_` arm, so that the compiler asks for
/// the expected value of a new one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheduler {
    Slurm,
    Sge,
    Pbs,
}

impl Scheduler {
    pub fn profile(self) -> &'static Profile {
        match self {
            Scheduler::Slurm => &slurm::PROFILE,
            Scheduler::Sge => &sge::PROFILE,
            Scheduler::Pbs => &pbs::PROFILE,
        }
    }
}

pub struct Profile {
    /// The value of `JOBS_SCHEDULER`.
    pub name: &'static str,
    pub default_queue: &'static str,
    /// A second queue. If queues have time limits, its limit is between 10 and 30 minutes.
    pub short_queue: &'static str,
    /// The state that `jobs` gives a job that was cancelled before it started.
    pub state_if_cancelled_early: &'static str,
    /// Submits a job without `jobs`, and returns its number.
    pub(super) submit: fn(&Job) -> u64,
    /// Cancels a job of amy's without `jobs`.
    pub(super) cancel: fn(&Real, u64),
    /// The rows that the queue has for a job number. Ended jobs have none.
    pub(super) rows: fn(&Real, u64) -> Vec<Row>,
    /// Whether the end of a job or task is on record.
    pub(super) is_accounted: fn(&Real, Target) -> bool,
    pub(super) home: Home,
}

/// Where the tests of a scheduler run.
pub(super) enum Home {
    TestCluster(&'static Installation),
    /// On any machine. The function returns the variables that point `jobs` to a new, empty scheduler, whose files
    /// are in the given directory.
    Sandbox(fn(&Path) -> Vec<(&'static str, OsString)>),
}

/// The names and commands of a scheduler in the test cluster. A command that acts on a job takes its number last.
pub struct Installation {
    pub scheduler: Scheduler,
    pub controller: Daemon,
    pub gpu_queue: &'static str,
    pub gpu_node: &'static str,
    /// The queues of the `plain` site profile, as a hint lists them.
    pub queue_list: &'static str,
    pub list: &'static str,
    pub submit: &'static str,
    pub cancel: &'static str,
    /// The program that changes a job's settings.
    pub update: &'static str,
    pub show: &'static str,
    pub release: &'static str,
    pub requeue: &'static str,
    /// The flag of `submit` that gives a job the submitter's environment.
    pub export_all: &'static str,
    pub close_queue: fn(&str) -> String,
    pub open_queue: fn(&str) -> String,
    /// Commands that take a job's name, each with the text that precedes the job's number in its output.
    pub(super) searches: &'static [(&'static str, &'static str)],
}

/// Declares a profile's abilities, as in `abilities!($ slurm: Scripts, Arrays)`.
///
/// It defines the macro `if_able!([Arrays] ITEM)`, which keeps the item only if the profile has every ability in the
/// list. So a test that a scheduler cannot run does not exist for it, and is not counted as passed. The `$` is an
/// argument because a macro has no other way to write one into the macro that it defines.
macro_rules! abilities {
    ($d:tt $profile:ident: $($ability:ident),*) => {
        const _: &[super::Ability] = &[$(super::Ability::$ability),*];

        macro_rules! if_able {
            ([] $d test:item) => { $d test };
            $(([$ability $d($d rest:ident)*] $d test:item) => {
                $crate::support::profiles::$profile::if_able! { [$d($d rest)*] $d test }
            };)*
            ([$d($d lacking:ident)+] $d test:item) => {};
        }
        pub(crate) use if_able;
    };
}
use abilities;

/// The test of one function on one profile, if the profile has the abilities. It passes at once where `$skip` holds.
macro_rules! on_profile {
    ($(#[$attribute:meta])* $profile:ident, $test:ident, [$($need:ident),*], $skip:expr) => {
        const _: &[$crate::support::Ability] = &[$($crate::support::Ability::$need),*];

        $crate::support::profiles::$profile::if_able! {
            [$($need)*]
            $(#[$attribute])*
            #[test]
            fn $profile() {
                let real = $crate::support::Real::of(&$crate::support::profiles::$profile::PROFILE);
                let skip: fn(&$crate::support::Real) -> bool = $skip;
                if !skip(&real) {
                    super::$test(&real);
                }
            }
        }
    };
}

/// A condition for `on_profile!`: the site profile is not one of these.
macro_rules! on_other_sites {
    ($sites:pat) => {
        |real| {
            #[allow(unused_imports)]
            use $crate::support::Site::*;
            !matches!(real.site(), $sites)
        }
    };
}

/// Makes each `fn name(c: &Real)` into `name::slurm`, `name::sge` and so on, for every scheduler with these abilities.
///
/// ```ignore
/// on_all!(needs: [Scripts, Arrays]; first_test, second_test);
/// on_all!(needs: [Installed], sites: Plain | Crowded; a_test);     // passes at once on other site profiles
/// on_all!(needs: [Nodes], unless: Real::is_hidden; a_test);        // passes at once where this holds
/// ```
macro_rules! on_all {
    (needs: $needs:tt, unless: $skip:expr; $($test:ident),+ $(,)?) => {$(
        mod $test {
            #[allow(unused_imports)]
            use $crate::support::Real;
            use $crate::support::on_profile;

            on_profile!(#[ignore = "needs the test cluster: use tests/run"] slurm, $test, $needs, $skip);
            on_profile!(#[ignore = "needs the test cluster: use tests/run"] sge, $test, $needs, $skip);
            on_profile!(#[ignore = "needs an installed PBS: use tests/run"] pbs, $test, $needs, $skip);
            on_profile!(#[cfg(feature = "memory-backend")] memory, $test, $needs, $skip);
        }
    )+};
    (needs: $needs:tt, sites: $($site:ident)|+; $($test:ident),+ $(,)?) => {
        $crate::support::on_all!(
            needs: $needs, unless: $crate::support::on_other_sites!($($site)|+); $($test),+
        );
    };
    (needs: $needs:tt; $($test:ident),+ $(,)?) => {
        $crate::support::on_all!(needs: $needs, unless: |_| false; $($test),+);
    };
}

/// Tests for one scheduler of the test cluster. After `[Plain | Crowded]:` they pass at once on other site profiles.
macro_rules! on_one {
    ($profile:ident [$sites:pat]: $($test:ident),+ $(,)?) => {$(
        mod $test {
            $crate::support::on_profile!(
                #[ignore = "needs the test cluster: use tests/run"]
                $profile, $test, [], $crate::support::on_other_sites!($sites)
            );
        }
    )+};
    ($profile:ident $($test:ident),+ $(,)?) => { $crate::support::on_one!($profile [_]: $($test),+); };
}

macro_rules! on_slurm {
    ($($tests:tt)+) => { $crate::support::on_one!(slurm $($tests)+); };
}

macro_rules! on_sge {
    ($($tests:tt)+) => { $crate::support::on_one!(sge $($tests)+); };
}

macro_rules! on_pbs {
    ($($tests:tt)+) => { $crate::support::on_one!(pbs $($tests)+); };
}

pub(crate) use {on_all, on_one, on_other_sites, on_pbs, on_profile, on_sge, on_slurm};
