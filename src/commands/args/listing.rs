//! The flags that shape a list of records.

use super::word;
use crate::{
    commands::Context,
    error::Result,
    output::{Layout, View},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Listing {
    /// Print these columns, named as in the JSON
    #[arg(short, long, value_name = "NAMES", value_delimiter = ',', value_parser = word)]
    pub columns: Vec<String>,
    /// Sort by these columns; -NAME reverses
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = word, allow_hyphen_values = true)]
    pub sort: Vec<String>,
    /// Leave out the header of a table or of CSV
    #[arg(long)]
    pub no_header: bool,
}

impl Listing {
    /// Checks the names, so call it before any work is done.
    pub fn layout<R>(&self, cx: &Context, view: &View<R>) -> Result<Layout<R>> {
        Ok(Layout { header: !self.no_header, ..view.choose(cx.format, &self.columns, &self.sort)? })
    }
}
