//! Counts the slots that empty queue instances could give to a job.

use std::collections::HashSet;

use super::{CONSTANT, Capacity, Place};
use crate::{
    backend::sge::{
        complex::{Complex, Consumed, Kind},
        explain::request::{JobRequest, may_match, may_match_host},
        qconf::Table,
        quota,
        quota::Requester,
        slots,
        slots::SlotShare,
    },
    model::units::digits,
};

/// What one queue instance can give to a job.
struct Part {
    share: SlotShare,
    /// Whether the job's script can run here. Per-job consumables are taken only from that
    /// instance.
    can_be_master: bool,
}

impl Capacity {
    /// Whether these places could start the job if they were empty. In doubt, the result is true.
    pub fn fits(&self, request: &JobRequest, places: &[Place]) -> bool {
        let Some(pattern) = &request.requester.environment else {
            return self.fits_in(request, places, None);
        };
        let is_meant =
            |table: &&Table| may_match(pattern, table.get("pe_name").unwrap_or_default());
        let mut meant = self.environments.iter().filter(is_meant).peekable();
        if meant.peek().is_none() {
            return self.fits_in(request, places, None);
        }
        meant.any(|environment| self.fits_in(request, places, Some(environment)))
    }

    /// Like `fits`, for one parallel environment. Its allocation rule decides how the hosts add up.
    /// For example, hosts with 6 and 3 slots give 6 under `$pe_slots`, 4 under the fixed rule `4`,
    /// and 9 under `$fill_up`.
    fn fits_in(&self, request: &JobRequest, places: &[Place], environment: Option<&Table>) -> bool {
        let setting = |name| environment.and_then(|table| table.get(name));
        let mut requester = request.requester.clone();
        requester.environment = setting("pe_name")
            .map(String::from)
            .or(requester.environment);
        let parts: Vec<Part> = places
            .iter()
            .filter_map(|place| self.part(request, &requester, place))
            .collect();
        let master_hosts: HashSet<&str> = parts
            .iter()
            .filter(|part| part.can_be_master && part.share.slots() > 0)
            .map(|it| &*it.share.host)
            .collect();
        let is_on_one_host = setting("allocation_rule") == Some("$pe_slots");
        let shares: Vec<&SlotShare> = parts
            .iter()
            .map(|part| &part.share)
            .filter(|it| !is_on_one_host || master_hosts.contains(&*it.host))
            .collect();
        let on_hosts = slots::per_host(&shares).into_iter();
        let most = match setting("allocation_rule")
            .and_then(digits::<u32>)
            .filter(|each| *each > 0)
        {
            _ if is_on_one_host => on_hosts.max().unwrap_or(0),
            Some(each) => on_hosts
                .filter(|slots| *slots >= each)
                .map(|_| each)
                .fold(0, u32::saturating_add),
            None => u32::MAX,
        };
        let most = most
            .min(slots::total(&shares))
            .min(setting("slots").and_then(digits).unwrap_or(u32::MAX));
        !master_hosts.is_empty() && most >= request.slots
    }

    /// A forced resource of the place that the job does not request.
    pub fn missing_request(&self, request: &JobRequest, place: &Place) -> Option<&Complex> {
        let is_missing = |it: &&Complex| {
            it.is_forced && request.requests.get(&it.name).is_none() && place.has(&it.name)
        };
        self.counting.complexes.iter().find(is_missing)
    }

    pub fn lacks_environment(place: &Place, requester: &Requester) -> bool {
        let Some((table, pattern)) = place.of_instance.zip(requester.environment.as_ref()) else {
            return false;
        };
        table.get("pe_list").is_some()
            && !table.list("pe_list").any(|name| may_match(pattern, name))
    }

    fn part(&self, request: &JobRequest, requester: &Requester, place: &Place) -> Option<Part> {
        if Self::lacks_environment(place, requester)
            || self.missing_request(request, place).is_some()
        {
            return None;
        }
        let mut part = Part {
            share: SlotShare::new(&place.host.name, place.instance.slots),
            can_be_master: true,
        };
        let quotas = if request.ignores_quotas {
            Vec::new()
        } else {
            self.quotas
                .of(requester, &place.instance.queue, &place.host.name)
        };
        for (name, value) in &request.requests.0 {
            if self.rules_out(place, name, value) {
                if self
                    .counting
                    .get(name)
                    .is_none_or(|resource| resource.consumed != Consumed::PerJob)
                {
                    return None;
                }
                part.can_be_master = false;
            }
        }
        for resource in self
            .counting
            .complexes
            .iter()
            .filter(|it| it.is_upper_bound)
        {
            let own = if resource.name == "slots" {
                Some("1")
            } else {
                request.requests.get(&resource.name)
            };
            let Some(amount) = own
                .or(resource.default_request())
                .and_then(|it| resource.amount(it))
            else {
                continue;
            };
            let mut supplies: Vec<(String, Option<f64>)> = Vec::new();
            for (owner, value) in place.values(&resource.name) {
                supplies.push((
                    format!("{} of {owner}", resource.name),
                    resource.amount(value),
                ));
            }
            for quota in &quotas {
                for (name, limit) in quota
                    .rule
                    .limits
                    .iter()
                    .filter(|(name, _)| resource.is_called(name))
                {
                    supplies.push((
                        quota.pool(name),
                        quota::amount(resource, limit, place.host.cores),
                    ));
                }
            }
            for (pool, supply) in supplies {
                let slots = supply.map_or(u32::MAX, |supply| {
                    slots::slots_from(resource, amount, supply)
                });
                match resource.consumed {
                    Consumed::PerJob => part.can_be_master &= slots > 0,
                    _ => part.share.limit(pool, slots),
                }
            }
        }
        Some(part)
    }

    /// Whether this one request rules the place out, for any number of slots.
    fn rules_out(&self, place: &Place, name: &str, value: &str) -> bool {
        let assumed = Complex::assumed(name, Kind::Time);
        let Some(resource) = self
            .counting
            .get(name)
            .or(["h_rt", "s_rt"].contains(&name).then_some(&assumed))
        else {
            return false;
        };
        let asked = resource.amount(value);
        if !place.has(name)
            && place
                .of_cluster
                .and(place.of_host)
                .and(place.of_instance)
                .is_some()
        {
            // A host that is down reports nothing, and may have what other hosts report.
            let is_up = place.load_value("arch").is_some();
            let may_report_it = !is_up && (self.is_reported(name) || self.reported.is_empty());
            return !may_report_it && asked != Some(0.0);
        }
        let constant = || place.load_value(name).filter(|_| CONSTANT.contains(&name));
        let fixed = place
            .values(name)
            .first()
            .map(|(_, value)| *value)
            .or_else(constant);
        match (name, resource.kind) {
            ("hostname", _) => !may_match_host(value, &place.host.name),
            ("qname", _) => !may_match(value, &place.instance.queue),
            (_, Kind::Text) if resource.is_equality => {
                fixed.is_some_and(|own| !may_match(value, own))
            }
            _ if resource.is_equality => fixed
                .and_then(|own| resource.amount(own))
                .zip(asked)
                .is_some_and(|(own, asked)| own != asked),
            _ if resource.is_upper_bound => {
                let limits = [
                    place.own_limit(name).and_then(|it| resource.amount(it)),
                    place.highest_load(resource),
                ];
                limits.into_iter().flatten().any(|most| asked > Some(most))
            }
            _ => false,
        }
    }
}
