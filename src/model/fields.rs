//! The parts of a job's record that can cost extra native calls, and so are filled only on request.

bitflags::bitflags! {
    /// A query fills the fields up to `HOLDER`. The rest are loaded into records that have been
    /// listed.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
    #[serde(transparent)]
    pub struct Fields: u8 {
        const QOS = 1;
        /// Whether a pending job that asks for too much time accepts less, so that it can still
        /// start.
        const MINIMUM_TIME = 1 << 1;
        /// The account, the work directory, the submit time and the reason, where a plain listing
        /// lacks them.
        const RECORD = 1 << 2;
        /// Who holds a held job, where there are several kinds of hold.
        const HOLDER = 1 << 3;
        /// The log paths, the command, the dependencies, the running steps and the native fields.
        const DETAILS = 1 << 4;
        /// What the job and its steps have used.
        const USAGE = 1 << 5;
        /// The numbers behind the job's reason. They need the details.
        const EXPLANATION = 1 << 6;

/// Everything that a query can fill, for commands that report on single jobs.
        const FULL = Self::QOS.bits() | Self::RECORD.bits() | Self::HOLDER.bits();
    }
}

impl Fields {
    /// What a plain listing fills.
    pub const PLAIN: Fields = Fields::QOS;
}

impl Default for Fields {
    fn default() -> Fields {
        Fields::PLAIN
    }
}
