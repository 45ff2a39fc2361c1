//! The result of one check that `doctor` makes.

use serde::{Deserialize, Serialize};

use super::{ClusterId, Word, word};
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Health {
    Fine,
    /// One feature is unavailable, and the rest works.
    Limited,
    /// There is no scheduler, or a part of one does not answer.
    Broken,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    /// None for a check of this program or of the shell.
    #[serde(skip)]
    pub cluster: Option<ClusterId>,
    #[serde(deserialize_with = "word::read")]
    pub name: Word,
    pub health: Health,
    pub detail: String,
    /// Empty if all is well.
    pub fix: String,
}

impl Check {
    pub fn fine(name: &'static str, detail: impl Into<String>) -> Check {
        Check {
            cluster: None,
            name,
            health: Health::Fine,
            detail: detail.into(),
            fix: String::new(),
        }
    }

    pub fn limited(name: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Check {
        Check {
            health: Health::Limited,
            fix: fix.into(),
            ..Check::fine(name, detail)
        }
    }

    pub fn broken(name: &'static str, detail: impl Into<String>, fix: impl Into<String>) -> Check {
        Check {
            health: Health::Broken,
            ..Check::limited(name, detail, fix)
        }
    }

    /// The check for a daemon that did not answer. `native` is a command that shows the same fault.
    pub fn no_answer(name: &'static str, error: &Error, native: &str) -> Check {
        let fix = format!(
            "try again, with a longer --timeout if the site is slow; \
             if '{native}' fails too, tell its administrators"
        );
        Check::broken(name, &error.message, fix)
    }
}
