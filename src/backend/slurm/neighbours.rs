//! The clusters that share an accounting database, which `--clusters` can name.

use std::{path::Path, sync::Arc, time::Duration};

use itertools::Itertools;

use super::{Slurm, associations::sacctmgr, config, values};
use crate::{
    backend::{Backend, Neighbours},
    error::Result,
    machine::{Runner, process::Call},
    model::{JobNumber, units::digits},
};

/// A controller that is down must not keep us from asking the others.
const NAME_TIMEOUT: Duration = Duration::from_secs(2);

/// A cluster in the database.
#[derive(Clone, Default)]
pub struct Member {
    pub name: String,
    /// Empty if it is in none.
    pub federation: String,
    /// Its number in the federation.
    pub number: JobNumber,
    /// Whether the commands reach it without `--clusters`.
    pub is_default: bool,
}

/// The cluster that the user has named.
pub struct Named {
    pub own: Member,
    /// The other clusters of its federation.
    pub siblings: Vec<Member>,
    /// Without a database, Slurm refuses `--clusters` even for the default cluster.
    pub has_database: bool,
}

impl Slurm {
    fn members(&self) -> Result<Vec<Member>> {
        if self.machine.find("sacctmgr").is_none() {
            return Ok(Vec::new());
        }
        let listed = sacctmgr(
            self,
            "clusters",
            &["cluster", "format=Cluster,Federation,ID"],
        );
        let output = match listed {
            Err(_) if !self.has_database() => String::new(),
            listed => listed?,
        };
        let default = self.default_name();
        let mut members = Vec::new();
        for line in output.lines() {
            if let Some([name, federation, number]) = line.split('|').collect_array() {
                members.push(Member {
                    is_default: default.as_deref() == Some(name),
                    name: name.into(),
                    federation: federation.into(),
                    number: digits(number).unwrap_or(0),
                });
            }
        }
        Ok(members)
    }

    fn has_database(&self) -> bool {
        self.quick_setting("AccountingStorageType")
            .is_none_or(|storage| storage.ends_with("slurmdbd"))
    }

    /// A setting of the default cluster, from its file if that has it.
    fn quick_setting(&self, name: &str) -> Option<String> {
        let path = self
            .machine
            .var("SLURM_CONF")
            .unwrap_or("/etc/slurm/slurm.conf".into());
        let file = self.machine.read_text(Path::new(&path)).unwrap_or_default();
        let mut words = file
            .lines()
            .filter_map(|line| line.split(['#', ' ']).next()?.split_once('='));
        if let Some((_, value)) = words.rfind(|(key, _)| key.eq_ignore_ascii_case(name)) {
            return Some(value.trim().to_lowercase());
        }
        let call = Call {
            timeout: Some(NAME_TIMEOUT),
            ..self.call("scontrol").ok()?
        };
        let reply = config::show(self, call)?;
        values::setting(&reply.stdout, name).map(str::to_lowercase)
    }

    /// The back end for one cluster of the database.
    pub(super) fn of_member(runner: &Arc<Runner>, named: Named) -> Slurm {
        Slurm {
            runner: runner.clone(),
            machine: runner.machine.clone(),
            named: Some(named),
        }
    }

    /// The value for `--clusters`, if the commands would not reach this cluster without it. sacct
    /// ignores `SLURM_CLUSTERS`, so that variable becomes the option too.
    pub(super) fn other_cluster(&self) -> Option<String> {
        let chosen = self
            .machine
            .var("SLURM_CLUSTERS")
            .filter(|names| !is_list(names));
        match &self.named {
            Some(named) if named.own.is_default && chosen.is_none() => None,
            Some(named) => Some(named.own.name.clone()),
            None => chosen,
        }
    }

    /// The option with which sbatch and srun use this cluster, whatever a directive says.
    pub(super) fn submit_option(&self) -> Option<String> {
        let name = match &self.named {
            Some(named) => named.has_database.then(|| named.own.name.clone()),
            // With a list, sbatch would choose any cluster in it.
            None if self
                .machine
                .var("SLURM_CLUSTERS")
                .is_some_and(|names| is_list(&names)) =>
            {
                self.default_name()
            }
            None => None,
        };
        Some(format!("--clusters={}", name?))
    }

    /// The name of this cluster, if the user has named it and it is not the default one.
    pub(super) fn neighbour_name(&self) -> Option<&str> {
        let named = self.named.as_ref().filter(|named| !named.own.is_default)?;
        Some(&named.own.name)
    }
}

fn is_list(names: &str) -> bool {
    names.contains(',') || names.eq_ignore_ascii_case("all")
}

impl Neighbours for Slurm {
    fn default_name(&self) -> Option<String> {
        self.other_cluster()
            .or_else(|| self.quick_setting("ClusterName"))
    }

    fn names(&self) -> Result<Vec<String>> {
        Ok(self
            .members()?
            .into_iter()
            .map(|member| member.name)
            .collect())
    }

    fn chosen_by_environment(&self) -> Result<Vec<String>> {
        match self.machine.var("SLURM_CLUSTERS") {
            Some(names) if names.eq_ignore_ascii_case("all") => Neighbours::names(self),
            Some(names) if is_list(&names) => Ok(names.split(',').map(String::from).collect()),
            _ => Ok(Vec::new()),
        }
    }

    fn open(&self, name: &str, runner: &Arc<Runner>) -> Box<dyn Backend> {
        let (own, mut others): (Vec<Member>, Vec<Member>) = self
            .members()
            .unwrap_or_default()
            .into_iter()
            .partition(|member| member.name == name);
        let has_database = !own.is_empty();
        let own = own.into_iter().next().unwrap_or_else(|| Member {
            name: name.into(),
            is_default: true,
            ..Member::default()
        });
        others.retain(|other| !own.federation.is_empty() && other.federation == own.federation);
        let named = Named {
            own,
            siblings: others,
            has_database,
        };
        Box::new(Slurm::of_member(runner, named))
    }
}
