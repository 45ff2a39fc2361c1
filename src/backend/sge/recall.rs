//! What Grid Engine keeps of a submission: only the script, and only while the job is active.

use std::{io::Read, path::Path};

use super::{Sge, qconf, submit};
use crate::{
    error::Result,
    model::{Job, hostlist},
};

/// The copy in the spool directory of the job's host or of the master, if it can be read from here.
pub fn script(sge: &Sge, job: &Job) -> Result<Option<Vec<u8>>> {
    if job.ended {
        return Ok(None);
    }
    let settings = sge.qconf(&["-sconf"])?;
    let bootstrap = sge
        .machine
        .read_text(&sge.common_dir().join("bootstrap"))
        .unwrap_or_default();
    let host = hostlist::without_domain(&job.nodes);
    let spools = [
        qconf::setting(&settings, "execd_spool_dir").map(|spool| Path::new(spool).join(host)),
        qconf::setting(&bootstrap, "qmaster_spool_dir").map(Into::into),
    ];
    for spool in spools.into_iter().flatten() {
        let mut bytes = Vec::new();
        let path = spool.join("job_scripts").join(job.id.number.to_string());
        if sge
            .machine
            .open(&path)
            .and_then(|mut file| file.read_to_end(&mut bytes))
            .is_ok()
        {
            return Ok(Some(submit::without_launcher(&bytes).into()));
        }
    }
    Ok(None)
}
