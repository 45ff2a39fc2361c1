//! `jobs reservations`

use super::{Context, args::Listing, overview};
use crate::{
    error::{Exit, Result},
    output::{Format, reservation::VIEW},
    shell::Columns,
};

/// List the reservations of all users by start time, and mark maintenance
#[derive(clap::Args)]
#[command(add = Columns(|| VIEW.names()))]
#[command(after_help = "Examples:
  jobs reservations
  jobs reservations -c name,starts,ends,nodes
  jobs reservations --json | jq '.[] | select(.maintenance)'")]
pub struct Args {
    #[command(flatten)]
    listing: Listing,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let mut layout = args.listing.layout(cx, &VIEW)?;
    let mut found = cx.clusters.gather(|cluster| cluster.reservations())?;
    let viewer = cx.machine.viewer();
    found
        .items
        .retain(|reservation| !reservation.is_over(viewer.clock.now));
    found.items.sort_by_key(|reservation| reservation.starts_at);
    overview::trim(cx, &VIEW, &mut layout, &found.items);
    if cx.format == Format::Table && !layout.chosen && found.items.iter().any(|it| it.id != it.name)
    {
        let before_name = layout
            .columns
            .iter()
            .position(|column| column.name == "name")
            .unwrap_or(0);
        layout.columns.insert(before_name, VIEW.column("id")?);
    }
    layout.print(&found.items, &viewer)?;
    if found.items.is_empty() && found.failures.is_empty() && overview::is_table_on_terminal(cx) {
        cx.ui.note("there are no reservations");
    }
    Ok(cx.ui.errors(&found.failures))
}
