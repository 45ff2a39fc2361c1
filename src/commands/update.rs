//! `jobs update`

use super::{
    Context,
    args::{Consent, ids, settings::SettingFlags},
};
use crate::{
    error::{Error, Exit, Result},
    model::Action,
    program, request,
    shell::{Complete, Takes},
};

/// Change what a waiting job asks for
///
/// It prints the old and the new values as the scheduler has them, and keeps every other request. Of an array, the
/// waiting tasks are changed. Since --queue and --name set values here, it takes ids only.
///
/// Of a job that runs, Slurm can change the name and shorten the time limit, and Grid Engine can change nothing.
#[derive(clap::Args)]
#[command(add = Takes::Updatable)]
#[command(after_help = "Examples:
  jobs update 12 --time 30m --memory 8G
  jobs update 12 --after none --begin now
  jobs update 12 --throttle 20                tasks of an array at a time
  jobs ls -s pending -q long --ids | jobs update - --queue short")]
pub struct Args {
    /// The jobs: 12, 12_3, 12_3-9, or - for one id a line from stdin
    #[arg(value_name = "ID", required = true, add = Complete::Ids)]
    ids: Vec<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    settings: SettingFlags,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let (mut wanted, after) = (args.settings.settings(cx)?, args.settings.after(cx)?);
    if after.is_none() && wanted.is_empty() {
        return Err(Error::usage("nothing to change was given").hint(format!(
            "add a flag such as --time 30m; '{} update --help' lists them",
            program::name()
        )));
    }
    let ids = ids::read_for_action(cx, &args.ids)?;
    request::prepare_update(&cx.clusters, &ids, &mut wanted, after)?;
    args.consent
        .perform(cx, Action::Update(Box::new(wanted)), &ids)
}
