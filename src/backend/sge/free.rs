//! What a new job of this user could have now in each queue instance.
//!
//! Free slots are not enough. A job also needs the resources of the site's default requests, unused
//! quota, and a host without an exclusive job. qstat and qhost consider none of these, nor the
//! resources that reservations hold.

use super::environments::Spread;
use super::{
    Sge,
    complex::{Complex, Kind},
    counting::Counting,
    defaults,
    instance::{Instance, Offer},
    qhost::ExecHost,
    qquota::QuotaUsage,
    qrstat,
    qrstat::Booking,
    quota,
    quota::{Quotas, Requester},
    slots,
    slots::SlotShare,
    values::Requests,
};
use crate::model::hostlist;
use crate::model::request::SiteNames;

#[derive(Debug, Default)]
pub struct Free {
    pub share: SlotShare,
    pub memory_bytes: Option<u64>,
    pub gpus: Option<u32>,
    /// Whether another job has exclusive use of the host or the queue.
    pub is_exclusively_used: bool,
    /// Why a job gets fewer slots than are unused.
    pub reason: Option<String>,
}

/// What is left of one resource on a host, in a queue, in the cluster or in a quota.
struct Supply<'a> {
    resource: &'a Complex,
    pool: String,
    left: f64,
    /// The rule, if it is a quota.
    rule: Option<&'a str>,
}

/// The user's quotas, and how much of them is in use.
#[derive(Default)]
pub struct UserQuotas {
    quotas: Quotas,
    used: QuotaUsage,
    requester: Requester,
}

impl UserQuotas {
    /// If the quotas cannot be read, the result has none.
    pub fn read(sge: &Sge) -> UserQuotas {
        let quotas = Quotas::read(sge).unwrap_or_default();
        let Some(user) = (!quotas.is_empty())
            .then(|| sge.machine.user().ok())
            .flatten()
        else {
            return UserQuotas::default();
        };
        let used = QuotaUsage::read(sge, user).unwrap_or_else(|error| {
            sge.runner.ui.warn_later(format!(
                "the free amounts ignore how much of your quotas is in use: {error}"
            ));
            QuotaUsage::default()
        });
        let mut requester = quotas.requester(sge, user);
        requester.project = super::paths::option(&defaults::options(sge), "-P")
            .map(String::from)
            .or(requester.project);
        if quotas.depends_on("pes") {
            // A job of several CPUs needs a parallel environment, so its quotas count too.
            let names = SiteNames {
                parallel_environment: sge.machine.var("JOBS_PE"),
                ..SiteNames::default()
            };
            requester.environment = sge
                .parallel_environment(&names, None, Spread::OneNode, None)
                .ok();
        }
        UserQuotas {
            quotas,
            used,
            requester,
        }
    }
}

struct FreeCalculator<'a> {
    counting: &'a Counting,
    user_quotas: &'a UserQuotas,
    bookings: Vec<Booking>,
    /// The default requests from sge_request.
    requests: Requests,
    slots: Complex,
}

/// Sets what is free in each instance.
pub fn assign(sge: &Sge, counting: &Counting, user_quotas: &UserQuotas, hosts: &mut [ExecHost]) {
    let is_reserved = hosts
        .iter()
        .flat_map(|host| &host.instances)
        .any(|instance| instance.reserved > 0);
    let calculator = FreeCalculator {
        counting,
        user_quotas,
        bookings: if is_reserved {
            qrstat::bookings(sge).unwrap_or_default()
        } else {
            Vec::new()
        },
        requests: counting
            .with_full_names(&Requests::in_options(&defaults::options(sge).join(" "))),
        slots: Complex::assumed("slots", Kind::Number),
    };
    for host in hosts {
        let all: Vec<Free> = host
            .instances
            .iter()
            .map(|instance| calculator.free(host, instance))
            .collect();
        for (instance, free) in host.instances.iter_mut().zip(all) {
            instance.free = free;
        }
    }
}

impl<'a> FreeCalculator<'a> {
    fn resource(&self, name: &str) -> Option<&Complex> {
        let assumed = || {
            self.counting
                .memory
                .iter()
                .chain(&self.counting.gpus)
                .chain([&self.slots])
        };
        self.counting
            .get(name)
            .or_else(|| assumed().find(|complex| complex.name == name))
    }

