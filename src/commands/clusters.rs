//! `jobs clusters`

use super::{Context, args::Listing};
use crate::{
    backend::{Kind, remote::install},
    clusters::{Cluster, choose},
    config::{Remote, edit},
    error::{Error, Exit, Result},
    model::id::cluster_name,
    output::clusters::{Row, VIEW},
    program,
    shell::{Columns, Complete},
};

/// List the clusters that -M can name, or add one that you reach with ssh
///
/// The list has this machine's schedulers, the Slurm clusters that share its accounting database, and the clusters
/// that you have added. It shows whether each one answers.
#[derive(clap::Args)]
#[command(add = Columns(|| VIEW.names()), args_conflicts_with_subcommands = true)]
#[command(after_help = "Examples:
  jobs clusters
  jobs clusters add north amy@login.north.example
  jobs clusters setup north                   copy this program there
  jobs -M all ls
  jobs why north:12")]
pub struct Args {
    #[command(subcommand)]
    pub change: Option<Change>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Subcommand)]
pub enum Change {
    /// Add a cluster to your configuration. If its host has several schedulers, choose one with --scheduler
    Add {
        /// Your name for it
        #[arg(value_parser = cluster_name)]
        name: String,
        /// What you give to ssh: a host, user@host, or a name from ~/.ssh/config
        #[arg(value_parser = host)]
        host: String,
    },
    /// Remove a cluster from your configuration
    Remove {
        /// Its name
        #[arg(value_parser = cluster_name, add = Complete::Clusters)]
        name: String,
    },
    /// Copy this program into your home directory on a cluster
    Setup {
        /// Its name
        #[arg(value_parser = cluster_name, add = Complete::Clusters)]
        name: String,
    },
}

fn host(text: &str) -> Result<String> {
    let host = text.trim();
    if host.is_empty()
        || host.starts_with('-')
        || host.contains(|c: char| c.is_whitespace() || c.is_control())
    {
        return Err(Error::usage(format!("'{text:.60}' is not a host"))
            .hint("put options for ssh into ~/.ssh/config"));
    }
    Ok(host.into())
}

/// `scheduler` is the value of the flag.
pub fn run(cx: &Context, args: Args, scheduler: Option<String>) -> Result<Exit> {
    if args.change.is_some() && cx.machine.is_demo() {
        return Err(
            Error::refused("the demo is a recording, so its clusters cannot change")
                .hint("leave out --demo"),
        );
    }
    let config = &cx.clusters.config;
    let configured = |name: &str| {
        let known = config.clusters.keys().map(String::as_str);
        config
            .clusters
            .get(name)
            .ok_or_else(|| Error::unknown("cluster over ssh", name, known))
    };
    match args.change {
        None => return list(cx, &args.listing),
        Some(Change::Add { name, host }) => add(cx, &name, host, scheduler)?,
        Some(Change::Remove { name }) => {
            configured(&name)?;
            let path = edit::remove_cluster(&name, &config.default_clusters)?;
            cx.ui
                .note(&format!("removed {name} from {}", path.display()));
        }
        Some(Change::Setup { name }) => {
            let host = &configured(&name)?.host;
            let path = install::copy_program(&cx.clusters.new_runner(), host)?;
            cx.ui
                .note(&format!("copied this program to {path} on {host}"));
        }
    }
    Ok(Exit::Done)
}

fn add(cx: &Context, name: &str, host: String, scheduler: Option<String>) -> Result<()> {
    let jobs = program::name();
    if choose::is_reserved(name) {
        return Err(
            Error::usage(format!("{name} has a meaning of its own for -M"))
                .hint("choose another name"),
        );
    }
    if let Some(known) = cx.clusters.config.clusters.get(name) {
        return Err(Error::refused(format!(
            "there is a cluster {name} already, on {}",
            known.host
        ))
        .hint(format!(
            "choose another name, or run '{jobs} clusters remove {name}' first"
        )));
    }
    let (scheduler, has_program) =
        match (install::survey(&cx.clusters.new_runner(), &host), scheduler) {
            (Ok(survey), chosen) => (
                choose_kind(&host, &survey.kinds, chosen)?,
                survey.has_program,
            ),
            (Err(error), Some(chosen)) => {
                cx.ui.warning(&error.message);
                (chosen, true)
            }
            (Err(error), None) => return Err(error),
        };
    let path = edit::add_cluster(name, &Remote { host, scheduler })?;
    cx.ui.note(&format!("added {name} to {}", path.display()));
    cx.ui.note(&if has_program {
        format!("'{jobs} -M {name} ls' lists your jobs there")
    } else {
        format!("jobs is not installed there yet; run '{jobs} clusters setup {name}'")
    });
    Ok(())
}

fn choose_kind(host: &str, found: &[&Kind], chosen: Option<String>) -> Result<String> {
    let names: Vec<&str> = found.iter().map(|kind| kind.name).collect();
    match (chosen, &names[..]) {
        (Some(chosen), names) if names.contains(&&*chosen) => Ok(chosen),
        (None, [only]) => Ok(only.to_string()),
        (None, [_, _, ..]) => Err(Error::usage(format!("{host} has several schedulers")).hint(
            format!("add --scheduler {}", names.join(" or --scheduler ")),
        )),
        (chosen, _) => {
            let what = chosen.unwrap_or("a scheduler".into());
            Err(Error::refused(format!(
                "a login on {host} does not have the commands of {what} on its PATH"
            ))
            .hint("load the scheduler's module in the login file there, such as ~/.bash_profile"))
        }
    }
}

fn list(cx: &Context, listing: &Listing) -> Result<Exit> {
    let mut layout = listing.layout(cx, &VIEW)?;
    if cx.clusters.config.clusters.is_empty() {
        let hint = format!(
            "'{} clusters add NAME HOST' adds one that you reach with ssh",
            program::name()
        );
        cx.clusters
            .require_one()
            .map_err(|error| error.hint(hint))?;
    }
    let probe = |cluster: &Cluster| {
        let version = cluster.remote().map(|remote| remote.hello()).transpose()?;
        cluster
            .list(&crate::backend::Query::of_numbers([1]))?
            .complete()?;
        Ok(version.map(|hello| hello.version))
    };
    let mut rows = Vec::new();
    for (cluster, answer) in cx.clusters.query_each(probe)? {
        rows.push(Row {
            cluster: cluster.id,
            host: cluster.remote().map(|remote| remote.host.clone()),
            version: answer.clone().ok().flatten(),
            failure: answer.err(),
        });
    }
    if cx.format == crate::output::Format::Table && !layout.chosen {
        layout.trim(&rows, true, &cx.machine.viewer());
    }
    layout.print(&rows, &cx.machine.viewer())?;
    Ok(cx
        .ui
        .errors(rows.iter().filter_map(|row| row.failure.as_ref())))
}
