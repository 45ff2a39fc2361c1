pub trait Accounting: Sync {}