    /// The amount of a resource that active reservations hold.
    fn booked(&self, resource: &Complex, offer: &Offer, instance: &Instance) -> f64 {
        let shares_offer = |queue: &str, host: &str| match offer.layer {
            'g' => true,
            'h' => hostlist::same(host, &instance.host),
            _ => hostlist::same(host, &instance.host) && queue == instance.queue,
        };
        let mut sum = 0.0;
        for booking in &self.bookings {
            let slots = booking
                .grants
                .iter()
                .filter(|grant| shares_offer(&grant.queue, &grant.host))
                .map(|grant| grant.slots)
                .fold(0, u32::saturating_add);
            let requests = self.counting.with_full_names(&booking.requests);
            let value = requests.get(&resource.name).or(resource.default_request());
            let amount = if resource.name == "slots" {
                Some(1.0)
            } else {
                value.and_then(|it| resource.amount(it))
            };
            if slots > 0 {
                sum += amount.unwrap_or(0.0) * f64::from(resource.times(slots, 1));
            }
        }
        sum
    }

    fn supplies<'s>(&'s self, host: &'s ExecHost, instance: &'s Instance) -> Vec<Supply<'s>> {
        let mut supplies = Vec::new();
        for offer in host.offers.iter().chain(&instance.offers) {
            let Some(resource) = self.resource(&offer.name) else {
                continue;
            };
            // qhost prints the load value in place of a consumable if the load value is lower.
            let is_counted =
                offer.source == 'c' || (offer.source == 'l' && resource.is_consumable());
            let Some(left) = resource.amount(&offer.value).filter(|_| is_counted) else {
                continue;
            };
            let pool = match offer.layer {
                'g' => offer.name.clone(),
                'h' => format!("{} of {}", offer.name, host.name),
                _ => format!("{} of {}@{}", offer.name, instance.queue, host.name),
            };
            supplies.push(Supply {
                resource,
                pool,
                left: left - self.booked(resource, offer, instance),
                rule: None,
            });
        }
        let UserQuotas {
            quotas,
            used,
            requester,
        } = self.user_quotas;
        for quota in quotas.of(requester, &instance.queue, &host.name) {
            for (name, limit) in &quota.rule.limits {
                let Some(resource) = self.resource(name).filter(|it| it.is_consumable()) else {
                    continue;
                };
                let Some(limit) = quota::amount(resource, limit, host.cores) else {
                    continue;
                };
                supplies.push(Supply {
                    resource,
                    pool: quota.pool(name),
                    left: limit - used.of(&quota, resource),
                    rule: Some(&quota.rule.name),
                });
            }
        }
        supplies
    }

    /// The amount of a resource that a job with no requests of its own takes.
    fn plain_request(&self, resource: &Complex) -> f64 {
        match self
            .requests
            .get(&resource.name)
            .or(resource.default_request())
        {
            _ if resource.name == "slots" => 1.0,
            Some(value) => resource.amount(value).unwrap_or(0.0),
            None if resource.is_forced && self.counting.is_memory(&resource.name) => 1.0,
            None => 0.0,
        }
    }

    fn free(&self, host: &ExecHost, instance: &Instance) -> Free {
        let supplies = self.supplies(host, instance);
        let mut free = Free {
            share: SlotShare::new(&host.name, instance.unused()),
            ..Free::default()
        };
        for Supply {
            resource,
            pool,
            left,
            rule,
        } in &supplies
        {
            let slots = if !resource.is_exclusive {
                slots::slots_from(resource, self.plain_request(resource), *left)
            } else if *left <= 0.0 && rule.is_none() {
                0
            } else {
                continue;
            };
            free.is_exclusively_used |= resource.is_exclusive;
            if slots < free.share.slots() {
                free.reason = match rule {
                    Some(rule) => Some(format!("quota {rule} leaves you {slots}")),
                    None if resource.is_exclusive => Some("a job has it exclusively".into()),
                    None if resource.name == "slots" => None,
                    None => Some(format!("the default {} is left for {slots}", resource.name)),
                };
            }
            free.share.limit(pool.clone(), slots);
        }
        let least = |test: &dyn Fn(&Supply) -> bool| {
            supplies
                .iter()
                .filter(|supply| test(supply))
                .map(|supply| supply.left.max(0.0))
                .reduce(f64::min)
        };
        // Memory that is allocated to jobs is not free, even if they do not use it.
        let is_memory = |supply: &Supply| self.counting.is_memory(&supply.resource.name);
        let on_host = least(&|it| is_memory(it) && it.rule.is_none())
            .or(host.memory_unused.map(|bytes| bytes as f64));
        free.memory_bytes =
            on_host.map(|bytes| bytes.min(least(&is_memory).unwrap_or(bytes)) as u64);
        let gpus = self.counting.sum_gpus(|counter| {
            least(&|it| it.resource.name == counter.name && it.rule.is_none())?;
            least(&|it| it.resource.name == counter.name)
        });
        free.gpus = gpus.map(|count| (count + 1e-3) as u32);
        if free.is_exclusively_used {
            free.memory_bytes = Some(0);
            free.gpus = free.gpus.map(|_| 0);
        }
        free
    }
}
