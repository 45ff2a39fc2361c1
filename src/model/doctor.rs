//! One finding of `doctor`.

use super::ClusterId;
use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Fine,
    /// Some feature is ruled out, and the rest works.
    Limited,
    /// There is no scheduler, or a part of one does not answer.
    Broken,
}

#[derive(Clone, Debug)]
pub struct Check {
    /// None for a check of this program or of the shell.
    pub cluster: Option<ClusterId>,
    pub name: &'static str,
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

    /// A daemon that did not answer, with the native command that shows the same to an administrator.
    pub fn silent(name: &'static str, error: &Error, native: &str) -> Check {
        let fix = format!(
            "try again, with a longer --timeout if the site is slow; if '{native}' fails too, tell its administrators"
        );
        Check::broken(name, &error.message, fix)
    }
}
