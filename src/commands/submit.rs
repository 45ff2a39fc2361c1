//! `jobs submit`

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::{
    Context, args,
    args::{ids, settings, settings::SettingFlags},
};
use crate::{
    action,
    clusters::Cluster,
    error::{Error, ErrorKind, Exit, Result},
    model::{
        EffectiveRequest, Fields, IdSpec, Job, JobId, Part, Script, Selection, Submission, TaskSet,
        rollup, script,
    },
    output,
    output::Format,
    request,
    shell::Complete,
    track,
};

/// Check a script, submit it, and print the new job's id
///
/// Give a script, or a command with --wrap. Flags override the #SBATCH or #$ directives in the script. Put the
/// script's own arguments after --, because all other flags belong to this command.
///
/// On both schedulers, the job starts in the current directory with your current environment. It runs under the
/// interpreter in its #! line, and writes its output and its errors to one file. A script with Windows line ends
/// (CRLF) or a byte order mark (BOM) also works.
///
/// On Slurm, the number of an array task is in SLURM_ARRAY_TASK_ID. A job submitted with --after never starts if
/// the earlier job fails. --time is rounded up to whole minutes.
///
/// On Grid Engine, the number of an array task is in SGE_TASK_ID, and there is no task 0. A job submitted with
/// --after starts even if the earlier job fails. Output is appended to an existing log, and other users can see the
/// job's environment. Each range of tasks becomes a separate job. The ids are printed as one comma-separated list,
/// which every command accepts.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs submit align.sh -- sample7
  jobs submit --wrap 'make -j4' --cpus 4 --memory 8G --time 2h --wait
  id=$(jobs submit align.sh --array 1-100%10 --output logs/)
  jobs submit merge.sh --after $id
  jobs submit align.sh --retry $id            only the tasks that did not complete
  jobs submit align.sh --native=--exclusive")]
pub struct Args {
    /// The script, or - to read it from stdin
    #[arg(required_unless_present = "wrap")]
    script: Option<PathBuf>,
    /// The script's arguments
    #[arg(last = true, value_name = "ARG", value_hint = clap::ValueHint::AnyPath)]
    arguments: Vec<OsString>,
    /// Run this sh command line instead of a script
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["script", "arguments"], value_parser = args::filled)]
    wrap: Option<String>,
    /// Run again the tasks of this ended array that did not complete, with the script and flags that you give now
    #[arg(long, value_name = "ID", value_parser = args::word, add = Complete::Unfinished)]
    retry: Vec<String>,
    /// Wait until the job ends, and use the exit codes of the wait command
    #[arg(long)]
    wait: bool,
    /// Run the checks and print the sbatch or qsub command, but do not submit
    #[arg(long)]
    dry_run: bool,
    /// Skip the checks of directories, queues, nodes and directives
    #[arg(long)]
    no_checks: bool,
    #[command(flatten)]
    settings: SettingFlags,
    /// The number of GPUs on each node
    #[arg(long, value_name = "N", value_parser = settings::count)]
    gpus: Option<u32>,
    /// The name of the resource that --gpus requests at your site [env: JOBS_GPU_RESOURCE]
    #[arg(long, value_name = "NAME", value_parser = args::word)]
    gpu_resource: Option<String>,
    /// Run on this node
    #[arg(short = 'w', long, value_parser = args::word, add = Complete::Nodes)]
    node: Option<String>,
    /// Submit an array with these tasks, such as 1-100 or 1-9:2; 1-100%10 runs at most 10 at a time
    #[arg(short, long, value_name = "TASKS", value_parser = array)]
    array: Option<(TaskSet, Option<u32>)>,
    /// Submit the job in the held state
    #[arg(long)]
    hold: bool,
    /// Give the job a new login environment instead of your current one
    #[arg(long)]
    no_env: bool,
    /// Pass one argument to sbatch or qsub; repeat it for each word
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, value_parser = args::filled)]
    native: Vec<String>,
    #[arg(skip)]
    output_follows_script: bool,
}

impl Args {
    /// Records whether `--output` came after the script, where it may have been meant for the script.
    pub fn note_order(&mut self, matches: &clap::ArgMatches) {
        let script = matches.index_of("script");
        self.output_follows_script = script.is_some() && matches.index_of("output") > script;
    }
}

