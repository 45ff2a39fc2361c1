//! Other clusters that a scheduler's commands on this machine can reach.

use std::sync::Arc;

use super::Backend;
use crate::{error::Result, machine::Runner};

pub trait Neighbours: Sync {
    /// The name of the cluster that the commands reach by default.
    fn default_name(&self) -> Option<String>;

    /// The names of all clusters, with the default one. It is empty if the site keeps no list.
    fn names(&self) -> Result<Vec<String>>;

    /// The clusters that the scheduler's own variable chooses, if it can name several.
    fn chosen_by_environment(&self) -> Result<Vec<String>>;

    /// The back end for one of these clusters.
    fn open(&self, name: &str, runner: &Arc<Runner>) -> Box<dyn Backend>;
}
