//! The execution daemon's log: the only place that says which limit a job was killed for.

use std::{collections::HashMap, path::Path};

use super::super::{Sge, qconf};
use crate::model::{Finding, Job, State};

const MOST_HOSTS: usize = 20;

/// Replaces the inference about a killed job with what its host noted, where the spool is shared and readable.
pub fn confirm(sge: &Sge, jobs: &mut [Job]) {
    let is_in_doubt =
        |job: &&mut Job| matches!(job.state, State::Timeout | State::OutOfMemory) && job.finding.is_inferred();
    let mut doubtful = jobs.iter_mut().filter(is_in_doubt).peekable();
    let Some(Ok(settings)) = doubtful.peek().map(|_| sge.qconf(&["-sconf"])) else { return };
    let Some(spool) = qconf::setting(&settings, "execd_spool_dir") else { return };
    let mut messages: HashMap<String, String> = HashMap::new();
    for job in doubtful {
        let host = job.nodes.split('.').next().unwrap_or_default().to_string();
        if messages.len() < MOST_HOSTS && !messages.contains_key(&host) {
            let path = Path::new(spool).join(&host).join("messages");
            messages.insert(host.clone(), sge.host.read_end(&path).unwrap_or_default());
        }
        let start = format!("|job {}.{} exceed", job.id.number, job.task().unwrap_or(1));
        match messages.get(&host).and_then(|text| text.lines().rfind(|line| line.contains(&start))) {
            Some(line) if line.contains("wallclock") || line.contains("_cpu\"") => {
                job.end(State::Timeout, Finding::Timeout)
            }
            Some(line) if line.contains("vmem\"") || line.contains("rss\"") => {
                job.end(State::OutOfMemory, Finding::OutOfMemory)
            }
            _ => {}
        }
    }
}
