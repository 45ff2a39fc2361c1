//! What a site allows each user.

use super::Partial;
use crate::{error::Result, model::limits::Rule};

pub trait Policy: Sync {
    /// What the user may use, the caps that bind them, and their fair share. A cap that is
    /// overridden for every job that they can submit is left out. The caller fills in the cluster
    /// and the user.
    fn limits(&self, user: &str) -> Result<Partial<Rule>>;

    /// The site's name for the cluster, as in its jobs.
    fn cluster_name(&self) -> String;
}
