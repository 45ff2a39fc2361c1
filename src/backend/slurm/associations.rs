//! sacctmgr: the accounts and QOSs that the user may use.

use super::{Slurm, call::DATABASE, config};
use crate::machine::process::Call;

pub struct Association {
    pub account: String,
    pub is_default: bool,
    pub qos: Vec<String>,
    pub default_qos: String,
}

/// The user's associations on this cluster. There are none if the database does not answer.
pub fn own(slurm: &Slurm) -> Vec<Association> {
    let run = || {
        // sacctmgr has no `--clusters`.
        let call = Call {
            args: Vec::new(),
            daemon: DATABASE,
            ..slurm.call("sacctmgr").ok()?
        };
        let call = call
            .topic("associations")
            .args(["--noheader", "--parsable2", "show", "user"])
            .args([
                &format!("name={}", slurm.machine.user().ok()?),
                "withassoc",
                "format=Cluster,DefaultAccount,Account,QOS,DefaultQOS",
            ]);
        slurm.run(&call).ok()?.output()
    };
    let cluster = config::setting(slurm, "ClusterName");
    let mut all = Vec::new();
    for line in run().unwrap_or_default().lines() {
        if let [own_cluster, default, account, qos, default_qos] =
            line.split('|').collect::<Vec<_>>()[..]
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
            });
        }
    }
    all
}
