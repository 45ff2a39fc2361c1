//! The command line. Each command has one module, with its arguments, its help and a `run` function.

mod args;
mod check_dependencies;
mod clusters;
mod doctor;
mod exec;
mod forward;
#[cfg(test)]
mod generated_tests;
mod gpus;
mod hold;
mod init;
#[cfg(test)]
mod interface_tests;
mod kill;
mod limits;
mod logs;
mod ls;
mod new_jobs;
mod nodes;
mod overview;
mod parsing;
mod profile;
mod queues;
mod release;
mod requeue;
mod reservations;
mod resume;
mod retry;
mod script;
mod serve;
mod shell;
mod show;
mod soonest;
mod status;
mod submit;
mod summary;
mod suspend;
mod terminal;
mod top;
mod update;
mod usage;
mod wait;
mod watch;
mod why;

use std::sync::Arc;

use clap::{Parser, Subcommand};

pub use self::parsing::{command, parse};
use crate::{
    backend::remote::protocol::{Client, Forwarded},
    clusters::{Clusters, Options},
    config::Config,
    error::{Exit, Result},
    machine::Machine,
    output::Format,
    parallel::both,
    ui::Ui,
};

/// One command for batch jobs on Slurm, Grid Engine and PBS
#[derive(Parser)]
#[command(version, max_term_width = 100)]
#[command(after_help = "Examples:
  jobs ls                 your active jobs
  jobs why                why jobs are pending or failed, and what to do
  jobs logs 12 -f         follow a job's output
  jobs kill 12            cancel a job
  jobs --demo ls          try it without a cluster

Shells have a builtin named jobs. The name hpc-jobs always works, and 'hpc-jobs init --help' shows how to use 'jobs'.

Exit codes: 0 done, 1 not found or refused, 2 bad usage, 3 no answer from the scheduler,
4 a job that you waited for did not succeed, 124 the wait timed out.")]
pub struct Cli<C: Subcommand = Command> {
    #[command(subcommand)]
    command: C,
    #[command(flatten)]
    global: args::Global,
}

/// Declares the commands twice. Parsing a `Command` builds the arguments of only the one that is
/// used, so the program starts faster. Help and completion need those of `EveryCommand`.
macro_rules! commands {
    ($($name:ident($args:ty),)*) => {
        #[derive(Subcommand)]
        #[command(defer = true)]
        pub enum Command { $($name($args),)* }

        #[derive(Subcommand)]
        enum EveryCommand { $($name($args),)* }
    };
}

commands! {
    Ls(ls::Args),
    Show(show::Args),
    Why(why::Args),
    Usage(usage::Args),
    Summary(summary::Args),
    Logs(logs::Args),
    Kill(kill::Args),
    Hold(hold::Args),
    Release(release::Args),
    Suspend(suspend::Args),
    Resume(resume::Args),
    Requeue(requeue::Args),
    Update(Box<update::Args>),
    Submit(Box<submit::Args>),
    Retry(Box<retry::Args>),
    Script(script::Args),
    Shell(Box<shell::Args>),
    CheckDependencies(check_dependencies::Args),
    Wait(wait::Args),
    Status(status::Args),
    Watch(watch::Args),
    Exec(exec::Args),
    Top(top::Args),
    Nodes(nodes::Args),
    Queues(queues::Args),
    Gpus(gpus::Args),
    Reservations(reservations::Args),
    Limits(limits::Args),
    Clusters(clusters::Args),
    Profile(profile::Args),
    Doctor(doctor::Args),
    Init(init::Args),
    Serve(serve::Args),
}

/// What every command works with.
pub struct Context {
    pub machine: Arc<dyn Machine>,
    pub ui: Arc<Ui>,
    pub clusters: Clusters,
    pub format: Format,
    /// Set if the command line came from a client on another machine.
    pub forwarded: Option<Forwarded>,
}

