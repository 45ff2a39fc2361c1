//! `jobs limits`

use super::{
    Context,
    args::{Listing, word},
    overview,
};
use crate::{
    backend::{Partial, remote::protocol::Request},
    clusters::Cluster,
    error::{Exit, Result},
    model::limits::Rule,
    output::{
        Format,
        limits::{VIEW, page},
        sheet::Sheet,
    },
    shell::Columns,
};

/// Show what you may use, the limits on it, and your fair share
///
/// Lists your accounts, QOS, projects and queues with their defaults, and each limit that binds you, with its present
/// use. A fuller bar means that less is left. PER says what a limit counts together: one job, one user, one account,
/// or all jobs under it.
#[derive(clap::Args)]
#[command(add = Columns(|| VIEW.names()))]
#[command(after_help = "Examples:
  jobs limits
  jobs limits -u bob
  jobs limits -c scope,name,resource,limit,used
  jobs limits --json | jq '.[] | select(.resource == \"fair_share\")'")]
pub struct Args {
    /// Show the limits of this user [default: you]
    #[arg(short, long, value_name = "USER", value_parser = word)]
    user: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

pub fn run(cx: &Context, args: Args) -> Result<Exit> {
    let mut layout = args.listing.layout(cx, &VIEW)?;
    let found = cx.clusters.gather(|cluster| {
        let (user, mut rules) = of_cluster(cx, cluster, args.user.as_deref())?;
        for rule in &mut rules.items {
            rule.cluster = cluster.id;
        }
        Ok(vec![(
            format!("Limits of {user} on {}", cluster.title()),
            rules,
        )])
    })?;
    let viewer = cx.machine.viewer();
    let is_page =
        cx.format == Format::Table && !layout.chosen && layout.order.is_empty() && layout.header;
    let mut sheet = Sheet::new();
    let mut rules = Vec::new();
    let mut failures = found.failures;
    for (title, its) in found.items {
        if is_page {
            page(&mut sheet, &title, &its.items, &viewer);
        }
        rules.extend(its.items);
        failures.extend(its.failures);
    }
    if is_page {
        sheet.print()?;
    } else {
        overview::trim(cx, &VIEW, &mut layout, &rules);
        layout.print(&rules, &viewer)?;
    }
    Ok(cx.ui.errors(&failures))
}

/// The login name of the user, who by default is the current one, and their rules.
pub fn of_cluster(
    cx: &Context,
    cluster: &Cluster,
    user: Option<&str>,
) -> Result<(String, Partial<Rule>)> {
    if let Some(remote) = cluster.remote() {
        return remote.ask(Request::Limits(user.map(String::from)));
    }
    let user = login_name(cx, user)?;
    let policy = cluster.policy()?;
    let mut rules = policy.limits(&user)?;
    let cluster_name = policy.cluster_name();
    for rule in &mut rules.items {
        rule.cluster_name.clone_from(&cluster_name);
        rule.user.clone_from(&user);
    }
    rules.items.sort_by_key(|rule| (rule.is_cap(), rule.scope));
    Ok((user, rules))
}

/// The login name for a name or a user id. A scheduler would answer for an unknown name too, with
/// the rules for everyone.
fn login_name(cx: &Context, given: Option<&str>) -> Result<String> {
    let own = cx.machine.user()?;
    let Some(given) = given.filter(|given| *given != own) else {
        return Ok(own.into());
    };
    cx.machine
        .login_name(given)
        .ok_or_else(|| cx.clusters.unknown_user(given))
}
