//! Going into a running job: to run a command there, or to see its processes.

mod attempt;
pub mod exec;
mod place;
pub mod probe;

pub use self::place::Place;
