//! What the cluster could give a job if no other job ran, going by the site's settings.
//!
//! This is the proof behind "will never start". So whatever is not known counts in the job's favour.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::demand::{Demand, may_match, may_match_host};
use crate::{
    error::Result,
    model::units::digits,
    parallel::both,
    scheduler::sge::{
        Sge, cluster,
        complex::{Complex, Consumed, Kind},
        counting::Counting,
        instance::Instance,
        qconf::{InstanceSettings, Table},
        qhost::ExecHost,
        quota::{self, Asker, Quotas},
        room::{self, Share},
    },
};

/// Values that a host reports and that do not change.
pub const CONSTANT: [&str; 8] =
    ["arch", "num_proc", "m_core", "m_socket", "m_thread", "mem_total", "swap_total", "virtual_total"];
/// Values that a host reports, each with the one that it cannot exceed.
const BOUNDED: [(&str, &str); 3] =
    [("mem_free", "mem_total"), ("virtual_free", "virtual_total"), ("swap_free", "swap_total")];

pub struct Capacity {
    pub counting: Arc<Counting>,
    pub hosts: Vec<ExecHost>,
    /// With those of the host `global`.
    host_settings: HashMap<String, Table>,
    instance_settings: InstanceSettings,
    environments: Vec<Table>,
    quotas: Quotas,
    /// The resources that some host reports as a load value.
    reported: HashSet<String>,
}

/// One queue instance, with its settings where they could be read.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub host: &'a ExecHost,
    pub instance: &'a Instance,
    of_cluster: Option<&'a Table>,
    of_host: Option<&'a Table>,
    of_instance: Option<&'a Table>,
}

impl<'a> Place<'a> {
    /// The values that the site has set for a resource, each with a name for its owner. The queue's comes first.
    fn values(&self, name: &str) -> Vec<(String, &'a str)> {
        let layers = [
            (self.of_instance, format!("{}@{}", self.instance.queue, self.host.name)),
            (self.of_host, self.host.name.clone()),
            (self.of_cluster, String::new()),
        ];
        layers.into_iter().filter_map(|(table, owner)| Some((owner, table?.value("complex_values", name)?))).collect()
    }

    fn load_value(&self, name: &str) -> Option<&'a str> {
        [self.of_host, self.of_cluster].into_iter().flatten().find_map(|table| table.value("load_values", name))
    }

    /// A setting of the queue that is a resource too, such as `h_rt`.
    fn own_limit(&self, name: &str) -> Option<&'a str> {
        let listed = || self.instance.offers.iter().find(|it| it.name == name && (it.layer, it.source) == ('q', 'f'));
        self.of_instance.and_then(|table| table.get(name)).or_else(|| Some(listed()?.value.as_str()))
    }

    fn has(&self, name: &str) -> bool {
        !self.values(name).is_empty() || self.load_value(name).is_some() || self.own_limit(name).is_some()
    }

    /// The most that it could offer of a resource that it reports.
    fn highest_load(&self, resource: &Complex) -> Option<f64> {
        let bound = BOUNDED.iter().find(|(name, _)| *name == resource.name).map(|(_, total)| *total);
        let name = bound.or(CONSTANT.iter().copied().find(|name| *name == resource.name))?;
        let listed = self.host.memory.filter(|_| name == "mem_total").map(|bytes| bytes as f64);
        self.load_value(name).and_then(|value| resource.amount(value)).or(listed)
    }
}

/// A queue instance's part in a job.
struct Part {
    share: Share,
    /// It has the resources that count once for a job, which are taken where the job's script runs.
    can_lead: bool,
}

