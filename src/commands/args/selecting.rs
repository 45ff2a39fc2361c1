//! The flags that select jobs.

use wildmatch::WildMatch;

use super::{filled, ids, word};
use crate::{
    clusters::Found,
    commands::Context,
    error::{Error, Result},
    model::{
        Fields, Job, Selection, Window, hostlist,
        signal::Signal,
        time::{Clock, DAY, TimeRole},
    },
    output::{self, View},
    shell::Complete,
};

#[derive(clap::Args)]
pub struct Selecting {
    #[command(flatten)]
    pub ids: ids::Ids,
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
    /// Your own jobs
    #[arg(long, conflicts_with_all = ["user", "all_users"])]
    me: bool,
    /// Jobs of all users
    #[arg(long, conflicts_with = "user")]
    all_users: bool,
    /// Jobs in these states: pending, held, running, failed and so on, unsuccessful for all that did not complete, or the
    /// scheduler's codes such as PD and Eqw
    #[arg(short, visible_short_alias = 't', long, value_delimiter = ',', value_parser = word, add = Complete::JobStates)]
    state: Vec<String>,
    /// Jobs in these queues
    #[arg(short, visible_short_alias = 'p', long, visible_alias = "partition", value_delimiter = ',', value_parser = word, add = Complete::Queues)]
    queue: Vec<String>,
    /// Jobs of these accounts
    #[arg(short = 'A', long, value_delimiter = ',', value_parser = word)]
    account: Vec<String>,
    /// Jobs of these projects; on Slurm, of these workload keys or else accounts
    #[arg(short = 'P', long, value_delimiter = ',', value_parser = word)]
    project: Vec<String>,
    /// Jobs with one of these QOS (Slurm)
    #[arg(long, value_delimiter = ',', value_parser = word)]
    qos: Vec<String>,
    /// Jobs on these nodes, such as node[01-04]
    #[arg(short = 'w', long, value_parser = word, add = Complete::Nodes)]
    node: Vec<String>,
    /// Jobs that have or request GPUs of these models
    #[arg(long, value_name = "MODEL", value_delimiter = ',', value_parser = word, add = Complete::GpuModels)]
    gpu_model: Vec<String>,
    /// Jobs whose name matches this pattern; * and ? are wildcards
    #[arg(short, long, value_name = "GLOB", value_parser = filled)]
    name: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "History")]
pub struct History {
    /// Add the jobs that ended in the last 24 hours
    #[arg(short, long)]
    all: bool,
    /// Add the jobs that ended since this time: 7d, 2026-12-01, yesterday
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only jobs that had ended by this time
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
}

impl Selecting {
    /// Whether the user gave no id, filter or history flag.
    pub fn is_empty(&self) -> bool {
        self.ids.is_empty() && self.filters.is_empty() && self.history.is_empty()
    }

    /// Returns `None` if the ids were to come from stdin and stdin was empty.
    pub fn selection(&self, cx: &Context) -> Result<Option<Selection>> {
        self.refuse_name()?;
        self.with_ids(cx, ids::read(cx, &self.ids.words())?, self.ids.is_empty())
    }

    /// Like `selection`, but refuses `12_1,13` if 13 may be meant as a job.
    pub fn strict_selection(&self, cx: &Context) -> Result<Option<Selection>> {
        self.refuse_name()?;
        self.with_ids(
            cx,
            ids::read_for_action(cx, &self.ids.words())?,
            self.ids.is_empty(),
        )
    }

    fn refuse_name(&self) -> Result<()> {
        // An id also selects a job that has ended, but a name does so only with a history flag.
        let added: &[&str] = if self.history.is_empty() {
            &["-a"]
        } else {
            &[]
        };
        self.ids.refuse_name(added)
    }

    /// `own` is as for `Filters::selection`.
    fn with_ids(
        &self,
        cx: &Context,
        ids: Vec<crate::model::IdSpec>,
        own: bool,
    ) -> Result<Option<Selection>> {
        let clock = cx.machine.clock();
        let mut selection = self.filters.selection(cx, own)?;
        let window = self.history.window(&clock)?;
        selection.ids = ids;
        let names_an_ending = selection
            .states
            .iter()
            .any(|state| !state.is_waiting() && !state.is_placed());
        selection.history = match window {
            Some(window) => Some(window),
            None if !self.ids.is_empty() => Some(Window::ALL),
            None => (self.history.all || names_an_ending).then(|| clock.last_day()),
        };
        Ok(Some(selection).filter(|selection| self.ids.is_empty() || !selection.ids.is_empty()))
    }

