//! Code that listings such as `nodes` and `queues` share: maintenance notes and table trimming.

use std::io::{self, IsTerminal};

use super::Context;
use crate::{
    clusters::Cluster,
    error::{ErrorKind, Result},
    model::{
        cluster::{Reservation, next_maintenance},
        units,
    },
    output::{Format, Layout, View},
    parallel::both,
    ui::text,
};

/// The width of a host list in a note.
const MAX_HOST_LIST: usize = 40;

/// Runs `query`. For a table, it fetches the reservations in parallel; that call may fail without
/// failing the command.
pub fn with_reservations<T: Send>(
    cx: &Context,
    cluster: &Cluster,
    query: impl FnOnce() -> Result<T> + Send,
) -> Result<(T, Vec<Reservation>)> {
    let reservations = || {
        if cx.format == Format::Table {
            cluster.reservations()
        } else {
            Ok(Vec::new())
        }
    };
    let (answer, reservations) = both(query, reservations);
    let answer = answer?;
    if let Err(error) = &reservations
        && !matches!(error.kind, ErrorKind::Refused | ErrorKind::Hidden)
    {
        cx.ui.warn_later(format!(
            "cannot tell whether maintenance is coming: {error}"
        ));
    }
    Ok((answer, reservations.unwrap_or_default()))
}

/// Prints a note about the current and the next maintenance of each cluster.
pub fn note_maintenance(cx: &Context, reservations: &[Reservation]) {
    let clock = cx.machine.clock();
    for own in reservations.chunk_by(|a, b| a.cluster == b.cluster) {
        // Maintenance that has begun on some nodes must not hide the next maintenance.
        let (begun, coming): (Vec<_>, Vec<_>) =
            own.iter().partition(|window| window.starts_at <= clock.now);
        for window in [begun, coming]
            .into_iter()
            .filter_map(|windows| next_maintenance(windows, clock.now))
        {
            let prefix = cx
                .clusters
                .prefix(window.cluster)
                .map(|name| format!("{name}: "))
                .unwrap_or_default();
            let place = if window.nodes.is_empty() { "" } else { " on " };
            let what = format!(
                "{prefix}maintenance{place}{}",
                text::cut(&window.nodes, MAX_HOST_LIST)
            );
            if window.starts_at <= clock.now {
                let until = window
                    .ends_at
                    .map(|end| format!(" until {}", clock.show_with_distance(end)));
                cx.ui
                    .note(&format!("{what} is under way{}", until.unwrap_or_default()));
                continue;
            }
            let fitting = match window.longest_job_before(clock.now) {
                Some(seconds) => format!(
                    "the longest job that still fits is {}",
                    units::exact_duration(seconds)
                ),
                None => "no job fits before it".into(),
            };
            cx.ui.note(&format!(
                "{what} starts {}; {fitting}",
                clock.show_with_distance(window.starts_at)
            ));
        }
    }
}

/// Removes the columns that give no information, unless the user chose the columns.
pub fn trim<R>(cx: &Context, view: &View<R>, layout: &mut Layout<R>, rows: &[R]) {
    if layout.format == Format::Table && !layout.chosen {
        layout.trim(rows, cx.clusters.are_several(), &cx.machine.viewer());
        if cx.clusters.has_named() {
            layout.show_clusters(view);
        }
    }
}

/// Whether the output is a table on a terminal. Only then does an empty result get a note.
pub fn is_table_on_terminal(cx: &Context) -> bool {
    cx.format == Format::Table && io::stdout().is_terminal()
}
