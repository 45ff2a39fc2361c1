//! The flags that select jobs.

use wildmatch::WildMatch;

use super::{filled, ids, word};
use crate::{
    commands::Context,
    error::{Error, Result},
    model::{
        Selection, State, Window, hosts,
        signal::Signal,
        time::{Clock, DAY, Sense},
    },
    scheduler::Found,
};

#[derive(clap::Args)]
pub struct Selecting {
    /// These jobs, active or ended, whoever owns them: 12, 12_3, 12_3-9, or - for one id a line from stdin
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub filters: Filters,
    #[command(flatten)]
    pub history: History,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Jobs of these users [default: you]
    #[arg(short, long, value_delimiter = ',', value_parser = word)]
    user: Vec<String>,
    /// Everyone's jobs
    #[arg(long, conflicts_with = "user")]
    all_users: bool,
    /// Jobs in these states: pending, held, running, failed... or native codes such as PD and Eqw
    #[arg(short, visible_short_alias = 't', long, value_delimiter = ',', value_parser = word)]
    state: Vec<String>,
    /// Jobs in these queues
    #[arg(short, visible_short_alias = 'p', long, visible_alias = "partition", value_delimiter = ',', value_parser = word)]
    queue: Vec<String>,
    /// Jobs of these accounts
    #[arg(short = 'A', long, value_delimiter = ',', value_parser = word)]
    account: Vec<String>,
    /// Jobs on these nodes, such as node[01-04]
    #[arg(short = 'w', long, value_parser = word)]
    node: Vec<String>,
    /// Jobs whose name matches; * and ? are wildcards
    #[arg(short, long, value_name = "GLOB", value_parser = filled)]
    name: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "History")]
pub struct History {
    /// Add the jobs that ended in the last 24 hours
    #[arg(short, long)]
    all: bool,
    /// Add the jobs that ended since then: 7d, 2026-12-01, yesterday
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only jobs that had ended by then
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
}

impl Selecting {
    /// Nothing if ids were to come from stdin and none came.
    pub fn selection(&self, cx: &Context) -> Result<Option<Selection>> {
        self.with_ids(cx, ids::read(&self.ids)?)
    }

    /// The same for a command whose success a script relies on. It refuses `12_1,13` where 13 may be meant as a job.
    pub fn strict_selection(&self, cx: &Context) -> Result<Option<Selection>> {
        self.with_ids(cx, ids::read_for_action(cx, &self.ids)?)
    }

    fn with_ids(&self, cx: &Context, ids: Vec<crate::model::IdSpec>) -> Result<Option<Selection>> {
        let clock = cx.host.clock();
        let (mut selection, window) = (self.filters.selection(cx, self.ids.is_empty())?, self.history.window(&clock)?);
        selection.ids = ids;
        let names_an_ending = selection.states.iter().any(|state| !state.is_waiting() && !state.is_placed());
        selection.history = match window {
            Some(window) => Some(window),
            None if !self.ids.is_empty() => Some(Window::ALL),
            None => (self.history.all || names_an_ending).then(|| clock.last_day()),
        };
        Ok(Some(selection).filter(|selection| self.ids.is_empty() || !selection.ids.is_empty()))
    }

    /// Whether no task of a selected array is missed for having ended at another time.
    pub fn covers_whole_jobs(&self) -> bool {
        !self.ids.is_empty() && self.history.since.is_none() && self.history.until.is_none()
    }

    /// The selected jobs. `full` fills every field, even where that takes more native calls.
    pub fn find(&self, cx: &Context, full: bool) -> Result<Found> {
        self.selection(cx)?.map_or_else(|| Ok(Found::default()), |selection| cx.site.select(&selection, full))
    }
}

impl Filters {
    pub fn is_empty(&self) -> bool {
        let lists = [&self.user, &self.state, &self.queue, &self.account, &self.node, &self.name];
        !self.all_users && lists.iter().all(|list| list.is_empty())
    }

    /// kill(1) and scancel take a signal after -s.
    pub fn names_a_signal(&self) -> bool {
        self.state.iter().any(|word| Signal::parse(word).is_ok())
    }

    fn is_everyone(&self) -> bool {
        self.all_users || self.user.iter().any(|user| user == "*")
    }

    pub fn names_several_users(&self) -> bool {
        self.is_everyone() || self.user.len() > 1
    }

    /// With `own`, the jobs are the user's own unless the filters name someone.
    pub fn selection(&self, cx: &Context, own: bool) -> Result<Selection> {
        let login_name = |user: &String| match user.bytes().all(|byte| byte.is_ascii_digit()) {
            true => cx.host.login_name(user).unwrap_or_else(|| user.clone()),
            false => user.clone(),
        };
        let users = match &self.user[..] {
            _ if self.is_everyone() => Vec::new(),
            [] if own => vec![cx.host.user()?.into()],
            named => named.iter().map(login_name).collect(),
        };
        let mut nodes = Vec::new();
        for list in &self.node {
            let bad =
                || Error::usage(format!("'{list}' is not a list of nodes")).hint("write node01,node02 or node[01-04]");
            nodes.extend(hosts::expand(list).filter(|names| !names.is_empty()).ok_or_else(bad)?);
        }
        Ok(Selection {
            users,
            states: self.state.iter().filter_map(|word| State::from_name(word)).collect(),
            native_states: self.state.iter().filter(|word| State::from_name(word).is_none()).cloned().collect(),
            queues: self.queue.clone(),
            accounts: self.account.clone(),
            nodes,
            names: self.name.iter().map(|glob| WildMatch::new(glob)).collect(),
            ..Selection::default()
        })
    }
}

impl History {
    pub fn is_empty(&self) -> bool {
        !self.all && self.since.is_none() && self.until.is_none()
    }

    fn window(&self, clock: &Clock) -> Result<Option<Window>> {
        let read = |text: &Option<String>, sense| text.as_deref().map(|text| clock.parse(text, sense)).transpose();
        let (since, until) = (read(&self.since, Sense::Since)?, read(&self.until, Sense::Until)?);
        let Some(since) = since.or(until.map(|until| until - DAY + 1)) else { return Ok(None) };
        if since > clock.now {
            return Err(Error::usage("that window lies in the future")
                .hint("give a time in the past, such as 7d or 2026-12-01"));
        }
        if until.is_some_and(|until| until < since) {
            return Err(Error::usage("--until lies before --since").hint("swap them"));
        }
        Ok(Some(Window { since, until }))
    }
}
