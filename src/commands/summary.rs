//! `jobs summary`

use super::Context;
use crate::error::{Exit, Result};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: &Context, _: Args) -> Result<Exit> {
    unimplemented!()
}