impl Context {
    /// Runs a query while the name service looks up the user's name, which printing needs later.
    fn with_name_lookup<T>(&self, query: impl FnOnce() -> T) -> T {
        let (_, answer) = both(|| self.machine.user(), query);
        answer
    }

    fn open(options: Options, ui: Ui, config: Config, format: Format) -> Result<Context> {
        let clusters = Clusters::open(options, Arc::new(ui), config)?;
        Ok(Context {
            machine: clusters.machine.clone(),
            ui: clusters.ui.clone(),
            clusters,
            format,
            forwarded: None,
        })
    }

    /// The context for the work of a client on another machine.
    fn for_client(client: &Client, ui: Ui, config: Config) -> Result<Context> {
        crate::program::adopt_name(&client.program);
        client.zone.adopt();
        let options = Options {
            is_demo: false,
            kind: Some(&client.kind),
            limits_remote_kind: true,
            names: &[],
            served_as: Some(&client.label),
            timeout: client.timeout,
        };
        Context::open(options, ui, config, Format::Table)
    }
}

pub fn run(
    Cli {
        command,
        mut global,
    }: Cli,
) -> Result<Exit> {
    // `init` runs at every login, so it must not read the configuration or search for schedulers.
    match &command {
        Command::Init(args) => return init::run(args),
        Command::Serve(_) => return serve::run(),
        Command::Clusters(args) if args.change.is_none() => global.prefer_all_clusters(),
        Command::Clusters(_) | Command::CheckDependencies(_) => global.use_local_clusters(),
        _ => {}
    }
    let scheduler = global.scheduler();
    let config = match Config::load(crate::output::job::check_column) {
        // `doctor` reports a bad configuration itself.
        Err(_) if matches!(command, Command::Doctor(_)) => Config::default(),
        config => config?,
    };
    // The context is leaked because a thread that waits for a scheduler may outlive the command.
    let cx: &'static Context = Box::leak(Box::new(global.context(config)?));
    let result = match command {
        Command::Ls(args) => ls::run(cx, args),
        Command::Show(args) => show::run(cx, args),
        Command::Why(args) => why::run(cx, args),
        Command::Usage(args) => usage::run(cx, args),
        Command::Summary(args) => summary::run(cx, args),
        Command::Logs(args) => logs::run(cx, args),
        Command::Kill(args) => kill::run(cx, args),
        Command::Hold(args) => hold::run(cx, args),
        Command::Release(args) => release::run(cx, args),
        Command::Suspend(args) => suspend::run(cx, args),
        Command::Resume(args) => resume::run(cx, args),
        Command::Requeue(args) => requeue::run(cx, args),
        Command::Update(args) => update::run(cx, *args),
        Command::Submit(args) => submit::run(cx, *args),
        Command::Retry(args) => retry::run(cx, *args),
        Command::Script(args) => script::run(cx, args),
        Command::Shell(args) => shell::run(cx, *args),
        Command::CheckDependencies(args) => check_dependencies::run(cx, args),
        Command::Wait(args) => wait::run(cx, args),
        Command::Status(args) => status::run(cx, args),
        Command::Watch(args) => watch::run(cx, args),
        Command::Exec(args) => exec::run(cx, args),
        Command::Top(args) => top::run(cx, args),
        Command::Nodes(args) => nodes::run(cx, args),
        Command::Queues(args) => queues::run(cx, args),
        Command::Gpus(args) => gpus::run(cx, args),
        Command::Reservations(args) => reservations::run(cx, args),
        Command::Limits(args) => limits::run(cx, args),
        Command::Profile(args) => profile::run(cx, args),
        Command::Doctor(args) => doctor::run(cx, args),
        Command::Clusters(args) => clusters::run(cx, args, scheduler),
        Command::Init(_) | Command::Serve(_) => unreachable!("these have returned above"),
    };
    cx.ui.print_warnings();
    result.map(|exit| exit.max(cx.ui.errors(cx.clusters.unlisted.get())))
}
