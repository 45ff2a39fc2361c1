//! What the cluster could give a job if no other job ran, according to the site's settings.
//!
//! A job is reported as "will never start" only if it fails this test. So an unknown value never
//! counts against the job.

mod allocation;
mod place;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    thread,
};

use self::place::BOUNDED;
pub use self::place::{CONSTANT, Place};
use super::request::JobRequest;
use crate::{
    backend::sge::{
        Sge,
        counting::Counting,
        inventory,
        qconf::{InstanceSettings, Table},
        qhost::ExecHost,
        quota::Quotas,
    },
    error::Result,
    parallel::join,
};

pub struct Capacity {
    pub counting: Arc<Counting>,
    pub hosts: Vec<ExecHost>,
    /// The settings by host name, including the pseudo-host `global`.
    host_settings: HashMap<String, Table>,
    instance_settings: InstanceSettings,
    environments: Vec<Table>,
    quotas: Quotas,
    /// The resources that some host reports as a load value.
    reported: HashSet<String>,
}

impl Capacity {
    /// Fails only if the hosts cannot be listed. A setting that cannot be read counts as no limit.
    pub fn read(sge: &Sge) -> Result<Capacity> {
        let of_hosts = || {
            let hosts = inventory::hosts(sge)?;
            let names: Vec<String> = hosts
                .iter()
                .map(|host| host.name.clone())
                .chain(["global".into()])
                .collect();
            Result::Ok((hosts, sge.host_settings(&names).unwrap_or_default()))
        };
        let of_queues = || {
            let environments = sge
                .names("-spl")
                .and_then(|names| sge.tables("environments", "-sp", &names, "pe_name"));
            (
                sge.instance_settings(&["*@*".into()]).unwrap_or_default(),
                environments.unwrap_or_default(),
            )
        };
        let (hosts, (instance_settings, environments), quotas) = thread::scope(|scope| {
            let hosts = scope.spawn(of_hosts);
            let queues = scope.spawn(of_queues);
            let quotas = Quotas::read(sge).unwrap_or_default();
            (join(hosts), join(queues), quotas)
        });
        let (hosts, host_settings) = hosts?;
        let reported = host_settings
            .values()
            .flat_map(|table| table.list("load_values"))
            .filter_map(|pair| Some(pair.split_once('=')?.0.to_string()))
            .collect();
        Ok(Capacity {
            counting: sge.counting(),
            hosts,
            host_settings,
            instance_settings,
            environments,
            quotas,
            reported,
        })
    }

    /// The instances that the job's `-q` allows.
    pub fn places(&self, request: &JobRequest) -> Vec<Place<'_>> {
        let mut places = Vec::new();
        for host in &self.hosts {
            for instance in host
                .instances
                .iter()
                .filter(|instance| request.may_use(&instance.queue, &host.name))
            {
                places.push(Place {
                    host,
                    instance,
                    of_cluster: self.host_settings.get("global"),
                    of_host: self.host_settings.get(&host.name),
                    of_instance: self.instance_settings.get(&instance.queue, &host.name),
                });
            }
        }
        places
    }

    /// Whether a quota rule applies in every queue instance that the job may use.
    pub fn is_always_under(&self, rule: &str, request: &JobRequest) -> bool {
        self.places(request).iter().all(|place| {
            let quotas =
                self.quotas
                    .of(&request.requester, &place.instance.queue, &place.host.name);
            self.quotas.is_empty() || quotas.iter().any(|quota| quota.rule.name == rule)
        })
    }

    pub fn is_reported(&self, name: &str) -> bool {
        self.reported.contains(name)
            || BOUNDED.iter().any(|(own, _)| *own == name)
            || CONSTANT.contains(&name)
    }
}
