//! `jobs submit`

use std::{
    ffi::OsString,
    fs::File,
    io::{
        Read, {self},
    },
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
/// On both schedulers the job starts in the current directory, under its #! interpreter, with your present
/// environment, and writes both streams to one file. Flags beat the script's directives. A script saved with CRLF or
/// a BOM runs as a clean one does. Flags after the script are for this command too; the script's own go after --.
///
/// Where they differ: after a job that fails, Slurm never starts one submitted with --after, and Grid Engine starts
/// it all the same. A task's number is in SLURM_ARRAY_TASK_ID or SGE_TASK_ID. Grid Engine has no task 0, appends to
/// an old log, and shows a job's environment to other users. It also needs a job for each range of tasks; their ids
/// are printed joined by commas, as every command takes them. Slurm rounds --time up to whole minutes.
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
    /// Run this line of sh in place of a script
    #[arg(long, value_name = "COMMAND", conflicts_with_all = ["script", "arguments"], value_parser = args::filled)]
    wrap: Option<String>,
    /// Run only the tasks of this ended array that did not complete, with the script and flags given now
    #[arg(long, value_name = "ID", value_parser = args::word, add = Complete::Unfinished)]
    retry: Vec<String>,
    /// Wait for it to end, and exit as the wait command does
    #[arg(long)]
    wait: bool,
    /// Make the checks, print the native command, and submit nothing
    #[arg(long)]
    dry_run: bool,
    /// Skip the checks of directories, queues, nodes and directives
    #[arg(long)]
    no_checks: bool,
    #[command(flatten)]
    settings: SettingFlags,
    /// GPUs on each node
    #[arg(long, value_name = "N", value_parser = settings::count)]
    gpus: Option<u32>,
    /// The site's resource for --gpus [env: JOBS_GPU_RESOURCE]
    #[arg(long, value_name = "NAME", value_parser = args::word)]
    gpu_resource: Option<String>,
    /// Run on this node
    #[arg(short = 'w', long, value_parser = args::word, add = Complete::Nodes)]
    node: Option<String>,
    /// Run these tasks, such as 1-100 or 1-9:2; with %10 after them, ten at a time
    #[arg(short, long, value_name = "TASKS", value_parser = array)]
    array: Option<(TaskSet, Option<u32>)>,
    /// Submit it held
    #[arg(long)]
    hold: bool,
    /// Give it a fresh login's environment in place of yours
    #[arg(long)]
    no_env: bool,
    /// Pass one argument to sbatch or qsub; repeat it for each word
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, value_parser = args::filled)]
    native: Vec<String>,
    #[arg(skip)]
    output_follows_script: bool,
}

impl Args {
    /// Notes what depends on the order of the arguments, which the fields do not show.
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
    let (after, retry) = (
        args.settings.after(cx)?,
        ids::of_flag(cx, "--retry", &args.retry)?,
    );
    if args.dry_run {
        cx.clusters.start_dry_run();
    } else {
        action::refuse_in_demo(&*cx.machine, "submit")?;
    }
    let Some((cluster, asked)) = request::prepare_submission(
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
        request::protect_output(&cx.ui, &submission, &asked)?;
    }
    let mut submitted = cluster.submitter()?.submit(&submission, &asked);
    cx.ui.print_warnings();
    submitted
        .items
        .iter_mut()
        .for_each(|id| id.prefix = cx.clusters.prefix(cluster.id).map(String::from));
    let (ids, mut exit) = (submitted.items, cx.ui.errors(&submitted.failures));
    if ids.is_empty() {
        return if exit == Exit::Done {
            print(cx, &[]).map(|()| exit)
        } else {
            Ok(exit)
        };
    }
    // From here on the job exists, and no failure may hide that.
    let printed = |id: &IdSpec| {
        id.cluster_name
            .iter()
            .fold(id.to_string(), |id, cluster| format!("{id};{cluster}"))
    };
    let list = ids.iter().map(printed).collect::<Vec<_>>().join(",");
    let even_so = |error: Error| Error {
        message: format!("job {list} was submitted, but {error}"),
        ..error
    };
    if cx.format == Format::Table {
        exit = exit.max(cx.ui.failure(output::lines([&list]).map_err(even_so)));
    }
    let mut jobs = Vec::new();
    if args.wait && exit == Exit::Done {
        (exit, jobs) = match track::for_ids(&cx.clusters, ids.clone(), None) {
            Ok(waited) => (waited.report(&cx.clusters), waited.jobs),
            Err(error) => (
                cx.ui.error(&even_so(Error {
                    kind: ErrorKind::Unavailable,
                    ..error
                })),
                jobs,
            ),
        };
    }
    if jobs.is_empty() && cx.format != Format::Table {
        jobs = records(cx, cluster, &ids, &asked);
    }
    Ok(exit.max(cx.ui.failure(print(cx, &jobs).map_err(even_so))))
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
            // A name such as /dev/stdin means another file to another process.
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
    input.take(script::MOST_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// One record for each new job. The job exists even if it cannot be listed, and its id must not be lost.
fn records(cx: &Context, cluster: &Cluster, ids: &[IdSpec], asked: &EffectiveRequest) -> Vec<Job> {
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
                name: asked.name.as_str().into(),
                ..Job::default()
            })
    };
    ids.iter().map(record).collect()
}

/// Prints records for programs. For people, the id is all that goes to stdout.
fn print(cx: &Context, jobs: &[Job]) -> Result<()> {
    if cx.format != Format::Table {
        output::job::VIEW
            .layout(cx.format)
            .print(jobs, &cx.machine.viewer())?;
    }
    Ok(())
}
