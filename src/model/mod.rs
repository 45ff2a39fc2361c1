//! The data model of jobs and clusters. Nothing here does I/O or depends on one scheduler.

pub mod action;
pub mod capacity;
pub mod cluster;
mod cluster_id;
pub mod details;
pub mod dialect;
pub mod doctor;
pub mod efficiency;
mod fields;
pub mod gpus;
pub mod hostlist;
pub mod id;
pub mod job;
mod label;
pub mod limits;
pub mod log;
pub mod node_selection;
#[cfg(test)]
pub mod proptests;
pub mod reason;
pub mod request;
pub mod rollup;
pub mod script;
pub mod selection;
mod setting_change;
pub mod signal;
pub mod state;
pub mod summary;
pub mod tasks;
pub mod time;
pub mod units;
pub mod word;

pub use action::{Action, Outcome, OutcomeKind};
pub use cluster_id::ClusterId;
pub use details::{Details, Step, Usage};
pub use fields::Fields;
pub use id::{IdSpec, JobId, JobKey, JobNumber, Part};
pub use job::{Job, TimeLimit};
pub use label::Label;
pub use reason::Reason;
pub use request::{EffectiveRequest, Options, Settings, Submission};
pub use script::Script;
pub use selection::Selection;
pub use setting_change::SettingChange;
pub use state::State;
pub use tasks::TaskSet;
pub use time::{Time, Window};
pub use word::Word;

/// A string that is stored inline when it is short. A listing holds hundreds of thousands.
pub type Text = compact_str::CompactString;

/// The current user and time, which "you" and "2h ago" in the output refer to.
#[derive(Clone, Debug)]
pub struct Viewer {
    pub user: String,
    pub clock: time::Clock,
}

impl Viewer {
    /// The user's login name on the job's cluster.
    pub fn name_for(&self, job: &Job) -> &str {
        job.remote_login
            .as_ref()
            .map_or(&self.user, |login| login.as_str())
    }

    pub fn owns(&self, job: &Job) -> bool {
        job.user == self.name_for(job)
    }
}

/// Declares an enum whose variants have the fixed names that scripts see.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$variant_meta])* $variant,)* }

        impl $name {
            #[allow(dead_code, reason = "only some of these enums are also read from the command line")]
            pub const ALL: &[$name] = &[$($name::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $($name::$variant => $text,)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}
pub(crate) use named_enum;
