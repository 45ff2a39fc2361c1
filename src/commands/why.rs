//! `jobs why`

use super::{
    Context,
    args::{Listing, Selecting},
};
use crate::{
    clusters::Found,
    error::{Exit, Result},
    explain::gather,
    model::{Fields, Job, units},
    output,
    output::{Format, sheet::Sheet},
    shell::{AlsoEnded, Columns},
};

/// Explain why jobs are pending or how they ended, and what you can do
///
/// Without an id, this explains your jobs that are pending, are stuck, or ended without success in the last 24
/// hours. It leaves out the failures that a retry has mended.
#[derive(clap::Args)]
#[command(add = AlsoEnded)]
#[command(add = Columns(|| output::diagnosis::VIEW.names()))]
#[command(after_help = "Examples:
  jobs why
  jobs why 12
  jobs why -s failed --since 7d
  jobs why --json | jq -r '.[] | select(.outlook == \"never_starts\") | .id'")]
pub struct Args {
    #[command(flatten)]
    selecting: Selecting,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(cx: &Context, Args { selecting, listing }: Args) -> Result<Exit> {
    let layout = listing.layout(cx, &output::diagnosis::VIEW)?;
    let mut found = Found::default();
    if let Some(mut selection) = selecting.selection(cx)? {
        selection
            .history
            .get_or_insert(cx.machine.clock().last_day());
        let fields = Fields::FULL | selecting.changed_tasks();
        found = cx.clusters.select(&selection, fields)?;
        let is_chosen = !selection.ids.is_empty()
            || !selection.states.is_empty()
            || !selection.native_states.is_empty();
        found
            .jobs
            .retain(|job| is_chosen || gather::needs_attention(job));
        if selection.states.is_empty() && selection.native_states.is_empty() {
            let mut left = gather::without_mended(&cx.clusters, &found.jobs, is_chosen);
            found.jobs = left.items;
            found.failures.append(&mut left.failures);
        }
    }
    let mut cases = gather::cases(&cx.clusters, &found.jobs, selecting.covers_whole_jobs());
    found.failures.append(&mut cases.failures);
    let viewer = cx.machine.viewer();
    if cx.format != Format::Table || layout.chosen {
        layout.print(&cases.items, &viewer)?;
    } else {
        let mut sheet = Sheet::new();
        for alike in layout
            .ordered(&cases.items, &viewer)
            .chunk_by(|a, b| selecting.ids.is_empty() && share_explanation(a, b))
        {
            let others = (alike.len() > 1).then(|| {
                format!(
                    ", like {} after it,",
                    units::count(alike.len() as u64 - 1, "job")
                )
            });
            sheet.gap();
            output::diagnosis::write(
                &mut sheet,
                &(output::diagnosis::subject(alike[0]) + &others.unwrap_or_default()),
                alike[0],
            );
        }
        output::diagnosis::write_support(&mut sheet, &cases.items);
        sheet.print()?;
        if cases.items.is_empty() && found.errors().is_empty() {
            cx.ui.note("no job needs attention");
        }
    }
    Ok(cx.ui.errors(&found.errors()))
}

/// Whether two active jobs have the same explanation and need no fix. Such jobs share one paragraph.
fn share_explanation(a: &Job, b: &Job) -> bool {
    let words = |job: &Job| {
        job.details()
            .diagnosis
            .as_ref()
            .filter(|found| found.fix.is_none())
            .map(|found| found.explanation.clone())
    };
    !a.ended && a.cluster == b.cluster && words(a).is_some() && words(a) == words(b)
}
