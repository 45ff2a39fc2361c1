//! `jobs update`

use super::{
    Context,
    args::{Consent, ids, settings::SettingFlags},
    forward,
};
use crate::{
    error::{Error, Exit, Result},
    model::Action,
    program, request,
    shell::Takes,
};

/// Change the settings of a pending job
///
/// Give job ids and the new values. The command prints the old and the new values as the scheduler reports them.
/// All other settings stay the same. In an array, only the pending tasks change.
///
/// There are no filters, because --queue and --name set values here.
///
/// For a running job, Slurm and PBS can change the name and shorten the time limit. Grid Engine cannot change a running job.
#[derive(clap::Args)]
#[command(add = Takes::Updatable)]
#[command(mut_arg("ids", |ids| ids.help("The jobs: 12, 12_3, 12_3-9 or last. Use - to read ids from stdin, one on each line")))]
#[command(after_help = "Examples:
  jobs update 12 --time 30m --memory 8G
  jobs update 12 --after none --begin now
  jobs update 12 --throttle 20                run at most 20 tasks at a time
  jobs ls -s pending -q long --ids | jobs update - --queue short")]
pub struct Args {
    #[command(flatten)]
    ids: ids::Ids,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    settings: SettingFlags,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    if args.ids.is_empty() {
        return Err(Error::usage("no job was given").hint("give the ids of the jobs to change"));
    }
    let mut wanted = args.settings.settings(cx)?;
    let after = args.settings.after(cx)?;
    if after.is_none() && wanted.is_empty() {
        return Err(Error::usage("nothing to change was given").hint(format!(
            "add a flag such as --time 30m; '{} update --help' lists them",
            program::name()
        )));
    }
    let ids = ids::read_for_action(cx, &args.ids.words())?;
    if let Some(remote) = forward::owner(cx, &ids)? {
        forward::require_on(cx, remote, after.iter().flatten().map(|other| &other.id))?;
        return forward::change(cx, remote, remote.forwarded());
    }
    request::prepare_update(&cx.clusters, &ids, &mut wanted, after)?;
    args.consent
        .perform(cx, Action::Update(Box::new(wanted)), &ids)
}
