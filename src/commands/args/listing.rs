//! The flags for the columns, order and header of a listing.

use super::{setting, word};
use crate::{
    commands::Context,
    error::Result,
    model::Job,
    output::{Format, Layout, View},
    shell::Complete,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Listing {
    /// Print these columns; the names are the JSON keys
    #[arg(short, long, value_name = "NAMES", value_delimiter = ',', value_parser = word, add = Complete::Columns)]
    pub columns: Vec<String>,
    /// Sort by these columns; write -NAME for descending order
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = word, allow_hyphen_values = true, add = Complete::SortKeys)]
    pub sort: Vec<String>,
    /// Do not print the header line of a table or of CSV
    #[arg(long, visible_alias = "noheader")]
    pub no_header: bool,
}

impl Listing {
    /// Fails on an unknown column, so call it before any query to a scheduler.
    pub fn layout<R>(&self, cx: &Context, view: &View<R>) -> Result<Layout<R>> {
        Ok(Layout {
            header: !self.no_header,
            ..view.choose(cx.format, &self.columns, &self.sort)?
        })
    }

    /// Like `layout`, but JOBS_COLUMNS or the configuration can set the default columns of a table.
    pub fn job_layout(&self, cx: &Context, view: &View<Job>) -> Result<Layout<Job>> {
        let mut layout = self.layout(cx, view)?;
        if cx.format == Format::Table && !layout.chosen {
            let columns = |names: &str| {
                names
                    .split(',')
                    .map(|name| view.column(name))
                    .collect::<Result<Vec<_>>>()
            };
            let configured = &cx.clusters.config.columns;
            if let Some(columns) = setting("JOBS_COLUMNS", columns)? {
                layout.columns = columns;
                layout.chosen = true;
            } else if !configured.is_empty() {
                layout.columns = columns(&configured.join(","))?;
                layout.chosen = true;
            }
        }
        Ok(layout)
    }
}
