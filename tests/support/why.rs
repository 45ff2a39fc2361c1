//! Waiting for a diagnosis, and following its advice.

use super::{Real, Run, poll};

impl Real {
    /// Waits until `why --json` gives this cause, which a scheduler may take a cycle to settle on.
    #[track_caller]
    pub fn await_cause(&self, id: u64, cause: &str) -> Run {
        poll(|| match self.jobs(format!("why {id} --json")) {
            run if run.code == 0 && run.column("cause") == [cause] => Ok(run),
            run => Err(format!("the cause {cause}\n{run}")),
        })
    }

    /// Pastes the fix for that cause into a shell.
    #[track_caller]
    pub fn apply_fix(&self, id: u64, cause: &str) -> Run {
        let fix = self.await_cause(id, cause).column("fix").remove(0);
        self.sh(format!("enable -n jobs; {fix}")).ok()
    }
}
