//! Calling Grid Engine's commands in a known environment, and finding the cluster's files.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Sge, defaults, xml::Element};
use crate::{
    backend::common::{forward_warnings, outage, unexpected_output},
    error::{Error, ErrorKind, Result},
    machine::process::{Call, Reply},
};

pub const MASTER: &str = "Grid Engine's master (sge_qmaster)";

const UNSET: &[&str] = &[
    "SGE_DEBUG_LEVEL",
    "SGE_LOAD_AVG",
    "SGE_QSTAT_",
    "SGE_LONG_",
    "MORE_INFO",
    "LANGUAGE",
];
/// Grid Engine prints times without a zone and may translate messages, so both are fixed.
const SET: &[(&str, &str)] = &[("TZ", "UTC0"), ("LC_ALL", "C"), ("LANG", "C")];

const NO_CLUSTER: [&str; 5] = [
    "set the environment variable SGE_ROOT",
    "SGE_ROOT directory",
    "cell directory",
    "common/bootstrap",
    "unable to resolve host \"none\"",
];
const NO_MASTER: &str = "unable to read qmaster name";
const OTHER_QSTAT: [&str; 4] = [
    "invalid option -- ",
    "illegal option -- ",
    "Unknown option: ",
    "pbs_version",
];
const UNREACHABLE: [&str; 6] = [
    "unable to send message to qmaster",
    "unable to contact qmaster",
    "failed receiving gdi request",
    "commlib error",
    NO_MASTER,
    "<comunication_error",
];

impl Sge {
    pub(super) fn call(&self, program: &'static str) -> Call {
        let daemon = if program == "qacct" {
            "Grid Engine's accounting (qacct)"
        } else {
            MASTER
        };
        Call {
            program,
            topic: program.into(),
            daemon,
            unset: UNSET,
            set: SET,
            ..Call::default()
        }
    }

    /// Runs a command and leaves its exit code to the caller. It fails only if the master was not
    /// reached.
    pub(super) fn run_unchecked(&self, call: &Call) -> Result<Arc<Reply>> {
        let reply = self.runner.run(call)?;
        // A job's name could contain any of the error phrases, so they are not searched for in a
        // successful reply.
        let is_error_document = reply
            .stdout
            .lines()
            .take(5)
            .any(|line| line.starts_with("<comunication_error"));
        if reply.succeeded() && !is_error_document && !reply.stdout.trim().is_empty() {
            return Ok(reply);
        }
        let saying = |phrases: &[&str]| {
            phrases
                .iter()
                .find_map(|phrase| reply.lines().find(|line| line.contains(phrase)))
        };
        // With SGE_ROOT set, the file that names the master is empty only while another master
        // takes over.
        let has_no_master =
            || saying(&[NO_MASTER]).filter(|_| self.machine.var("SGE_ROOT").is_none());
        if let Some(line) = saying(&NO_CLUSTER).or_else(has_no_master) {
            return Err(Error::new(
                ErrorKind::Absent,
                format!("Grid Engine is installed but has no cluster ({line})"),
            ));
        }
        if call.program == "qstat" && saying(&OTHER_QSTAT).is_some() {
            return Err(Error::new(
                ErrorKind::Absent,
                "the first qstat on PATH is not Grid Engine's",
            ));
        }
        match saying(&UNREACHABLE) {
            None if reply.code.is_some() => Ok(reply),
            said => {
                let said = said.map(|line| {
                    line.trim_start_matches("<AN_text>")
                        .trim_end_matches("</AN_text>")
                });
                Err(outage(&self.runner, call.daemon, call, &reply, said))
            }
        }
    }

    /// Runs a query that must succeed.
    pub(super) fn query(&self, call: &Call) -> Result<Arc<Reply>> {
        let reply = self.run_unchecked(call)?;
        if !reply.succeeded() {
            return Err(outage(
                &self.runner,
                call.daemon,
                call,
                &reply,
                reply.lines().next(),
            ));
        }
        forward_warnings(&self.runner, call, &reply, |_| false);
        Ok(reply)
    }

    /// The XML document in a reply, which must have one of these roots.
    pub(super) fn document<'a>(
        &self,
        call: &Call,
        reply: &'a Reply,
        roots: &[&str],
    ) -> Result<Element<'a>> {
        Element::parse(&reply.stdout, roots).ok_or_else(|| {
            let said = reply
                .lines()
                .find(|line| !line.starts_with("<?xml"))
                .unwrap_or("it printed nothing");
            unexpected_output(format!(
                "{} did not give the XML that was asked for: {said:.200}",
                call.program
            ))
        })
    }

    /// `$SGE_ROOT/$SGE_CELL/common`. Debian's commands set both variables themselves, to these
    /// values.
    pub(super) fn common_dir(&self) -> PathBuf {
        let root = self
            .machine
            .var("SGE_ROOT")
            .unwrap_or_else(|| "/var/lib/gridengine".into());
        Path::new(&root).join(self.cell()).join("common")
    }

    fn cell(&self) -> String {
        self.machine
            .var("SGE_CELL")
            .unwrap_or_else(|| "default".into())
    }

    /// The cluster's name, or else its cell's.
    pub(super) fn cluster(&self) -> String {
        self.machine
            .read_text(&self.common_dir().join("cluster_name"))
            .map(|name| name.trim().to_string())
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| self.cell())
    }

    /// A call of `qstat -xml` that cancels the default options in the `sge_qstat` files of the site
    /// and the user.
    pub(super) fn qstat(&self, topic: &str) -> Result<Call> {
        let own = self
            .machine
            .var("HOME")
            .map(|home| Path::new(&home).join(".sge_qstat"));
        let mut call = self.call("qstat").topic(topic).arg("-xml");
        for path in [self.common_dir().join("sge_qstat")].into_iter().chain(own) {
            for word in defaults::words_in(self, &path) {
                call = match word.as_str() {
                    // An option replaces its default, and a lone comma is an empty list.
                    "-q" | "-l" | "-pe" | "-U" | "-g" => call.args([&word, ","]),
                    // `-ext` removes the times from the output, and `-pri` adds them again.
                    "-ext" => call.arg("-pri"),
                    "-qs" | "-j" => {
                        return Err(Error::unavailable(format!(
                            "{word} in {} hides jobs from qstat",
                            path.display()
                        ))
                        .hint("remove it there; no option can switch it off"));
                    }
                    _ => call,
                };
            }
        }
        Ok(call)
    }
}