impl Capacity {
    /// Only the list of hosts is needed. Settings that cannot be read put no limit.
    pub fn read(sge: &Sge) -> Result<Capacity> {
        let of_hosts = || {
            let hosts = cluster::hosts(sge)?;
            let names: Vec<String> = hosts.iter().map(|host| host.name.clone()).chain(["global".into()]).collect();
            Result::Ok((hosts, sge.host_settings(&names).unwrap_or_default()))
        };
        let of_queues = || {
            let environments = sge.names("-spl").and_then(|names| sge.tables("environments", "-sp", &names, "pe_name"));
            (sge.instance_settings(&["*@*".into()]).unwrap_or_default(), environments.unwrap_or_default())
        };
        let (hosts, ((instance_settings, environments), quotas)) =
            both(of_hosts, || both(of_queues, || Quotas::read(sge).unwrap_or_default()));
        let (hosts, host_settings) = hosts?;
        let loads = host_settings.values().flat_map(|table| table.list("load_values"));
        let reported = loads.filter_map(|pair| Some(pair.split_once('=')?.0.to_string())).collect();
        let counting = sge.counting();
        Ok(Capacity { counting, hosts, host_settings, instance_settings, environments, quotas, reported })
    }

    /// The instances that the job's `-q` allows.
    pub fn places(&self, demand: &Demand) -> Vec<Place<'_>> {
        let mut places = Vec::new();
        for host in &self.hosts {
            for instance in host.instances.iter().filter(|instance| demand.may_use(&instance.queue, &host.name)) {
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

    /// Whether a quota rule holds in every queue instance that the job may use.
    pub fn is_always_under(&self, rule: &str, demand: &Demand) -> bool {
        self.places(demand).iter().all(|place| {
            let quotas = self.quotas.of(&demand.asker, &place.instance.queue, &place.host.name);
            self.quotas.is_empty() || quotas.iter().any(|quota| quota.rule.name == rule)
        })
    }

    pub fn is_reported(&self, name: &str) -> bool {
        self.reported.contains(name) || BOUNDED.iter().any(|(own, _)| *own == name) || CONSTANT.contains(&name)
    }

    /// False only if these places could not start the job even if they were empty.
    pub fn fits(&self, demand: &Demand, places: &[Place]) -> bool {
        let Some(pattern) = &demand.asker.environment else { return self.fits_in(demand, places, None) };
        let is_meant = |table: &&Table| may_match(pattern, table.get("pe_name").unwrap_or_default());
        let mut meant = self.environments.iter().filter(is_meant).peekable();
        if meant.peek().is_none() {
            return self.fits_in(demand, places, None);
        }
        meant.any(|environment| self.fits_in(demand, places, Some(environment)))
    }

    fn fits_in(&self, demand: &Demand, places: &[Place], environment: Option<&Table>) -> bool {
        let setting = |name| environment.and_then(|table| table.get(name));
        let mut asker = demand.asker.clone();
        asker.environment = setting("pe_name").map(String::from).or(asker.environment);
        let parts: Vec<Part> = places.iter().filter_map(|place| self.part(demand, &asker, place)).collect();
        let leaders: HashSet<&str> =
            parts.iter().filter(|part| part.can_lead && part.share.slots() > 0).map(|it| &*it.share.host).collect();
        let is_on_one_host = setting("allocation_rule") == Some("$pe_slots");
        let usable = parts.iter().map(|part| &part.share).filter(|it| !is_on_one_host || leaders.contains(&*it.host));
        let shares: Vec<&Share> = usable.collect();
        let on_hosts = room::on_each_host(&shares).into_iter();
        let most = match setting("allocation_rule").and_then(digits::<u32>).filter(|each| *each > 0) {
            _ if is_on_one_host => on_hosts.max().unwrap_or(0),
            Some(each) => on_hosts.filter(|slots| *slots >= each).map(|_| each).fold(0, u32::saturating_add),
            None => u32::MAX,
        };
        let most = most.min(room::in_all(&shares)).min(setting("slots").and_then(digits).unwrap_or(u32::MAX));
        !leaders.is_empty() && most >= demand.slots
    }

    /// A forced resource of the place that the job does not ask for.
    pub fn missing_request(&self, demand: &Demand, place: &Place) -> Option<&Complex> {
        let is_missing = |it: &&Complex| it.is_forced && demand.requests.get(&it.name).is_none() && place.has(&it.name);
        self.counting.complexes.iter().find(is_missing)
    }

    pub fn lacks_environment(place: &Place, asker: &Asker) -> bool {
        let Some((table, pattern)) = place.of_instance.zip(asker.environment.as_ref()) else { return false };
        table.get("pe_list").is_some() && !table.list("pe_list").any(|name| may_match(pattern, name))
    }

    fn part(&self, demand: &Demand, asker: &Asker, place: &Place) -> Option<Part> {
        if Self::lacks_environment(place, asker) || self.missing_request(demand, place).is_some() {
            return None;
        }
        let mut part = Part { share: Share::new(&place.host.name, place.instance.slots), can_lead: true };
        let quotas = match demand.ignores_quotas {
            true => Vec::new(),
            false => self.quotas.of(asker, &place.instance.queue, &place.host.name),
        };
        for (name, value) in &demand.requests.0 {
            if self.rules_out(place, name, value) {
                if self.counting.get(name).is_none_or(|resource| resource.consumed != Consumed::PerJob) {
                    return None;
                }
                part.can_lead = false;
            }
        }
        for resource in self.counting.complexes.iter().filter(|it| it.is_upper_bound) {
            let own = if resource.name == "slots" { Some("1") } else { demand.requests.get(&resource.name) };
            let Some(amount) = own.or(resource.default_request()).and_then(|it| resource.amount(it)) else { continue };
            let mut supplies: Vec<(String, Option<f64>)> = Vec::new();
            for (owner, value) in place.values(&resource.name) {
                supplies.push((format!("{} of {owner}", resource.name), resource.amount(value)));
            }
            for quota in &quotas {
                for (name, limit) in quota.rule.limits.iter().filter(|(name, _)| resource.is_called(name)) {
                    supplies.push((quota.pool(name), quota::amount(resource, limit, place.host.cores)));
                }
            }
            for (pool, supply) in supplies {
                let slots = supply.map_or(u32::MAX, |supply| room::slots_from(resource, amount, supply));
                match resource.consumed {
                    Consumed::PerJob => part.can_lead &= slots > 0,
                    _ => part.share.limit(pool, slots),
                }
            }
        }
        Some(part)
    }

    /// Whether one request is against something that the place has or lacks, whatever the number of slots.
    fn rules_out(&self, place: &Place, name: &str, value: &str) -> bool {
        let assumed = Complex::assumed(name, Kind::Time);
        let Some(resource) = self.counting.get(name).or(["h_rt", "s_rt"].contains(&name).then_some(&assumed)) else {
            return false;
        };
        let asked = resource.amount(value);
        if !place.has(name) && place.of_cluster.and(place.of_host).and(place.of_instance).is_some() {
            // A host that is down reports nothing, and may have what other hosts report.
            let is_up = place.load_value("arch").is_some();
            let may_report_it = !is_up && (self.is_reported(name) || self.reported.is_empty());
            return !may_report_it && asked != Some(0.0);
        }
        let constant = || place.load_value(name).filter(|_| CONSTANT.contains(&name));
        let fixed = place.values(name).first().map(|(_, value)| *value).or_else(constant);
        match (name, resource.kind) {
            ("hostname", _) => !may_match_host(value, &place.host.name),
            ("qname", _) => !may_match(value, &place.instance.queue),
            (_, Kind::Text) if resource.is_equality => fixed.is_some_and(|own| !may_match(value, own)),
            _ if resource.is_equality => {
                fixed.and_then(|own| resource.amount(own)).zip(asked).is_some_and(|(own, asked)| own != asked)
            }
            _ if resource.is_upper_bound => {
                let limits = [place.own_limit(name).and_then(|it| resource.amount(it)), place.highest_load(resource)];
                limits.into_iter().flatten().any(|most| asked > Some(most))
            }
            _ => false,
        }
    }
}