fn array(text: &str) -> Result<(TaskSet, Option<u32>)> {
    TaskSet::parse_throttled(text.trim()).ok_or_else(|| {
        Error::usage(format!("'{text:.60}' is not a set of tasks"))
            .hint("write 1-100, 1-100%10, 2-40:2 or 3,7,9")
    })
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let mut submission = submission(cx, &args)?;
    let after = args.settings.after(cx)?;
    let retry = ids::of_flag(cx, "--retry", &args.retry)?;
    if args.dry_run {
        cx.clusters.start_dry_run();
    } else {
        action::refuse_in_demo(&*cx.machine, "submit")?;
    }
    let Some((cluster, effective)) = request::prepare_submission(
        &cx.clusters,
        &mut submission,
        after,
        &retry,
        !args.no_checks,
    )?
    else {
        cx.ui
            .note("everything completed, so there is nothing to run again");
        return print(cx, &[]).map(|()| Exit::Done);
    };
    if args.output_follows_script && !cx.machine.is_demo() {
        request::protect_output(&cx.ui, &submission, &effective)?;
    }
    let submitted = cluster.submitter()?.submit(&submission, &effective);
    cx.ui.print_warnings();
    let mut ids = submitted.items;
    for id in &mut ids {
        id.prefix = cx.clusters.prefix(cluster.id).map(String::from);
    }
    let mut exit = cx.ui.errors(&submitted.failures);
    if ids.is_empty() {
        return if exit == Exit::Done {
            print(cx, &[]).map(|()| exit)
        } else {
            Ok(exit)
        };
    }
    // The job now exists. Every later error must say so, or the user may submit it twice.
    let printed = |id: &IdSpec| match &id.cluster_name {
        Some(cluster) => format!("{id};{cluster}"),
        None => id.to_string(),
    };
    let list = ids.iter().map(printed).collect::<Vec<_>>().join(",");
    let mention_job = |error: Error| Error {
        message: format!("job {list} was submitted, but {error}"),
        ..error
    };
    if cx.format == Format::Table {
        exit = exit.max(cx.ui.failure(output::lines([&list]).map_err(mention_job)));
    }
    let mut jobs = Vec::new();
    if args.wait && exit == Exit::Done {
        match track::for_ids(&cx.clusters, ids.clone(), None) {
            Ok(waited) => {
                exit = waited.report(&cx.clusters);
                jobs = waited.jobs;
            }
            Err(error) => {
                exit = cx.ui.error(&mention_job(Error {
                    kind: ErrorKind::Unavailable,
                    ..error
                }));
            }
        }
    }
    if jobs.is_empty() && cx.format != Format::Table {
        jobs = records(cx, cluster, &ids, &effective);
    }
    Ok(exit.max(cx.ui.failure(print(cx, &jobs).map_err(mention_job))))
}

fn submission(cx: &Context, args: &Args) -> Result<Submission> {
    let mut settings = args.settings.settings(cx)?;
    settings.site_names.gpus = args
        .gpu_resource
        .clone()
        .or(args::setting("JOBS_GPU_RESOURCE", args::word)?);
    settings.throttle = settings
        .throttle
        .or(args.array.as_ref().and_then(|(_, throttle)| *throttle));
    let script = match &args.wrap {
        Some(command) => Script::of_command(command),
        None => {
            let path = args
                .script
                .as_deref()
                .filter(|path| path.as_os_str() != "-");
            let bytes = read_script(path).map_err(|error| {
                Error::usage(format!(
                    "cannot read {}: {error}",
                    path.map_or("stdin".into(), |path| path.to_string_lossy())
                ))
                .hint("name a script, or run a command with --wrap")
            })?;
            // A path such as /dev/stdin names a different file in the scheduler's process.
            let is_file = |path: &&Path| {
                path.is_file() && !path.starts_with("/dev") && !path.starts_with("/proc")
            };
            Script::of_bytes(&bytes, path.filter(is_file).map(PathBuf::from))?
        }
    };
    Ok(Submission {
        script,
        arguments: args.arguments.clone(),
        settings,
        gpus: args.gpus,
        node: args.node.clone(),
        tasks: args.array.as_ref().map(|(tasks, _)| tasks.clone()),
        hold: args.hold,
        fresh_environment: args.no_env,
        native: args.native.clone(),
        dry_run: args.dry_run,
    })
}

/// Reads a file, a pipe or stdin, up to one byte more than a script may have.
fn read_script(path: Option<&Path>) -> io::Result<Vec<u8>> {
    let input: Box<dyn Read> = match path {
        Some(path) => Box::new(File::open(path)?),
        None => Box::new(io::stdin()),
    };
    let mut bytes = Vec::new();
    input.take(script::MAX_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Returns one record for each new job. A job that cannot be listed gets a minimal record, so that
/// its id is still printed.
fn records(
    cx: &Context,
    cluster: &Cluster,
    ids: &[IdSpec],
    effective: &EffectiveRequest,
) -> Vec<Job> {
    let found = cx
        .clusters
        .select(&Selection::of_ids(ids.to_vec()), Fields::FULL)
        .unwrap_or_default()
        .jobs;
    let rows = rollup::roll_up(found);
    let record = |id: &IdSpec| {
        rows.iter()
            .find(|job| job.id.number == id.number)
            .cloned()
            .unwrap_or_else(|| Job {
                cluster: cluster.id,
                cluster_name: id.cluster_name.as_deref().unwrap_or_default().into(),
                id: JobId {
                    prefix: cx.clusters.prefix(cluster.id),
                    number: id.number,
                    part: Part::Whole,
                },
                name: effective.name.as_str().into(),
                ..Job::default()
            })
    };
    ids.iter().map(record).collect()
}

/// Prints the records as JSON or CSV. In table format, only the id goes to stdout.
fn print(cx: &Context, jobs: &[Job]) -> Result<()> {
    if cx.format != Format::Table {
        output::job::VIEW
            .layout(cx.format)
            .print(jobs, &cx.machine.viewer())?;
    }
    Ok(())
}
