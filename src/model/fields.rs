//! The parts of a job's record that cost time, and so are filled only on request.

bitflags::bitflags! {
    /// The id, the owner and the state are always filled. A query fills the fields up to
    /// `CHANGED_TASKS`. The rest are loaded into records that have been listed.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    #[serde(transparent)]
    pub struct Fields: u32 {
        const NAME = 1;
        /// The account and the project.
        const ACCOUNT = 1 << 1;
        const QUEUE = 1 << 2;
        const NODES = 1 << 3;
        /// The CPUs, GPUs, memory and number of nodes.
        const RESOURCES = 1 << 4;
        /// The elapsed time and the time limit.
        const DURATION = 1 << 5;
        /// When the job was submitted, started and ended, or is expected to start.
        const DATES = 1 << 6;
        const REASON = 1 << 7;
        const PRIORITY = 1 << 8;
        const WORK_DIR = 1 << 9;
        const CLUSTER_NAME = 1 << 10;
        /// All fields above. They make a native listing longer, but need no extra call.
        const BASIC = (1 << 11) - 1;

        const QOS = 1 << 11;
        /// Whether a pending job that asks for too much time accepts less, so that it can still
        /// start.
        const MINIMUM_TIME = 1 << 12;
        /// The account, the work directory, the submit time and the reason, where a plain listing
        /// lacks them.
        const RECORD = 1 << 13;
        /// Who holds a held job, where there are several kinds of hold.
        const HOLDER = 1 << 14;
        /// The request of each pending task that was changed apart from its array.
        const CHANGED_TASKS = 1 << 15;
        /// The log paths, the command, the dependencies, the running steps and the native fields.
        const DETAILS = 1 << 16;
        /// What the job and its steps have used.
        const USAGE = 1 << 17;
        /// The numbers behind the job's reason. They need the details.
        const EXPLANATION = 1 << 18;
        /// Whether the details may lack running steps. It needs the details.
        const UNKNOWN_STEPS = 1 << 19;
    }
}

impl Fields {
    /// What a plain listing fills.
    pub const PLAIN: Fields = Fields::BASIC.union(Fields::QOS);
    /// The whole record, for commands that work on single jobs.
    pub const FULL: Fields = Fields::PLAIN.union(Fields::RECORD).union(Fields::HOLDER);
}

impl Default for Fields {
    fn default() -> Fields {
        Fields::PLAIN
    }
}
