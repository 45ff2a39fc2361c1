//! `scontrol show assoc_mgr`: the controller's associations and QOSs, with their limits and use.

use std::{collections::HashMap, sync::OnceLock};

use super::qos::{self, Qos};
use crate::{
    backend::slurm::{Slurm, limits::value},
    error::Result,
};

/// Accounts are followed to this many levels above a user.
const DEEPEST: usize = 16;

pub struct Records<'a> {
    slurm: &'a Slurm,
    text: String,
    /// Read from the accounting database when first needed.
    qos: OnceLock<Option<HashMap<String, Qos>>>,
}

/// The name in `physics(3)`.
pub fn name_of<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    value(line, key)?.split('(').next()
}

impl<'a> Records<'a> {
    pub fn empty(slurm: &'a Slurm) -> Self {
        Records {
            slurm,
            text: String::new(),
            qos: OnceLock::new(),
        }
    }

    /// Every QOS and account, and the associations of the users in a comma list.
    pub fn read(slurm: &'a Slurm, users: &str) -> Result<Self> {
        let call = slurm.call("scontrol")?.topic("policies").args([
            "--oneliner",
            "show",
            "assoc_mgr",
            "flags=qos,assoc",
            &format!("users={users}"),
        ]);
        Ok(Records {
            text: slurm.run(&call)?.stdout.clone(),
            ..Records::empty(slurm)
        })
    }

    /// The line of a user's association, or of the account itself if `user` is empty.
    pub fn association(
        &self,
        account: &str,
        user: &str,
        may_use: impl Fn(&str) -> bool,
    ) -> Option<&str> {
        let start = format!(" Account={account} UserName={user}");
        let is_it = |line: &&str| {
            line.contains(&start)
                && name_of(line, "UserName") == Some(user)
                && value(line, "Partition").is_none_or(|queue| queue.is_empty() || may_use(queue))
        };
        // An association for one partition goes before the general one.
        self.text
            .lines()
            .filter(|line| line.starts_with("ClusterName="))
            .filter(is_it)
            .min_by_key(|line| value(line, "Partition").is_none_or(str::is_empty))
    }

    /// The lines of an account and of those above it, as far as the site shows them.
    pub fn accounts_from(&self, account: &str) -> Vec<&str> {
        let line_of = |account: &str| self.association(account, "", |_| false);
        let parent = |line: &&str| line_of(name_of(line, "ParentAccount")?);
        std::iter::successors(line_of(account), parent)
            .take(DEEPEST)
            .collect()
    }

    /// Whether the controller gave no records. It hides no QOS, so then the query has failed.
    pub fn is_empty(&self) -> bool {
        !self.text.lines().any(|line| line.starts_with("QOS="))
    }

    pub fn qos_line(&self, name: &str) -> Option<&str> {
        self.text
            .lines()
            .find(|line| line.starts_with("QOS=") && name_of(line, "QOS") == Some(name))
    }

    /// A QOS's limits for each user, with the use of the user of this association. The controller
    /// has them only for a user who has had a job in the QOS.
    pub fn of_user(&self, qos: &str, association: &str) -> Option<&str> {
        let user = value(association, "UserName")?;
        let uid = user.split(['(', ')']).nth(1)?;
        self.section(qos, uid).or_else(|| self.section(qos, user))
    }

    /// Like `of_user`, for the limits for each account.
    pub fn of_account(&self, qos: &str, account: &str) -> Option<&str> {
        self.section(qos, account)
    }

    fn section(&self, qos: &str, name: &str) -> Option<&str> {
        let (_, rest) = self.qos_line(qos)?.split_once(&format!(" {name}={{"))?;
        rest.split('}').next()
    }

    /// The settings of every QOS, if accounting answers.
    pub fn all_settings(&self) -> Option<&HashMap<String, Qos>> {
        self.qos.get_or_init(|| qos::all(self.slurm).ok()).as_ref()
    }

    pub fn settings(&self, name: &str) -> Option<&Qos> {
        self.all_settings()?.get(name)
    }

    /// Whether a job's QOS goes before that of its partition.
    pub fn overrides_partition(&self, qos: &str) -> bool {
        self.settings(qos)
            .is_some_and(|qos| qos.has_flag("OverPartQOS"))
    }
}
