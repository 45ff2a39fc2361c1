//! Which jobs a command is about.

use wildmatch::WildMatch;

use super::{Fields, IdSpec, Job, State, Window, hostlist};

/// Filters for jobs. An empty list matches every job.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub ids: Vec<IdSpec>,
    pub users: Vec<String>,
    pub states: Vec<State>,
    pub native_states: Vec<String>,
    pub queues: Vec<String>,
    pub accounts: Vec<String>,
    pub nodes: Vec<String>,
    pub names: Vec<WildMatch>,
    /// Adds the jobs that ended in this window. If the window has an end, active jobs are left out.
    pub history: Option<Window>,
}

impl Selection {
    /// The fields that the filters need.
    pub fn fields(&self) -> Fields {
        if self.accounts.is_empty() {
            Fields::empty()
        } else {
            Fields::RECORD
        }
    }

    /// These jobs, active or ended.
    pub fn of_ids(ids: Vec<IdSpec>) -> Selection {
        Selection {
            ids,
            history: Some(Window::ALL),
            ..Selection::default()
        }
    }

    /// Whether the job is in the selected period of time.
    pub fn is_in_time(&self, job: &Job) -> bool {
        match self.history {
            None => !job.ended,
            // A job that never started may have no end time; it ended some time after it was
            // submitted.
            Some(window) if job.ended => job
                .ended_at
                .or(job.submitted_at)
                .is_none_or(|time| window.contains(time)),
            Some(window) => window.until.is_none(),
        }
    }

    /// Whether the job passes every filter. The ids and the time are checked separately.
    pub fn admits(&self, job: &Job) -> bool {
        fn any<T>(wanted: &[T], test: impl Fn(&T) -> bool) -> bool {
            wanted.is_empty() || wanted.iter().any(test)
        }
        let in_state = (self.states.is_empty() && self.native_states.is_empty())
            || self.states.contains(&job.state)
            || self
                .native_states
                .iter()
                .any(|code| *code == job.native_state);
        let on_node = || {
            let used = hostlist::expand(&job.nodes).unwrap_or_default();
            self.nodes
                .iter()
                .any(|node| used.iter().any(|name| hostlist::same(name, node)))
        };
        in_state
            && any(&self.users, |user| *user == job.user)
            && any(&self.queues, |queue| {
                job.queue.split(',').any(|name| name == queue)
            })
            && any(&self.accounts, |account| {
                account.eq_ignore_ascii_case(&job.account)
            })
            && any(&self.names, |glob| glob.matches(&job.name))
            && (self.nodes.is_empty() || on_node())
    }
}
