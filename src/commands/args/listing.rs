//! The flags that shape a list of records.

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
    /// Print these columns, named as in the JSON
    #[arg(short, long, value_name = "NAMES", value_delimiter = ',', value_parser = word, add = Complete::Columns)]
    pub columns: Vec<String>,
    /// Sort by these columns; -NAME reverses
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = word, allow_hyphen_values = true, add = Complete::SortKeys)]
    pub sort: Vec<String>,
    /// Leave out the header of a table or of CSV
    #[arg(long)]
    pub no_header: bool,
}

impl Listing {
    /// Checks the names, so call it before any work is done.
    pub fn layout<R>(&self, cx: &Context, view: &View<R>) -> Result<Layout<R>> {
        Ok(Layout {
            header: !self.no_header,
            ..view.choose(cx.format, &self.columns, &self.sort)?
        })
    }

    /// The same for a list of jobs, where JOBS_COLUMNS or the configuration sets a table's default.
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
                (layout.columns, layout.chosen) = (columns, true);
            } else if !configured.is_empty() {
                (layout.columns, layout.chosen) = (columns(&configured.join(","))?, true);
            }
        }
        Ok(layout)
    }
}
