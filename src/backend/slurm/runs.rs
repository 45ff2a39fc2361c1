use super::Slurm;
use crate::backend::Accounting;

impl Accounting for Slurm {}
