//! sacctmgr: the accounts and QOSs that the user may use.

use itertools::Itertools;

use super::{Slurm, call::DATABASE, config};
use crate::{error::Result, machine::process::Call};

pub struct Association {
    pub account: String,
    pub is_default: bool,
    pub qos: Vec<String>,
    pub default_qos: String,
    /// Empty if it is for all partitions.
    pub partition: String,
}

/// The rows of `sacctmgr show`, with `|` between their fields.
pub fn sacctmgr(slurm: &Slurm, topic: &str, args: &[&str]) -> Result<String> {
    // sacctmgr has no `--clusters`.
    let call = Call {
        args: Vec::new(),
        daemon: DATABASE,
        ..slurm.call("sacctmgr")?
    }
    .topic(topic)
    .args(["--noheader", "--parsable2", "show"])
    .args(args);
    Ok(slurm.query(&call)?.stdout.clone())
}

/// The current user's associations. There are none if the database does not answer.
pub fn own(slurm: &Slurm) -> Vec<Association> {
    slurm
        .machine
        .user()
        .and_then(|user| of(slurm, user))
        .unwrap_or_default()
}

/// A user's associations on this cluster.
pub fn of(slurm: &Slurm, user: &str) -> Result<Vec<Association>> {
    let format = "format=Cluster,DefaultAccount,Account,QOS,DefaultQOS,Partition";
    let output = sacctmgr(
        slurm,
        &format!("associations of {user}"),
        &["user", &format!("name={user}"), "withassoc", format],
    )?;
    let cluster = config::setting(slurm, "ClusterName");
    let mut all = Vec::new();
    for line in output.lines() {
        if let Some([own_cluster, default, account, qos, default_qos, partition]) =
            line.split('|').collect_array()
            && cluster.as_deref().is_none_or(|name| name == own_cluster)
        {
            let qos: Vec<String> = qos.split_terminator(',').map(String::from).collect();
            let default_qos = match (default_qos, &qos[..]) {
                ("", [only]) => only,
                ("", _) => "normal",
                (name, _) => name,
            };
            all.push(Association {
                account: account.into(),
                is_default: account == default,
                default_qos: default_qos.into(),
                qos,
                partition: partition.into(),
            });
        }
    }
    Ok(all)
}
