use super::Slurm;
use crate::backend::Policy;

impl Policy for Slurm {}
