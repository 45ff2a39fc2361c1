//! Which scheduler a script is for, and what would make its job fail later with no log.

use crate::{
    commands::{Context, args::settings},
    error::{Error, Result},
    model::{Asked, IdSpec, Script, Submission, hosts},
    scheduler::{Scheduler, submit::dialects},
};

/// The only scheduler here, or the one that the ids' prefixes or the script's directives name.
pub fn choose_scheduler<'a, 'i>(
    cx: &'a Context,
    script: &Script,
    mut ids: impl Iterator<Item = &'i IdSpec>,
) -> Result<&'a dyn Scheduler> {
    cx.site.require_scheduler()?;
    if cx.site.schedulers().nth(1).is_some() {
        // One whose commands are installed may have no cluster, which only its first answer shows.
        cx.site.ask(|scheduler| scheduler.queue_names())?;
    }
    let all: Vec<&dyn Scheduler> = cx.site.schedulers().collect();
    let by_id = ids.find_map(|id| cx.site.scheduler(id.scheduler.as_deref()?));
    let by_directives: Vec<_> =
        dialects(script).iter().filter_map(|dialect| cx.site.scheduler(dialect.scheduler)).collect();
    match (&all[..], by_id, &by_directives[..]) {
        (&[only], ..) | (_, Some(only), _) | (_, _, &[only]) => Ok(only),
        _ => {
            let titles: Vec<_> = all.iter().map(|scheduler| scheduler.title()).collect();
            let flags: Vec<_> = all.iter().map(|scheduler| format!("--scheduler {}", scheduler.name())).collect();
            Err(Error::usage(format!("the job could go to {}", titles.join(" or to ")))
                .hint(format!("add {}, or set JOBS_SCHEDULER", flags.join(" or "))))
        }
    }
}

pub fn all(cx: &Context, scheduler: &dyn Scheduler, submission: &Submission, asked: &Asked) -> Result<()> {
    let dialects = dialects(&submission.script);
    // A script may well carry directives for several schedulers, so that it runs on each.
    if let Some(other) = dialects.first().filter(|_| dialects.iter().all(|own| own.scheduler != scheduler.name())) {
        let (title, prefix) = (scheduler.title(), other.prefix);
        return Err(Error::usage(format!(
            "the script's {prefix} directives are for {}, and {title} would ignore them",
            other.title
        ))
        .hint("give those settings as flags and add --no-checks, or rewrite the directives"));
    }
    settings::check_queues(scheduler, asked.queues.iter().map(String::as_str))?;
    for node in submission.node.iter().flat_map(|list| hosts::expand(list).unwrap_or_else(|| vec![list.clone()])) {
        let known = scheduler.node_names()?;
        if !known.iter().any(|name| hosts::same(name, &node)) {
            return Err(Error::unknown("node", &node, known.iter().map(String::as_str)));
        }
    }
    settings::check_work_dir(&cx.host, &asked.work_dir)?;
    asked.logs.iter().try_for_each(|log| settings::check_log(&cx.host, log))
}
