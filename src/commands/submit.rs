//! `jobs submit`

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use super::{
    Context, args,
    args::{JobFlags, ids},
    forward,
    new_jobs::NewJobs,
    soonest, terminal,
};
use crate::{
    action,
    backend::remote::{Session, protocol::Forwarded},
    clusters::Cluster,
    error::{Error, Exit, Result},
    model::{
        Script, Submission, TaskSet,
        script::{self, Origin},
    },
    output::Format,
    request::{self, LogFlag, Prepared},
    shell::Complete,
};

/// Check a script, submit it, and print the new job's id
///
/// Give a script, or a command with --wrap. Flags override the #SBATCH, #$ or #PBS directives in the script. Put the
/// script's own arguments after --, because all other flags belong to this command.
///
/// A script for another scheduler is translated: its directives, and variables such as SLURM_ARRAY_TASK_ID or
/// NSLOTS. Your file is not changed.
///
/// On every scheduler, the job starts in the current directory with your current environment. It runs under the
/// interpreter in its #! line, and writes its output and its errors to one file. A script with Windows line ends
/// (CRLF) or a byte order mark (BOM) also works.
///
/// On Slurm, the number of an array task is in SLURM_ARRAY_TASK_ID. --time is rounded up to whole minutes.
///
/// On PBS, the number of an array task is in PBS_ARRAY_INDEX. Output is appended to an existing file.
///
/// On Grid Engine, the number of an array task is in SGE_TASK_ID, and there is no task 0. Output is appended to an
/// existing log, and other users can see the job's environment. Each range of tasks becomes a separate job. The ids
/// are printed as one comma-separated list, which every command accepts.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  jobs submit align.sh -- sample7
  jobs submit --wrap 'make -j4' --cpus 4 --memory 8G --time 2h --wait
  id=$(jobs submit align.sh --array 1-100%10 --output logs/)
  jobs submit merge.sh --after-success $id
  jobs submit mpi.sh --nodes 2 --ntasks 32 --dry-run    would it be accepted, and when would it start?
  jobs submit old.sge --show-script > new.sh            the script in this scheduler's words")]
pub struct Args {
    /// The script, or - to read it from stdin. For a file on a cluster that you reach with ssh, write NAME:PATH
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
    /// Print the sbatch or qsub command, and ask whether the job would start (on Slurm also when); submit nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the script as it is translated for this scheduler; submit nothing
    #[arg(long, conflicts_with_all = ["dry_run", "no_checks", "retry", "wait"])]
    show_script: bool,
    /// Skip the checks of directories, queues and nodes, and do not translate the script
    #[arg(long)]
    no_checks: bool,
    #[command(flatten)]
    job: JobFlags,
    /// Submit an array with these tasks, such as 1-100 or 1-9:2; 1-100%10 runs at most 10 at a time
    #[arg(short, long, value_name = "TASKS", value_parser = array)]
    array: Option<(TaskSet, Option<u32>)>,
    /// Submit the job in the held state
    #[arg(long)]
    hold: bool,
    #[arg(skip)]
    logs_after_script: Vec<LogFlag>,
}

impl Args {
    /// Records the flags for logs that came after the script, where they may have been meant for it.
    pub fn note_order(&mut self, matches: &clap::ArgMatches) {
        let script = matches.index_of("script");
        for (name, flag) in [("output", LogFlag::Output), ("error", LogFlag::Error)] {
            if script.is_some() && matches.index_of(name) > script {
                self.logs_after_script.push(flag);
            }
        }
    }
}

fn array(text: &str) -> Result<(TaskSet, Option<u32>)> {
    TaskSet::parse_throttled(text.trim()).ok_or_else(|| {
        Error::usage(format!("'{text:.60}' is not a set of tasks"))
            .hint("write 1-100, 1-100%10, 2-40:2 or 3,7,9")
    })
}

pub fn run(cx: &Context, mut args: Args) -> Result<Exit> {
    let home = remote_script(cx, &mut args)?;
    let submission = submission(cx, &args, home.is_some())?;
    let is_local = home.is_none() && args.script.is_some();
    if is_local {
        forward::keep_stdin(&submission.script.bytes);
    }
    let after = args.job.settings.after(cx)?;
    let retry = ids::of_flag(cx, "--retry", &args.retry)?;
    if args.dry_run {
        cx.clusters.start_dry_run();
    } else if !args.show_script {
        action::refuse_in_demo(&*cx.machine, "submit")?;
    }
    let named = after.iter().flatten().map(|other| &other.id).chain(&retry);
    let sent = |remote: &Session| Forwarded {
        sent_script_bytes: is_local.then_some(submission.script.bytes.len() as u64),
        ..remote.forwarded()
    };
    let is_open = home.is_none() && named.clone().next().is_none();
    let wants_prospect = cx.forwarded.as_ref().is_some_and(|own| own.wants_prospect);
    if wants_prospect
        || (args.dry_run && is_open && cx.clusters.has_named() && cx.clusters.are_several())
    {
        return soonest::run(cx, &submission, !args.no_checks, sent);
    }
    let cluster = match home {
        Some(cluster) => cx.clusters.require_chosen(cluster).map(|()| cluster)?,
        None => request::choose_cluster(&cx.clusters, &submission.script, named.clone())?,
    };
    if let Some(remote) = cluster.remote() {
        forward::require_on(cx, remote, named)?;
        return forward::change(cx, remote, sent(remote));
    }
    if args.show_script {
        return show_script(cx, cluster, &submission);
    }
    let mut prepared = Prepared::new(&cx.clusters, cluster, submission, !args.no_checks)?;
    let mut new_jobs = NewJobs::default();
    if !retry.is_empty() && !prepared.keep_unfinished(&retry)? {
        cx.ui
            .note("everything completed, so there is nothing to run again");
        return new_jobs.report(cx, false);
    }
    prepared.finish(after)?;
    for flag in args
        .logs_after_script
        .iter()
        .filter(|_| !cx.machine.is_demo())
    {
        request::protect_output(&cx.ui, *flag, &prepared.submission, &prepared.request)?;
    }
    if cx.forwarded.is_some() {
        note_place(cx, &prepared);
    }
    new_jobs.add(&prepared, prepared.send()?);
    new_jobs.report(cx, args.wait)
}

