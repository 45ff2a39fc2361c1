//! Which jobs a command is about.

use wildmatch::WildMatch;

use serde::{Deserialize, Serialize};

use super::{Fields, IdSpec, Job, Reason, State, Window, hostlist};

/// The word for every end but `completed`.
const UNSUCCESSFUL: &str = "unsuccessful";
/// Short for `out_of_memory`. In capitals it is left to the schedulers, as a native code.
const OOM: &str = "oom";

/// Filters for jobs. An empty list matches every job.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    pub ids: Vec<IdSpec>,
    pub users: Vec<String>,
    /// Whether `users` stands for the user who runs this program, who may have another name on a
    /// remote cluster.
    pub is_own: bool,
    pub states: Vec<State>,
    pub native_states: Vec<String>,
    /// Adds to `states` the jobs that have ended in an unknown way, such as those without a record.
    pub has_unknown_ends: bool,
    pub queues: Vec<String>,
    pub accounts: Vec<String>,
    pub projects: Vec<String>,
    pub qos: Vec<String>,
    pub nodes: Vec<String>,
    pub gpu_models: Vec<String>,
    pub names: Vec<WildMatch>,
    /// Adds the jobs that ended in this window. If the window has an end, active jobs are left out.
    pub history: Option<Window>,
}

impl Selection {
    /// The fields that the filters need.
    pub fn fields(&self) -> Fields {
        let has_accounts = !self.accounts.is_empty() || !self.projects.is_empty();
        let mut fields = Fields::empty();
        fields.set(Fields::ACCOUNT | Fields::RECORD, has_accounts);
        fields.set(Fields::QOS, !self.qos.is_empty());
        fields.set(Fields::NAME, !self.names.is_empty());
        fields.set(Fields::QUEUE, !self.queues.is_empty());
        fields.set(Fields::NODES, !self.nodes.is_empty());
        fields.set(Fields::RESOURCES, !self.gpu_models.is_empty());
        fields
    }

    /// The words that select by state on every scheduler.
    pub fn state_words<'a>() -> impl Iterator<Item = &'a str> {
        State::ALL
            .iter()
            .map(|state| state.name())
            .chain([UNSUCCESSFUL, OOM])
            .map(|word| -> &'a str { word })
    }

    /// Also selects the state that this word names. An unknown word is taken for a native code.
    pub fn add_state(&mut self, word: &str) {
        if let Some(state) = State::from_name(word) {
            self.states.push(state);
        } else if word == OOM {
            self.states.push(State::OutOfMemory);
        } else if word.eq_ignore_ascii_case(UNSUCCESSFUL) {
            self.states
                .extend(State::ALL.iter().filter(|state| state.is_unsuccessful()));
            self.has_unknown_ends = true;
        } else {
            self.native_states.push(word.into());
        }
    }

    /// The active jobs of the user who runs this program.
    pub fn own(user: &str) -> Selection {
        Selection {
            users: vec![user.into()],
            is_own: true,
            ..Selection::default()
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
    pub fn matches(&self, job: &Job) -> bool {
        fn any<T>(wanted: &[T], test: impl Fn(&T) -> bool) -> bool {
            wanted.is_empty() || wanted.iter().any(test)
        }
        // A job whose record is still expected may have completed.
        let has_unknown_end =
            || job.ended && job.state == State::Unknown && job.reason != Reason::AwaitingRecord;
        let in_state = (self.states.is_empty() && self.native_states.is_empty())
            || self.states.contains(&job.state)
            || (self.has_unknown_ends && has_unknown_end())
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
        let is_of_a_user = match &job.remote_login {
            Some(login) if self.is_own => job.user == *login,
            _ => any(&self.users, |user| *user == job.user),
        };
        // Where a site has no projects, `submit --project` sets the account.
        let project = if job.project.is_empty() {
            &job.account
        } else {
            &job.project
        };
        in_state
            && any(&self.projects, |name| name.eq_ignore_ascii_case(project))
            && is_of_a_user
            && any(&self.queues, |queue| {
                job.queue.split(',').any(|name| name == queue)
            })
            && any(&self.accounts, |account| {
                account.eq_ignore_ascii_case(&job.account)
            })
            && any(&self.qos, |qos| qos.eq_ignore_ascii_case(&job.qos))
            && any(&self.gpu_models, |model| job.has_gpu_model(model))
            && any(&self.names, |glob| glob.matches(&job.name))
            && (self.nodes.is_empty() || on_node())
    }
}
