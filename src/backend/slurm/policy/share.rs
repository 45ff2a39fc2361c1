//! sshare: a user's fair share in each account, and what it adds to a job's priority.

use itertools::Itertools;

use crate::{
    backend::slurm::{Slurm, config},
    error::Result,
    model::{
        limits::{FAIR_SHARE, Rule, Scope, Unit},
        units::digits,
    },
};

pub fn of(slurm: &Slurm, user: &str) -> Result<Vec<Rule>> {
    let weight =
        config::setting(slurm, "PriorityWeightFairShare").and_then(|it| digits::<u64>(&it));
    // scontrol prints no weights under `priority/basic`.
    let Some(weight) = weight.filter(|weight| *weight > 0) else {
        let rule = Rule::new(Scope::Site, "", FAIR_SHARE);
        return Ok(vec![rule.note("it has no effect on priority here")]);
    };
    if slurm.machine.find("sshare").is_none() {
        let rule = Rule::new(Scope::Site, "", FAIR_SHARE);
        return Ok(vec![rule.note("unknown, because sshare is not on PATH")]);
    }
    let call = slurm.call("sshare")?.topic(user).args([
        "--noheader",
        "--parsable2",
        "--Users",
        &format!("--users={user}"),
        "--format=Account,User,Partition,NormShares,EffectvUsage,FairShare",
    ]);
    let mut rules = Vec::new();
    for line in slurm.query(&call)?.stdout.lines() {
        let Some([account, owner, partition, shares, usage, factor]) =
            line.split('|').map(str::trim).collect_array()
        else {
            continue;
        };
        if owner != user {
            continue;
        }
        let number = |text: &str| text.parse::<f64>().ok().filter(|it| it.is_finite());
        let mut rule = Rule {
            limit: number(shares),
            used: number(usage),
            unit: Some(Unit::Fraction),
            account: account.into(),
            factor: number(factor),
            priority: number(factor).map(|factor| (factor * weight as f64).round() as u64),
            ..Rule::new(Scope::Account, account, FAIR_SHARE)
        };
        if let Some(points) = rule.priority {
            rule = rule.note(format!("adds {points} of at most {weight} to priority"));
        }
        if !partition.is_empty() {
            rule = rule.note(format!("in queue {partition}"));
        }
        rules.push(rule);
    }
    Ok(rules)
}