    /// Whether the selection has every task of its arrays. A time window can leave some out.
    pub fn covers_whole_jobs(&self) -> bool {
        !self.ids.is_empty() && self.history.since.is_none() && self.history.until.is_none()
    }

    /// Finding changed tasks costs a request for each array, so it is done only if ids are given.
    pub fn changed_tasks(&self) -> Fields {
        if self.ids.is_empty() {
            Fields::empty()
        } else {
            Fields::CHANGED_TASKS
        }
    }

    pub fn find(&self, cx: &Context, fields: Fields) -> Result<Found> {
        if self.ids.is_empty()
            && !self.filters.names_users()
            && let Some(selection) = self.with_ids(cx, Vec::new(), false)?
        {
            return cx.clusters.select_own(&selection, fields);
        }
        match self.selection(cx)? {
            Some(selection) => cx.clusters.select(&selection, fields),
            None => Ok(Found::default()),
        }
    }
}

impl Filters {
    pub fn is_empty(&self) -> bool {
        let lists = [
            &self.user,
            &self.state,
            &self.queue,
            &self.account,
            &self.project,
            &self.qos,
            &self.node,
            &self.gpu_model,
            &self.name,
        ];
        !self.me && !self.all_users && lists.iter().all(|list| list.is_empty())
    }

    /// Whether `-s` was given a signal, as users of kill(1) and scancel may do.
    pub fn names_a_signal(&self) -> bool {
        self.state.iter().any(|word| Signal::parse(word).is_ok())
    }

    /// Whether the user said whose jobs to select.
    pub fn names_users(&self) -> bool {
        self.me || self.all_users || !self.user.is_empty()
    }

    /// Whether a filter names something that other users' jobs may have too, such as an account.
    pub fn names_something_shared(&self) -> bool {
        [
            &self.account,
            &self.project,
            &self.queue,
            &self.qos,
            &self.node,
            &self.gpu_model,
        ]
        .iter()
        .any(|list| !list.is_empty())
    }

    fn is_everyone(&self) -> bool {
        self.all_users || self.user.iter().any(|user| user == "*")
    }

    /// The default table of jobs. It has a user column if the filters allow several users.
    pub fn job_view(&self) -> &'static View<Job> {
        if self.is_everyone() || self.user.len() > 1 {
            &output::job::WITH_USER
        } else {
            &output::job::VIEW
        }
    }

    /// If `own` is set and the filters name no user, this selects the current user's jobs.
    pub fn selection(&self, cx: &Context, own: bool) -> Result<Selection> {
        let login_name = |user: &String| {
            let is_uid = user.bytes().all(|byte| byte.is_ascii_digit());
            if is_uid && let Some(name) = cx.machine.login_name(user) {
                name
            } else {
                user.clone()
            }
        };
        let users = match &self.user[..] {
            _ if self.is_everyone() => Vec::new(),
            [] if own || self.me => vec![cx.machine.user()?.into()],
            named => named.iter().map(login_name).collect(),
        };
        let mut nodes = Vec::new();
        for list in &self.node {
            let bad = || {
                Error::usage(format!("'{list}' is not a list of nodes"))
                    .hint("write node01,node02 or node[01-04]")
            };
            nodes.extend(
                hostlist::expand(list)
                    .filter(|names| !names.is_empty())
                    .ok_or_else(bad)?,
            );
        }
        let mut selection = Selection {
            is_own: self.user.is_empty() && !users.is_empty(),
            users,
            queues: self.queue.clone(),
            accounts: self.account.clone(),
            projects: self.project.clone(),
            qos: self.qos.clone(),
            nodes,
            gpu_models: self.gpu_model.clone(),
            names: self.name.iter().map(|glob| WildMatch::new(glob)).collect(),
            ..Selection::default()
        };
        for word in &self.state {
            selection.add_state(word);
        }
        Ok(selection)
    }
}

impl History {
    pub fn is_empty(&self) -> bool {
        !self.all && self.since.is_none() && self.until.is_none()
    }

    fn window(&self, clock: &Clock) -> Result<Option<Window>> {
        let read = |text: &Option<String>, sense| {
            text.as_deref()
                .map(|text| clock.parse(text, sense))
                .transpose()
        };
        let since = read(&self.since, TimeRole::Since)?;
        let until = read(&self.until, TimeRole::Until)?;
        let Some(since) = since.or(until.map(|until| until - DAY + 1)) else {
            return Ok(None);
        };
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
