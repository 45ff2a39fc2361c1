//! Groups of arguments that several commands share.

mod acting;
mod global;
pub mod ids;
mod last;
mod listing;
mod options;
mod selecting;
pub mod settings;

pub use self::{
    acting::{Acting, Consent},
    global::{DEFAULT_TIMEOUT, Global, setting},
    listing::Listing,
    options::JobFlags,
    selecting::Selecting,
};
use crate::error::{Error, Result};

/// Refuses an empty value, which usually comes from an unset shell variable.
pub fn filled(text: &str) -> Result<String> {
    match text.trim() {
        "" => {
            Err(Error::usage("the value is empty")
                .hint("check for an unset variable or a stray comma"))
        }
        _ => Ok(text.into()),
    }
}

/// Parses one item of a comma-separated list.
pub fn word(text: &str) -> Result<String> {
    filled(text.trim())
}
