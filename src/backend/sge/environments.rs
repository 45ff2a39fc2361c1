//! Chooses the parallel environment that gives a job its CPUs on the right number of nodes.

use super::{Sge, counting::is_gpu_name, dialect::SPANNING, qconf::setting};
use crate::{
    error::{Error, Result},
    model::{Submission, request::SiteNames, units::digits},
};

/// The usual names of the parallel environment for threads on one node. These are tried first.
const USUAL: [&str; 8] = [
    "smp",
    "sharedmem",
    "threaded",
    "threads",
    "openmp",
    "omp",
    "shm",
    "serial",
];

/// How a job's slots must be spread over nodes.
#[derive(Clone, Copy, PartialEq)]
pub enum Spread {
    OneNode,
    /// This many slots on each of several nodes.
    PerNode(u32),
    /// Each slot is a process that may run anywhere.
    Any,
}

impl Spread {
    pub fn of(submission: &Submission, slots: u32) -> Result<Spread> {
        let Submission {
            settings, options, ..
        } = submission;
        match options.nodes {
            Some(nodes @ 2..)
                if options
                    .processes
                    .is_none_or(|all| all.is_multiple_of(nodes)) =>
            {
                Ok(Spread::PerNode(slots / nodes))
            }
            Some(nodes @ 2..) => Err(Error::usage(format!(
                "Grid Engine cannot spread the processes unevenly over {nodes} nodes"
            ))
            .hint("make --ntasks a multiple of --nodes")),
            // A process's CPUs must share a node, and a request for each node needs a known count.
            None if options.processes > Some(1)
                && settings.cpus <= Some(1)
                && settings.memory_bytes.is_none()
                && settings.gpus.is_none() =>
            {
                Ok(Spread::Any)
            }
            _ => Ok(Spread::OneNode),
        }
    }

    fn is_kept_by(self, allocation_rule: &str) -> bool {
        match self {
            Spread::OneNode => allocation_rule == "$pe_slots",
            Spread::PerNode(slots) => digits(allocation_rule) == Some(slots),
            Spread::Any => ["$fill_up", "$round_robin"].contains(&allocation_rule),
        }
    }
}

impl Sge {
    /// The parallel environment from the command line, or else the job's `own`, or else the
    /// configured one, or else one that is found to fit.
    pub(super) fn parallel_environment(
        &self,
        names: &SiteNames,
        own: Option<&str>,
        spread: Spread,
        queue: Option<&str>,
    ) -> Result<String> {
        let configured = self
            .config
            .parallel_environment
            .as_deref()
            .filter(|_| spread == Spread::OneNode);
        if let Some(name) = names.parallel_environment.as_deref().or(own).or(configured) {
            self.check_spread(name, spread)?;
            return Ok(name.into());
        }
        let mut all = self.names("-spl")?;
        let position = |name: &str| {
            USUAL
                .iter()
                .position(|usual| *usual == name)
                .unwrap_or(usize::MAX)
        };
        let is_for_mpi = |name: &str| {
            spread != Spread::OneNode && SPANNING.iter().any(|part| name.contains(part))
        };
        all.sort_by_key(|name| (!is_for_mpi(name), position(name), is_gpu_name(name)));
        if let Some(name) = self.first_offered(&all, spread, queue)? {
            return Ok(name);
        }
        let need = match spread {
            Spread::Any => return self.parallel_environment(names, None, Spread::OneNode, queue),
            Spread::OneNode => "for several CPUs on one node".into(),
            Spread::PerNode(slots) => {
                format!("that puts exactly {slots} of a job's slots on each node")
            }
        };
        let place = queue.map_or("this site".into(), |queue| format!("queue {queue}"));
        let hint = if spread != Spread::OneNode {
            "leave out --nodes, or ask your cluster's support how to use several nodes".into()
        } else if all.is_empty() {
            "ask for one CPU, or ask your cluster's support".into()
        } else {
            format!("name one with --pe: {}", all.join(", "))
        };
        Err(Error::usage(format!("{place} has no parallel environment {need}")).hint(hint))
    }

    /// Checks that a named environment gives the job its number of nodes.
    fn check_spread(&self, name: &str, spread: Spread) -> Result<()> {
        if !matches!(spread, Spread::PerNode(_)) {
            return Ok(());
        }
        let settings = self.qconf(&["-sp", name])?;
        match setting(&settings, "allocation_rule") {
            Some(rule) if Spread::Any.is_kept_by(rule) => self.runner.ui.warn_later(format!(
                "the parallel environment {name} chooses the number of nodes itself"
            )),
            Some(rule) if !spread.is_kept_by(rule) => {
                return Err(Error::usage(format!(
                    "the parallel environment {name} cannot give the job that number of nodes"
                ))
                .hint("change --nodes or --ntasks, or name another with --pe"));
            }
            _ => {}
        }
        Ok(())
    }

    /// The first of these environments that keeps the spread, and that a queue offers to this user.
    fn first_offered(
        &self,
        names: &[String],
        spread: Spread,
        queue: Option<&str>,
    ) -> Result<Option<String>> {
        for name in names {
            if setting(&self.qconf(&["-sp", name])?, "allocation_rule")
                .is_some_and(|rule| spread.is_kept_by(rule))
            {
                let call = self.call("qselect").topic(name).args([
                    "-pe",
                    name,
                    "-U",
                    self.machine.user()?,
                ]);
                let offers = self
                    .run_unchecked(&call.args(queue.into_iter().flat_map(|queue| ["-q", queue])))?;
                if offers.succeeded() && offers.stdout.contains('@') {
                    return Ok(Some(name.clone()));
                }
            }
        }
        Ok(None)
    }
}
