pub trait Policy: Sync {}
