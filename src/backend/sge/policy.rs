use super::Sge;
use crate::backend::Policy;

impl Policy for Sge {}
