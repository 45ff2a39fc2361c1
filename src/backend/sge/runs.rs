use super::Sge;
use crate::backend::Accounting;

impl Accounting for Sge {}
