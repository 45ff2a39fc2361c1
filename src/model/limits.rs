//! What a user may use: accounts, QOSs, queues and projects, the caps on them, and fair share.

use serde::{Deserialize, Serialize};

use super::{ClusterId, named_enum};

pub const ACCESS: &str = "access";
pub const FAIR_SHARE: &str = "fair_share";
pub const HIDDEN: &str = "hidden";

named_enum! {
    /// Where a rule is set.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    Scope {
        User = "user",
        Account = "account",
        Project = "project",
        Qos = "qos",
        Queue = "queue",
        Quota = "quota",
        Site = "site",
    }
}

named_enum! {
    /// What a cap counts together.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    Per {
        Cpu = "cpu",
        Node = "node",
        Job = "job",
        User = "user",
        Account = "account",
        All = "all",
    }
}

named_enum! {
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    Unit {
        Count = "count",
        Bytes = "bytes",
        Seconds = "seconds",
        Minutes = "minutes",
        Fraction = "fraction",
    }
}

/// One row of `limits`. It is a cap, unless `resource` is `ACCESS`, `FAIR_SHARE` or `HIDDEN`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    #[serde(skip)]
    pub cluster: ClusterId,
    pub cluster_name: String,
    pub scope: Scope,
    pub name: String,
    pub user: String,
    pub resource: String,
    pub limit: Option<f64>,
    pub used: Option<f64>,
    pub unit: Option<Unit>,
    pub per: Option<Per>,
    /// The user's account that the row is about, if it is about only one.
    pub account: String,
    /// For access: whether a job that names none gets this one.
    pub is_default: Option<bool>,
    /// For fair share: from 0, for the lowest priority, to 1.
    pub factor: Option<f64>,
    /// For fair share: what it adds to a job's priority.
    pub priority: Option<u64>,
    /// Conditions and exceptions, as phrases.
    pub notes: Vec<String>,
}

impl Rule {
    pub fn new(scope: Scope, name: &str, resource: &str) -> Rule {
        Rule {
            cluster: ClusterId::default(),
            cluster_name: String::new(),
            scope,
            name: name.into(),
            user: String::new(),
            resource: resource.into(),
            limit: None,
            used: None,
            unit: None,
            per: None,
            account: String::new(),
            is_default: None,
            factor: None,
            priority: None,
            notes: Vec::new(),
        }
    }

    pub fn access(scope: Scope, name: &str, is_default: bool) -> Rule {
        Rule {
            is_default: Some(is_default),
            ..Rule::new(scope, name, ACCESS)
        }
    }

    pub fn capped(self, limit: f64, unit: Unit, per: Per) -> Rule {
        Rule {
            limit: Some(limit),
            unit: Some(unit),
            per: Some(per),
            ..self
        }
    }

    pub fn note(mut self, note: impl Into<String>) -> Rule {
        self.notes.push(note.into());
        self
    }

    pub fn is_cap(&self) -> bool {
        ![ACCESS, FAIR_SHARE, HIDDEN].contains(&self.resource.as_str())
    }

    /// The part of the limit that is in use. A limit of 0 is always full.
    pub fn fullness(&self) -> Option<f64> {
        let (used, limit) = self.used.zip(self.limit)?;
        Some(if limit > 0.0 { used / limit } else { 1.0 })
    }
}