/// For a script that is given as `NAME:PATH`, returns that remote cluster. On the cluster itself,
/// only the path is kept.
fn remote_script<'a>(cx: &'a Context, args: &mut Args) -> Result<Option<&'a Cluster>> {
    let typed = args.script.as_deref().and_then(Path::to_str);
    let Some((name, path)) = typed.and_then(|typed| typed.split_once(':')) else {
        return Ok(None);
    };
    let name = name.to_lowercase();
    match &cx.forwarded {
        Some(own) if own.sent_script_bytes.is_none() && own.client.label == name => {
            // A forwarded command starts in the home directory.
            args.script = Some(path.trim_start_matches("~/").into());
            Ok(None)
        }
        None if cx.clusters.config.clusters.contains_key(&name) => cx.clusters.include_named(&name),
        _ => Ok(None),
    }
}

/// Tells a user on another machine whose file the script is, and where the job runs.
fn note_place(cx: &Context, prepared: &Prepared) {
    let label = prepared.cluster.id.label;
    let script = &prepared.submission.script;
    let source = match (&script.origin, script.path()) {
        (Origin::Sent(name), _) => format!("a copy of {name} from this machine"),
        (_, Some(path)) => format!("the file {} of {label}", path.display()),
        _ => "the command".into(),
    };
    let user = cx.machine.user().unwrap_or_default();
    let directory = prepared.request.work_dir.components().as_path().display();
    cx.ui.note(&format!(
        "{source} runs on {label} as {user}, in {directory} there; no other file is copied"
    ));
}

/// Prints the translation, even if it is incomplete.
fn show_script(cx: &Context, cluster: &Cluster, submission: &Submission) -> Result<Exit> {
    let Some(translation) = request::translate(&cx.clusters, cluster, submission)? else {
        cx.ui.note(&format!(
            "the script needs no translation for {}",
            cluster.kind.title
        ));
        return print_script(cx, &submission.script.bytes).map(|()| Exit::Done);
    };
    print_script(cx, &translation.submission.script.bytes)?;
    for note in translation.notes.iter().skip(1) {
        cx.ui.note(note);
    }
    if !translation.after.is_empty() {
        cx.ui.warning("its dependencies are not in this text; give them with --after-success, --after-any or --after-failure");
    }
    Ok(cx.ui.errors(
        &translation
            .refusal
            .map(|error| error.hint("edit this copy where it has them")),
    ))
}

/// On a terminal, control characters are removed. A pipe gets the bytes unchanged.
pub fn print_script(cx: &Context, bytes: &[u8]) -> Result<()> {
    if cx.format != Format::Table {
        return Err(
            Error::usage("a script is text, not JSON or CSV").hint("leave out --json and --csv")
        );
    }
    terminal::print(bytes)
}

/// If the script `is_remote`, the submission has none.
fn submission(cx: &Context, args: &Args, is_remote: bool) -> Result<Submission> {
    let (mut settings, options) = args.job.read(cx)?;
    settings.throttle = settings
        .throttle
        .or(args.array.as_ref().and_then(|(_, throttle)| *throttle));
    let sent_bytes = cx.forwarded.as_ref().and_then(|own| own.sent_script_bytes);
    let script = match (&args.wrap, sent_bytes) {
        (Some(command), _) => Script::of_command(command),
        _ if is_remote => Script::default(),
        (None, Some(length)) => {
            let mut bytes = Vec::new();
            io::stdin()
                .take(length)
                .read_to_end(&mut bytes)
                .map_err(|error| Error::usage(format!("cannot read the script: {error}")))?;
            let name = args
                .script
                .as_deref()
                .and_then(Path::file_name)
                .filter(|name| *name != "-");
            Script {
                origin: Origin::Sent(
                    name.map_or("stdin".into(), |name| name.to_string_lossy().into()),
                ),
                ..Script::of_bytes(&bytes, None)?
            }
        }
        (None, None) => {
            let path = args
                .script
                .as_deref()
                .filter(|path| path.as_os_str() != "-");
            let bytes = read_script(path).map_err(|error| {
                Error::usage(format!(
                    "cannot read {}: {error}",
                    path.map_or("stdin".into(), |path| path.to_string_lossy())
                ))
                .hint(if cx.clusters.has_remote() {
                    "name a script on this machine, or one on a cluster as NAME:PATH"
                } else {
                    "name a script, or run a command with --wrap"
                })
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
        options,
        tasks: args.array.as_ref().map(|(tasks, _)| tasks.clone()),
        hold: args.hold,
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
